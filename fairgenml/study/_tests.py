"""One paired comparison: its test, and its effect size."""

from __future__ import annotations

import math

import numpy as np
from scipy import optimize, stats

from fairgenml._types import Array, Json

_NORMALITY_LEVEL = 0.05  # the customary level; differences that fail Shapiro and Wilk's test get Wilcoxon's
_NOTHING = 1e-12  # a difference this small is rounding
_DIGITS = 10  # of the largest difference; beyond them lies the noise of floats, which would break Wilcoxon's ties


def paired_test(differences: Array, overlap: float | None, level: float) -> Json:
    """A two-sided test that the differences centre on 0, with intervals at 1 - `level` for their mean and Cohen's dz.

    `overlap` is the test rows over the training rows of a split, and asks for Nadeau and Bengio's correction.
    """
    count = len(differences)
    result: Json = dict.fromkeys(
        ("p_value", "difference_low", "difference_high", "effect_size", "effect_low", "effect_high"), np.nan
    )
    result |= {"test": "none", "note": "", "least_p": 0.0}
    if count < 2:
        return result | {"note": "No test: it needs at least two pairs."}
    if np.abs(differences).max() <= _NOTHING:
        return result | {"p_value": 1.0, "note": "Identical to the baseline in every pair."}
    differences = differences.round(_DIGITS - math.ceil(math.log10(np.abs(differences).max())))
    differences[np.abs(differences) <= _NOTHING] = 0
    constant = np.ptp(differences) <= _NOTHING
    if constant:
        result["note"] = "The difference is the same in every pair, so there is no t-test and no effect size."
    else:
        spread, scale = differences.std(ddof=1), math.sqrt(1 / count + (overlap or 0))
        t = differences.mean() / (spread * scale)
        reach = corrected_reach(differences, overlap or 0, level)
        result |= {
            "test": "t-test" if overlap is None else "corrected t-test",
            "p_value": 2 * stats.t.sf(abs(t), count - 1),
            "difference_low": differences.mean() - reach,
            "difference_high": differences.mean() + reach,
            "effect_size": t * scale,
            "effect_low": _noncentrality(t, count - 1, 1 - level / 2) * scale,
            "effect_high": _noncentrality(t, count - 1, level / 2) * scale,
        }
    if overlap is None and (constant or count < 3 or stats.shapiro(differences).pvalue < _NORMALITY_LEVEL):
        least = 2.0 ** (1 - np.count_nonzero(differences))
        result |= {"test": "wilcoxon", "p_value": stats.wilcoxon(differences).pvalue, "least_p": least}
    return result


def corrected_reach(values: Array, overlap: float | None, level: float) -> float:
    """Half the width of Nadeau and Bengio's interval for the mean over splits; NaN where there is none."""
    if overlap is None or len(values) < 2:
        return np.nan
    scale = math.sqrt(1 / len(values) + overlap)
    return float(stats.t.ppf(1 - level / 2, len(values) - 1) * values.std(ddof=1) * scale)


def _noncentrality(t: float, freedom: int, share: float) -> float:
    """The noncentrality at which `share` of the t distribution lies below `t`."""
    if abs(t) > 100:  # SciPy's distribution fails out here, where the spread's own error is all that matters
        return t * math.sqrt(stats.chi2.ppf(1 - share if t > 0 else share, freedom) / freedom)

    def excess(centre: float) -> float:
        return float(np.nan_to_num(stats.nct.cdf(t, freedom, centre), nan=float(centre < t))) - share

    reach = 10 + 5 * abs(t)
    return float(optimize.brentq(excess, t - reach, t + reach, xtol=1e-6))
