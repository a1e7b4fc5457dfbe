"""The three tables of a bias audit under New York City's Local Law 144 (6 RCNY 5-301)."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from fairgenml._types import Json
from fairgenml.report._numbers import clipped, ratio, rows_of, titles_of
from fairgenml.report._page import render
from fairgenml.report._prose import selected_side
from fairgenml.report._terminal import table as aligned

_UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Table:
    """One of the three tables. Its last row counts the people of unknown category."""

    heading: str
    categories: list[str]  # the headings of the columns that name a category
    figures: list[str]  # the headings of the number of people, the number selected, the rate and the ratio
    rows: list[Json]

    def frame(self) -> pd.DataFrame:
        cells = [
            [*row["levels"], row["rows"], row["favoured"], row["rate"], row["ratio"], row["note"]] for row in self.rows
        ]
        frame = pd.DataFrame(cells, columns=[*self.categories, *self.figures, "Note"])
        return frame.astype({self.figures[1]: "Int64"})

    def shown(self) -> list[list[str]]:
        """The rows as text."""
        return [
            [
                *row["levels"],
                f"{row['rows']:,}",
                "" if row["favoured"] is None else f"{row['favoured']:,}",
                "" if row["rate"] is None else f"{row['rate']:.1%}",
                "" if row["ratio"] is None else ratio(row["ratio"], 3),
                row["note"],
            ]
            for row in self.rows
        ]


def tables(numbers: Json) -> list[Table]:
    """From an audit whose attributes are sex, and then race or ethnicity."""
    sex, race, both = titles_of(numbers)
    names = [[row["group"] for row in rows_of(numbers["by_group"], title)] for title in (sex, race)]
    crossed = {f"{sex}={first}, {race}={second}": [first, second] for first in names[0] for second in names[1]}
    figures = ["Applicants", "Selected", "Selection rate", "Impact ratio"]
    if numbers["cut"] and numbers["cut"]["median"]:
        figures[1:3] = f"{selected_side(numbers).capitalize()} the median", "Scoring rate"
    small = f"Under {100 * numbers['settings']['min_share']:g}% of the data: left out of the ratios"
    found = []
    for title, heading, categories in (
        (sex, "Sex", ["Sex"]),
        (race, "Race or ethnicity", ["Race or ethnicity"]),
        (both, "Sex and race or ethnicity together", ["Sex", "Race or ethnicity"]),
    ):
        rows = [
            {
                "levels": crossed[row["group"]] if title == both else [row["group"]],
                "rows": row["rows"],
                "favoured": row["favoured"],
                "rate": row["selection_rate"],
                "ratio": row["impact_ratio"],
                "note": small if not row["in_dp"] else "Highest rate" if row["impact_ratio"] == 1 else "",
            }
            for row in rows_of(numbers["by_group"], title)
        ]
        unknown = {"levels": [_UNKNOWN] * len(categories), "rows": numbers["unknown"][title]}
        rows.append(dict.fromkeys(rows[0] if rows else ()) | unknown | {"note": "In no category of this table"})
        found.append(Table(heading, categories, figures, rows))
    return found


def as_page(numbers: Json) -> str:
    return render("nyc144.html", audit=numbers, tables=tables(numbers))


def as_text(numbers: Json) -> str:
    blocks = []
    for each in tables(numbers):
        rows = [[clipped(cell, 42) for cell in row[:-1]] for row in each.shown()]
        blocks.append("\n".join(aligned([[*each.categories, *each.figures], *rows], len(each.categories))))
    if share := numbers["settings"]["min_share"]:
        blocks.append(f"A category under {100 * share:g}% of the rows has no ratio.")
    return "\n\n".join(blocks)
