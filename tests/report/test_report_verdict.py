"""How a bound's verdict is worded."""

import pytest
from helpers import QUICK, from_counts
from report_helpers import first_screen

from fairgenml import audit


def test_a_ratio_just_under_four_fifths_is_not_shown_as_four_fifths():
    result = audit(None, *from_counts(a=(5_000, 10_000), b=(3_999, 10_000))[1:], constraints={"dp_ratio": 0.8}, **QUICK)
    assert "at least 0.8: 0.7998 Lowest ratio: s 0.7998" in first_screen(result)
    assert "at 0.7998" in repr(result)


@pytest.mark.parametrize(
    ("rows", "words"), [(100, "is met, but not surely Met, not surely"), (10_000, "is met Met Lowest")]
)
def test_a_bound_that_is_met_by_luck_says_so(rows, words):
    counts = from_counts(a=(rows // 2, rows), b=(rows * 9 // 20, rows))[1:]
    assert words in first_screen(audit(None, *counts, constraints={"dp_ratio": 0.8}, **QUICK))


def test_a_gap_that_small_groups_leave_undefined_is_said_to_be():
    """Nobody of the small group is selected, so it has no precision."""
    result = audit(
        *from_counts(a=(100, 200), b=(100, 200), small=(0, 20)), constraints={"predictive_parity": 0.3}, **QUICK
    )
    assert "at most 0.3: 0.000; undefined with small groups" in first_screen(result)
    assert "with them it is undefined" in repr(result)
