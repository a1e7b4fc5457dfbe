"""Genomes, and how to draw, cross and mutate them. All draws come from `random`, as deap's do."""

from __future__ import annotations

import hashlib
import json
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from deap import tools

from fairgenml._settings import Evolution
from fairgenml._types import Array, Json
from fairgenml.data._preparation import CHOICES
from fairgenml.decision._weights import LOW_WEIGHT
from fairgenml.evaluation._trainer import Bits, KeepRates, PipelineSpec
from fairgenml.learners._additive import Additive
from fairgenml.learners._base import Learner, Range, Shape, Space

_MOST_CHANGED = 0.1  # the share of a mask that one mutation may touch, as in Simões and Correia
_SWITCH_OFF = 0.1  # the chance that mutating a mask switches it off; rare, since it discards what was learned
_HARD_DROPS = 2  # so many columns of low weight are dropped, each alone and with those before it
_LEAST_ODDS = 0.1  # of being dropped by mutation, for a column of weight 1, against 1.1 for one of weight 0
_LEAST_SHARE = 0.2  # of the rows, when every cell is thinned alike; thinning saves time, but closes no gap


@dataclass(frozen=True)
class Genome:
    """One candidate pipeline: a learner, its hyperparameters and preprocessing, and two masks.

    A mask of None is switched off: it keeps everything.
    """

    learner: str
    params: tuple[tuple[str, float], ...]
    preprocessing: tuple[tuple[str, str], ...]
    features: Bits | None = None
    instances: KeepRates | Bits | None = None

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()[:24]

    def __deepcopy__(self, memo: object) -> Genome:
        return self  # deap copies every parent, and a genome never changes

    def to_json(self) -> Json:
        return {
            "learner": self.learner,
            "params": dict(self.params),
            "preprocessing": dict(self.preprocessing),
            "features": self.features and asdict(self.features),
            "instances": self.instances and asdict(self.instances),
        }

    @classmethod
    def from_json(cls, data: Json) -> Genome:
        instances = data["instances"]
        if instances and "tilts" in instances:
            instances = KeepRates(**instances | {"tilts": tuple(instances["tilts"])})
        elif instances:
            instances = Bits(**instances)
        features = data["features"] and Bits(**data["features"])
        return cls(
            data["learner"], tuple(data["params"].items()), tuple(data["preprocessing"].items()), features, instances
        )


