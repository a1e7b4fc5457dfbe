"""A whole model as one ONNX graph, from its columns to its decision, checked against `predict` in onnxruntime."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, require_extra
from fairgenml._types import Array
from fairgenml.data._distributions import PERCENTILES
from fairgenml.data._labels import Labels
from fairgenml.data._schema import MOST_CATEGORIES, Column, complete, read_matrix
from fairgenml.data._values import key
from fairgenml.model._fitted import Fitted
from fairgenml.model._predictor import Predictor, split_points
from fairgenml.model._reasons import names_beside

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_OUTPUTS = ("label", "probability")
_INPUTS: dict[str, tuple[type, str]] = {  # by a column's kind: the type and the description
    "number": (float, "A number; NaN if missing."),
    "date": (float, "Days since 1970-01-01 in UTC; NaN if missing."),
    "category": (object, "Text; empty if missing."),
}
_END = "\x1f"  # pads a text to a fixed number of words; no category holds it, since Python takes it for a space
_OTHER_SPACES = "\t\xa0"
_ROWS = 2 * MOST_CATEGORIES  # invented for the check, so that every category has its turn
_TOLERANCE = 1e-5  # on a probability; XGBoost and FairContrast work in single precision, and the graph in double
_VALUES_A_BATCH = 1_000_000
_UNSEEN = "a category that was not learned"


def export_onnx(fitted: Fitted, X: Any = None) -> tuple[bytes, int]:
    """The file's content, and how many rows it was checked on."""
    for module in ("onnx", "onnxruntime"):
        require_extra("onnx", "Export to ONNX", module)
    import onnxruntime

    runtime = f"onnxruntime {onnxruntime.__version__}"
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise InputError(f"{runtime} can run out of memory on such a graph. Upgrade it to 1.23 or newer.")
    predictor = fitted.predictor
    names = names_beside([*_OUTPUTS, ""], [column.name for column in predictor.columns], Remarks())
    content = _convert(predictor, names, fitted.record.moved_cut_off)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    tables = {"invented rows": _invented(predictor)} | ({} if X is None else {"rows of X": predictor.frame(X)})
    for what, table in tables.items():
        if difference := _first_difference(session, names, predictor, table):
            raise InputError(
                f"{runtime} does not reproduce predict on the {what}, so nothing was written. {difference}"
            )
    return content, sum(map(len, tables.values()))


def _convert(predictor: Predictor, names: list[str], caveats: list[str]) -> bytes:
    """`names` are those of the inputs, one for each of the predictor's columns."""
    from fairgenml.learners._graph import Graph

    graph, encoded = Graph(), []
    for name, column in zip(names, predictor.columns, strict=True):
        encode = _codes if column.kind == "category" else _numbers
        encoded.append(encode(graph, graph.input(name, ["rows", 1], *_INPUTS[column.kind]), column))
    matrix = graph.add("Concat", *encoded, axis=1)
    scores = predictor.learner.export(graph, matrix)
    probability = graph.add("Reshape", predictor.rule.export(graph, scores, matrix), [-1])
    threshold, classes, positive = float(predictor.threshold), _classes(predictor.labels), predictor.labels.names[1]
    label = graph.add("Gather", classes, graph.cast(graph.add("GreaterOrEqual", probability, threshold), np.int64))
    graph.output(label, "label", ["rows"], classes.dtype, "The decision.")
    graph.output(probability, "probability", ["rows"], float, f"That of {positive!r}.")
    metadata = {"threshold": repr(threshold), "positive_class": str(positive)}
    return graph.serialise(metadata | ({"caveats": " ".join(caveats)} if caveats else {}))


def _classes(labels: Labels) -> Array:
    """The negative and the positive class. Two of different types become text."""
    plain = all(isinstance(each, int | float) for each in labels.names)
    return np.array(labels.names) if plain else np.array(list(map(str, labels.names)), object)


def _numbers(graph: Graph, values: Tensor, column: Column) -> Tensor:
    """As `Column.complete`, after rounding."""
    known = graph.add("LessOrEqual", graph.add("Abs", values), float(np.finfo(np.float32).max))
    rounded = graph.rounded(graph.add("Where", known, values - column.offset if column.offset else values, np.nan))
    if len(column.all_codes):
        distances = graph.add("Abs", graph.add("Sub", rounded, column.all_codes.astype(float)))
        known = graph.add("And", known, graph.add("Greater", graph.add("ReduceMin", distances, [1]), 0.0))
    return graph.add("Where", known, rounded, np.nan if column.fill is None else float(np.float32(column.fill)))


def _codes(graph: Graph, texts: Tensor, column: Column) -> Tensor:
    """As in Python, neither case nor stray spaces matter. ONNX cannot trim, so texts are split and joined again."""
    fill, other = (np.nan if each is None else each for each in (column.fill, column.other))
    spellings = _spellings(column) | {"?": fill}
    words = 1 + max(spelling.count(" ") + 1 for spelling in spellings)
    flat = graph.add("Concat", [""], graph.add("Reshape", texts, [-1]), axis=0)  # the next step refuses an empty batch
    # The locale C is on every system. It lowers only ASCII.
    lowered = graph.add("StringNormalizer", flat, case_change_action="LOWER", is_case_sensitive=1, locale="C")
    padded = graph.add("StringConcat", lowered, f" {_END}" * words)
    split = graph.add("StringSplit", padded, outputs=2, maxsplit=words)
    spaced = graph.add("StringConcat", graph.add("Slice", split, [1, 0], [2**62, words]), " ")
    joined = reduce(
        lambda text, word: graph.add("StringConcat", text, word), (graph.columns(spaced, [n]) for n in range(words))
    )
    keys = [f"{spelling} " + f"{_END} " * (words - 1 - spelling.count(" ")) for spelling in spellings]
    return graph.look_up(joined, [*keys, f"{_END} " * words], [*spellings.values(), fill], other)


