"""A report can be drawn from the JSON of any release."""

import copy
import json

import pytest
from helpers import FIXTURES, QUICK, TABLE

from fairgenml import InputError, audit, report
from fairgenml.report._page import render_report
from fairgenml.report._stored import read_audit
from fairgenml.report._terminal import as_text


@pytest.mark.parametrize("name", ["format1.audit.json", "format1-0.2.audit.json"])
def test_an_audit_of_an_earlier_release_opens_whole(name):
    """Never write these fixtures again: they stand for the files that users have."""
    stored = json.loads((FIXTURES / name).read_text(encoding="utf-8"))
    untouched, numbers = copy.deepcopy(stored), read_audit(stored)
    assert stored == untouched
    assert numbers.keys() == audit(None, TABLE["approved"], TABLE["sex"], **QUICK).to_dict().keys()
    assert all(old.items() <= new.items() for old, new in zip(stored["by_group"], numbers["by_group"], strict=True))
    assert f"{stored['by_group'][0]['selection_rate']:.1%}" in as_text(numbers)
    assert "The winning pipeline" in render_report(numbers)
    assert report.plot_impact_ratios(stored).axes[0].get_yticklabels()[0].get_text() == stored["attributes"][0]
    labels = report.plot_gaps(stored).axes[0].get_legend_handles_labels()[1]
    assert any("same selection rate" in label for label in labels) == ("matched" in stored["baseline"])


@pytest.mark.parametrize(
    ("stored", "message"), [({"format": 99, "by_group": []}, "later release"), ({}, "not an audit")]
)
def test_other_json_is_refused(stored, message):
    with pytest.raises(InputError, match=message):
        report.plot_gaps(stored)
