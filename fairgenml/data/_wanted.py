"""Whether words say that an outcome is one that people want: `approved` does, and so does `not denied`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise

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
