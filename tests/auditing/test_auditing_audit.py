"""What an `Audit` publishes: strict JSON, and nothing of single people."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, TABLE, borrowers, from_counts, quick, run

from fairgenml import audit


@pytest.mark.slow
@pytest.mark.parametrize("min_group_size", [0, 30])
def test_undefined_rates_stay_undefined_and_json_is_strict(min_group_size):
    y, pred, s = from_counts(a=(0, 100), b=(0, 100), c=(0, 1))
    s = pd.Series(s).mask(np.arange(len(s)) < 7)
    result = audit(y, pred, s, np.zeros(len(y)), min_group_size=min_group_size)
    assert result.unknown == {"s": 7}
    assert result.by_group.loc["s", ["precision", "impact_ratio"]].isna().all(axis=None)
    assert np.isnan(result.by_group.loc[("s", "c"), "tpr"])
    parsed = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert {row["metric"]: row["value"] for row in parsed["summary"]}["dp_ratio"] is None
    assert "undefined" in result.to_html()


def with_three(rows=600):
    return TABLE[:rows].assign(race=TABLE["race"].mask(TABLE.index < 3, "Three"))


def rows_in(part):
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        yield from rows_in(each)


@pytest.mark.parametrize("min_group_size", [0, 30])
def test_a_group_of_three_has_only_its_size(min_group_size):
    table = with_three()
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "period": table["quarter"]}
    given |= {"min_group_size": min_group_size, "constraints": {"dp": 0.1}}
    result = audit(table["y"], table["approved"], table["race"], table["score"], **given, **QUICK)
    numbers = json.loads(result.to_json())
    rows = [row for row in rows_in(numbers) if row.get("group") == "Three"]
    assert len(rows) >= 4
    said = {name for row in rows for name, value in row.items() if value is not None and value is not False}
    assert said <= {"period", "attribute", "group", "rows", "in_dp"}
    assert "Three" not in numbers["roc"]["race"]["tpr"]
    assert re.search(r"Three +3 +too small\n", repr(result))
    page = result.to_html()
    assert "Three (3)" in page
    assert "<th>Three" not in page
    assert result.by_group.loc[("race", "Three"), "favoured"] == table["approved"][:3].sum()


def test_only_the_tables_that_the_law_demands_give_more(tmp_path):
    with_three().to_csv(tmp_path / "t.csv", index=False)
    flags = "--preset nyc-144 --prediction approved --sensitive sex --sensitive race --resamples 19 --out"
    assert run("audit", tmp_path / "t.csv", flags, tmp_path) == 0
    assert (
        pd.read_csv(tmp_path / "nyc-144-race.csv", index_col=0).loc["Three", "Selected"] == TABLE["approved"][:3].sum()
    )
    stored = json.loads((tmp_path / "summary.json").read_text())
    assert {row["favoured"] for row in stored["by_group"] if "Three" in row["group"]} == {None}


def test_a_models_audit_holds_no_value_of_a_few_people():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    groups.loc[:3, "race"] = "Solitary", "Solitary", "ask applicant7", "declined 5550123"
    result = (
        quick(max_evaluations=1, cv=2, constraints={"dp": 0.5}).fit(X, y, s).audit(new, truth, groups, n_resamples=19)
    )
    assert not re.search("Solitary|applicant7|5550123", result.to_json() + repr(result))
    assert sorted(result.by_group.loc["race", "rows"])[:2] == [1, 2]
