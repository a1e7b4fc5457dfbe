"""Plain data through auto-escaping templates into HTML."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairgenml._settings import restore_settings
from fairgenml._types import Json
from fairgenml.metrics import _evidence
from fairgenml.metrics._definitions import ACRONYMS, OUTCOME_RATES, RATES
from fairgenml.report import _audit_plots, _model_plots, _numbers, _prose
from fairgenml.report._drawing import as_data_uri
from fairgenml.report._opening import opening

# What templates may call, each under its own name.
_FILTERS = (_numbers.figure, _numbers.ratio, _numbers.people, _numbers.p_value, _numbers.short_name, _numbers.group_of)
_FUNCTIONS = (
    *(_numbers.metrics_of, _numbers.matched_of, _numbers.rows_of, _numbers.ratios_in, _numbers.rest_of_changes),
    *(_prose.scope, _prose.findings, _prose.warnings_of, _prose.outcome_of, _prose.selected_side),
    *(_evidence.verdict, _evidence.reasons),
)


def render_report(numbers: Json) -> str:
    first = opening(numbers)
    return render(
        "report.html",
        audit=numbers,
        opening=first,
        titles=_numbers.titles_of(numbers),
        plots=_plots(numbers, first.chart),
        most_groups=_audit_plots.MOST_GROUPS,
    )


def _plots(numbers: Json, chart: dict[str, list[Json]]) -> Json:
    """Each plot as a data URI, or None if the audit lacks its figures. The last three have one for each title."""
    search = numbers["search"]
    with_rates = dict.fromkeys(row["attribute"] for row in numbers["by_group"] if row["selection_rate"] is not None)
    with_curves = [title for title, curves in numbers["roc"].items() if curves]
    with_periods = numbers["attributes"] if numbers["periods"] else []

    def drawn(plot: Callable[..., Any], wanted: object) -> str | None:
        return as_data_uri(plot(numbers)) if wanted else None

    return {
        "ratios": as_data_uri(_audit_plots.draw_ratios(numbers, chart)) if chart else None,
        "gaps": as_data_uri(_audit_plots.plot_gaps(numbers)),
        "calibration": drawn(_audit_plots.plot_calibration, numbers["calibration"]),
        "front": drawn(_model_plots.plot_pareto_front, search),
        "progress": drawn(_model_plots.plot_progress, search),
        "alternatives": drawn(_model_plots.plot_alternatives, search and search["alternatives"]),
        "importances": drawn(_model_plots.plot_importances, numbers["importances"]),
        "effects": drawn(_model_plots.plot_effects, numbers["effects"]),
        "rates": {title: as_data_uri(_audit_plots.plot_group_rates(numbers, title)) for title in with_rates},
        "roc": {title: as_data_uri(_audit_plots.plot_roc(numbers, title)) for title in with_curves},
        "periods": {title: as_data_uri(_audit_plots.plot_periods(numbers, title)) for title in with_periods},
    }


def render_card(numbers: Json) -> str:
    """An audit in a notebook: the first screen, with no plots."""
    return render("audit_card.html", audit=numbers, opening=opening(numbers))


def render_model_card(search: Json, goal: list[str]) -> str:
    """A fitted model in a notebook, with the usual metrics and those of its `goal`."""
    return render("model_card.html", search=search, goal=goal)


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
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.globals |= {function.__name__: function for function in _FUNCTIONS}
    environment.globals |= {"names": _numbers.NAMES, "acronyms": ACRONYMS, "as_call": _as_call}
    environment.globals |= {"outcome_rates": {name: RATES[name] for name in OUTCOME_RATES}}
    return environment


def _as_call(settings: Json) -> str:
    return f"FairAutoML({', '.join(f'{name}={value!r}' for name, value in restore_settings(settings).items())})"
