"""An audit in plain sentences: what changed, what it cost, and what is uncertain."""

from __future__ import annotations

from fairgenml._types import Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.report._numbers import (
    MAIN_GAPS,
    NAMES,
    against_highest,
    ends_by_bound,
    extremes,
    matched_of,
    metrics_of,
    outcome_of,
    rows_of,
    short_name,
)

_MEANINGS = {
    "dp_ratio": "the lowest impact ratio",
    "dp": "the gap in selection rates (DP)",
    "eo": "the gap in error rates (EO)",
    "abroca": "the gap in ranking quality (ABROCA)",
}


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "undefined" if value is None else format(value, pattern)


def ratio(value: float | None, decimals: int = 2, limit: float = 0.8) -> str:
    """With more decimals where rounding would put it on the limit, or across: 0.7996 is not 0.80."""
    if value is not None and abs(value - limit) > 1e-12:
        while decimals < 8 and (round(value, decimals) - limit) * (value - limit) <= 0:
            decimals += 1
    return figure(value, f".{decimals}f")


def people(count: float | None) -> str:
    """To the nearest person; but weights that add up to 1 leave only fractions of one."""
    return figure(count, "z.2g" if count is not None and abs(count) < 1 else "z,.0f")


def p_value(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value >= 0.001 else "<0.001"


def interval_of(row: Json, pattern: str = ".3f") -> str:
    value, low, high = (figure(row[end], pattern) for end in ("value", "low", "high"))
    return f"{value} (95% interval {low} to {high})"


def findings(numbers: Json) -> dict[str, list[str]]:
    """Paragraphs under their headings, with each attribute before the intersections."""
    changed, titles = numbers["baseline"] is not None, list(numbers["unknown"])
    checks = ["; ".join(clauses) + "." for clauses in bounds(numbers)]
    found = [*filter(None, [" ".join(selection(numbers))]), *(_found(numbers, title) for title in titles), *checks]
    return {
        "What changed" if changed else "What was found": found,
        "What it cost" if changed else "How well it predicts": [
            " ".join(performance(numbers) + calibration(numbers) + own_metrics(numbers) + _moves(numbers))
        ],
        "What is uncertain": [f"By {title}: {' '.join(_doubts(numbers, title))}" for title in titles],
    }


def scope(numbers: Json) -> str:
    labels, note, cut = numbers["labels"], numbers["rows_note"], numbers["cut"]
    favourable = f"; the favourable outcome is {labels['favourable']!r}."
    if labels["favourable_assumed"]:
        favourable = (
            ", and selection rates and ratios are of that outcome. Which outcome people want was not given: set "
            "favourable_label (--favourable)."
        )
    above = f" (a score above {'the median, ' * cut['median']}{cut['value']:g})" if cut else ""
    weighted = ""
    if numbers["effective_rows"]:
        weighted = (
            f" Every figure is weighted, and the rows are worth about {numbers['effective_rows']:,.0f} equal ones."
        )
    if numbers["persons"]:
        weighted += f" The rows are those of {numbers['persons']:,} persons, which every interval and test allows for."
    return (
        f"Measured on {numbers['rows']:,} rows{f' ({note})' if note else ''}. "
        f"The positive class is {labels['positive']!r}{above}{favourable}{weighted}"
    )


def selection(numbers: Json) -> list[str]:
    """How many the model and its baseline select, and what follows for comparing them."""
    if not numbers["baseline"]:
        return []
    rate, usual = (metrics_of(part)["selection_rate"]["value"] for part in (numbers, numbers["baseline"]))
    rates = f"The model selects {rate:.1%} of people, and the baseline {usual:.1%}."
    if matched_of(numbers):
        return [rates, "Changes are against the baseline at the same selection rate."]
    return [
        rates,
        "That alone changes every gap, so no change is credited to the model.",
        "Without scores that rise with its decisions, the baseline cannot be cut to select as many.",
    ]


def gap_clauses(numbers: Json, title: str) -> dict[str, str]:
    """One for each main gap that is defined. A change is told only against the baseline at the same selection rate."""
    now, matched, clauses = metrics_of(numbers, title), matched_of(numbers), {}
    for metric, meaning in _MEANINGS.items():
        if metric not in now or (value := now[metric]["value"]) is None:
            continue
        before = metrics_of(matched, title)[metric]["value"] if matched else None
        if before is None or figure(before) == figure(value):
            clauses[metric] = f"{meaning} is {'unchanged at ' * (before is not None)}{value:.3f}"
        elif surely_changed(numbers, title, metric):
            clauses[metric] = f"{meaning} {'fell' if value < before else 'rose'} from {before:.3f} to {value:.3f}"
        else:
            clauses[metric] = f"{meaning} is {value:.3f} against {before:.3f}, which may be noise"
    return clauses


def surely_changed(numbers: Json, title: str, metric: str) -> bool:
    """From the baseline at the same selection rate. With no paired interval, the two intervals must not overlap."""
    matched = numbers["baseline"]["matched"]
    for row in rows_of(matched["gap_changes"], title):
        if row["metric"] == metric:
            return row["low"] is not None and row["low"] * row["high"] > 0
    old, now = (metrics_of(part, title)[metric] for part in (matched, numbers))
    return bool(old["high"] < now["low"] or now["high"] < old["low"])


def bounds(numbers: Json) -> list[list[str]]:
    """Each bound's verdict, then what qualifies it."""
    return [_bound_clauses(_as_one(ends)) for ends in ends_by_bound(numbers).values()]


def _as_one(ends: list[Json]) -> Json:
    """A range by its broken end, or else by both, as surely as the less sure."""
    worst = min(ends, key=lambda end: (end["met"], end["sure"]))
    if not worst["met"]:
        return worst
    first, *others = (end["constraint"] for end in ends)
    return worst | {"constraint": " and ".join([first, *(text.removeprefix(f"{worst['metric']} ") for text in others)])}


def _bound_clauses(check: Json) -> list[str]:
    if check["unchecked"]:
        return [f"The bound {check['constraint']} was NOT checked: {check['unchecked']}"]
    verdict = f"The bound {check['constraint']} is {'met' if check['met'] else 'NOT met'}"
    verdict += f" in the latest period, {check['period']}" if check["period"] else " on these rows"
    if check["value"] is None:
        return [f"{verdict}, where it is undefined"]
    wider, value = check["with_left_out"], ratio(check["value"], 3, check["limit"])
    value += "" if check["baseline"] is None else f" against {check['baseline']:.3f}"
    spans = not (check["sure"] or wider or check["by_regression"] is not None)
    clauses = [f"{verdict}, at {value}" + ", though its interval spans the bound" * spans]
    if check["by_regression"] is not None:
        clauses.append(f"by regression it is {ratio(check['by_regression'], 3, check['limit'])}, which breaks it")
    if check["matched"] is not None:
        clauses.append(f"the baseline at the same selection rate has {check['matched']:.3f}")
    if left_out := check["left_out"]:
        clauses.append(f"{len(left_out)} group(s) are too small to count in full")
    if wider:
        clauses.append(f"with them it is {interval_of(wider)}")
    return clauses


def performance(numbers: Json) -> list[str]:
    now, baseline, matched = metrics_of(numbers), numbers["baseline"], matched_of(numbers)
    if not numbers["outcomes"]:
        return ["No outcomes were given, so nothing is known of how often the decisions are right."]
    if baseline is None:
        return [
            f"Accuracy is {interval_of(now['accuracy'], '.1%')}, and MCC, where 0 is guessing and 1 is perfect, is "
            f"{now['mcc']['value']:.3f}."
        ]
    own, (accuracy, mcc) = (
        metrics_of(baseline)["accuracy"]["value"],
        (now[name]["value"] for name in ("accuracy", "mcc")),
    )
    if not matched:
        return [
            f"Accuracy is {accuracy:.1%}, and MCC {mcc:.3f}. At its own cut-off, the baseline's accuracy is {own:.1%}."
        ]
    old = {name: row["value"] for name, row in metrics_of(matched).items()}
    interval = "".join(
        f" (a change of {100 * row['low']:+.1f} to {100 * row['high']:+.1f} points, with 95% confidence)"
        for row in matched["cost"]
        if row["metric"] == "accuracy"
    )
    sentences = [
        f"At the same selection rate, accuracy went from {old['accuracy']:.1%} to {accuracy:.1%}{interval}, and MCC "
        f"from {old['mcc']:.3f} to {mcc:.3f}."
    ]
    if f"{own:.1%}" != f"{old['accuracy']:.1%}":
        sentences.append(f"At its own cut-off, the baseline's accuracy is {own:.1%}.")
    return sentences


def calibration(numbers: Json) -> list[str]:
    own, old = (
        (metrics_of(part).get("brier", {}) if part else {}).get("value") for part in (numbers, numbers["baseline"])
    )
    against = "" if old is None else f", against the baseline's {old:.4f}"
    return [] if own is None else [f"The Brier score, in which lower is better, is {own:.4f}{against}."]


def own_metrics(numbers: Json) -> list[str]:
    """The user's functions, and the cost, which only they can define."""
    before = metrics_of(matched_of(numbers) or numbers["baseline"]) if numbers["baseline"] else {}
    there = "at the same selection rate" if matched_of(numbers) else "at its own cut-off"
    return [
        f"{NAMES.get(name, f'Your metric {name}')} is {figure(row['value'])}"
        + (f", and the baseline's {there} {figure(before[name]['value'])}." if before else ".")
        for name, row in metrics_of(numbers).items()
        if name not in NAMES or name == "cost"
    ]


def _found(numbers: Json, title: str) -> str:
    clauses = "; ".join(gap_clauses(numbers, title).values())
    if not clauses:
        return f"By {title}, no gap can be measured: fewer than two groups have enough rows."
    if (pair := extremes(numbers, title)) is None:
        return f"By {title}, {clauses}."
    low, high = (f"{row['selection_rate']:.1%} of {short_name(row['group'], numbers['attributes'])!r}" for row in pair)
    counted = [row for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    flagged = sum(row["below_four_fifths"] for row in counted)
    words = (
        f"By {title}, {clauses}. The model gives {outcome_of(numbers)} to {high} and to {low}; {flagged or 'none'} of "
        f"the {len(counted)} groups compared {'are' if flagged > 1 else 'is'} below four-fifths of the "
    )
    if title not in numbers["reference"]:
        return words + "highest rate."
    lowest = ratio(against_highest(numbers, title), 3)
    return words + f"reference group's rate. Against the highest rate, the lowest ratio would be {lowest}."


def _moves(numbers: Json) -> list[str]:
    """Over all rows, so that each attribute's table adds up to the same."""
    sentences: dict[str, str] = {}
    for where, part in (
        ("at the same selection rate", matched_of(numbers)),
        ("at its own cut-off", numbers["baseline"]),
    ):
        if part and part["gained"] is not None:
            added, dropped = people(part["gained"]), people(part["lost"])
            moved = f"the favourable outcome is gained by {added} and lost by {dropped}"
            if numbers["labels"]["favourable_assumed"]:
                moved = f"{added} get {outcome_of(numbers)} from the model alone, and {dropped} from the baseline alone"
            sentences.setdefault(moved, f"Against the baseline {where}, {moved}.")
    return list(sentences.values())


def the_rest(numbers: Json, part: Json, title: str) -> Json | None:
    """Who gained and lost among the people that an attribute's table has no figures for, unless they are too few."""
    shown = [row for row in rows_of(part["changes"], title) if row["gained"] is not None]
    if part["gained"] is None or numbers["rows"] - sum(row["rows"] for row in shown) < FEWEST_PEOPLE:
        return None
    return {name: part[name] - sum(row[name] for row in shown) for name in ("gained", "lost")}


def _doubts(numbers: Json, title: str) -> list[str]:
    now, sentences = metrics_of(numbers, title), []
    if (dp := now["dp"])["value"] is not None:
        sentences.append(
            f"DP lies between {dp['low']:.3f} and {dp['high']:.3f} with 95% confidence; at these group sizes chance "
            f"alone would show about {figure(dp['chance'])}."
        )
    verdicts = {metric: _verdict(now[metric]) for metric in MAIN_GAPS if metric in now}
    for verdict in dict.fromkeys(verdicts.values()):
        sentences.append(verdict.format(", ".join(each.upper() for each in verdicts if verdicts[each] == verdict)))
    groups = rows_of(numbers["by_group"], title)
    gaps = ("in_dp", "in_tpr_gap", "in_fpr_gap")
    if small := [row for row in groups if not all(row.get(gap, True) for gap in gaps)]:
        share = sum(row["rows"] for row in small) / numbers["rows"]
        sentences.append(
            f"Too small for some or all gaps: {len(small)} of {len(groups)} groups, with {share:.1%} of the rows."
        )
    if unknown := numbers["unknown"][title]:
        sentences.append(f"The group of {unknown:,} row(s) is unknown.")
    return sentences


def _verdict(row: Json) -> str:
    if row["value"] is None:
        return "Undefined, for lack of rows or scores: {}."
    if row["p_value"] <= 0.05:
        return "More than chance explains (p ≤ 0.05): {}."
    if row["low"] > 0:
        return "For {}, chance in small groups could give such a gap, but the interval shows that groups differ."
    return "Within what chance could give, which does not rule out a gap: {}."
