"""A file is written whole or not at all."""

import errno
import os
import sys
from pathlib import Path
from unittest import mock

import pytest

from fairgenml._atomic import write_atomically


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
    return held


def test_a_file_that_is_open_is_named_and_stays_as_it_was(tmp_path, monkeypatch):
    write_atomically(tmp_path / "new/a", "old")
    held = open_in_excel(monkeypatch, tmp_path / "new/a")
    with pytest.raises(PermissionError, match=r"Cannot replace .*a: Access is denied.*Excel"):
        write_atomically(tmp_path / "new/a", "new")
    assert contents(tmp_path / "new") == {"a": b"old"}
    held.clear()
    write_atomically(tmp_path / "new/a", "new")
    assert contents(tmp_path / "new") == {"a": b"new"}


def test_ctrl_c_during_a_write_leaves_the_earlier_file_and_no_draft(tmp_path, monkeypatch):
    write_atomically(tmp_path / "a", "old")
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "a", "new")
    assert contents(tmp_path) == {"a": b"old"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and links")
def test_a_pipe_and_a_link_are_written_through_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(tmp_path / "pipe", "through")
        assert reader.read() == "through"
    (tmp_path / "link").symlink_to("a")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "a").read_text() == "new"
