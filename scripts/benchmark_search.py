"""The speed of `find`. It needs dtaidistance, and 1.1 GB in the temporary folder.

python scripts/benchmark_search.py [peer] [archive]

The figures are cells a second, in CPU time on one core of an AMD EPYC with AVX-512, while other jobs ran. A cell is one
sample against one sample of the example, which has 240. The peer is the subsequence alignment of dtaidistance 2.5.1, in
C. The CPU gives up a path once it is too dear to be a hit, so its speed depends on the data.

    Recording                                     Channels  dtaidistance  find                With top=10
    A random walk, mostly far from the example    1         1.9e8         2.3e10 (118 times)  1.4e10 (73 times)
                                                  3         1.8e8         3.0e10 (172 times)  9.4e9 (54 times)
                                                  60        5.4e7         2.6e9 (49 times)    1.2e9 (23 times)
    Cycles that match throughout: the worst case  1         1.8e8         7.8e9 (43 times)    9.5e9 (53 times)
                                                  3         2.0e8         6.2e9 (32 times)    7.2e9 (37 times)
                                                  60        5.3e7         1.1e9 (20 times)    1.1e9 (20 times)

A recording of ten hours, with 60 channels at 120 Hz, is a 1.0 GB archive. From the system's file cache, with a memory
limit of 500 MB, it is searched in 1.1 s, and the process peaks at 314 MB. The ten examples planted in its noise are
found, and nothing else.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from timing import cpu_seconds, print_head, print_row

import gputraj as gt

EXAMPLE_SAMPLES = 240
TEN_HOURS = 10 * 3600 * 120

_SEARCH = """
import json, sys, time
import gputraj as gt
import numpy as np
example = np.load(sys.argv[2])
gt.find(example, example)  # loads the compiled code
started = time.perf_counter(), time.process_time()
hits = gt.find(sys.argv[1], example, memory_limit="500MB", n_jobs=int(sys.argv[3]))
seconds = time.perf_counter() - started[0], time.process_time() - started[1]
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([*seconds, peak * 1024 / 1e6, sorted(hits["start"].tolist())]))
"""


def random_walk(samples: int, channels: int) -> np.ndarray:
    """Most of it is far from any example, as most of an archive is."""
    return np.random.default_rng(0).normal(size=(samples, channels)).cumsum(axis=0)


def cycles(samples: int, channels: int) -> np.ndarray:
    """The same noisy cycle throughout, at a pace that drifts: the worst case, since it matches everywhere."""
    random = np.random.default_rng(0)
    steps = 1 + 0.1 * np.sin(np.arange(samples) / 5000)
    phase = steps.cumsum()[:, None] * 2 * np.pi / EXAMPLE_SAMPLES
    return np.sin(phase + np.arange(channels)) + random.normal(0, 0.2, (samples, channels))


def peer() -> None:
    """Both get the same recording and example. dtaidistance has no threshold of its own, and gives its best hit."""
    from dtaidistance.subsequence.dtw import subsequence_alignment

    def theirs(recording: np.ndarray, example: np.ndarray) -> list[int]:
        return subsequence_alignment(example.squeeze(), recording.squeeze(), use_c=True).best_match().segment

    print_head("Recording", "Channels", "Samples", "dtaidistance", "find", "Ratio", "find, top=10", "Ratio")
    for make, (channels, samples) in product((random_walk, cycles), ((1, 2_000_000), (3, 2_000_000), (60, 500_000))):
        recording = make(samples, channels)
        example = recording[samples // 2 :][:EXAMPLE_SAMPLES].copy()
        find = partial(gt.find, recording, example, backend="cpu", n_jobs=1)
        every = cpu_seconds(find, 7)
        ten = cpu_seconds(partial(find, 10), 7)
        other = cpu_seconds(partial(theirs, recording, example), 2)
        cells = samples * EXAMPLE_SAMPLES
        print_row(
            make.__name__.replace("_", " "),
            channels,
            f"{samples:,}",
            cells / other,
            cells / every,
            other / every,
            cells / ten,
            other / ten,
        )


def archive() -> None:
    """One recording of ten hours at 120 Hz, in which the example is planted once an hour."""
    random = np.random.default_rng(0)
    example = random.normal(size=(EXAMPLE_SAMPLES, 60)).cumsum(axis=0)
    places = list(range(1000, TEN_HOURS, TEN_HOURS // 10))
    with tempfile.TemporaryDirectory() as folder:
        recording = random.standard_normal((TEN_HOURS, 60), np.float32)
        for place in places:
            recording[place : place + EXAMPLE_SAMPLES] += example
        gt.write_archive(Path(folder, "long.zarr"), [recording])
        del recording
        np.save(Path(folder, "example.npy"), example)
        print_head("Threads", "Seconds", "CPU seconds", "Peak memory of the process, MB", "Planted, found")
        for threads in (1, 2):
            arguments = [sys.executable, "-c", _SEARCH, f"{folder}/long.zarr", f"{folder}/example.npy", str(threads)]
            done = subprocess.run(arguments, capture_output=True, text=True, check=True)
            wall, cpu, peak, starts = json.loads(done.stdout)
            print_row(threads, wall, cpu, peak, "all, and no other" if starts == places else starts)


def main() -> None:
    parts = {part.__name__: part for part in (peer, archive)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
