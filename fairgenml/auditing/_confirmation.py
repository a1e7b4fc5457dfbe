"""Whether the audited rows bear out the gain that a search claims over the user's baseline."""

from __future__ import annotations

import numpy as np

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.metrics._definitions import FAIRNESS
from fairgenml.metrics._evidence import Paired, clear_falls
from fairgenml.metrics._scores import selecting
from fairgenml.model._record import Record

_UNTESTED: Json = {"claims": None}


def confirm(record: Record, people: People, model: Output, baseline: Output | None, numbers: Json) -> Json:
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
        now, earlier = model.selected[grouping.row], before[grouping.row]
        return Paired(grouping.group, y, now, earlier, grouping.weight, grouping.person)

    groupings, group = {each: people.grouping(each) for each in people.levels}, people.levels[attribute].index(name)
    own = paired(groupings[attribute]).changes(groupings[attribute].comparison, rate)
    if np.isnan(own.gain[group]):
        return _UNTESTED
    changes = {each: paired(grouping).against_control(grouping.comparison) for each, grouping in groupings.items()}
    checked = [check for check in numbers["bounds"] if not check["unchecked"]]
    unmet = {check["constraint"]: check["metric"] in FAIRNESS for check in checked if not check["met"]}
    wider = _widened(numbers, attribute)
    caveats = {
        f"the gap in selection rates is wider by {listing(wider)}": wider,
        "it misses a bound on a gap": any(unmet.values()),
        "not every bound could be checked": len(checked) < len(numbers["bounds"]),
        "not every attribute could be checked": set(record.data.attributes) - set(people.levels),
    }
    return {
        "claims": [claims[0] | own.of_group(group, 1) | {"sure": bool(own.beyond_noise(1)[group] > 0)}],
        "falls": list(clear_falls(changes, people.levels)),
        "attributes": list(people.levels),
        "missed": [bound for bound, on_gap in unmet.items() if not on_gap],
        "caveats": [caveat for caveat, applies in caveats.items() if applies],
    }


def _widened(numbers: Json, claimed: str) -> list[str]:
    """One group can gain while its attribute's gap grows. For the other attributes, that must be beyond noise."""
    rows = (numbers["baseline"]["matched"] or {}).get("gap_changes", ())
    gaps = (row for row in rows if row["metric"] == "dp" and row["attribute"] in numbers["attributes"])
    return [row["attribute"] for row in gaps if (row["change" if row["attribute"] == claimed else "low"] or 0) > 0]
