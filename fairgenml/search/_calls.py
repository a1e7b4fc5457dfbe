"""One task for a worker, and the worker's side of running it."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
import time
import warnings
from typing import Any, NamedTuple

import cloudpickle
from joblib.externals.loky import process_executor

from fairgenml.learners._base import OutOfTime
from fairgenml.search._bench import Bench

WORKER_DIED = "its worker process died, perhaps for lack of memory"
_bench: Bench | None = None


class Call(NamedTuple):
    method: str  # of Bench
    arguments: tuple[Any, ...]
    sampled: bool = False  # whether it is for the bench's sample


class Reply(NamedTuple):
    status: str  # "ok", "failed", "timeout", "late" (the deadline came), "died", or "unloaded" (send the data again)
    value: Any = None  # the result, or the reason
    seconds: float = 0.0


def answer(bench: Bench, call: Call, seconds_left: float) -> Reply:
    started = time.monotonic()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a search meets many poor settings, and their scores speak for them
            value = getattr(bench.sample if call.sampled else bench, call.method)(
                started + seconds_left, *call.arguments
            )
    except OutOfTime:
        return Reply("late")
    except Exception as error:  # a learner may raise anything; the trial records it, and gets no score
        return Reply("failed", f"{type(error).__name__}: {error}"[:1000], time.monotonic() - started)
    return Reply("ok", value, time.monotonic() - started)


def start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky takes growth of 300 MB for a leak and replaces the worker, which a large table would cause without end.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    gc.freeze()  # without psutil, loky collects every second; spare it the imported libraries

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def load_bench(pickled: bytes | None, path: list[str]) -> None:
    """A reused worker needs the parent's present path to import a user's learner."""
    global _bench
    sys.path.extend(entry for entry in path if entry not in sys.path)
    _bench = None if pickled is None else cloudpickle.loads(pickled)
    for learner in _bench.learners.values() if _bench else ():
        learner.import_libraries()


def answer_loaded(call: Call, seconds_left: float) -> Reply:
    # loky replaces a worker that has idled for long, and the new one has no data.
    return Reply("unloaded") if _bench is None else answer(_bench, call, seconds_left)
