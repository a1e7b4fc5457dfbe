"""Finding a number in an audit's plain data, and writing it. Pages, plots and the terminal all go through here.

A `title` is that of an attribute, or of the intersections. A `part` is the audit itself, or one of its baselines.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from fairgenml._errors import InputError, nearest
from fairgenml._types import Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._definitions import ACRONYMS, DEFINITIONS
from fairgenml.report._stored import read_audit

NAMES = {name: metric.title for name, metric in DEFINITIONS.items()} | {"brier": "Brier score"}
MAIN_GAPS = ("dp", "eo", "abroca")  # those that are drawn, and told in sentences; the tables have all
FOUR_FIFTHS = 0.8
NAME_WIDTH = 32  # letters of a user's name for a column or a group on the first screen; the tables give them whole


def numbers_of(source: Any) -> Json:
    """The plain data of an `Audit`, or of its JSON from any release."""
    if isinstance(source, dict):
        return read_audit(source)
    if not hasattr(source, "_numbers"):
        raise InputError(f"This plot needs an Audit, not a {type(source).__name__}. Call audit(...) first.")
    return source._numbers


def titles_of(numbers: Json) -> list[str]:
    """Each attribute's, and last that of the intersections if there are several."""
    return list(numbers["unknown"])


def pick_title(numbers: Json, attribute: str | None) -> str:
    """The one that a user named; by default that of the intersections."""
    titles = titles_of(numbers)
    if attribute is not None and attribute not in titles:
        raise InputError(f"{attribute!r} is not a sensitive attribute of this audit. {nearest(attribute, titles)}")
    return titles[-1] if attribute is None else attribute


def rows_of(rows: list[Json], title: str) -> list[Json]:
    return [row for row in rows if row["attribute"] == title]


def metrics_of(part: Json, title: str | None = None) -> dict[str, Json]:
    """One attribute's metrics by name, or else the summary's."""
    return {row["metric"]: row for row in (title and rows_of(part["by_attribute"], title)) or part["summary"]}


def matched_of(numbers: Json) -> Json | None:
    """The baseline at the model's selection rate."""
    return numbers["baseline"] and numbers["baseline"]["matched"]


class Change(NamedTuple):
    """Of a gap or ratio, from the baseline at the same selection rate. No other change is the model's own."""

    before: float
    direction: Literal["none", "up", "down", "unsure"]


def change_of(numbers: Json, title: str, metric: str) -> Change | None:
    """With no paired interval, a change is sure only if the two intervals do not overlap."""
    matched = matched_of(numbers)
    if not matched or (old := metrics_of(matched, title)[metric])["value"] is None:
        return None
    now = metrics_of(numbers, title)[metric]
    if figure(old["value"]) == figure(now["value"]):
        return Change(old["value"], "none")
    paired = next((row for row in rows_of(matched["gap_changes"], title) if row["metric"] == metric), None)
    if paired:
        sure = paired["low"] is not None and paired["low"] * paired["high"] > 0
    else:
        sure = old["high"] < now["low"] or now["high"] < old["low"]
    if not sure:
        return Change(old["value"], "unsure")
    return Change(old["value"], "up" if now["value"] > old["value"] else "down")


def compared(numbers: Json, title: str) -> list[Json]:
    """The groups whose ratios count, from the lowest up, without the reference."""
    rows = rows_of(numbers["by_group"], title)
    counted = (row for row in rows if row["in_dp"] and row["impact_ratio"] is not None and not row["reference"])
    return sorted(counted, key=lambda row: row["impact_ratio"])


def reference_of(numbers: Json, title: str) -> Json:
    return next(row for row in rows_of(numbers["by_group"], title) if row["reference"])


def counts_a_few(numbers: Json, title: str) -> bool:
    """Whether a low min_group_size lets a group count whose own figures are withheld."""
    return any(row["in_dp"] and row["selection_rate"] is None for row in rows_of(numbers["by_group"], title))


