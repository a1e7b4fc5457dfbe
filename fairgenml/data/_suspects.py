"""Columns that are not what they seem.

The first half goes by a column's name and words: a protected attribute, a person's key, or an event's time. The second
compares its values with the attributes and with the outcome.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fairgenml._types import Array
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._schema import Column
from fairgenml.data._values import Levels


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b")


_PROTECTED = _any_word(r"race racial rac raza sex sexo sexe geschlecht \w*gender \w*ethn\w+ etnia \w*religio\w+")
# Where the column has two or three values
_INDICATES_PROTECTED = re.compile(r"\b(hispan\w*|latin[oax]|(fe)?male)\b|^(is )?(black|white|asian|wom[ae]n|muslim)$")
_OTHER_SENSE = _any_word(r"offen\w+ crimes? assault partners ratio gap pct percent\w* share distance track course")
_PROTECTED_VALUES = (
    _any_word("male female man woman men women boy girl"),
    re.compile(r"^(mr|mrs|ms|miss|mx|master|herr|frau|mme|mlle|sr|sra)\.?$"),
    _any_word(r"white black asian hispanic latino caucasian african \w*racial native indigenous islander"),
    _any_word(r"christian catholic protestant muslim islam jewish hindu buddhist sikh atheist none"),
)
_ALSO_COLOURS = {"white", "black", "none"}

_WHO = "patient pat pt customer cust client member applicant student employee emp user account acct person subject"
_WHO += " borrower household candidate participant respondent individual loan case record application"
_KEY = "id uuid key no nr nbr num number code ref"
_PERSONS_KEY = re.compile(
    rf"\b(?:{_WHO.replace(' ', '|')}) ?(?:{_KEY.replace(' ', '|')})$|^id (?:{_WHO.replace(' ', '|')})$"
    r"|^(?:id|pid|uid|uuid|patient|customer|client|member|person|subject|student|account|acct)$"
    r"|\b(?:mrn|ssn|e ?mail(?: address)?|phone number)$"
)
_PERSONS_NAME = re.compile(rf"^(?:(?:first|last|full|given|family|sur|{_WHO.replace(' ', '|')}) ?)*name$|phone$")
_ANY_KEY = re.compile(r"\b(id|uuid|key|nbr)\b|. (no|nr|number)$")

_BIRTH = re.compile(r"birth|\bb?dob\b|born|\bbday|geburt|naissance|nacimiento")
_SINCE = _any_word(r"open\w* hire\w* since join\w* first oldest earliest built founded licen[cs]\w+ employ\w*")
_EVENT = re.compile(
    r"appl|\bapp\b|admi|discharg|decision|submi|creat|visit|issue|origin|transact|event|stamp|^date$|^time$"
)
_TIME = _any_word(
    r"\w*date dt day week month quarter year yr time\w* period semester term cohort vintage on at ts yyyy\w+"
)
_PERIOD = re.compile(r"(19|20)\d\d ?[-/_.]? ?([qmwh]\d\d?|\d\d)|([a-z]{3,9}|q\d|\d\d?)[ /_.-]+(19|20)\d\d", re.I)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_CYCLES = {"day": 366, "week": 53, "month": 12}  # a number beyond these counts on through the years
_DECADE = 3_652  # days; people's dates spread further than the events of one table
_FEW_VALUES, _MOSTLY = 30, 0.6

_ROWS_A_LEVEL = 5  # on average; with fewer, any column could be constant within levels by chance
_FIRST_LOOK = 2_000  # rows, which rule out nearly every column
# A column nearly repeats a level if it predicts it with this MCC, as a copy with one row in ten changed does.
_NEARLY_REPEATS, _GIVES_AWAY = 0.78, 0.9
_RANKS_ALIKE = 0.95  # as an AUC
_PURE, _OF_CLASS = 0.99, 0.5  # or it gives an outcome away if some value means it so surely, in so many of its rows
_FEWEST_ROWS = 20  # of a level or class, and in a bin of numbers
_MOST_BINS, _MOST_LEVELS = 500, 20
_VALUES_READ, _FEWEST_READ, _MOST_READ = 3_000_000, 2_000, 30_000  # a sample of rows bounds the time


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_protected(column: Column, values: Array) -> bool:
    """Whether it is race, ethnicity, sex or religion. `values` are the encoded ones that are not missing."""
    words, distinct = _words(column.name), len(np.unique(values))
    if column.kind != "date" and not _OTHER_SENSE.search(words):
        coded = column.kind == "category" or distinct <= _FEW_VALUES
        if _PROTECTED.fullmatch(words) or words == "faith" or (coded and _PROTECTED.search(words)):
            return True
        if distinct <= 3 and _INDICATES_PROTECTED.search(words):
            return True
    if not 1 < len(column.categories) <= _FEW_VALUES:
        return False
    names = [each.casefold().replace("_", " ") for each in column.categories]
    shares = np.bincount(values.astype(int), minlength=len(names)) / len(values)
    for pattern in _PROTECTED_VALUES:
        found = [pattern.search(name) for name in names]
        telling = {each[0] for each in found if each}
        if len(telling) > 1 and telling - _ALSO_COLOURS and shares @ [bool(each) for each in found] >= _MOSTLY:
            return True
    return set(names) == {"m", "f"}


def names_a_person(column: Column) -> bool:
    """Whether it is a key or an address, of which each person has their own."""
    addresses = sum("@" in each.strip("@") for each in column.categories)
    return bool(_PERSONS_KEY.search(_words(column.name))) or addresses > len(column.categories) / 2


def is_personal(column: Column) -> bool:
    """Whether it is a name or a telephone number, which people may share."""
    return bool(_PERSONS_NAME.search(_words(column.name)))


def is_named_like_a_key(column: Column) -> bool:
    return bool(_ANY_KEY.search(_words(column.name)))


def names_a_period(column: Column) -> bool:
    """Whether new categories are to be expected in it, as time goes on."""
    return bool(_TIME.search(_words(column.name))) or all(map(_YEAR.search, column.categories))


def is_time_of_event(column: Column, values: Array) -> bool:
    """Whether it says when each row came about. `values` are the encoded ones that are not missing, in their order."""
    words = _words(column.name)
    if _BIRTH.search(words):
        return False
    if column.kind == "category":
        return (
            len(column.categories) > 2 and all(map(_PERIOD.fullmatch, column.categories)) and not _SINCE.search(words)
        )
    steps = np.diff(values)
    in_order = bool(np.count_nonzero(steps) > 10 and ((steps >= 0).all() or (steps <= 0).all()))
    low, high = np.percentile(values, [2, 98]).astype(float) + column.offset
    if column.kind == "number":
        named = bool(_TIME.search(words))
        days = _days_between(low, high, "date" in words)
        if days is None or not (named or in_order):
            counts_on = any(unit in words.split() and high > most for unit, most in _CYCLES.items())
            return named and (in_order or (counts_on and bool(_EVENT.search(words)) and not _SINCE.search(words)))
    else:
        days = high - low
    return in_order or (not _SINCE.search(words) and (days < _DECADE or bool(_EVENT.search(words))))


def _days_between(low: float, high: float, called_date: bool) -> float | None:
    """If the numbers are dates: 20240131, 202401, seconds or milliseconds since 1970, or a spreadsheet's days."""
    for first, last, days in (
        (19_000_101, 21_001_231, 365 / 10_000),
        (190_001, 210_012, 365 / 100),
        (6e8, 4e9, 1 / 86_400),
        (6e11, 4e12, 1 / 86_400_000),
        (20_000, 60_000 if called_date else 0, 1),
    ):
        if first <= low and high <= last:
            return (high - low) * days
    return None


