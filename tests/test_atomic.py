"""Files are written whole, and a set of them all or none."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fairgenml import _atomic
from fairgenml._atomic import write_atomically, write_together


def contents(folder):
    """Hidden files too."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def open_in_excel(monkeypatch, path):
    """As on Windows, where a file that is open can be neither moved nor replaced. Clear the result to close it."""
    held, replace = {path.resolve()}, os.replace

    def refusing(source, target):
        if held & {Path(source), Path(target)}:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(_atomic, "_PAUSES", (0,))
    return held


@pytest.mark.parametrize("name", ["a", "c", "d"])
def test_a_file_that_is_open_leaves_the_whole_set_as_it_was(tmp_path, monkeypatch, name):
    write_together({tmp_path / each: "old" for each in "acd"})
    held, files = open_in_excel(monkeypatch, tmp_path / name), {tmp_path / each: "new" for each in "abcd"}
    with pytest.raises(PermissionError, match=rf"Cannot replace .*{name}: Access is denied.*Excel") as caught:
        write_together(files)
    assert "space" not in caught.value.strerror.replace(str(tmp_path), "")
    assert contents(tmp_path) == dict.fromkeys("acd", b"old")
    held.clear()
    write_together(files)
    assert contents(tmp_path) == dict.fromkeys("abcd", b"new")


def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    held = open_in_excel(monkeypatch, tmp_path / "a")
    monkeypatch.setattr(_atomic.time, "sleep", lambda _: held.clear())
    write_atomically(tmp_path / "a", "new")
    assert contents(tmp_path) == {"a": b"new"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_during_a_write_stops_the_program_once_the_set_is_whole(tmp_path, name):
    program = f"""
import os, pathlib, signal
from fairgenml._atomic import write_together
signal.signal(signal.{name}, signal.default_int_handler if "{name}" == "SIGINT" else signal.SIG_DFL)
os.fsync = lambda _: os.kill(os.getpid(), signal.{name})
write_together(dict.fromkeys([pathlib.Path({str(tmp_path)!r}, each) for each in "ab"], "new"))
print("went on")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (-getattr(signal, name), b"")
    assert contents(tmp_path) == dict.fromkeys("ab", b"new")


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_callers_signal_handler_is_left_as_found(tmp_path, monkeypatch, handler):
    during, before = [], signal.signal(signal.SIGTERM, handler)
    monkeypatch.setattr(os, "fsync", lambda _: during.append(signal.getsignal(signal.SIGTERM)))
    try:
        write_atomically(tmp_path / "a", "new")
    finally:
        after = signal.signal(signal.SIGTERM, before)
    assert after == handler
    assert (during == [handler]) == (handler != signal.SIG_DFL)
