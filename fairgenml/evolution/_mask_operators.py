"""How masks are drawn, mutated and crossed. All draws come from `random`, as deap's do."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
from deap import tools

from fairgenml._types import Array
from fairgenml.evaluation._masks import Bits, KeepRates

MOST_CHANGED = 0.1  # the share of a mask that one mutation may touch, as in Simões and Correia


def numpy_generator() -> np.random.Generator:
    return np.random.default_rng(random.getrandbits(64))


def as_gene(mask: Array) -> Bits | None:
    """A mask that keeps everything is the same genome as none, and one that keeps nothing is of no use."""
    return Bits.of(mask) if 0 < mask.sum() < len(mask) else None


def mutate_bits(gene: KeepRates | Bits | None, length: int, odds: Array | None = None) -> Bits | None:
    """Swap, add or drop up to a tenth of the bits. One with high `odds` is dropped sooner, and added later."""
    mask = gene.unpack() if isinstance(gene, Bits) else np.ones(length, bool)
    kept, dropped = np.flatnonzero(mask), np.flatnonzero(~mask)
    move = random.choice(("swap", "add", "drop")) if len(dropped) else "drop"
    count, generator = random.randint(1, max(1, int(MOST_CHANGED * length))), numpy_generator()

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


def cross_masks(first: Any, second: Any) -> list[Any]:
    if first is None or second is None or first == second or random.random() < 0.5:
        return random.sample([first, second], 2)
    if isinstance(first, Bits):
        halves = tools.cxOnePoint(bytearray(first.unpack()), bytearray(second.unpack()))
        return [as_gene(np.frombuffer(half, bool)) for half in halves]
    halves = tools.cxOnePoint(*([rates.share, rates.offset, *rates.tilts, rates.seed] for rates in (first, second)))
    return [KeepRates(share, offset, tuple(tilts), seed) for share, offset, *tilts, seed in halves]
