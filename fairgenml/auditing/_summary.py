"""Each metric with its interval and, for a gap, what chance alone would give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.metrics._counts import Counts, GroupComparison, divide
from fairgenml.metrics._definitions import DEFINITIONS, FAIRNESS, PERFORMANCE
from fairgenml.metrics._fitness import Term
from fairgenml.metrics._intervals import (
    LEVEL,
    WeightedCounts,
    auc_interval,
    central,
    chance_values,
    ks_interval,
    rate_gap_interval,
    wilson,
)
from fairgenml.metrics._scores import strip_distances, widest_pair

POSTERIOR_DRAWS = 4_000  # leaves 100 draws beyond each end of a 95% interval
_PRIOR = 0.5  # rows in each corner of the confusion matrix, as in Jeffreys' prior

# ABROCA's scores are put in bins, so that resampling costs the same for any number of rows.
_BINS_A_CLASS = 64  # so many still follow a curve closely
_GRID = (np.arange(200) + 0.5) / 200  # the FPRs at which curves are compared
_MOST_PAIRS = 3_000_000  # pairs of groups over all resamples; with very many groups there are fewer resamples
_BOOTSTRAPS = 300  # leaves 15 draws beyond the 95% quantile; each costs an area for every pair of groups


class Options(NamedTuple):
    """How a classifier is summarised."""

    resamples: int
    seed: int
    own_metrics: Sequence[Term] = ()  # the user's functions, which end the summary and have no interval


def summarise(people: People, output: Output, options: Options) -> Json:
    """The gaps `by_attribute`, and the `summary`: the gaps over the intersections, and the performance on all rows."""
    rng = np.random.default_rng(options.seed)
    gaps = {grouping.title: _gap_rows(grouping, output, options.resamples, rng) for grouping in people.groupings}
    return {
        "summary": [
            *gaps[people.grouping(None).title],
            *_performance_rows(people.everyone, output, rng),
            *(_own_row(term, people, output) for term in options.own_metrics),
        ],
        "by_attribute": [{"attribute": title} | row for title in people.levels for row in gaps[title]],
    }


def _gap_rows(grouping: Grouping, output: Output, resamples: int, rng: np.random.Generator) -> list[Json]:
    comparison, counts, rows = grouping.comparison, grouping.counts(output), []
    for metric in grouping.measurable(FAIRNESS):
        if metric == "abroca":
            rows.append(_abroca_row(grouping, output, resamples, rng))
            continue
        row = rate_gap_row(metric, comparison, counts)
        if not np.isnan(row["value"]):
            row |= _against_chance(metric, row["value"], chance_values(metric, comparison, counts, resamples, rng))
        rows.append(row)
    return rows


def rate_gap_row(metric: str, comparison: GroupComparison, by_group: WeightedCounts) -> Json:
    """A gap or ratio that follows from counts, with its interval."""
    value = float(comparison.disparity(metric, by_group.counts))
    if np.isnan(value):
        return _row(metric, value)
    low, high = rate_gap_interval(metric, comparison, by_group)
    return _row(metric, value, max(low, 0.0), high)


def _against_chance(metric: str, seen: float, shuffled: Array) -> Json:
    shuffled = shuffled[~np.isnan(shuffled)]
    as_far = shuffled <= seen + 1e-12 if metric == "dp_ratio" else shuffled >= seen - 1e-12
    return {"chance": shuffled.mean() if len(shuffled) else np.nan, "p_value": (1 + as_far.sum()) / (1 + len(shuffled))}


def _performance_rows(everyone: Grouping, output: Output, rng: np.random.Generator) -> list[Json]:
    """A plain rate gets Wilson's interval, and any other formula on counts that of its posterior draws."""
    comparison, total = everyone.comparison, everyone.counts(output)
    draws = Counts.of_table(everyone.tally(output.selected).redraw(_PRIOR, POSTERIOR_DRAWS, rng)[1:, 0])
    curve = everyone.curves(output).get(0)

    def measure(name: str) -> Json:
        metric = DEFINITIONS[name]
        if metric.from_scores:
            if curve is None:
                return _row(name, np.nan)
            negatives, positives = everyone.roc_sizes(output)[:, 0].tolist()
            if name == "auc":
                return _row(name, curve.auc, *auc_interval(curve.auc, positives, negatives))
            return _row(name, curve.ks, *ks_interval(curve, positives, negatives))
        value = comparison.performance(name, total.counts).item()
        if np.isnan(value):
            return _row(name, value)
        if not metric.rates:
            return _row(name, value, *central(comparison.performance(name, draws)))
        counts = total.toward(everyone.favours_positive) if metric.on_favourable else total
        low, high = wilson(*counts.effective(*metric.rates))
        return _row(name, value, low.item(), high.item())

    rows = [measure(name) for name in everyone.measurable((*PERFORMANCE, "cost") if everyone.costs else PERFORMANCE)]
    return [*rows, _row("brier", *everyone.brier(output)[:, 0])] if everyone.has_outcomes else rows


def _own_row(term: Term, people: People, output: Output) -> Json:
    """As in the search, a function for fairness is given the rows of the groups that count, and their names."""
    if term.fairness:
        grouping = people.grouping(term.attribute)
        given = grouping.comparison.counted("selection_rate")[grouping.group]
        names = np.array(people.names(term.attribute))[grouping.group[given]]
    else:
        grouping, given, names = people.everyone, np.ones(len(people.everyone.row), bool), None
    if not given.any():
        return _row(term.subject, np.nan)
    selected = output.selected[grouping.row[given]] > 0.5
    weights = grouping.weight[given] if grouping.weighted else None
    return _row(term.subject, term.call(grouping.y[given], selected, names, weights))


