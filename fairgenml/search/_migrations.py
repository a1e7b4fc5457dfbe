"""Checkpoints of earlier releases, converted as they are read. There is one function for each released format."""

from __future__ import annotations

from fairgenml._types import Json

_SETTINGS_SINCE_1 = {"train_on_groups": True} | dict.fromkeys(
    ("baseline", "max_loss", "monotone", "error_costs", "reference", "unknown")
)


def from_format_1(record: Json) -> Json:
    """To format 6. Its genomes were scored without a shift or KS, and half of EO could stand for the whole."""
    if "format" in record:
        return record | {"identity": _SETTINGS_SINCE_1 | record["identity"], "most_rows": None, "code": {}}
    trial = record["trial"] | {"baseline": None}
    if trial["verdict"]:
        trial["verdict"] |= {"weights": None, "shifted": False, "at_baseline_rate": None}
    return record | {"trial": trial, "outdated": True}


def from_format_6(record: Json) -> Json:
    """To format 7. Its table may be read otherwise today, and today's search does not ask for its genomes."""
    return record | {"to_carry": True} if "format" in record else record


MIGRATIONS = {1: (from_format_1, from_format_6), 6: (from_format_6,)}
