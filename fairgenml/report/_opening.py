"""A report's first screen: what was asked, whether it held, and a few large figures, all within 150 words."""

from __future__ import annotations

from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.report._numbers import (
    NAME_WIDTH,
    change_of,
    chart_rows,
    clipped,
    compared,
    count_of,
    counts_a_few,
    extremes,
    failing_against_highest,
    latest_ratio,
    matched_of,
    metrics_of,
    people,
    ratio,
)
from fairgenml.report._prose import first_sentence, intersections, short_scope, warnings_of
from fairgenml.report._verdict import Check, alternative_of, checks_of, headline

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
    _Room(warnings=3, letters=135, bounds=4, attributes=5, lines=6, rows=14, asides=True),
    _Room(warnings=2, letters=135, bounds=3, attributes=5, lines=6, rows=13, asides=True),
    _Room(warnings=1, letters=135, bounds=3, attributes=5, lines=6, rows=12, asides=True),
    _Room(warnings=1, letters=85, bounds=3, attributes=5, lines=4, rows=12, asides=True),
    _Room(warnings=1, letters=85, bounds=2, attributes=5, lines=2, rows=10, asides=True),
    _Room(warnings=1, letters=85, bounds=2, attributes=4, lines=2, rows=8, asides=False),
    _Room(warnings=1, letters=85, bounds=1, attributes=3, lines=2, rows=6, asides=False),
    _Room(warnings=1, letters=85, bounds=1, attributes=2, lines=1, rows=4, asides=False),
    _Room(warnings=1, letters=85, bounds=1, attributes=1, lines=1, rows=3, asides=False),
)


class Card(NamedTuple):
    """One large figure."""

    title: str
    value: str
    interval: str
    lines: list[str]  # the most important first
    flagged: bool = False


class Opening(NamedTuple):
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
        labels = [*found.chart, *(row["group"] for rows in found.chart.values() for row in rows)]
        in_text, in_chart = _words(found), _words([clipped(each, NAME_WIDTH) for each in labels])
        if in_text <= _WORDS and in_text + in_chart <= _WORDS_WITH_CHART:
            break
    return found


def _words(part: object) -> int:
    """The words in nested lists of text."""
    if isinstance(part, list | tuple):
        return sum(map(_words, part))
    return len(part.split()) if isinstance(part, str) else 0


def _within(numbers: Json, room: _Room) -> Opening:
    checks, warnings, alternative = checks_of(numbers), warnings_of(numbers), alternative_of(numbers)
    attributes = _lowest_attributes(numbers, room.attributes)
    chart = chart_rows(numbers, attributes, room.rows)
    cards = [_attribute_card(numbers, title) for title in attributes]
    if numbers["outcomes"]:
        cards.append(_accuracy_card(numbers))
    hidden = {
        "warning": len(warnings) - room.warnings,
        "bound": len(checks) - room.bounds,
        "attribute": len(numbers["attributes"]) - room.attributes,
        "group": sum(len(compared(numbers, title)) + 1 - len(rows) for title, rows in chart.items()),
    }
    more = ", ".join(count_of(count, f"more {noun}") for noun, count in hidden.items() if count > 0)
    asides = [_too_small(numbers), intersections(numbers)] if room.asides else []
    return Opening(
        alternative=alternative,
        scope=short_scope(numbers, with_note=room.asides),
        headline=None if alternative else headline(numbers),
        checks=checks[: room.bounds],
        warnings=[first_sentence(text, room.letters) for text in warnings[: room.warnings]],
        cards=[card._replace(lines=card.lines[: room.lines]) for card in cards],
        notes=[*filter(None, [*asides, more and f"Below: {more}."]), *_legend(numbers)],
        chart=chart,
    )


def _lowest_attributes(numbers: Json, most: int) -> list[str]:
    """Those with the lowest ratios, in their own order."""
    ratios = {title: metrics_of(numbers, title)["dp_ratio"]["value"] for title in numbers["attributes"]}
    chosen = sorted(ratios, key=lambda title: float("inf") if ratios[title] is None else ratios[title])[:most]
    return [title for title in ratios if title in chosen]


def _attribute_card(numbers: Json, title: str) -> Card:
    name, pair = f"Lowest ratio: {clipped(title, NAME_WIDTH)}", extremes(numbers, title)
    row = metrics_of(numbers, title)["dp_ratio"]
    if pair is None:
        few = row["value"] is not None and counts_a_few(numbers, title)
        line = "With a group of under five people" if few else "No ratio: too few rows, or nobody selected"
        return Card(name, ratio(row["value"]) if few else "–", "", [line])
    lines = [" against ".join(clipped(each["group"], NAME_WIDTH) for each in pair)]
    if change := change_of(numbers, title, "dp_ratio"):
        before = ratio(change.before)
        words = {"none": "Same as the baseline", "unsure": f"Baseline {before}: within noise"}
        lines.append(words.get(change.direction, f"{change.direction.capitalize()} from {before}"))
    if highest := failing_against_highest(numbers, title):
        lines.append(f"Against the highest: {highest}")
    if title == numbers["probable"]:
        lines.append(f"By regression: {ratio(pair[0]['regression_ratio'])}")
    if latest := latest_ratio(numbers, title):
        lines.append(f"In {clipped(latest['period'], NAME_WIDTH)}: {ratio(latest['value'])}")
    if (unknown := numbers["unknown_share"][title]) >= _MUCH_UNKNOWN:
        lines.append(f"{unknown:.0%} unknown")
    if not matched_of(numbers) and (pair[0]["shortfall"] or 0) >= 1:
        lines.append(f"Shortfall: {people(pair[0]['shortfall'])}")
    interval = f"{row['low']:.2f}–{'∞' if row['high'] is None else format(row['high'], '.2f')}"
    flagged = pair[0]["below_four_fifths"] and not numbers["labels"]["favourable_assumed"]
    return Card(name, ratio(row["value"]), interval, lines, flagged)


def _accuracy_card(numbers: Json) -> Card:
    now, baseline, matched = metrics_of(numbers), numbers["baseline"], matched_of(numbers)
    if not baseline:
        lines = [f"MCC {now['mcc']['value']:.2f}"]
    elif not matched:
        lines = [f"Baseline {metrics_of(baseline)['accuracy']['value']:.1%} at its own cut-off"]
    else:
        same, usual = (metrics_of(part)["accuracy"]["value"] for part in (matched, baseline))
        lines = [f"Baseline {same:.1%}"]
        if usual - same >= _MUCH_ACCURACY:
            lines.append(f"{usual:.1%} at its own cut-off")
    row = now["accuracy"]
    return Card("Accuracy", f"{row['value']:.1%}", f"{100 * row['low']:.1f}–{row['high']:.1%}", lines)


def _too_small(numbers: Json) -> str | None:
    count = sum(not row["in_dp"] for row in numbers["by_group"] if row["attribute"] in numbers["attributes"])
    return f"{count_of(count, 'small group')} left out." if count else None


def _legend(numbers: Json) -> list[str]:
    notes = ["Ratios compare selection rates; ranges are 95% intervals."]
    if numbers["baseline"]:
        notes.append(
            "The baseline selects as many."
            if matched_of(numbers)
            else "No change is credited: the baseline selects another share."
        )
    return [*notes, "No figure shows that a model is fair or lawful."]
