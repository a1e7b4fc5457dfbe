"""What was asked of the audited rows, and whether it held: as a headline, a check list, sentences and an error."""

from __future__ import annotations

from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.metrics._definitions import ACRONYMS
from fairgenml.metrics._evidence import verdict
from fairgenml.report._numbers import NAME_WIDTH, clipped, compared, count_of, figure, interval_of, ratio

_VERDICTS = ("Not met", "Not checked", "Met, not surely", "Met")  # the worst first
_SHORT_TITLES = {"dp_ratio": "Lowest ratio", "dp": "Selection gap (DP)", "eo": "Error gap (EO)"}


class Check(NamedTuple):
    """A bound, or both ends of a range, on the first screen."""

    verdict: str
    asked: str
    value: str


def alternative_of(numbers: Json) -> str | None:
    """Whether a search against the user's own baseline found a less discriminatory alternative."""
    search = numbers["search"]
    if not (search and search["baseline"]["given"]):
        return None
    return verdict(search["winner"]["gain"], numbers["confirmation"])


def headline(numbers: Json) -> str:
    """How many bounds held; or with none, how many ratios are below four-fifths."""
    verdicts = [check.verdict for check in checks_of(numbers)]
    if not verdicts:
        return _without_bounds(numbers)
    total = len(verdicts)
    if broken := verdicts.count("Not met"):
        verb = "are" if broken > 1 else "is"
        return "The bound is not met" if total == 1 else f"{broken} of {total} bounds {verb} not met"
    if unchecked := verdicts.count("Not checked"):
        return "The bound could not be checked" if total == 1 else f"{unchecked} of {total} bounds could not be checked"
    met = {1: "The bound is met", 2: "Both bounds are met"}.get(total, f"All {total} bounds are met")
    return f"{met}, but not surely" if "Met, not surely" in verdicts else met


def _without_bounds(numbers: Json) -> str:
    rows = [row for title in numbers["attributes"] for row in compared(numbers, title)]
    if not rows:
        return "No bound was set, and no ratio can be measured"
    below = sum(row["below_four_fifths"] for row in rows)
    count = f"{below} groups have" if below > 1 else f"{below or 'No'} group has"
    return f"No bound was set. {count} an impact ratio below 0.8"


def checks_of(numbers: Json) -> list[Check]:
    """The broken ones first, then the unchecked and the unsure."""
    checks = [_check(numbers, ends) for ends in _ends_by_bound(numbers)]
    return sorted(checks, key=lambda check: _VERDICTS.index(check.verdict))


def _check(numbers: Json, ends: list[Json]) -> Check:
    first, metric = ends[0], ends[0]["metric"]
    asked = _SHORT_TITLES.get(metric, metric.upper() if metric in ACRONYMS else metric.replace("_", " ").capitalize())
    if first["attribute"]:
        asked += f" by {clipped(first['attribute'], NAME_WIDTH)}"
    elif len(numbers["attributes"]) > 1 and any(row["metric"] == metric for row in numbers["by_attribute"]):
        asked += " across intersections"
    if first["period"]:
        asked += f" in {clipped(first['period'], NAME_WIDTH)}"
    if first["unchecked"]:
        return Check("Not checked", asked, first["unchecked"])
    limits = "–".join(f"{end['limit']:g}" for end in ends)
    if first["baseline"] is not None:
        asked += f" within {abs(first['limit'] - first['baseline']):.3g} of the baseline's {first['baseline']:.3f}"
    elif len(ends) > 1:
        asked += f", {limits}"
    else:
        asked += f", at {'most' if first['upper'] else 'least'} {limits}"

    met, sure = all(end["met"] for end in ends), all(end["sure"] for end in ends)
    value = max((ratio(end["value"], 3, end["limit"]) for end in ends), key=len)
    wider = first["with_left_out"]
    if not (met and sure) and wider and wider["value"] != first["value"]:
        value += f"; {figure(wider['value'])} with small groups"
    if first["by_regression"] is not None:
        value += f"; {ratio(first['by_regression'], 3, first['limit'])} by regression"
    if first["period"] and met and first["left_out"]:
        value += f", without {count_of(len(first['left_out']), 'small or absent group')}"
    if not met:
        return Check("Not met", asked, value)
    return Check("Met" if sure else "Met, not surely", asked, value)


def bound_clauses(numbers: Json) -> list[list[str]]:
    """For the findings and the terminal: each bound's verdict, then what qualifies it."""
    return [_clauses(_as_one(ends)) for ends in _ends_by_bound(numbers)]


def _ends_by_bound(numbers: Json) -> list[list[Json]]:
    """Both ends of a range count as one bound."""
    ends: dict[tuple[object, ...], list[Json]] = {}
    for end in numbers["bounds"]:
        ends.setdefault((end["metric"], end["attribute"], end["period"], end["baseline"]), []).append(end)
    return list(ends.values())


def _as_one(ends: list[Json]) -> Json:
    """A range by its broken end, or else by both, as surely as the less sure."""
    worst = min(ends, key=lambda end: (end["met"], end["sure"]))
    if not worst["met"]:
        return worst
    first, *others = (end["constraint"] for end in ends)
    return worst | {"constraint": " and ".join([first, *(text.removeprefix(f"{worst['metric']} ") for text in others)])}


def _clauses(check: Json) -> list[str]:
    if check["unchecked"]:
        return [f"The bound {check['constraint']} was NOT checked: {check['unchecked']}"]
    said = f"The bound {check['constraint']} is {'met' if check['met'] else 'NOT met'}"
    said += f" in the latest period, {check['period']}" if check["period"] else " on these rows"
    if check["value"] is None:
        return [f"{said}, where it is undefined"]
    wider, value = check["with_left_out"], ratio(check["value"], 3, check["limit"])
    value += "" if check["baseline"] is None else f" against {check['baseline']:.3f}"
    if not (check["sure"] or wider or check["by_regression"] is not None):
        value += ", though its interval spans the bound"
    clauses = [f"{said}, at {value}"]
    if check["by_regression"] is not None:
        clauses.append(f"by regression it is {ratio(check['by_regression'], 3, check['limit'])}, which breaks it")
    if check["matched"] is not None:
        clauses.append(f"the baseline at the same selection rate has {check['matched']:.3f}")
    if left_out := check["left_out"]:
        clauses.append(f"{len(left_out)} group(s) are too small to count in full")
    if wider:
        clauses.append(f"with them it is {interval_of(wider)}")
    return clauses


def failure(check: Json) -> str:
    """For the command line, why a bound does not pass: it could not be checked, it is broken, or it is not sure."""
    if check["unchecked"]:
        return f"bound not checked: {check['constraint']}: {check['unchecked']}."
    wider = check["with_left_out"]
    left_out = f" With the groups that it leaves out, it is {interval_of(wider, '.4f')}." if wider else ""
    where = f" in the latest period, {check['period']}" if check["period"] else ""
    if check["value"] is None and where:
        left_out = " That period may have too few rows of the reference group, or of all but one group."
    if not check["met"]:
        return f"bound broken{where}: {check['constraint']}, but it is {figure(check['value'], '.4f')}.{left_out}"
    remedy = "Audit more rows."
    if check["by_regression"] is not None:
        remedy = f"By regression it is {check['by_regression']:.4f}; only better records of the groups can settle it."
    return f"bound not sure{where}: {check['constraint']} holds at {interval_of(check, '.4f')}.{left_out} {remedy}"
