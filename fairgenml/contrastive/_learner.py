"""FairContrast as a learner that the genetic search can choose."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.contrastive._pairs import most_favoured
from fairgenml.contrastive._recipe import LOSSES, Recipe
from fairgenml.learners._base import Learner, Shape, TrainingSet
from fairgenml.learners._dimensions import Choice, Range, Space
from fairgenml.learners.fitted._arrays import FittedNetwork
from fairgenml.learners.fitted._base import FittedLearner

_BATCH_SIZE = 128  # small, since the contrastive loss compares every pair of rows in a batch


class FairContrast(Learner):
    """The contrastive neural classifier, with the hyperparameters that the search may tune."""

    name = "faircontrast"
    extra = "torch"
    slow_imports = ("fairgenml.contrastive._training",)
    always_slow = uses_groups = True
    obeys_monotone = takes_weights = False
    preprocessing = ("imputer", "encoder")  # its ramps do the scaling

    def space(self, shape: Shape) -> Space:
        return {
            "loss": Choice(LOSSES),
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
        from fairgenml.contrastive._training import Examples, train

        data, (preparation, dense, y) = training.table.data, training.prepare()
        group, favoured = data.groups.of_rows(), data.y == data.labels.favours_positive
        recipe = Recipe(
            **{name: params[name] for name in ("loss", "weight", "partner_share", "learning_rate")},
            temperature=1.0,
            hidden_layer_sizes=(params["width"], params["width"] // 2),
            batch_size=_BATCH_SIZE,
            max_epochs=params["epochs"],
            patience=None,  # the folds judge the number of epochs
        )
        # An instance mask changes the groups' rates, but not who is privileged.
        privileged = most_favoured(group[training.offered], favoured[training.offered])
        rows = Examples(dense, y.astype(bool), group[training.rows], favoured[training.rows])
        network, _ = train(rows, privileged, recipe, training.seed, check_deadline=training.check_deadline)
        return FittedNetwork(network, preparation)
