"""Prediction in a forked child, which is how gunicorn and multiprocessing start workers on Linux.

A fork copies only the thread that calls it, but GNU OpenMP goes on counting on the others, which LightGBM starts as
soon as it reads a model. So the child would wait for them for ever. Other OpenMP libraries see to this themselves.
"""

from __future__ import annotations

import os
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def guard_forks() -> None:
    """From now on, a child of this process runs GNU OpenMP on one thread. This process is left as it is."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_use_one_thread)


def _use_one_thread() -> None:
    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        library.set_num_threads(1)
        library.dynlib.omp_set_max_active_levels(0)  # also for a learner that asks for its own number of threads
