"""Which of a table's columns are the model's."""

import pytest

from fairgenml.data._values import same_name


@pytest.mark.parametrize("name", ["Debt Ratio", "debt-ratio", " DEBT - ratio", "debt.ratio", "debt__ratio"])
def test_case_and_the_sign_between_words_do_not_matter(name):
    assert same_name(name) == same_name("debt_ratio")


def test_every_other_sign_does():
    names = ["rate %", "rate $", "rate", "rate-", "x-1", "x1", "x+1", "lag -1", "lag 1", "_id", "id", "pm2.5", "pm2_5"]
    assert len(set(map(same_name, names))) == len(names)
