"""The order on candidates, with the margins by which the search stays inside a bound so that it holds on new rows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._figures import Figures
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._definitions import FAIRNESS, RATE_GAPS
from fairgenml.metrics._fitness import weigh

# The fitness that a unit of a gap's margin is worth. Closing a wide gap costs a tenth to a third of a unit of accuracy;
# making small groups' noisy rates quite equal costs many times that, for little. The firm part is worth more.
_GAP_PRICE, _FIRM_PRICE = 0.35, 1.0
# Any other margin is worth more than a gap can gain by it: half a unit of fitness for all the room that the bound has.
_ROOM_PRICE, _LEAST_PRICE, _MOST_PRICE = 0.5, 3.0, 100.0
_AIM = 1.15  # times such a margin, where it is read from histograms, so that the exact figure has it too
_FLOOR_PRICE = 0.5  # of a unit of MCC beside a bound on a gap, which comes first: as in the error
_FALL_PRICE = 2.0  # of a unit that a group's ratio falls from the baseline's: more than any gap's fall is worth
# Close candidates share most of their decisions. So their errors differ by about this over the root of the rows, and
# their gaps by this share of the gap that chance alone gives.
_ERROR_NOISE, _GAP_NOISE = 0.05, 0.4
_MOVE_PRICE = 0.3  # of moving the rate by the whole of the rarer decision: more than the default error gains by TPR


class Rank(NamedTuple):
    """How good a candidate is: lower is better, and an earlier field outweighs all later ones.

    Each field is a number, or an array with one for each of several candidates.
    """

    below_least_mcc: Any
    violation: Any  # of all bounds, summed
    below_floor: Any  # as a price
    fitness: Any  # with the price of the margins that it lacks

    @property
    def feasible(self) -> bool:
        return not (self.below_least_mcc or self.violation or self.below_floor)

    def at(self, position: int) -> Rank:
        return Rank(*(float(values[position]) for values in self))

    def penalised_fitness(self) -> Any:
        """One number, for where ranks must be averaged or followed downhill."""
        return 8 * self.below_least_mcc + 2 * self.violation + self.below_floor + self.fitness


UNRANKED = Rank(math.inf, math.inf, math.inf, math.inf)


class Margin(NamedTuple):
    """Distances from a bound, with one value for each candidate."""

    firm: Array  # the first part of `wanted`
    wanted: Array
    full: Array  # what `caution` asks for, which a small group may put out of any model's reach


def rank(figures: Figures, as_read: bool = False) -> Rank:
    """With `as_read`, by the figures that users read, in which small groups count in full."""
    found = shortfalls(figures, as_read)
    return found._replace(fitness=found.fitness + fitness(figures, as_read))


def fitness(figures: Figures, as_read: bool = False) -> Array:
    terms, alpha = figures.objective.terms, figures.objective.alpha
    measure = figures.value if as_read else figures.steering
    values = [np.zeros(len(figures)) if term.fairness and not alpha else measure(term) for term in terms]
    return weigh(terms, values, alpha)["fitness"]


def shortfalls(figures: Figures, as_read: bool = False) -> Rank:
    """The rank without the fitness itself: all 0 for a candidate that keeps every limit, with its margin."""
    objective, mcc = figures.objective, figures.metric("mcc")
    violation, price = np.zeros((2, len(figures)))
    for bound in objective.bounds:
        excess = bound.excess(figures.metric(bound.metric, bound.attribute))
        firm, wanted = (np.fmax(excess + each, 0) / bound.unit for each in margin(figures, bound)[:2])
        weight = (
            _price_of_margin(bound) if bound.is_loss else 1.0
        )  # so that a gap which is out of reach does not cost it too
        violation += weight * np.nan_to_num(np.maximum(excess / bound.unit - 1e-12, 0), nan=1.0)
        price += (
            _FIRM_PRICE * firm + _GAP_PRICE * wanted if bound.metric in FAIRNESS else _price_of_margin(bound) * wanted
        )
    short, missing = _short_of_floor(figures)
    if not as_read:
        price += missing + _price_of_falls(figures) + _price_of_moving(figures)
    # Below the floor, the margins' price counts with it. Otherwise a bound would lose its margin for a trace of MCC.
    return Rank(np.maximum(objective.least_mcc - mcc, 0), violation, short + (short > 0) * price, (short == 0) * price)


def fitness_noise(figures: Figures) -> float:
    """About how far luck alone parts the fitness of two close candidates. Small groups' gaps are most of it."""
    objective = figures.objective
    gaps = [(term.name, term.attribute) for term in objective.terms if objective.alpha and not term.function]
    gaps += [(bound.metric, bound.attribute) for bound in objective.bounds]
    gaps = [gap for gap in gaps if gap[0] in RATE_GAPS and not np.isnan(figures.metric(*gap)[0])]
    by_chance = np.mean([figures.noisy(*gap).by_chance(0)[0] for gap in gaps]) if gaps else figures.rows.size**-0.5
    return float(_ERROR_NOISE / figures.rows.size**0.5 + objective.seeks_fairness * _GAP_NOISE * by_chance)


