"""Which columns of a file are read."""

import pytest
from helpers import noticed
from table_helpers import values

from fairgenml import InputError


def test_a_repeated_name_is_refused_only_if_its_columns_differ_and_are_used(read):
    assert values(read("a,n,b,n,a\n1,5,2,5,1\n")) == {"a": [1], "n": [5], "b": [2]}
    differing = "a,n,b,n\n1,5,2,6\n"
    assert list(read(differing, others=False)) == ["a", "b"]
    assert list(read(differing, ["a", "b", "n"], unused=["n"])) == ["a", "n", "b"]
    with pytest.raises(InputError, match="several columns named 'n', and they differ"):
        read(differing)


def test_a_name_matches_the_one_column_that_has_its_words(read):
    with noticed("'Debt Ratio' for 'debt_ratio'"):
        assert values(read("Debt Ratio,b\n1,2\n", ["debt_ratio"])) == {"debt_ratio": [1], "b": [2]}
    assert values(read("Debt Ratio,DEBT_RATIO\n1,2\n", ["debt_ratio"], others=False)) == {"debt_ratio": [2]}
    with pytest.raises(InputError, match="could be any of 'Debt Ratio', 'debt-ratio'"):
        read("Debt Ratio,debt-ratio\n1,2\n", ["debt_ratio"])
