"""The tables with a row for each group: its rates and adverse impact, then its calibration, then each period."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping, Output, interval_columns, too_few
from fairgenml.auditing._people import People
from fairgenml.auditing._summary import rate_gap_row
from fairgenml.data._periods import Periods
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._counts import divide
from fairgenml.metrics._definitions import OUTCOME_RATES
from fairgenml.metrics._intervals import WeightedCounts, Z, auc_interval, difference_intervals, ratio_intervals, wilson
from fairgenml.metrics._scores import Curve, quantiles, rows_by_group, widest_pair

_SAME = 1e-12  # rates this close are equal, so that exactly four-fifths is never flagged by rounding
_CURVE_GRID = np.linspace(0, 1, 101) ** 1.5  # the FPRs at which a ROC curve is stored; finer where it is steep
_MOST_BINS, _ROWS_A_BIN = 10, 50  # of a calibration curve
_TENTHS = np.arange(1, 10) / 10  # the bins in which drift is measured
_MANY_SHARE = 0.05  # half such a bin
_LEAST_SHARE = 1e-4  # stands in for an empty one, whose logarithm would make the index infinite


def describe_groups(people: People, model: Output, baseline: Output | None) -> Json:
    """The table `by_group`, and under `roc` each grouping's curves."""
    deviation = np.nan
    if model.scores is not None and np.ptp(model.scores[people.everyone.row]) > 0:
        deviation = float(np.sqrt(np.cov(model.scores, aweights=people.weights, bias=True)))
    rows, roc = [], {}
    for grouping in people.groupings:
        counts, curves, counted = grouping.counts(model), grouping.curves(model), grouping.comparison.counted
        selection = _Selection.of(grouping, counts)
        columns = _rate_columns(grouping, counts) | _score_columns(grouping, model, baseline, curves)
        columns |= _ratio_columns(grouping, selection) | {"in_dp": counted("selection_rate")}
        if people.has_outcomes:
            columns |= {"in_tpr_gap": counted("tpr"), "in_fpr_gap": counted("fpr"), "in_abroca": counted("roc")}
        columns |= _smd_columns(grouping, selection.reference, model.scores, deviation)
        columns |= _shortfall_columns(grouping, selection, counts) | {"p_value": _p_values(grouping, selection)}
        if people.is_probable(grouping):
            rates = people.regression_rates(model)
            ratios = divide(rates, rates[selection.reference])
            columns["regression_ratio"] = np.where(np.isnan(columns["impact_ratio"]), np.nan, ratios)
        rows += grouping.records(pd.DataFrame(columns))
        drawn = counted("roc") & ~too_few(columns)
        named = {grouping.names[place]: curve for place, curve in curves.items() if drawn[place]}
        roc[grouping.title] = _describe_curves(named, grouping.comparison.as_published)
    return {"by_group": rows, "roc": roc}


def _rate_columns(grouping: Grouping, counts: WeightedCounts) -> Json:
    """Each group's size, and its rates with their intervals."""
    favoured, columns = counts.toward(grouping.favours_positive), grouping.size_columns()
    if grouping.weighted:
        columns["people"] = grouping.as_people(counts.counts.rows)
    if grouping.weighted or grouping.person is not None:
        columns["effective_rows"] = favoured.effective("selection_rate")[1]
    if grouping.has_outcomes:
        columns["positives"] = grouping.as_people(counts.counts.positives)
    columns["favoured"] = grouping.as_people(favoured.counts.predicted_positives)
    rates = ["base_rate", "selection_rate", *OUTCOME_RATES] if grouping.has_outcomes else ["selection_rate"]
    for rate in rates:
        columns |= _one_rate(rate, rate, favoured if rate == "selection_rate" else counts)
    return columns


def _one_rate(name: str, rate: str, counts: WeightedCounts) -> Json:
    return interval_columns(name, counts.counts.rate(rate), *wilson(*counts.effective(rate)))


def _score_columns(grouping: Grouping, model: Output, baseline: Output | None, curves: dict[int, Curve]) -> Json:
    columns: Json = {}
    if grouping.has_outcomes:
        aucs = np.full((3, len(grouping.names)), np.nan)
        negatives, positives = grouping.roc_sizes(model)
        for place, curve in curves.items():
            aucs[:, place] = curve.auc, *auc_interval(curve.auc, positives[place], negatives[place])
        columns |= interval_columns("auc", *aucs) | interval_columns("brier", *grouping.brier(model))
        if baseline:
            columns["baseline_brier"] = grouping.brier(baseline)[0]
    return columns | interval_columns("mean_probability", *grouping.mean_probability(model))