def find_sensitive_columns(
    columns: Sequence[Column],
    matrix: Array,
    groups: Groups | None,
    sensitive: pd.DataFrame | None,
    probabilities: pd.DataFrame | None,
    bins: Bins | None,
) -> tuple[list[str], list[str]]:
    """Those that are or repeat an attribute or a group's probability, and the others that attributes determine."""
    levels, determining, unbinned = [], [], []
    if groups and sensitive is not None:
        levels = [groups.of_rows(attribute) for attribute in groups.levels]
        determining = [*levels, groups.of_rows(), groups.cell] if len(levels) > 1 else [*levels]
        unbinned = [
            pd.to_numeric(sensitive[str(name)], errors="coerce").to_numpy(float, na_value=np.nan) for name in bins or ()
        ]
        # Values that were named as unknown still tell a row's record apart.
        named = [
            name for name, level in zip(groups.levels, levels, strict=True) if sensitive[name][level < 0].notna().any()
        ]
        determining += [Levels.of(sensitive[name]).codes for name in named if name not in map(str, bins or ())]
    chances = [] if probabilities is None else list(probabilities.to_numpy().T)
    repeating, determined = [], []
    for column, values in zip(columns, matrix.T, strict=True):
        is_attribute = groups is not None and column.name in groups.levels
        is_chance = any(np.allclose(np.nan_to_num(values), each, atol=1e-6) for each in chances)
        if is_attribute or is_chance or any(repeats(column, values, level) for level in levels):
            repeating.append(column.name)
        elif any(_is_determined(values, level) for level in determining) or any(
            _is_function_of(values, each) for each in unbinned
        ):
            determined.append(column.name)
    return repeating, determined


