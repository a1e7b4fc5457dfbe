"""A comparison of setups, as Markdown, LaTeX and HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator

from fairgenml._types import Json
from fairgenml.report._drawing import as_data_uri
from fairgenml.report._page import render
from fairgenml.report._study_findings import findings
from fairgenml.report._study_plots import CAPTIONS, figures
from fairgenml.report._study_tables import Table, overviews, paired_tests, test_name

__all__ = ["as_html", "as_latex", "as_markdown", "figures"]

_LEGEND = "Values are mean ± standard deviation; a star marks a significant difference by {}."
_ROWS_A_PAGE = 50  # a longer table would run off a page of LaTeX
_SHORT_HEADING = 9  # letters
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
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}


def as_markdown(numbers: Json) -> str:
    lines = [f"- {_markdown(text)}" for text in [*findings(numbers), *numbers["notices"]]]
    lines += ["", f"{numbers['method']} {_LEGEND.format(test_name(numbers))}"]
    for table in [*overviews(numbers), *paired_tests(numbers)]:
        body = ([f"**{_markdown(text)}**" if bold else _markdown(text) for text, bold in row] for row in table.rows)
        rows = [map(_markdown, table.header), ["---"] * len(table.header), *body]
        lines += ["", f"### {_markdown(table.title)}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        lines += ["", *(f"- {_markdown(note)}" for note in table.notes)] if table.notes else []
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.splitlines()))


def as_latex(numbers: Json) -> str:
    lines = [
        r"% needs \usepackage{booktabs}",
        _latex(" ".join([numbers["method"], _LEGEND.format(test_name(numbers)), *numbers["notices"]])),
    ]
    for table in [*overviews(numbers), *paired_tests(numbers)]:
        lines += [line for page in _pages(table) for line in _latex_table(page)]
    return "\n".join(lines) + "\n"


def _pages(table: Table) -> Iterator[Table]:
    """A page that begins inside a metric's rows names the metric again."""
    yield table._replace(rows=table.rows[:_ROWS_A_PAGE])
    for page, start in enumerate(range(_ROWS_A_PAGE, len(table.rows), _ROWS_A_PAGE), 2):
        first, *rest = table.rows[start : start + _ROWS_A_PAGE]
        name = next(row[0] for row in table.rows[start::-1] if row[0].text)
        rows = [[name, *first[1:]], *rest]
        yield table._replace(label=f"{table.label}-part-{page}", title=f"{table.title}, continued", notes=[], rows=rows)


def _latex_table(table: Table) -> Iterator[str]:
    yield from ("", r"\begin{table}", r"\centering\scriptsize\setlength{\tabcolsep}{3pt}")
    yield rf"\caption{{{_latex(' '.join([table.title + '.', *table.notes]))}}}"
    yield rf"\label{{tab:{table.label}}}"
    # Long names can make a table too wide. It then shrinks, if the document loads graphicx.
    yield r"\providecommand{\resizebox}[3]{#3}\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{'l' * table.names}{'r' * (len(table.header) - table.names)}}}"
    head = " & ".join(map(_stacked, table.header)) + r" \\"
    body = (
        " & ".join(rf"\textbf{{{_latex(text)}}}" if bold else _latex(text) for text, bold in row) + r" \\"
        for row in table.rows
    )
    yield from (r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _stacked(heading: str) -> str:
    """On two lines, so that a table of many columns fits the page."""
    first, _, rest = map(_latex, heading.partition(" "))
    return rf"\shortstack[r]{{{first}\\{rest}}}" if rest and len(heading) > _SHORT_HEADING else _latex(heading)


def _latex(text: str) -> str:
    return " ".join(text.splitlines()).translate(str.maketrans(_LATEX))


def as_html(numbers: Json) -> str:
    return render(
        "study.html",
        findings=findings(numbers),
        warnings=numbers["notices"],
        protocol=[*numbers["protocol"], ["Tests", numbers["method"]]],
        overviews=overviews(numbers),
        test=test_name(numbers),
        legend=_LEGEND.format(test_name(numbers)),
        tests=list(paired_tests(numbers)),
        plots=[(CAPTIONS[name], as_data_uri(drawn)) for name, drawn in figures(numbers).items()],
    )
