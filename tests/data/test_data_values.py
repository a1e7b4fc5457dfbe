"""When two values, or two names of columns, are the same."""

import pytest
from data_helpers import checked

from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.data._values import same_name

pytestmark = pytest.mark.filterwarnings("ignore::fairgenml.FairGenMLWarning")


def test_spellings_are_merged_with_a_notice(loans):
    def respell(column):
        return column.mask(column.index % 7 == 0, column.str.upper() + " ")

    X, y = loans.X.assign(district=respell(loans.X["district"])), respell(loans.y.map({0: "no", 1: "yes"}))
    remarks = Remarks()
    data = check_training_data(Rows(X, y, loans.s.assign(sex=respell(loans.s["sex"]))), remarks)
    assert sum("count as one value" in each for each in remarks) == 3
    assert data.reading() == checked(*loans).reading()


@pytest.mark.parametrize("name", ["Debt Ratio", "debt-ratio", " DEBT - ratio", "debt.ratio", "debt__ratio"])
def test_case_and_the_sign_between_words_do_not_matter(name):
    assert same_name(name) == same_name("debt_ratio")


def test_every_other_sign_does():
    names = ["rate %", "rate $", "rate", "rate-", "x-1", "x1", "x+1", "lag -1", "lag 1", "_id", "id", "pm2.5", "pm2_5"]
    assert len(set(map(same_name, names))) == len(names)
