"""The model file: a zip archive of JSON and of learners in their libraries' own formats. See docs/files.md."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, warn
from fairgenml._plain import strict
from fairgenml._types import Array, Json
from fairgenml.data._labels import Labels
from fairgenml.data._limits import check_bytes
from fairgenml.data._preparation import Preparation
from fairgenml.data._row_digests import RowSketch
from fairgenml.data._schema import Column
from fairgenml.learners._layout import Layout
from fairgenml.learners.fitted._arrays import FittedLinear, FittedNetwork
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._boosters import FittedLightGBM, FittedXGBoost
from fairgenml.learners.fitted._scorecard import FittedScorecard
from fairgenml.learners.fitted._sklearn import FittedSklearn
from fairgenml.model._average import Average, Member
from fairgenml.model._current import CurrentModel, ScoreColumn
from fairgenml.model._fitted import Fitted
from fairgenml.model._migrations import MIGRATIONS, Members
from fairgenml.model._predictor import Predictor
from fairgenml.model._record import Record
from fairgenml.model._rule import Calibration, DecisionRule, Shift
from fairgenml.model._stored_baseline import StoredClassifier

FORMAT = 7
_MAGIC = "fairgenml model"
_KINDS: dict[str, type[FittedLearner]] = {
    each.kind: each
    for each in (FittedLightGBM, FittedXGBoost, FittedScorecard, FittedLinear, FittedNetwork, FittedSklearn)
}
_PREPARATION = ("indicators", "lookups", "fills", "centres", "spreads")


def dump_model(fitted: Fitted) -> bytes:
    predictors, labels = {"model": fitted.predictor, "baseline": fitted.baseline}, fitted.predictor.labels
    if not all(isinstance(label, str | int | float) for label in labels.classes.tolist()):
        raise InputError(f"Labels such as {labels.classes[0]!r} cannot be stored. Fit with text, numbers or booleans.")
    manifest = {
        "format": _MAGIC,
        "version": FORMAT,
        "input": {"names": fitted.predictor.names, "named": fitted.predictor.named},
        "labels": {
            "classes": labels.classes,
            "dtype": labels.classes.dtype.name,
            "positive": labels.positive,
            "favourable": labels.favourable,
        },
        "predictors": {role: _describe(predictor) for role, predictor in predictors.items()},
        "sketch": fitted.training_rows and fitted.training_rows.to_json(),
    }
    members = {
        "manifest.json": _json(manifest),
        "record.json": _json(asdict(fitted.record)),
        "trials.json": _json(fitted.trials.to_dict("list")),
        "front.json": _json(fitted.front.to_dict("list")),
        "instance_mask.bits": np.packbits(fitted.instance_mask).tobytes(),
    }
    if fitted.recipes:
        members["recipes.json"] = _json(fitted.recipes)
    if fitted.current:
        members |= _dump_current(fitted.current)
    for role, predictor in predictors.items():
        members |= _dump_learner(predictor.learner, role)
        if shift := predictor.rule.shift:
            members[f"{role}.shift"] = shift.learner.dump()
    check_bytes(sum(map(len, members.values())), "The model")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_model(path: str | os.PathLike[str], trusted: Collection[str]) -> Fitted:
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()), str(path))
                members = {name: archive.read(name) for name in archive.namelist()}
            members |= {name: json.loads(members[name]) for name in members if name.endswith(".json")}
            return _read(_in_todays_format(members, path, trusted), path, trusted)
        except InputError:
            raise
        except Exception as error:  # zip, JSON and each learner's library have their own errors for bad bytes
            raise InputError(
                f"{path} is damaged, or is not a fairgenml model ({type(error).__name__}: {error}). "
                "Copy it again from its source, or fit the model again."
            ) from error


def _in_todays_format(members: Members, path: object, trusted: Collection[str]) -> Members:
    manifest = members["manifest.json"]
    if manifest["format"] != _MAGIC:
        raise ValueError("another format")
    if (version := manifest["version"]) > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer fairgenml than this one. Upgrade to open it.")
    if version != FORMAT and version not in MIGRATIONS:
        raise InputError(f"{path} has format {version}, which no release of fairgenml wrote. Fit the model again.")

    def learners(role: str) -> tuple[list[Member], list[Member]]:
        described = manifest["predictors"][role]
        learner, shift = _read_learner(members, described, role, trusted), _read_shift(members, described, role)
        every = list(range(len(described["columns"])))
        own = learner.members if isinstance(learner, Average) else [Member(learner, every)]
        return own, [Member(shift.learner, every)] if shift else []

    for migrate in MIGRATIONS.get(version, ()):
        migrate(members, learners)
    return members


def _read(members: Members, path: object, trusted: Collection[str]) -> Fitted:
    manifest = members["manifest.json"]
    record, stored = _read_record(members["record.json"]), manifest["labels"]
    labels = Labels(np.array(stored["classes"], stored["dtype"]), stored["positive"], stored["favourable"])

    def predictor(role: str) -> Predictor:
        described, given = manifest["predictors"][role], manifest["input"]
        learner, shift = _read_learner(members, described, role, trusted), _read_shift(members, described, role)
        columns = [Column(**{name: _tupled(value) for name, value in each.items()}) for each in described["columns"]]
        rule = DecisionRule(Calibration(**described["calibration"]), described["threshold"], shift)
        if probe := described["probe"]:
            rows = np.array(probe["rows"], np.float32)
            if not np.allclose(rule.shifted(learner.scores(rows), rows), probe["scores"], rtol=0, atol=1e-6):
                raise InputError(
                    f"The libraries installed here do not reproduce the stored predictions of {path}. Install the "
                    f"versions that it was fitted with, {record.versions}, or fit it again."
                )
        centres = described["centres"] and np.array(described["centres"], float)
        return Predictor(given["names"], given["named"], columns, learner, rule, labels, centres)

    trials, front = (
        pd.DataFrame({name: list(map(_cell, values)) for name, values in members[table].items()})
        for table in ("trials.json", "front.json")
    )
    mask = np.unpackbits(np.frombuffer(members["instance_mask.bits"], np.uint8))[: record.data.rows].astype(bool)
    rows, recipes = manifest["sketch"] and RowSketch(**manifest["sketch"]), members.get("recipes.json")
    current = CurrentModel(_read_current(members, trusted), labels) if record.baseline.given else None
    return Fitted(predictor("model"), predictor("baseline"), mask, trials, front, record, rows, current, recipes)


def _read_shift(members: Members, described: Json, role: str) -> Shift | None:
    if not described["shift"]:
        return None
    return Shift(Calibration(**described["shift"]), FittedLightGBM.load(members[f"{role}.shift"], None, ()).estimator)


def _dump_current(current: CurrentModel) -> Mapping[str, bytes]:
    """A baseline that cannot be stored is no reason to lose the model."""
    source = current.source
    if isinstance(source, ScoreColumn):
        return {"current.json": _json(asdict(source))}
    try:
        return (source if isinstance(source, StoredClassifier) else StoredClassifier.of(current.estimator)).members
    except InputError as error:
        warn(f"The model is saved without your baseline, so an audit after loading cannot compare the two. {error}")
        return {}


def _read_current(members: Members, trusted: Collection[str]) -> ScoreColumn | StoredClassifier | None:
    if "current.json" in members:
        return ScoreColumn(**members["current.json"])
    own = {name: content for name, content in members.items() if name.startswith("current.")}
    return StoredClassifier(own, trusted) if own else None


def _read_learner(members: Members, described: Json, name: str, trusted: Collection[str]) -> Any:
    kind = described["kind"]
    if kind == Average.kind:
        parts = enumerate(described["members"])
        return Average(
            [Member(_read_learner(members, each, f"{name}.{n}", trusted), each["columns"]) for n, each in parts]
        )
    steps = described["preparation"]
    preparation = steps and Preparation(*(steps[step] for step in _PREPARATION))
    learner = _KINDS[kind].load(members[f"{name}.{kind}"], preparation, trusted)
    return replace(learner, layout=Layout(**described["layout"])) if described["layout"] else learner


def _dump_learner(learner: FittedLearner | Average, name: str) -> dict[str, bytes]:
    if isinstance(learner, Average):
        return {f"{name}.{n}.{each.learner.kind}": each.learner.dump() for n, each in enumerate(learner.members)}
    return {f"{name}.{learner.kind}": learner.dump()}


def _read_record(stored: Json) -> Record:
    for scores in (stored["winner"]["scores"], stored["baseline"]["scores"], stored["winner"].get("matched") or {}):
        scores |= {name: _number(value) for name, value in scores.items()}
    for check in stored["winner"]["constraints"]:
        check["value"] = _number(check["value"])
    return Record.from_json(stored)


def _describe(predictor: Predictor) -> Json:
    rows, shift = _probe(predictor), predictor.rule.shift
    scores = predictor.learner.scores(rows)
    return _describe_learner(predictor.learner) | {
        "columns": [{field.name: getattr(each, field.name) for field in fields(each)} for each in predictor.columns],
        "shift": shift and shift.calibration._asdict(),
        "calibration": predictor.rule.calibration._asdict(),
        "threshold": predictor.rule.threshold,
        "centres": predictor.known_centres,
        "probe": {"rows": rows, "scores": shift(scores, rows) if shift else scores},
    }


def _describe_learner(learner: FittedLearner | Average) -> Json:
    if isinstance(learner, Average):
        members = [_describe_learner(each.learner) | {"columns": each.columns} for each in learner.members]
        return {"kind": learner.kind, "members": members}
    preparation = learner.preparation and {name: getattr(learner.preparation, name) for name in _PREPARATION}
    return {"kind": learner.kind, "preparation": preparation, "layout": learner.layout and learner.layout._asdict()}


def _probe(predictor: Predictor) -> Array:
    """Invented rows, whose stored scores show whether a later library still predicts the same."""
    preparation = None if isinstance(predictor.learner, Average) else predictor.learner.preparation
    sizes = np.array([len(each.categories) for each in predictor.columns])
    luck = np.random.default_rng(0).random((8, len(sizes)))
    numbers = 2 * luck * (np.add(preparation.fills, 1) if preparation else 10.0 ** np.arange(8)[:, None] / 100)
    return np.where(sizes > 0, np.floor(luck * sizes), numbers).clip(-1e30, 1e30).astype(np.float32)


def _json(value: Any) -> bytes:
    return json.dumps(strict(value), allow_nan=False).encode()


def _cell(value: Any) -> Any:
    return _number(_tupled(value))


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _number(value: Any) -> Any:
    return np.nan if value is None else value
