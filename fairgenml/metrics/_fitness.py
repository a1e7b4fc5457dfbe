"""The fitness: the settings `fairness_metrics` and `performance_metrics` as terms, and their α-weighted mean."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgenml._errors import InputError, check_number, listing, warn
from fairgenml._types import Array
from fairgenml.metrics._definitions import (
    DEFINITIONS,
    FAIRNESS,
    FITNESS,
    FROM_SCORES,
    LOWER_IS_BETTER,
    check_metric,
    subject_of,
)

_OneMetric = str | Callable[..., float] | tuple[str | Callable[..., float], str]
MetricChoice = _OneMetric | Iterable[_OneMetric] | Mapping[Any, float]
_NO_SCALE = "A cost has no scale of its own. Divide it by the mean cost of getting every decision wrong."
_ON_ATTRIBUTE = re.compile(r"(\w+)\[(.+)\]", re.DOTALL)
# Names that tables of metrics already use. A user's function of such a name gets the prefix own_.
_TAKEN = (*DEFINITIONS, *FITNESS, "threshold", "brier")


@dataclass(frozen=True)
class Term:
    """One metric's part in the fitness."""

    name: str
    weight: float
    fairness: bool
    function: Callable[..., float] | None = None  # the user's own metric
    attribute: str | None = None  # None for the intersections
    unit: float = 1.0  # of a cost: what it would be if every decision were wrong

    @property
    def subject(self) -> str:
        return subject_of(self.name, self.attribute)

    @property
    def from_counts(self) -> bool:
        """Whether it follows from the groups' confusion counts alone."""
        return self.function is None and self.name not in FROM_SCORES

    def loss(self, value: Array | float) -> Array:
        """0 is best. A value that a classifier made undefined is the worst, 1."""
        if self.function is None:
            value = value / self.unit if self.name == "cost" else scale(self.name, value)
        elif not self.fairness:
            value = 1 - value
        return np.where(np.isnan(value), 1.0, value)

    @property
    def takes_weights(self) -> bool:
        """Whether the user's function can be given `sample_weight`."""
        assert self.function is not None
        parameters = inspect.signature(self.function).parameters.values()
        return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)

    def call(self, y: Array, selected: Array, groups: Array | None, weights: Array | None) -> float:
        """The user's function. Only one for fairness is given each row's group."""
        assert self.function is not None
        extra = {"sensitive_features": groups, "sample_weight": weights}
        given = {name: values for name, values in extra.items() if values is not None}
        return float(self.function(y.astype(int), selected.astype(int), **given))


def scale(metric: str, value: Any) -> Any:
    """Put a metric on the scale of the fitness: from 0, the best, to 1.

    Parameters
    ----------
    metric : str
        A metric's name.
    value : float or ndarray
        Its value.

    Returns
    -------
    float or ndarray
        A gap as it is, ``(1 - value) / 2`` for MCC, and ``1 - value``, but at least 0, for any other metric.

    Examples
    --------
    >>> from fairgenml.metrics import scale
    >>> scale("dp", 0.1), scale("mcc", 0.5), scale("tpr", 0.75)
    (0.1, 0.25, 0.25)
    """
    if check_metric(metric, "scale") == "cost":
        raise InputError(_NO_SCALE)
    if metric == "dp_ratio":  # against a reference group it can pass 1, which is no gain
        return (1 - value) * (value < 1) + 0.0
    lowest, highest = DEFINITIONS[metric].span
    return (value - lowest if metric in LOWER_IS_BETTER else highest - value) / (highest - lowest)


