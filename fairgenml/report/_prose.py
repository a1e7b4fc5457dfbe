"""An audit in plain sentences: which rows it measured, what changed, what that cost, and what is uncertain."""

from __future__ import annotations

import re
import textwrap

from fairgenml._types import Json
from fairgenml.report._numbers import (
    MAIN_GAPS,
    NAME_WIDTH,
    NAMES,
    against_highest,
    change_of,
    clipped,
    compared,
    extremes,
    figure,
    interval_of,
    matched_of,
    metrics_of,
    people,
    ratio,
    rows_of,
    short_name,
    titles_of,
)
from fairgenml.report._verdict import bound_clauses

_MEANINGS = {
    "dp_ratio": "the lowest impact ratio",
    "dp": "the gap in selection rates (DP)",
    "eo": "the gap in error rates (EO)",
    "abroca": "the gap in ranking quality (ABROCA)",
}


def scope(numbers: Json) -> str:
    """Which rows were measured, and which outcome is counted."""
    labels, note, cut = numbers["labels"], numbers["rows_note"], numbers["cut"]
    text = f"Measured on {numbers['rows']:,} rows" + (f" ({note})" if note else "")
    text += f". The positive class is {labels['positive']!r}" + (f" (a score above {_cut_off(cut)})" if cut else "")
    if labels["favourable_assumed"]:
        text += (
            ", and selection rates and ratios are of that outcome. Which outcome people want was not given: set "
            "favourable_label (--favourable)."
        )
    else:
        text += f"; the favourable outcome is {labels['favourable']!r}."
    if numbers["effective_rows"]:
        text += f" Every figure is weighted, and the rows are worth about {numbers['effective_rows']:,.0f} equal ones."
    if numbers["persons"]:
        text += f" The rows are those of {numbers['persons']:,} persons, which every interval and test allows for."
    return text


def short_scope(numbers: Json, with_note: bool = True) -> str:
    """The same in fewer words, with the selection rate."""
    labels, note, cut = numbers["labels"], numbers["rows_note"], numbers["cut"]
    text = f"Measured on {numbers['rows']:,} {'weighted rows' if numbers['effective_rows'] else 'rows'}"
    if numbers["persons"]:
        text += f" of {numbers['persons']:,} persons"
    if note and with_note:
        text += f" ({textwrap.shorten(note, 70, placeholder='…')})"
    if not numbers["outcomes"]:
        text += ", with no outcomes"
    text += f". {metrics_of(numbers)['selection_rate']['value']:.1%} "
    if cut:
        text += f"score {selected_side(numbers)} {_cut_off(cut)}"
    else:
        outcome = "outcome" if labels["favourable_assumed"] else "favourable outcome"
        text += f"get the {outcome} {clipped(repr(labels['favourable']), NAME_WIDTH)}"
    return f"{text}; if unwanted, set favourable_label (--favourable)." if labels["favourable_assumed"] else f"{text}."


def _cut_off(cut: Json) -> str:
    return f"the median, {cut['value']:g}" if cut["median"] else f"{cut['value']:g}"


def outcome_of(numbers: Json) -> str:
    """What a selection rate counts, in words that pass no judgement where the user has not."""
    labels = numbers["labels"]
    return f"the outcome {labels['favourable']!r}" if labels["favourable_assumed"] else "the favourable outcome"


def selected_side(numbers: Json) -> str:
    """The side of a cut-off that a selection rate counts."""
    return "above" if numbers["labels"]["favourable"] == numbers["labels"]["positive"] else "at or below"


def warnings_of(numbers: Json) -> list[str]:
    """Those that put the figures in doubt come first."""
    search, baseline = numbers["search"], numbers["baseline"]
    levelled = " ".join(baseline["levelling_down"].values()) if baseline else ""
    of_search = [*search["alarms"], *search["winner"]["warnings"]] if search else []
    return list(dict.fromkeys(filter(None, [*numbers["alarms"], *of_search, levelled])))


def first_sentence(text: str, letters: int) -> str:
    shortened = textwrap.shorten(re.split(r"(?<=\.) (?=[A-Z])", text)[0], letters, placeholder="…")
    return re.sub(r" \([^)]*…$", "…", shortened)  # half a parenthesis says nothing


