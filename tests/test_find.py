"""Finding an example in long recordings."""

import naive
import numpy as np
import pandas as pd
import pytest
from motions import walks
from search_experiments import misses, planted

import gputraj as gt
from gputraj.backends.cuda import launcher, plan, trust
from gputraj.retrieval.finding import matches

SPAN = ["trajectory", "start", "stop"]


def wave(samples, channels=3):
    phase = np.linspace(0, 1, samples)[:, None]
    return np.sin(np.pi * phase * np.arange(2, 2 + channels) + np.arange(channels))


def quiet(samples, channels=3, seed=0):
    return np.random.default_rng(seed).normal(0, 0.02, (samples, channels))


def with_waves(samples, places, seed=0):
    """`places` are (start, length)."""
    recording = quiet(samples, seed=seed)
    for start, length in places:
        recording[start : start + length] += wave(length)
    return recording


def naive_hits(recording, example, charge, pace=2):
    """(cost, start, stop), best first, by the rules in the docstring of `find`."""
    shortest, longest = np.ceil(len(example) / pace), len(example) * pace
    reach = max(int(shortest) // 2, 1)
    ends = naive.open_ends(recording, example, charge)
    costs = [cost if shortest <= end + 1 - start <= longest else np.inf for end, (cost, start) in enumerate(ends)]
    candidates = []
    for end, cost in enumerate(costs):
        first = max(end - reach, 0)
        if cost < np.inf and first + np.argmin(costs[first : end + reach + 1]) == end:
            candidates.append((cost, end + 1, ends[end][1]))
    taken = np.zeros(len(recording), bool)
    hits = []
    for cost, stop, start in sorted(candidates):
        free = start + np.flatnonzero(~taken[start:stop])
        if len(free) > 0.75 * (stop - start) and np.ptp(free) + 1 == len(free):
            taken[free] = True
            hits.append((cost, free[0], free[-1] + 1))
    return hits


@pytest.mark.parametrize(("length", "charge"), [(2, 0.5), (4, 0.5), (5, 0), (7, 1), (18, 0.25)])
def test_hits_agree_with_the_oracle_through_ties_and_windows(backend, length, charge):
    random = np.random.default_rng(length)
    recording = random.integers(0, 4, (1200, 2))
    example = np.vstack([[0, 3], random.integers(0, 3, (length - 1, 2))])
    expected = np.array(naive_hits(recording, example, charge))
    for top in (3, 10_000):
        hits = gt.find(recording, example, top, charge=charge, backend=backend)
        assert hits[["start", "stop"]].to_numpy().tolist() == expected[:top, 1:].tolist()
        assert np.array_equal(hits["distance"], np.sqrt(expected[:top, 0]))


def test_a_hits_distance_is_that_of_its_samples():
    data = walks(3, 3, 500, 900)
    example = data[0][100:140] + quiet(40)
    hits = gt.find(data, example, 30)
    for hit in hits[hits["shared"] == 0].itertuples():
        samples = data[hit.trajectory][hit.start : hit.stop]
        assert hit.distance == pytest.approx(gt.distance(samples, example, charge=hits.attrs["charge"]), rel=1e-5)
    assert hits["distance"].is_monotonic_increasing


def test_the_best_hit_is_tslearns_subsequence_path():
    from tslearn.metrics import dtw_subsequence_path

    for seed in range(5):
        recording, example = walks(1, 2, 600, 600, seed=seed)[0], walks(1, 2, 30, 30, seed=seed + 9)[0]
        path, distance = dtw_subsequence_path(example, recording)
        hit = gt.find(recording, example, 1, charge=0, pace=1000, dtype="float64").iloc[0]
        assert (hit["start"], hit["stop"] - 1) == (path[0][1], path[-1][1])
        assert hit["distance"] == pytest.approx(distance, rel=1e-12)


@pytest.mark.parametrize(("team", "channels", "dtype"), [(1, 3, "float32"), (32, 13, "float64"), (256, 3, "float32")])
def test_bits_on_the_gpu(card, monkeypatch, team, channels, dtype):
    monkeypatch.setattr(plan, "LAUNCH_SECONDS", 0)  # so that each window takes several launches
    monkeypatch.setattr(trust, "estimated_card", lambda only_team=team: launcher.estimated_card(only_team))
    data = [*walks(40 if team < 256 else 1, channels, 5, 40), *walks(1, channels, 4500, 4500)]
    examples = [data[-1][50:59], data[-1][900:1033]]
    first, second = (gt.find(data, examples, 50, backend=each, dtype=dtype) for each in ("cuda", "cpu"))
    assert first.equals(second)
    assert card.launches[-1] == ("align", team)


def test_a_hit_across_any_edge_is_the_same_hit(backend, tmp_path, monkeypatch):
    # Windows answer for 512 samples here, and every one of their edges lies in a wave.
    places = [(start, 16 + start % 9) for start in range(500, 20_000, 512)]
    data = [with_waves(20_500, places), with_waves(700, [(500, 20)])]
    expected = gt.find(data, wave(20), backend="cpu", n_jobs=1)
    assert len(expected) == len(places) + 1
    assert misses(expected[expected["trajectory"] == 0], np.cumsum(places, axis=1)).max() <= 1
    gt.write_archive(tmp_path / "a.zarr", data, chunk_samples=1013)
    monkeypatch.setattr(matches, "_LANES", 1)
    for limit in (None, 200_000):
        assert gt.find(tmp_path / "a.zarr", wave(20), backend=backend, memory_limit=limit, n_jobs=3).equals(expected)


def test_a_cluster_finds_the_same(cluster, tmp_path):
    from distributed import Client

    gt.write_archive(tmp_path / "a.zarr", [with_waves(40_000, [(8180, 22), (30_000, 17)])])
    expected = gt.find(tmp_path / "a.zarr", wave(20), 5)
    with Client(cluster):
        assert gt.find(tmp_path / "a.zarr", wave(20), 5, memory_limit="2MB").equals(expected)


def test_repetitions_with_no_pause_are_all_found_and_do_not_overlap():
    phase = np.concatenate([np.linspace(0, 2 * np.pi, length, endpoint=False) for length in [50, 44, 57, 61, 48] * 4])
    recording = np.column_stack([np.cos(phase), np.sin(phase)]) + quiet(len(phase), 2)
    hits = gt.find(recording, recording[:53]).sort_values("start")
    assert len(hits) == 20
    assert (hits["start"].to_numpy()[1:] >= hits["stop"].to_numpy()[:-1]).all()
    assert hits["shared"].any()


def test_a_hit_cannot_collapse_or_linger():
    ramp = np.linspace(0, 1, 40)
    recording = np.concatenate([np.zeros(50), np.linspace(0, 1, 5), np.ones(50), np.linspace(0, 1, 400)])
    for pace in (1, 1.5, 2):
        hits = gt.find(recording, ramp, 99, pace=pace)
        assert len(hits)
        assert (hits["stop"] - hits["start"] + hits["shared"]).between(40 / pace, 40 * pace).all()


@pytest.mark.parametrize("background", ["still", "white noise", "smooth noise", "random walk"])
def test_the_threshold_keeps_what_was_planted_and_nothing_else(background):
    for seed, count in enumerate([0, 0, 1, 8]):
        case = planted(seed, 3, background, count)
        hits = gt.find(case.recording, case.example)
        assert len(hits) == count
        assert (misses(hits, case.spans) < 0.3 * len(case.example)).all()
        assert gt.find(case.recording, case.example, threshold=hits.attrs["threshold"]).equals(hits)


def test_a_gap_splits_a_recording_and_a_placeholder_is_no_hit():
    recording = with_waves(600, [(50, 40), (200, 40), (300, 40), (500, 40)])
    recording[220, 1] = np.nan
    recording[290:300] = np.nan
    recording[400] = -1e300
    hits = gt.find(recording, wave(40))
    assert sorted(hits["start"]) == [50, 300, 500]
    assert len(gt.find(recording, wave(40), 1000).query("start <= 220 < stop")) == 0


def test_several_examples_are_found_as_if_alone():
    data = walks(4, 3, 300, 2000)
    examples = {"short": data[1][20:31], "long": 100 + data[2][100:190]}
    together = gt.find(data, examples, 4)
    for name, example in examples.items():
        own = together[together["example"] == name].drop(columns="example").reset_index(drop=True)
        assert own.equals(gt.find(data, example, 4))
    assert set(gt.find(data, list(examples.values()), 1)["example"]) == {0, 1}


def test_an_example_meets_each_recording_at_its_rate():
    meta = {"rate": [50, 200], "file": ["slow", "fast"], "start": [0, 100]}
    data = gt.Trajectories([with_waves(400, [(100, 26)]), with_waves(900, [(300, 101)])], meta)
    source = gt.Trajectories([with_waves(300, [(120, 51)])], rate=100)
    hits = gt.find(data, source, between=(1.2, 1.7)).sort_values("trajectory")
    assert hits["file"].tolist() == ["slow", "fast"]
    np.testing.assert_allclose(hits[["time", "duration"]], [[2, 0.5], [2, 0.5]], atol=0.021)
    assert hits["relative"].max() < 0.1


@pytest.mark.parametrize("length", [24, 300])
def test_a_mean_is_sought_at_the_length_of_its_cycles(length):
    mean = gt.average([wave(length - 2), wave(length + 2)])
    hits = gt.find(with_waves(1000, [(400, length)]), mean)
    assert hits[SPAN].to_numpy().tolist() == [[0, 400, 400 + length]]


def test_channels_go_by_name_and_units_are_weighed():
    values = with_waves(500, [(200, 40)])
    noise = np.random.default_rng(1).normal(size=(500, 1))
    channels = ["a", "b", "c", "other"]
    data = gt.Trajectories([np.hstack([values * [1, 1, 1000], noise])], channels=channels, units=["m", "m", "deg", "N"])
    example = pd.DataFrame(wave(40) * [1, 1, 1000], columns=channels[:3])[["c", "a", "b"]]
    assert gt.find(data, example)["start"].tolist() == [200]
    example["a"] *= -1  # were degrees added to metres, this would go unnoticed
    assert gt.find(data, example).empty
    assert gt.find(data, example, align_on=["b", "c"])["start"].tolist() == [200]
    assert gt.find(values, wave(40) * [-1, 1, 1], align_on=[1, 2])["start"].tolist() == [200]


@pytest.mark.parametrize("up", ["x", "y", "z"])
def test_a_bodys_place_heading_and_size_can_be_ignored(up):
    from scipy.spatial.transform import Rotation

    pose = np.random.default_rng(0).normal(0, 3, (5, 3))
    example = pose + wave(40, 15).reshape(40, 5, 3)
    recording = pose + quiet(400, 15).reshape(400, 5, 3)
    recording[100:140] = example
    turns = Rotation.from_euler(up, np.linspace(2, 9, 400)[:, None]).as_matrix()
    moved = 1.6 * recording @ turns + np.linspace(0, 50, 400)[:, None, None]
    hits = gt.find(moved, example, ignore=["place", "heading", "size"], up=up)
    assert hits[SPAN].to_numpy().tolist() == [[0, 100, 140]]
    assert hits["relative"][0] < 1e-5
    assert gt.find(moved, example, ignore=["place", "heading"], up=up).empty
    assert gt.find(moved, example, ignore=["place", "size"]).empty
    assert len(gt.find(recording + 70, example, ignore="place")) == 1
    tilted = recording @ Rotation.from_euler("y" if up == "x" else "x", 1.5).as_matrix()
    assert gt.find(tilted, example, ignore="heading", up=up).empty


def test_recordings_shorter_than_any_hit_give_an_empty_table():
    hits = gt.find([quiet(5), quiet(3)], wave(40))
    assert hits.empty
    assert list(hits)[:4] == [*SPAN, "distance"]


@pytest.mark.parametrize(
    ("example", "options", "message"),
    [
        (wave(40, 2), {}, "the example has 2 channels, and the data has 3"),
        (np.ones((40, 3)), {}, "does not move"),
        (np.vstack([wave(9), [[np.nan] * 3]]), {}, "sample 9 of the example is missing"),
        ([wave(9), np.ones((9, 3))], {}, "example 1: the example does not move"),
        ("clip.bvh", {}, "gt.load"),
        (wave(30_000), {}, "over the limit of 20,000"),
        (wave(40), {"top": 0}, "top must be"),
        (wave(40), {"pace": 0.5}, "pace must be"),
        (wave(40), {"ignore": "heading"}, "needs the axis that points up"),
        (wave(40), {"up": "z"}, "up has no effect"),
        (wave(40), {"ignore": "place"}, "at least 3 markers"),
        (wave(40), {"between": (0, 1)}, "has no rate"),
        (gt.Trajectories([wave(40)], rate=10), {"between": (1, 5)}, "ends at 3.9 s"),
        (gt.Trajectories([wave(40)], rate=10), {"between": (2, 1)}, "must end after it starts"),
    ],
)
def test_bad_input_is_refused_with_its_cause(example, options, message):
    with pytest.raises(ValueError, match=message):
        gt.find(quiet(100), example, **options)


@pytest.mark.parametrize("seed", range(6))
def test_giving_up_distant_paths_loses_no_hit(seed, monkeypatch):
    monkeypatch.setattr(matches, "_SECTION_VALUES", {"cpu": 1})
    (recording,) = walks(1, 1 + seed % 3, 60_000, 60_000, seed=seed)
    example = recording[5000 : 5009 + 3 * seed] + 0.5
    everything = gt.find(recording, example, 10**6)
    for top in (1, 7, 60):
        assert gt.find(recording, example, top, n_jobs=1).equals(everything[:top])
        assert gt.find(recording, example, threshold=everything["distance"][top - 1]).equals(everything[:top])
