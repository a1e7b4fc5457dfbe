"""LightGBM's gradient-boosted trees, the default learner."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from fairgenml._errors import require_openmp
from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import Choice, EncodedTable, FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._leaf_masks import LeafMasks
from fairgenml.learners._log_odds import Contributions
from fairgenml.learners._trees import LeafParts, Tree, lightgbm_blocks

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_WIDE = 100  # beyond this many columns, each tree of a starting point sees only this many
_FEW_COLUMNS = 0.6  # a share; up to it, histograms are built faster by column, which skips those that a tree leaves out
_WATCHED, _PATIENCE = 10, 15  # early stopping watches one training row in ten, and waits so many trees for a gain
_FEWEST_WATCHED = 10  # of each label
_MOST_GROWN_LEAVES = 64  # larger trees would predict several times more slowly
_OUR_SETTINGS = ("n_estimators", "categories", "early_stopping", "monotone_alone")  # which LightGBM does not know
_FROM_HISTOGRAM_BOOSTING = {  # scikit-learn's names, and LightGBM's for the same
    "max_iter": "n_estimators",
    "max_leaf_nodes": "num_leaves",
    "min_samples_leaf": "min_child_samples",
    "l2_regularization": "reg_lambda",
    "max_features": "colsample_bytree",
}
_ROWS_FOR_THREADS = 32  # on fewer, waking the other threads takes longer than the work
_ROWS_FOR_MASKS = 30_000  # on fewer, making the masks takes longer than they save
_MASKS: WeakKeyDictionary[Any, LeafMasks | None] = WeakKeyDictionary()  # by booster, and so in no pickle


class LightGBM(Learner):
    """It takes categories and missing values as they are."""

    name = "lightgbm"
    preprocessing = ()
    styles: tuple[str, ...] = ("categories", "extra_trees", "early_stopping")
    slow_imports = ("lightgbm",)
    baseline_classes: tuple[str, ...] = ("LGBMClassifier", "HistGradientBoostingClassifier")
    obeys_monotone = takes_weights = True

    def space(self, shape: Shape) -> Space:
        space: Space = {
            "n_estimators": Range(20, 800, log=True),
            "learning_rate": Range(0.02, 0.4, log=True),
            "num_leaves": Range(3, int(np.clip(shape.rows // 100, 31, 255)), log=True),
            "min_child_samples": Range(FEWEST_PEOPLE, int(np.clip(shape.rows // 20, 20, 300)), log=True),
            "colsample_bytree": Range(min(0.3, column_share(shape) / 2), 1.0),
            "reg_lambda": Range(0.001, 100.0, log=True),
            "cat_smooth": Range(1.0, 200.0, log=True),
            "max_cat_threshold": Range(8, 256, log=True),
            "categories": Choice(("partition", "one_against_rest")),  # how a split divides them
            "extra_trees": Choice((False, True)),
            "early_stopping": Choice((False, True)),
        }
        return space | {"monotone_alone": Choice((False, True))} if shape.monotone else space

    def starts(self, shape: Shape) -> list[Json]:
        defaults: Json = {
            "n_estimators": 100,
            "learning_rate": 0.1,
            "num_leaves": 31,
            "min_child_samples": int(np.clip(shape.rows // 15, FEWEST_PEOPLE, 20)),
            "colsample_bytree": column_share(shape),
            "reg_lambda": 0.001,
            "cat_smooth": 10.0,
            "max_cat_threshold": 32,
            "categories": "partition",
            "extra_trees": False,
            "early_stopping": False,
        } | ({"monotone_alone": False} if shape.monotone else {})
        leaves, rate = int(np.clip(math.sqrt(shape.rows) / 10, 4, 31)), min(0.023 * shape.rows ** (1 / 6), 0.2)
        steady = defaults | {
            "num_leaves": leaves,
            "learning_rate": round(rate, 2),
            "colsample_bytree": min(0.5, column_share(shape)),
            "reg_lambda": 1.0,
            "max_cat_threshold": 128,
        }
        # These err in different ways, so an average of two or three does better than any one.
        trees, wider = int(np.clip(2 * math.sqrt(shape.rows), 50, 200)), min(2 * leaves, 32)
        one_hot = {"categories": "one_against_rest", "colsample_bytree": min(0.35, column_share(shape))}
        one_hot |= {"n_estimators": trees, "num_leaves": wider, "learning_rate": round(0.7 * rate, 2)}
        randomised = {"extra_trees": True, "colsample_bytree": min(0.8, column_share(shape)), "cat_smooth": 5.0}
        randomised |= {"n_estimators": trees, "num_leaves": wider, "learning_rate": round(0.7 * rate, 2)}
        deep = {"n_estimators": trees, "num_leaves": 63, "learning_rate": round(rate / 3, 2), "early_stopping": True}
        deep |= {"colsample_bytree": min(0.7, column_share(shape))}
        stopped = {"early_stopping": True, "n_estimators": 200, "learning_rate": round(0.7 * rate, 2)}
        alone = steady | ({"monotone_alone": True} if shape.monotone else {})
        small_leaves = alone | {"min_child_samples": min(10, defaults["min_child_samples"])}
        return [defaults, small_leaves | one_hot, small_leaves | randomised, steady | stopped, alone | deep, alone]

    def cost(self, params: Json, shape: Shape) -> float:
        leaves = min(params["num_leaves"], max(shape.rows / params["min_child_samples"], 2))
        return boosting_cost(params["n_estimators"], leaves, shape.rows, shape.columns * params["colsample_bytree"])

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        import lightgbm

        table, fixed = training.table, _fixed_settings(training)
        # Binning is shared by every fold and genome. It reads no label, and `subset` passes on only its rows' labels.
        if "binned" not in table.cache:
            table.cache["binned"] = lightgbm.Dataset(
                table.matrix,
                table.data.y,
                weight=table.data.weights if table.data.weighted else None,
                categorical_feature=np.flatnonzero(table.categories).tolist(),
                params=fixed,
            ).construct()
        binned, rows, watched = table.cache["binned"], training.rows, None
        if params.get("early_stopping"):
            rows, watched = _set_aside(rows, table.data.y)
        settings = fixed | _tuned_settings(params, table) | {"metric": "None" if watched is None else "binary"}
        booster = lightgbm.Booster(settings, binned.subset(rows))
        if watched is not None:
            booster.add_valid(binned.subset(watched), "watched")
        best, least_loss = 0, math.inf
        for trees in range(1, params["n_estimators"] + 1):
            training.check_deadline()
            booster.update()
            if watched is None:
                best = trees
            elif (loss := booster.eval_valid()[0][2]) < least_loss:
                best, least_loss = trees, loss
            elif trees - best >= _PATIENCE:
                break
        for _ in range(booster.current_iteration() - best):
            booster.rollback_one_iter()
        return FittedLightGBM(booster.free_dataset())

    def grown(self, params: Json, factor: float) -> Json:
        leaves = max(min(round(params["num_leaves"] * factor**0.1), _MOST_GROWN_LEAVES), params["num_leaves"])
        return params | {"num_leaves": leaves, "n_estimators": round(params["n_estimators"] * factor**0.25)}

    def adopted(self, settings: Json, shape: Shape) -> Json:
        settings = {_FROM_HISTOGRAM_BOOSTING.get(name, name): value for name, value in settings.items()}
        if settings.get("max_depth", 0) > 0:
            settings["num_leaves"] = min(settings.get("num_leaves", math.inf), 2 ** settings["max_depth"])
        return settings

    def has_parts(self, params: Json, monotone: bool) -> bool:
        """Unequal weights within one tree could turn a monotone column round, unless it has its trees to itself."""
        return not monotone or params["monotone_alone"]


def column_share(shape: Shape) -> float:
    """The share of the columns that each tree of a starting point sees."""
    return round(min(1.0, _WIDE / shape.columns), 3)


def boosting_cost(trees: int, leaves: float, rows: int, columns_a_tree: float) -> float:
    return trees * (rows * (3e-8 + 9e-10 * columns_a_tree * math.log2(leaves)) + 6e-7 * leaves * columns_a_tree + 4e-5)


def _fixed_settings(training: TrainingSet) -> Json:
    """Those that all fits on one table share."""
    rows, columns = training.table.matrix.shape
    return {
        "objective": "binary",
        "verbosity": -1,
        "num_threads": 1,
        "deterministic": True,
        "max_bin": 63 if columns > _WIDE else 255,
        "feature_pre_filter": False,
        "min_data_per_group": int(np.clip(rows // 40, 5, 100)),
        "seed": training.seed,
    }


def _tuned_settings(params: Json, table: EncodedTable) -> Json:
    """A genome's hyperparameters, as LightGBM takes them."""
    settings = {name: value for name, value in params.items() if name not in _OUR_SETTINGS}
    by_column = table.matrix.shape[1] > _WIDE or params.get("colsample_bytree", 1) <= _FEW_COLUMNS
    settings["force_col_wise" if by_column else "force_row_wise"] = True
    if table.monotone.any():
        settings["monotone_constraints"] = table.monotone.tolist()
        if params.get("monotone_alone"):
            free, alone = np.flatnonzero(table.monotone == 0), np.flatnonzero(table.monotone)[:, None]
            settings["interaction_constraints"] = [each.tolist() for each in (free, *alone) if len(each)]
    if params.get("categories") == "one_against_rest":
        settings["max_cat_to_onehot"] = int(table.categories.max()) + 2
    return settings


