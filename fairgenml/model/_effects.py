"""What each value of each column adds to the log-odds. A scorecard or a linear model is wholly such a table."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from fairgenml._errors import Remarks
from fairgenml._plain import strict
from fairgenml._types import Array, Json
from fairgenml.data._schema import UNSEEN, Column
from fairgenml.learners._additive import FittedScorecard, round_edges
from fairgenml.learners._logistic import FittedLinear
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import BASE, BLANK, names_beside

_SCORECARD, _LINEAR, _MEANS = "scorecard", "linear model", "mean contributions"
_OTHER = "(other)"
_STEPS, _CATEGORIES = 10, 30  # of a column, where they are means
_MOST_DRAWN = 12  # columns in a plot
_ENDS_OF_TIME = pd.Timestamp("0001-01-01"), pd.Timestamp("9999-12-31")


class _Effect(NamedTuple):
    """One column's part of the table."""

    column: Column
    values: list[Any]  # intervals or categories; and then codes, a blank, and any other category
    log_odds: Array


def _method_of(predictor: Predictor) -> str:
    kinds = {type(member.learner) for member in predictor.members_and_shift}
    return _SCORECARD if kinds == {FittedScorecard} else _LINEAR if kinds == {FittedLinear} else _MEANS


def effects_table(predictor: Predictor) -> pd.DataFrame:
    """The name of its columns, which pandas prints in the corner, is the method."""
    method, remarks = _method_of(predictor), Remarks()
    if method == _MEANS:
        remarks.notice(
            "This model is not a sum of one table for each column, so its effects are mean contributions, and do not "
            'add up to a row\'s score. learners=["additive"] gives one that is.'
        )
    base, effects = _of_linear(predictor) if method == _LINEAR else _in_steps(predictor)
    names = names_beside([BASE], [effect.column.name for effect in effects], remarks)
    rows = [(BASE, "", base)]
    for name, effect in zip(names, effects, strict=True):
        rows += [(name, value, log_odds) for value, log_odds in zip(effect.values, effect.log_odds, strict=True)]
    return pd.DataFrame(rows, columns=pd.Index(["column", "value", "log_odds"], name=method))


def effects_in_words(predictor: Predictor) -> pd.DataFrame:
    table = effects_table(predictor)
    return table.assign(value=list(map(_in_words, table["value"])))


def describe_effects(fitted: Fitted) -> Json:
    """For a report: the columns that the model leans on most, in steps; and the whole table, if the model is one."""
    predictor, method = fitted.predictor, _method_of(fitted.predictor)
    used = {column.name for column in predictor.columns}
    ranked = [predictor.names[each] for each in np.argsort(-predictor.importances, kind="stable")]
    names = [name for name in ranked if name in used][:_MOST_DRAWN]
    effects = sorted(_in_steps(predictor, names)[1], key=lambda effect: names.index(effect.column.name))
    drawn = [
        {
            "column": column.name,
            "values": list(map(_in_words, values)),
            "edges": [_in_words(each.right) for each in values if isinstance(each, pd.Interval)][:-1],
            "categorical": column.kind == "category",
            "log_odds": log_odds,
        }
        for column, values, log_odds in effects
    ]
    return strict(
        {
            "method": method,
            "positive": predictor.labels.names[1],
            "cut": logit(predictor.threshold),
            "columns": len(used),
            "drawn": drawn,
            "table": None if method == _MEANS else effects_in_words(predictor).to_dict("records"),
        }
    )


def _in_steps(predictor: Predictor, names: Collection[str] | None = None) -> tuple[float, list[_Effect]]:
    """The log-odds of the average row, and the effects of all columns or of the named ones."""
    wanted = [position for position, each in enumerate(predictor.columns) if names is None or each.name in names]
    if _method_of(predictor) == _SCORECARD:
        return _of_scorecard(predictor, wanted)
    base = float(predictor.margin(predictor.reference).mean())
    return base, [_mean_contributions(predictor, position, base) for position in wanted]


