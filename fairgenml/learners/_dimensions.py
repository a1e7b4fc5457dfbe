"""The two kinds of hyperparameter. A genome holds a number for each: a range's value or a choice's position."""

from __future__ import annotations

import math
import numbers
import random
from dataclasses import dataclass
from typing import Any

from fairgenml._errors import InputError


@dataclass(frozen=True)
class Range:
    """A numeric hyperparameter, in whole numbers if both ends are whole."""

    low: float
    high: float
    log: bool = False

    def draw(self) -> float:
        return self._at(random.random())

    def nudge(self, gene: float) -> float:
        span = self._warp(self.high) - self._warp(self.low) or 1.0
        return self._at((self._warp(gene) - self._warp(self.low)) / span + random.gauss(0, 0.2))

    def decode(self, gene: float) -> Any:
        return gene

    def encode(self, value: Any) -> float:
        return min(max(value, self.low), self.high)

    def _warp(self, value: float) -> float:
        return math.log(value) if self.log else value

    def _at(self, share: float) -> float:
        warped = self._warp(self.low) + share * (self._warp(self.high) - self._warp(self.low))
        value = math.exp(warped) if self.log else warped
        whole = isinstance(self.low, int) and isinstance(self.high, int)
        return self.encode(round(value) if whole else float(f"{value:.3g}"))


@dataclass(frozen=True)
class Choice:
    """A hyperparameter that takes one of a few values."""

    values: tuple[Any, ...]

    def draw(self) -> float:
        return random.randrange(len(self.values))

    def nudge(self, gene: float) -> float:
        return random.choice([position for position in range(len(self.values)) if position != gene] or [0])

    def decode(self, gene: float) -> Any:
        return self.values[int(gene)]

    def encode(self, value: Any) -> float:
        return self.values.index(value) if value in self.values else 0


Space = dict[str, Range | Choice]


def parse_dimension(name: str, given: Any) -> Range | Choice:
    if isinstance(given, list | range) and given:
        return Choice(tuple(given))
    if isinstance(given, tuple) and len(given) >= 2 and given[2:] in ((), ("log",)):
        ends, log = given[:2], len(given) == 3
        if all(isinstance(end, numbers.Real) for end in ends) and ends[0] <= ends[1] and (ends[0] > 0 or not log):
            kind = int if all(isinstance(end, numbers.Integral) for end in ends) else float
            return Range(kind(ends[0]), kind(ends[1]), log)
    raise InputError(
        f"The space of {name!r} is {given!r}. Give a list of choices, a range (low, high), "
        'or a range (low, high, "log") above 0.'
    )
