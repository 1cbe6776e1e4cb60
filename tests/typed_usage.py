"""Read by mypy, never run: what a user's type checker must accept, and what it must reject.

An ignore that is not needed is an error here, so each one below asserts that its line is rejected.
"""

from typing import assert_type

import gputraj as gt

strokes = gt.rowing_strokes()
assert_type(gt.average(strokes), gt.Mean)

gt.avrage(strokes)  # type: ignore[attr-defined]
gt.rowing_strokes(cuont=3)  # type: ignore[call-arg]
