"""A trained multilayer perceptron as plain arrays, which predict and are stored without PyTorch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fairgenml._types import Array, Json
from fairgenml.data._percentiles import blurred

_MOST_STEPS = 12  # between one column's knots of one kind; more would fit noise
_RAMP_BUDGET = 2_000  # for all columns together, so that a wide table does not make a huge first layer
_ROWS_A_BATCH = 8_192  # bounds the memory of the ramps in prediction


@dataclass(frozen=True)
class Ramps:
    """Each column as ramps that rise from 0 to 1 between neighbouring knots (Gorishniy et al., 2022).

    A network learns a skewed column, or one with sharp steps, far better from these than from one scaled number.
    """

    columns: Array
    starts: Array
    widths: Array

    @classmethod
    def learn(cls, dense: Array) -> Ramps:
        """Knots are quantiles of the rows, and of the distinct values, which a column of mostly zeros needs."""
        shares = np.linspace(0, 1, 1 + int(np.clip(_RAMP_BUDGET // (2 * dense.shape[1]), 1, _MOST_STEPS)))
        knots = [
            np.unique([np.quantile(each, shares, method="nearest") for each in (values, np.unique(values))])
            for values in map(blurred, np.sort(dense, axis=0).T)
        ]
        return cls(
            np.repeat(np.arange(len(knots)), [len(each) - 1 for each in knots]),
            np.concatenate([each[:-1] for each in knots]),
            np.concatenate([np.diff(each) for each in knots]),
        )

    def apply(self, dense: Array) -> Array:
        return np.ascontiguousarray(((dense[:, self.columns] - self.starts) / self.widths).clip(0, 1), np.float32)


@dataclass(frozen=True)
class Network:
    """A multilayer perceptron with ReLUs. The last layer is the head, and those before it are the encoder."""

    ramps: Ramps
    layers: list[tuple[Array, Array]]  # weights, inputs by outputs, and biases

    def represent(self, dense: Array) -> Array:
        return self._through(self.layers[:-1], dense)

    def probability(self, dense: Array) -> Array:
        return expit(self._through(self.layers, dense)[:, 0].astype(float))

    def to_json(self) -> Json:
        return {
            "ramps": {name: getattr(self.ramps, name).tolist() for name in ("columns", "starts", "widths")},
            "layers": [{"weights": weights.tolist(), "biases": biases.tolist()} for weights, biases in self.layers],
        }

    @classmethod
    def from_json(cls, data: Json) -> Network:
        ramps = data["ramps"]
        return cls(
            Ramps(
                np.array(ramps["columns"], int), *(np.array(ramps[each], np.float32) for each in ("starts", "widths"))
            ),
            [(np.array(each["weights"], np.float32), np.array(each["biases"], np.float32)) for each in data["layers"]],
        )

    def _through(self, layers: list[tuple[Array, Array]], dense: Array) -> Array:
        """In double precision and then rounded, because a matrix product's last digits depend on the batch."""
        outputs = np.empty((len(dense), len(layers[-1][1])), np.float32)
        for start in range(0, len(dense), _ROWS_A_BATCH):
            values = self.ramps.apply(dense[start : start + _ROWS_A_BATCH]).astype(float)
            for depth, (weights, biases) in enumerate(layers):
                values = (np.maximum(values, 0) if depth else values) @ weights + biases
            outputs[start : start + _ROWS_A_BATCH] = values
        return outputs
