import base64
import html
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import in_chromium
from matplotlib.figure import Figure

from fairgenml import Evolution, FairAutoML, InputError, audit, report

HOSTILE = [
    '<script>document.title="run"</script>',
    '"><img src=x onerror=alert(1)>',
    r"$\frac{$ & co",
    "_under\x01",
    "女性",
]


@pytest.fixture(scope="module")
def hostile():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1500)
    score = (y + rng.random(1500) * 2) / 3
    s = pd.DataFrame({"<b>who</b>": rng.choice(HOSTILE, 1500), "$x$": rng.choice(["a", "b"], 1500)})
    period = rng.choice(["<i>$ 1$", "<i>$ 2$"], 1500)
    return audit(
        y, (score > 0.5) * 1, s, score, X=s.add_prefix("<i>"), rows_note="<u>note</u>", period=period, n_resamples=19
    )


def plots_in(page):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]


@pytest.mark.slow
def test_a_models_report_has_every_part_and_needs_no_network(model, new_loans, tmp_path):
    result = model.audit(*new_loans, n_resamples=19)
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    parts = ["What changed", "What it cost", "What is uncertain", "Baseline against model", "The Pareto front"]
    parts += ["The winning pipeline", ">Calibration and", ">Group by group", ">ROC curves<", ">Proxies", ">Repeating"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert "rule of thumb" in page
    assert f"{result.summary.loc['dp', 'value']:.3f}" in page
    assert len(plots_in(page)) == 14
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', page))


@pytest.mark.slow
def test_the_report_gives_the_settings_as_a_call_that_can_be_pasted(new_loans):
    settings = {
        "constraints": {("dp", "sex"): 0.3},
        "evolution": Evolution(instance_selection="labels", weight_effort=0.2),
    }
    model = FairAutoML(max_evaluations=2, random_state=0, verbose=False, **settings).fit(*new_loans)
    call = re.search(r"FairAutoML\(.*?\)(?=<)", model.audit(*new_loans, n_resamples=19).to_html())[0]
    assert eval(html.unescape(call)).get_params() == model.get_params()


@pytest.mark.slow
def test_users_text_is_escaped_in_pages_and_plots(hostile):
    page = hostile.to_html()
    for markup in (page, hostile._repr_html_()):
        assert not re.search(r"<(script|b|i|u)>|<img src=x", markup)
    drawn = " ".join(text for plot in plots_in(page) for text in plot.itertext())
    assert all(text in drawn for text in ("<b>who</b>", "$x$", r"$\frac{$ & co", "_under", "女性"))


@pytest.mark.slow
def test_a_real_browser_shows_users_text_as_text(hostile, tmp_path):
    broken = "[...document.images].filter(image => !image.naturalWidth).length"
    probe = f"<script>onload = () => document.title += ' ' + {broken} + ' broken'</script>"
    shown = in_chromium(hostile.to_html() + probe, tmp_path, "--dump-dom")
    assert "<title>Fairness audit 0 broken</title>" in shown
    assert '&lt;script&gt;document.title="run"&lt;/script&gt;' in shown


def test_plots_work_from_an_audit_its_json_or_a_model(model, hostile):
    for plot in (report.plot_impact_ratios, report.plot_gaps, report.plot_group_rates, report.plot_roc):
        assert isinstance(plot(json.loads(hostile.to_json())), Figure)
    marks = {line.get_label(): line.get_xydata() for line in report.plot_pareto_front(model).axes[0].lines}
    assert marks["Pareto front"].tolist() == model.pareto_front_[["unfairness", "error"]].to_numpy().tolist()
    for name, scores in (("Model", model.best_scores_), ("Baseline", model.baseline_scores_)):
        assert marks[name].tolist() == [[scores["unfairness"], scores["error"]]]
    assert report.plot_progress(model)._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="holds no search"):
        report.plot_progress(hostile)


def test_fifty_groups_have_labels_that_do_not_overlap():
    rng = np.random.default_rng(0)
    y, pred = rng.integers(0, 2, (2, 5000))
    figure = report.plot_group_rates(audit(y, pred, [f"district {row % 50}" for row in range(5000)], n_resamples=19))
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 50
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_fitted_model_displays_its_own_estimates_as_such(model):
    html = model._repr_mimebundle_()["text/html"]
    assert html == model._repr_html_()
    assert "own cross-validated estimates" in html
    assert f"{model.best_scores_['dp']:.3f}" in html
