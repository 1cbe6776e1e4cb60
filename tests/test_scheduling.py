"""Streaming, clusters and resuming give the bits of a plain run."""

import os
import signal
import sys
from collections import Counter

import numpy as np
import psutil
import pytest
from motions import families, same_bits, walks

import gputraj as gt
from gputraj.io.archive.reader import Part

DATA = walks(300)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("scheduling") / "a.zarr"
    gt.write_archive(path, DATA, chunk_samples=200)
    return gt.open_archive(path)


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def _everything(data, **options):
    mean = gt.average(data, "sot", nodes=20, max_iter=3, trim=0.1, **options)
    elastic = gt.average_by(data, np.arange(len(data)) % 2, nodes=20, align_on=["y", "z"], **options)[1]
    model = gt.KMeans(3, nodes=10, n_init=2, max_iter=4, **options).fit(data)
    nearest = gt.KNeighborsClassifier(**options).fit(DATA[:9], range(9)).predict(data)
    return [
        mean.nodes,
        mean.history,
        gt.variance(data, mean, **options).by_node()[:-1],
        model.labels_,
        model.cluster_centers_,
        nearest,
        gt.distances(data, DATA[:4], **options),
        gt.normalise(data, mean, **options | {"memory_limit": None}).values,
        gt.sweep(data, ["sot", "smooth", "linear"], 10, max_iter=2, **options)["heldout_inertia"],
        elastic.nodes,
        gt.variance(data, elastic, **options).by_node()[:-1],
    ]


@pytest.fixture(scope="module")
def expected():
    return _everything(DATA, n_jobs=1), gt.similarity(DATA, DATA[:3])


@pytest.mark.parametrize("options", [{}, {"memory_limit": 100_000}, {"memory_limit": 250_000, "n_jobs": 3}], ids=str)
def test_streaming_changes_no_bit(stored, expected, options):
    assert all(map(np.array_equal, _everything(stored, **options), expected[0]))


def test_a_cluster_changes_no_bit(stored, expected, client):
    assert all(map(np.array_equal, _everything(stored), expected[0]))
    np.testing.assert_allclose(gt.similarity(stored, DATA[:3]), expected[1], atol=1e-9)
    assert np.array_equal(gt.distances(DATA, DATA[:4]), expected[0][6])
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_killed_worker_changes_no_bit(stored, client):
    victims = list(client.run(os.getpid).values())[:1]

    def kill(stage, done, total):
        if stage == "Iterations" and done == 2 and victims:
            os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    with gt.progress(kill):
        found = gt.average(stored, "sot", nodes=20, max_iter=6, tol=0)
    client.close()
    assert not victims
    same_bits(found, gt.average(DATA, "sot", nodes=20, max_iter=6, tol=0))


def _with_host_gpu(on):
    import host_cuda

    host_cuda.install() if on else host_cuda.uninstall()


def test_cpu_and_gpu_workers_mix(stored, expected, client):
    chosen = list(client.nthreads())[:1]
    client.run(_with_host_gpu, True, workers=chosen)
    try:
        mean = gt.average(stored, "sot", nodes=20, max_iter=3, trim=0.1)
    finally:
        client.run(_with_host_gpu, False, workers=chosen)
    assert mean.backend == "cpu+cuda" and np.array_equal(mean.nodes, expected[0][0])


def _with_full_gpu():
    _with_host_gpu(True)
    sys.modules["cupy"].card.largest = 0


def test_workers_that_leave_their_gpus_say_so(stored, expected, client):
    client.run(_with_full_gpu)
    try:
        mean = gt.average(stored, "sot", nodes=20, max_iter=3, trim=0.1)
    finally:
        client.run(_with_host_gpu, False)
    assert mean.backend == "cpu" and np.array_equal(mean.nodes, expected[0][0])


def test_the_scheduler_option(stored, cluster, command):
    gt.write_archive("a.zarr", stored)
    command("average", "a.zarr", "-o", "here", "--max-iter", 2)
    command("average", "a.zarr", "-o", "there", "--max-iter", 2, "--scheduler", cluster.scheduler_address)
    with open("here/mean.csv") as here, open("there/mean.csv") as there:
        assert here.read() == there.read()


def test_nothing_listens_beyond_loopback(stored, cluster):
    gt.average(stored, max_iter=1, memory_limit=100_000)
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    assert {each.laddr.ip for process in ours for each in process.net_connections() if each.status == "LISTEN"} == {
        "127.0.0.1"
    }


def test_chunks_are_read_once_an_iteration_or_stay(stored, monkeypatch):
    reads = Counter()
    chunk = Part.chunk
    monkeypatch.setattr(Part, "chunk", lambda *arguments: reads.update([None]) or chunk(*arguments))

    def per_iteration(limit, radii):
        counts = []
        for iterations in (2, 6):
            reads.clear()
            gt.sweep(stored, "sot", 10, radii, starts=1, max_iter=iterations, tol=0, memory_limit=limit, n_jobs=1)
            counts.append(reads.total())
        return (counts[1] - counts[0]) / 4

    assert per_iteration(None, [1]) == 0
    assert 0 < per_iteration(200_000, range(20)) == per_iteration(200_000, [1]) < 1.5 * stored.lengths.sum() / 200


