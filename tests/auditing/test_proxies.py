"""The columns that say most about each attribute."""

import numpy as np

from fairgenml.auditing._proxies import cramers_v


def test_proxies_are_found_and_marked(audited, model):
    strongest = audited.proxies.groupby("attribute").first()
    assert strongest["column"].to_dict() == {"ethnicity": "district", "sex": "occupation"}
    assert audited.proxies["kept"].tolist() == audited.proxies["column"].isin(model.best_genome_["columns"]).tolist()
    rng = np.random.default_rng(0)
    assert cramers_v(rng.integers(0, 200, 1000), rng.integers(0, 2, 1000)) < 0.2  # uncorrected, it is about 0.45
