"""Whether the evidence shows a less discriminatory alternative, and why or why not, in words.

Evidence is plain data: the `claims` of a gain, the best first, or None if there was no test; the groups whose ratio
clearly `falls`, among those of the `attributes`; the bounds on performance or on the selection rate that are `missed`;
and `caveats`, which qualify a finding and do not undo it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairgenml._errors import listing
from fairgenml._types import Json

_AMONG = {"tpr": 1, "fpr": 0}  # the true outcome of the rows that a rate is taken over
_MOST_FALLS = 3
_FOUND = "A less discriminatory alternative was found"


def holds(evidence: Json) -> bool:
    return _against(evidence) is None


def verdict(gain: Json | None, confirmation: Json | None = None) -> str:
    """A first line. `gain` is the search's evidence, and `confirmation` that of an audit's rows."""
    if gain is None:
        return "This alternative or its cut-off was picked by hand, so the search did not test it"
    if cause := _against(gain):
        return f"No better alternative was found: {cause}"
    if confirmation is None:
        return "; ".join([_FOUND, *gain["caveats"]])
    if confirmation["claims"] is None:
        return "The search found an alternative, which these rows cannot test"
    if cause := _against(confirmation):
        return f"The search found an alternative, but on these rows {cause}"
    if confirmation["caveats"]:
        return f"{_FOUND}, and these rows confirm its gain; {confirmation['caveats'][0]}"
    return f"{_FOUND}, and these rows confirm it"


def reasons(evidence: Json, labels: Sequence[Any], rows: str | None = None) -> str:
    """`labels` are the negative and the positive class. By default the `rows` are the search's."""
    if evidence["claims"] is None:
        needs = "new rows, the baseline's output on them, and enough people of the group under the same name"
        return f"Repeating the test takes {needs}." if rows else "Raise time_budget."
    held_back = evidence.get("held_back")
    tested = rows or (f"{held_back:,} rows whose groups the search never saw" if held_back else "the search's own rows")
    sentences = [f"The model misses {' and '.join(evidence['missed'])}."] * bool(evidence["missed"])
    for claim in evidence["claims"]:
        doubt = "" if claim["sure"] or claim["high"] < 0 else ", which may be noise"
        sentences.append(f"On {tested}, at the same selection rate, {_change(claim, labels)}{doubt}.")
        tested = "those rows"
    falls = [f"On {rows or 'all rows'}, {_change(fall, labels)}." for fall in evidence["falls"][:_MOST_FALLS]]
    none = f"No group's ratio clearly falls by {listing(evidence['attributes'])}; no other attribute was examined."
    return " ".join(sentences + (falls or [none]))


def _against(evidence: Json) -> str | None:
    if evidence["claims"] is None:
        return "there was no time to test the best"
    if evidence["missed"]:
        rate = all(bound.startswith("selection_rate") for bound in evidence["missed"])
        return "the model selects another share than was asked" if rate else "the model loses too much performance"
    if not evidence["claims"]:
        return "no group that is large enough to tell is behind"
    if not evidence["claims"][0]["sure"]:
        return "no gain is beyond noise"
    return "another group's ratio falls" if evidence["falls"] else None


def ratio_change(row: Json, labels: Sequence[Any]) -> str:
    among = f" among those whose true outcome is {labels[_AMONG[row['rate']]]!r}" if row["rate"] in _AMONG else ""
    against = f" to {row['against']!r}" if row.get("against") else ""
    return (
        f"the ratio of {row['group']!r}{against} ({row['attribute']}){among} goes from {row['before']:.3f} to "
        f"{row['now']:.3f}"
    )


def _change(row: Json, labels: Sequence[Any]) -> str:
    return f"{ratio_change(row, labels)} (a change of {row['low']:+.3f} to {row['high']:+.3f}, with 95% confidence)"
