"""Plots of what an audit measured."""

import json

import numpy as np
import pytest
from helpers import QUICK, TABLE
from matplotlib.figure import Figure
from report_helpers import usual

from fairgenml import InputError, audit, report


def test_plots_work_from_an_audits_json(hostile):
    for plot in (report.plot_impact_ratios, report.plot_gaps, report.plot_group_rates, report.plot_roc):
        assert isinstance(plot(json.loads(hostile.to_json())), Figure)


def test_the_chart_draws_the_ratios_of_the_table():
    result = usual()
    panel = report.plot_impact_ratios(result).axes[0]
    names = [label.get_text() for label in panel.get_yticklabels()]
    drawn = {names[int(place)]: ratio for points in panel.collections[1::2] for ratio, place in points.get_offsets()}
    assert drawn == result.by_group.loc[["race", "sex"], "impact_ratio"].droplevel(0).to_dict()


def test_fifty_groups_have_labels_that_do_not_overlap():
    rng = np.random.default_rng(0)
    y, pred = rng.integers(0, 2, (2, 5000))
    figure = report.plot_group_rates(audit(y, pred, [f"district {row % 50}" for row in range(5000)], n_resamples=19))
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 50
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_plot_draws_each_groups_ratio_in_each_period():
    result = audit(
        TABLE["y"],
        TABLE["approved"],
        TABLE[["race", "sex"]],
        TABLE["score"],
        **QUICK,
        period=TABLE["quarter"],
        reference={"sex": "male"},
    )
    ratios = report.plot_periods(json.loads(result.to_json()), "sex").axes[1]
    assert ratios.lines[1].get_ydata().tolist() == result.by_period.xs("female", level="group")["impact_ratio"].tolist()
    with pytest.raises(InputError, match="has no periods"):
        report.plot_periods(usual())
