"""An audit in plain sentences: what changed, what it cost, and what is uncertain."""

from __future__ import annotations

from fairgenml._types import Json
from fairgenml.report._numbers import MAIN_GAPS, matched_of, metrics_of, outcome_of, pick_view, rows_of, short_name

_MEANINGS = {
    "dp": "the gap in selection rates (DP)",
    "dp_ratio": "the lowest impact ratio",
    "eo": "the gap in error rates (EO)",
    "abroca": "the gap in ranking quality (ABROCA)",
}


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "undefined" if value is None else format(value, pattern)


def p_value(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value >= 0.001 else "<0.001"


def interval_of(row: Json, pattern: str = ".3f") -> str:
    value, low, high = (figure(row[end], pattern) for end in ("value", "low", "high"))
    return f"{value} (95% interval {low} to {high})"


def opening(numbers: Json) -> dict[str, list[str]]:
    """Sentences under their headings."""
    changed = numbers["baseline"] is not None
    return {
        "What changed" if changed else "What was found": _findings(numbers),
        "What it cost" if changed else "How well it predicts": _cost(numbers),
        "What is uncertain": _doubts(numbers),
    }


def scope(numbers: Json) -> str:
    labels, note = numbers["labels"], numbers["rows_note"]
    favourable = f"; the favourable outcome is {labels['favourable']!r}."
    if labels["favourable_assumed"]:
        favourable = (
            ", and selection rates and ratios are of that outcome. Which outcome people want was not given: set "
            "favourable_label (--favourable)."
        )
    return (
        f"Measured on {numbers['rows']:,} rows{f' ({note})' if note else ''}, by {pick_view(numbers, None)}. "
        f"The positive class is {labels['positive']!r}{favourable}"
    )


def as_text(numbers: Json) -> str:
    parts = {"baseline": numbers["baseline"], "same rate": matched_of(numbers)}
    others = {title: metrics_of(part) for title, part in parts.items() if part}
    titles = "".join(f"{title:>11}" for title in others)
    lines = [scope(numbers), "", f"{'':<20}{titles}{'model':>10}{'95% interval':>18}{'chance':>9}{'p':>8}"]
    for name, row in metrics_of(numbers).items():
        interval = "" if row["low"] is None else f"{row['low']:.3f} to {row['high']:.3f}"
        chance = "" if row["chance"] is None else figure(row["chance"])
        old = "".join(f"{figure(each[name]['value']):>11}" for each in others.values())
        lines.append(
            f"{name:<20}{old}{figure(row['value']):>10}{interval:>18}{chance:>9}{p_value(row['p_value']):>8}".rstrip()
        )
    lines += ['"same rate" is the baseline, cut to select as many people as the model.'] * ("same rate" in others)
    for heading, sentences in opening(numbers).items():
        lines += ["", f"{heading}: {' '.join(sentences)}"]
    return "\n".join(lines)


def _findings(numbers: Json) -> list[str]:
    sentences = _gaps(numbers)
    counted = [row for row in rows_of(numbers["by_group"], pick_view(numbers, None)) if row["in_dp"]]
    if len(counted) > 1:
        ordered = sorted(counted, key=lambda row: row["selection_rate"])
        low, high = (
            f"{row['selection_rate']:.1%} of {short_name(row['group'], numbers['attributes'])!r}"
            for row in (ordered[0], ordered[-1])
        )
        flagged = sum(row["below_four_fifths"] for row in counted)
        sentences.append(
            f"The model gives {outcome_of(numbers)} to {high} and to {low}; {flagged or 'none'} of the {len(counted)} "
            f"groups compared {'are' if flagged > 1 else 'is'} below four-fifths of the highest rate."
        )
    sentences += [_bound(check) for check in numbers["bounds"]]
    return sentences or ["No gap can be measured: fewer than two groups have enough rows."]


def _gaps(numbers: Json) -> list[str]:
    """A change is told only against the baseline at the same selection rate."""
    now, baseline, matched = metrics_of(numbers), numbers["baseline"], matched_of(numbers)
    defined = [metric for metric in _MEANINGS if now[metric]["value"] is not None]
    if not defined:
        return []
    levels = "; ".join(f"{_MEANINGS[metric]} is {now[metric]['value']:.3f}" for metric in defined)
    if not baseline:
        return [f"Between groups, {levels}."]
    rate, usual = (metrics_of(part)["selection_rate"]["value"] for part in (numbers, baseline))
    rates = f"The model selects {rate:.1%} of people, and the baseline {usual:.1%}."
    if not matched:
        return [
            f"{rates} That alone changes every gap, and without scores that rise with its decisions the baseline "
            "cannot be cut to select as many, so no change is credited to the model.",
            f"Between groups, {levels}.",
        ]
    old, changes = metrics_of(matched), rows_of(matched["gap_changes"], pick_view(numbers, None))
    sure = {row["metric"]: row["low"] is not None and row["low"] * row["high"] > 0 for row in changes}
    told = "; ".join(_change(metric, old[metric], now[metric], sure.get(metric)) for metric in defined)
    return [rates, f"Against the baseline at the same selection rate, {told}."]


def _change(metric: str, old: Json, now: Json, sure: bool | None) -> str:
    """Where there is no paired interval, `sure` is None, and the two intervals must not overlap."""
    before, value = old["value"], now["value"]
    if before is None or figure(before) == figure(value):
        return f"{_MEANINGS[metric]} is {'unchanged at ' * (before is not None)}{value:.3f}"
    if sure or (sure is None and (old["high"] < now["low"] or now["high"] < old["low"])):
        return f"{_MEANINGS[metric]} {'fell' if value < before else 'rose'} from {before:.3f} to {value:.3f}"
    return f"{_MEANINGS[metric]} is {value:.3f} against {before:.3f}, which may be noise"


def _bound(check: Json) -> str:
    if check["value"] is None:
        return f"The bound {check['constraint']} is NOT met on these rows, where it is undefined."
    wider = check.get("with_left_out")
    words = f"The bound {check['constraint']} {'is met' if check['met'] else 'is NOT met'} on these rows"
    words += f", at {check['value']:.3f}" + ", though its interval spans the bound" * (not check["sure"] and not wider)
    if check.get("matched") is not None:
        words += f"; the baseline at the same selection rate has {check['matched']:.3f}"
    if left_out := check.get("left_out"):
        words += f"; {len(left_out)} group(s) are too small to count in full"
    if wider:
        words += f", and with their few positives or negatives it is {interval_of(wider)}"
    return words + "."


def _cost(numbers: Json) -> list[str]:
    now, baseline, matched = metrics_of(numbers), numbers["baseline"], matched_of(numbers)
    if baseline is None:
        accuracy = now["accuracy"]
        return [
            f"Accuracy is {accuracy['value']:.1%} (95% interval {accuracy['low']:.1%} to {accuracy['high']:.1%}), "
            f"and MCC, where 0 is guessing and 1 is perfect, is {now['mcc']['value']:.3f}."
        ]
    old, change = metrics_of(baseline), next(row for row in baseline["cost"] if row["metric"] == "accuracy")
    moves = rows_of(baseline["changes"], pick_view(numbers, None))
    added, dropped = (sum(row[name] for row in moves) for name in ("gained", "lost"))
    moved = f"the favourable outcome is gained by {added:,} and lost by {dropped:,}"
    if numbers["labels"]["favourable_assumed"]:
        moved = f"{added:,} get {outcome_of(numbers)} from the model alone, and {dropped:,} from the baseline alone"
    sentences = [
        f"Accuracy went from {old['accuracy']['value']:.1%} to {now['accuracy']['value']:.1%} (a change of "
        f"{100 * change['low']:+.1f} to {100 * change['high']:+.1f} points, with 95% confidence), and MCC from "
        f"{old['mcc']['value']:.3f} to {now['mcc']['value']:.3f}."
    ]
    if matched and (same := f"{metrics_of(matched)['accuracy']['value']:.1%}") != f"{old['accuracy']['value']:.1%}":
        sentences.append(f"At the model's selection rate, the baseline's accuracy is {same}.")
    return [*sentences, f"Among people of known group, {moved}.", *list(baseline["levelling_down"].values())[-1:]]


def _doubts(numbers: Json) -> list[str]:
    now, title, sentences = metrics_of(numbers), pick_view(numbers, None), []
    if (dp := now["dp"])["value"] is not None:
        sentences.append(
            f"The true DP gap lies between {dp['low']:.3f} and {dp['high']:.3f} with 95% confidence; at these group "
            f"sizes chance alone would show about {dp['chance']:.3f}."
        )
    verdicts = {metric: _verdict(now[metric]) for metric in MAIN_GAPS}
    for verdict in dict.fromkeys(verdicts.values()):
        sentences.append(verdict.format(", ".join(each.upper() for each in MAIN_GAPS if verdicts[each] == verdict)))
    groups = rows_of(numbers["by_group"], title)
    if small := [row for row in groups if not (row["in_dp"] and row["in_tpr_gap"] and row["in_fpr_gap"])]:
        share = sum(row["rows"] for row in small) / numbers["rows"]
        sentences.append(
            f"Too small for some or all gaps: {len(small)} of {len(groups)} groups, with {share:.1%} of the rows."
        )
    if unknown := numbers["unknown"][title]:
        sentences.append(f"The group of {unknown:,} row(s) is unknown.")
    return sentences


def _verdict(row: Json) -> str:
    if row["value"] is None:
        return "Undefined, for lack of rows or scores: {}."
    if row["p_value"] <= 0.05:
        return "More than chance explains (p ≤ 0.05): {}."
    if row["low"] > 0:
        return "For {}, chance in small groups could give such a gap, but the interval shows that groups differ."
    return "Within what chance could give, which does not rule out a gap: {}."
