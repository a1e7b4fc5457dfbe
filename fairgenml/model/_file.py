"""The model file: a zip archive of JSON and of learners in their libraries' own formats. See docs/files.md."""

from __future__ import annotations

import io
import json
import os
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, warn
from fairgenml._plain import strict
from fairgenml._types import Array, Json
from fairgenml.data._copies import RowSketch
from fairgenml.data._labels import Labels
from fairgenml.data._limits import check_bytes
from fairgenml.data._preparation import Preparation
from fairgenml.data._schema import Column
from fairgenml.learners._base import FittedLearner, Layout
from fairgenml.learners._lightgbm import FittedLightGBM
from fairgenml.learners._registry import load_learner
from fairgenml.model._current import CurrentModel, ScoreColumn, StoredClassifier
from fairgenml.model._fitted import BaselineRecord, DataRecord, Fitted, Record, RunRecord, WinnerRecord
from fairgenml.model._migrations import MIGRATIONS, Files
from fairgenml.model._predictor import Average, Member, Predictor
from fairgenml.model._rule import Calibration, DecisionRule, Shift

FORMAT = 7
_MAGIC = "fairgenml model"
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
        "predictors": {role: _describe_predictor(predictor) for role, predictor in predictors.items()},
        "sketch": fitted.training_rows and fitted.training_rows.to_json(),
    }
    files = {
        "manifest.json": _json(manifest),
        "record.json": _json(asdict(fitted.record)),
        "trials.json": _json(fitted.trials.to_dict("list")),
        "front.json": _json(fitted.front.to_dict("list")),
        "instance_mask.bits": np.packbits(fitted.instance_mask).tobytes(),
    }
    if fitted.recipes:
        files["recipes.json"] = _json(fitted.recipes)
    if fitted.current:
        files |= _dump_current(fitted.current)
    for role, predictor in predictors.items():
        files |= _dump_learner(predictor.learner, role)
        if shift := predictor.rule.shift:
            files[f"{role}.shift"] = shift.learner.dump()
    check_bytes(sum(map(len, files.values())), "The model")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _describe_predictor(predictor: Predictor) -> Json:
    rows, shift = _probe(predictor), predictor.rule.shift
    return _describe_learner(predictor.learner) | {
        "columns": [{field.name: getattr(each, field.name) for field in fields(each)} for each in predictor.columns],
        "shift": shift and shift.calibration._asdict(),
        "calibration": predictor.rule.calibration._asdict(),
        "threshold": predictor.rule.threshold,
        "centres": predictor.known_centres,
        "probe": {"rows": rows, "scores": predictor.shifted_scores(rows)},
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


def _dump_learner(learner: FittedLearner | Average, name: str) -> dict[str, bytes]:
    if isinstance(learner, Average):
        return {f"{name}.{n}.{each.learner.kind}": each.learner.dump() for n, each in enumerate(learner.members)}
    return {f"{name}.{learner.kind}": learner.dump()}


def _dump_current(current: CurrentModel) -> Mapping[str, bytes]:
    """A baseline that cannot be stored is no reason to lose the model."""
    source = current.source
    if isinstance(source, ScoreColumn):
        return {"current.json": _json(asdict(source))}
    try:
        return (source if isinstance(source, StoredClassifier) else StoredClassifier.of(current.estimator)).files
    except InputError as error:
        warn(f"The model is saved without your baseline, so an audit after loading cannot compare the two. {error}")
        return {}


def _json(value: Any) -> bytes:
    return json.dumps(strict(value), allow_nan=False).encode()


def read_model(path: str | os.PathLike[str], trusted: Collection[str]) -> Fitted:
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_bytes(sum(member.file_size for member in archive.infolist()), str(path))
                files: Files = {name: archive.read(name) for name in archive.namelist()}
            files |= {name: json.loads(files[name]) for name in files if name.endswith(".json")}
            for migrate in MIGRATIONS.get(_version(files["manifest.json"], path), ()):
                migrate(files, partial(_read_learner_and_shift, files, trusted=trusted))
            return _read(files, path, trusted)
        except InputError:
            raise
        except Exception as error:  # zip, JSON and each learner's library have their own errors for bad bytes
            raise InputError(
                f"{path} is damaged, or is not a fairgenml model ({type(error).__name__}: {error}). "
                "Copy it again from its source, or fit the model again."
            ) from error


def _version(manifest: Json, path: object) -> int:
    """That of the file's format, unless it cannot be read."""
    if manifest["format"] != _MAGIC:
        raise ValueError("another format")
    if (version := manifest["version"]) > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer fairgenml than this one. Upgrade to open it.")
    if version != FORMAT and version not in MIGRATIONS:
        raise InputError(f"{path} has format {version}, which no release of fairgenml wrote. Fit the model again.")
    return version


def _read(files: Files, path: object, trusted: Collection[str]) -> Fitted:
    manifest, record = files["manifest.json"], _read_record(files["record.json"])
    stored, given = manifest["labels"], manifest["input"]
    labels = Labels(np.array(stored["classes"], stored["dtype"]), stored["positive"], stored["favourable"])

    def read_predictor(role: str) -> Predictor:
        described, (learner, shift) = manifest["predictors"][role], _read_learner_and_shift(files, role, trusted)
        columns = [Column(**{name: _tupled(value) for name, value in each.items()}) for each in described["columns"]]
        rule = DecisionRule(Calibration(**described["calibration"]), described["threshold"], shift)
        centres = described["centres"] and np.array(described["centres"], float)
        predictor = Predictor(given["names"], given["named"], columns, learner, rule, labels, centres)
        scores = predictor.shifted_scores(np.array(described["probe"]["rows"], np.float32))
        if not np.allclose(scores, described["probe"]["scores"], rtol=0, atol=1e-6):
            raise InputError(
                f"The libraries installed here do not reproduce the stored predictions of {path}. Install the "
                f"versions that it was fitted with, {record.versions}, or fit it again."
            )
        return predictor

    bits = np.unpackbits(np.frombuffer(files["instance_mask.bits"], np.uint8))
    return Fitted(
        predictor=read_predictor("model"),
        baseline=read_predictor("baseline"),
        instance_mask=bits[: record.data.rows].astype(bool),
        trials=_read_table(files["trials.json"]),
        front=_read_table(files["front.json"]),
        record=record,
        training_rows=manifest["sketch"] and RowSketch(**manifest["sketch"]),
        current=CurrentModel(_read_current(files, trusted), labels) if record.baseline.given else None,
        recipes=files.get("recipes.json"),
    )


def _read_learner_and_shift(
    files: Files, role: str, trusted: Collection[str]
) -> tuple[FittedLearner | Average, Shift | None]:
    def read(described: Json, name: str) -> FittedLearner:
        kind, steps, layout = described["kind"], described["preparation"], described["layout"]
        preparation = steps and Preparation(*(steps[step] for step in _PREPARATION))
        return load_learner(kind, files[f"{name}.{kind}"], preparation, layout and Layout(**layout), trusted)

    described, shift = files["manifest.json"]["predictors"][role], None
    if described["shift"]:
        shift = Shift(Calibration(**described["shift"]), FittedLightGBM.parse(files[f"{role}.shift"]))
    if described["kind"] != Average.kind:
        return read(described, role), shift
    members = [Member(read(each, f"{role}.{n}"), each["columns"]) for n, each in enumerate(described["members"])]
    return Average(members), shift


def _read_current(files: Files, trusted: Collection[str]) -> ScoreColumn | StoredClassifier | None:
    if "current.json" in files:
        return ScoreColumn(**files["current.json"])
    own = {name: content for name, content in files.items() if name.startswith("current.")}
    return StoredClassifier(own, trusted) if own else None


def _read_record(stored: Json) -> Record:
    parts = {"run": RunRecord, "data": DataRecord, "winner": WinnerRecord, "baseline": BaselineRecord}
    record = Record(**stored | {name: part(**stored[name]) for name, part in parts.items()})
    for scores in (record.winner.scores, record.baseline.scores, record.winner.matched or {}):
        scores |= {name: _number(value) for name, value in scores.items()}
    for check in record.winner.constraints:
        check["value"] = _number(check["value"])
    return record


def _read_table(columns: Json) -> pd.DataFrame:
    return pd.DataFrame({name: [_number(_tupled(cell)) for cell in cells] for name, cells in columns.items()})


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _number(value: Any) -> Any:
    """JSON has null for NaN."""
    return np.nan if value is None else value
