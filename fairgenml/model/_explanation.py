"""The winner, in a few readable lines."""

from __future__ import annotations

import math

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.metrics._evidence import reasons, verdict
from fairgenml.model._alternatives import nearest_in_words
from fairgenml.model._record import Record

_MOVED = 0.01  # of the selection rate; less may come from tied scores
_MOST_GROUPS = _MOST_COLUMNS = 12  # so that the explanation fits on one screen
_SHOWN = ("selection_rate", "fitness", "dp", "dp_ratio", "eo", "abroca", "mcc", "tpr", "accuracy", "auc", "ks")
_KEPT = "Training rows kept"
_JUDGED = "the sample chose the pipeline and its weights, and gave the estimates"
_ENDS = {
    "converged": "ended by itself, once further gain was within noise",
    "time_budget": "ended by time_budget",
    "max_evaluations": "ended by max_evaluations",
    "interrupt": "interrupted",
    "exhausted": "ended when no genome was new",
}
_THROUGH_PROXIES = (
    "through columns that are related to the group, at a cost in calibration within groups. In some places that is "
    "unlawful; train_on_groups=False switches it off."
)


def explain(record: Record) -> str:
    """The finding comes first, and the hyperparameters last."""
    winner = record.winner
    lines = [*findings(record), *_estimates(record)]
    lines += [
        f"  {check['constraint']}: {'met' if check['met'] else 'MISSED'} at {_figure(check['value'])}"
        + _at_searched(record)
        for check in winner.constraints
    ]
    lines += [f"Warning: {warning}" for warning in record.caveats + winner.warnings]
    lines += filter(None, [readability_in_words(record), stability_in_words(record), group_caveat(winner.genome)])
    if record.baseline.given:
        lines += [f"Baseline: {record.baseline.learner}", f"Why this one: {' '.join(winner.why)}"]
    for title, text in describe_pipeline(record):
        lines += [f"{title}: {text}", *(_rows_kept(winner.genome, record.data.labels) if title == _KEPT else [])]
    return "\n".join(lines)


def findings(record: Record) -> list[str]:
    """What the search found against the baseline."""
    winner, gain = record.winner, record.winner.gain
    if record.baseline.given:
        first = f"{verdict(gain)}. {reasons(gain, record.data.labels) if gain else ''}".strip()
        return list(filter(None, [first, nearest_in_words(record)]))
    now, before = winner.scores, winner.matched or record.baseline.scores
    changes = [
        f"{what} {_figure(now[name])} against {_figure(before[name])}"
        for name, what in (("unfairness", "the mean gap between groups is"), ("auc", "AUC is"))
    ]
    rate = f"At the same selection rate, {now['selection_rate']:.1%}" if winner.matched else "Each at its own cut-off"
    sentences = [
        f"{rate}, {changes[0]} for a plain {record.baseline.learner}, and {changes[1]}, by the search's own "
        f"estimates{_at_searched(record)}."
    ]
    if gain and gain["improved"]:
        best = gain["claims"][0]
        sentences.append(f"The ratio of {best['group']!r} ({best['attribute']}) rises beyond noise.")
    elif gain:
        sentences.append(f"{verdict(gain)}.")
    if missed := [check["constraint"] for check in winner.constraints if not check["met"]]:
        sentences.append(f"The model misses {' and '.join(missed)}.")
    return list(filter(None, [" ".join(sentences), nearest_in_words(record)]))


def readability_in_words(record: Record) -> str | None:
    genome = record.winner.genome
    if not record.readability or genome["shift"] or any(each["learner"] != "additive" for each in genome["members"]):
        return None
    scorecard, other = record.readability["scorecard"], record.readability["unreadable"]
    cost = f"{other - scorecard:.3f} of" if round(other - scorecard, 3) > 0 else "no"
    alike = ", with the same monotone columns," if record.data.monotone else ""
    yours = f" Your baseline has {record.baseline.scores['auc']:.3f}." if record.baseline.given else ""
    return (
        f"Being readable costs {cost} AUC: before any column is turned down, the search's scorecard has "
        f"{scorecard:.3f}, and the best unreadable model that was tried{alike} has {other:.3f}.{yours}"
    )


def stability_in_words(record: Record) -> str | None:
    if (share := record.winner.decisions_changed) is None:
        return None
    return f"Between two of the model's fold models, {share:.1%} of the decisions change{_at_searched(record)}."


def _estimates(record: Record) -> list[str]:
    """A table, in which the baseline also selects as many people as the model."""
    winner = record.winner
    columns = {"baseline": record.baseline.scores, "at the model's rate": winner.matched, "model": winner.scores}
    shown = {title: scores for title, scores in columns.items() if scores}
    names = [name for name in _SHOWN if name in winner.scores]
    names += [name for name in winner.scores if "[" in name or name == "cost" or name in record.own_metrics]
    width = max(map(len, names))
    lines = [
        f"The search's own cross-validated estimates{_at_searched(record)} (audit new rows for evidence):",
        f"  {'':<{width}}" + "".join(f"  {title:>9}" for title in shown),
    ]
    lines += [
        f"  {name:<{width}}" + "".join(f"  {_figure(shown[title][name]):>{max(len(title), 9)}}" for title in shown)
        for name in names
    ]
    if winner.matched:
        lines.append("  In the middle is the baseline, cut to select as many. Only a change from that is the search's.")
    else:
        lines.append("  A cut-off alone changes every gap. An audit compares the two at the same selection rate.")
    if noise := " and ".join(f"{name} {value:.3f}" for name, value in winner.noise.items()):
        lines.append(f"  Chance alone gives about {noise} in groups of these sizes. Do not count on less for new rows.")
    if record.settings["favourable_label"] is None:
        lines.append(
            f"  Selection rates and ratios are of {record.data.favourable!r}. If people want the other outcome, "
            "set favourable_label."
        )
    return lines


