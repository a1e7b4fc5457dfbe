"""Plain data through auto-escaping templates into HTML."""

from __future__ import annotations

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairgenml._settings import restore_settings
from fairgenml._types import Json
from fairgenml.metrics import _evidence
from fairgenml.report import _audit_plots, _numbers, _prose, _ratio_plots, _search_plots
from fairgenml.report._alternatives_plot import plot_alternatives
from fairgenml.report._audit_plots import plot_calibration
from fairgenml.report._drawing import as_data_uri
from fairgenml.report._effects_plot import plot_effects
from fairgenml.report._importances_plot import plot_importances
from fairgenml.report._opening import opening, warnings_of


def render_report(numbers: Json) -> str:
    titles = list(numbers["unknown"])
    first, drawn = (
        opening(numbers),
        dict.fromkeys(row["attribute"] for row in numbers["by_group"] if row["selection_rate"] is not None),
    )
    plots: Json = {
        "ratios": as_data_uri(_ratio_plots.draw_ratios(numbers, first.chart)) if first.chart else None,
        "gaps": as_data_uri(_audit_plots.plot_gaps(numbers)),
        "rates": {title: as_data_uri(_audit_plots.plot_group_rates(numbers, title)) for title in drawn},
        "roc": {title: as_data_uri(_audit_plots.plot_roc(numbers, title)) for title in titles if numbers["roc"][title]},
    }
    if numbers["periods"]:
        plots["periods"] = {
            title: as_data_uri(_ratio_plots.plot_periods(numbers, title)) for title in numbers["attributes"]
        }
    if numbers["search"]:
        plots["front"] = as_data_uri(_search_plots.plot_pareto_front(numbers))
        if numbers["search"]["alternatives"]:
            plots["alternatives"] = as_data_uri(plot_alternatives(numbers))
        plots["progress"] = as_data_uri(_search_plots.plot_progress(numbers))
    for name, plot in (("importances", plot_importances), ("effects", plot_effects), ("calibration", plot_calibration)):
        if numbers[name]:
            plots[name] = as_data_uri(plot(numbers))
    return render(
        "report.html", audit=numbers, opening=first, titles=titles, plots=plots, most_groups=_audit_plots.MOST_GROUPS
    )


def render_card(numbers: Json) -> str:
    return render("audit_card.html", audit=numbers, opening=opening(numbers))


def render_model_card(search: Json) -> str:
    return render("model_card.html", search=search)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairgenml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _prose.figure, "p_value": _prose.p_value, "short": _numbers.short_name}
    environment.filters |= {"people": _prose.people, "ratio": _prose.ratio, "group_of": _numbers.group_of}
    environment.globals |= {
        "names": _numbers.NAMES,
        "metrics_of": _numbers.metrics_of,
        "matched_of": _numbers.matched_of,
        "outcome_of": _numbers.outcome_of,
        "selected_side": _numbers.selected_side,
        "rows_of": _numbers.rows_of,
        "ratios_in": _numbers.ratios_in,
        "findings": _prose.findings,
        "the_rest": _prose.the_rest,
        "warnings_of": warnings_of,
        "scope": _prose.scope,
        "as_call": _as_call,
        "verdict": _evidence.verdict,
        "reasons": _evidence.reasons,
    }
    return environment


def _as_call(settings: Json) -> str:
    return f"FairAutoML({', '.join(f'{name}={value!r}' for name, value in restore_settings(settings).items())})"
