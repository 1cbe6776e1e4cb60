"""Means as TRC, C3D and MOT files: they read back the same, with our readers and with ezc3d."""

from pathlib import Path

import numpy as np
import pytest
from motions import gait

import gputraj as gt

pytestmark = pytest.mark.usefixtures("command")  # which works in an empty folder

FORMATS = ["trc", "c3d", "mot"]


def xyz(*names):
    return tuple(f"{name}.{axis}" for name in names for axis in "xyz")


def strides(unit="m"):
    """Two strides, of 1 and 1.25 seconds."""
    arrays = [np.hstack(list(gait(period=period).values()))[: period + 1] for period in (100, 125)]
    return gt.Trajectories(arrays, channels=xyz(*gait()), units=unit, rate=100)


def mean_of(channels, units, nodes=20):
    values = np.random.default_rng(0).normal(size=(1, 31, len(channels))).cumsum(axis=1)
    data = gt.Trajectories(values, channels=channels, units=units, rate=23, layout="samples_first")
    return gt.average(data, "linear", nodes)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("unit", ["m", "mm", ""])
def test_a_mean_reads_back_the_same_at_its_mean_duration(format, unit):
    mean = gt.average(strides(unit))
    mean.export(f"mean.{format}")
    back = gt.load(f"mean.{format}", unit=unit or "m")
    assert (back.channels, back.units) == (mean.channels, mean.units)
    assert back[0] == pytest.approx(mean.nodes, rel=1e-6, abs=1e-9)
    assert back.durations == pytest.approx([1.125], rel=1e-5)


@pytest.mark.parametrize("format", FORMATS)
def test_a_marker_at_the_origin_is_no_gap(format):
    data = strides()
    relative = gt.Trajectories([each - np.tile(each[:, :3], 4) for each in data], channels=data.channels, rate=100)
    gt.average(relative, "linear").export(f"mean.{format}")
    assert gt.read(f"mean.{format}")["RHEE"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("markers", "others"), [(2, 0), (2, 1), (0, 3), (300, 260)])
def test_an_independent_library_reads_the_c3d(markers, others):
    ezc3d = pytest.importorskip("ezc3d")
    names = [f"Épaule {number}" for number in range(markers)]
    analogs = [f"emg{number}" for number in range(others)]
    mean = mean_of((*xyz(*names), *analogs), ["mm"] * 3 * markers + ["mV"] * others)
    mean.export("mean.c3d")
    file = ezc3d.c3d("mean.c3d")
    point = file["parameters"]["POINT"]
    analog = file["parameters"]["ANALOG"]
    assert point["RATE"]["value"] == pytest.approx(19 / (30 / 23))
    assert point["LABELS"]["value"] == names[:255]
    assert analog["LABELS"]["value"] == analogs[:255]
    assert analog["UNITS"]["value"] == ["mV"] * min(others, 255)
    if markers:
        assert point["UNITS"]["value"] == ["mm"]
        assert file["data"]["points"][:3].T.reshape(20, -1) == pytest.approx(mean.nodes[:, : 3 * markers], rel=1e-6)
        assert gt.read("mean.c3d").names == names
    if others:
        samples = file["data"]["analogs"][0].T
        assert samples == pytest.approx(mean.nodes[:, 3 * markers :], rel=1e-6)


def test_the_other_channels_of_a_c3d_read_back_by_name():
    mean = mean_of([*xyz("heel", "KneeAngles"), "soleus"], ["m"] * 3 + ["deg"] * 3 + ["mV"])
    mean.export("mean.c3d")
    back = gt.load("mean.c3d", mean.channels)
    assert (back.channels, back.units) == (mean.channels, mean.units)
    assert back[0] == pytest.approx(mean.nodes, rel=1e-6)


def test_a_mot_file_keeps_each_unit_but_for_those_that_opensim_fixes():
    mean = mean_of(["knee", "hip", "reach", "push", "soleus", "twist"], ["deg", "rad", "mm", "N/kg", "", "Nmm"])
    mean.export("mean.mot")
    back = gt.read("mean.mot")
    assert [signal.unit for signal in back.signals] == ["deg", "deg", "m", "N/kg", "", "Nm"]
    values = np.hstack([signal.values for signal in back.signals])
    assert values == pytest.approx(mean.nodes * [1, 180 / np.pi, 1e-3, 1, 1, 1e-3])


@pytest.mark.parametrize("method", ["sot", "dba"])
def test_a_dtw_mean_is_exported_on_the_clock_of_the_movement(method):
    """The reach takes the first third of the time, but these nodes are spread evenly along its path."""

    def reach(samples):
        return np.minimum(np.linspace(0, 3, samples), 1)

    data = gt.Trajectories([reach(samples) for samples in (271, 301, 331)], channels=["hand"], units="m", rate=100)
    mean = gt.average(data, method, init=np.linspace(0, 1, 61))
    mean.export("mean.mot")
    assert np.abs(mean.nodes[:, 0] - reach(61)).max() > 0.5
    assert gt.read("mean.mot")["hand"][:, 0] == pytest.approx(reach(61), abs=0.03)


@pytest.mark.parametrize("format", ["trc", "mot"])
def test_names_stay_text(format):
    mean_of(xyz("=1+1", "two\tcells\rand lines", '"quoted'), "m").export(f"mean.{format}")
    assert gt.read(f"mean.{format}").names == ["'=1+1", "two cells and lines", "'quoted"]


def test_what_cannot_be_exported_is_said_and_nothing_is_lost():
    with pytest.raises(ValueError, match="TRC file holds markers"):
        mean_of(xyz("KneeAngles"), "deg").export("mean.trc")
    with pytest.raises(ValueError, match="no duration"):
        gt.average([[0, 1, 0]], "linear").export("mean.mot")
    with pytest.raises(ValueError, match="its ending is not one of"):
        mean_of(["knee"], "deg").export("mean.bvh")
    with pytest.raises(ValueError, match="2 or more nodes"):
        mean_of(["knee"], "deg", nodes=1).export("mean.mot")
    assert not list(Path().iterdir())

    mixed = mean_of([*xyz("heel"), "knee"], ["m", "m", "m", "deg"])
    with pytest.warns(UserWarning, match="lacks knee"):
        mixed.export("mean.trc", duration=1.9)
    with pytest.raises(FileExistsError):
        mixed.export("mean.trc")
    assert gt.read("mean.trc").rate == 10
