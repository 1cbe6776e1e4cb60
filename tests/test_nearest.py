"""The nearest trajectories, found a panel at a time."""

import numpy as np
import pytest

import gputraj as gt


@pytest.mark.parametrize("count", [1, 3])
def test_a_tie_goes_to_the_lower_row_across_panels(count):
    # Lengths so unequal fall in different panels, the longest first. All are at distance 0 from the query.
    known = [np.zeros(length) for length in (5, 600, 70, 6, 700)]
    model = gt.KNeighborsClassifier(count).fit(known, list("abcde"))
    distances, rows = model.kneighbors([np.zeros(9)])
    assert not distances.any()
    assert rows.tolist() == [list(range(count))]
