"""Mean accuracy and the largest DP over the seeds: python experiments/faircontrast_table.py DIR/results.csv ..."""

from __future__ import annotations

import sys

import pandas as pd

# From a third party's summary of Tayebi et al., not from the paper itself.
REPORTED = {
    ("adult", "plain_mlp"): "0.845 / 0.186",
    ("adult", "supervised"): "0.844 / 0.026",
    ("adult", "self_supervised"): "0.844 / 0.120",
    ("german", "plain_mlp"): "0.785 / 0.313",
    ("german", "supervised"): "0.780 / 0.010",
}


def main(paths: list[str]) -> None:
    results = pd.concat(map(pd.read_csv, paths)).query("status == 'ok'")
    print(
        "| Data | Setup | Mean accuracy | Largest DP | DP by chance | Longest fit | Reported |\n" + "| --- " * 7 + "|"
    )
    for (dataset, setup), runs in results.groupby(["dataset", "setup"], sort=False):
        print(
            f"| {dataset} | `{setup}` | {runs['accuracy'].mean():.3f} | {runs['dp_all'].max():.3f} | "
            f"{runs['dp_chance'].mean():.3f} | {runs['seconds'].max():.0f} s | {REPORTED.get((dataset, setup), '')} |"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
