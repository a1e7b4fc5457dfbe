"""The model against a baseline on the same rows: who gained and who lost, and how surely the gaps changed.

Moving a cut-off changes every gap, so the baseline is taken both at its own cut-off and, as "matched", cut to select as
many people as the model.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from fairgenml._errors import listing
from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping, Output, interval_columns, too_few
from fairgenml.auditing._people import People
from fairgenml.auditing._summary import POSTERIOR_DRAWS, Options, summarise
from fairgenml.data._labels import Labels
from fairgenml.metrics._counts import Counts, divide
from fairgenml.metrics._definitions import FAIRNESS, FROM_SCORES, RATE_GAPS
from fairgenml.metrics._evidence import Paired, clear_falls
from fairgenml.metrics._intervals import Tally, Z, central
from fairgenml.metrics._scores import in_line, selecting

_PRIOR = 0.25  # rows for each outcome and pair of decisions: Jeffreys' half a row, split in two
_GAP_DRAWS = 1_000  # leaves 25 beyond each end of a 95% interval
_UNCUT = (*FROM_SCORES, "brier")  # no cut changes these
_UNTESTED: Json = {"claims": None}


def describe_baseline(people: People, model: Output, baseline: Output, options: Options, in_use: bool) -> Json:
    """Its metrics, and the model's changes from it. It is `in_use` if somebody decides by its own cut-off."""
    rng = np.random.default_rng(options.seed)

    def changes_from(other: Output) -> tuple[dict[str, pd.DataFrame], Json]:
        tables = {grouping.title: _group_changes(grouping, model, other) for grouping in people.groupings}
        rows = [row for grouping in people.groupings for row in grouping.records(tables[grouping.title])]
        return tables, {"changes": rows} | _overall_changes(people.everyone, model, other, rng)

    summary = summarise(people, baseline, options)
    at_own_cut, changes = changes_from(baseline)
    at_same_rate, matched = at_own_cut, None
    if same := _cut_to_match(people, baseline, model):
        at_same_rate, matched = changes_from(same)
        for table, rows in summarise(people, replace(same, scores=None), options).items():
            pairs = zip(summary[table], rows, strict=True)
            matched[table] = [old if old["metric"] in _UNCUT else new for old, new in pairs]
        matched["gap_changes"] = [row for each in people.groupings for row in _gap_changes(each, model, same, rng)]
    levelled = {}
    for title in people.levels:  # not the intersections: among many small ones, one always seems to
        if words := _levelling_down(at_same_rate[title], at_own_cut[title] if in_use else None, people.labels):
            levelled[title] = f"By {title}, {words}."
    return summary | changes | {"levelling_down": levelled, "matched": matched}


def _cut_to_match(people: People, baseline: Output, model: Output) -> Output | None:
    """The baseline's scores, cut to select as many people as the model does. None without scores that can be cut.

    The cut may fall inside a weighted row, which is then selected in part.
    """
    weights = people.weights
    wanted = weights @ model.selected
    if np.isclose(weights @ baseline.selected, wanted, rtol=1e-12, atol=0):
        return baseline
    if baseline.scores is None or people.scores_fall(baseline):
        return None
    order = np.argsort(-in_line(baseline.scores, people.y, people.cell))
    order = order[weights[order] > 0]
    selected = np.zeros(len(people))
    selected[order] = np.clip((wanted - np.cumsum(weights[order])) / weights[order] + 1, 0, 1)
    return Output(selected, baseline.scores)


