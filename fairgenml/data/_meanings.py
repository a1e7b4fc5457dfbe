"""What a column plainly is, by its name and its values: a protected attribute, a person's key, or an event's time."""

from __future__ import annotations

import re

import numpy as np

from fairgenml._types import Array
from fairgenml.data._schema import Column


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
        (20_000, 60_000 * called_date, 1),
    ):
        if first <= low and high <= last:
            return (high - low) * days
    return None
