"""What was asked of the audited rows, and whether it held, in a few words."""

from __future__ import annotations

from dataclasses import dataclass

from fairgenml._types import Json
from fairgenml.report._numbers import (
    NAME_WIDTH,
    clipped,
    compared,
    ends_by_bound,
)
from fairgenml.report._prose import figure, interval_of, ratio

_SUBJECTS = {
    "dp_ratio": "Lowest ratio",
    "dp": "Selection gap (DP)",
    "eo": "Error gap (EO)",
    **{name: name.upper() for name in ("abroca", "mcc", "tpr", "auc", "ks", "f1")},
}


@dataclass(frozen=True)
class Check:
    """A bound, or both ends of a range, and its verdict."""

    verdict: str
    asked: str
    value: str


def headline(numbers: Json) -> str:
    verdicts = [check.verdict for check in checks_of(numbers)]
    if not verdicts:
        rows = [row for title in numbers["attributes"] for row in compared(numbers, title)]
        none = "No bound was set"
        if not rows:
            return f"{none}, and no ratio can be measured"
        below = sum(row["below_four_fifths"] for row in rows)
        count = f"{below} groups have" if below > 1 else f"{below or 'No'} group has"
        return f"{none}. {count} an impact ratio below 0.8"
    broken, total = verdicts.count("Not met"), len(verdicts)
    if not broken and (unchecked := verdicts.count("Not checked")):
        return "The bound could not be checked" if total == 1 else f"{unchecked} of {total} bounds could not be checked"
    if broken:
        return (
            "The bound is not met"
            if total == 1
            else f"{broken} of {total} bounds {'are' if broken > 1 else 'is'} not met"
        )
    met = "The bound is met" if total == 1 else "Both bounds are met" if total == 2 else f"All {total} bounds are met"
    return met + ", but not surely" * ("Met, not surely" in verdicts)


def checks_of(numbers: Json) -> list[Check]:
    """The broken ones first, then the unchecked and the unsure."""
    checks, verdicts = [], ("Not met", "Not checked", "Met, not surely", "Met")
    for (metric, attribute, period, baseline), ends in ends_by_bound(numbers).items():
        asked = _SUBJECTS.get(metric, metric.replace("_", " ").capitalize())
        if attribute:
            asked += f" by {clipped(attribute, NAME_WIDTH)}"
        elif len(numbers["attributes"]) > 1 and any(row["metric"] == metric for row in numbers["by_attribute"]):
            asked += " across intersections"
        asked += f" in {clipped(period, NAME_WIDTH)}" if period else ""
        if reason := ends[0]["unchecked"]:
            checks.append(Check("Not checked", asked, reason))
            continue
        limits = "–".join(f"{end['limit']:g}" for end in ends)
        if baseline is not None:
            asked += f" within {abs(ends[0]['limit'] - baseline):.3g} of the baseline's {baseline:.3f}"
        else:
            asked += f", {limits}" if ends[1:] else f", at {'most' if ends[0]['upper'] else 'least'} {limits}"
        met, sure = (all(end[name] for end in ends) for name in ("met", "sure"))
        value = max((ratio(end["value"], 3, end["limit"]) for end in ends), key=len)
        if not sure or not met:
            wider = ends[0]["with_left_out"]
            value += f"; {wider['value']:.3f} with small groups" if wider and wider["value"] != ends[0]["value"] else ""
        if (second := ends[0]["by_regression"]) is not None:
            value += f"; {ratio(second, 3, ends[0]['limit'])} by regression"
        if period and met and (left_out := len(ends[0]["left_out"])):
            value += f", without {left_out} small or absent group{'s' * (left_out > 1)}"
        checks.append(Check(verdicts[2 + sure if met else 0], asked, value))
    return sorted(checks, key=lambda check: verdicts.index(check.verdict))


def failure(check: Json) -> str:
    """Why a bound does not pass: it could not be checked, it is broken, or it is not sure."""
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
