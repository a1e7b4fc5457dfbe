"""The learners that a search may use, where other settings rule some out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fairgenml._errors import InputError, listing
from fairgenml._settings import Evolution
from fairgenml.learners._base import Learner


def obeying_monotone(learners: dict[str, Learner], notices: list[str]) -> dict[str, Learner]:
    """The learners that can keep columns monotone."""
    barred = [name for name, learner in learners.items() if not learner.obeys_monotone]
    if len(barred) == len(learners):
        raise InputError(
            f"The learner {listing(barred)} cannot keep a column monotone. Add one that can, such as 'lightgbm', or a "
            "classifier with the parameter monotonic_cst or monotone_constraints."
        )
    notices += [f"The learner {listing(barred)} cannot keep a column monotone, so it is left out."] * bool(barred)
    return {name: learner for name, learner in learners.items() if name not in barred}


def without_groups(
    evolution: Evolution, learners: dict[str, Learner], use_sensitive: Any, notices: list[str]
) -> tuple[Evolution, dict[str, Learner]]:
    """The settings under which groups only score candidates."""
    if use_sensitive is True:
        raise InputError(
            "use_sensitive=True gives the groups to the learners, which train_on_groups=False forbids. Change one."
        )
    allowed = {name: learner for name, learner in learners.items() if not learner.uses_groups}
    if not allowed:
        raise InputError(
            f"The learner {listing(learners)} pairs rows by group, which train_on_groups=False forbids. Choose another."
        )
    if barred := [name for name in learners if name not in allowed]:
        notices.append(f"The learner {listing(barred)} pairs rows by group, so train_on_groups=False leaves it out.")
    by_label = evolution.instance_selection == "cells"
    return replace(evolution, instance_selection="labels") if by_label else evolution, allowed
