"""Table files: python benchmarks/reading.py {read,commands,refusal} [--rows N]

Times are CPU seconds, over all threads. The refusal also gives the time on the clock.
"""

from __future__ import annotations

import contextlib
import io
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import run_parts
from pyarrow import csv

from fairgenml import FairAutoML
from fairgenml._errors import Remarks
from fairgenml.cli import main
from fairgenml.data._limits import ROWS
from fairgenml.datasets import make_loans
from fairgenml.tables._reading import FileOptions, read_table


def read(rows: int = 2_000_000) -> None:
    """Every column, as `fit` reads them, against pandas.read_csv with no settings but the separator.

    pandas then leaves dates and formatted numbers as text, so it does less of the work.
    """
    rng = np.random.default_rng(0)
    moments = pd.Series(pd.Timestamp("2000-01-01") + pd.to_timedelta(rng.integers(8e8, size=rows), "s"))
    floats = pd.DataFrame(rng.normal(50, 20, (rows, 6))).add_prefix("x")
    words = pd.Series(rng.integers(2**62, size=rows)).map("{:x}".format)
    text = pd.DataFrame({"id": words, "town": words.str[:2] + "ton", "note": "paid, in part: " + words})
    tables: dict[str, tuple[Callable[[], pd.DataFrame], dict[str, Any]]] = {
        "loans": (lambda: make_loans(rows).X, {}),
        "floats, timestamps and text": (lambda: pd.concat([floats, moments.rename("at"), text], axis=1), {}),
        "distinct floats": (lambda: floats, {}),
        "floats with three decimals": (lambda: floats, {"float_format": "%.3f"}),
        "small whole numbers": (lambda: floats.astype(int), {}),
        "floats, 1% NA": (lambda: floats.mask(rng.random(floats.shape) < 0.01), {"na_rep": "NA"}),
        "ISO timestamps": (lambda: pd.DataFrame({"from": moments, "to": moments.dt.tz_localize("UTC")}), {}),
        "text": (lambda: text, {}),
        "loans, all quoted": (lambda: make_loans(rows).X, {"quoting": 1}),
        "decimal commas": (lambda: floats.round(2), {"sep": ";", "decimal": ","}),
        "$1,234.50": (lambda: (floats * 100).map("${:,.2f}".format), {}),
        "31/01/2024": (
            lambda: pd.DataFrame({"from": moments, "to": moments[::-1].to_numpy()}),
            {"date_format": "%d/%m/%Y"},
        ),
    }
    for name, (table, settings) in tables.items():
        path = "table.csv"
        (made := table()).to_csv(path, index=False, **settings)
        theirs = _cpu_seconds(partial(pd.read_csv, path, sep=settings.get("sep", ",")))
        ours = _cpu_seconds(partial(read_table, path, made.columns[:1].tolist(), FileOptions(), Remarks()))
        print(f"{name}: {ours:.2f} s, pandas {pd.__version__} {theirs:.2f} s, ratio {ours / theirs:.1f}", flush=True)


def commands(rows: int = 2_000_000) -> None:
    """Whole commands, less their imports, against pyarrow's reading of the file."""
    model, table = "model.fgml", "loans.csv"
    settings = {"time_budget": None, "max_evaluations": 3, "n_jobs": 1, "random_state": 0, "verbose": False}
    FairAutoML(learners=["logistic_regression"], **settings).fit(*make_loans(3_000)).save(model)
    X, y, _ = make_loans(rows, random_state=1)
    X.assign(approved=y, decided=(X["credit_score"] > X["credit_score"].median()) * 1).to_csv(table, index=False)
    print(f"pyarrow reads {rows:,} rows in {_cpu_seconds(partial(csv.read_csv, table)):.2f} s")
    print(f"pandas in {_cpu_seconds(partial(pd.read_csv, table)):.2f} s")
    for command in (
        ["predict", model, table, "--id", "application_id", "--out", "scored.csv", "--overwrite"],
        ["audit", table, "--target", "approved", "--prediction", "decided", "--sensitive", "sex"],
    ):
        print(f"{command[0]}: {_cpu_seconds(partial(_run, command, 0)):.2f} s", flush=True)


def refusal() -> None:
    """A file of one row more than the limit, and nearly as many bytes as a file may have."""
    with open("long.csv", "w") as file:
        file.write("y,p,sex,note\n")
        line = f'1,0,female,"{"a, b" * 20}"\n'
        file.writelines([line, *[line * 1_000] * (ROWS // 1_000)])
    started = time.perf_counter()
    command = ["audit", "long.csv", "--target", "y", "--prediction", "p", "--sensitive", "sex"]
    took = _cpu_seconds(partial(_run, command, 2), repeats=1)
    print(f"{ROWS + 1:,} rows are refused in {took:.1f} s, or {time.perf_counter() - started:.1f} s on the clock")


def _run(command: list[Any], expected: int) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        code = main(list(map(str, command)))
    assert code == expected, said.getvalue()


def _cpu_seconds(call: Callable[[], object], repeats: int = 2) -> float:
    """The least of the repeats, which leaves out imports."""
    took = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        took.append(time.process_time() - started)
    return min(took)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_parts(__doc__, [read, commands, refusal], rows=int)
