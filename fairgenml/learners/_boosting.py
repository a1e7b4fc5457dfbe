"""Gradient-boosted trees: LightGBM, and XGBoost as an extra."""

from __future__ import annotations

import math

import lightgbm
import numpy as np

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import Learner, Shape, TrainingSet
from fairgenml.learners._dimensions import Choice, Range, Space
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._boosters import FittedLightGBM, FittedXGBoost

_WIDE = 100  # beyond this many columns, each tree of a starting point sees only this many
_FEW_COLUMNS = 0.6  # a share; up to it, histograms are built faster by column, which skips those that a tree leaves out
_WATCHED, _PATIENCE = 10, 15  # early stopping watches one training row in ten, and waits so many trees for a gain
_FEWEST_WATCHED = 10  # of each label
_LEAST_HESSIAN = FEWEST_PEOPLE / 4  # a row adds a quarter at most, so that no leaf tells of fewer people
_MOST_GROWN_LEAVES = 64  # larger trees would predict several times more slowly
_OUR_SETTINGS = ("n_estimators", "categories", "early_stopping", "monotone_alone")  # which LightGBM does not know


def column_share(shape: Shape) -> float:
    return round(min(1.0, _WIDE / shape.columns), 3)


def _boosting_cost(trees: int, leaves: float, share: float, rows: int, columns: int) -> float:
    seen = columns * share
    return trees * (rows * (3e-8 + 9e-10 * seen * math.log2(leaves)) + 6e-7 * leaves * seen + 4e-5)


class LightGBM(Learner):
    """LightGBM's gradient-boosted trees, which take categories and missing values as they are."""

    name = "lightgbm"
    preprocessing = ()
    styles: tuple[str, ...] = ("categories", "extra_trees", "early_stopping")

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

    def grown(self, params: Json, factor: float) -> Json:
        leaves = max(min(round(params["num_leaves"] * factor**0.1), _MOST_GROWN_LEAVES), params["num_leaves"])
        return params | {"num_leaves": leaves, "n_estimators": round(params["n_estimators"] * factor**0.25)}

    def has_parts(self, params: Json, monotone: bool) -> bool:
        """Unequal weights within one tree could turn a monotone column round, unless it has its trees to itself."""
        return not monotone or params["monotone_alone"]

    def cost(self, params: Json, shape: Shape) -> float:
        leaves = min(params["num_leaves"], max(shape.rows / params["min_child_samples"], 2))
        return _boosting_cost(params["n_estimators"], leaves, params["colsample_bytree"], shape.rows, shape.columns)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        table, y = training.table, training.table.data.y
        wide = table.matrix.shape[1] > _WIDE
        fixed = {
            "objective": "binary",
            "verbosity": -1,
            "num_threads": 1,
            "deterministic": True,
            "max_bin": 63 if wide else 255,
            "feature_pre_filter": False,
            "min_data_per_group": int(np.clip(len(y) // 40, 5, 100)),
            "seed": training.seed,
        }
        # Binning is shared by every fold and genome. It reads no label, and `subset` passes on only its rows' labels.
        if "binned" not in table.cache:
            categorical = np.flatnonzero(table.categories).tolist()
            binned = lightgbm.Dataset(
                table.matrix,
                y,
                weight=table.data.weights if table.data.weighted else None,
                categorical_feature=categorical,
                params=fixed,
            )
            table.cache["binned"] = binned.construct()
        settings = fixed | {name: value for name, value in params.items() if name not in _OUR_SETTINGS}
        by_column = wide or params.get("colsample_bytree", 1) <= _FEW_COLUMNS
        settings["force_col_wise" if by_column else "force_row_wise"] = True
        if table.monotone.any():
            settings["monotone_constraints"] = table.monotone.tolist()
            if params.get("monotone_alone"):
                free, alone = np.flatnonzero(table.monotone == 0), np.flatnonzero(table.monotone)[:, None]
                settings["interaction_constraints"] = [each.tolist() for each in (free, *alone) if len(each)]
        if params.get("categories") == "one_against_rest":
            settings["max_cat_to_onehot"] = int(table.categories.max()) + 2
        rows, watched = _set_aside(training.rows, y) if params.get("early_stopping") else (training.rows, None)
        binned = table.cache["binned"]
        booster = lightgbm.Booster(settings | {"metric": "None" if watched is None else "binary"}, binned.subset(rows))
        if watched is not None:
            booster.add_valid(binned.subset(watched), "watched")
        best, least_loss = 0, math.inf
        for trees in range(1, params["n_estimators"] + 1):
            training.check_deadline()
            booster.update()
            if watched is None or (loss := booster.eval_valid()[0][2]) < least_loss:
                best, least_loss = trees, least_loss if watched is None else loss
            elif trees - best >= _PATIENCE:
                break
        for _ in range(booster.current_iteration() - best):
            booster.rollback_one_iter()
        return FittedLightGBM(booster.free_dataset())


def _set_aside(rows: Array, y: Array) -> tuple[Array, Array | None]:
    """The rows to learn from, and an even share of each label to stop by; or None, if that share is too small."""
    watched = np.sort(rows[np.argsort(y[rows], kind="stable")][_WATCHED // 2 :: _WATCHED])
    if min(y[watched].sum(), (~y[watched]).sum()) < _FEWEST_WATCHED:
        return rows, None
    return np.setdiff1d(rows, watched, assume_unique=True), watched


class XGBoost(Learner):
    """XGBoost's gradient-boosted trees, on imputed and encoded columns."""

    name = "xgboost"
    extra = "xgboost"
    preprocessing = ("imputer", "encoder")

    def space(self, shape: Shape) -> Space:
        return {
            "n_estimators": Range(20, 600, log=True),
            "learning_rate": Range(0.02, 0.5, log=True),
            "max_depth": Range(2, 10),
            "min_child_weight": Range(_LEAST_HESSIAN, 50.0, log=True),
            "colsample_bytree": Range(min(0.3, column_share(shape) / 2), 1.0),
            "reg_lambda": Range(0.01, 100.0, log=True),
        }

    def starts(self, shape: Shape) -> list[Json]:
        shares = {"colsample_bytree": column_share(shape), "reg_lambda": 1.0, "min_child_weight": _LEAST_HESSIAN}
        return [{"n_estimators": 60, "learning_rate": 0.2, "max_depth": 4, **shares}]

    def cost(self, params: Json, shape: Shape) -> float:
        leaves = min(2 ** params["max_depth"], shape.rows)
        return _boosting_cost(params["n_estimators"], leaves, params["colsample_bytree"], shape.rows, shape.width)

    def has_parts(self, params: Json, monotone: bool) -> bool:
        return not monotone

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        import xgboost

        preparation, dense, y = training.prepare()
        settings = {name: value for name, value in params.items() if name != "n_estimators"}
        settings |= {"objective": "binary:logistic", "tree_method": "hist", "nthread": 1, "seed": training.seed}
        if directions := training.directions(preparation):
            settings["monotone_constraints"] = tuple(directions)
        binned = xgboost.QuantileDMatrix(dense, y, weight=training.weights, nthread=1)
        booster = xgboost.Booster(settings, [binned])
        for iteration in range(params["n_estimators"]):
            training.check_deadline()
            booster.update(binned, iteration)
        return FittedXGBoost(booster.copy(), preparation)