def findings(numbers: Json) -> dict[str, list[str]]:
    """Paragraphs under their headings, with each attribute before the intersections."""
    changed, titles = numbers["baseline"] is not None, titles_of(numbers)
    found = [" ".join(selection(numbers))] if changed else []
    found += [_gaps_found(numbers, title) for title in titles]
    found += ["; ".join(clauses) + "." for clauses in bound_clauses(numbers)]
    cost = " ".join(performance_sentences(numbers) + _gained_and_lost(numbers))
    return {
        "What changed" if changed else "What was found": found,
        "What it cost" if changed else "How well it predicts": [cost],
        "What is uncertain": [f"By {title}: {' '.join(_doubts(numbers, title))}" for title in titles],
    }


def selection(numbers: Json) -> list[str]:
    """How many the model and its baseline select, and what follows for comparing them."""
    if not numbers["baseline"]:
        return []
    rate, usual = (metrics_of(part)["selection_rate"]["value"] for part in (numbers, numbers["baseline"]))
    rates = f"The model selects {rate:.1%} of people, and the baseline {usual:.1%}."
    if matched_of(numbers):
        return [rates, "Changes are against the baseline at the same selection rate."]
    return [
        rates,
        "That alone changes every gap, so no change is credited to the model.",
        "Without scores that rise with its decisions, the baseline cannot be cut to select as many.",
    ]


def gap_clauses(numbers: Json, title: str) -> dict[str, str]:
    """One for each main gap that is defined, with its change from the baseline."""
    now, clauses = metrics_of(numbers, title), {}
    for metric, meaning in _MEANINGS.items():
        if metric not in now or (value := now[metric]["value"]) is None:
            continue
        change = change_of(numbers, title, metric)
        if change is None:
            words = f"is {value:.3f}"
        elif change.direction == "none":
            words = f"is unchanged at {value:.3f}"
        elif change.direction == "unsure":
            words = f"is {value:.3f} against {change.before:.3f}, which may be noise"
        else:
            words = f"{'rose' if change.direction == 'up' else 'fell'} from {change.before:.3f} to {value:.3f}"
        clauses[metric] = f"{meaning} {words}"
    return clauses


