"""What a search found: whether it improves on the baseline, and why its winner won."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from fairgenml._errors import listing
from fairgenml._types import Json
from fairgenml.decision._gain import Gain
from fairgenml.metrics._bounds import Bound
from fairgenml.metrics._evidence import holds
from fairgenml.metrics._names import FAIRNESS
from fairgenml.search._ensemble import Candidate
from fairgenml.search._shortfalls import Standing


def evidence_of(gain: Gain | None, standing: Standing, attributes: list[str]) -> Json:
    """As a model records it, with whether it has `improved`. There is no `gain` if time ran out before the test."""
    unmet = [bound for bound in standing.bounds if not standing.meets(bound)]
    missed = [str(bound) for bound in unmet if bound.metric not in FAIRNESS]
    caveats = ["it misses a bound on a gap"] * (len(missed) < len(unmet))
    if standing.below_floor and not any(bound.is_loss for bound in standing.bounds):  # which would say what is as good
        missed.append(f"the floor of {standing.floor:.3f} on MCC")
    evidence: Json = {"claims": None, "falls": [], "held_back": None}
    if gain:
        claims = sorted(gain.claims, key=lambda each: (not each["sure"], each["before"] - each["now"]))
        evidence |= gain._asdict() | {"claims": claims}
    evidence |= {"attributes": attributes, "missed": missed, "caveats": caveats}
    return evidence | {"improved": holds(evidence)}


def why_it_won(
    trials: pd.DataFrame, bounds: Sequence[Bound], finalists: Sequence[Candidate], chosen: Sequence[int]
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
    ranked = sorted(finalists, key=lambda each: each.solution.rank)
    numbers = dict(zip(trials["genome"], trials["trial"], strict=True))
    if ranked[1:] and numbers[ranked[0].trials[0].genome.key] == chosen[0]:
        lines.append(
            f"{len(ranked)} finalists were scored again on fresh folds. Trial {chosen[0]} came first, before trial "
            f"{numbers[ranked[1].trials[0].genome.key]}: {_lead(ranked[0], ranked[1])}."
        )
    elif chosen[0] == scored.index[scored["new_best"]][-1]:
        lines.append(
            f"Trial {chosen[0]} came first: by the bounds and their margins, the floor on MCC, and then the fitness."
        )
    else:
        lines.append(f"Trial {chosen[0]} stands in for the search's best; the warnings say why.")
    if leader["dropped_columns"]:
        lines.append(f"It does without {listing(leader['dropped_columns'], most=12)}.")
    if chosen[1:]:
        lines.append(
            f"It is averaged with trial(s) {listing(chosen[1:])}, which steadies it at no clear cost in fitness."
        )
    return lines


def _lead(first: Candidate, second: Candidate) -> str:
    ahead, behind = first.solution.rank, second.solution.rank
    if ahead.violation < behind.violation:
        return (
            "on those folds the other broke a bound or its margin"
            if not ahead.violation
            else "it came nearer to the bounds"
        )
    if ahead[:-1] < behind[:-1]:
        return "it came nearer to the floor on MCC"
    return (
        f"the fitness that the search steers by, in which lower is better and small groups count for less, was "
        f"{ahead.fitness:.4f} against {behind.fitness:.4f}"
    )
