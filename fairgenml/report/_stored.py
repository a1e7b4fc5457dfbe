"""An audit's JSON of any release, as today's plain data. Nothing else in the report knows of older ones."""

from __future__ import annotations

import copy
import re

from fairgenml._errors import InputError
from fairgenml._types import Json

FORMAT = 2
_BOUND = re.compile(r"(\w+)(?:\[(.*)\])? ([<>])= (\S+)")


def read_audit(stored: Json) -> Json:
    """What an older release did not measure is None, or empty. The argument is left as it is."""
    if not isinstance(stored.get("format"), int) or "by_group" not in stored:
        raise InputError("This dict is not an audit's JSON. Pass an Audit, or what json.load gives for its file.")
    if stored["format"] > FORMAT:
        raise InputError(f"This audit has format {stored['format']}, from a later release. Upgrade fairgenml.")
    if stored["format"] == FORMAT:
        return stored
    numbers = copy.deepcopy(stored)
    if "outcomes" not in numbers:  # both releases wrote format 1
        _from_0_1(numbers)
    _from_0_2(numbers)
    return numbers | {"format": FORMAT}


def _from_0_1(numbers: Json) -> None:
    """It always had outcomes, took ratios against the highest rate, and had no baseline at the same selection rate."""
    unmeasured = "cut", "effective_rows", "probable", "periods", "importances", "confirmation"
    shares = {title: rows / numbers["rows"] for title, rows in numbers["unknown"].items()}
    numbers |= dict.fromkeys(unmeasured) | {"outcomes": True, "reference": {}, "unknown_share": shares, "alarms": []}
    numbers["settings"] |= {"min_share": 0, "unknown": {}}
    for row in numbers["by_group"]:
        row |= {f"{name}{end}": None for name in ("smd", "shortfall") for end in ("", "_low", "_high")}
        row |= {"reference": row["most_favoured"], "p_value": None}
    for check in numbers["bounds"]:
        [(metric, attribute, side, limit)] = _BOUND.findall(check["constraint"])
        check |= {"metric": metric, "attribute": attribute or None, "limit": float(limit), "upper": side == "<"}
        check |= dict.fromkeys(("baseline", "period", "by_regression", "with_left_out", "matched")) | {"left_out": []}
    if numbers["baseline"]:
        numbers["baseline"]["matched"] = None
    if search := numbers["search"]:
        kept = search["winner"]["genome"]["kept_by_group"]
        search |= {"alarms": [], "alternatives": None, "front_metric": "unfairness", "rows_kept": kept}
        search["winner"] |= {"matched": None, "gain": None, "why": []}
        search["baseline"]["given"], search["data"]["sampled_rows"] = False, None


def _from_0_2(numbers: Json) -> None:
    """It knew no persons, checked every bound that it listed, and counted gains only among people of known group."""
    numbers |= dict.fromkeys(("persons", "effects", "reasons")) | {"calibration": []}
    if search := numbers["search"]:
        search["data"]["other_rows"] = 0
        search |= dict.fromkeys(("all_columns", "nearest", "readability", "stability")) | {"column_effects": []}
        if search["alternatives"]:
            search["alternatives"] |= {"table": [], "same_rate": False}
    for values in numbers.pop("maybe_unknown", {}).values():
        numbers["alarms"].append(f"In this audit, {', '.join(map(repr, values))} counts as a group.")
    for check in numbers["bounds"]:
        check["unchecked"] = None
    if baseline := numbers["baseline"]:
        baseline |= {"gained": None, "lost": None}
        if baseline["matched"]:
            baseline["matched"] |= {"gained": None, "lost": None, "cost": []}