def _set_aside(rows: Array, y: Array) -> tuple[Array, Array | None]:
    """The rows to learn from, and an even share of each label to stop by; or None, if that share is too small."""
    watched = np.sort(rows[np.argsort(y[rows], kind="stable")][_WATCHED // 2 :: _WATCHED])
    if min(y[watched].sum(), (~y[watched]).sum()) < _FEWEST_WATCHED:
        return rows, None
    return np.setdiff1d(rows, watched, assume_unique=True), watched


class FittedLightGBM(FittedLearner):
    """A LightGBM booster, stored in LightGBM's text format."""

    kind = "lightgbm"
    has_exact_contributions = True

    def trees(self) -> list[Tree]:
        return list(map(Tree.from_lightgbm, lightgbm_blocks(self.estimator.model_to_string())))

    def dump(self) -> bytes:
        """Without each column's least and greatest value, which are single people's and which no prediction needs."""
        infos = f"\nfeature_infos={' '.join(['none'] * self.estimator.num_feature())}"
        return re.sub(r"\nfeature_infos=.*", infos, self.estimator.model_to_string(), count=1).encode()

    @staticmethod
    def parse(content: bytes) -> Any:
        require_openmp("lightgbm")
        import lightgbm

        return lightgbm.Booster(model_str=content.decode())

    def _predict(self, prepared: Array) -> Array:
        return expit(sum_of_trees(self.estimator, prepared))

    def _parts(self, prepared: Array) -> Array:
        reached = predict_lightgbm(self.estimator, prepared, pred_leaf=True).reshape(len(prepared), -1)
        return self._leaf_parts(self.estimator.model_to_string()).of_rows(reached)

    def _weighted(self, weights: Array) -> Any:
        text = self.dump().decode()
        leaves = iter(self._leaf_parts(text).weighted(weights))
        text = re.sub(r"(?<=\nleaf_value=).*", lambda _: " ".join(map(repr, next(leaves).tolist())), text)
        # Neither the trees' lengths nor their inner nodes' values hold any more, and LightGBM needs neither.
        return self.parse(re.sub(r"\n(tree_sizes|internal_value)=.*", "", text).encode())

    def _leaf_parts(self, text: str) -> LeafParts:
        sizes = " ".join(each or "1" for each in re.findall(r"\nleaf_count=(.*)", text))
        trees = list(map(Tree.from_lightgbm, lightgbm_blocks(text)))
        return LeafParts(trees, np.array(sizes.split(), float), self.estimator.num_feature())

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        return Contributions.from_library(predict_lightgbm(self.estimator, prepared, pred_contrib=True))

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.expit(graph.sum_of_trees(prepared, self.trees()))

    def __getstate__(self) -> Json:
        """A pickle, too, holds no more than `dump` gives."""
        return super().__getstate__() | {"estimator": self.dump()}

    def __setstate__(self, state: Json) -> None:
        vars(self).update(state, estimator=self.parse(state["estimator"]))


def sum_of_trees(booster: Any, matrix: Array) -> Array:
    """LightGBM's raw score. Many rows get the same numbers faster from leaf masks, which are kept with the booster."""
    if len(matrix) >= _ROWS_FOR_MASKS:
        if booster not in _MASKS:
            _MASKS[booster] = LeafMasks.of(FittedLightGBM(booster).trees(), booster.num_model_per_iteration())
        if masks := _MASKS[booster]:
            return masks.sums(matrix).squeeze()
    return predict_lightgbm(booster, matrix, raw_score=True)


def predict_lightgbm(booster: Any, matrix: Array, **options: bool) -> Array:
    threads = {"num_threads": 1} if len(matrix) < _ROWS_FOR_THREADS else {}
    return booster.predict(matrix, **options, **threads)
