"""The model file: a zip archive of JSON and of learners in their libraries' own formats. See docs/files.md."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Collection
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
from fairgenml.data._row_digests import RowDigests
from fairgenml.data._schema import Column
from fairgenml.learners._layout import Layout
from fairgenml.learners._skops import dump_estimator
from fairgenml.learners.fitted._arrays import FittedLinear, FittedNetwork
from fairgenml.learners.fitted._base import FittedLearner
from fairgenml.learners.fitted._boosters import FittedLightGBM, FittedXGBoost
from fairgenml.learners.fitted._sklearn import FittedNeighbours, FittedSklearn
from fairgenml.model._average import Average, Member
from fairgenml.model._current import CurrentModel, ScoreColumn, StoredClassifier
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor
from fairgenml.model._record import Record
from fairgenml.model._rule import Calibration, DecisionRule, Shift

FORMAT = 6
_MAGIC = "fairgenml model"
_KINDS: dict[str, type[FittedLearner]] = {
    each.kind: each for each in (FittedLightGBM, FittedXGBoost, FittedLinear, FittedNetwork, FittedSklearn)
}
_STEADY_NEIGHBOURS = 5  # the first format whose probe of k-nearest neighbours does not depend on the number of threads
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
    }
    members = {
        "manifest.json": _json(manifest),
        "record.json": _json(asdict(fitted.record)),
        "trials.json": _json(fitted.trials.to_dict("list")),
        "front.json": _json(fitted.front.to_dict("list")),
        "instance_mask.bits": np.packbits(fitted.instance_mask).tobytes(),
    }
    if fitted.training_rows:
        members["rows.json"] = _json(vars(fitted.training_rows))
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
                return _read(archive, path, trusted)
        except InputError:
            raise
        except Exception as error:  # zip, JSON and each learner's library have their own errors for bad bytes
            raise InputError(
                f"{path} is damaged, or is not a fairgenml model ({type(error).__name__}: {error}). "
                "Copy it again from its source, or fit the model again."
            ) from error


def _read(archive: zipfile.ZipFile, path: object, trusted: Collection[str]) -> Fitted:
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] != _MAGIC:
        raise ValueError("another format")
    if manifest["version"] > FORMAT:
        raise InputError(
            f"{path} has format {manifest['version']}, from a newer fairgenml than this one. Upgrade to open it."
        )
    record, stored = _read_record(json.loads(archive.read("record.json"))), manifest["labels"]
    labels = Labels(np.array(stored["classes"], stored["dtype"]), stored["positive"], stored["favourable"])

    def predictor(role: str) -> Predictor:
        described = manifest["predictors"][role]
        learner, probe, shift = _read_learner(archive, described, role, trusted), described["probe"], None
        rows = np.array(probe["rows"], np.float32)
        scores = learner.scores(rows)
        if described.get("shift"):
            trees = FittedLightGBM.load(archive.read(f"{role}.shift"), None, trusted).estimator
            shift = Shift(Calibration(**described["shift"]), trees)
            scores = shift(scores, rows)
        columns = [Column(**{name: _tupled(value) for name, value in each.items()}) for each in described["columns"]]
        rule = DecisionRule(Calibration(**described["calibration"]), described["threshold"], shift)
        read = Predictor(manifest["input"]["names"], manifest["input"]["named"], columns, learner, rule, labels)
        has_neighbours = any(isinstance(member.learner, FittedNeighbours) for member in read.members)
        unsteady = has_neighbours and manifest["version"] < _STEADY_NEIGHBOURS
        if not unsteady and not np.allclose(scores, probe["scores"], rtol=0, atol=1e-6):
            raise InputError(
                f"The libraries installed here do not reproduce the stored predictions of {path}. Install the "
                f"versions that it was fitted with, {record.versions}, or fit it again."
            )
        return read

    bits = np.frombuffer(archive.read("instance_mask.bits"), np.uint8)
    trials, front = (
        pd.DataFrame({name: list(map(_cell, values)) for name, values in json.loads(archive.read(member)).items()})
        for member in ("trials.json", "front.json")
    )
    mask = np.unpackbits(bits)[: record.data.rows].astype(bool)
    rows = RowDigests(**json.loads(archive.read("rows.json"))) if "rows.json" in archive.namelist() else None
    recipes = json.loads(archive.read("recipes.json")) if "recipes.json" in archive.namelist() else None
    current = CurrentModel(_read_current(archive, trusted), labels) if record.baseline.given else None
    return Fitted(predictor("model"), predictor("baseline"), mask, trials, front, record, rows, current, recipes)


def _dump_current(current: CurrentModel) -> dict[str, bytes]:
    """A baseline that cannot be stored is no reason to lose the model."""
    source = current.source
    if isinstance(source, ScoreColumn):
        return {"current.json": _json(asdict(source))}
    try:
        return {
            "current.sklearn": source.content
            if isinstance(source, StoredClassifier)
            else dump_estimator(current.estimator)
        }
    except InputError as error:
        warn(f"The model is saved without your baseline, so an audit after loading cannot compare the two. {error}")
        return {}


def _read_current(archive: zipfile.ZipFile, trusted: Collection[str]) -> ScoreColumn | StoredClassifier | None:
    if "current.json" in archive.namelist():
        return ScoreColumn(**json.loads(archive.read("current.json")))
    return (
        StoredClassifier(archive.read("current.sklearn"), trusted) if "current.sklearn" in archive.namelist() else None
    )


def _read_learner(archive: zipfile.ZipFile, described: Json, name: str, trusted: Collection[str]) -> Any:
    kind = described["kind"]
    if kind == Average.kind:
        members = enumerate(described["members"])
        return Average(
            [Member(_read_learner(archive, each, f"{name}.{n}", trusted), each["columns"]) for n, each in members]
        )
    steps = described["preparation"]
    preparation = steps and Preparation(*(steps[step] for step in _PREPARATION))
    learner = _KINDS[kind].load(archive.read(f"{name}.{kind}"), preparation, trusted)
    return replace(learner, layout=Layout(**described["layout"])) if described.get("layout") else learner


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
