"""x"""

from __future__ import annotations

import re
import textwrap
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.report._numbers import (
    NAME_WIDTH,
    against_highest,
    alternative_of,
    clipped,
    compared,
    counts_a_few,
    extremes,
    latest_ratio,
    matched_of,
    metrics_of,
    pick_view,
    reference_of,
    selected_side,
    weightiest,
)
from fairgenml.report._prose import figure, people, ratio, surely_changed
from fairgenml.report._verdict import Check, checks_of, headline

_WORDS, _WORDS_WITH_CHART = 123, 134  # of 150: the folded parts' titles, or the chart's axis and legend, take the rest
_MUCH_UNKNOWN = 0.1  # of the people; a ratio that leaves out so many should say so beside it
_MUCH_ACCURACY = 0.01  # what the model's selection rate costs is a cost too, and is shown from this much


class _Room(NamedTuple):
    """The most that a first screen shows of each thing."""

    warnings: int
    letters: int  # of a warning
    bounds: int
    attributes: int
    lines: int  # under a large figure
    rows: int  # of the chart
    asides: bool  # which rows these are, small groups and intersections


_ROOMS = (  # the first that fits is taken, so attributes are the last to go
    _Room(3, 135, 4, 5, 6, 14, True),
    _Room(2, 135, 3, 5, 6, 13, True),
    _Room(1, 135, 3, 5, 6, 12, True),
    _Room(1, 85, 3, 5, 4, 12, True),
    _Room(1, 85, 2, 5, 2, 10, True),
    _Room(1, 85, 2, 4, 2, 8, False),
    _Room(1, 85, 1, 3, 2, 6, False),
    _Room(1, 85, 1, 2, 1, 4, False),
    _Room(1, 85, 1, 1, 1, 3, False),
)


@dataclass(frozen=True)
class Opening:
    """All that a report shows before its folded parts."""

    alternative: str | None  # whether one was found; it comes first, and then there is no other headline
    scope: str
    headline: str | None
    checks: list[Check]
    warnings: list[str]
    cards: list[Card]
    notes: list[str]
    chart: dict[str, list[Json]]  # the groups to draw, by attribute


def opening(numbers: Json) -> Opening:
    """What is left out for lack of room is the least troubling, and is counted."""
    for room in _ROOMS:
        found = _within(numbers, room)
        words = _count(astuple(found)[:-1])
        labels = [*found.chart, *(row["group"] for rows in found.chart.values() for row in rows)]
        if words <= _WORDS and words + _count([clipped(each, NAME_WIDTH) for each in labels]) <= _WORDS_WITH_CHART:
            break
    return found


def _within(numbers: Json, room: _Room) -> Opening:
    checks, warnings, attributes = (
        checks_of(numbers),
        warnings_of(numbers),
        _lowest_attributes(numbers, room.attributes),
    )
    chart = chart_rows(numbers, attributes, room.rows)
    hidden = {
        "warning": len(warnings) - room.warnings,
        "bound": len(checks) - room.bounds,
        "attribute": len(numbers["attributes"]) - room.attributes,
        "group": sum(len(compared(numbers, title)) + 1 - len(rows) for title, rows in chart.items()),
    }
    more = ", ".join(f"{count} more {noun}{'s' * (count > 1)}" for noun, count in hidden.items() if count > 0)
    cards = [attribute_card(numbers, title) for title in attributes] + accuracy_card(numbers)
    asides = [_too_small(numbers), intersections(numbers)] if room.asides else []
    return Opening(
        alternative_of(numbers),
        short_scope(numbers if room.asides else numbers | {"rows_note": None}),
        None if alternative_of(numbers) else headline(numbers),
        checks[: room.bounds],
        [first_sentence(text, room.letters) for text in warnings[: room.warnings]],
        [replace(card, lines=card.lines[: room.lines]) for card in cards],
        [*filter(None, [*asides, more and f"Below: {more}."]), *_legend(numbers)],
        chart,
    )


def warnings_of(numbers: Json) -> list[str]:
    """Those that put the figures in doubt come first."""
    search, baseline = numbers["search"], numbers["baseline"]
    levelled = " ".join(baseline["levelling_down"].values()) if baseline else ""
    of_search = [*search["alarms"], *search["winner"]["warnings"]] if search else []
    return list(dict.fromkeys(filter(None, [*numbers["alarms"], *of_search, levelled])))


def first_sentence(text: str, letters: int) -> str:
    shortened = textwrap.shorten(re.split(r"(?<=\.) (?=[A-Z])", text)[0], letters, placeholder="…")
    return re.sub(r" \([^)]*…$", "…", shortened)  # half a parenthesis says nothing


def short_scope(numbers: Json) -> str:
    labels, note, cut = numbers["labels"], numbers["rows_note"], numbers["cut"]
    rows = f"Measured on {numbers['rows']:,} {'weighted ' * bool(numbers['effective_rows'])}rows"
    rows += f" of {numbers['persons']:,} persons" if numbers["persons"] else ""
    rows += f" ({textwrap.shorten(note, 70, placeholder='…')})" if note else ""
    rate, outcome = metrics_of(numbers)["selection_rate"]["value"], clipped(repr(labels["favourable"]), NAME_WIDTH)
    got = f"get the {'favourable ' * (not labels['favourable_assumed'])}outcome {outcome}"
    if cut:
        got = f"score {selected_side(numbers)} {'the median, ' * cut['median']}{cut['value']:g}"
    doubt = "; if unwanted, set favourable_label (--favourable)" * labels["favourable_assumed"]
    return f"{rows}{', with no outcomes' * (not numbers['outcomes'])}. {rate:.1%} {got}{doubt}."


