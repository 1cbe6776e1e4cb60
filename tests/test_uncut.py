"""Whole trials of several strides are refused wherever they would be taken for one movement."""

from dataclasses import replace

import numpy as np
import pytest
from gait_lab import write_walk

import gputraj as gt
from gputraj.io.archive.parts import Part

pytestmark = pytest.mark.usefixtures("command")  # which works in an empty folder


def write_trials(counts, phases=(0, 0, 0), samples=400):
    """Tables, which have no events."""
    time = np.linspace(0, 1, samples)
    for number, (count, phase) in enumerate(zip(counts, phases, strict=True)):
        np.savetxt(f"trial{number}.csv", np.sin(2 * np.pi * (count * time + phase)), header="knee", comments="")
    return "trial*.csv"


def stored(data):
    gt.write_archive("copy.zarr", data)
    return gt.open_archive("copy.zarr").take(np.array([0]))


@pytest.mark.parametrize(
    "passed",
    [
        lambda data: data.take(np.array([0])),
        lambda data: gt.prepare(data, derivative=1),
        lambda data: gt.Trajectories(data, units="rad"),
        stored,
    ],
)
def test_the_refusal_follows_the_data(passed):
    with pytest.raises(ValueError, match="Right Foot Strike repeats"):
        gt.average(passed(gt.load(write_walk("walk.c3d"), "RKneeAngles.x")))


@pytest.mark.parametrize(
    "analysis",
    [
        gt.average,
        gt.normalise,
        gt.KMeans(2).fit,
        gt.KMedoids(2).fit,
        gt.AgglomerativeClustering(2).fit,
        lambda data: gt.compare_clusterings(data, [2]),
        lambda data: gt.NearestCentroid().fit(data, [0, 0, 1]),
        lambda data: gt.variance(data, np.zeros((10, 1))),
    ],
)
def test_repetitions_out_of_step_need_no_events_to_be_refused(analysis):
    with pytest.raises(ValueError, match=r'about 5 to 7 times, out of step.*--cut "auto"'):
        analysis(gt.load(write_trials([5, 6, 7])))


def test_what_is_cut_or_in_step_or_whole_on_purpose_is_taken():
    trials = write_trials([5, 5, 5], phases=[0, 0.3, 0.6])
    with pytest.raises(ValueError, match="about 5 times"):
        gt.normalise(gt.load(trials))
    assert np.ptp(gt.average(gt.load(trials, cut="auto")).nodes) == pytest.approx(2, abs=0.01)
    gt.normalise(gt.load(trials, cut="none"))
    for counts in ([5, 5.05, 4.95], [0.5, 1, 7], [2, 9, 30]):  # in step; single movements; different activities
        assert len(gt.normalise(gt.load(write_trials(counts))).values) == 3


def test_an_archive_that_does_not_say_is_judged_by_its_samples(monkeypatch):
    gt.ingest(write_trials([5, 6, 7]), "whole.zarr")
    gt.ingest("trial*.csv", "cycles.zarr", cut="peak:knee")
    opened = Part.open

    def as_released(*arguments):
        part = opened(*arguments)
        return replace(part, about={name: value for name, value in part.about.items() if name != "uncut"})

    monkeypatch.setattr(Part, "open", as_released)
    with pytest.raises(ValueError, match="out of step"):
        gt.average("whole.zarr")
    assert gt.average("cycles.zarr").count > 10
