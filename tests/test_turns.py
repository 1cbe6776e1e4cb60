"""Cutting a walk that goes round a corner."""

import files
import numpy as np
import pytest
from motions import gait

import gputraj as gt

pytestmark = pytest.mark.usefixtures("command")  # which works in an empty folder


def write(path, headings):
    """The gait of `motions`, with its pelvis on a path."""
    motion = gait(12)
    body = {}
    for name, values in motion.items():
        level = (values[:, 0] + 1j * values[:, 1]) * np.exp(1j * headings) + path
        body[name] = np.column_stack([level.real, level.imag, values[:, 2]])
    return files.write_c3d("walk.c3d", body)


def test_a_walk_round_a_circle_gives_all_its_strides():
    angles = np.linspace(0, 1.9 * np.pi, 1275)
    settings = {"markers": "RHEE", "relative_to": ["RASI", "LASI"], "cut": "auto"}
    walk = write(-2.5j * np.exp(1j * angles), angles)
    with pytest.raises(ValueError, match=r"turns by 1\d\d degrees.*--heading"):
        gt.load(walk, **settings)
    for heading in ("travel", ["LASI", "RASI"]):
        strides = gt.load(walk, heading=heading, up="z", **settings)
        assert len(strides) >= 11
        assert strides.durations == pytest.approx(1, abs=0.03)


def test_going_to_and_fro_is_no_turn():
    slide = 0.4 * np.sin(2 * np.pi * np.arange(1275) / 100)
    assert len(gt.load(write(slide + 0j, 0), "RHEE", relative_to=["RASI", "LASI"], cut="auto")) >= 11
