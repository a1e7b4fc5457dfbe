"""FairContrast's neural network. It predicts and is stored as plain arrays; only training needs PyTorch."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit

from fairgenml._errors import InputError, check_number, nearest
from fairgenml._types import Array, Json
from fairgenml.data._distributions import blurred
from fairgenml.learners._base import Choice, FittedLearner, Learner, Range, Shape, Space, TrainingSet

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_LOSSES = ("supervised", "self_supervised", "none")
_BATCH_SIZE = 128  # small, since the contrastive loss compares every pair of rows in a batch
_MOST_STEPS = 12  # between one column's knots of one kind; more would fit noise
_RAMP_BUDGET = 2_000  # for all columns together, so that a wide table does not make a huge first layer
_ROWS_A_BATCH = 8_192  # bounds the memory of the ramps in prediction


class FairContrast(Learner):
    """The contrastive neural classifier, with the hyperparameters that the search may tune."""

    name = "faircontrast"
    extra = "torch"
    slow_imports = ("fairgenml.learners._faircontrast_training",)
    always_slow = uses_groups = True
    preprocessing = ("imputer", "encoder")  # its ramps do the scaling

    def space(self, shape: Shape) -> Space:
        return {
            "loss": Choice(_LOSSES),
            "weight": Range(0.5, 20.0, log=True),
            "partner_share": Range(0.0, 0.8),
            "width": Range(16, 128, log=True),
            "learning_rate": Range(0.0005, 0.01, log=True),
            "epochs": Range(2, 100, log=True),
        }

    def starts(self, shape: Shape) -> list[Json]:
        """The baseline must be unmitigated, so the first is a plain network."""
        epochs = int(np.clip(100_000 // shape.rows, 3, 20))
        usual = {"weight": 2.0, "partner_share": 0.3, "width": 64, "learning_rate": 0.003, "epochs": epochs}
        return [{"loss": "none", **usual}, {"loss": "supervised", **usual}]

    def cost(self, params: Json, shape: Shape) -> float:
        step = 3e-4 + 6e-9 * params["width"] * (shape.width + 10 * shape.columns)
        return params["epochs"] * (1 + shape.rows / _BATCH_SIZE) * step * (1 if params["loss"] == "none" else 2)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        from fairgenml.learners._faircontrast_training import Examples, most_favoured, train

        data, (preparation, dense, y) = training.table.data, training.prepare()
        group, favoured = data.groups.of_rows(), data.y == data.labels.favours_positive
        recipe = Recipe(
            loss=params["loss"],
            weight=params["weight"],
            temperature=1.0,
            partner_share=params["partner_share"],
            hidden_layer_sizes=(params["width"], params["width"] // 2),
            learning_rate=params["learning_rate"],
            batch_size=_BATCH_SIZE,
            max_epochs=params["epochs"],
            patience=None,  # the folds judge the number of epochs
        )
        # An instance mask changes the groups' rates, but not who is privileged.
        privileged = most_favoured(group[training.offered], favoured[training.offered])
        rows = Examples(dense, y.astype(bool), group[training.rows], favoured[training.rows])
        network, _ = train(rows, privileged, recipe, training.seed, check_deadline=training.check_deadline)
        return FittedNetwork(network, preparation)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The hyperparameters of one training run. `FairContrastClassifier` documents each."""

    loss: str
    weight: float
    temperature: float
    partner_share: float
    hidden_layer_sizes: Sequence[int]
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int | None

    def __post_init__(self) -> None:
        if self.loss not in _LOSSES:
            raise InputError(f"loss is {self.loss!r}, which is not one of the three. {nearest(self.loss, _LOSSES)}")
        for name in ("weight", "temperature", "learning_rate"):
            check_number(name, getattr(self, name), 1e-9)
        check_number("partner_share", self.partner_share, 0, 1)
        check_number("batch_size", self.batch_size, 2, whole=True)
        check_number("max_epochs", self.max_epochs, 1, whole=True)
        if self.patience is not None:
            check_number("patience", self.patience, 1, whole=True)
        if not isinstance(self.hidden_layer_sizes, list | tuple) or not self.hidden_layer_sizes:
            raise InputError(
                f"hidden_layer_sizes must list widths, as in (64, 32), not be {self.hidden_layer_sizes!r}."
            )
        for width in self.hidden_layer_sizes:
            check_number("Each of hidden_layer_sizes", width, 1, whole=True)

    @property
    def pairs(self) -> bool:
        return self.loss != "none"


class Ramps(NamedTuple):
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


class Network(NamedTuple):
    """A multilayer perceptron with ReLUs. The last layer is the head, and those before it are the encoder."""

    ramps: Ramps
    layers: list[tuple[Array, Array]]  # weights, inputs by outputs, and biases


class FittedNetwork(FittedLearner):
    """A `Network`, stored as JSON."""

    kind = "mlp"

    def represent(self, matrix: Array) -> Array:
        """The encoder's last layer, for each row of an encoded matrix."""
        return self._through(self.estimator.layers[:-1], self._prepare(matrix))

    def dump(self) -> bytes:
        ramps = {name: part.tolist() for name, part in self.estimator.ramps._asdict().items()}
        layers = [{"weights": weights.tolist(), "biases": biases.tolist()} for weights, biases in self.estimator.layers]
        return json.dumps({"ramps": ramps, "layers": layers}).encode()

    @staticmethod
    def parse(content: bytes) -> Network:
        stored = json.loads(content)
        starts, widths = (np.array(stored["ramps"][name], np.float32) for name in ("starts", "widths"))
        return Network(
            Ramps(np.array(stored["ramps"]["columns"], int), starts, widths),
            [(np.array(one["weights"], np.float32), np.array(one["biases"], np.float32)) for one in stored["layers"]],
        )

    def _predict(self, prepared: Array) -> Array:
        return expit(self._through(self.estimator.layers, prepared)[:, 0].astype(float))

    def _through(self, layers: list[tuple[Array, Array]], dense: Array) -> Array:
        """In double precision and then rounded, because a matrix product's last digits depend on the batch."""
        outputs = np.empty((len(dense), len(layers[-1][1])), np.float32)
        for start in range(0, len(dense), _ROWS_A_BATCH):
            values = self.estimator.ramps.apply(dense[start : start + _ROWS_A_BATCH]).astype(float)
            for depth, (weights, biases) in enumerate(layers):
                values = (np.maximum(values, 0) if depth else values) @ weights + biases
            outputs[start : start + _ROWS_A_BATCH] = values
        return outputs

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        ramps = self.estimator.ramps
        values = graph.clip((graph.columns(prepared, ramps.columns) - ramps.starts) / ramps.widths, 0, 1)
        for depth, (weights, biases) in enumerate(self.estimator.layers):
            values = (graph.add("Max", values, 0.0) if depth else values) @ weights + biases
        return graph.expit(values)
