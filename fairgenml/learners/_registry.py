"""The list of built-in learners, and how one is found: by its name, by a user's baseline, or from a model file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from fairgenml._errors import InputError, nearest, require_extra, require_openmp
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.data._preparation import Preparation
from fairgenml.learners._additive import Additive
from fairgenml.learners._base import FittedLearner, Layout, Learner, Shape
from fairgenml.learners._faircontrast import FairContrast
from fairgenml.learners._forests import ExtraTrees, RandomForest
from fairgenml.learners._lightgbm import LightGBM
from fairgenml.learners._logistic import Logistic
from fairgenml.learners._neighbours import Neighbours
from fairgenml.learners._own import OwnLearner, as_fitted, innermost
from fairgenml.learners._sklearn import FittedSklearn
from fairgenml.learners._xgboost import XGBoost

# A test holds that users can read each name in FairAutoML's docstring, the help of --learners and docs/search.md.
BUILT_IN: dict[str, Learner] = {
    family.name: family()
    for family in (LightGBM, Logistic, Additive, RandomForest, ExtraTrees, Neighbours, XGBoost, FairContrast)
}
_DEFAULT = ("lightgbm", "logistic_regression")


def resolve_learners(choice: Any, family: str | None = None) -> dict[str, Learner]:
    """The `learners` setting, as learners by name. LightGBM comes first, or else the first given.

    The `family` of a user's baseline joins the default ones. Nearest neighbours do not: a model of them is its training
    rows, so they must be asked for.
    """
    if choice is None:
        choice = _DEFAULT if family in (None, Neighbours.name) else [*_DEFAULT, family]
    elif not isinstance(choice, list | tuple) or _is_pair(choice):
        choice = [choice]
    if not choice:
        raise InputError(f"learners is empty. Leave it unset, or choose from {', '.join(BUILT_IN)}.")
    learners: dict[str, Learner] = {}
    for each in choice:
        if isinstance(each, str):
            learners[each] = _built_in(each)
            continue
        own = OwnLearner(*each) if _is_pair(each) else OwnLearner(each, {})
        if own.name in learners:
            own.name += f"_{len(learners) + 1}"
        learners[own.name] = own
    return dict(sorted(learners.items(), key=lambda item: item[0] != LightGBM.name))


def family_of(baseline: Any) -> str | None:
    """The built-in learner that is like a user's classifier, if any is."""
    own_class = type(innermost(baseline)).__name__
    return next((name for name, learner in BUILT_IN.items() if own_class in learner.baseline_classes), None)


def settings_of(baseline: Any, shape: Shape) -> Json:
    """Its hyperparameters under its family's names. The caller keeps those that it searches, within their ranges."""
    given = innermost(baseline).get_params(deep=False)
    settings, family = {name: plain(value) for name, value in given.items() if value is not None}, family_of(baseline)
    return BUILT_IN[family].adopted(settings, shape) if family else settings


def load_learner(
    kind: str, content: bytes, preparation: Preparation | None, layout: Layout | None, trusted: Collection[str]
) -> FittedLearner:
    """From what `dump` wrote. `trusted` names the user's own classes that may be built."""
    if kind == FittedSklearn.kind:
        ours = [name for learner in BUILT_IN.values() for name in learner.trusted_types]
        return as_fitted(FittedSklearn.parse(content, [*ours, *trusted]), preparation, layout)
    classes: dict[str, Any] = {each.kind: each for each in FittedLearner.__subclasses__()}
    return classes[kind](classes[kind].parse(content), preparation, layout)


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], Mapping)


def _built_in(name: str) -> Learner:
    if name not in BUILT_IN:
        raise InputError(f"learners names {name!r}, which is not a learner. {nearest(name, BUILT_IN)}")
    learner = BUILT_IN[name]
    if learner.extra:
        installed = require_extra(learner.extra, f"The learner {name!r}")
        if installed and name == XGBoost.name:
            require_openmp("xgboost")
    return learner
