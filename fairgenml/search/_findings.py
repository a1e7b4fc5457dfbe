"""What a search found, in words: where the model falls short, whether it improves on the baseline, and why it won."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.data._labels import Labels
from fairgenml.decision._uncertainty import Gain
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._definitions import FAIRNESS
from fairgenml.metrics._evidence import holds
from fairgenml.search._finalists import Final
from fairgenml.search._trials import Trial
from fairgenml.search._verdict import Verdict

_NOTICEABLE = 0.005  # a smaller change in fairness rounds away at two decimals
# A model selects far more or fewer than the baseline if either outcome's share changes by this factor, and by so much.
_FAR_FACTOR, _FAR_SHARE = 1.4, 0.02
_ESTIMATES = "by the search's own cross-validated estimates"


@dataclass(frozen=True)
class Standing:
    """A model's estimates, and all that they are held against."""

    scores: dict[str, float]
    baseline: dict[str, float]
    matched: dict[str, float] | None  # the baseline's, where it selects as many as the model
    bounds: list[Bound]  # as the user gave them
    floor: float
    labels: Labels
    doubts: Sequence[str] = ()  # warnings of how sure the estimates are
    broken: Sequence[Bound] = ()  # by a group that their gap leaves out, which `doubts` names

    def meets(self, bound: Bound) -> bool:
        return bound.holds(self.scores[bound.subject]) and bound not in self.broken

    @property
    def below_floor(self) -> bool:
        return self.floor > 0 and self.scores["mcc"] < self.floor - 1e-12

    def shortfalls(self) -> Iterator[str]:
        yield from self._of_constraints()
        yield from self.doubts
        if self.below_floor:
            yield (
                f"The model's MCC, {self.scores['mcc']:.3f}, is below the floor of {self.floor:.3f} (mcc_floor times "
                f"the baseline's {self.baseline['mcc']:.3f}), {_ESTIMATES}."
            )
        yield from self._of_fairness()
        yield from self._of_cut_off()
        if not any(bound.metric == "selection_rate" for bound in self.bounds):
            yield from self._of_selection_rate()

    def _of_constraints(self) -> Iterator[str]:
        missed = []
        for bound in self.bounds:
            if bound.metric == "eo" and math.isnan(self.scores[bound.subject]):
                yield (
                    f"The constraint {bound} is not met, because EO is undefined: fewer than two groups have "
                    "min_group_size positives, or negatives. The search held the half of EO that it could measure to "
                    "that bound. Add rows, merge small groups, or lower min_group_size."
                )
            elif not bound.holds(self.scores[bound.subject]):
                missed.append(f"{bound} (reached {self.scores[bound.subject]:.3f})")
        if missed:
            yield (
                f"The model misses the constraints {', '.join(missed)}, {_ESTIMATES}. Its MCC is "
                f"{self.scores['mcc']:.3f}. Loosen the constraints or raise time_budget; "
                "constraints_met_ tells a program."
            )

    def _of_fairness(self) -> Iterator[str]:
        scores, baseline, worse, causes = self.scores, self.baseline, [], []
        if scores["unfairness"] > baseline["unfairness"] + _NOTICEABLE:
            worse.append(f"its mean gap is {scores['unfairness']:.3f} against {baseline['unfairness']:.3f}")
            if scores["fitness"] <= baseline["fitness"]:
                causes.append("The fitness prefers it for its lower error; raise alpha to change that.")
            elif self.bounds:
                causes.append("The constraints come before the fitness, and closing one gap can widen another.")
            else:
                causes.append(f"Its fitness is worse too: {scores['fitness']:.3f} against {baseline['fitness']:.3f}.")
        if scores["dp_ratio"] < baseline["dp_ratio"] - _NOTICEABLE:
            worse.append(f"its dp_ratio is {scores['dp_ratio']:.3f} against {baseline['dp_ratio']:.3f}")
            if scores["selection_rate"] < baseline["selection_rate"] - _NOTICEABLE:
                causes.append("It selects fewer people, which can shrink a gap and lower the ratio.")
            causes.append("To hold the ratio, add a constraint on dp_ratio.")
        if worse:
            # Which ratio is the fairer depends on which outcome people want.
            assumed = self.labels.favourable is None and scores["unfairness"] <= baseline["unfairness"] + _NOTICEABLE
            subject = f"If people want {self.labels.selected_outcome}, the model" if assumed else "The model"
            finding = f"{subject} is less fair than the baseline, {_ESTIMATES}: {', and '.join(worse)}."
            yield " ".join([finding, *causes])

    def _of_cut_off(self) -> Iterator[str]:
        """Where the baseline's own scores, cut to select as many, gain as much as the model does."""
        if self.matched is None:
            return
        signs = {"unfairness": 1} | {
            bound.subject: 1 if bound.upper else -1 for bound in self.bounds if bound.limits_unfairness
        }
        for name, sign in signs.items():
            model, before, same = (sign * each[name] for each in (self.scores, self.baseline, self.matched))
            if model < before - _NOTICEABLE and model > same - min(_NOTICEABLE, (before - same) / 4):
                yield (
                    f"The change in {name}, from {sign * before:.3f} to "
                    f"{sign * model:.3f}, comes from moving the cut-off. The baseline, cut to select the same "
                    f"{self.scores['selection_rate']:.1%}, has {sign * same:.3f}, {_ESTIMATES}."
                )

    def _of_selection_rate(self) -> Iterator[str]:
        """Only a fixed cut lets the rate go so far."""
        rate, usual = self.scores["selection_rate"], self.baseline["selection_rate"]
        factors = [max(pair) / max(min(pair), 1e-9) for pair in ((rate, usual), (1 - rate, 1 - usual))]
        if max(factors) > _FAR_FACTOR and abs(rate - usual) > _FAR_SHARE:
            yield (
                f"The model selects far {'fewer' if rate < usual else 'more'} people than the baseline: it gives "
                f"{self.labels.selected_outcome} to {rate:.1%}, against {usual:.1%}, {_ESTIMATES}. That alone changes "
                "every gap. To hold the share, leave Evolution's tune_threshold on."
            )


