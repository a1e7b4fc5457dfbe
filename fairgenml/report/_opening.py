"""A report's first screen: what was asked, whether it held, and a few large figures."""

from __future__ import annotations

import re
import textwrap
from dataclasses import astuple, dataclass, replace

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.report._numbers import (
    against_highest,
    clipped,
    extremes,
    is_reference,
    matched_of,
    metrics_of,
    outcome_of,
    rows_of,
)
from fairgenml.report._prose import figure, people, ratio, surely_changed

NAME_WIDTH = 32  # letters of a user's name for a column or a group; the tables give them whole
_WORDS, _WORDS_WITH_CHART = 123, 135  # of 150: the folded parts' titles, or the chart's axis and legend, take the rest
# How many warnings, bounds, attributes and rows of the chart to show. The first that fits is taken.
_SIZES = ((3, 4, 5, 14), (2, 3, 4, 13), (1, 3, 4, 11), (1, 2, 4, 8), (1, 2, 3, 6), (1, 1, 2, 6), (1, 1, 1, 4))
_MUCH_UNKNOWN = 0.1  # of the people; a ratio that leaves out so many should say so beside it
_SUBJECTS = {
    "dp_ratio": "Lowest ratio",
    "dp": "Selection gap (DP)",
    "eo": "Error gap (EO)",
    **{name: name.upper() for name in ("abroca", "mcc", "tpr", "auc", "f1")},
}


@dataclass(frozen=True)
class Check:
    """A bound, or both ends of a range, and its verdict."""

    verdict: str
    asked: str
    value: str


@dataclass(frozen=True)
class Card:
    """One large figure."""

    title: str
    value: str
    interval: str
    lines: list[str]
    flagged: bool = False


@dataclass(frozen=True)
class Opening:
    """All that a report shows before its folded parts."""

    scope: str
    headline: str
    checks: list[Check]
    warnings: list[str]
    cards: list[Card]
    notes: list[str]
    chart: dict[str, list[Json]]  # the groups to draw, by attribute


def opening(numbers: Json) -> Opening:
    """What is left out for lack of room is the least troubling, and is counted."""
    checks, warnings = checks_of(numbers), warnings_of(numbers)
    for most_warnings, most_checks, most_attributes, most_rows in _SIZES:
        attributes = lowest_attributes(numbers, most_attributes)
        parts = (warnings, most_warnings, "warning"), (checks, most_checks, "bound")
        hidden = [(len(all_of) - most, noun) for all_of, most, noun in parts]
        hidden.append((len(numbers["attributes"]) - len(attributes), "attribute"))
        more = ", ".join(f"{count} more {noun}{'s' * (count > 1)}" for count, noun in hidden if count > 0)
        cards = [_attribute_card(numbers, title) for title in attributes] + _accuracy_card(numbers)
        scope, notes = short_scope(numbers), [_too_small(numbers), intersections(numbers)]
        if most_attributes == 1:  # the last resort keeps only the essentials
            cards = [replace(card, lines=card.lines[:1]) for card in cards]
            scope, notes = short_scope(numbers | {"rows_note": None}), []
        found = Opening(
            scope,
            headline(numbers),
            checks[:most_checks],
            [first_sentence(text) for text in warnings[:most_warnings]],
            cards,
            [*filter(None, [*notes, more and f"Below: {more}."]), *_legend(numbers)],
            chart_rows(numbers, attributes, most_rows),
        )
        words = _count(astuple(found)[:-1])
        labels = [*found.chart, *(row["group"] for rows in found.chart.values() for row in rows)]
        if words <= _WORDS and words + _count([clipped(each, NAME_WIDTH) for each in labels]) <= _WORDS_WITH_CHART:
            break
    return found


def warnings_of(numbers: Json) -> list[str]:
    """Those that put the figures in doubt come first."""
    search, baseline, left = numbers["search"], numbers["baseline"], numbers["maybe_unknown"]
    values = listing(dict.fromkeys(value for values in left.values() for value in values), 3)
    return [
        *numbers["alarms"],
        *(search["alarms"] if search else []),
        *[f"{values} counts as a group; if it is none, name it as unknown (--unknown)."] * bool(left),
        *(search["winner"]["warnings"] if search else []),
        *([_levelling_down(numbers)] if baseline and baseline["levelling_down"] else []),
    ]


def _levelling_down(numbers: Json) -> str:
    notices = numbers["baseline"]["levelling_down"]
    titles = (clipped(title, NAME_WIDTH) if title in numbers["attributes"] else "intersections" for title in notices)
    premise = f", if people want {outcome_of(numbers)}" * numbers["labels"]["favourable_assumed"]
    return (
        f"By {', '.join(titles)}, a gap may have closed without helping anyone{premise}. {' '.join(notices.values())}"
    )