def _at_searched(record: Record) -> str:
    searched = record.winner.searched
    return f", for the threshold {searched['threshold']:.3f} and not this model's" if searched else ""


def _figure(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.3f}"


def describe_pipeline(record: Record) -> list[tuple[str, str]]:
    genome, data = record.winner.genome, record.data
    members = genome["members"]
    used = [name for name in data.sensitive_columns if name in genome["columns"]]
    withheld = ", ".join(f"{name!r} ({reason})" for name, reason in list(data.withheld.items())[:20])
    more = len(data.withheld) - 20
    sample = f"a sample of {data.sampled_rows:,} from " if data.sampled_rows else ""
    return [
        ("Columns turned down", _weights(genome["column_weights"])),
        ("Columns dropped by the search", listing(genome["dropped_columns"], most=20) or "none"),
        ("Columns withheld beforehand", (withheld or "none") + (f" and {more:,} more" if more > 0 else "")),
        ("Sensitive columns as inputs", listing(used) or "none"),
        *([("Monotone", _directions(data.monotone, data.labels[1]))] if data.monotone else []),
        *(
            [("Reference groups", ", ".join(f"{group!r} ({name})" for name, group in data.references.items()))]
            if data.references
            else []
        ),
        *([("Rows", "weighted by sample_weight, in training and in every figure")] if data.weighted else []),
        ("Groups in training", _use_of_groups(genome, members, bool(used))),
        *([("Mean shift in log-odds", _shifts(genome["shift"]))] if genome["shift"] else []),
        *([("Selection rate", _rate(record))] if record.run.rate else []),
        ("Threshold", f"predicts {data.labels[1]!r} at a probability of {genome['threshold']:.3f} or more"),
        (_KEPT, f"{genome['rows_kept']:.1%} of {sample}{data.rows:,}"),
        *([("Learned from", f"{others:,} other rows; {_JUDGED}")] if (others := record.winner.other_rows) else []),
        *([("Chance of holding on new rows", chances)] if (chances := _chances(record)) else []),
        ("Search", _ENDS[record.run.ended_by]),
        ("Learner", _learner(members[0])),
        *(("Averaged with", _learner(member)) for member in members[1:]),
    ]


def group_caveat(genome: Json) -> str | None:
    """What a reader must know of a model that has a shift or keep-rates by group."""
    match bool(genome["shift"]), genome["instance_selection"] == "cells":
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


def _weights(by_column: dict[str, float]) -> str:
    """The lowest first."""
    low = sorted((name for name in by_column if by_column[name] < 1), key=by_column.__getitem__)
    if not low:
        return "none"
    shown = ", ".join(f"{name!r} to {by_column[name]:.2f}" for name in low[:_MOST_COLUMNS])
    more = f", and {len(low) - _MOST_COLUMNS} more" if low[_MOST_COLUMNS:] else ""
    return f"{shown}{more} (each keeps that share of its part in the score, and is still read)"


def _chances(record: Record) -> str:
    chances = {} if record.winner.searched else record.winner.chances
    return "; ".join(f"{bound}, about {chance:.0%}" for bound, chance in chances.items())


def _rate(record: Record) -> str:
    rate, usual = (each["selection_rate"] for each in (record.winner.scores, record.baseline.scores))
    moved = abs(rate - usual) > _MOVED and not (record.run.rate or "").startswith("free")
    why = f", and moved from {usual:.1%} to keep the constraints" if moved else ""
    return f"{rate:.1%} get {record.data.favourable!r}{_at_searched(record)}; {record.run.rate}{why}"


def _learner(member: Json) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in (member["params"] | member["preprocessing"]).items())
    text = member["learner"] + (f" ({settings})" if settings else "")
    text += f", as {member['fits']} fold models" * (member["fits"] > 1)
    text += f", on {member['rows_kept']:.0%} of the rows" * (member["rows_kept"] < 1)
    return text + f", without {listing(member['dropped_columns'])}" * bool(member["dropped_columns"])


def _use_of_groups(genome: Json, members: list[Json], as_inputs: bool) -> str:
    uses = {
        "as inputs": as_inputs,
        "to evolve a shift of the scores": genome["shift"],
        "to keep rows at rates by group": genome["instance_selection"] == "cells",
        "to pair rows for FairContrast": any(member["learner"] == "faircontrast" for member in members),
    }
    if used := [use for use in uses if uses[use]]:
        return f"used {', and '.join(used)}"
    return "not used; they only scored the candidates"


def _directions(monotone: dict[str, int], positive: object) -> str:
    ways = {way: [name for name in monotone if monotone[name] == sign] for way, sign in (("rises", 1), ("falls", -1))}
    clauses = (f"only {way} with {listing(names, most=20)}" for way, names in ways.items() if names)
    return f"the probability of {positive!r} {', and '.join(clauses)}"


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
