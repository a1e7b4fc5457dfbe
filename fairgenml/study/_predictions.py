"""The held-out predictions that an experiment stored."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fairgenml._errors import InputError, nearest, warn
from fairgenml.study._columns import KEYS
from fairgenml.study._store import finished_records, predictions_file


def read_predictions(
    out: str | os.PathLike[str], *, datasets: Sequence[str] | None = None, setups: Sequence[str] | None = None
) -> pd.DataFrame:
    """The held-out predictions of an experiment that ran with ``store_predictions``, to measure anything else on.

    Parameters
    ----------
    out : path
        The experiment's folder.
    datasets, setups : list of str, default=None
        Read only these, since a large study's predictions may not fit in memory.

    Returns
    -------
    DataFrame
        A row for each test row of each run: `dataset`, `setup`, `seed` and `fold`; `row`, its position in the data
        set, from 0; the outcome `y`, the `prediction` and the `score`, where 1 is the positive class; and for each
        attribute a column such as ``group[sex]``. A run was trained on the rows that it does not list.

    Examples
    --------
    >>> from fairgenml.study import read_predictions, run_experiment
    >>> config = {"folds": 2, "datasets": {"loans": {"rows": 1_000}}, "setups": {"lightgbm": {}}}
    >>> results = run_experiment(config | {"store_predictions": True}, "study", verbose=False)
    >>> read_predictions("study").groupby("fold").size().tolist()
    [500, 500]
    """
    folder, tables = Path(out).expanduser(), []
    chosen = {"dataset": datasets, "setup": setups}
    wanted = {key: [names] if isinstance(names, str) else names for key, names in chosen.items() if names is not None}
    records = finished_records(folder)
    for key, names in wanted.items():
        known = {getattr(cell, key) for cell in records}
        if known and (absent := [name for name in names if name not in known]):
            raise InputError(f"{folder} holds no finished run of {absent[0]!r}. {nearest(absent[0], sorted(known))}")
    records = {cell: own for cell, own in records.items() if all(getattr(cell, key) in wanted[key] for key in wanted)}
    if not records:
        raise InputError(
            f"{folder} holds no finished run{' of those' if wanted else ''}. Check the folder and the names."
        )
    for cell in (cell for cell in records if records[cell]["predictions"]):
        path = predictions_file(folder, cell)
        try:
            stored = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            remedy = f"Restore it, or delete cells/{path.stem}.json and run the experiment again."
            raise InputError(f"{path} is missing or damaged. {remedy}") from error
        tables.append(stored.assign(**cell._asdict())[[*KEYS, *stored]])
    if not tables:
        raise InputError(f"{folder} holds no predictions. Set store_predictions = true, and run into another folder.")
    if len(tables) < len(records):
        warn(f"{len(records) - len(tables):,} of {len(records):,} runs stored no predictions, and are left out.")
    return pd.concat(tables, ignore_index=True)
