"""A command writes all of its files or none."""

import os
import signal
import subprocess
import sys

import pytest
from test_atomic import contents, open_in_excel

from fairgenml.cli._outputs import write_files


@pytest.mark.parametrize("name", ["a", "c", "d"])
def test_a_file_that_is_open_leaves_the_whole_set_as_it_was(tmp_path, monkeypatch, name):
    write_files({tmp_path / each: "old" for each in "acd"}, replace=False)
    held, files = open_in_excel(monkeypatch, tmp_path / name), {tmp_path / each: "new" for each in "abcd"}
    with pytest.raises(PermissionError, match=rf"Cannot replace .*{name}: Access is denied.*Excel") as caught:
        write_files(files, replace=True)
    assert "space" not in caught.value.strerror.replace(str(tmp_path), "")
    assert contents(tmp_path) == dict.fromkeys("acd", b"old")
    held.clear()
    write_files(files, replace=True)
    assert contents(tmp_path) == dict.fromkeys("abcd", b"new")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_during_a_write_stops_the_program_once_the_set_is_whole(tmp_path, name):
    program = f"""
import os, pathlib, signal
from fairgenml.cli._outputs import write_files
signal.signal(signal.{name}, signal.default_int_handler if "{name}" == "SIGINT" else signal.SIG_DFL)
os.fsync = lambda _: os.kill(os.getpid(), signal.{name})
write_files(dict.fromkeys([pathlib.Path({str(tmp_path)!r}, each) for each in "ab"], "new"), replace=False)
print("went on")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (-getattr(signal, name), b"")
    assert contents(tmp_path) == dict.fromkeys("ab", b"new")


@pytest.mark.parametrize("ignored", [True, False])
def test_a_callers_signal_handler_is_left_as_found_and_gets_its_signal(tmp_path, monkeypatch, ignored):
    seen = []
    handler = signal.SIG_IGN if ignored else lambda *_: seen.append(contents(tmp_path))
    before = signal.signal(signal.SIGTERM, handler)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    try:
        write_files({tmp_path / "a": "new"}, replace=False)
    finally:
        after = signal.signal(signal.SIGTERM, before)
    assert after == handler
    assert seen == ([] if ignored else [{"a": b"new"}])
