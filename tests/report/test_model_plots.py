"""Plots of a fitted model."""

import pytest

from fairgenml import InputError, report


def test_the_search_is_drawn_from_a_model_and_not_from_any_audit(model, hostile):
    marks = {line.get_label(): line.get_xydata() for line in report.plot_pareto_front(model).axes[0].lines}
    assert marks["Pareto front"].tolist() == model.pareto_front_[["unfairness", "error"]].to_numpy().tolist()
    for name, scores in (("Model", model.best_scores_), ("Baseline", model.baseline_scores_)):
        assert marks[name].tolist() == [[scores["unfairness"], scores["error"]]]
    assert report.plot_progress(model)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="holds no search"):
        report.plot_progress(hostile)
