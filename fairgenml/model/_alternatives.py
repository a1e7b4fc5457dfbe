"""What else could have been done, and at what price: other points of the front, and the loss of each column."""

from __future__ import annotations

import pandas as pd

from fairgenml._types import Json
from fairgenml.metrics._bounds import parse_max_loss
from fairgenml.metrics._evidence import ratio_change
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import Record

BASELINE = "baseline"


def alternatives_table(fitted: Fitted) -> pd.DataFrame:
    """The baseline, and then points of the front under their own index."""
    record, baseline = fitted.record, fitted.record.baseline
    losses = [bound.against(baseline.scores) for bound in parse_max_loss(record.settings.get("max_loss"))]
    what = f"your current model ({baseline.learner})" if baseline.given else f"a plain {baseline.learner}"
    ratios = baseline.matched_ratios or baseline.ratios
    rows: dict[int | str, Json] = {BASELINE: (record.winner.matched or baseline.scores) | ratios}
    rows[BASELINE] |= {"auc_loss": 0.0, "changes": what, "note": ""}
    for position in record.alternatives:
        row = fitted.front.iloc[position].to_dict()
        notes = {
            "the model": position == record.winner.point and not record.winner.searched,
            "the nearest that helps": record.nearest and position == record.nearest["point"],
            "beyond max_loss": not all(bound.holds(row[bound.subject]) for bound in losses),
            "below the floor on MCC": row["mcc"] < record.run.floor,
        }
        rows[position] = row | {"note": "; ".join(note for note in notes if notes[note])}
    metrics = dict.fromkeys(["selection_rate", "auc", "auc_loss", *(bound.metric for bound in losses)])
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="point", dtype=object))
    return table.reindex(columns=[*metrics, *ratios, "changes", "note"])


def column_effects_table(fitted: Fitted) -> pd.DataFrame:
    """For each column that the search was offered. Its `attrs` hold the figures with no column dropped."""
    record, usual = fitted.record, fitted.record.all_columns
    genome = record.winner.genome
    offered = {*genome["columns"], *genome["dropped_columns"]}
    names = pd.Index([name for name in fitted.predictor.names if name in offered], name="column")
    table = pd.DataFrame([record.without_column.get(name, {}) for name in names], names, dtype=float)
    table = table.reindex(columns=["auc", *(name for name in usual or record.baseline.ratios if name != "auc")])
    table.insert(0, "auc_loss", usual.get("auc", 0.0) - table.pop("auc"))
    table.insert(0, "weight", [genome["column_weights"].get(name, 0.0) for name in names])
    table.attrs = dict(usual)
    return table


def nearest_in_words(record: Record) -> str | None:
    """Where the search found no alternative inside `max_loss`."""
    gain, nearest = record.winner.gain, record.nearest
    if not (record.alternatives and gain and not gain["improved"] and record.settings["max_loss"]):
        return None
    if nearest is None:
        return "Beyond max_loss, too, no alternative that was tried clearly helps."
    return (
        f"Beyond max_loss, the nearest that clearly helps on the search's rows is point {nearest['point']} of the "
        f"front. It loses {nearest['auc_loss']:.3f} of AUC, and {ratio_change(nearest, record.data.labels)}. It has "
        f"{nearest['changes']}. from_front makes it a model, which you should audit."
    )
