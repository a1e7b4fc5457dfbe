"""A fitted learner as bytes, in its own library's format, and back without running code from them."""

from __future__ import annotations

import io
import json
import warnings
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np

from fairgenml._errors import InputError, require_extra
from fairgenml.data._limits import check_bytes
from fairgenml.learners._network import Network

_TRUSTED = frozenset(
    {
        "sklearn.ensemble._forest.RandomForestClassifier",
        "sklearn.ensemble._forest.ExtraTreesClassifier",
        "sklearn.neighbors._classification.KNeighborsClassifier",
        "sklearn.tree._tree.Tree",
    }
)


def dump_learner(kind: str, estimator: Any) -> bytes:
    match kind:
        case "lightgbm":
            return estimator.model_to_string().encode()
        case "xgboost":
            return bytes(estimator.save_raw("ubj"))
        case "linear":
            return json.dumps(estimator.tolist()).encode()
        case "mlp":
            return json.dumps(estimator.to_json()).encode()
    from skops import io as skops

    try:
        return skops.dumps(estimator)
    except Exception as error:
        raise InputError(
            f"{type(estimator).__name__} cannot be stored without code ({error}). Pickle the model instead."
        ) from error


def load_learner(kind: str, content: bytes, trusted: Collection[str]) -> Any:
    match kind:
        case "lightgbm":
            import lightgbm

            return lightgbm.Booster(model_str=content.decode())
        case "xgboost":
            require_extra("xgboost", "This model")
            import xgboost

            return xgboost.Booster(model_file=bytearray(content))
        case "linear":
            return np.array(json.loads(content), float)
        case "mlp":
            return Network.from_json(json.loads(content))
        case "sklearn":
            return _load_sklearn(content, trusted)
    raise ValueError(f"unknown kind of learner {kind!r}")


def _load_sklearn(content: bytes, trusted: Collection[str]) -> Any:
    from sklearn.exceptions import InconsistentVersionWarning
    from skops import io as skops

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), "The stored learner")
        schema = json.loads(archive.read("schema.json"))
    needed = {f"{schema['__module__']}.{schema['__class__']}", *skops.get_untrusted_types(data=content)}
    if strangers := sorted(needed - _TRUSTED - set(trusted)):
        raise InputError(
            f"The model holds types that are not trusted by default. If you trust the file and these types, load it "
            f"with trusted={strangers}, or on the command line with --trust for each."
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # the stored probe checks what this only suspects
        try:
            estimator = skops.loads(content, trusted=sorted(needed))
        except ImportError as error:
            raise InputError(f"The model's learner cannot be imported ({error}). Install its module.") from error
    for member in getattr(estimator, "estimators_", []) if needed <= _TRUSTED else []:
        _check_tree(member.tree_, estimator.n_features_in_)
    return estimator


def _check_tree(tree: Any, columns: int) -> None:
    """scikit-learn follows a tree's indices without looking, so a bad one would read outside its memory."""
    inner = np.flatnonzero(tree.children_left != -1)
    children, features = np.array([tree.children_left[inner], tree.children_right[inner]]), tree.feature[inner]
    sound = ((inner < children) & (children < tree.node_count)).all() and ((features >= 0) & (features < columns)).all()
    if not sound or not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree points outside itself")