@dataclass(frozen=True)
class GenomeSpace:
    """All possible genomes for one table and one set of learners, with the genetic operators on them."""

    learners: dict[str, Learner]
    shape: Shape  # of a training fold
    n_rows: int
    n_levels: int
    preprocessing: tuple[str, ...]  # the choices that matter for this data
    settings: Evolution
    baseline_settings: tuple[str, Json] | None = None  # the family of the user's baseline, and its hyperparameters
    weights: tuple[float, ...] = ()  # the leader's, for each column; empty where all are 1

    @cached_property
    def spaces(self) -> dict[str, Space]:
        return {name: learner.space(self.shape) for name, learner in self.learners.items()}

    @property
    def shifts(self) -> bool:
        """Whether a genome's decision rule may have a shift. Its trees would make a scorecard unreadable."""
        by_group = self.settings.instance_selection == "cells" and self.settings.tune_threshold
        return by_group and list(self.learners) != [Additive.name]

    @property
    def weighs_columns(self) -> bool:
        return self.selects_features and self.settings.weigh_columns and self.settings.tune_threshold

    @property
    def neutral_rates(self) -> KeepRates:
        return KeepRates(1.0, 0.0, (0.0,) * self.n_levels if self.settings.instance_selection == "cells" else (), 0)

    def starts(self, learner: str) -> list[Genome]:
        preprocessing = tuple((choice, CHOICES[choice][0]) for choice in self._choices(learner))
        space = self.spaces[learner]
        return [
            Genome(learner, tuple((name, space[name].encode(start[name])) for name in space), preprocessing)
            for start in self.learners[learner].starts(self.shape)
        ]

    def baseline_start(self) -> Genome | None:
        """With the settings of the user's baseline."""
        if self.baseline_settings is None:
            return None
        learner, theirs = self.baseline_settings
        start, space = self.starts(learner)[0], self.spaces[learner]
        genes = ((name, space[name].encode(theirs[name]) if name in theirs else gene) for name, gene in start.params)
        return replace(start, params=tuple(genes))

    def hard_drops(self, genome: Genome) -> list[Genome]:
        """Without the columns of lowest weight. Only a refit unreads a column, and it may do better than a weight."""
        low = [
            each for each in np.argsort(self.weights, kind="stable")[:_HARD_DROPS] if self.weights[each] < LOW_WEIGHT
        ]
        kept = np.ones(self.shape.columns, bool) if genome.features is None else genome.features.unpack()
        drops = [drop for count in range(len(low)) for drop in (low[count], low[: count + 1])]
        masks = dict.fromkeys(as_gene(kept & ~np.isin(np.arange(len(kept)), drop)) for drop in drops)
        return [replace(genome, features=mask) for mask in masks if mask]

    def style(self, genome: Genome) -> tuple[Any, ...]:
        """Genomes of one style make much the same errors."""
        return genome.learner, *(dict(genome.params)[name] for name in self.learners[genome.learner].styles)

    def params(self, genome: Genome) -> Json:
        return {name: self.spaces[genome.learner][name].decode(gene) for name, gene in genome.params}

    def decode(self, genome: Genome) -> PipelineSpec:
        return PipelineSpec(
            genome.learner, self.params(genome), dict(genome.preprocessing), genome.features, genome.instances
        )

    def cost(self, genome: Genome) -> float | None:
        kept = 1.0 if genome.features is None else genome.features.unpack().mean()
        share = genome.instances.share if isinstance(genome.instances, KeepRates) else 1.0
        columns = max(round(self.shape.columns * kept), 1)
        width = max(round(self.shape.width * kept), 1) if ("encoder", "onehot") in genome.preprocessing else columns
        return self.learners[genome.learner].cost(
            self.params(genome), Shape(int(self.shape.rows * share), columns, width)
        )

    def draw(self) -> Genome:
        """Half keep all columns, since dropping some costs signal. Without a shift, most need an instance mask."""
        masked = 0.3 if self.shifts else 0.85
        learner = random.choice(list(self.learners))
        features = None
        if self.selects_features and random.random() < 0.5:
            chance, kept = _numpy_generator().random(self.shape.columns), random.uniform(0.6, 1)
            features = as_gene(
                chance < (kept if self._odds is None else 1 - (1 - kept) * self._odds / self._odds.mean())
            )
        return Genome(
            learner,
            tuple((name, dimension.draw()) for name, dimension in self.spaces[learner].items()),
            tuple((choice, random.choice(CHOICES[choice])) for choice in self._choices(learner)),
            features,
            self._draw_instances() if self.settings.instance_selection and random.random() < masked else None,
        )

    def cross(self, first: Genome, second: Genome) -> tuple[Genome, Genome]:
        """Uniform over genes, and one-point inside a mask. Hyperparameters mix only within one learner."""
        features = _cross_masks(first.features, second.features)
        instances = _cross_masks(first.instances, second.instances)
        if first.learner == second.learner:
            params = tools.cxUniform(list(first.params), list(second.params), 0.5)
            steps = tools.cxUniform(list(first.preprocessing), list(second.preprocessing), 0.5)
            models = [Genome(first.learner, tuple(params[child]), tuple(steps[child])) for child in (0, 1)]
        else:
            models = random.sample([first, second], 2)
        one, other = (replace(models[child], features=features[child], instances=instances[child]) for child in (0, 1))
        return one, other

    def mutate(self, genome: Genome) -> Genome:
        """Change one gene. A new learner is the rarest change, because it starts its hyperparameters afresh."""
        options: list[tuple[Any, float, Callable[[Genome], Genome]]] = [
            (self.settings.instance_selection, 0.15 if self.shifts else 0.3, self._mutate_instances),
            (self.selects_features, 0.25, self._mutate_features),
            (genome.params, 0.35, self._mutate_param),
            (genome.preprocessing, 0.1, self._mutate_preprocessing),
            (len(self.learners) > 1, 0.05, self._mutate_learner),
        ]
        possible = {change: weight for applies, weight, change in options if applies}
        return random.choices(list(possible), list(possible.values()))[0](genome) if possible else genome

    def vary(self, genome: Genome) -> Genome:
        """A close variation: one mutation, and a nudge to about a third of the numeric hyperparameters."""
        child = self.mutate(genome)
        space = self.spaces[child.learner]
        nudged = [name for name in space if isinstance(space[name], Range) and random.random() < 1 / 3]
        params = {name: space[name].nudge(gene) if name in nudged else gene for name, gene in child.params}
        return replace(child, params=tuple(params.items()))

    def rescale(self, genome: Genome) -> Genome:
        """Weaken or strengthen all keep-rates at once, which moves a genome along the Pareto front."""
        rates = genome.instances
        if not isinstance(rates, KeepRates) or not any(rates.tilts):
            return self.mutate(genome)
        return replace(genome, instances=rates.tilted(np.array([0.0, *rates.tilts]) * random.uniform(-0.8, 0.6)))

    @property
    def selects_features(self) -> bool:
        return self.settings.feature_selection and self.shape.columns > 1

    @cached_property
    def _odds(self) -> Array | None:
        """Of each column's being the one to drop."""
        return 1 + _LEAST_ODDS - np.array(self.weights) if self.weights else None

    def _choices(self, learner: str) -> list[str]:
        return [choice for choice in self.learners[learner].preprocessing if choice in self.preprocessing]

    def _draw_instances(self) -> KeepRates | Bits | None:
        generator = _numpy_generator()
        if self.settings.instance_selection == "rows":
            return as_gene(generator.random(self.n_rows) < random.uniform(0.3, 1))
        share = 1.0 if random.random() < 0.7 else round(random.uniform(0.4, 1), 2)
        rates = replace(self.neutral_rates, share=share, seed=random.randrange(4))
        return rates.tilted(generator.normal(0, random.uniform(0.1, 1.0), 1 + len(rates.tilts)))

    def _mutate_instances(self, genome: Genome) -> Genome:
        if genome.instances is not None and random.random() < _SWITCH_OFF:
            return replace(genome, instances=None)
        if self.settings.instance_selection == "rows":
            return replace(genome, instances=_mutate_bits(genome.instances, self.n_rows))
        rates = genome.instances if isinstance(genome.instances, KeepRates) else self.neutral_rates
        # Mostly move the tilts, which close gaps, and in steps of about 0.4 in log-odds: a third of one label's rows.
        step, chance = np.zeros(1 + len(rates.tilts)), random.random()
        if chance < 0.1:
            share = np.clip(rates.share + random.uniform(-_MOST_CHANGED, _MOST_CHANGED), _LEAST_SHARE, 1)
            rates = replace(rates, share=round(float(share), 2))
        elif chance < 0.2 and genome.instances is not None:
            rates = replace(rates, seed=random.randrange(2**16))
        elif chance < 0.45 or not rates.tilts:
            step[0] = random.gauss(0, 0.4)
        else:
            changed = random.randint(1, max(1, int(_MOST_CHANGED * len(rates.tilts))))
            for position in random.sample(range(1, len(step)), changed):
                step[position] = random.gauss(0, 0.35)
        return replace(genome, instances=rates.tilted(step))

    def _mutate_features(self, genome: Genome) -> Genome:
        if genome.features is not None and random.random() < _SWITCH_OFF:
            return replace(genome, features=None)
        return replace(genome, features=_mutate_bits(genome.features, self.shape.columns, self._odds))

    def _mutate_param(self, genome: Genome) -> Genome:
        name, gene = random.choice(genome.params)
        params = dict(genome.params) | {name: self.spaces[genome.learner][name].nudge(gene)}
        return replace(genome, params=tuple(params.items()))

    def _mutate_preprocessing(self, genome: Genome) -> Genome:
        choice, old = random.choice(genome.preprocessing)
        steps = dict(genome.preprocessing) | {choice: random.choice([new for new in CHOICES[choice] if new != old])}
        return replace(genome, preprocessing=tuple(steps.items()))

    def _mutate_learner(self, genome: Genome) -> Genome:
        start = self.starts(random.choice([name for name in self.learners if name != genome.learner]))[-1]
        return replace(start, features=genome.features, instances=genome.instances)