def test_a_default_mean_reads_a_streamed_archive_only_a_few_times(tmp_path, monkeypatch, method):
    data = gt.rowing_strokes(5000)
    gt.write_archive(tmp_path / "strokes.zarr", data)
    archive = gt.open_archive(tmp_path / "strokes.zarr")
    reads = Counter()
    chunk = Part.chunk
    monkeypatch.setattr(Part, "chunk", lambda *arguments: reads.update([None]) or chunk(*arguments))
    gt.distances(archive, data[:1], memory_limit="8MB", n_jobs=1)
    one_pass = reads.pop(None)
    gt.average(archive, method, 20, memory_limit="8MB", n_jobs=1)
    assert one_pass < reads.total() < 5 * one_pass


@pytest.mark.parametrize("other", [None, DATA[:70]])
def test_a_matrix_is_written_in_blocks(stored, tmp_path, other):
    matrix = gt.distances(stored, other, out=tmp_path / "d.zarr", memory_limit=400_000)
    assert matrix.nchunks > 3 and np.array_equal(matrix[:], gt.distances(DATA, other))
    with pytest.raises(FileExistsError):
        gt.distances(stored, out=tmp_path / "d.zarr")


def _iterations(call):
    stages = []
    with gt.progress(lambda stage, done, total: stages.append(stage)):
        call()
    return stages.count("Iterations")


def _interrupted(call, after=3):
    """Gives what a second call finds, and the number of iterations that it ran."""
    seen = []

    def listen(stage, done, total):
        seen.extend([done] * (stage == "Iterations"))
        if len(seen) == after and stage == "Iterations":
            raise KeyboardInterrupt

    with gt.progress(listen):
        with pytest.raises(KeyboardInterrupt):
            call()
        return call(), len(seen) - after


@pytest.mark.parametrize("options", [{}, {"trim": 0.2}], ids=str)
def test_an_average_resumes_to_the_same_bits(backend, tmp_path, options):
    options = {"method": "sot", "nodes": 15, "max_iter": 8, "tol": 0, "backend": backend, **options}
    mean, iterations = _interrupted(lambda: gt.average(DATA[:40], checkpoint=tmp_path / "c.npz", **options))
    assert iterations == _iterations(lambda: gt.average(DATA[:40], **options)) - 3
    same_bits(mean, gt.average(DATA[:40], **options))


def test_a_trimmed_elastic_mean_resumes_with_its_templates(tmp_path):
    data = gt.rowing_strokes(30)
    mean, _ = _interrupted(lambda: gt.average(data, trim=0.2, checkpoint=tmp_path / "c.npz"), after=1)
    whole = gt.average(data, trim=0.2)
    same_bits(mean, whole)
    assert np.array_equal(gt.normalise(data, mean).warps, gt.normalise(data, whole).warps)


@pytest.mark.parametrize("after", [3, 12, 20])
def test_a_sweep_resumes_in_its_pilots_and_after_them(tmp_path, after):
    data = walks(300, 2, 8, 12)
    options = {"nodes": [8, 12], "max_iter": 8, "tol": 0}
    table, iterations = _interrupted(lambda: gt.sweep(data, checkpoint=tmp_path / "c.npz", **options), after)
    assert iterations == _iterations(lambda: gt.sweep(data, **options)) - after
    assert table.drop(columns="seconds").equals(gt.sweep(data, **options).drop(columns="seconds"))


@pytest.mark.parametrize("method", ["sot", "smooth"])
def test_k_means_resumes(tmp_path, method):
    data = walks(450, 2, 8, 12)
    model = gt.KMeans(4, method, n_init=1, max_iter=6, tol=0)
    centres = model.fit(data).cluster_centers_
    history = model.history_
    model, iterations = _interrupted(lambda: model.fit(data, checkpoint=tmp_path / "c.npz"), after=9)
    assert (
        iterations <= 4 and np.array_equal(model.cluster_centers_, centres) and np.array_equal(model.history_, history)
    )


def test_other_starting_centres_are_another_job(tmp_path):
    data = gt.Trajectories(walks(30, 2, 9, 9))
    for rows in ([0, 1, 2], [7, 8, 9]):
        model = gt.KMeans(3, init=data[rows])
        assert model.fit(data, checkpoint=tmp_path / "c.npz").inertia_ == model.fit(data).inertia_


def test_a_comparison_of_clusterings_resumes(tmp_path):
    data = walks(450, 2, 8, 12)
    options = {"repeats": 2, "n_init": 1, "max_iter": 4, "tol": 0}
    found, iterations = _interrupted(
        lambda: gt.compare_clusterings(data, [2, 3], checkpoint=tmp_path / "c.npz", **options), after=22
    )
    assert iterations < 16 and found.table.equals(gt.compare_clusterings(data, [2, 3], **options).table)


def test_a_checkpoint_serves_only_its_own_job(tmp_path):
    data = families()[0]
    path = tmp_path / "c.npz"
    changed = [each.copy() for each in data]
    changed[7][3, 1] += 1e-3
    for own, options in [
        (data, {}),
        (changed, {}),
        (changed, {"radius": 2}),
        (changed, {"radius": 2, "weights": range(36)}),
    ]:
        same_bits(gt.average(own, nodes=9, checkpoint=path, **options), gt.average(own, nodes=9, **options))
    path.write_text("my thesis")
    with pytest.raises(OSError, match="not a gputraj checkpoint"):
        gt.average(data, checkpoint=path)
    assert path.read_text() == "my thesis"
