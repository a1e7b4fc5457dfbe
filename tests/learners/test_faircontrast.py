"""FairContrast's losses and pairs, and the learner in a search."""

from math import e, log

import numpy as np
import pytest
from helpers import quick
from hypothesis import given
from hypothesis import strategies as st

from fairgenml import Evolution
from fairgenml._errors import OutOfTime, Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.learners._registry import resolve_learners

torch = pytest.importorskip("torch", reason='FairContrast needs the extra: pip install ".[torch]"')
from fairgenml.learners._faircontrast_training import (  # noqa: E402
    can_cross,
    draw_partners,
    most_favoured,
    self_supervised_loss,
    supervised_loss,
)


def test_losses_on_a_case_worked_by_hand():
    # Anchors east and north, their partners east and west. Lengths must not matter.
    points = torch.tensor([[2.0, 0], [0, 1], [5, 0], [-1, 0]])
    east, north, west = log(e + 1 + 1 / e), log(3), log(1 + 2 / e)  # the log of each one's denominator
    denominators = (2 * east + north + west) / 4
    assert self_supervised_loss(points, 1.0).item() == pytest.approx(denominators - (1 + 0 + 1 + 0) / 4)
    # With one label, east's positives have the cosines 0, 1 and -1; north's are all 0; west's are -1, 0 and -1.
    assert supervised_loss(points, torch.ones(4), 1.0).item() == pytest.approx(denominators + (2 / 3) / 4)
    two_labels = torch.tensor([1.0, 0, 1, 0])
    assert supervised_loss(points, two_labels, 1.0).item() == pytest.approx(denominators - 2 / 4)


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0.2, 1.0, 3.0]))
def test_losses_equal_their_definitions(seed, pairs, temperature):
    rng, count = np.random.default_rng(seed), 2 * pairs
    points, labels = rng.normal(size=(count, 3)), np.tile(rng.integers(0, 2, pairs), 2).astype(float)
    unit = points / np.linalg.norm(points, axis=1, keepdims=True)
    alike = np.exp(unit @ unit.T / temperature)

    def loss(positives):
        rows = range(count)
        return np.mean(
            [np.mean([-log(alike[i, p] / np.delete(alike[i], i).sum()) for p in positives(i)]) for i in rows]
        )

    assert self_supervised_loss(torch.tensor(points), temperature).item() == pytest.approx(
        loss(lambda i: [(i + pairs) % count]), abs=1e-9
    )
    assert supervised_loss(torch.tensor(points), torch.tensor(labels), temperature).item() == pytest.approx(
        loss(lambda i: [p for p in range(count) if p != i and labels[p] == labels[i]]), abs=1e-9
    )


@given(st.lists(st.tuples(st.integers(-1, 3), st.booleans()), min_size=1, max_size=40), st.integers(0, 3))
def test_pairs_follow_the_rule(rows, privileged):
    group, favoured = (np.array(each) for each in zip(*rows, strict=True))
    partner = draw_partners(group, favoured, privileged, np.random.default_rng(0))
    crossing = favoured & (group == privileged) & can_cross(group, favoured, privileged)
    assert (favoured[partner] == favoured).all()
    assert not np.isin(group[partner[crossing]], [privileged, -1]).any()
    assert (group[partner] == group)[~crossing].all()
    alone = np.array([rows.count(row) == 1 for row in rows])
    assert ((partner == np.arange(len(rows))) == (alone & ~crossing)).all()


def test_partners_come_from_each_group_by_its_shortfall():
    group = np.repeat([0, 1, 2, 3], [10_000, 1_000, 1_000, 10])
    favoured = np.concatenate(
        [np.arange(size) < hits for size, hits in ((10_000, 6_000), (1_000, 500), (1_000, 300), (10, 10))]
    )
    assert most_favoured(group, favoured) == 0, "ten rows do not make a group the privileged one"
    drawn = group[draw_partners(group, favoured, 0, np.random.default_rng(0))[:6_000]]
    assert np.bincount(drawn, minlength=4) / 6_000 == pytest.approx([0, 0.25, 0.75, 0], abs=0.02)


@pytest.mark.slow
def test_it_gets_turns_beside_a_far_cheaper_learner(loans):
    settings = {
        "learners": ["logistic_regression", "faircontrast"],
        "evolution": Evolution(rescore_finalists=False, weight_effort=0.2),
    }
    trials = quick(max_evaluations=16, cv=2, **settings).fit(*(part[:1_200] for part in loans)).trials_
    assert trials.query("learner == 'faircontrast'")["params"].nunique() > 1


def test_it_stops_at_the_deadline(loans):
    trainer = Trainer(check_training_data(Rows(*loans), Remarks()), resolve_learners("faircontrast"), 0)
    params = {"loss": "supervised", "weight": 1, "partner_share": 0.5, "width": 16, "learning_rate": 0.01, "epochs": 99}
    with pytest.raises(OutOfTime):
        trainer.fit_all_rows(PipelineSpec("faircontrast", params, {}), deadline=0.0)