def margin(figures: Figures, bound: Bound) -> Margin:
    """`caution` standard errors; for all but a gap in rates, at most half of what the constraint allows."""
    objective, far_end = figures.objective, bound.metric in FAIRNESS and not bound.limits_unfairness
    if not (objective.bound_caution and bound.room) or far_end or bound.holds_rate:  # that is in its middle already
        return Margin(*np.zeros((3, len(figures))))
    if bound.metric in RATE_GAPS:
        return _gap_margin(figures, bound)
    sides = 1 if bound.is_loss else sum(each.subject == bound.subject and not each.is_loss for each in objective.bounds)
    full = np.full(len(figures), objective.bound_caution * np.nan_to_num(figures.anchor.error_of_bound(bound)))
    wanted = np.minimum(full, bound.room / 2 / sides) * (1.0 if figures is figures.anchor else _AIM)
    return Margin(wanted, wanted, full)


def _gap_margin(figures: Figures, bound: Bound) -> Margin:
    """Where even equal rates would not keep the bound surely, the noise is scaled down until they would."""
    caution, value = figures.objective.bound_caution, figures.metric(bound.metric, bound.attribute)
    noisy = figures.noisy(bound.metric, bound.attribute)
    loss, crowding = 1 - value if noisy.ratio else value, figures.anchor.crowding(bound)
    full = wanted = np.maximum(noisy.scaled(1 / max(crowding, 1)).cautious(caution) - loss, 0)
    if crowding > 1 and figures is figures.anchor:  # only a warning needs it
        full = np.maximum(noisy.cautious(caution) - loss, 0)
    return Margin(np.minimum(wanted, bound.room * np.clip(1 - crowding, 1 / 8, 1 / 2)), wanted, full)


def _price_of_margin(bound: Bound) -> float:
    return float(np.clip(_ROOM_PRICE * bound.unit / max(bound.room, 1e-9), _LEAST_PRICE, _MOST_PRICE))


def _short_of_floor(figures: Figures) -> Array:
    """The price of being below it, and of lacking its margin: at most half of the room between it and the baseline."""
    objective = figures.objective
    if not objective.floor:
        return np.zeros((2, len(figures)))
    distance = min(objective.caution * figures.anchor.error("mcc"), (objective.baseline["mcc"] - objective.floor) / 2)
    price = _FLOOR_PRICE if any(bound.limits_unfairness for bound in objective.bounds) else _LEAST_PRICE
    short = objective.floor - figures.metric("mcc")
    return price * np.array([np.maximum(short, 0), np.clip(short + distance, 0, distance)])


def _price_of_falls(figures: Figures) -> Array | float:
    """A clear fall in any group's ratio would bar the claim of a gain, so the search steers away from one."""
    if not figures.objective.seeks_alternative or figures.rows.baseline is None:
        return 0.0
    fallen = np.zeros(len(figures))
    for attribute, changes in figures.anchor.changes.items():
        loss = np.minimum(changes.before, 1) - np.minimum(figures.ratios(attribute, changes.reference), 1)
        fallen += np.fmax(loss - changes.error, 0).sum(axis=1)
    return _FALL_PRICE * fallen


def _price_of_moving(figures: Figures) -> Array | float:
    """Only a bound may move a held rate. Unpriced, missing the bound would pay, since TPR rewards selecting more."""
    if (rate := figures.objective.rate) is None or not rate.for_bounds:
        return 0.0
    return _MOVE_PRICE * np.abs(figures.share - rate.share) / min(rate.share, 1 - rate.share)