def _spellings(column: Column) -> dict[str, float]:
    """Each category's code under its usual spellings, with ASCII in lower case."""
    spellings: dict[str, float] = {}
    for code, category in enumerate(column.categories):
        own = key(category)
        cases = (category, own, category.lower(), category.upper(), category.title(), category.capitalize(), f"{own}.0")
        for text in (unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")):
            if key(text) == own:
                words = [word.encode().lower().decode() for word in text.split()]
                spellings |= dict.fromkeys(_spaced(words), float(code))
    return spellings


def _spaced(words: list[str]) -> Iterator[str]:
    """With plain spaces; and with a space that ONNX does not split at, in every gap, in one, or at an end."""
    yield " ".join(words)
    for space in _OTHER_SPACES:
        yield space.join(words)
        for gap in range(len(words) + 1):
            yield " ".join(words[:gap]) + space + " ".join(words[gap:])


def _first_difference(session: Any, names: list[str], predictor: Predictor, table: pd.DataFrame) -> str | None:
    """In words, where the graph and the predictor disagree on these rows, if they do."""
    raw = read_matrix(table, predictor.columns, Remarks(silent=True))
    inputs = dict(zip(names, _as_inputs(predictor, table, raw), strict=True))
    expected = predictor.probability_of(complete(raw, predictor.columns))
    decided = _classes(predictor.labels)[predictor.rule.selects(expected).astype(int)]
    step = _VALUES_A_BATCH // len(names)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        label, probability = session.run(_OUTPUTS, {name: values[rows] for name, values in inputs.items()})
        flipped = (label != decided[rows]) & (np.abs(expected[rows] - predictor.threshold) > _TOLERANCE)
        close = np.abs(probability - expected[rows]) <= _TOLERANCE
        if (wrong := np.flatnonzero(flipped | ~close)).size:
            row = start + wrong[0]
            remedy = _remedy(predictor, table.iloc[row])
            return f"Row {row + 1:,} gets {probability[wrong[0]]:.6f} for {expected[row]:.6f}. {remedy}"
    return None


def _as_inputs(predictor: Predictor, table: pd.DataFrame, matrix: Array) -> list[Array]:
    """Categories as the text that they came as, and the rest as numbers."""
    return [
        np.array(["" if pd.isna(value) else str(value) for value in table[column.name]], object).reshape(-1, 1)
        if column.kind == "category"
        else values[:, None].astype(float) + column.offset
        for column, values in zip(predictor.columns, matrix.T, strict=True)
    ]


def _remedy(predictor: Predictor, row: pd.Series) -> str:
    for column in predictor.columns:
        value = row[column.name]
        unusual = isinstance(value, str) and not (value.isascii() and value.isprintable())
        if unusual and (known := [each for each in column.categories if key(each) == key(value) and each != value]):
            return f"The graph does not know the spelling {value!r} in {column.name!r}. Write it as {known[0]!r}."
    return "Upgrade onnxruntime, or serve the model from Python."


def _invented(predictor: Predictor) -> pd.DataFrame:
    """Typical rows, with values on either side of a split, and blanks, codes and unseen categories."""
    rng, splits = np.random.default_rng(0), split_points(predictor.members_and_shift, len(predictor.columns))
    table = {}
    for column, values, points in zip(predictor.columns, predictor.invented_rows(_ROWS).T, splits, strict=True):
        draw = rng.integers(PERCENTILES, size=_ROWS)  # from 0 to 99; it picks what each value becomes
        if column.kind == "category":
            table[column.name] = _categories(column, values, draw, rng)
            continue
        if len(points):
            at_split = rng.choice(points, _ROWS).astype(np.float32)
            beside = np.nextafter(at_split, at_split + rng.choice([-1, 0, 1], _ROWS) * np.float32(1e30))
            values = np.where(draw < 20, beside, values)
        if len(column.all_codes):
            values = np.where(draw == 94, rng.choice(column.all_codes, _ROWS), values)
        values = np.where(draw >= 95, np.nan, values).astype(np.float32).astype(float)
        table[column.name] = values + column.offset if column.kind == "number" else _dates(values)
    return pd.DataFrame(table)


def _categories(column: Column, typical: Array, draw: Array, rng: np.random.Generator) -> Array:
    count = len(column.categories)
    codes = np.where(draw >= 90, count + draw % 2, np.nan_to_num(typical, nan=count)).astype(int)
    codes[rng.permutation(_ROWS)[:count]] = np.arange(count)
    return np.array([*column.categories, None, _UNSEEN], object)[codes]


def _dates(days: Array) -> Array:
    return np.round(days.clip(-719_162, 2_932_896) * 86_400).astype("datetime64[s]")  # the years 1 to 9999
