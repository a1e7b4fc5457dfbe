"""The `learners` setting, as learners by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fairgenml._errors import InputError, nearest, require_extra, require_openmp
from fairgenml.contrastive._learner import FairContrast
from fairgenml.learners._additive import Additive
from fairgenml.learners._base import Learner
from fairgenml.learners._boosting import LightGBM, XGBoost
from fairgenml.learners._classic import ExtraTrees, Logistic, Neighbours, RandomForest
from fairgenml.learners._own import OwnLearner

_BUILT_IN: dict[str, Learner] = {
    kind.name: kind()
    for kind in (LightGBM, Logistic, Additive, RandomForest, ExtraTrees, Neighbours, XGBoost, FairContrast)
}
_DEFAULT = ("lightgbm", "logistic_regression")


def resolve_learners(choice: Any, family: str | None = None) -> dict[str, Learner]:
    """LightGBM comes first, or else the first given. The `family` of a user's baseline joins the default ones.

    Nearest neighbours do not: a model of them is its training rows, so they must be asked for.
    """
    if choice is None:
        choice = [*_DEFAULT, *[family] * (family not in (None, Neighbours.name))]
    elif not isinstance(choice, list | tuple) or _is_pair(choice):
        choice = [choice]
    if not choice:
        raise InputError(f"learners is empty. Leave it unset, or choose from {', '.join(_BUILT_IN)}.")
    learners: dict[str, Learner] = {}
    for each in choice:
        learner = _built_in(each) if isinstance(each, str) else OwnLearner(*each if _is_pair(each) else (each, {}))
        if learner.name in learners and not isinstance(each, str):
            learner.name += f"_{len(learners) + 1}"
        learners[learner.name] = learner
    return dict(sorted(learners.items(), key=lambda item: item[0] != "lightgbm"))


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], Mapping)


def _built_in(name: str) -> Learner:
    if name not in _BUILT_IN:
        raise InputError(f"learners names {name!r}, which is not a learner. {nearest(name, _BUILT_IN)}")
    extra = _BUILT_IN[name].extra
    if extra and require_extra(extra, f"The learner {name!r}") and name == XGBoost.name:
        require_openmp("xgboost")
    return _BUILT_IN[name]