def standing_of(verdict: Verdict, final: Final, as_given: Sequence[Bound]) -> Standing:
    usual = final.baseline.point.metrics
    return Standing(
        scores=verdict.estimate.metrics,
        baseline=usual,
        matched=verdict.matched,
        bounds=[bound.against(usual) for bound in as_given],
        floor=final.baseline.objective.floor,
        labels=final.problem.trainer.data.labels,
        doubts=[*_of_defeat(verdict), *_of_noise(verdict), *verdict.estimate.doubts],
        broken=verdict.estimate.broken,
    )


def _of_defeat(verdict: Verdict) -> list[str]:
    if verdict.beaten is None:
        return []
    rank, usual, lost = verdict.beaten.rank, verdict.estimate, verdict.beaten.metrics
    reason = f"a fitness of {lost['fitness']:.3f} against {usual.metrics['fitness']:.3f}"
    if rank.below_least_mcc or (rank.below_floor and rank.violation == usual.rank.violation):
        reason = f"an MCC of {lost['mcc']:.3f}, below the floor"
    elif rank.violation > usual.rank.violation or lost["fitness"] <= usual.metrics["fitness"]:
        reason = "less room inside the constraints"
    return [
        f"No better model was found, so the model is the baseline. Side by side with it, the search's best had "
        f"{reason}. More rows, or a longer search, may find one."
    ]


def _of_noise(verdict: Verdict) -> list[str]:
    """A search closes the chance differences between its rows too, and no split of the same rows can show that."""
    found, usual = verdict.estimate, verdict.matched or {}
    closed = [name for name in found.most_noise if found.metrics[name] < usual[name] - _NOTICEABLE]
    if not closed or any(usual[name] > found.most_noise[name] for name in closed):
        return []
    gaps = " and ".join(f"{name} {usual[name]:.3f}" for name in closed)
    return [
        f"The model's smaller gaps may be noise. At the same selection rate the baseline has {gaps}, which chance "
        "alone can give in groups of these sizes, and a search closes such gaps on its own rows only. Audit new rows."
    ]


