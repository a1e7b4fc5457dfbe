"""What each value of each column adds to the log-odds. A scorecard or a linear model is wholly such a table."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._schema import UNSEEN, Column
from fairgenml.learners._additive import round_edges
from fairgenml.learners.fitted._arrays import FittedLinear
from fairgenml.learners.fitted._scorecard import FittedScorecard
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import BASE, BLANK, names_beside

SCORECARD, LINEAR, MEANS = "scorecard", "linear model", "mean contributions"
_OTHER = "(other)"
_STEPS, _CATEGORIES = 10, 30  # of a column, where they are means
_ENDS_OF_TIME = pd.Timestamp("0001-01-01"), pd.Timestamp("9999-12-31")


class Effect(NamedTuple):
    """One column's part of the table."""

    column: Column
    values: list[Any]  # intervals or categories; and then codes, a blank, and any other category
    log_odds: Array


def method_of(predictor: Predictor) -> str:
    kinds = {type(member.learner) for member in predictor.parts}
    return SCORECARD if kinds == {FittedScorecard} else LINEAR if kinds == {FittedLinear} else MEANS


def effects_table(predictor: Predictor) -> pd.DataFrame:
    """The name of its columns, which pandas prints in the corner, is the method."""
    method, remarks = method_of(predictor), Remarks()
    if method == MEANS:
        remarks.notice(
            "This model is not a sum of one table for each column, so its effects are mean contributions, and do not "
            'add up to a row\'s score. learners=["additive"] gives one that is.'
        )
    base, effects = _of_linear(predictor) if method == LINEAR else in_steps(predictor)
    names = names_beside([BASE], [effect.column.name for effect in effects], remarks)
    rows = [(name, *row) for name, (_, *own) in zip(names, effects, strict=True) for row in zip(*own, strict=True)]
    return pd.DataFrame([(BASE, "", base), *rows], columns=pd.Index(["column", "value", "log_odds"], name=method))


def effects_in_words(predictor: Predictor) -> pd.DataFrame:
    table = effects_table(predictor)
    return table.assign(value=list(map(in_words, table["value"])))


def in_steps(predictor: Predictor, names: Collection[str] | None = None) -> tuple[float, list[Effect]]:
    """The log-odds of the average row, and the effects of all columns or of the named ones."""
    wanted = [position for position, each in enumerate(predictor.columns) if names is None or each.name in names]
    if method_of(predictor) == SCORECARD:
        return _of_scorecard(predictor, wanted)
    base = float(predictor.margin(predictor.reference).mean())
    return base, [_mean_contributions(predictor, position, base) for position in wanted]


def in_words(value: Any) -> str:
    if not isinstance(value, pd.Interval):
        return _spelt(value)
    low, high = (
        None if end in (-math.inf, math.inf, *_ENDS_OF_TIME) else _spelt(end) for end in (value.left, value.right)
    )
    if low is None:
        return "any" if high is None else f"up to {high}"
    return f"over {low}" if high is None else f"over {low}, up to {high}"


def _of_scorecard(predictor: Predictor, wanted: list[int]) -> tuple[float, list[Effect]]:
    """Centred as `contributions` are, so that a row's contributions are its entries."""
    [(scorecard, _)], (slope, intercept) = predictor.members, predictor.rule.calibration
    tables = scorecard.estimator.columns
    means = slope * np.array([steps.at(own).mean() for steps, own in zip(tables, predictor.reference.T, strict=True)])
    means, effects = means + predictor.centres, []
    for position in wanted:
        column, steps = predictor.columns[position], tables[position]
        values, encoded = _values(column, steps.edges)
        effects.append(Effect(column, values, slope * steps.at(encoded) - means[position]))
    return float(slope * scorecard.estimator.base + intercept + means.sum()), effects


def _of_linear(predictor: Predictor) -> tuple[float, list[Effect]]:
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
            encoded[0] = column.typical + (unit := np.ptp(column.distribution or [0]) or 1.0)
        rows = typical.repeat(len(encoded), axis=0)
        rows[:, position] = encoded
        log_odds = margin(rows) - usual
        if column.kind != "category":
            values[0], each = "per unit" if column.kind == "number" else "per day since 1970", log_odds[0] / unit
            at_typical = each * (column.typical + column.offset)
            base, log_odds = base - at_typical, np.append(each, log_odds[1:] + at_typical)
        effects.append(Effect(column, values, log_odds))
    return base, effects


def _mean_contributions(predictor: Predictor, position: int, base: float) -> Effect:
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
    return Effect(column, values, predictor.margin(matrix).reshape(taken.shape).mean(axis=1) - base)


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
