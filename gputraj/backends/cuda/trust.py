"""A process uses no kernel before it has seen it give the CPU's bits on a trial."""

import threading
from functools import cache, partial

import numpy as np

from gputraj.alignment.frame import Frame
from gputraj.backends.cpu import scan as cpu_scan
from gputraj.backends.cpu.aligner import CpuAligner
from gputraj.backends.cuda import device, failures, scan, timing, trials
from gputraj.backends.cuda.aligner import CudaAligner
from gputraj.backends.cuda.device import Kernel, Variant
from gputraj.backends.cuda.launcher import Launcher, estimated_card
from gputraj.backends.cuda.plan import WARP, Plan, Work

WORTH_TIMING = 5e9
"""Cells in a pass. Less is over so soon that the choice of team does not matter."""
_TRIAL_JOBS = 40  # in a launch: more than a block holds, and fewer than a trial has
_TRIALS = {"warp_members": trials.warps, **dict.fromkeys(device.TALLY_KERNELS, trials.tallies)}
_one_trial = threading.Lock()
_passed: set[tuple[str, str]] = set()
"""The name of a GPU, and the source of kernels that gave the CPU's bits on it."""


class _TrialLauncher(Launcher):
    """Takes the variant under trial, whatever the shape of the work, and cuts even small work into several launches."""

    def __init__(self, frame: Frame, variant: Variant | None) -> None:
        super().__init__(frame, estimated_card(only_team=variant.team if variant else 1))
        self._skipping = variant is not None and variant.skipping

    def plan(self, work: Work) -> Plan:
        chosen = super().plan(work._replace(skipping=False))
        chosen = chosen._replace(jobs=min(chosen.jobs, _TRIAL_JOBS))
        if self._skipping:
            return chosen._replace(variant=chosen.variant._replace(skipping=True), samples=chosen.length)
        whole_round = chosen.variant.team * chosen.variant.height
        rounds = 2 if chosen.length > 2 * whole_round else 1
        return chosen._replace(samples=rounds * whole_round)

    def elastic_members(self, grid: int, own_bytes: int) -> int:
        return 2 * WARP

    def tallied_members(self, columns: int) -> int:
        return _TRIAL_JOBS


def _agrees(name: str, frame: Frame, variant: Variant | None) -> bool:
    launcher = _TrialLauncher(frame, variant)
    on_cpu = partial(CpuAligner, frame=frame)
    on_gpu = partial(CudaAligner, launcher=launcher)
    if variant is None:
        trial = _TRIALS.get(name, trials.node_steps)
        expected = trial(on_cpu, frame)
        found = trial(on_gpu, frame)
    elif variant.open_ends:
        expected = trials.searches(partial(cpu_scan.ends, frame=frame, bound=np.inf), frame, variant)
        found = trials.searches(partial(scan.ends, launcher=launcher), frame, variant)
    else:
        expected = trials.alignments(on_cpu, frame, variant)
        found = trials.alignments(on_gpu, frame, variant)
    return all(np.array_equal(first, second) for first, second in zip(expected, found, strict=True))


@cache
def trusted_kernel(name: str, dtype: np.dtype, channels: int, variant: Variant | None, carried: int) -> Kernel:
    """The kernels of a module are tried together. Those that add up paths are tried with each that traces them."""
    source = device.source(name, dtype, channels, variant, carried)
    if variant and variant.traced:
        source += device.source("add_samples", dtype, channels, carried=carried)
    key = (device.name(), source)
    with _one_trial, failures.explained():
        if key not in _passed and not _agrees(name, Frame(np.zeros(channels), 1.0, dtype, carried), variant):
            which = f"{name}, {dtype}, {channels} channels" + (f", {variant}" if variant else "")
            raise failures.condemned(f"a GPU kernel does not give the CPU's results on a trial ({which})")
        _passed.add(key)
    return device.kernel(name, dtype, channels, variant, carried)


class TrustedLauncher(Launcher):
    """Gives only kernels that have passed their trial. The first large job on a GPU also has it timed."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame, timing.remembered_card() or estimated_card())

    def kernel(self, name: str, variant: Variant | None = None) -> Kernel:
        return trusted_kernel(name, self.frame.dtype, len(self.frame.origin), variant, self.frame.carried)

    def plan(self, work: Work) -> Plan:
        if work.jobs * work.length * work.nodes >= WORTH_TIMING:
            with _one_trial:
                self.card = timing.timed_card()
        return super().plan(work)
