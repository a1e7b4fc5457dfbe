"""The Pareto front as users read it, with what each point changes in words; and the few that are the alternatives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairgenml._types import Json
from fairgenml.decision._front import front_among, front_unfairness, undominated
from fairgenml.decision._weights import Solution
from fairgenml.evaluation._group_model import GroupModel
from fairgenml.search._archive import Archive
from fairgenml.search._finalists import Final
from fairgenml.search._verdict import SAME_RATE, Verdict
from fairgenml.search._winner import Winner

_MOST_POINTS = 400  # a smooth curve in a plot; each also stores its genome in the model file
_ALTERNATIVES = 4  # inside the limit on performance, and as many beyond it
_APART = 0.001  # of AUC; points that are nearer to each other look the same
_REACH = 0.05  # of AUC below the model; a point beyond that is no alternative that anyone would weigh


class Front(NamedTuple):
    """The table, and what a `Record` keeps of it."""

    table: pd.DataFrame
    recipes: list[Json]  # for each point, what is needed to fit it again
    on_front: int
    alternatives: list[int]
    nearest: Json | None
    of_winner: int


class _Point(NamedTuple):
    """Some trials' average with some weights."""

    members: list[int]
    fits: int
    solution: Solution


def front_of(archive: Archive, final: Final, verdict: Verdict, group_model: GroupModel | None, improved: bool) -> Front:
    """If an alternative was found, the front keeps `max_loss`. The points beyond it then follow the front's own."""
    objective, pool = final.baseline.objective, _pool(archive, final, verdict)
    points = [each.solution.point for each in pool]
    whole = front_among(points, objective.without_losses(), _MOST_POINTS)
    on_front = (front_among(points, objective, _MOST_POINTS) if improved else whole) or [0]
    claim = None if improved else verdict.nearest
    nearest = [claim["point"]] if claim else []
    order = list(dict.fromkeys([*on_front, 0, *nearest, *whole]))
    rows, recipes = zip(*(_describe(pool[each], archive, final, group_model) for each in order), strict=True)
    table, marked = pd.DataFrame(rows), [order.index(each) for each in (0, *nearest)]
    inside = table["mcc"] >= objective.floor
    for bound in objective.losses:
        inside &= table[bound.subject].map(bound.holds)
    alike = table[(table["selection_rate"] - table["selection_rate"][marked[0]]).abs() < SAME_RATE]
    alike = alike[alike["auc_loss"] < table["auc_loss"][marked[0]] + _REACH]
    best = alike.index[undominated(alike["auc_loss"].to_numpy(), alike["unfairness"].to_numpy())]
    losses = table["auc_loss"]
    chosen = [each for side in (inside[best], ~inside[best]) for each in _spread(losses[best[side]])]
    chosen = [each for each in chosen if (losses[marked] - losses[each]).abs().min() >= _APART]
    alternatives = sorted({*chosen, *marked}, key=losses.__getitem__)
    claim = claim and claim | {"point": marked[1], **table.loc[marked[1], ["auc_loss", "changes"]]}
    return Front(table, list(recipes), len(on_front), alternatives, claim, marked[0])


def _spread(losses: pd.Series) -> list[int]:
    """The points nearest to even steps from the least loss to the greatest."""
    count = int(min(_ALTERNATIVES, 1 + np.ptp(losses) / _APART)) if len(losses) else 0
    return [int((losses - step).abs().idxmin()) for step in np.linspace(losses.min(), losses.max(), count)]


def _pool(archive: Archive, final: Final, verdict: Verdict) -> list[_Point]:
    """The winner's points, its own first; and the trials that select as many."""
    objective, rate = final.baseline.objective, verdict.front[0].point.metrics["selection_rate"]
    members, fits = archive.numbers(final.winner), final.fits(final.winner)
    return [_Point(members, fits, each) for each in verdict.front] + [
        _Point([number], 1, trial.solution)
        for number, trial in enumerate([] if final.learned else archive.trials)  # those learned from far fewer rows
        if trial.solution
        and (objective.rate is None or abs(trial.solution.point.metrics["selection_rate"] - rate) < SAME_RATE)
    ]


def _describe(found: _Point, archive: Archive, final: Final, group_model: GroupModel | None) -> tuple[Json, Json]:
    """Its row of the table, and its recipe."""
    (point, _, ratios), objective, problem = found.solution, final.baseline.objective, final.problem
    genomes = [archive.trials[number].genome for number in found.members]
    specs = [final.learned.spec] if final.learned else list(map(problem.space.decode, genomes))
    row = {"trial": found.members[0], "learner": genomes[0].learner} | point.summary() | point.metrics
    row |= {
        "unfairness": front_unfairness(point.metrics, objective),
        "auc_loss": objective.baseline["auc"] - point.metrics["auc"],
        **{name: ratio for name, ratio in ratios.items() if name.startswith("ratio[")},
        "constraints_met": all(bound.holds(point.metrics[bound.subject]) for bound in objective.all_bounds),
        "changes": Winner(problem.trainer, specs, [], point, group_model).changes(),
    }
    if genomes != [trial.genome for trial in final.winner.trials]:
        row["changes"] = f"another {genomes[0].learner} (trial {found.members[0]}); {row['changes']}"
    genome, *others = (each.to_json() for each in genomes)
    recipe = {"genome": genome, "others": others, "trials": found.members, "fits": found.fits}
    recipe |= {"params": specs[0].params} if final.learned else {}
    return row, recipe | {"unfairness": point.metrics["unfairness"]} | point.to_json()