def repeats(column: Column, values: Array, level: Array) -> bool:
    """Whether a column is an attribute under another name, or the number that its bands were cut from."""
    both = (level >= 0) & ~np.isnan(values)
    if both.sum() < (level >= 0).sum() / 2:
        return False
    values, level = values[both], level[both]
    low, high = np.full(level.max() + 1, np.inf, values.dtype), np.full(level.max() + 1, -np.inf, values.dtype)
    np.minimum.at(low, level, values)
    np.maximum.at(high, level, values)
    order = np.argsort(low)[: np.isfinite(low).sum()]
    low, high = low[order], high[order]
    apart = len(low) > 1 and (high[:-1] < low[1:]).all()
    return bool(apart and (column.kind != "category" or (low == high).all()))


def _is_determined(values: Array, level: Array) -> bool:
    """Whether each level has one value of the column, as with an indicator of a level. -1 is an unknown level.

    Missing values may be a value of their own, or be scattered.
    """
    head = slice(_FIRST_LOOK)
    if not _one_value_a_level(*_known(values[head], level[head])) or len(level) < _ROWS_A_LEVEL * (level.max() + 1):
        return False
    if _one_value_a_level(np.nan_to_num(values, nan=np.inf), level + 1):
        return True
    present, of_present = _known(values, level)
    return len(present) > len(values) / 2 and np.ptp(present) > 0 and _one_value_a_level(present, of_present)


def _is_function_of(values: Array, number: Array) -> bool:
    """Whether a column is a plain function of a number, such as a step at 67 in an age, or a parabola.

    Its course may turn once. An exact age can tell people apart, so being constant for each age is not enough.
    """
    for rows in (slice(_FIRST_LOOK), slice(None)):
        both = ~np.isnan(values[rows]) & ~np.isnan(number[rows])
        order = np.argsort(number[rows][both])
        steps, moves = np.diff(values[rows][both][order]), np.diff(number[rows][both][order]) > 0
        if steps[~moves].any() or np.count_nonzero(np.diff(np.sign(steps[steps != 0]))) > 1:
            return False
    return bool(steps.any() and moves.sum() >= _FEWEST_ROWS and both.mean() > 0.5)


def _known(values: Array, level: Array) -> tuple[Array, Array]:
    both = (level >= 0) & ~np.isnan(values)
    return values[both], level[both]


def _one_value_a_level(values: Array, level: Array) -> bool:
    last = np.empty(level.max(initial=0) + 1, values.dtype)
    last[level] = values
    return bool((last[level] == values).all())


def find_near_copies(columns: Sequence[Column], matrix: Array, groups: Groups, clusters: Array | None) -> list[str]:
    """The columns that nearly repeat an attribute, or that stand for little else than one of its levels.

    A column of many values, such as a place of birth, may tell one level and still say much besides.
    """
    rows = _sample(matrix)
    attributes, near = list(_levels(groups.take(rows))), []
    for column, values in zip(columns, matrix[rows].T, strict=True):
        bins = _binned(values, column.kind == "category")
        few = np.count_nonzero(np.bincount(bins)) <= _MOST_LEVELS
        for known, members in attributes:
            mccs = np.array([_mcc_from_bin(bins[known], member) for member in members])
            if mccs.max() >= _NEARLY_REPEATS and clusters is not None:
                mccs = np.array(
                    [_mcc_across_clusters(bins[known], member, clusters[rows][known]) for member in members]
                )
            if mccs.max() >= _NEARLY_REPEATS and (
                few
                or np.average(mccs, weights=members.sum(axis=1)) >= _NEARLY_REPEATS
                or (column.kind == "number" and _rises_with(values[known], members[mccs.argmax()]))
            ):
                near.append(column.name)
    return near


