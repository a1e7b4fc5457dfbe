"""Audits that several test files report on, and ways to read their pages."""

import base64
import html
import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from helpers import QUICK, applications

from fairgenml import audit

LONG = "applicant_race_as_reported_on_the_form_" * 5


@cache
def usual():
    table = applications()
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "reference": {"race": "White"}}
    return audit(
        table["y"],
        table["approved"],
        table[["race", "sex"]],
        table["score"],
        constraints={("dp_ratio", "race"): 0.9},
        **given,
        **QUICK,
    )


@cache
def crowded():
    """Every setting at once, with long names, many bounds and several warnings."""
    table, rng = applications(), np.random.default_rng(0)
    s = pd.DataFrame({LONG: table["race"].replace({"Other": "Unknown", "Black": LONG}), "sex": table["sex"]})
    s["Are you a protected veteran of the armed forces?"] = rng.choice(
        ["I am a protected veteran", "I am not one"], len(s)
    )
    given = {"baseline_pred": table["score"] > 0.1, "period": table["quarter"]}
    given |= {"group_probabilities": pd.DataFrame(rng.dirichlet([1, 1], len(s)), columns=["x", "y"])}
    given |= {
        "sample_weight": rng.integers(1, 90_000, len(s)),
        "X": table[["score"]].add_prefix(LONG),
        "rows_note": "word " * 80,
    }
    bounds = {"dp": 0.01, "eo": 0.01, ("dp_ratio", LONG): 0.99, "accuracy": 0.1, "selection_rate": (0.1, 0.9)}
    return audit(table["y"], table["approved"], s, table["score"], constraints=bounds, n_resamples=19, **given)


@cache
def whole_page(make):
    """Of `usual` or `crowded`."""
    return make().to_html()


def first_screen(result):
    """From the notebook's card, which has the same first screen as the page, and needs no plots."""
    return first_screen_of(result._repr_html_())


def first_screen_of(page):
    section = re.search(r'<section class="first-screen">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", section)).split())


def plots_in(page):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
