"""fairgenml audit"""

from __future__ import annotations

import sys
from argparse import Namespace

from fairgenml._atomic import write_together
from fairgenml.auditing._audit import audit
from fairgenml.cli._common import constraints_of, label_settings, read_labelled, refuse_existing
from fairgenml.report._prose import figure


def run(arguments: Namespace) -> int:
    files = [arguments.out / name for name in ("report.html", "summary.json")] if arguments.out else []
    if not arguments.overwrite:
        refuse_existing(files)
    outputs = {
        "y_pred": arguments.prediction,
        "y_score": arguments.score,
        "baseline_pred": arguments.baseline_prediction,
    }
    outputs = {argument: name for argument, name in outputs.items() if name is not None}
    kinds = {} if arguments.score is None else {arguments.score: "number"}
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
    broken = [check for check in result.to_dict()["bounds"] if not check["met"]]
    for check in broken:
        print(
            f"fairgenml: bound broken: {check['constraint']}, but it is {figure(check['value'], '.4f')}.",
            file=sys.stderr,
        )
    return 1 if broken else 0
