"""What an audit keeps to itself: the figures of a few people tell what happened to each of them."""

from __future__ import annotations

from typing import Any

from fairgenml._types import Json
from fairgenml.data._values import FEWEST_PEOPLE

_SAYS_NO_OUTCOME = ("period", "attribute", "group", "rows", "persons", "people", "in_dp")


def too_few(group: Any) -> Any:
    """For a row of a table of groups, or for each row of a DataFrame."""
    return group.get("persons", group["rows"]) < FEWEST_PEOPLE


def published(numbers: Json) -> Json:
    """An audit's numbers for its page and its JSON, in which a group of a few people has only its size."""
    shown = _sizes_only(numbers, "by_group")
    if periods := numbers["periods"]:
        shown["periods"] = _sizes_only(periods, "by_group", "overall")
    if baseline := numbers["baseline"]:
        matched = baseline["matched"] and _sizes_only(baseline["matched"], "changes")
        shown["baseline"] = _sizes_only(baseline, "changes") | {"matched": matched}
    return shown


def _sizes_only(part: Json, *tables: str) -> Json:
    def blank(row: Json) -> Json:
        figures = (name for name in row if name not in _SAYS_NO_OUTCOME)
        return row | {name: False if isinstance(row[name], bool) else None for name in figures}

    return part | {table: [blank(row) if too_few(row) else row for row in part[table]] for table in tables}
