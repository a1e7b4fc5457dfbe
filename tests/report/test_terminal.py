"""An audit's summary for a terminal."""

import re

import pandas as pd
from helpers import QUICK, applications

from fairgenml import audit


def test_the_terminal_gets_one_screen_however_many_groups_there_are():
    table = applications(6_000)
    district = pd.Series(table.index % 50, name="district").astype("category")
    lines = repr(audit(table["y"], table["approved"], district, table["score"], reference=49, **QUICK)).splitlines()
    assert len(lines) <= 24
    assert any(line.split()[:1] == ["49"] and line.endswith("reference") for line in lines)
    assert any(re.fullmatch(r"  and 4[12] more", line) for line in lines)
