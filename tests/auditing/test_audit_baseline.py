"""The comparison with a baseline."""

import pytest
from audit_helpers import TABLE, of_decisions
from helpers import from_counts

from fairgenml import FairGenMLWarning, audit


def test_the_baseline_is_compared_against_the_same_reference():
    result = of_decisions(reference="White", baseline_pred=TABLE["old"], baseline_score=TABLE["old_score"])
    same = (TABLE["old_score"].rank(ascending=False) <= TABLE["approved"].sum()).groupby(TABLE["race"]).mean()
    assert result.matched_summary.loc["dp_ratio", "value"] == pytest.approx(same["Black"] / same["White"])


@pytest.mark.parametrize(
    ("now", "notice"),
    [
        (
            {"a": (40, 100), "b": (30, 100)},
            "closed only because a group was made worse off: 'a' fell from 60.0% to 40.0%",
        ),
        ({"a": (20, 100), "b": (10, 100)}, "fewer people of every group"),
    ],
)
def test_levelling_down_is_called_out(now, notice):
    y, before, s = from_counts(a=(60, 100), b=(30, 100))
    with pytest.warns(FairGenMLWarning, match=notice):
        changes = audit(y, from_counts(**now)[1], s, baseline_pred=before).changes.loc["s"]
    assert changes["lost"].tolist() == [60 - now["a"][0], 30 - now["b"][0]]


def test_levelling_up_is_not():
    y, before, s = from_counts(a=(60, 100), b=(30, 100))
    result = audit(y, from_counts(a=(58, 100), b=(50, 100))[1], s, baseline_pred=before, favourable_label=1)
    assert result.notices == []
    assert result.changes.loc["s", "gained"].tolist() == [0, 20]