def _describe_curves(curves: dict[str, Curve], published: bool) -> Json | None:
    if len(curves) < 2:
        return None
    area, *pair = widest_pair(list(curves.values()), published)
    return {
        "fpr": _CURVE_GRID.round(5).tolist(),
        "tpr": {name: np.interp(_CURVE_GRID, curve.fpr, curve.tpr).round(4).tolist() for name, curve in curves.items()},
        "widest_pair": [list(curves)[position] for position in pair],
        "area": area,
    }


class _Selection(NamedTuple):
    """Each group's selection rate, with its effective hits and size, and the groups that it is held against."""

    rate: Array
    hits: Array
    size: Array
    highest: int  # among the groups that count, so that a handful of people cannot be it
    reference: int  # the user's choice, or else the highest

    @classmethod
    def of(cls, grouping: Grouping, counts: WeightedCounts) -> _Selection:
        favoured = counts.toward(grouping.favours_positive)
        rate, (hits, size) = favoured.counts.rate("selection_rate"), favoured.effective("selection_rate")
        choices = grouping.comparison.counted("selection_rate"), grouping.persons >= FEWEST_PEOPLE, grouping.rows >= 0
        eligible = next(each for each in choices if each.any())
        ranked = np.where(eligible, np.nan_to_num(rate, nan=-1), -1)
        highest = int((ranked >= ranked.max() - _SAME).argmax())
        return cls(rate, hits, size, highest, highest if grouping.reference is None else grouping.reference)


def _ratio_columns(grouping: Grouping, selection: _Selection) -> Json:
    """A group below min_share has no ratio, nor has any if the reference is too small or has nobody selected."""
    rate, hits, size, highest, reference = selection
    low, high = (ends[:, reference] for ends in ratio_intervals(hits, size))
    low[reference] = high[reference] = 1.0
    large = grouping.reference is None or grouping.comparison.counted("selection_rate")[reference]
    undefined = grouping.rare | (not (large and rate[reference] > 0))
    ratio, low, high = np.where(undefined, np.nan, [divide(rate, rate[reference]), low, high])
    place = np.arange(len(rate))
    return interval_columns("impact_ratio", ratio, low, high) | {
        "most_favoured": place == highest,
        "reference": place == reference,
        "below_four_fifths": ratio < 0.8 - _SAME,
    }


def _smd_columns(grouping: Grouping, reference: int, scores: Array | None, deviation: float) -> Json:
    """The standardised mean difference from the reference. `deviation` is the standard deviation of all scores."""
    smd = reach = np.full(len(grouping.names), np.nan)
    if scores is not None and deviation > 0:
        mean, error = grouping.means(scores[grouping.row])
        smd = np.where(grouping.rare, np.nan, (mean - mean[reference]) / deviation)
        reach = Z * np.hypot(error, error[reference]) / deviation
        reach[reference] *= 0  # it stays NaN where the reference has no error
    return interval_columns("smd", smd, smd - reach, smd + reach)


def _shortfall_columns(grouping: Grouping, selection: _Selection, counts: WeightedCounts) -> Json:
    """How many more of each group would be selected at the reference's rate."""
    rate, hits, size, _, reference = selection
    low, high = (ends[reference] for ends in difference_intervals(hits, size))
    low[reference] = high[reference] = 0
    behind = np.where(grouping.rare, np.nan, [rate[reference] - rate, low, high])
    return interval_columns("shortfall", *(grouping.as_people(counts.counts.rows) * behind))


def _p_values(grouping: Grouping, selection: _Selection) -> Array:
    """Of Fisher's exact test against the reference, with Holm's step-down correction."""
    rate, hits, size, _, reference = selection
    tested = np.flatnonzero((np.arange(len(rate)) != reference) & ~grouping.rare & ~np.isnan(rate - rate[reference]))
    tables = np.column_stack([hits.round(), size.round() - hits.round()]).astype(int)
    exact = np.array([stats.fisher_exact(tables[[place, reference]]).pvalue for place in tested.tolist()])
    # A group that was chosen for its high rate could have been any of them, so every pair counts as a test.
    tests = len(tested) if grouping.reference is not None else len(tested) * (len(tested) + 1) // 2
    order, corrected = np.argsort(exact), np.full(len(rate), np.nan)
    corrected[tested[order]] = np.maximum.accumulate(exact[order] * (tests - np.arange(len(order))))
    return corrected.clip(0, 1)


def describe_calibration(people: People, model: Output, baseline: Output | None) -> list[Json]:
    """The observed rate at each level of probability: of all rows, under the attribute None, and of each group."""
    everyone = people.everyone
    if not people.has_outcomes or everyone.probabilities(model) is None:
        return []
    groupings = {None: everyone} | {title: people.grouping(title) for title in people.levels}
    return [
        {"classifier": name, "attribute": title} | row
        for name, output in (("model", model), ("baseline", baseline))
        if output and everyone.probabilities(output) is not None
        for title, grouping in groupings.items()
        for row in _calibration_bins(grouping, output)
    ]


