"""The scheduler and its workers, on real processes and with no genome in sight."""

import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from helpers import gone, wait_until

from fairgenml import InputError, SearchError
from fairgenml._errors import OutOfTime
from fairgenml.parallel import _processes
from fairgenml.parallel._scheduler import in_workers, open_workers, run_jobs
from fairgenml.parallel._workers import InProcess, Shared

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@pytest.fixture(autouse=True, scope="module")
def own_spare_workers():
    """These tests kill workers. Those of other tests have imported every learner, and are slow to replace."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_processes, "_spare", [])
        yield


@contextmanager
def pool(size, value=10):
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(each)) for each in open_workers(size, [])]
        shared = Shared({"value": value})
        for worker in workers:
            worker.share(shared)
        yield workers


def run(workers, *jobs, seconds_left=lambda: math.inf, **limits):
    return dict(run_jobs(workers, "value", jobs, seconds_left, lambda: None, **limits))


# Tasks are lambdas or local functions, so that workers need not import this module and all that it imports.
def add(number):
    return lambda value, deadline: value + number


def pid():
    return lambda value, deadline: os.getpid()


def test_a_job_is_sent_its_tasks_values_in_order():
    def job(start):
        first = yield from in_workers(*(add(start + step) for step in range(3)))
        return first, (yield from in_workers()), (yield from in_workers(add(sum(first))))

    inline = InProcess()
    inline.share(Shared({"value": 10}))
    with pool(2) as local, closing(inline):
        for workers in (local, [inline]):
            replies = run(workers, job(0), job(100))
            assert [replies[position].value for position in (0, 1)] == [
                ([10, 11, 12], [], [43]),
                ([110, 111, 112], [], [343]),
            ]


def test_the_tasks_of_one_job_run_side_by_side(tmp_path):
    def meet(mine, theirs, value, deadline):
        (tmp_path / mine).touch()
        while not (tmp_path / theirs).exists():
            time.sleep(0.01)
        return os.getpid()

    with pool(2) as workers:
        [reply] = run(workers, in_workers(partial(meet, "a", "b"), partial(meet, "b", "a")), task_limit=60).values()
    assert len(set(reply.value)) == 2


def test_earlier_jobs_go_first():
    def job():
        yield from in_workers(add(1))
        yield from in_workers(add(1), add(1))

    def short():
        yield from in_workers(add(1))

    with pool(1) as workers:
        assert list(run(workers, job(), short(), job())) == [0, 1, 2]


def test_a_failure_ends_its_own_job_only(tmp_path):
    with pool(1) as workers:
        replies = run(
            workers,
            in_workers(lambda value, deadline: 1 / 0, lambda value, deadline: (tmp_path / "ran").touch()),
            in_workers(lambda value, deadline: threading.Lock()),
            in_workers(add(1)),
        )
    assert (replies[0].status, replies[0].reason) == ("failed", "ZeroDivisionError: division by zero")
    assert not (tmp_path / "ran").exists()
    assert (replies[1].status, "cannot pickle" in replies[1].reason) == ("failed", True)
    assert replies[2].value == [11]


@pytest.mark.parametrize(("retry", "deaths", "status"), [(False, 1, "died"), (True, 1, "ok"), (True, 2, "died")])
def test_a_worker_that_dies_is_replaced_and_a_retry_is_one_more_chance(tmp_path, retry, deaths, status):
    def die(value, deadline):
        if len(list(tmp_path.iterdir())) < deaths:
            (tmp_path / str(os.getpid())).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    with pool(1) as workers:
        replies = run(workers, in_workers(die), in_workers(add(1)), retry=retry)
    assert (replies[0].status, replies[1].value) == (status, [11])


def test_a_task_that_calls_exit_fails_and_spares_its_worker():
    with pool(1) as workers:
        replies = run(workers, *map(in_workers, [pid(), lambda value, deadline: sys.exit("no licence"), pid()]))
    assert (replies[1].status, replies[1].reason) == ("failed", "SystemExit: no licence")
    assert replies[0].value == replies[2].value


def test_a_task_that_was_left_unfinished_keeps_its_retry(tmp_path):
    def unlucky(value, deadline):
        attempt = len(list(tmp_path.iterdir()))
        (tmp_path / str(attempt)).touch()
        if attempt == 0:
            raise OutOfTime
        if attempt == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return attempt

    with pool(1) as workers:
        assert run(workers, in_workers(unlucky))[0].value == [2]


def test_a_slow_task_is_killed_unless_it_watches_the_deadline():
    def watchful(value, deadline):
        time.sleep(deadline - time.monotonic())
        raise OutOfTime

    tasks = [pid(), watchful, pid(), lambda value, deadline: time.sleep(600), pid()]
    with pool(1) as workers:
        replies = run(workers, *map(in_workers, tasks), task_limit=0.5)
    assert replies[1].status == replies[3].status == "timeout"
    assert replies[0].value == replies[2].value != replies[4].value
    assert not psutil.pid_exists(*replies[0].value)


def test_a_job_that_the_deadline_cuts_short_gives_nothing(tmp_path):
    def hang(value, deadline):
        (tmp_path / "started").touch()
        time.sleep(600)

    with pool(1) as workers:
        jobs = in_workers(add(1)), in_workers(add(2), hang)
        assert list(run(workers, *jobs, seconds_left=lambda: 0 if (tmp_path / "started").exists() else 600)) == [0]


@pytest.mark.slow
def test_a_worker_that_grows_keeps_its_data_and_serves_the_next_pool():
    """loky's executor would take 300 MB for a leak, and looks once a second."""

    def grow(kept, deadline):
        kept.append(b"x" * 400_000_000)
        time.sleep(1.1)

    with pool(1, []) as workers:
        replies = run(workers, *map(in_workers, [pid(), grow, lambda kept, deadline: len(kept), pid()]))
    with pool(1) as workers:
        [again] = run(workers, in_workers(pid())).values()
    assert replies[2].value == [1]
    assert replies[0].value == replies[3].value == again.value