def evidence_of(gain: Gain | None, standing: Standing, attributes: list[str]) -> Json:
    """As a model records it, with whether it has `improved`. There is no `gain` if time ran out before the test."""
    unmet = [bound for bound in standing.bounds if not standing.meets(bound)]
    missed = [str(bound) for bound in unmet if bound.metric not in FAIRNESS]
    caveats = ["it misses a bound on a gap"] if len(missed) < len(unmet) else []
    if standing.below_floor:
        missed.append(f"the floor of {standing.floor:.3f} on MCC")
    evidence: Json = {"claims": None, "falls": [], "held_back": None}
    if gain:
        claims = sorted(gain.claims, key=lambda each: (not each["sure"], each["before"] - each["now"]))
        evidence |= gain._asdict() | {"claims": claims}
    evidence |= {"attributes": attributes, "missed": missed, "caveats": caveats}
    return evidence | {"improved": holds(evidence)}


def why_it_won(
    trials: pd.DataFrame, bounds: Sequence[Bound], finalists: Sequence[Trial], chosen: Sequence[int]
) -> list[str]:
    """`chosen` are the numbers of the trials in the model, the leading one first."""
    scored, leader = trials[trials["status"] == "ok"], trials.loc[chosen[0]]
    lines = [f"Of {len(trials):,} genomes, {len(scored):,} were scored in full."]
    if bounds:
        broken = {str(bound): int((~scored[bound.subject].map(bound.holds)).sum()) for bound in bounds}
        counts = "; ".join(f"{count:,} broke {bound}" for bound, count in broken.items() if count)
        lines[0] += f" {scored['constraints_met'].sum():,} kept every bound{f' ({counts})' if counts else ''}."
        passed_over = scored[~scored["constraints_met"] & (scored["unfairness"] < leader["unfairness"])]
        if len(passed_over):
            lines.append(
                f"{len(passed_over):,} had smaller gaps than the winner but broke a bound, and bounds come first."
            )
    numbers = dict(zip(trials["genome"], trials["trial"], strict=True))
    if finalists[1:] and numbers[finalists[0].genome.key] == chosen[0]:
        lines.append(
            f"{len(finalists)} finalists were scored again on fresh folds. Trial {chosen[0]} came first, before trial "
            f"{numbers[finalists[1].genome.key]}: {_lead(finalists[0], finalists[1])}."
        )
    elif finalists[1:]:
        lines.append(
            f"{len(finalists)} finalists were scored again on fresh folds. Trial {numbers[finalists[0].genome.key]} "
            f"came first, but by no more than noise, and the model around trial {chosen[0]} has the lower log loss."
        )
    elif chosen[0] == scored.index[scored["new_best"]][-1]:
        lines.append(
            f"Trial {chosen[0]} came first: by the bounds, the floor on MCC, and then the fitness with its margins."
        )
    else:
        lines.append(f"Trial {chosen[0]} stands in for the search's best; the warnings say why.")
    if leader["dropped_columns"]:
        lines.append(f"It does without {listing(leader['dropped_columns'], most=12)}.")
    if chosen[1:]:
        lines.append(
            f"It is averaged with trial(s) {listing(chosen[1:])}, for a lower log loss at no clear cost in fitness."
        )
    return lines


def _lead(first: Trial, second: Trial) -> str:
    ahead, behind = first.solved.rank, second.solved.rank
    if ahead.violation < behind.violation:
        return "on those folds the other broke a bound" if not ahead.violation else "it came nearer to the bounds"
    if ahead[:-1] < behind[:-1]:
        return "it came nearer to the floor on MCC"
    return (
        f"the fitness that the search steers by, in which lower is better and small groups count for less, was "
        f"{ahead.fitness:.4f} against {behind.fitness:.4f}"
    )
