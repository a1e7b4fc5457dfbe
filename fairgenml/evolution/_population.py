"""Selection, breeding and restarts, on deap."""

from __future__ import annotations

import heapq
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from deap import algorithms, base, tools

from fairgenml.decision._ranking import UNRANKED, Rank
from fairgenml.evolution._genome import Genome, GenomeSpace

_GUIDING_LEADERS = 3  # the best so far, whatever their generation, that guided children vary
_REDRAWS = 30  # tries at a new, affordable genome; a small space may have none left
_RANDOM_LOCK = threading.Lock()


class Proposal(NamedTuple):
    """A genome to score, and where it came from."""

    genome: Genome
    origin: str  # as in `trials_`: "baseline", "start", "random", "bred", "guided", "front" and so on


class _Fitness(base.Fitness):
    """A rank as deap compares it: field by field, lower first."""

    weights = (-1.0,) * len(Rank._fields)


@dataclass
class _Individual:
    """A proposal as deap's operators take it."""

    proposal: Proposal
    fitness: _Fitness = field(default_factory=_Fitness)


class Population:
    """The genetic algorithm: `ask` it for a generation's new genomes, and `tell` it each one's rank, in turn.

    `founders` are genomes known to be good. They form the first generation, instead of starting points and chance.
    """

    def __init__(
        self,
        space: GenomeSpace,
        seed: int,
        affordable: Callable[[Genome], bool] = lambda genome: True,
        founders: Sequence[Genome] = (),
    ) -> None:
        self._space, self._settings, self._affordable = space, space.settings, affordable
        self._state = random.Random(seed).getstate()
        self._ranks: dict[Genome, Rank] = {}
        self._members: list[Proposal] = []
        self._founders = [Proposal(genome, "promoted") for genome in founders]
        self._best: Rank = UNRANKED
        self._stale = 0

    def tell(self, genome: Genome, rank: Rank | None) -> None:
        """A genome that was not fully scored has no rank."""
        self._ranks[genome] = UNRANKED if rank is None else rank

    def ask(self, front: Sequence[Genome] = (), weights: Sequence[float] | None = None) -> list[Proposal]:
        """Form the next generation, and return those of its genomes that have not been told.

        `weights` are the leader's, on the columns. Those that are low are tried as hard drops.
        """
        self._space = replace(self._space, weights=tuple(weights or ()))
        with self._own_random():
            self._members = self._next(front) if self._members else self._founders or self._first()
        new: dict[Genome, Proposal] = {}
        for member in self._members:
            if member.genome not in self._ranks:
                new.setdefault(member.genome, member)
        return list(new.values())

    @contextmanager
    def _own_random(self) -> Iterator[None]:
        """deap draws from the global generator, so lend it ours and put the caller's back."""
        with _RANDOM_LOCK:
            theirs = random.getstate()
            random.setstate(self._state)
            try:
                yield
            finally:
                self._state = random.getstate()
                random.setstate(theirs)

    def _first(self) -> list[Proposal]:
        """What has been told, the baseline's settings, each learner's starting points, hard drops, and then chance."""
        space, size = self._space, self._settings.population_size
        members = [Proposal(genome, "baseline") for genome in self._ranks if self._ranks[genome] < UNRANKED]
        theirs, usual = space.baseline_start(), space.starts(next(iter(space.learners)))[-1]
        members += [Proposal(theirs, "baseline_settings")] if theirs and theirs not in self._ranks else []
        spare = max(size - len(members) - len(space.learners), 0)
        for learner in space.learners:
            *others, best = space.starts(learner)
            others, spare = others[1 : 1 + spare], max(spare - len(others[1:]), 0)
            members += [Proposal(genome, "start") for genome in (best, *others) if genome not in self._ranks]
        members += self._without_low_columns(usual)
        return self._filled(members, (size + 1) // 2 if self._settings.guided_share else size)

    def _next(self, front: Sequence[Genome]) -> list[Proposal]:
        settings = self._settings
        ranked = sorted(dict(self._members).items(), key=lambda member: self._rank(member[0]))
        best = self._rank(ranked[0][0])
        self._stale, self._best = (0, best) if best < self._best else (self._stale + 1, self._best)
        members = [Proposal(*member) for member in ranked[: settings.elite_size]]
        if settings.restart_after is not None and self._stale >= settings.restart_after:
            self._stale = 0
            return self._filled(members, settings.population_size)
        members += self._without_low_columns(ranked[0][0])
        members += self._guided(int(settings.guided_share * settings.population_size))
        for _ in range(int(settings.front_share * settings.population_size) if front else 0):
            child = self._space.rescale(random.choice(front))
            if self._affordable(child):
                members.append(Proposal(child, "front"))
        members = members[: settings.population_size]
        return members + self._offspring(settings.population_size - len(members))

    def _offspring(self, count: int) -> list[Proposal]:
        individuals = [_Individual(member) for member in self._members]
        for individual in individuals:
            individual.fitness.values = self._rank(individual.proposal.genome)
        toolbox = base.Toolbox()
        toolbox.register("mate", self._mate)
        toolbox.register("mutate", self._mutate)
        parents = tools.selTournament(individuals, count, self._settings.tournament_size)
        children = algorithms.varAnd(parents, toolbox, self._settings.crossover_rate, self._settings.mutation_rate)
        return [child.proposal for child in children]

    def _mate(self, *parents: _Individual) -> list[_Individual]:
        children = self._space.cross(*(parent.proposal.genome for parent in parents))
        return [
            _Individual(Proposal(child, "bred")) if self._affordable(child) else parent
            for child, parent in zip(children, parents, strict=True)
        ]

    def _mutate(self, parent: _Individual) -> list[_Individual]:
        child = self._new(lambda: self._space.mutate(parent.proposal.genome))
        return [parent if child is None else _Individual(Proposal(child, "bred"))]

    def _guided(self, count: int) -> list[Proposal]:
        """Close variations of the best genomes, each in turn."""
        leaders = heapq.nsmallest(_GUIDING_LEADERS, self._ranks, key=self._rank)
        children = (self._new(partial(self._space.vary, parent)) for parent in islice(cycle(leaders), count))
        return [Proposal(child, "guided") for child in children if child is not None]

    def _without_low_columns(self, genome: Genome) -> list[Proposal]:
        return [Proposal(each, "columns") for each in self._space.hard_drops(genome) if each not in self._ranks]

    def _filled(self, members: list[Proposal], size: int) -> list[Proposal]:
        drawn = (self._new(self._space.draw) for _ in range(size - len(members)))
        return members + [Proposal(genome, "random") for genome in drawn if genome is not None]

    def _new(self, make: Callable[[], Genome]) -> Genome | None:
        attempts = (make() for _ in range(_REDRAWS))
        return next((genome for genome in attempts if genome not in self._ranks and self._affordable(genome)), None)

    def _rank(self, genome: Genome) -> Rank:
        return self._ranks.get(genome, UNRANKED)
