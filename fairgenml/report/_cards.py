"""The large figures of a report's first screen."""

from __future__ import annotations

from dataclasses import dataclass

from fairgenml._types import Json
from fairgenml.report._numbers import (
    NAME_WIDTH,
    against_highest,
    clipped,
    counts_a_few,
    extremes,
    latest_ratio,
    matched_of,
    metrics_of,
)
from fairgenml.report._prose import figure, people, ratio, surely_changed

_MUCH_UNKNOWN = 0.1  # of the people; a ratio that leaves out so many should say so beside it
_MUCH_ACCURACY = 0.01  # what the model's selection rate costs is a cost too, and is shown from this much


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