def test_a_spare_worker_that_has_gone_costs_the_next_pool_nothing():
    with pool(1) as workers:
        [gone] = run(workers, in_workers(pid()))[0].value
    os.kill(gone, signal.SIGKILL)
    with pool(1) as workers:
        assert run(workers, in_workers(add(1)), retry=False)[0].value == [11]


def test_pools_in_several_threads_may_be_closed_at_any_moment():
    """Killing a worker just after a request is what breaks loky's executor, in a thread of its own."""

    def use(value):
        results = []
        for _ in range(2):
            with pool(1, value) as workers:
                results += run(workers, in_workers(add(1)))[0].value
            with pool(1):
                pass
        return results

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(use, [10, 20])) == [[11, 11], [21, 21]]


def test_values_that_cannot_reach_a_worker_get_a_clear_error():
    class Unreadable:
        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(InputError, match="cannot be sent to a worker"), pool(1, threading.Lock()):
        pass
    with pytest.raises(SearchError, match=r"cannot take the data: ValueError.*no number"), pool(1, Unreadable()) as bad:
        run(bad, in_workers(add(1)))


@pytest.mark.slow
def test_a_task_may_start_processes_and_none_outlives_the_program():
    program = """
import math, os, joblib
from fairgenml.parallel._scheduler import in_workers, open_workers, run_jobs
from fairgenml.parallel._workers import Shared
[worker] = open_workers(1, [])
worker.share(Shared({"jobs": 2}))
job = in_workers(lambda jobs, _: {os.getpid(), *joblib.Parallel(jobs)([joblib.delayed(os.getpid)()] * 4)})
[(_, reply)] = run_jobs([worker], "jobs", [job], lambda: math.inf, lambda: None)
worker.close()
print(len(reply.value[0]))
"""
    # Every descendant holds the output pipes, so this returns only when all have ended.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) >= 2


@pytest.mark.slow
def test_a_busy_worker_that_is_told_to_end_does_so(tmp_path):
    program = """
import multiprocessing, pathlib, sys, time
from fairgenml.parallel._scheduler import open_workers
from fairgenml.parallel._workers import Shared
[worker] = open_workers(1, [])
worker.share(Shared({"flag": pathlib.Path(sys.argv[1])}))
reply = worker.submit(lambda flag, _: (flag.touch(), time.sleep(600)), "flag", 600)
while not pathlib.Path(sys.argv[1]).exists():
    time.sleep(0.01)
[process] = multiprocessing.active_children()
process.terminate()
print(reply.result().status)
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "busy"], capture_output=True, timeout=60)
    assert (done.stdout, done.stderr) == (b"died\n", b"")


@pytest.mark.slow
def test_a_plain_install_can_kill_a_worker():
    """As in a slim container: none of the packages that only tests need, and no system tools such as pgrep."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    hidden = [re.match(r"\w+", line)[0] for line in project["optional-dependencies"]["test"][1:]]
    program = f"""
import math, sys, time
sys.modules.update(dict.fromkeys({hidden}))
from fairgenml.parallel._scheduler import in_workers, open_workers, run_jobs
from fairgenml.parallel._workers import Shared
[worker] = open_workers(1, [])
worker.share(Shared(dict(seconds=600)))
jobs = [in_workers(lambda seconds, _: time.sleep(seconds)), in_workers(lambda seconds, _: seconds)]
print(*(reply.status for _, reply in run_jobs([worker], "seconds", jobs, lambda: math.inf, lambda: None, 0.5)))
"""
    command, env = [sys.executable, "-c", program], os.environ | {"PATH": ""}
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=env)
    assert (done.stdout, done.stderr) == ("timeout ok\n", "")


@pytest.mark.slow
def test_a_busy_worker_and_its_children_end_with_a_parent_whose_id_they_keep():
    """On Windows `os.getppid` never changes."""
    program = """
import os, subprocess, sys, time
from fairgenml.parallel._scheduler import open_workers
from fairgenml.parallel._workers import Shared
def task(parent, _):
    os.getppid = lambda: parent
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    print(os.getpid(), child.pid, flush=True)
    time.sleep(120)
[worker] = open_workers(1, [])
worker.share(Shared({"parent": os.getpid()}))
worker.submit(task, "parent", 120).result()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        orphans = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
        wait_until(lambda: gone(orphans))
    assert len(orphans) == 2