def extremes(numbers: Json, title: str) -> tuple[Json, Json] | None:
    """The two groups behind the lowest impact ratio: the one below, and the one that it is compared with."""
    if not (rows := compared(numbers, title)) or counts_a_few(numbers, title):
        return None
    return rows[0], reference_of(numbers, title)


def against_highest(numbers: Json, title: str) -> float:
    """The lowest rate over the highest, whatever the reference group. There must be `extremes`."""
    rates = [row["selection_rate"] for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    return min(rates) / max(rates)


def failing_against_highest(numbers: Json, title: str) -> str | None:
    """The lowest ratio against the highest rate, where only the choice of a reference keeps it at four-fifths."""
    pair = extremes(numbers, title)
    if pair is None or pair[0]["below_four_fifths"] or against_highest(numbers, title) > FOUR_FIFTHS - 1e-12:
        return None
    return ratio(against_highest(numbers, title))


def latest_ratio(numbers: Json, title: str) -> Json | None:
    """The lowest ratio in the latest period."""
    if not numbers["periods"]:
        return None
    return [row for row in rows_of(numbers["periods"]["gaps"], title) if row["metric"] == "dp_ratio"][-1]


def lowest_and_largest(rows: list[Json], most: int) -> list[Json]:
    """Of groups in rising order of their rates, those to show: the lowest, and the largest of the rest."""
    chosen = [0, *sorted(range(1, len(rows)), key=lambda place: -rows[place]["rows"])][:most]
    return [row for place, row in enumerate(rows) if place in chosen]


def chart_rows(numbers: Json, attributes: list[str], most: int) -> dict[str, list[Json]]:
    """For each attribute, the groups that there is room for, and last the group that they are compared with."""
    groups = {
        title: rows for title in attributes if (rows := compared(numbers, title)) and not counts_a_few(numbers, title)
    }
    each = max(map(len, groups.values()), default=0)
    while each > 2 and sum(min(len(rows), each) + 1 for rows in groups.values()) > most:
        each -= 1
    return {title: [*lowest_and_largest(rows, each), reference_of(numbers, title)] for title, rows in groups.items()}


def rest_of_changes(numbers: Json, part: Json, title: str) -> Json | None:
    """Who gained and lost among the people that an attribute's table has no figures for, unless they are too few."""
    shown = [row for row in rows_of(part["changes"], title) if row["gained"] is not None]
    if part["gained"] is None or numbers["rows"] - sum(row["rows"] for row in shown) < FEWEST_PEOPLE:
        return None
    return {name: part[name] - sum(row[name] for row in shown) for name in ("gained", "lost")}


def ratios_in(row: Json) -> list[str]:
    """Its names such as ratio[race=Black]."""
    return [name for name in row if name.startswith("ratio[")]


def group_of(ratio: str) -> str:
    return ratio.removeprefix("ratio[").removesuffix("]")


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "undefined" if value is None else format(value, pattern)


def ratio(value: float | None, decimals: int = 2, limit: float = FOUR_FIFTHS) -> str:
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


def count_of(count: int, noun: str) -> str:
    return f"{count} {noun}s" if count > 1 else f"{count} {noun}"


def metric_name(name: str) -> str:
    """In capitals, if it is an acronym."""
    return name.upper() if name in ACRONYMS else name


def clipped(text: object, most: int) -> str:
    """A user's text on one line, shortened in the middle if need be."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return printable if len(printable) <= most else f"{printable[: most // 2 - 1]}…{printable[-most // 2 :]}"


def short_name(group: str, attributes: list[str]) -> str:
    """An intersection without its attributes' names, for under a title that gives them."""
    if not group.startswith(f"{attributes[0]}="):
        return group
    for attribute in attributes[1:]:
        group = group.replace(f", {attribute}=", " · ", 1)
    return group.removeprefix(f"{attributes[0]}=")
