"""Any table gives what the same DataFrame gives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import quick

from fairgenml import InputError, audit
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")


@pytest.fixture(scope="module")
def typed_rows():
    rng, count = np.random.default_rng(0), 400
    step, gone = rng.integers(8, size=count), rng.random(count) < 0.1
    X = pd.DataFrame(
        {
            "income": rng.normal(size=count),
            "job": pd.Categorical(rng.choice(["clerk", "nurse", None], count)),
            "town": rng.choice(["north", "south", None], count),
            "born": [datetime.date(1960 + each, 3, 25) if each else None for each in rng.integers(40, size=count)],
            "seen": pd.Timestamp("2024-01-10", tz="Europe/Paris") + pd.to_timedelta(rng.integers(99, size=count), "h"),
            "fee": [Decimal(int(each)) / 100 if each else None for each in rng.integers(30, size=count)],
            "children": pd.array(np.where(gone, None, step % 3), "Int64"),
            "code": pd.array([None if lost else 2**60 + int(each) for each, lost in zip(step, gone, strict=True)]),
            "owner": rng.choice([True, False, None], count),
        },
        rng.permutation(count),
    )
    y = pd.Series(np.where(X["income"] + rng.normal(size=count) > 0, "yes", "no"), X.index)
    return X, y, pd.DataFrame({"sex": rng.choice(["f", "m"], count), "band": rng.choice(["a", "b"], count)}, X.index)


@pytest.mark.parametrize("kind", [pa.Table, pa.RecordBatch])
def test_fit_reads_the_same(typed_rows, kind):
    X, y, s = typed_rows
    expected = check_training_data(Rows(X, y, s), Remarks())
    for labels in (pa.array(y), pa.chunked_array([y[:9], y[9:]]), pa.array(y).dictionary_encode(), pa.table({"y": y})):
        found = check_training_data(Rows(kind.from_pandas(X), labels, kind.from_pandas(s)), Remarks())
        assert (found.names, found.columns) == (list(X), expected.columns)
        assert found.reading() == expected.reading()
    assert len(expected.columns[-2].categories) == 8


def test_an_array_of_sensitive_values_keeps_its_digits(typed_rows):
    X, y, _ = typed_rows
    for s in (pa.array(X["code"]), {"s": pa.array(X["code"])}):
        assert len(check_training_data(Rows(X, y, s), Remarks()).groups.levels["s"]) == 8


def test_predict_and_audit_give_the_same(typed_rows):
    X, y, s = typed_rows
    table, labels, swapped = pa.Table.from_pandas(X), pa.array(y), s[["band", "sex"]]
    model = quick(max_evaluations=1, cv=2).fit(table, labels, pa.Table.from_pandas(s))
    expected = model.predict_proba(X)
    assert np.array_equal(model.predict_proba(table), expected)
    assert np.array_equal(model.predict_proba(table[3:4]), expected[3:4])
    assert np.array_equal(model.predict_proba({name: table[name] for name in X}), expected)
    assert model.score(table, labels) == model.score(X, y)
    found = model.audit(table, labels, pa.Table.from_pandas(swapped), n_resamples=19)
    pd.testing.assert_frame_equal(found.by_group, model.audit(X, y, swapped, n_resamples=19).by_group)
    decisions = model.predict(X)
    found = audit(labels, pa.array(decisions), pa.Table.from_pandas(s), X=table, n_resamples=19)
    pd.testing.assert_frame_equal(found.proxies, audit(y, decisions, s, X=X, n_resamples=19).proxies)


def test_a_type_that_pandas_lacks_is_refused_by_name():
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])])
    with pytest.raises(InputError, match="Column 'either' of X has the Arrow type sparse_union"):
        check_training_data(Rows(pa.table({"either": union}), [0, 1], [0, 1]), Remarks())


def test_a_table_like_polars_is_read_by_its_columns(typed_rows):
    class Polars:
        columns = ("income", "town")

        def __getitem__(self, name):
            return typed_rows[0][name]

    _, y, s = typed_rows
    found, expected = (
        check_training_data(Rows(X, y, s), Remarks()) for X in (Polars(), typed_rows[0][list(Polars.columns)])
    )
    assert found.reading() == expected.reading()


def test_fit_takes_identical_columns_once_and_positions_count_both(loans):
    X = loans.X[["income", "income", "amount", "debt_ratio"]]
    data = check_training_data(Rows(X, loans.y, loans.s), Remarks(), exclude=[2])
    assert (data.names, data.withheld) == (["income", "amount", "debt_ratio"], {"amount": "excluded"})
