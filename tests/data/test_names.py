"""Which of a table's columns are the model's."""

import numpy as np
import pandas as pd
import pytest
from helpers import noticed, quick

from fairgenml import InputError
from fairgenml._errors import Remarks
from fairgenml.data._new_rows import Inputs
from fairgenml.data._rows import Rows
from fairgenml.data._schema import Column
from fairgenml.data._training import check_training_data
from fairgenml.data._values import same_name

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")


def read(X, used=("debt_ratio", "age"), unused=("note",)):
    remarks = Remarks()
    matrix, _ = Inputs([*used, *unused], True, [Column(name, "number") for name in used]).encode(X, remarks)
    return matrix.tolist(), remarks


def forms(names, cells):
    """One row, and the same twice, in the forms that can repeat a name."""
    return pd.Series(cells, names), pd.DataFrame([cells], columns=names), pd.DataFrame([cells] * 2, columns=names)


@pytest.mark.parametrize("name", ["Debt Ratio", "debt-ratio", " DEBT - ratio", "debt.ratio", "debt__ratio"])
def test_case_and_the_sign_between_words_do_not_matter(name):
    assert same_name(name) == same_name("debt_ratio")


def test_every_other_sign_does():
    names = ["rate %", "rate $", "rate", "rate-", "x-1", "x1", "x+1", "lag -1", "lag 1", "_id", "id", "pm2.5", "pm2_5"]
    assert len(set(map(same_name, names))) == len(names)


def test_another_spelling_is_taken_with_a_notice():
    row = {"AGE": 40, "Debt Ratio": 0.5, "Note": 1}
    for X in (*forms(list(row), list(row.values())), row, [row, {"age": 40, "debt_ratio": 0.5}]):
        matrix, [notice] = read(X)
        assert all(each == [0.5, 40] for each in matrix)
        assert notice.endswith("at fit: 'Debt Ratio' as 'debt_ratio', 'AGE' as 'age'.")


def test_an_exact_name_comes_first_and_stands_for_no_other():
    for X in forms(["Debt Ratio", "debt_ratio", "age"], [9, 0.5, 40]):
        assert (read(X)[0][0], read(X)[1]) == ([0.5, 40], [])
    for X in forms(["x_1", "x1"], [1, 2]):
        with pytest.raises(InputError, match=r"needs the column.* 'x-1'"):
            read(X, ["x-1", "x1"], ["x_1"])


@pytest.mark.parametrize(("names", "unused"), [(["Debt Ratio", "debt-ratio"], []), (["Debt Ratio"], ["debt ratio"])])
def test_a_spelling_that_fits_several_is_refused(names, unused):
    for X in forms([*names, "age"], list(range(len(names) + 1))):
        with pytest.raises(InputError, match="needs the column 'debt_ratio', and cannot tell which of 'Debt Ratio'"):
            read(X, unused=unused)


def test_predict_takes_a_repeated_name_if_the_columns_are_identical_or_unused():
    for X in forms(["age", "note", "debt_ratio", "age", "note"], [40, 1, 0.5, 40, 2]):
        assert read(X)[0][0] == [0.5, 40]
    for name in ("age", "Age"):
        for X in forms([name, "debt_ratio", name], [40, 0.5, 41]):
            with pytest.raises(InputError, match=f"several columns named '{name}', which differ"):
                read(X)


def test_fit_takes_identical_columns_once_and_positions_count_both(loans):
    X = loans.X[["income", "income", "amount", "debt_ratio"]]
    data = check_training_data(Rows(X, loans.y, loans.s), Remarks(), exclude=[2])
    assert (data.names, data.withheld) == (["income", "amount", "debt_ratio"], {"amount": "excluded"})


def test_a_model_predicts_and_is_audited_under_other_spellings(loans):
    X, y = loans.X[["income", "debt_ratio"]].assign(sex=loans.s["sex"])[:600], loans.y[:600]
    model, respelt = (
        quick(max_evaluations=1, cv=2).fit(X, y, "sex"),
        X.set_axis(["income", "Debt Ratio", "Sex"], axis=1),
    )
    with noticed("'Debt Ratio' as 'debt_ratio'"):
        assert np.array_equal(model.predict_proba(respelt), model.predict_proba(X))
    expected = model.audit(X, y, n_resamples=19).by_group
    pd.testing.assert_frame_equal(model.audit(respelt, y, n_resamples=19).by_group, expected)
    assert np.array_equal(model.audit(respelt, y, "Sex", n_resamples=19).by_group["rows"], expected["rows"])
