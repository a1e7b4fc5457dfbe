"""Each entry in the table of metrics is true of its metric. A new entry is checked here too."""

import numpy as np
import pytest
from helpers import applications
from metric_helpers import sample

from fairgenml import metrics
from fairgenml.metrics._definitions import DEFINITIONS, FROM_SCORES, METRICS, ON_FAVOURABLE, WITHOUT_OUTCOMES


def test_four_metrics_follow_the_favourable_label():
    y, pred, s, _ = sample(3, 1)
    ours = metrics.evaluate(y, pred, s, min_group_size=1, favourable_label=0)
    flipped, plain = (metrics.evaluate(y, pred, s, min_group_size=1, pos_label=label) for label in (0, 1))
    for name in ("dp_ratio", "selection_rate", "equal_opportunity", "predictive_equality"):
        assert ours[name] == pytest.approx(flipped[name])
        assert ours[name] != pytest.approx(plain[name])
    assert ours["tpr"] == plain["tpr"]


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_is_as_its_entry_says(name):
    table = applications()
    y, decisions, race, scores = (table[column] for column in ("y", "approved", "race", "score"))

    def measured(y=y, decisions=decisions, scores=scores, favourable_label=1):
        return metrics.evaluate(y, decisions, race, scores, favourable_label=favourable_label)[name]

    lowest, highest = DEFINITIONS[name].span
    assert lowest <= measured() <= highest
    assert 0 <= metrics.scale(name, measured()) <= 1
    assert np.isnan(measured(scores=None)) == (name in FROM_SCORES)
    assert (measured(favourable_label=0) != measured()) == (name in ON_FAVOURABLE)
    assert (measured(y=table["old"]) == measured()) == (name in WITHOUT_OUTCOMES)
    if name != "selection_rate" and DEFINITIONS[name].kind == "performance":  # so that its direction is right
        assert metrics.scale(name, measured(decisions=y, scores=y)) == pytest.approx(0)