def _calibration_bins(grouping: Grouping, output: Output) -> list[Json]:
    """Each group is cut at its own quantiles. One too small for a bin has none."""
    assert output.scores is not None
    scores, place = output.scores[grouping.row], grouping.group * _MOST_BINS
    for entries, rows in zip(rows_by_group(grouping.group, len(grouping.names)), grouping.rows, strict=True):
        if (count := int(min(rows // _ROWS_A_BIN, _MOST_BINS))) > 1:
            place[entries] += np.quantile(scores[entries], np.arange(1, count) / count).searchsorted(scores[entries])
    binned = replace(grouping, names=np.repeat(grouping.names, _MOST_BINS).tolist(), group=place)
    table = {"group": binned.names, "rows": binned.rows, "mean_probability": binned.means(scores)[0]}
    table |= _one_rate("observed", "base_rate", binned.counts(output))
    shown = (binned.persons >= FEWEST_PEOPLE) & (grouping.rows.repeat(_MOST_BINS) >= _ROWS_A_BIN)
    return pd.DataFrame(table)[shown].to_dict("records")


def describe_periods(people: People, periods: Periods, model: Output) -> Json:
    """Each period as an audit of its rows alone would measure it, and the drift of its scores from the first."""
    overall, gaps, by_group = [], [], []
    edges: Array | None = None
    first: list[tuple[Array, Array]] = []
    for place, name in enumerate(periods.names):
        rows = np.flatnonzero(periods.of_row == place)
        part, output, period = people.take(rows), model.take(rows), {"period": name}
        groupings = [part.everyone, *part.groupings]
        drifts: list[Json] = [{} for _ in groupings]
        if output.scores is not None:
            edges = _drift_edges(output.scores, part.weights) if edges is None else edges
            now = [_histograms(grouping, output.scores, edges) for grouping in groupings]
            first = first or now
            drifts = [_drift_columns(*pair, is_first=place == 0) for pair in zip(first, now, strict=True)]
        columns = _rate_columns(part.everyone, part.everyone.counts(output)) | drifts[0]
        overall.append(period | pd.DataFrame(columns).drop(columns="group").to_dict("records")[0])
        for grouping, drift in zip(part.groupings, drifts[1:], strict=True):
            counts, comparison = grouping.counts(output), grouping.comparison
            columns = (
                _rate_columns(grouping, counts) | drift | _ratio_columns(grouping, _Selection.of(grouping, counts))
            )
            columns["in_dp"] = comparison.counted("selection_rate")
            by_group += [period | row for row in grouping.records(pd.DataFrame(columns))]
            for metric in grouping.measurable(("dp", "dp_ratio", "eo")):
                row = rate_gap_row(metric, comparison, counts)
                figures = {each: row[each] for each in ("metric", "value", "low", "high")}
                gaps.append(period | {"attribute": grouping.title} | figures)
    return {"names": periods.names, "overall": overall, "gaps": gaps, "by_group": by_group}


def _drift_edges(scores: Array, weights: Array) -> Array:
    """The tenths. A score that many share, such as a grade, gets a bin of its own, or a fall from it would not show."""
    tenths = np.unique(quantiles(scores, weights, _TENTHS))
    shared = [edge for edge in tenths if np.average(scores == edge, weights=weights) > _MANY_SHARE + 1e-9]
    return np.union1d(tenths, np.nextafter(shared, -np.inf))


def _histograms(grouping: Grouping, scores: Array, edges: Array) -> tuple[Array, Array]:
    """Each group's share in each bin, and its effective size. A bin ends with its edge."""
    width, total = len(edges) + 1, grouping.sums()
    place = grouping.group * width + np.searchsorted(edges, scores[grouping.row])
    weight = np.bincount(place, grouping.weight, len(total) * width).reshape(-1, width)
    return divide(weight, total[:, None]), np.where(total > 0, grouping.ranked_size(scores), np.nan)


def _drift_columns(first: tuple[Array, Array], now: tuple[Array, Array], is_first: bool) -> Json:
    """The population stability index (PSI), and its mean where nothing has drifted (Yurdakul, 2018)."""
    before, after = (np.maximum(shares, _LEAST_SHARE) for shares, _ in (first, now))
    filled = ((first[0] > 0) | (now[0] > 0)).sum(axis=1)
    return {
        "psi": ((after - before) * np.log(after / before)).sum(axis=1),
        "psi_chance": (0 if is_first else filled - 1) * (1 / first[1] + 1 / now[1]),
    }