def fitness(
    scores: Mapping[str, float],
    alpha: float = 0.8,
    *,
    fairness_metrics: MetricChoice = ("dp", "eo", "abroca"),
    performance_metrics: MetricChoice = ("mcc", "tpr"),
) -> float:
    """``alpha * unfairness + (1 - alpha) * error``, from 0, the best, to 1.

    Parameters
    ----------
    scores : mapping
        Metrics by name, as `evaluate` gives them. An undefined gap is left out of the mean, with a warning.
    alpha : float, default=0.8
        The weight of **fairness**.
    fairness_metrics : names, or a mapping of names to weights, default=("dp", "eo", "abroca")
        Unfairness is the weighted mean of these, after `scale`.
    performance_metrics : names, or a mapping of names to weights, default=("mcc", "tpr")
        Error is the weighted mean of these, after `scale`.

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> from fairgenml.metrics import fitness
    >>> round(fitness({"dp": 0.1, "eo": 0.15, "abroca": 0.05, "mcc": 0.5, "tpr": 0.75}), 3)
    0.13
    """
    check_number("alpha", alpha, 0, 1)
    terms = parse_terms(fairness_metrics, performance_metrics)
    absent = [term.subject for term in terms if term.subject not in scores]
    if absent:
        raise InputError(f"scores lacks {listing(absent)}. Add them, or leave them out of the chosen metrics.")
    if any(term.name == "cost" for term in terms):
        raise InputError(_NO_SCALE)
    undefined = [term.subject for term in terms if term.fairness and np.isnan(scores[term.subject])]
    if undefined:
        warn(f"Undefined, and so left out of the fitness: {listing(undefined)}.")
    terms = [term for term in terms if term.subject not in undefined]
    return float(weigh(terms, [scores[term.subject] for term in terms], alpha)["fitness"])


def weigh(terms: Sequence[Term], values: Sequence[Any], alpha: float) -> dict[str, Array]:
    """The fitness and its two halves, from each term's value."""

    def mean(fairness: bool) -> Array:
        side = [(term, value) for term, value in zip(terms, values, strict=True) if term.fairness == fairness]
        total = sum(term.weight for term, _ in side) or np.nan
        return np.asarray(sum(term.weight * term.loss(value) for term, value in side) / total)

    unfairness, error = mean(True), mean(False)
    both = alpha * unfairness + (1 - alpha) * error if alpha else error
    return {"fitness": both, "unfairness": unfairness, "error": error}


def parse_terms(fairness_metrics: MetricChoice, performance_metrics: MetricChoice) -> list[Term]:
    terms = [*_parse(fairness_metrics, fairness=True), *_parse(performance_metrics, fairness=False)]
    names = [term.subject for term in terms]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two of the chosen metrics are called {name!r}. List each once, by its own name.")
    return terms


def own_terms(fairness_metrics: Any, performance_metrics: Any) -> list[Term]:
    """The user's functions. A loaded model has only their names, and so has none."""
    return [
        Term(_function_name(metric, fairness), weight, fairness, metric, attribute)
        for choice, fairness in ((fairness_metrics, True), (performance_metrics, False))
        for metric, attribute, weight in _listed(choice, fairness)
        if callable(metric) and weight
    ]


def _listed(choice: Any, fairness: bool) -> Iterator[tuple[Any, str | None, Any]]:
    """Each metric, with its attribute and its weight."""
    if isinstance(choice, str) or not isinstance(choice, Iterable):
        choice = [choice]
    weighted = choice.items() if isinstance(choice, Mapping) else ((each, 1.0) for each in choice)
    for given, weight in weighted:
        metric, attribute = _metric_and_attribute(given) if fairness else (given, None)
        yield metric, attribute, weight


def _parse(choice: Any, fairness: bool) -> list[Term]:
    setting = "fairness_metrics" if fairness else "performance_metrics"
    other = "performance_metrics" if fairness else "fairness_metrics"
    terms = []
    for metric, attribute, weight in _listed(choice, fairness):
        name = _function_name(metric, fairness) if callable(metric) else check_metric(metric, setting)
        if not callable(metric) and (name in FAIRNESS) != fairness:
            raise InputError(f"{setting} names {name!r}, which belongs in {other}. Move it there.")
        check_number(f"The weight of {name!r}", weight, 0)
        if weight:
            terms.append(Term(name, float(weight), fairness, metric if callable(metric) else None, attribute))
    if not terms:
        raise InputError(f"{setting} is empty. Name at least one metric, with a weight above 0.")
    return terms


def _metric_and_attribute(given: Any) -> tuple[Any, str | None]:
    """From a pair such as ("dp", "race"), or from its name in tables, dp[race]."""
    if isinstance(given, str) and (found := _ON_ATTRIBUTE.fullmatch(given)):
        return found[1], found[2]
    return (given[0], str(given[1])) if isinstance(given, tuple | list) and len(given) == 2 else (given, None)


def _function_name(function: Any, fairness: bool) -> str:
    name = getattr(getattr(function, "func", function), "__name__", "<lambda>")
    if name == "<lambda>":
        return "own_fairness" if fairness else "own_performance"
    return f"own_{name}" if name in _TAKEN else name
