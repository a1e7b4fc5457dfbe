"""Whether the audited rows bear out the gain that a search claims over the user's baseline."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.metrics._matching import selecting
from fairgenml.metrics._names import FAIRNESS
from fairgenml.metrics._paired import Paired, clear_falls
from fairgenml.model._record import Record

_UNTESTED: Json = {"claims": None}


def confirm(record: Record, people: People, model: Output, baseline: Output | None, bounds: list[Json]) -> Json:
    """The search's own test of its best claim, on these rows, as evidence that `metrics/_evidence.py` reads."""
    claims = record.winner.gain and record.winner.gain["claims"]
    if not claims or baseline is None or baseline.scores is None:
        return _UNTESTED
    attribute, name, rate = (claims[0][part] for part in ("attribute", "group", "rate"))
    if name not in people.levels.get(attribute, ()) or (people.y is None and rate != "selection_rate"):
        return _UNTESTED
    before = selecting(float(np.average(model.selected, weights=people.weights)), baseline.scores, people.weights)

    def paired(grouping: Grouping) -> Paired:
        y = np.zeros(len(grouping.row), bool) if grouping.y is None else grouping.y
        return Paired(grouping.group, y, model.selected[grouping.row], before[grouping.row], grouping.weight)

    groupings, group = {each: people.grouping(each) for each in people.levels}, people.levels[attribute].index(name)
    own = paired(groupings[attribute]).changes(groupings[attribute].comparison, rate)
    if np.isnan(own.gain[group]):
        return _UNTESTED
    changes = {each: paired(grouping).against_control(grouping.comparison) for each, grouping in groupings.items()}
    unmet = {check["constraint"]: check["metric"] in FAIRNESS for check in bounds if not check["met"]}
    unchecked = {each["constraint"] for each in record.winner.constraints} - {check["constraint"] for check in bounds}
    caveats = {
        "it misses a bound on a gap": any(unmet.values()),
        "not every bound could be checked": unchecked,
        "not every attribute could be checked": set(record.data.attributes) - set(people.levels),
    }
    return {
        "claims": [claims[0] | own.of_group(group, 1) | {"sure": bool(own.beyond_noise(1)[group] > 0)}],
        "falls": list(clear_falls(changes, people.levels)),
        "attributes": list(people.levels),
        "missed": [bound for bound, on_gap in unmet.items() if not on_gap],
        "caveats": [caveat for caveat, applies in caveats.items() if applies],
    }