def first_sentence(text: str) -> str:
    return textwrap.shorten(re.split(r"(?<=\.) (?=[A-Z])", text)[0], 135, placeholder="…")


def short_scope(numbers: Json) -> str:
    labels, note, cut = numbers["labels"], numbers["rows_note"], numbers["cut"]
    rows = f"Measured on {numbers['rows']:,} {'weighted ' * bool(numbers['effective_rows'])}rows"
    rows += f" ({textwrap.shorten(note, 70, placeholder='…')})" if note else ""
    rate, outcome = metrics_of(numbers)["selection_rate"]["value"], clipped(repr(labels["favourable"]), NAME_WIDTH)
    got = f"get the {'favourable ' * (not labels['favourable_assumed'])}outcome {outcome}"
    if cut:
        side = "above" if labels["favourable"] == labels["positive"] else "at or below"
        got = f"score {side} {'the median, ' * cut['median']}{cut['value']:.4g}"
    doubt = "; if unwanted, set favourable_label (--favourable)" * labels["favourable_assumed"]
    return f"{rows}{', with no outcomes' * (not numbers['outcomes'])}. {rate:.1%} {got}{doubt}."


def headline(numbers: Json) -> str:
    verdicts = [check.verdict for check in checks_of(numbers)]
    if not verdicts:
        rows = [row for title in numbers["attributes"] for row in _compared(numbers, title)]
        if not rows:
            return "No bound was set, and no ratio can be measured"
        below = sum(row["below_four_fifths"] for row in rows)
        count = f"{below} groups have" if below > 1 else f"{below or 'No'} group has"
        return f"No bound was set. {count} an impact ratio below 0.8"
    broken, total = verdicts.count("Not met"), len(verdicts)
    if broken:
        return (
            "The bound is not met"
            if total == 1
            else f"{broken} of {total} bounds {'are' if broken > 1 else 'is'} not met"
        )
    met = "The bound is met" if total == 1 else "Both bounds are met" if total == 2 else f"All {total} bounds are met"
    return met + ", but not surely" * ("Met, not surely" in verdicts)


def checks_of(numbers: Json) -> list[Check]:
    """The broken ones first, then the unsure."""
    sides: dict[tuple[str, str | None, str | None], list[Json]] = {}
    for side in numbers["bounds"]:
        sides.setdefault((side["metric"], side["attribute"], side["period"]), []).append(side)
    checks, verdicts = [], ("Not met", "Met, not surely", "Met")
    for (metric, attribute, period), ends in sides.items():
        asked = _SUBJECTS.get(metric, metric.replace("_", " ").capitalize())
        if attribute:
            asked += f" by {clipped(attribute, NAME_WIDTH)}"
        elif len(numbers["attributes"]) > 1 and any(row["metric"] == metric for row in numbers["by_attribute"]):
            asked += " across intersections"
        asked += f" in {clipped(period, NAME_WIDTH)}" if period else ""
        limits = "–".join(f"{end['limit']:g}" for end in ends)
        asked += f", {limits}" if ends[1:] else f", at {'most' if ends[0]['upper'] else 'least'} {limits}"
        met, sure = (all(end[name] for end in ends) for name in ("met", "sure"))
        value = max((ratio(end["value"], 3, end["limit"]) for end in ends), key=len)
        if not sure or not met:
            wider = ends[0]["with_left_out"]
            value += f"; {wider['value']:.3f} with small groups" if wider and wider["value"] != ends[0]["value"] else ""
        if period and met and (left_out := len(ends[0]["left_out"])):
            value += f", without {left_out} small or absent group{'s' * (left_out > 1)}"
        checks.append(Check(verdicts[met + (met and sure)], asked, value))
    return sorted(checks, key=lambda check: verdicts.index(check.verdict))


def _too_small(numbers: Json) -> str | None:
    count = sum(not row["in_dp"] for row in numbers["by_group"] if row["attribute"] in numbers["attributes"])
    return f"{count} small group{'s' * (count > 1)} left out." if count else None


def intersections(numbers: Json) -> str | None:
    title = list(numbers["unknown"])[-1]
    if title in numbers["attributes"] or not (rows := _compared(numbers, title)):
        return None
    below, lowest = sum(row["below_four_fifths"] for row in rows), metrics_of(numbers)["dp_ratio"]["value"]
    standard = ", against the highest" * bool(numbers["reference"] and title not in numbers["reference"])
    return f"Intersections{standard}: {below or 'none'} of {len(rows) + 1} below 0.8; the lowest is {ratio(lowest)}."