def _group_changes(grouping: Grouping, model: Output, baseline: Output) -> pd.DataFrame:
    """A person gains if the model gives them the favourable outcome and the baseline does not."""
    comparison, tally = grouping.comparison, grouping.tally(model.selected, baseline.selected)
    # For each of the eight kinds of row, whether its outcome and its two decisions are the favourable one:
    deserving, now, before = np.indices((2, 2, 2)).reshape(3, -1) == grouping.favours_positive
    weight, everyone, step = tally.weight.reshape(-1, 8), np.ones(8, bool), 1.0 * now - before

    def share(favoured: Array, among: Array) -> Array:
        return divide(weight @ (favoured & among), weight @ among)

    columns = grouping.size_columns() | {
        "gained": grouping.as_people(weight @ (step > 0)),
        "lost": grouping.as_people(weight @ (step < 0)),
        "baseline_selection_rate": share(before, everyone),
        "selection_rate": share(now, everyone),
        **interval_columns("change", *_paired_difference(tally, step, everyone)),
        "in_dp": comparison.counted("selection_rate"),
    }
    if grouping.has_outcomes:
        columns |= {
            "baseline_opportunity": share(before, deserving),
            "opportunity": share(now, deserving),
            **interval_columns("opportunity_change", *_paired_difference(tally, step, deserving)),
            "in_opportunity_gap": comparison.counted("tpr" if grouping.favours_positive else "fpr"),
        }
    return pd.DataFrame(columns)


def _paired_difference(tally: Tally, step: Array, among: Array) -> tuple[Array, Array, Array]:
    """With Agresti and Min's interval. `step` is 1 for the kinds of row that gain, and -1 for those that lose."""
    weight, size = tally.weight.reshape(-1, 8) * among, tally.effective_size(step, among * 1.0)
    change, moved = (divide(weight @ each, weight.sum(axis=1)) for each in (step, np.abs(step)))
    centre = size * change / (size + 2)
    reach = Z * np.sqrt(size * moved + 1 - (size * change) ** 2 / (size + 2)) / (size + 2)
    return change, np.clip(centre - reach, -1, change), np.clip(centre + reach, change, 1)


def _overall_changes(everyone: Grouping, model: Output, baseline: Output, rng: np.random.Generator) -> Json:
    """How many gained and lost, and under "cost" the model's performance minus the baseline's."""
    now, before = _paired_draws(everyone, model, baseline, POSTERIOR_DRAWS, rng)
    measure = everyone.comparison.performance
    rows = [
        _change_row(metric, measure(metric, now.total()) - measure(metric, before.total()))
        for metric in everyone.measurable(("accuracy", "mcc", "tpr", "selection_rate"))
    ]
    [moved] = _group_changes(everyone, model, baseline)[["gained", "lost"]].to_dict("records")
    return {"cost": rows, **moved}


def _gap_changes(grouping: Grouping, model: Output, baseline: Output, rng: np.random.Generator) -> list[Json]:
    """Each of the model's gaps minus the baseline's."""
    now, before = _paired_draws(grouping, model, baseline, _GAP_DRAWS, rng)
    measure = grouping.comparison.disparity
    return [
        {"attribute": grouping.title} | _change_row(metric, measure(metric, now) - measure(metric, before))
        for metric in grouping.measurable(RATE_GAPS)
    ]


def _paired_draws(
    grouping: Grouping, model: Output, baseline: Output, count: int, rng: np.random.Generator
) -> tuple[Counts, Counts]:
    """The counts of each: first the observed ones, then posterior draws that keep the pairing of their decisions."""
    draws = grouping.tally(model.selected, baseline.selected).redraw(_PRIOR, count, rng)
    return Counts.of_table(draws.sum(axis=-1)), Counts.of_table(draws.sum(axis=-2))


def _change_row(metric: str, draws: Array) -> Json:
    """From the observed change, followed by its posterior draws."""
    low, high = central(draws[1:])
    return {"metric": metric, "change": draws[0], "low": np.minimum(low, draws[0]), "high": np.maximum(high, draws[0])}


def _levelling_down(same_rate: pd.DataFrame, own_cut: pd.DataFrame | None, labels: Labels) -> str | None:
    """Say so where some clearly lost, and those at the bottom got nothing from it.

    Whether a gap closed is judged on the changes at the `same_rate`, as in the rest of a report.
    """
    assumed, outcome, found = labels.favourable is None, labels.selected_outcome, []
    if own_cut is not None:
        counted = own_cut[own_cut["in_dp"]]
        if len(counted) > 1 and (counted["change"] < 0).all() and (counted["change_high"] < 0).any():
            found.append(f"fewer people of every group get {outcome} than under the baseline")
    gap, fall = "selection rates", _fall_that_closed(same_rate, "selection_rate", "change", "in_dp")
    if not fall and "opportunity" in same_rate:
        gap = "true positive rates" if assumed else "the share favoured among those with a favourable true outcome"
        fall = _fall_that_closed(same_rate, "opportunity", "opportunity_change", "in_opportunity_gap")
    if fall:
        found.append(f"the gap in {gap} closed only because a group was made worse off: {fall}")
    premise = f"if people want {outcome}: " if assumed else ""
    return premise + "; and ".join(found) if found else None