def _rises_with(values: Array, member: Array) -> bool:
    """Or falls, as a probability of the level does, and a code in no order does not."""
    ranks = pd.Series(values).rank(na_option="top").to_numpy()
    auc = (ranks[member].mean() - (member.sum() + 1) / 2) / (~member).sum()
    return bool(max(auc, 1 - auc) >= _RANKS_ALIKE)


def find_leaks(columns: Sequence[Column], matrix: Array, y: Array) -> tuple[list[str], list[str]]:
    """The columns that give the outcome away; and all columns, with the one that predicts it best first."""
    rows = _sample(matrix)
    y, leaks, strength = y[rows], [], {}
    for column, values in zip(columns, matrix[rows].T, strict=True):
        bins = _binned(values, column.kind == "category")
        strength[column.name] = _mcc_from_bin(bins, y)
        if min(y.sum(), (~y).sum()) >= _FEWEST_ROWS and (
            strength[column.name] >= _GIVES_AWAY or _one_value_tells(bins, y)
        ):
            leaks.append(column.name)
    return leaks, sorted(strength, key=strength.__getitem__, reverse=True)


def _sample(matrix: Array) -> Array:
    count = int(np.clip(_VALUES_READ // matrix.shape[1], _FEWEST_READ, _MOST_READ))
    return np.sort(np.random.default_rng(0).choice(len(matrix), min(count, len(matrix)), replace=False))


def _levels(groups: Groups) -> Iterator[tuple[Array, Array]]:
    """For each attribute: the rows that have it, and its large levels by which of those rows are of them."""
    for attribute in groups.levels:
        level = groups.of_rows(attribute)
        sizes = np.bincount(level[level >= 0])
        largest = np.argsort(-sizes)[: 1 if len(sizes) == 2 else _MOST_LEVELS]
        large = largest[(sizes[largest] >= _FEWEST_ROWS) & (sizes[largest] <= sizes.sum() - _FEWEST_ROWS)]
        if len(large):
            yield level >= 0, level[level >= 0] == large[:, None]


def _binned(values: Array, categorical: bool) -> Array:
    """Categories as they are, numbers in bins of even size, and missing values as 0. A common number is a bin alone."""
    missing, codes = np.isnan(values), np.nan_to_num(values)
    if not categorical:
        edges = np.unique(np.sort(values[~missing])[:: max(_FEWEST_ROWS, len(values) // _MOST_BINS)])
        codes = np.searchsorted(edges, codes, "left") + np.searchsorted(edges, codes, "right")
    return np.where(missing, 0, codes.astype(int) + 1)


def _mcc_from_bin(bins: Array, target: Array) -> float:
    """The MCC of guessing each row's target from the other rows in its bin, so that many values alone earn nothing."""
    hits, sizes = np.bincount(bins, target), np.bincount(bins)
    share, misses = hits.sum() / sizes.sum(), sizes - hits
    return _mcc(hits @ (hits - 1 + share > sizes / 2), misses @ (hits + share > sizes / 2), hits.sum(), misses.sum())


def _mcc_across_clusters(bins: Array, target: Array, clusters: Array) -> float:
    """The same from the rows of other clusters, since any column that is fixed for a person predicts their group."""
    own = pd.factorize(clusters.astype(np.int64) * (bins.max() + 1) + bins)[0]
    hits, sizes = (np.bincount(bins, each)[bins] - np.bincount(own, each)[own] for each in (target, None))
    guess = hits + target.mean() > (sizes + 1) / 2
    return _mcc(float((guess & target).sum()), float((guess & ~target).sum()), target.sum(), (~target).sum())


def _mcc(tp: float, fp: float, positives: float, negatives: float) -> float:
    spread = (tp + fp) * (positives + negatives - tp - fp) * positives * negatives
    return float((tp * negatives - fp * positives) / np.sqrt(spread)) if spread else 0.0


def _one_value_tells(bins: Array, y: Array) -> bool:
    """Whether one value, or anything but the usual value, means the rarer outcome, as a sum recovered means default."""
    rarer = y if y.mean() <= 0.5 else ~y
    hits, sizes = np.bincount(bins, rarer), np.bincount(bins)
    usual = sizes.argmax()
    hits, sizes = np.append(hits, hits.sum() - hits[usual]), np.append(sizes, len(y) - sizes[usual])
    return bool(((hits >= _PURE * sizes) & (hits >= max(_OF_CLASS * rarer.sum(), _FEWEST_ROWS))).any())