def lowest_attributes(numbers: Json, most: int) -> list[str]:
    """Those with the lowest ratios, in their own order."""
    ratios = {title: metrics_of(numbers, title)["dp_ratio"]["value"] for title in numbers["attributes"]}
    chosen = sorted(ratios, key=lambda title: float("inf") if ratios[title] is None else ratios[title])[:most]
    return [title for title in ratios if title in chosen]


def chart_rows(numbers: Json, attributes: list[str], most: int) -> dict[str, list[Json]]:
    """For each attribute, its groups with the lowest ratios, and last the group that they are compared with."""
    groups = {title: rows for title in attributes if (rows := _compared(numbers, title))}
    each = max(map(len, groups.values()), default=0)
    while each > 1 and sum(min(len(rows), each) + 1 for rows in groups.values()) > most:
        each -= 1
    return {
        title: [*rows[:each], next(filter(is_reference, rows_of(numbers["by_group"], title)))]
        for title, rows in groups.items()
    }


def _compared(numbers: Json, title: str) -> list[Json]:
    """The groups whose ratios count, from the lowest up, without the reference."""
    rows = rows_of(numbers["by_group"], title)
    counted = (row for row in rows if row["in_dp"] and row["impact_ratio"] is not None and not is_reference(row))
    return sorted(counted, key=lambda row: row["impact_ratio"])


def _attribute_card(numbers: Json, title: str) -> Card:
    name, pair, matched = f"Lowest ratio: {clipped(title, NAME_WIDTH)}", extremes(numbers, title), matched_of(numbers)
    if pair is None:
        return Card(name, "–", "", ["No ratio: too few rows, or nobody selected"])
    row, lines = (
        metrics_of(numbers, title)["dp_ratio"],
        [" against ".join(clipped(each["group"], NAME_WIDTH) for each in pair)],
    )
    if matched and (before := metrics_of(matched, title)["dp_ratio"]["value"]) is not None:
        if figure(before) == figure(row["value"]):
            lines.append("Same as the baseline")
        elif surely_changed(numbers, title, "dp_ratio"):
            lines.append(f"{'Up' if row['value'] > before else 'Down'} from {ratio(before)}")
        else:
            lines.append(f"Baseline {ratio(before)}: within noise")
    elif pair[0]["shortfall"] >= 1:
        lines.append(f"Shortfall: {people(pair[0]['shortfall'])}")
    if highest := failing_against_highest(numbers, title):
        lines.append(f"Against the highest: {highest}")
    if title == numbers["probable"]:
        lines.append(f"By regression: {ratio(pair[0]['regression_ratio'])}")
    if latest := latest_ratio(numbers, title):
        lines.append(f"In {clipped(latest['period'], NAME_WIDTH)}: {ratio(latest['value'])}")
    if (unknown := numbers["unknown_share"][title]) >= _MUCH_UNKNOWN:
        lines.append(f"{unknown:.0%} unknown")
    interval = f"{row['low']:.2f}–{'∞' if row['high'] is None else format(row['high'], '.2f')}"
    flagged = pair[0]["below_four_fifths"] and not numbers["labels"]["favourable_assumed"]
    return Card(name, ratio(row["value"]), interval, lines, flagged)


def failing_against_highest(numbers: Json, title: str) -> str | None:
    """The lowest ratio against the highest rate, where only the choice of a reference keeps it at four-fifths."""
    pair = extremes(numbers, title)
    if pair is None or pair[0]["below_four_fifths"] or against_highest(numbers, title) > 0.8 - 1e-12:
        return None
    return ratio(against_highest(numbers, title))


def latest_ratio(numbers: Json, title: str) -> Json | None:
    if not numbers["periods"]:
        return None
    return [row for row in rows_of(numbers["periods"]["gaps"], title) if row["metric"] == "dp_ratio"][-1]


def _accuracy_card(numbers: Json) -> list[Card]:
    if not numbers["outcomes"]:
        return []
    row, other = metrics_of(numbers)["accuracy"], matched_of(numbers) or numbers["baseline"]
    line = (
        f"Baseline {metrics_of(other)['accuracy']['value']:.1%}"
        if other
        else f"MCC {metrics_of(numbers)['mcc']['value']:.2f}"
    )
    return [Card("Accuracy", f"{row['value']:.1%}", f"{100 * row['low']:.1f}–{row['high']:.1%}", [line])]


def _legend(numbers: Json) -> list[str]:
    notes = ["Ratios compare selection rates; ranges are 95% intervals."]
    if numbers["baseline"]:
        notes.append(
            "The baseline selects as many."
            if matched_of(numbers)
            else "No change is credited: the baseline selects another share."
        )
    return [*notes, "No figure shows that a model is fair or lawful."]


def _count(part: object) -> int:
    """The words in nested lists of text."""
    if isinstance(part, list | tuple):
        return sum(map(_count, part))
    return len(part.split()) if isinstance(part, str) else 0