def as_gene(mask: Array) -> Bits | None:
    """A mask that keeps everything is the same genome as none, and one that keeps nothing is of no use."""
    return Bits.of(mask) if 0 < mask.sum() < len(mask) else None


def _mutate_bits(gene: KeepRates | Bits | None, length: int, odds: Array | None = None) -> Bits | None:
    """Swap, add or drop up to a tenth of the bits. One with high `odds` is dropped sooner, and added later."""
    mask = gene.unpack() if isinstance(gene, Bits) else np.ones(length, bool)
    kept, dropped = np.flatnonzero(mask), np.flatnonzero(~mask)
    move = random.choice(("swap", "add", "drop")) if len(dropped) else "drop"
    count, generator = random.randint(1, max(1, int(_MOST_CHANGED * length))), _numpy_generator()

    def shuffled(bits: Array, power: int) -> Array:
        if odds is None:
            return generator.permutation(bits)
        return bits[np.argsort(generator.exponential(size=len(bits)) / odds[bits] ** power)]

    if move == "swap":
        count = min(count, len(kept), len(dropped))
    if move != "drop":
        mask[shuffled(dropped, -1)[:count]] = True
    if move != "add":
        mask[shuffled(kept, 1)[: min(count, mask.sum() - 1)]] = False
    return as_gene(mask)


def _cross_masks(first: Any, second: Any) -> list[Any]:
    if first is None or second is None or first == second or random.random() < 0.5:
        return random.sample([first, second], 2)
    if isinstance(first, Bits):
        halves = tools.cxOnePoint(bytearray(first.unpack()), bytearray(second.unpack()))
        return [as_gene(np.frombuffer(half, bool)) for half in halves]
    halves = tools.cxOnePoint(*([rates.share, rates.offset, *rates.tilts, rates.seed] for rates in (first, second)))
    return [KeepRates(share, offset, tuple(tilts), seed) for share, offset, *tilts, seed in halves]


def _numpy_generator() -> np.random.Generator:
    return np.random.default_rng(random.getrandbits(64))
