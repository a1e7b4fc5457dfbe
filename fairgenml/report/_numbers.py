"""Finding one's way in an audit's plain data."""

from __future__ import annotations

from typing import Any

from fairgenml._errors import InputError, nearest
from fairgenml._types import Json
from fairgenml.metrics._evidence import verdict
from fairgenml.report._stored import read_audit

NAMES = {
    "dp": "Demographic parity gap (DP)",
    "eo": "Equalised odds gap (EO)",
    "abroca": "Area between ROC curves (ABROCA)",
    "equal_opportunity": "Equal opportunity gap",
    "predictive_equality": "Predictive equality gap",
    "predictive_parity": "Precision gap",
    "dp_ratio": "Lowest impact ratio",
    "mcc": "Matthews correlation (MCC)",
    "tpr": "True positive rate (TPR)",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "precision": "Precision",
    "auc": "Area under the ROC curve (AUC)",
    "ks": "Kolmogorov–Smirnov statistic (KS)",
    "brier": "Brier score",
    "cost": "Mean cost of a decision",
    "selection_rate": "Selection rate",
}
MAIN_GAPS = ("dp", "eo", "abroca")
NAME_WIDTH = 32  # letters of a user's name for a column or a group on the first screen; the tables give them whole


def numbers_of(source: Any) -> Json:
    if isinstance(source, dict):
        return read_audit(source)
    if not hasattr(source, "_numbers"):
        raise InputError(f"This plot needs an Audit, not a {type(source).__name__}. Call audit(...) first.")
    return source._numbers


def search_of(source: Any) -> Json:
    search = source._describe_search() if hasattr(source, "_describe_search") else numbers_of(source)["search"]
    if search is None:
        raise InputError("This audit holds no search. Pass a fitted FairAutoML, or the audit that its audit() returns.")
    return search


def pick_view(numbers: Json, attribute: str | None) -> str:
    """An attribute's title; by default that of the intersections."""
    titles = list(numbers["unknown"])
    if attribute is not None and attribute not in titles:
        raise InputError(f"{attribute!r} is not a sensitive attribute of this audit. {nearest(attribute, titles)}")
    return titles[-1] if attribute is None else attribute


def rows_of(rows: list[Json], title: str) -> list[Json]:
    return [row for row in rows if row["attribute"] == title]


def metrics_of(part: Json, title: str | None = None) -> dict[str, Json]:
    """One attribute's metrics by name, or else the summary's. `part` is the audit or its baseline."""
    return {row["metric"]: row for row in (title and rows_of(part["by_attribute"], title)) or part["summary"]}


def compared(numbers: Json, title: str) -> list[Json]:
    """The groups whose ratios count, from the lowest up, without the reference."""
    rows = rows_of(numbers["by_group"], title)
    counted = (row for row in rows if row["in_dp"] and row["impact_ratio"] is not None and not row["reference"])
    return sorted(counted, key=lambda row: row["impact_ratio"])


def latest_ratio(numbers: Json, title: str) -> Json | None:
    if not numbers["periods"]:
        return None
    return [row for row in rows_of(numbers["periods"]["gaps"], title) if row["metric"] == "dp_ratio"][-1]


def extremes(numbers: Json, title: str) -> tuple[Json, Json] | None:
    """The two groups behind the lowest impact ratio: the one below, and the one that it is compared with."""
    if not (rows := compared(numbers, title)) or counts_a_few(numbers, title):
        return None
    return rows[0], reference_of(numbers, title)


def counts_a_few(numbers: Json, title: str) -> bool:
    """Whether a low min_group_size lets a group count whose own figures are withheld."""
    return any(row["in_dp"] and row["selection_rate"] is None for row in rows_of(numbers["by_group"], title))


def reference_of(numbers: Json, title: str) -> Json:
    return next(row for row in rows_of(numbers["by_group"], title) if row["reference"])


def against_highest(numbers: Json, title: str) -> float:
    """The lowest rate over the highest, whatever the reference group. There must be `extremes`."""
    rates = [row["selection_rate"] for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    return min(rates) / max(rates)


def weightiest(rows: list[Json], most: int) -> list[Json]:
    """Of groups in rising order of their rates, those to show: the lowest, and the largest of the rest."""
    chosen = [0, *sorted(range(1, len(rows)), key=lambda place: -rows[place]["rows"])][:most]
    return [row for place, row in enumerate(rows) if place in chosen]


def matched_of(numbers: Json) -> Json | None:
    """The baseline at the model's selection rate."""
    return numbers["baseline"] and numbers["baseline"]["matched"]


def ends_by_bound(numbers: Json) -> dict[tuple[str, str | None, str | None, float | None], list[Json]]:
    """Both ends of a range count as one bound."""
    sides: dict[tuple[str, str | None, str | None, float | None], list[Json]] = {}
    for side in numbers["bounds"]:
        sides.setdefault((side["metric"], side["attribute"], side["period"], side["baseline"]), []).append(side)
    return sides


def alternative_of(numbers: Json) -> str | None:
    """The first line of a search against the user's own baseline."""
    search = numbers["search"]
    if not (search and search["baseline"]["given"]):
        return None
    return verdict(search["winner"]["gain"], numbers["confirmation"])


def outcome_of(numbers: Json) -> str:
    """What a selection rate counts, in words that pass no judgement where the user has not."""
    labels = numbers["labels"]
    return f"the outcome {labels['favourable']!r}" if labels["favourable_assumed"] else "the favourable outcome"


def selected_side(numbers: Json) -> str:
    """The side of a cut-off that a selection rate counts."""
    return "above" if numbers["labels"]["favourable"] == numbers["labels"]["positive"] else "at or below"


def clipped(text: object, most: int) -> str:
    """A user's text on one line, shortened in the middle if need be."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return printable if len(printable) <= most else f"{printable[: most // 2 - 1]}…{printable[-most // 2 :]}"


def ratios_in(row: Json) -> list[str]:
    """Its names such as ratio[race=Black]."""
    return [name for name in row if name.startswith("ratio[")]


def group_of(ratio: str) -> str:
    return ratio.removeprefix("ratio[").removesuffix("]")


def short_name(group: str, attributes: list[str]) -> str:
    """An intersection without its attributes' names, for under a title that gives them."""
    if not group.startswith(f"{attributes[0]}="):
        return group
    for attribute in attributes[1:]:
        group = group.replace(f", {attribute}=", " · ", 1)
    return group.removeprefix(f"{attributes[0]}=")
