"""The two classes: which is positive, and which is the favourable outcome, by the settings or by the words."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import first_place
from fairgenml.data._values import Levels, key

_OBVIOUS = {"1": ("0", "-1"), "true": ("false",), "yes": ("no",), "y": ("n",), "t": ("f",), "positive": ("negative",)}
_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}

# Words for an outcome that people want, as `approved` is, and so is `not denied`
_WANTED = re.compile(
    r"approv(e|ed|al)|accept(ed|ance)?|grant(ed)?|hired?|pass(ed)?|good|eligible|qualified|shortlist(ed)?|promoted?"
    r"|award(ed)?|funded|originated|repa(id|y)|paid|success(ful)?|succeeded|favou?rable|creditworthy|legit(imate)?"
    r"|released|paroled|graduated?|survived?|allow(ed)?|acquitted|cleared"
)
_UNWANTED = re.compile(
    r"den(y|ied|ial)|reject(ed|ion)?|declined?|refus(e|ed|al)|fail(ed|ure)?|bad|default(s|ed|er)?|delinquen(t|cy)"
    r"|in(eligible)|(un|dis)(qualified|approved|favou?rable|successful|paid|funded)|fraud(ulent)?|charge(d)?off"
    r"|writ(e|ten)off|arrears|bankrupt(cy)?|foreclos(ed|ure)|evict(ed|ion)|fired|dismissed|adverse|(re)?arrest(ed)?"
    r"|recid\w*|reoffend(ed)?|convicted|detained|readmi(t|tted|ssion)|died|dead|death|drop(ped)?out"
    r"|blocked|turneddown|highrisk"
)
# Wanted beside a word such as `rejected`, but not by themselves: people are selected for searches too.
_OFTEN_WANTED = re.compile(r"select(ed)?|admit(ted)?|offer(ed)?|invited?|interview(ed)?|advanced?|lowrisk")
_OFTEN_UNWANTED = frozenset(
    {"risk", "risky", "pd", "flag", "flagged", "searched", "sanctioned", "penalty", "churn", "churned", "terminated"}
)
_NOT = frozenset({"no", "not", "non", "never", "without"})


@dataclass(frozen=True)
class Labels:
    """The outcome's two classes, and which is positive and which favourable."""

    classes: Array  # sorted, as scikit-learn has them
    positive: int  # a position in `classes`
    favourable: int | None = None  # None where neither the user nor the words say
    doubted_by: str | None = field(default=None, compare=False)  # a name that puts the custom in doubt

    @classmethod
    def learn(
        cls,
        y: pd.Series,
        pos_label: Any,
        favourable_label: Any,
        remarks: Remarks,
        what: str = "y",
        names: Iterable[object] = (),
    ) -> Labels:
        """`names` are those of other columns that rise with the positive class, such as decisions or scores."""
        levels = complete_levels(y, what)
        if len(levels.keys) < 2:
            raise InputError(f"{what} has only one class, {listing(levels.values)}. Rows of both outcomes are needed.")
        if len(levels.keys) > 2:
            continuous = y.dtype.kind == "f" and (y % 1 != 0).any()
            raise InputError(
                f"Only binary classification is supported. {what} {'is continuous, with' if continuous else 'has'} "
                f"{len(levels.keys):,} classes: {listing(levels.values)}. Map them to two outcomes."
            )
        levels.report_merged(what, remarks)
        values = levels.values
        mixed = isinstance(values[0], str) != isinstance(values[1], str)
        as_objects = mixed or isinstance(values[0], str)
        classes = np.array(sorted(values, key=str if mixed else None), dtype=object if as_objects else None)
        obvious = obvious_positive(classes)
        if pos_label is not None:
            positive = _position(pos_label, classes, "pos_label")
        elif obvious is not None:
            positive = obvious
        else:
            positive = 1
            remarks.notice(
                f"Taking {listing(classes[1:])} as the positive class, and {listing(classes[:1])} as the "
                "negative one. Set pos_label to choose."
            )
        if favourable_label is not None:
            return cls(classes, positive, _position(favourable_label, classes, "favourable_label"))
        favourable, doubted_by, source = wanted_label(classes), None, "the labels"
        if obvious is not None:
            (wanted, doubted_by), source = said_by_names([y.name, *names]), "the column's name"
            favourable = {True: obvious, False: 1 - obvious, None: None}[wanted]
        elif favourable is None and pos_label is not None:
            doubted_by, source = said_by_names([classes[positive], y.name, *names])[1], "pos_label"
            favourable = None if doubted_by else positive
        if favourable is not None:
            remarks.notice(
                f"Going by {source}, people want the outcome {listing([classes[favourable]])}. Set favourable_label "
                "to change that."
            )
        return cls(classes, positive, favourable, doubted_by)

    @property
    def favourable_is_open(self) -> bool:
        """Whether it would be a toss of a coin. With labels such as 0 and 1, it is the positive class by custom."""
        unsaid = self.favourable is None and wanted_label(self.classes) != self.positive
        return unsaid and obvious_positive(self.classes) is None

    @property
    def favours_positive(self) -> bool:
        return self.favourable in (None, self.positive)

    @property
    def names(self) -> tuple[Any, Any]:
        """The negative and the positive class, as plain Python values."""
        classes = self.classes.tolist()
        return classes[1 - self.positive], classes[self.positive]

    def encode(self, column: pd.Series, what: str) -> Array:
        """True for the positive class."""
        levels = complete_levels(column, what)
        positions = [_find(each, self.classes) for each in levels.values]
        strangers = [each for each, position in zip(levels.values, positions, strict=True) if position is None]
        if strangers:
            raise InputError(
                f"{what} holds {listing(strangers, most=4)}, but the classes are {listing(self.classes)}. "
                "Use the same two labels; probabilities go in as scores."
            )
        return (np.array(positions) == self.positive)[levels.codes]

    def decode(self, positive: Array) -> Array:
        return self.classes[np.where(positive, self.positive, 1 - self.positive)]

    def by_class(self, positive: Array) -> Array:
        """The positive class's probabilities as a column for each class."""
        return np.column_stack([1 - positive, positive] if self.positive else [positive, 1 - positive])

    @property
    def selected_outcome(self) -> str:
        """What a selection rate counts, in words that pass no judgement where the user has not."""
        return f"the outcome {self.names[1]!r}" if self.favourable is None else "the favourable outcome"

    def require_favourable(self, needed_by: Iterable[str]) -> None:
        """Refuse what would be decided on a guess of the outcome that people want."""
        if not (needs := ", ".join(needed_by)) or not (self.favourable_is_open or self.doubted_by):
            return
        cause = f"{self.doubted_by!r} sounds like something unwanted" if self.doubted_by else "the labels do not say"
        raise InputError(
            f"For {needs}, it matters which of {listing(self.classes)} people want, and {cause}. Name the wanted one "
            "with favourable_label."
        )