def _too_small(numbers: Json) -> str | None:
    count = sum(not row["in_dp"] for row in numbers["by_group"] if row["attribute"] in numbers["attributes"])
    return f"{count} small group{'s' * (count > 1)} left out." if count else None


def intersections(numbers: Json) -> str | None:
    title = pick_view(numbers, None)
    if title in numbers["attributes"] or not (rows := compared(numbers, title)):
        return None
    below, lowest = sum(row["below_four_fifths"] for row in rows), metrics_of(numbers)["dp_ratio"]["value"]
    standard = ", against the highest" * bool(numbers["reference"] and title not in numbers["reference"])
    return f"Intersections{standard}: {below or 'none'} of {len(rows) + 1} below 0.8; the lowest is {ratio(lowest)}."


def _lowest_attributes(numbers: Json, most: int) -> list[str]:
    """Those with the lowest ratios, in their own order."""
    ratios = {title: metrics_of(numbers, title)["dp_ratio"]["value"] for title in numbers["attributes"]}
    chosen = sorted(ratios, key=lambda title: float("inf") if ratios[title] is None else ratios[title])[:most]
    return [title for title in ratios if title in chosen]


def chart_rows(numbers: Json, attributes: list[str], most: int) -> dict[str, list[Json]]:
    """For each attribute, the groups that there is room for, and last the group that they are compared with."""
    groups = {
        title: rows for title in attributes if (rows := compared(numbers, title)) and not counts_a_few(numbers, title)
    }
    each = max(map(len, groups.values()), default=0)
    while each > 2 and sum(min(len(rows), each) + 1 for rows in groups.values()) > most:
        each -= 1
    return {title: [*weightiest(rows, each), reference_of(numbers, title)] for title, rows in groups.items()}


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


@dataclass(frozen=True)
class Card:
    """One large figure."""

    title: str
    value: str
    interval: str
    lines: list[str]  # the weightiest first
    flagged: bool = False


def attribute_card(numbers: Json, title: str) -> Card:
    name, pair, matched = f"Lowest ratio: {clipped(title, NAME_WIDTH)}", extremes(numbers, title), matched_of(numbers)
    row = metrics_of(numbers, title)["dp_ratio"]
    if pair is None:
        few = row["value"] is not None and counts_a_few(numbers, title)
        line = "With a group of under five people" if few else "No ratio: too few rows, or nobody selected"
        return Card(name, ratio(row["value"]) if few else "–", "", [line])
    lines = [" against ".join(clipped(each["group"], NAME_WIDTH) for each in pair)]
    if matched and (before := metrics_of(matched, title)["dp_ratio"]["value"]) is not None:
        if figure(before) == figure(row["value"]):
            lines.append("Same as the baseline")
        elif surely_changed(numbers, title, "dp_ratio"):
            lines.append(f"{'Up' if row['value'] > before else 'Down'} from {ratio(before)}")
        else:
            lines.append(f"Baseline {ratio(before)}: within noise")
    if highest := failing_against_highest(numbers, title):
        lines.append(f"Against the highest: {highest}")
    if title == numbers["probable"]:
        lines.append(f"By regression: {ratio(pair[0]['regression_ratio'])}")
    if latest := latest_ratio(numbers, title):
        lines.append(f"In {clipped(latest['period'], NAME_WIDTH)}: {ratio(latest['value'])}")
    if (unknown := numbers["unknown_share"][title]) >= _MUCH_UNKNOWN:
        lines.append(f"{unknown:.0%} unknown")
    if not matched and (pair[0]["shortfall"] or 0) >= 1:
        lines.append(f"Shortfall: {people(pair[0]['shortfall'])}")
    interval = f"{row['low']:.2f}–{'∞' if row['high'] is None else format(row['high'], '.2f')}"
    flagged = pair[0]["below_four_fifths"] and not numbers["labels"]["favourable_assumed"]
    return Card(name, ratio(row["value"]), interval, lines, flagged)


def failing_against_highest(numbers: Json, title: str) -> str | None:
    """The lowest ratio against the highest rate, where only the choice of a reference keeps it at four-fifths."""
    pair = extremes(numbers, title)
    if pair is None or pair[0]["below_four_fifths"] or against_highest(numbers, title) > 0.8 - 1e-12:
        return None
    return ratio(against_highest(numbers, title))


def accuracy_card(numbers: Json) -> list[Card]:
    if not numbers["outcomes"]:
        return []
    row, baseline = metrics_of(numbers)["accuracy"], numbers["baseline"]
    lines = [f"MCC {metrics_of(numbers)['mcc']['value']:.2f}"]
    if baseline:
        same, own = (metrics_of(part)["accuracy"]["value"] for part in (matched_of(numbers) or baseline, baseline))
        lines = [f"Baseline {same:.1%}" + ("" if matched_of(numbers) else " at its own cut-off")]
        lines += [f"{own:.1%} at its own cut-off"] if own - same >= _MUCH_ACCURACY else []
    return [Card("Accuracy", f"{row['value']:.1%}", f"{100 * row['low']:.1f}–{row['high']:.1%}", lines)]
