"""A checkpoint is not resumed with a metric whose code has changed."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import debtors, quick
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairgenml import InputError, metrics
from fairgenml.search._code_digest import code_digest


def test_an_edited_metric_does_not_resume_with_stale_scores(tmp_path):
    def fit(metric):
        return quick(max_evaluations=1, performance_metrics=[metric], checkpoint=tmp_path / "run").fit(*debtors())

    first = fit(lambda y, selected: (y == selected).mean())
    assert fit(lambda y, selected: (y == selected).mean()).trials_["seconds"].equals(first.trials_["seconds"])
    with pytest.raises(InputError, match="the code of performance_metrics"):
        fit(lambda y, selected: (y & selected).mean())


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda y, p: N * y",
        "f = lambda y, p, weight=N: weight * y",
        "weight = N\nf = lambda y, p: [weight * each for each in y]",
        "def helper(y): return N * y\ndef f(y, p): return f(y, p) + helper(y)",
        "f = (lambda weight: lambda y, p: weight * y)(np.full(5_000, N))",
        "costs = pd.DataFrame({'group': ['a'], 'cost': [N]})\nf = lambda y, p: metrics.mcc(y, p) * costs['cost'].sum()",
        "class Costs:\n fn = N\nf = lambda y, p: Costs.fn * y",
        "import functools\n@functools.cache\ndef weight(): return N\nf = lambda y, p: weight() * y",
        "cost = np.vectorize(lambda y: N * y)\nf = lambda y, p: cost(y)",
        "f = partial(fbeta_score, beta=N)",
        "class Metric:\n def __call__(self, y, p): return N\nf = Metric()",
        "class Metric:\n def of(self, y, p): return self.weight\nm = Metric()\nm.weight = N\nf = m.of",
        "f = make_pipeline(FunctionTransformer(lambda x: x**N), LogisticRegression())",
    ],
)
def test_the_digest_of_code_changes_with_what_it_does_and_with_nothing_else(source):
    def digest(number, before=""):
        names = {
            "__name__": "__main__",
            "np": np,
            "pd": pd,
            "metrics": metrics,
            "partial": partial,
            "fbeta_score": fbeta_score,
        }
        names |= {each.__name__: each for each in (make_pipeline, FunctionTransformer, LogisticRegression)}
        exec(before + source.replace("N", str(number)), names)
        return code_digest(names["f"])

    assert digest(2) == digest(2, before="# a comment\nunused = 1\n") != digest(3)