def complete_levels(column: pd.Series, what: str) -> Levels:
    levels = Levels.of(column)
    missing = levels.codes < 0
    if not len(column):
        raise InputError(f"{what} has no rows.")
    if missing.any():
        raise InputError(
            f"{what} is missing (NaN or blank) in {missing.sum():,} of {len(column):,} rows, first at "
            f"{first_place(column.index, missing)}. Drop those rows or fill them in."
        )
    return levels


def obvious_positive(classes: Array) -> int | None:
    """The position of the positive class, where the two labels make it plain, as 0 and 1 or yes and no do."""
    keys = [key(each) for each in classes]
    return next((place for place in (0, 1) if keys[1 - place] in _OBVIOUS.get(keys[place], ())), None)


def decision_classes(decisions: pd.Series, favourable_label: Any, what: str) -> Array:
    """The two classes of decisions that come with no outcomes. If all are alike, the other class is supplied."""
    values = complete_levels(decisions, what).values
    if len(values) == 1:
        alone = key(values[0])
        pairs = [(positive, negatives[0]) for positive, negatives in _OBVIOUS.items()]
        other = next((pair[pair[0] == alone] for pair in pairs if alone in pair), favourable_label)
        if not isinstance(values[0], str) and other in _TRUTH:
            other = type(values[0])(not values[0])
        decisions = pd.Series(values if other is None else [*values, other])
    return Labels.learn(decisions, None, None, Remarks(silent=True), what).classes


def _find(label: Any, classes: Array) -> int | None:
    keys = [key(each) for each in classes]
    forms = (key(label), _TRUTH.get(key(label)), key(label).removeprefix("+"))  # a file's +1 is read as 1
    return next((keys.index(each) for each in forms if each in keys), None)


def _position(label: Any, classes: Array, setting: str) -> int:
    position = _find(label, classes)
    if position is None:
        raise InputError(f"{setting} is {label!r}, but the classes are {listing(classes)}. Name one of them.")
    return position


def wanted_label(labels: Iterable[object]) -> int | None:
    """The position of the wanted one of two labels. Both must say so, since `good` may stand beside `excellent`."""
    first, second = map(_words, labels)
    signs = [_sign(first), _sign(second)]
    if not _NOT & {*first, *second} and -1 in signs:
        signs = [
            sign or any(map(_OFTEN_WANTED.fullmatch, words)) for sign, words in zip(signs, (first, second), strict=True)
        ]
    return signs.index(1) if set(signs) == {1, -1} else None


def said_by_names(names: Iterable[object]) -> tuple[bool | None, str | None]:
    """Whether the first name that says anything stands for a wanted outcome; and that name, if it may not.

    A name is weaker evidence than a label: `default` may be a model's name, and `credit_risk` is often 1 for good.
    """
    for name in names:
        words = [] if name is None else _words(name)
        if _sign(words) > 0:
            return True, None
        if _signs(words) or _OFTEN_UNWANTED & {*words}:
            return False if _sign(words) else None, str(name)
    return None, None


def _words(text: object) -> list[str]:
    """Each word, and each two neighbours as one, for `charged off` and `high risk`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text)).lower())
    return words + [first + second for first, second in pairwise(words)]


def _signs(words: list[str]) -> set[int]:
    return {sign for sign, known in ((1, _WANTED), (-1, _UNWANTED)) if any(map(known.fullmatch, words))}


def _sign(words: list[str]) -> int:
    """1 for wanted, -1 for unwanted, and 0 where the words say neither or both."""
    return sum(_signs(words)) * (-1 if _NOT & {*words} else 1)
