"""fairgenml audit"""

from __future__ import annotations

import sys
from argparse import Namespace

from fairgenml._atomic import write_together
from fairgenml._errors import InputError
from fairgenml._types import Json
from fairgenml.auditing._audit import audit
from fairgenml.cli._common import constraints_of, label_settings, read_labelled, refuse_existing
from fairgenml.report._prose import figure, interval_of


def run(arguments: Namespace) -> int:
    files = [arguments.out / name for name in ("report.html", "summary.json")] if arguments.out else []
    if not arguments.overwrite:
        refuse_existing(files)
    if arguments.sure and not arguments.constraint:
        raise InputError("--sure has no bound to be sure of. Add one, such as --bound dp=0.05.")
    if arguments.baseline_score is not None and arguments.baseline_prediction is None:
        raise InputError("--baseline-score needs the baseline's decisions too. Name them with --baseline-prediction.")
    outputs = {
        "y_pred": arguments.prediction,
        "y_score": arguments.score,
        "baseline_pred": arguments.baseline_prediction,
        "baseline_score": arguments.baseline_score,
    }
    outputs = {argument: name for argument, name in outputs.items() if name is not None}
    kinds = dict.fromkeys(filter(None, [arguments.score, arguments.baseline_score]), "number")
    table = read_labelled(arguments.data, list(outputs.values()), arguments, kinds, others=arguments.proxies)
    result = audit(
        table[arguments.target],
        s=table[list(dict.fromkeys(arguments.sensitive))],
        X=table.drop(columns=[arguments.target, *outputs.values()]) if arguments.proxies else None,
        constraints=constraints_of(arguments),
        n_resamples=arguments.resamples,
        random_state=arguments.seed,
        rows_note=f"all of {arguments.data.name}",
        **{argument: table[name] for argument, name in outputs.items()} | label_settings(arguments),
    )
    if files:
        write_together(dict(zip(files, (result.to_html(), result.to_json()), strict=True)))
    print(result.to_json() if arguments.json else f"{result}\n", end="")
    checks = result.to_dict()["bounds"]
    failed = [check for check in checks if not check["met"] or (arguments.sure and not check["sure"])]
    for check in failed:
        print(f"fairgenml: {_failure(check)}", file=sys.stderr)
    return 1 if failed else 0


def _failure(check: Json) -> str:
    wider = check["with_left_out"]
    left_out = f" With the groups that it leaves out, it is {interval_of(wider, '.4f')}." if wider else ""
    if not check["met"]:
        return f"bound broken: {check['constraint']}, but it is {figure(check['value'], '.4f')}.{left_out}"
    return f"bound not sure: {check['constraint']} holds at {interval_of(check, '.4f')}.{left_out} Audit more rows."
