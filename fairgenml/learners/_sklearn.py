"""A fitted scikit-learn classifier, which skops stores as bytes and reads back without running code from them."""

from __future__ import annotations

import io
import json
import warnings
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.special import expit

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._limits import check_bytes
from fairgenml.learners._base import FittedLearner

# These are always trusted, because a forest's trees are checked as it is loaded.
_FOREST_TYPES = {
    "sklearn.ensemble._forest.RandomForestClassifier",
    "sklearn.ensemble._forest.ExtraTreesClassifier",
    "sklearn.tree._tree.Tree",
}
_HARMLESS = {"numpy.dtype", "sklearn.calibration._CalibratedClassifier", "sklearn.calibration._SigmoidCalibration"}


class FittedSklearn(FittedLearner):
    """Any scikit-learn classifier. A built-in learner that returns one names its class in `trusted_types`."""

    kind = "sklearn"

    def dump(self) -> bytes:
        return dump_estimator(self.estimator)

    @staticmethod
    def parse(content: bytes, trusted: Collection[str] = ()) -> Any:
        return load_estimator(content, trusted)

    def _predict(self, prepared: Array) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(prepared)[:, 1]
        return expit(self.estimator.decision_function(prepared))


def class_name(estimator: Any) -> str:
    """With its package, so that a user's subclass is not taken for it."""
    return f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__name__}"


def dump_estimator(estimator: Any) -> bytes:
    from skops import io as skops

    try:
        return skops.dumps(estimator)
    except Exception as error:
        raise InputError(
            f"{type(estimator).__name__} cannot be stored without code ({error}). Pickle the model instead."
        ) from error


def load_estimator(content: bytes, trusted: Collection[str], *, by_default: bool = False) -> Any:
    """With `by_default`, the estimator's own type need not be in `trusted` if skops trusts it.

    It must be if it holds trees, since only those of a bare forest are checked.
    """
    from sklearn.exceptions import InconsistentVersionWarning
    from skops import io as skops

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), "The stored learner")
        schema = json.loads(archive.read("schema.json"))
    outermost, inner = f"{schema['__module__']}.{schema['__class__']}", set(skops.get_untrusted_types(data=content))
    held = {outermost, *inner}
    needing_trust = inner - _HARMLESS if by_default and not inner & _FOREST_TYPES else held
    if untrusted := sorted(needing_trust - _FOREST_TYPES - set(trusted)):
        raise InputError(
            f"The model holds types that are not trusted by default. If you trust the file and these types, load it "
            f"with trusted={untrusted}, or on the command line with --trust for each."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # the stored probe checks what this only suspects
        try:
            estimator = skops.loads(content, trusted=sorted(held))
        except ImportError as error:
            raise InputError(f"The model's learner cannot be imported ({error}). Install its module.") from error
    if outermost in _FOREST_TYPES:
        for member in getattr(estimator, "estimators_", []):
            _check_tree(member.tree_, estimator.n_features_in_)
    return estimator


def _check_tree(tree: Any, columns: int) -> None:
    """scikit-learn follows a tree's indices without looking, so a bad one would read outside its memory."""
    inner = np.flatnonzero(tree.children_left != -1)
    children, features = np.array([tree.children_left[inner], tree.children_right[inner]]), tree.feature[inner]
    sound = ((inner < children) & (children < tree.node_count)).all() and ((features >= 0) & (features < columns)).all()
    if not sound or not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree points outside itself")
