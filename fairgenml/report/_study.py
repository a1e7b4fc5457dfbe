"""A comparison of setups, as Markdown, LaTeX and HTML."""

from __future__ import annotations

import re

from fairgenml._types import Json
from fairgenml.report._drawing import as_data_uri
from fairgenml.report._page import render
from fairgenml.report._prose import figure, p_value
from fairgenml.report._study_plots import CAPTIONS, figures

__all__ = ["as_html", "as_latex", "as_markdown", "figures"]

_HEADER = ["Metric", "Baseline", "Setup", "Change", "Effect size", "Pairs", "Test", "p", "Adjusted p"]
_LEGEND = "Values are mean ± standard deviation; * marks a significant difference."
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "–": "--",
}


def as_markdown(numbers: Json) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&$~#]|(?<!\w)_|_(?!\w))", r"\\\1", text)

    lines = [_preface(numbers)]
    for section in _sections(numbers):
        rows = [_HEADER, ["---"] * len(_HEADER), *section["rows"]]
        lines += ["", f"### {escape(section['title'])}", "", *(f"| {' | '.join(map(escape, row))} |" for row in rows)]
        lines += [""] * bool(section["notes"]) + [f"- {escape(note)}" for note in section["notes"]]
    return "\n".join(lines) + "\n"


def as_latex(numbers: Json) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    lines = [r"% needs \usepackage{booktabs}", escape(_preface(numbers))]
    for section in _sections(numbers):
        head, *body = (" & ".join(map(escape, row)) + r" \\" for row in [_HEADER, *section["rows"]])
        caption = escape(" ".join([section["title"] + ".", *section["notes"]]))
        lines += [
            "",
            r"\begin{table}",
            r"\centering\scriptsize",
            rf"\caption{{{caption}}}",
            r"\begin{tabular}{lrrrrrlrr}",
        ]
        lines += [r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_html(numbers: Json) -> str:
    plots = [(CAPTIONS[name], as_data_uri(drawn)) for name, drawn in figures(numbers).items()]
    return render("study.html", preface=_preface(numbers), header=_HEADER, sections=_sections(numbers), plots=plots)


def _preface(numbers: Json) -> str:
    return " ".join([numbers["method"], _LEGEND, *numbers["notices"]])


def _sections(numbers: Json) -> list[Json]:
    grouped: dict[str, list[Json]] = {}
    for row in numbers["comparisons"]:
        grouped.setdefault(f"{row['dataset']}: {row['setup']} against {row['baseline']}", []).append(row)
    return [
        {
            "title": title,
            "rows": [_cells(row) for row in rows],
            "notes": [
                f"{', '.join(row['metric'] for row in rows if row['note'] == note)}: {note}"
                for note in dict.fromkeys(row["note"] for row in rows if row["note"])
            ],
        }
        for title, rows in grouped.items()
    ]


def _cells(row: Json) -> list[str]:
    def spread(prefix: str) -> str:
        return figure(row[f"{prefix}mean"]) + ("" if row[f"{prefix}sd"] is None else f" ± {row[f'{prefix}sd']:.3f}")

    effect = (
        ""
        if row["effect_size"] is None
        else "{effect_size:+.2f} ({effect_low:+.2f} to {effect_high:+.2f})".format(**row)
    )
    return [
        row["metric"],
        spread("baseline_"),
        spread(""),
        "" if row["percent_change"] is None else f"{row['percent_change']:+.1f}%",
        effect,
        str(row["pairs"]),
        row["test"],
        p_value(row["p_value"]),
        p_value(row["p_adjusted"]) + " *" * row["significant"],
    ]