def _fall_that_closed(changes: pd.DataFrame, rate: str, change: str, counted: str) -> str | None:
    """The top group's clear fall, if the gap closed and the lowest rate did not rise. The rest name columns."""
    part = changes[changes[counted] & ~too_few(changes)].set_index("group")
    before, now = part[f"baseline_{rate}"].dropna(), part[rate].dropna()
    closed = len(now) > 1 and np.ptp(now) < np.ptp(before) - 1e-12 and now.min() <= before.min()
    if not (closed and part[f"{change}_high"][top := before.idxmax()] < 0):
        return None
    return (
        f"{top!r} fell from {before[top]:.1%} to {now[top]:.1%}, while the lowest rate went from {before.min():.1%} to "
        f"{now.min():.1%}"
    )


def confirm(
    gain: Json | None, searched: list[str], people: People, model: Output, baseline: Output | None, numbers: Json
) -> Json:
    """Repeat a search's test of its best claim of a `gain` on these rows. `searched` are its attributes.

    Both the gain and the result are evidence, as `metrics/_evidence.py` describes it.
    """
    claims = gain and gain["claims"]
    if not claims or baseline is None or baseline.scores is None:
        return _UNTESTED
    attribute, name, rate = (claims[0][part] for part in ("attribute", "group", "rate"))
    if name not in people.levels.get(attribute, ()) or (not people.has_outcomes and rate != "selection_rate"):
        return _UNTESTED
    before = selecting(float(np.average(model.selected, weights=people.weights)), baseline.scores, people.weights)

    def paired(grouping: Grouping) -> Paired:
        now, earlier = model.selected[grouping.row], before[grouping.row]
        return Paired(grouping.group, grouping.y, now, earlier, grouping.weight, grouping.person)

    groupings, group = {each: people.grouping(each) for each in people.levels}, people.levels[attribute].index(name)
    claimed = paired(groupings[attribute]).changes(groupings[attribute].comparison, rate)
    if np.isnan(claimed.gain[group]):
        return _UNTESTED
    changes = {each: paired(grouping).against_control(grouping.comparison) for each, grouping in groupings.items()}
    checked = [check for check in numbers["bounds"] if not check["unchecked"]]
    unmet = {check["constraint"]: check["metric"] in FAIRNESS for check in checked if not check["met"]}
    wider = _widened(numbers, attribute)
    caveats = {
        f"the gap in selection rates is wider by {listing(wider)}": wider,
        "it misses a bound on a gap": any(unmet.values()),
        "not every bound could be checked": len(checked) < len(numbers["bounds"]),
        "not every attribute could be checked": set(searched) - set(people.levels),
    }
    return {
        "claims": [claims[0] | claimed.of_group(group, 1) | {"sure": bool(claimed.beyond_noise(1)[group] > 0)}],
        "falls": list(clear_falls(changes, people.levels)),
        "attributes": list(people.levels),
        "missed": [bound for bound, on_gap in unmet.items() if not on_gap],
        "caveats": [caveat for caveat, applies in caveats.items() if applies],
    }


def _widened(numbers: Json, claimed: str) -> list[str]:
    """One group can gain while its attribute's gap grows. For the other attributes, that must be beyond noise."""
    rows = (numbers["baseline"]["matched"] or {}).get("gap_changes", ())
    gaps = (row for row in rows if row["metric"] == "dp" and row["attribute"] in numbers["attributes"])
    return [row["attribute"] for row in gaps if (row["change" if row["attribute"] == claimed else "low"] or 0) > 0]
