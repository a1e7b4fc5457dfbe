"""Whether the evidence shows a less discriminatory alternative, and why or why not, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from fairgenml._types import Json

_AMONG = {"tpr": 1, "fpr": 0}  # the true outcome of the rows that a rate is taken over
_MOST_FALLS = 3


def holds(evidence: Json) -> bool:
    """`evidence` has the claims, the best first; the groups that clearly fall; and the missed bounds."""
    return _against(evidence) is None


def verdict(gain: Json | None, confirmation: Json | None = None) -> str:
    """A first line. `gain` is the search's evidence, and `confirmation` that of the audited rows."""
    if gain is None:
        return "This alternative was picked by hand, so the search did not test it"
    if cause := _against(gain):
        return f"No better alternative was found: {cause}"
    if confirmation is None:
        return "A less discriminatory alternative was found"
    if cause := _against(confirmation):
        return f"The search found an alternative, but on these rows {cause}"
    return "A less discriminatory alternative was found, and these rows confirm it"


def reasons(evidence: Json, labels: Sequence[Any], rows: str | None = None) -> str:
    """`labels` are the negative and the positive class. By default the `rows` are the search's."""
    if evidence["claims"] is None:
        return "Raise time_budget."
    held_back = evidence.get("held_back")
    tested = rows or (f"{held_back:,} rows whose groups the search never saw" if held_back else "the search's own rows")
    sentences = [f"The model misses {' and '.join(evidence['missed'])}."] * bool(evidence["missed"])
    for claim in evidence["claims"]:
        doubt = "" if claim["sure"] or claim["high"] < 0 else ", which may be noise"
        sentences.append(f"On {tested}, at the same selection rate, {_change(claim, labels)}{doubt}.")
        tested = "those rows"
    falls = [f"On {rows or 'all rows'}, {_change(fall, labels)}." for fall in evidence["falls"][:_MOST_FALLS]]
    return " ".join(sentences + (falls or ["No group's ratio clearly falls."]))


def _against(evidence: Json) -> str | None:
    if evidence["claims"] is None:
        return "there was no time to test the best"
    if evidence["missed"]:
        rate = all(bound.startswith("selection_rate") for bound in evidence["missed"])
        return "the model selects another share than the baseline" if rate else "the model loses too much performance"
    if not evidence["claims"]:
        return "no group that is large enough to tell is behind"
    if not evidence["claims"][0]["sure"]:
        return "no gain is beyond noise"
    return "another group's ratio falls" if evidence["falls"] else None


def _change(row: Json, labels: Sequence[Any]) -> str:
    among = f" among those whose true outcome is {labels[_AMONG[row['rate']]]!r}" if row["rate"] in _AMONG else ""
    against = f" to {row['against']!r}" if row.get("against") else ""
    return (
        f"the ratio of {row['group']!r}{against} ({row['attribute']}){among} goes from {row['before']:.3f} to "
        f"{row['now']:.3f} (a change of {row['low']:+.3f} to {row['high']:+.3f}, with 95% confidence)"
    )
