"""An audit in plain sentences: what changed, what it cost, and what is uncertain."""

from __future__ import annotations

from fairgenml._types import Json
from fairgenml.report._numbers import MAIN_GAPS, metrics_of, pick_view, rows_of, short_name

_MEANINGS = {"dp": "selection rates (DP)", "eo": "error rates (EO)", "abroca": "ranking quality (ABROCA)"}


def figure(value: float | None, pattern: str = ".3f") -> str:
    return "undefined" if value is None else format(value, pattern)


def p_value(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value >= 0.001 else "<0.001"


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
    assumed = " (assumed)" if labels["favourable_assumed"] else ""
    return (
        f"Measured on {numbers['rows']:,} rows{f' ({note})' if note else ''}, by {pick_view(numbers, None)}. "
        f"The positive class is {labels['positive']!r}; the favourable outcome is {labels['favourable']!r}{assumed}."
    )


def as_text(numbers: Json) -> str:
    before = metrics_of(numbers["baseline"]) if numbers["baseline"] else None
    lines = [
        scope(numbers),
        "",
        f"{'':<20}{'baseline' if before else '':>10}{'model':>10}{'95% interval':>18}{'chance':>9}{'p':>8}",
    ]
    for name, row in metrics_of(numbers).items():
        interval = "" if row["low"] is None else f"{row['low']:.3f} to {row['high']:.3f}"
        chance = "" if row["chance"] is None else figure(row["chance"])
        old = figure(before[name]["value"]) if before else ""
        lines.append(
            f"{name:<20}{old:>10}{figure(row['value']):>10}{interval:>18}{chance:>9}{p_value(row['p_value']):>8}".rstrip()
        )
    for heading, sentences in opening(numbers).items():
        lines += ["", f"{heading}: {' '.join(sentences)}"]
    return "\n".join(lines)


def _findings(numbers: Json) -> list[str]:
    now, baseline, title = metrics_of(numbers), numbers["baseline"], pick_view(numbers, None)
    gaps = []
    for metric in MAIN_GAPS:
        value, old = now[metric]["value"], metrics_of(baseline)[metric]["value"] if baseline else None
        if value is not None and (old is None or figure(old) == figure(value)):
            gaps.append(f"in {_MEANINGS[metric]} is {'unchanged at ' * (old is not None)}{value:.3f}")
        elif value is not None:
            gaps.append(f"in {_MEANINGS[metric]} {'fell' if value < old else 'rose'} from {old:.3f} to {value:.3f}")
    lead = "Against the baseline, the" if baseline else "The"
    sentences = [f"{lead} largest gap between groups {'; the gap '.join(gaps)}."] if gaps else []
    counted = [row for row in rows_of(numbers["by_group"], title) if row["in_dp"]]
    if len(counted) > 1:
        ordered = sorted(counted, key=lambda row: row["selection_rate"])
        low, high = (
            f"{row['selection_rate']:.1%} of {short_name(row['group'], numbers['attributes'])!r}"
            for row in (ordered[0], ordered[-1])
        )
        flagged = sum(row["below_four_fifths"] for row in counted)
        sentences.append(
            f"The favourable outcome goes to {high} and to {low}; {flagged or 'none'} of the {len(counted)} groups "
            f"compared {'are' if flagged > 1 else 'is'} below four-fifths of the highest rate."
        )
    for check in numbers["bounds"]:
        verdict = "is met" if check["met"] else "is NOT met"
        doubt = ", though its interval spans the bound" if check["value"] is not None and not check["sure"] else ""
        sentences.append(
            f"The bound {check['constraint']} {verdict} on these rows, at {figure(check['value'])}{doubt}."
        )
    return sentences or ["No gap can be measured: fewer than two groups have enough rows."]


def _cost(numbers: Json) -> list[str]:
    now, baseline = metrics_of(numbers), numbers["baseline"]
    if baseline is None:
        accuracy = now["accuracy"]
        return [
            f"Accuracy is {accuracy['value']:.1%} (95% interval {accuracy['low']:.1%} to {accuracy['high']:.1%}), "
            f"and MCC, where 0 is guessing and 1 is perfect, is {now['mcc']['value']:.3f}."
        ]
    old, change = metrics_of(baseline), next(row for row in baseline["cost"] if row["metric"] == "accuracy")
    moves = rows_of(baseline["changes"], pick_view(numbers, None))
    return [
        f"Accuracy went from {old['accuracy']['value']:.1%} to {now['accuracy']['value']:.1%} (a change of "
        f"{100 * change['low']:+.1f} to {100 * change['high']:+.1f} points, with 95% confidence), and MCC from "
        f"{old['mcc']['value']:.3f} to {now['mcc']['value']:.3f}.",
        f"Among people of known group, the favourable outcome is gained by {sum(row['gained'] for row in moves):,} "
        f"and lost by {sum(row['lost'] for row in moves):,}.",
        *list(baseline["levelling_down"].values())[-1:],
    ]


def _doubts(numbers: Json) -> list[str]:
    now, title, sentences = metrics_of(numbers), pick_view(numbers, None), []
    if (dp := now["dp"])["value"] is not None:
        sentences.append(
            f"The true DP gap lies between {dp['low']:.3f} and {dp['high']:.3f} with 95% confidence; at these group "
            f"sizes chance alone would show about {dp['chance']:.3f}."
        )
    defined = [metric for metric in MAIN_GAPS if now[metric]["value"] is not None]
    verdicts = {metric: _verdict(now[metric]) for metric in MAIN_GAPS}
    for verdict in dict.fromkeys(verdicts.values()):
        sentences.append(verdict.format(", ".join(each.upper() for each in MAIN_GAPS if verdicts[each] == verdict)))
    if numbers["baseline"]:
        old = metrics_of(numbers["baseline"])
        overlapping = [
            each.upper()
            for each in defined
            if old[each]["value"] is not None
            and old[each]["low"] <= now[each]["high"]
            and now[each]["low"] <= old[each]["high"]
        ]
        if overlapping:
            sentences.append(f"The baseline's and the model's intervals overlap for {', '.join(overlapping)}.")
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
