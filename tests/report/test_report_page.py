"""The whole page, and the cards for notebooks."""

import html
import re

import pytest
from helpers import in_chromium, page_of
from report_helpers import plots_in, usual, whole_page

from fairgenml import Evolution, FairAutoML


@pytest.fixture(scope="module")
def hostile_page(hostile):
    return hostile.to_html()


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
def test_the_report_gives_the_settings_as_a_call_that_can_be_pasted(loans):
    settings = {
        "constraints": {("dp", "sex"): 0.3},
        "evolution": Evolution(instance_selection="labels", weight_effort=0.2),
    }
    few = [part[:600] for part in loans]
    model = FairAutoML(max_evaluations=1, random_state=0, verbose=False, **settings).fit(*few)
    call = re.search(r"FairAutoML\(.*?\)(?=<)", page_of(model.audit(*few, n_resamples=19)))[0]
    assert eval(html.unescape(call)).get_params() == model.get_params()


@pytest.mark.slow
def test_users_text_is_escaped_in_pages_and_plots(hostile, hostile_page):
    for markup in (hostile_page, hostile._repr_html_()):
        assert not re.search(r"<(script|b|i|u)>|<img src=x", markup)
    drawn = " ".join(text for plot in plots_in(hostile_page) for text in plot.itertext())
    assert all(text in drawn for text in ("<b>who</b>", "$x$", r"$\frac{$ & co", "_under", "女性"))


@pytest.mark.slow
def test_a_real_browser_shows_users_text_as_text(hostile_page, tmp_path):
    broken = "[...document.images].filter(image => !image.naturalWidth).length"
    probe = f"<script>onload = () => document.title += ' ' + {broken} + ' broken'</script>"
    shown = in_chromium(hostile_page + probe, tmp_path, "--dump-dom")
    assert "<title>Fairness audit 0 broken</title>" in shown
    assert '&lt;script&gt;document.title="run"&lt;/script&gt;' in shown


@pytest.mark.slow
def test_printing_unfolds_the_report(tmp_path):
    in_chromium(whole_page(usual), tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) > 5


def test_a_fitted_model_displays_its_own_estimates_as_such(model):
    html = model._repr_mimebundle_()["text/html"]
    assert html == model._repr_html_()
    assert "own cross-validated estimates" in html
    assert f"{model.best_scores_['dp']:.3f}" in html
