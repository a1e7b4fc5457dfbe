"""fairgenml stats"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from fairgenml._atomic import write_together
from fairgenml._errors import InputError
from fairgenml.cli._common import file_options, refuse_existing
from fairgenml.report._drawing import as_svg
from fairgenml.study._comparison import compare_files
from fairgenml.tables._writing import check_folder, to_csv

_OPTIONS = ("metrics", "unit", "family", "level", "test_size", "front", "gaps", "lower_is_better", "higher_is_better")
_TABLES = ("ranks", "summary", "fronts", "equal_gap")


def run(arguments: Namespace) -> int:
    if arguments.out:
        check_folder(arguments.out)
    elif arguments.overwrite:
        raise InputError("--overwrite has nothing to replace. Name a folder with --out, or remove it.")
    options = {name: getattr(arguments, name) for name in _OPTIONS}
    comparison = compare_files(arguments.results, arguments.baseline, file_options(arguments), options)
    if out := arguments.out:
        files: dict[Path, str | bytes] = {
            out / "stats.md": comparison.to_markdown(),
            out / "stats.tex": comparison.to_latex(),
            out / "stats.csv": comparison.to_csv(),
            out / "stats.html": comparison.to_html(),
        }
        tables = {name: getattr(comparison, name) for name in _TABLES}
        files |= {out / f"stats_{name}.csv": to_csv(table) for name, table in tables.items() if table is not None}
        files |= {out / f"{name}.svg": as_svg(figure) for name, figure in comparison.figures().items()}
        if not arguments.overwrite:
            refuse_existing(files)
        write_together(files)
    print(comparison.to_json() if arguments.json else comparison.to_markdown(), end="")
    return 0