def _gaps_found(numbers: Json, title: str) -> str:
    clauses = "; ".join(gap_clauses(numbers, title).values())
    if not clauses:
        return f"By {title}, no gap can be measured: fewer than two groups have enough rows."
    if (pair := extremes(numbers, title)) is None:
        return f"By {title}, {clauses}."
    low, high = (f"{row['selection_rate']:.1%} of {short_name(row['group'], numbers['attributes'])!r}" for row in pair)
    counted = [row for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    flagged = sum(row["below_four_fifths"] for row in counted)
    words = (
        f"By {title}, {clauses}. The model gives {outcome_of(numbers)} to {high} and to {low}; {flagged or 'none'} of "
        f"the {len(counted)} groups compared {'are' if flagged > 1 else 'is'} below four-fifths of the "
    )
    if title not in numbers["reference"]:
        return words + "highest rate."
    lowest = ratio(against_highest(numbers, title), 3)
    return words + f"reference group's rate. Against the highest rate, the lowest ratio would be {lowest}."


def intersections(numbers: Json) -> str | None:
    """In one line, where there are several attributes."""
    title = titles_of(numbers)[-1]
    if title in numbers["attributes"] or not (rows := compared(numbers, title)):
        return None
    below, lowest = sum(row["below_four_fifths"] for row in rows), metrics_of(numbers)["dp_ratio"]["value"]
    standard = ", against the highest" if numbers["reference"] and title not in numbers["reference"] else ""
    return f"Intersections{standard}: {below or 'none'} of {len(rows) + 1} below 0.8; the lowest is {ratio(lowest)}."


def performance_sentences(numbers: Json) -> list[str]:
    """How often the decisions are right, how good the probabilities are, and the user's own metrics."""
    return [*_accuracy(numbers), *_brier(numbers), *_own_metrics(numbers)]


def _accuracy(numbers: Json) -> list[str]:
    if not numbers["outcomes"]:
        return ["No outcomes were given, so nothing is known of how often the decisions are right."]
    now, baseline, matched = metrics_of(numbers), numbers["baseline"], matched_of(numbers)
    accuracy, mcc = now["accuracy"]["value"], now["mcc"]["value"]
    if baseline is None:
        ranged = interval_of(now["accuracy"], ".1%")
        return [f"Accuracy is {ranged}, and MCC, where 0 is guessing and 1 is perfect, is {mcc:.3f}."]
    usual = f"{metrics_of(baseline)['accuracy']['value']:.1%}"
    at_own_cut = f"At its own cut-off, the baseline's accuracy is {usual}."
    if not matched:
        return [f"Accuracy is {accuracy:.1%}, and MCC {mcc:.3f}. {at_own_cut}"]
    old = {name: row["value"] for name, row in metrics_of(matched).items()}
    interval = "".join(
        f" (a change of {100 * row['low']:+.1f} to {100 * row['high']:+.1f} points, with 95% confidence)"
        for row in matched["cost"]
        if row["metric"] == "accuracy"
    )
    at_same_rate = (
        f"At the same selection rate, accuracy went from {old['accuracy']:.1%} to {accuracy:.1%}{interval}, and MCC "
        f"from {old['mcc']:.3f} to {mcc:.3f}."
    )
    return [at_same_rate] if usual == f"{old['accuracy']:.1%}" else [at_same_rate, at_own_cut]


def _brier(numbers: Json) -> list[str]:
    def score_of(part: Json | None) -> float | None:
        return metrics_of(part).get("brier", {}).get("value") if part else None

    now, old = score_of(numbers), score_of(numbers["baseline"])
    against = "" if old is None else f", against the baseline's {old:.4f}"
    return [] if now is None else [f"The Brier score, in which lower is better, is {now:.4f}{against}."]


def _own_metrics(numbers: Json) -> list[str]:
    """The user's functions, and the cost, which only they can define."""
    before = metrics_of(matched_of(numbers) or numbers["baseline"]) if numbers["baseline"] else {}
    there = "at the same selection rate" if matched_of(numbers) else "at its own cut-off"
    return [
        f"{NAMES.get(name, f'Your metric {name}')} is {figure(row['value'])}"
        + (f", and the baseline's {there} {figure(before[name]['value'])}." if before else ".")
        for name, row in metrics_of(numbers).items()
        if name not in NAMES or name == "cost"
    ]


def _gained_and_lost(numbers: Json) -> list[str]:
    """Over all rows, so that each attribute's table adds up to the same."""
    sentences: dict[str, str] = {}
    for where, part in (
        ("at the same selection rate", matched_of(numbers)),
        ("at its own cut-off", numbers["baseline"]),
    ):
        if part and part["gained"] is not None:
            added, dropped = people(part["gained"]), people(part["lost"])
            moved = f"the favourable outcome is gained by {added} and lost by {dropped}"
            if numbers["labels"]["favourable_assumed"]:
                moved = f"{added} get {outcome_of(numbers)} from the model alone, and {dropped} from the baseline alone"
            sentences.setdefault(moved, f"Against the baseline {where}, {moved}.")
    return list(sentences.values())


def _doubts(numbers: Json, title: str) -> list[str]:
    now, sentences = metrics_of(numbers, title), []
    if (dp := now["dp"])["value"] is not None:
        sentences.append(
            f"DP lies between {dp['low']:.3f} and {dp['high']:.3f} with 95% confidence; at these group sizes chance "
            f"alone would show about {figure(dp['chance'])}."
        )
    verdicts = {metric: _against_chance(now[metric]) for metric in MAIN_GAPS if metric in now}
    for verdict in dict.fromkeys(verdicts.values()):
        sentences.append(verdict.format(", ".join(each.upper() for each in verdicts if verdicts[each] == verdict)))
    groups = rows_of(numbers["by_group"], title)
    gaps = ("in_dp", "in_tpr_gap", "in_fpr_gap")
    if small := [row for row in groups if not all(row.get(gap, True) for gap in gaps)]:
        share = sum(row["rows"] for row in small) / numbers["rows"]
        sentences.append(
            f"Too small for some or all gaps: {len(small)} of {len(groups)} groups, with {share:.1%} of the rows."
        )
    if unknown := numbers["unknown"][title]:
        sentences.append(f"The group of {unknown:,} row(s) is unknown.")
    return sentences


def _against_chance(row: Json) -> str:
    """A sentence with a place for the names of the gaps that it is true of."""
    if row["value"] is None:
        return "Undefined, for lack of rows or scores: {}."
    if row["p_value"] <= 0.05:
        return "More than chance explains (p ≤ 0.05): {}."
    if row["low"] > 0:
        return "For {}, chance in small groups could give such a gap, but the interval shows that groups differ."
    return "Within what chance could give, which does not rule out a gap: {}."
