"""A whole model as one ONNX graph, from its columns to its decision. It needs the extra `onnx`."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

import fairgenml
from fairgenml._errors import InputError
from fairgenml.data._labels import Labels
from fairgenml.data._schema import Column
from fairgenml.data._values import key
from fairgenml.learners.fitted._graph import ML, OPSETS, Graph, Tensor
from fairgenml.model._predictor import Predictor

OUTPUTS = ("label", "probability")
_IR_VERSION = 10  # the lowest for these operator sets, so that older runtimes open the file
_MOST_BYTES = 2**31 - 1  # of a protocol buffer
_END = "\x1f"  # pads a text to a fixed number of words; no category holds it, since Python takes it for a space
_OTHER_SPACES = "\t\xa0"
_INPUTS = {
    "number": (TensorProto.DOUBLE, "A number; NaN if missing."),
    "date": (TensorProto.DOUBLE, "Days since 1970-01-01 in UTC; NaN if missing."),
    "category": (TensorProto.STRING, "Text; empty if missing."),
}


def convert(predictor: Predictor, names: list[str], caveats: list[str]) -> bytes:
    """`names` are those of the inputs, one for each of the predictor's columns."""
    graph, labels, columns = Graph(), predictor.labels, list(zip(names, predictor.columns, strict=True))
    encoded = [
        _codes(graph, Tensor(graph, name), column)
        if column.kind == "category"
        else _numbers(graph, Tensor(graph, name), column)
        for name, column in columns
    ]
    matrix = graph.add("Concat", *encoded, axis=1)
    probability = graph.add(
        "Reshape", predictor.rule.export(graph, predictor.learner.export(graph, matrix), matrix), [-1]
    )
    positive = graph.add("GreaterOrEqual", probability, float(predictor.threshold))
    classes = label_values(labels)
    graph.name(graph.add("Gather", classes, graph.add("Cast", positive, to=TensorProto.INT64)), "label")
    graph.name(probability, "probability")
    inputs = [
        helper.make_tensor_value_info(name, _INPUTS[column.kind][0], ["rows", 1], _INPUTS[column.kind][1])
        for name, column in columns
    ]
    outputs = [
        helper.make_tensor_value_info(
            "label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"], "The decision."
        ),
        helper.make_tensor_value_info("probability", TensorProto.DOUBLE, ["rows"], f"That of {labels.names[1]!r}."),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "fairgenml", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="fairgenml",
        producer_version=fairgenml.__version__,
    )
    facts = {"threshold": repr(float(predictor.threshold)), "positive_class": str(labels.names[1])}
    helper.set_model_props(model, facts | ({"caveats": " ".join(caveats)} if caveats else {}))
    if model.ByteSize() > _MOST_BYTES:
        raise InputError(
            "The model is beyond ONNX's limit of 2 GB. Fit again without forests, or with ensemble_size=1."
        )
    return model.SerializeToString()


def label_values(labels: Labels) -> Any:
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
    codes = graph.add(
        "LabelEncoder",
        joined,
        domain=ML,
        keys_strings=[*keys, f"{_END} " * words],
        values_floats=[*spellings.values(), fill],
        default_float=other,
    )
    return graph.add("Cast", codes, to=TensorProto.DOUBLE)


def _spellings(column: Column) -> dict[str, float]:
    """Each category's code under its usual spellings, with ASCII in lower case."""
    spellings: dict[str, float] = {}
    for code, category in enumerate(column.categories):
        own = key(category)
        cases = (category, own, category.lower(), category.upper(), category.title(), category.capitalize(), f"{own}.0")
        for text in (unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")):
            if key(text) == own:
                spellings |= dict.fromkeys(
                    _spaced([each.encode().lower().decode() for each in text.split()]), float(code)
                )
    return spellings


def _spaced(words: list[str]) -> Iterator[str]:
    """With plain spaces; and with a space that ONNX does not split at, in every gap, in one, or at an end."""
    yield " ".join(words)
    for space in _OTHER_SPACES:
        yield space.join(words)
        for gap in range(len(words) + 1):
            yield " ".join(words[:gap]) + space + " ".join(words[gap:])