def _in_words(value: Any) -> str:
    if not isinstance(value, pd.Interval):
        return _spelt(value)
    low, high = (
        None if end in (-math.inf, math.inf, *_ENDS_OF_TIME) else _spelt(end) for end in (value.left, value.right)
    )
    if low is None:
        return "any" if high is None else f"up to {high}"
    return f"over {low}" if high is None else f"over {low}, up to {high}"


def _of_scorecard(predictor: Predictor, wanted: list[int]) -> tuple[float, list[_Effect]]:
    """Centred as `contributions` are, so that a row's contributions are its entries."""
    [(scorecard, _)], (slope, intercept) = predictor.members, predictor.rule.calibration
    tables = scorecard.estimator.columns
    means = slope * np.array([steps.at(own).mean() for steps, own in zip(tables, predictor.reference.T, strict=True)])
    means, effects = means + predictor.centres, []
    for position in wanted:
        column, steps = predictor.columns[position], tables[position]
        values, encoded = _values(column, steps.edges)
        effects.append(_Effect(column, values, slope * steps.at(encoded) - means[position]))
    return float(slope * scorecard.estimator.base + intercept + means.sum()), effects


def _of_linear(predictor: Predictor) -> tuple[float, list[_Effect]]:
    """A number's effect is that of one unit. The base is at 0, and at the commonest category."""
    slope, intercept = predictor.rule.calibration

    def margin(matrix: Array) -> Array:
        sums = [learner.parts(matrix[:, own]).sum(axis=1, dtype=float) for learner, own in predictor.members]
        return slope * np.mean(sums, axis=0) + intercept

    typical = np.array([[column.typical for column in predictor.columns]])
    base = usual = float(margin(typical)[0])
    effects = []
    for position, column in enumerate(predictor.columns):
        values, encoded = _values(column, np.empty(0))
        if column.kind != "category":
            step = np.ptp(column.distribution or [0]) or 1.0
            encoded[0] = column.typical + step
        rows = typical.repeat(len(encoded), axis=0)
        rows[:, position] = encoded
        log_odds = margin(rows) - usual
        if column.kind != "category":
            values[0] = "per unit" if column.kind == "number" else "per day since 1970"
            per_unit = log_odds[0] / step
            at_typical = per_unit * (column.typical + column.offset)
            base, log_odds = base - at_typical, np.append(per_unit, log_odds[1:] + at_typical)
        effects.append(_Effect(column, values, log_odds))
    return base, effects


def _mean_contributions(predictor: Predictor, position: int, base: float) -> _Effect:
    """Over synthetic rows. Their columns are independent, so a value's mean Shapley value is how far it moves the mean
    log-odds when all rows take it."""
    column, rows = predictor.columns[position], predictor.reference
    known = np.array(column.distribution, np.float32)
    edges = np.empty(0) if column.kind == "category" else round_edges(known, _STEPS)
    values, encoded = _values(column, edges, _CATEGORIES)
    taken = encoded[:, None].repeat(len(rows), axis=1)
    if column.kind != "category":
        for step in range(len(edges) + 1):
            taken[step] = np.resize(known[edges.searchsorted(known) == step], len(rows))
    matrix = np.tile(rows, (len(taken), 1))
    matrix[:, position] = taken.ravel()
    return _Effect(column, values, predictor.margin(matrix).reshape(taken.shape).mean(axis=1) - base)


def _values(column: Column, edges: Array, most_categories: int | None = None) -> tuple[list[Any], Array]:
    """The lines of a column's table, and for each a value as the learners see it."""
    values: list[Any]
    if column.kind == "category":
        values = list(column.categories[:most_categories])
        values, encoded = [*values, BLANK, _OTHER], [*range(len(values)), np.nan, UNSEEN]
        return values, column.complete(np.array(encoded))
    first, last = _ENDS_OF_TIME if column.kind == "date" else (-math.inf, math.inf)
    values = [pd.Interval(*ends) for ends in pairwise([first, *map(column.decode, edges), last])]
    values += [*map(column.decode, column.codes), BLANK]
    return values, np.array([*edges, np.inf, *column.complete(np.full(len(column.codes) + 1, np.nan))])


def _spelt(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:,.15g}" if isinstance(value, float) else str(value)