def _row(metric: str, value: float, low: float = np.nan, high: float = np.nan) -> Json:
    ends = {"low": np.minimum(low, value), "high": np.maximum(high, value)}
    return {"metric": metric, "value": value, **ends, "chance": np.nan, "p_value": np.nan}


def _abroca_row(grouping: Grouping, output: Output, resamples: int, rng: np.random.Generator) -> Json:
    """The value is exact. Its interval, and its values with groups shuffled within each label, are of binned scores."""
    counted, published = grouping.comparison.counted("roc"), grouping.comparison.as_published
    value = widest_pair([curve for place, curve in grouping.curves(output).items() if counted[place]], published)[0]
    if np.isnan(value):
        return _row("abroca", value)
    shares, table = _binned_scores(grouping, output)
    inside, outside = table[:, counted], table[:, ~counted].sum(axis=1, keepdims=True)
    count = int(counted.sum())
    resamples = min(resamples, max(_MOST_PAIRS // (count * (count - 1) // 2), 39))

    def widest(areas: Array, heights: Array) -> float:
        """Of a figure for each pair of curves, the largest, or that of the published pair."""
        return float(areas[_published_pair(heights)] if published else areas.max())

    by_label = [_shuffle(np.vstack(parts), resamples, rng)[:, :count] for parts in zip(inside, outside, strict=True)]
    shuffled = np.array([widest(strip_distances(heights), heights) for heights in map(_heights, *by_label)])

    # By the triangle inequality a pair's area errs by no more than the area between its curves' errors.
    observed, rounded, rows = _heights(*shares[:, counted]), _heights(*inside), inside.sum(axis=2)
    redrawn = (rng.multinomial(rows, inside / rows[..., None]) for _ in range(min(resamples, _BOOTSTRAPS)))
    errors = np.array([strip_distances(_heights(*draw) - rounded) for draw in redrawn], np.float32)
    areas, usual = strip_distances(observed), errors.mean(axis=0) + 1e-9
    critical = np.quantile((errors / usual).max(axis=1), LEVEL)
    binned, low = widest(areas, observed), widest(areas - critical * usual, observed)
    high = float((areas + np.quantile(errors, LEVEL, axis=0)).max()) + max(value - binned, 0)
    return _row("abroca", value, max(low, 0.0), min(high, 1.0)) | _against_chance("abroca", binned, shuffled)


def _binned_scores(grouping: Grouping, output: Output) -> tuple[Array, Array]:
    """Labels by groups by bins, the highest scores first: as shares, and as whole rows that add up to the effective
    size. With no weights those are the counts themselves."""
    assert output.scores is not None
    y, scores, n_groups = grouping.y, output.scores[grouping.row], len(grouping.names)
    levels = np.linspace(0, 1, _BINS_A_CLASS + 1)[1:-1]
    edges = np.unique([np.quantile(scores[y == label], levels, method="higher") for label in (False, True)])
    bins, n_bins = len(edges) - np.searchsorted(edges, scores, side="right"), len(edges) + 1
    place = (y * n_groups + grouping.group) * n_bins + bins
    weight = np.bincount(place, grouping.weight, 2 * n_groups * n_bins).reshape(2, n_groups, n_bins)
    shares = np.nan_to_num(divide(weight, weight.sum(axis=2, keepdims=True)))
    sizes = grouping.roc_sizes(output).round().clip(1)[..., None]
    return shares, np.diff((shares.cumsum(axis=2) * sizes).round(6).round(), prepend=0).astype(int)


def _shuffle(table: Array, resamples: int, rng: np.random.Generator) -> Array:
    """Groups-by-bins tables with the same margins, as shuffling the rows' groups would give them."""
    rows, columns = table.sum(axis=1) > 0, table.sum(axis=0) > 0
    draws = np.zeros((resamples, *table.shape), np.int32)
    filled = np.ix_(np.arange(resamples), rows, columns)
    if columns.sum() == 1:
        draws[filled] = table[np.ix_(rows, columns)]
    else:
        margins = table.sum(axis=1)[rows], table.sum(axis=0)[columns]
        draws[filled] = stats.random_table(*margins).rvs(resamples, random_state=rng)
    return draws


def _heights(negatives: Array, positives: Array) -> Array:
    """Each group's ROC curve on the grid. Curves are laid end to end, so that one interpolation serves all."""
    counts = np.array([negatives, positives])
    shares = np.zeros((2, len(negatives), negatives.shape[1] + 1))
    shares[..., 1:] = counts.cumsum(axis=2) / counts.sum(axis=2, keepdims=True)
    fpr, tpr = shares
    apart = 2.0 * np.arange(len(fpr))[:, None]
    return np.interp(_GRID + apart, (fpr + apart).ravel(), tpr.ravel())


def _published_pair(heights: Array) -> int:
    """Where the groups of lowest and highest AUC stand in a list of all pairs."""
    first, second = sorted(np.argsort(heights.mean(axis=1))[[0, -1]])
    return int(len(heights) * first - first * (first + 1) // 2 + second - first - 1)
