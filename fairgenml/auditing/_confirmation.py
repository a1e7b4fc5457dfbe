"""Whether the audited rows bear out the gain that a search claims over the user's baseline."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.metrics._matching import selecting
from fairgenml.metrics._paired import Paired, clear_falls


def confirm(claim: Json, people: People, model: Output, baseline: Output, bounds: list[Json]) -> Json | None:
    """The search's own test, on these rows. None where they lack the claim's group, or the outcomes that it needs."""
    attribute, rate = claim["attribute"], claim["rate"]
    if claim["group"] not in people.levels.get(attribute, ()) or (people.y is None and rate != "selection_rate"):
        return None
    assert baseline.scores is not None
    before = selecting(float(np.average(model.selected, weights=people.weights)), baseline.scores, people.weights)

    def paired(grouping: Grouping) -> Paired:
        y = np.zeros(len(grouping.row), bool) if grouping.y is None else grouping.y
        return Paired(grouping.group, y, model.selected[grouping.row], before[grouping.row], grouping.weight)

    groupings = {each: people.grouping(each) for each in people.levels}
    own = paired(groupings[attribute]).changes(groupings[attribute].comparison, rate)
    if np.isnan(own.gain[group := people.levels[attribute].index(claim["group"])]):
        return None
    changes = {name: paired(each).against_control(each.comparison) for name, each in groupings.items()}
    falls = list(clear_falls(changes, people.levels))
    missed = [check["constraint"] for check in bounds if check["baseline"] is not None and not check["met"]]
    tested = claim | own.of_group(group, 1) | {"sure": bool(own.beyond_noise(1)[group] > 0)}
    return {"claims": [tested], "falls": falls, "missed": list(dict.fromkeys(missed))}
