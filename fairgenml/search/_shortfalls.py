"""Warnings of where a model falls short."""

from __future__ import annotations

from collections.abc import Iterator

from fairgenml._types import Json
from fairgenml.metrics._bounds import Bound

_NOTICEABLE = 0.005  # a smaller loss of fairness rounds away at two decimals, and earns no warning
# A model selects far more or fewer than the baseline if either outcome's share changes by this factor, and by so much.
_FAR_FACTOR, _FAR_SHARE = 4 / 3, 0.02
_ESTIMATES = "by the search's own cross-validated estimates"


def shortfalls(scores: Json, baseline: Json, bounds: list[Bound], floor: float, sure: bool) -> Iterator[str]:
    """`sure` says whether every bound has its margin."""
    yield from _of_constraints(scores, bounds, sure)
    if scores["mcc"] < floor - 1e-12:
        yield (
            f"The model's MCC, {scores['mcc']:.3f}, is below the floor of {floor:.3f} (mcc_floor times the "
            f"baseline's {baseline['mcc']:.3f}), {_ESTIMATES}."
        )
    yield from _of_fairness(scores, baseline)
    if not any(bound.metric == "selection_rate" for bound in bounds):
        yield from _of_selection_rate(scores["selection_rate"], baseline["selection_rate"])


def _of_constraints(scores: Json, bounds: list[Bound], sure: bool) -> Iterator[str]:
    if missed := [
        f"{each} (reached {scores[each.subject]:.3f})" for each in bounds if not each.holds(scores[each.subject])
    ]:
        yield (
            f"The model misses the constraints {', '.join(missed)}, {_ESTIMATES}. Its MCC is {scores['mcc']:.3f}. "
            "Loosen the constraints or raise time_budget; constraints_met_ tells a program."
        )
    elif not sure:
        yield (
            "The constraints are met by the search's own estimates, but with less margin than caution asks for, "
            "so they may not hold on new rows. Small groups are the usual cause: add rows, or loosen the bounds."
        )


def _of_fairness(scores: Json, baseline: Json) -> Iterator[str]:
    worse = []
    if scores["unfairness"] > baseline["unfairness"] + _NOTICEABLE:
        worse.append(f"its mean gap is {scores['unfairness']:.3f} against {baseline['unfairness']:.3f}")
    if scores["dp_ratio"] < baseline["dp_ratio"] - _NOTICEABLE:
        worse.append(f"its dp_ratio is {scores['dp_ratio']:.3f} against {baseline['dp_ratio']:.3f}")
    if worse:
        yield (
            f"The model is less fair than the baseline, {_ESTIMATES}: {', and '.join(worse)}. A low alpha can cause "
            "that, or a floor on MCC that leaves little room; and a gap also shrinks when fewer people of every group "
            "are selected. Raise alpha, lower mcc_floor, or add a constraint on dp_ratio or selection_rate."
        )


def _of_selection_rate(rate: float, usual: float) -> Iterator[str]:
    factors = [max(one, other) / max(min(one, other), 1e-9) for one, other in ((rate, usual), (1 - rate, 1 - usual))]
    if max(factors) > _FAR_FACTOR and abs(rate - usual) > _FAR_SHARE:
        yield (
            f"The model selects far {'fewer' if rate < usual else 'more'} people than the baseline: it gives the "
            f"favourable outcome to {rate:.1%}, against {usual:.1%}, {_ESTIMATES}. That alone changes every gap. To "
            "hold the share, add a constraint on selection_rate."
        )
