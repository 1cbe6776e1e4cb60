"""Data in memory, in the forms that other libraries give it: read rightly, or refused with the way to settle it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from motions import families, walks

import gputraj as gt

NAMES = ["hip", "knee", "ankle"]
SHUFFLED = ["ankle", "hip", "knee"]
SERIES = walks(6, shortest=12, longest=20)
BLOCK = np.array(walks(6, shortest=15, longest=15))


def frames(columns=NAMES):
    return [pd.DataFrame(each, columns=NAMES)[columns] for each in SERIES]


def long_frame():
    parts = [
        frame.assign(subject=f"s{row // 2}", trial=row % 2, time=np.arange(len(frame)) / 100)
        for row, frame in enumerate(frames())
    ]
    return pd.concat(parts, ignore_index=True)


def labelled(block=BLOCK):
    coords = {"trial": np.arange(len(block)) + 10, "channel": NAMES}
    return xr.DataArray(block, dims=("trial", "time", "channel"), coords=coords)


def assert_holds(data, arrays, channels=NAMES):
    assert list(data.channels) == channels
    assert data.lengths.tolist() == [len(each) for each in arrays]
    np.testing.assert_array_equal(data.points, np.concatenate(arrays))


def test_frames_in_a_list_are_matched_by_name():
    mixed = [*frames()[:3], *frames(SHUFFLED)[3:]]
    assert_holds(gt.Trajectories(mixed), SERIES)
    np.testing.assert_array_equal(gt.distances(mixed), gt.distances(SERIES))
    with pytest.raises(ValueError, match=r"trajectory 1.*knee missing; elbow not expected"):
        gt.distances([mixed[0], mixed[1].rename(columns={"knee": "elbow"})])


@pytest.mark.parametrize(
    "model",
    [gt.KNeighborsClassifier(), gt.NearestCentroid(nodes=10), gt.KMeans(3, nodes=10), gt.KMedoids(3)],
    ids=lambda model: type(model).__name__,
)
def test_predictions_go_by_name(model):
    model.fit(frames(), [0, 1, 2, 0, 1, 2])
    expected = model.predict(frames())
    np.testing.assert_array_equal(model.predict(frames(SHUFFLED)), expected)
    np.testing.assert_array_equal(model.predict(SERIES), expected)
    assert not np.array_equal(model.predict([each.to_numpy() for each in frames(SHUFFLED)]), expected)
    with pytest.raises(ValueError, match="knee missing"):
        model.predict([frames()[0].rename(columns={"knee": "elbow"})])


def test_a_plain_array_has_no_names_to_go_by():
    """Its channels are called x, y and z only for display."""
    named = [pd.DataFrame(each, columns=["z", "x", "y"]) for each in SERIES]
    assert not gt.distances(named, SERIES).diagonal().any()
    assert not gt.distances(SERIES, named).diagonal().any()
    assert not gt.KNeighborsClassifier().fit(SERIES, range(6)).kneighbors(named)[0].any()


def test_two_sets_are_matched_by_name():
    np.testing.assert_array_equal(gt.distances(frames(), frames(SHUFFLED)), gt.distances(SERIES, SERIES))
    np.testing.assert_array_equal(gt.similarity(frames(), frames(SHUFFLED)), gt.similarity(SERIES, SERIES))
    assert gt.align(frames()[0], frames(SHUFFLED)[0]).distance == 0
    assert gt.align(labelled()[0].T, labelled()[0].sel(channel=SHUFFLED)).distance == 0


def test_a_mean_meets_data_by_name():
    mean = gt.average(frames(), "dba", 10)
    in_order = gt.variance(frames(), mean).channels
    np.testing.assert_allclose(gt.variance(frames(SHUFFLED), mean).channels, in_order[:, [2, 0, 1]], rtol=1e-4)
    started = gt.average(frames(), "dba", init=mean.to_frame()[SHUFFLED], max_iter=0)
    np.testing.assert_allclose(started.nodes, mean.nodes, atol=1e-9)


def test_a_live_mean_goes_by_name():
    named = gt.OnlineSOT()
    plain = gt.OnlineSOT()
    for frame, samples in zip([*frames()[:2], *frames(SHUFFLED)[2:]], SERIES, strict=True):
        named.add(frame)
        plain.add(samples)
    np.testing.assert_array_equal(named.nodes, plain.nodes)


def test_an_archive_is_written_by_name(tmp_path):
    path = tmp_path / "a.zarr"
    gt.write_archive(path, iter([*frames()[:2], *frames(SHUFFLED)[2:4]]))
    gt.write_archive(path, frames(SHUFFLED)[4:], append=True)
    assert_holds(gt.open_archive(path).load(), SERIES)
    assert not gt.distances(frames(SHUFFLED), path).diagonal().any()


LONG_FORMS = {
    "columns": lambda table: table,
    "rows in any order": lambda table: table.sort_values("time", ascending=False).sort_values(["subject", "trial"]),
    "a row for each time in turn": lambda table: table.sort_values(["time", "subject", "trial"]),
    "a MultiIndex": lambda table: table.set_index(["subject", "trial", "time"]),
    "time as the outer level": lambda table: table.set_index(["time", "subject", "trial"]),
    "no clock": lambda table: table.drop(columns="time"),
    "a counter too": lambda table: table.reset_index(),
    "dates": lambda table: table.assign(time=pd.to_datetime(table["time"], unit="s")),
    "another name for time": lambda table: table.rename(columns={"time": "elapsed_time_ms"}),
    "a percentage too": lambda table: table.assign(gait_percent=table["time"] * 500),
    "melted": lambda table: table.melt(["subject", "trial", "time"]),
}


@pytest.mark.parametrize("form", LONG_FORMS)
def test_long_frames_are_read(form):
    data = gt.Trajectories(LONG_FORMS[form](long_frame()))
    assert_holds(data, SERIES)
    assert data.meta.to_dict("list") == {"subject": ["s0", "s0", "s1", "s1", "s2", "s2"], "trial": [0, 1] * 3}


def test_calls_take_long_frames_and_their_metadata():
    means = gt.average_by(long_frame(), "subject", "linear", 5)
    np.testing.assert_array_equal(means["s1"].nodes, gt.average_by(SERIES, [0, 0, 1, 1, 2, 2], "linear", 5)[1].nodes)


def test_other_tables_are_read():
    assert_holds(gt.Trajectories(pd.concat(frames(), keys=range(6))), SERIES)
    assert_holds(gt.Trajectories(pd.concat(frames(), keys=range(6), names=["instances", "timepoints"])), SERIES)
    assert_holds(gt.Trajectories([part for _, part in long_frame().groupby(["subject", "trial"])]), SERIES)
    by_text = long_frame().rename(columns={"subject": "who"})
    assert_holds(gt.Trajectories(by_text), SERIES)
    knees = long_frame().set_index(["subject", "trial", "time"])["knee"]
    assert_holds(gt.Trajectories(knees), [each[:, 1:2] for each in SERIES], ["knee"])
    markers = pd.DataFrame(SERIES[0], columns=pd.MultiIndex.from_product([["heel"], list("xyz")]))
    assert_holds(gt.Trajectories([markers]), SERIES[:1], ["heel.x", "heel.y", "heel.z"])


def test_a_role_needs_fitting_values():
    names = ["stride", "side", "label"]
    assert_holds(gt.Trajectories([pd.DataFrame(each, columns=names) for each in SERIES]), SERIES, names)


def restarted(table):
    """Two trials with no identity of their own, whose clocks share no value."""
    return table.assign(time=table["time"] + 0.003 * table["trial"]).drop(columns="trial")


DOUBTFUL_FORMS = {
    "never changes within": lambda table: table.assign(age=20.5 + table["trial"]),
    "changes within a trajectory": lambda table: table.assign(phase=np.where(table["time"] < 0.05, "stance", "swing")),
    "'t' seems no channel": lambda table: table.assign(t=table["hip"]),
    "repeats a value": lambda table: table.drop(columns="trial"),
    "does not rise": restarted,
    "some rows have no value": lambda table: table.assign(subject=table["subject"].mask(table["subject"] == "s1")),
    "put it in a list": lambda table: table[NAMES],
    "one sample": lambda table: pd.DataFrame(BLOCK[..., 0]).assign(id=range(6)),
    "if each row is a series": lambda table: pd.DataFrame(BLOCK[..., 0]).assign(subject=[1, 1, 1, 2, 2, 2]),
}


@pytest.mark.parametrize("message", DOUBTFUL_FORMS)
def test_a_frame_that_could_be_read_two_ways_is_refused(message):
    with pytest.raises(ValueError, match=message):
        gt.distances(DOUBTFUL_FORMS[message](long_frame()))


def test_naming_the_channels_settles_a_frame():
    table = long_frame()
    table = table.assign(age=20.5 + table["trial"], noise=np.arange(len(table)) / 7)
    data = gt.Trajectories(table, channels=SHUFFLED)
    assert_holds(data, [each[:, [2, 0, 1]] for each in SERIES], SHUFFLED)
    assert data.meta["age"].tolist() == [20.5, 21.5] * 3


def test_xarrays_go_by_their_dimensions():
    array = labelled()
    for form in (
        array.transpose("trial", "channel", "time"),
        array.transpose("time", "channel", "trial"),
        array.to_dataset("channel"),
        array.rename(trial="n_cases", time="n_timepoints", channel="n_channels").T,
        array.rename(trial="sample").transpose("sample", "channel", "time"),
        array.rename(time="phase").transpose("channel", "phase", "trial"),
        [each.T if row % 2 else each for row, each in enumerate(array)],
    ):
        assert_holds(gt.Trajectories(form), BLOCK)
    data = gt.Trajectories(array.assign_attrs(units="deg").assign_coords(side=("trial", list("lrlrlr"))))
    assert data.unit == "deg"
    assert data.meta.to_dict("list") == {"trial": list(range(10, 16)), "side": list("lrlrlr")}
    assert_holds(gt.Trajectories(xr.DataArray(BLOCK)), BLOCK, ["x", "y", "z"])
    with pytest.raises(ValueError, match="rename them"):
        gt.distances(array.rename(trial="a", channel="b"))


def test_markers_and_axes_make_channels():
    clips = np.random.default_rng(0).normal(size=(4, 9, 2, 3))
    flat = clips.reshape(4, 9, 6)
    names = [f"joint{joint}.{axis}" for joint in range(2) for axis in "xyz"]
    assert_holds(gt.Trajectories(clips), flat, names)
    assert_holds(gt.Trajectories([clips[0], clips[1, :5]]), [flat[0], flat[1, :5]], names)
    assert gt.align(clips[0], clips[1]).distance == gt.align(flat[0], flat[1]).distance
    coords = {"marker": ["joint0", "joint1"], "axis": list("xyz")}
    array = xr.DataArray(clips, dims=("trial", "time", "marker", "axis"), coords=coords)
    assert_holds(gt.Trajectories(array.transpose("axis", "marker", "time", "trial")), flat, names)
    with pytest.raises(ValueError, match=r"\(frames, joints, 3\)"):
        gt.Trajectories(clips.transpose(0, 3, 2, 1))


@pytest.mark.parametrize(("channels", "samples"), [(1, 275), (6, 100), (2, 8), (24, 51), (61, 405)])
@pytest.mark.parametrize("form", [np.array, list])
def test_channels_first_is_refused_until_it_is_stated(form, channels, samples):
    right = walks(5, channels, samples, samples)
    given = form([each.T for each in right])
    both = f"{channels} samples of {samples} channels, or {channels} channels of {samples} samples"
    with pytest.raises(ValueError, match=both):
        gt.KNeighborsClassifier().fit(given, range(5))
    with pytest.raises(ValueError, match=both):
        gt.align(given[0], given[1])
    np.testing.assert_array_equal(list(gt.Trajectories(given, layout="channels_first")), right)
    np.testing.assert_array_equal(list(gt.Trajectories(given, layout="samples_first")), given)


def test_channels_first_of_unequal_lengths():
    given = [each.T for each in SERIES]
    with pytest.raises(ValueError, match="channels_first"):
        gt.distances(given)
    assert_holds(gt.Trajectories(given, layout="channels_first"), SERIES, ["x", "y", "z"])
    with pytest.raises(ValueError, match="go by their names"):
        gt.Trajectories(frames(), layout="channels_first")


@pytest.mark.parametrize(("samples", "channels"), [(40, 60), (20, 165), (12, 75)])
def test_short_whole_body_clips_are_not_refused(samples, channels):
    clips = walks(4, channels, samples, samples)
    assert gt.Trajectories(clips).lengths.tolist() == [samples] * 4
    assert gt.NearestCentroid("dba", 3).fit(np.array(clips), range(4)).centroids_.shape == (4, 3, channels)
    assert len(gt.Trajectories(np.random.default_rng(0).normal(size=(4, 40, 60))).channels) == 60


def test_a_single_path_is_never_taken_for_a_set():
    first, second = families()[0][:2]
    for call in (gt.similarity, gt.search, gt.score_pairs, gt.distances):
        with pytest.raises(ValueError, match=r"pass \[x\] for one"):
            call(first, second)
        with pytest.raises(ValueError, match=r"pass \[x\] for one"):
            call(first.tolist(), second.tolist())
    for path in (first[:4], first.tolist(), walks(1, channels=12)[0]):
        with pytest.raises(ValueError, match=r"pass \[x\] for one"):
            gt.similarity(path, path)
    assert gt.similarity([first], [second]).shape == (1, 1)
    assert gt.distances(BLOCK[..., 0]).shape == gt.similarity(BLOCK[..., :1]).shape == (6, 6)


@pytest.mark.parametrize("channels", [1, 3, 40, 100])
def test_bounds_are_the_extremes(channels):
    arrays = [each for length in (1, 7, 40, 900) for each in walks(2, channels, length, length)]
    bounds = gt.Trajectories(arrays).bounds
    np.testing.assert_array_equal(bounds.low, [each.min(axis=0) for each in arrays])
    np.testing.assert_array_equal(bounds.high, [each.max(axis=0) for each in arrays])


def test_the_repr_shows_what_was_dropped():
    data = gt.Trajectories(SERIES)
    assert "dropped" not in repr(data)
    data.dropped = pd.DataFrame({"kind": ["gap", "duration", "gap"]})
    assert repr(data).endswith("; 3 dropped (gap: 2, duration: 1)>")
