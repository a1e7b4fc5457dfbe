"""The winner, in a few readable lines."""

from __future__ import annotations

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.model._record import Record

_MOST_GROUPS = 12  # so that the explanation fits on one screen
_SHOWN = ("fitness", "dp", "dp_ratio", "eo", "abroca", "mcc", "tpr", "accuracy", "selection_rate")
_THROUGH_PROXIES = (
    "through columns that are related to the group, at a cost in calibration within groups. In some places that is "
    "unlawful; train_on_groups=False switches it off."
)


def explain(record: Record) -> str:
    lines = [f"{title}: {text}" for title, text in describe_pipeline(record)]
    lines += _rows_kept(record.winner.genome, record.data.labels)
    lines += filter(None, [group_caveat(record.winner.genome)])
    scores, baseline = record.winner.scores, record.baseline.scores
    lines.append("The search's own cross-validated estimates, baseline -> model (audit new rows for evidence):")
    lines.append("  " + ", ".join(f"{name} {baseline[name]:.3f} -> {scores[name]:.3f}" for name in _SHOWN))
    lines += [
        f"  {check['constraint']}: {'met' if check['met'] else 'MISSED'} at {check['value']:.3f}"
        for check in record.winner.constraints
    ]
    return "\n".join(lines)


def describe_pipeline(record: Record) -> list[tuple[str, str]]:
    genome, data = record.winner.genome, record.data
    members = genome.get("members", [genome])  # format 1 has one learner, and no shift
    used = [name for name in data.sensitive_columns if name in genome["columns"]]
    withheld = ", ".join(f"{name!r} ({reason})" for name, reason in list(data.withheld.items())[:20])
    more = len(data.withheld) - 20
    return [
        ("Learner", _learner(members[0])),
        *(("Averaged with", _learner(member)) for member in members[1:]),
        ("Columns dropped by the search", listing(genome["dropped_columns"], most=20) or "none"),
        ("Columns withheld beforehand", (withheld or "none") + (f" and {more:,} more" if more > 0 else "")),
        ("Sensitive columns as inputs", listing(used) or "none"),
        ("Groups in training", _use_of_groups(genome, members, bool(used))),
        *([("Mean shift in log-odds", _shifts(genome["shift"]))] if genome.get("shift") else []),
        ("Threshold", f"predicts {data.labels[1]!r} at a probability of {genome['threshold']:.3f} or more"),
        ("Training rows kept", f"{genome['rows_kept']:.1%} of {data.rows:,}"),
    ]


def group_caveat(genome: Json) -> str | None:
    """What a reader must know of a model that has a shift or keep-rates by group."""
    match bool(genome.get("shift")), genome["instance_selection"] == "cells":
        case True, True:
            return f"The shift and the keep-rates by group act {_THROUGH_PROXIES}"
        case True, False:
            return f"The shift acts {_THROUGH_PROXIES}"
        case False, True:
            return f"Keep-rates by group act {_THROUGH_PROXIES}"
    return None


def rows_kept(genome: Json) -> list[Json]:
    """The training rows and those kept, by label: for each group if keep-rates differ by group, or else in all."""
    cells = genome["kept_by_group"]
    if genome["rows_kept"] == 1:
        return []
    if genome["instance_selection"] == "cells":
        return cells
    totals = {part: [sum(cell[part][label] for cell in cells) for label in (0, 1)] for part in ("rows", "kept")}
    return [{"group": "all groups alike"} | totals]


def _learner(member: Json) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in (member["params"] | member["preprocessing"]).items())
    text = member["learner"] + (f" ({settings})" if settings else "")
    if "fits" not in member:
        return text
    text += f", as {member['fits']} fold models" * (member["fits"] > 1)
    text += f", on {member['rows_kept']:.0%} of the rows" * (member["rows_kept"] < 1)
    return text + f", without {listing(member['dropped_columns'])}" * bool(member["dropped_columns"])


def _use_of_groups(genome: Json, members: list[Json], as_inputs: bool) -> str:
    uses = {
        "as inputs": as_inputs,
        "to solve a shift of the scores": genome.get("shift"),
        "to keep rows at rates by group": genome["instance_selection"] == "cells",
        "to pair rows for FairContrast": any(member["learner"] == "faircontrast" for member in members),
    }
    if used := [use for use in uses if uses[use]]:
        return f"used {', and '.join(used)}"
    return "not used; they only scored the candidates"


def _shifts(by_group: dict[str, float]) -> str:
    shown = "; ".join(f"{group} {shift:+.2f}" for group, shift in list(by_group.items())[:_MOST_GROUPS])
    return shown + f"; and {len(by_group) - _MOST_GROUPS} smaller groups" * (len(by_group) > _MOST_GROUPS)


def _rows_kept(genome: Json, labels: list[object]) -> list[str]:
    cells = sorted(rows_kept(genome), key=lambda cell: -sum(cell["rows"]))
    lines = [
        f"  {cell['group']}: "
        + ", ".join(
            f"{kept / rows:.0%} of {rows:,} with {label!r}"
            for label, kept, rows in zip(labels, cell["kept"], cell["rows"], strict=True)
            if rows
        )
        for cell in cells[:_MOST_GROUPS]
    ]
    if len(cells) > _MOST_GROUPS:
        lines.append(f"  and {len(cells) - _MOST_GROUPS} smaller groups, in best_genome_['kept_by_group']")
    return lines
