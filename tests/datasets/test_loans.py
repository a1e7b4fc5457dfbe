import pandas as pd

from fairgenml import datasets, metrics


def test_generated_loans_are_seeded_and_biased_on_request():
    pd.testing.assert_frame_equal(datasets.make_loans(50, random_state=4).X, datasets.make_loans(50, random_state=4).X)
    biased, even = (datasets.make_loans(50_000, bias=bias) for bias in (1, 0))
    assert metrics.dp(even.y, even.y, even.s) < 0.025 < 0.15 < metrics.dp(biased.y, biased.y, biased.s)
