"""Delimited text: its dialects, and the line on which each row starts."""

import gzip
import os
import threading

import pytest
from helpers import noticed
from table_helpers import read_path, values

from fairgenml import InputError
from fairgenml.data import _limits
from fairgenml.tables import _text

AWKWARD = (
    'Title\n\na,b,c,\n1,"two\nlines, ""quoted""",x,\n\n,,,\n2, "after, a space",x\n\ufeffa,b,c,\n3,5\' 10",x,,\n'
    '"","","",""\n4," kept",x,\n5, trimmed,x,\n,,only here,\n6,"a,b,c,\n\n",x,'
)


ARFF = r"""% Weka
@RELATION t
@attribute a numeric
@attribute 'b' {'x, y','it\'s'}

@DATA
% a,b
1.5,'x, y'
?,'it\'s'
"""


def test_a_line_without_end_is_not_read_to_it(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a," * 10**6) * 2_000)
    with pytest.raises(InputError, match="has a line of over 10,000,000 letters"):
        read_path(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("block", [1, 12, 1_000])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_each_row_keeps_its_line_wherever_a_block_ends(read, monkeypatch, block, ending):
    monkeypatch.setattr(_text, "_START", 10)
    monkeypatch.setattr(_text, "_BLOCK", block)
    with noticed("line 9 repeats the header"):
        table = read(AWKWARD.replace("\n", ending), others=False)
    assert table.index.tolist() == [4, 8, 10, 12, 13, 14, 15]
    texts = ['two\nlines, "quoted"', "after, a space", "5' 10\"", " kept", "trimmed", "", "a,b,c,\n\n"]
    assert values(table) == {"a": [1, 2, 3, 4, 5, None, 6], "b": [text.replace("\n", ending) for text in texts]}


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("x,1", "line 104 has 2 field"),
        ('"x,1,2', "line 104: unexpected end of data"),
        ('"x"y,1,2', "line 104: .* expected after"),
        ("Total,100,200", "line 104 looks like a row of totals"),
        ("x,1\0,2", "NUL bytes"),
        ('x,"1,5",2', "'1.5' on line 2, '1,5' on line 104"),
    ],
)
def test_a_late_fault_is_found_and_placed_though_its_column_is_not_read(read, monkeypatch, last, message):
    monkeypatch.setattr(_text, "_START", 100)
    monkeypatch.setattr(_text, "_BLOCK", 300)
    with pytest.raises(InputError, match=message):
        read('c,a,b\n"x\n",1.5,2\n' + "x,1,2\n" * 100 + last, others=False)


def test_a_file_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(_limits, "ROWS", 100)
    assert len(read("a,b\n" + '1,"x\ny"\n\n' * 100)) == 100
    monkeypatch.setattr(_text._Parser, "parse", None)
    with pytest.raises(InputError, match="has 101 rows; the limit is 100"):
        read("a,b\n" + "1,2\n" * 101)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_whole(read, tmp_path, monkeypatch):
    monkeypatch.setattr(_text, "_START", 100)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=["a,b\n" + "1,2\n" * 50_000], daemon=True).start()
    assert len(read(None, name="pipe")) == 50_000


def test_arff_and_text_between_spaces_are_read(read):
    table = read(ARFF, name="t.arff")
    assert (table.index.tolist(), values(table)) == ([8, 9], {"a": [1.5, None], "b": ["x, y", "it's"]})
    assert values(read('a b\n1.5 "x, y"\n  20   z\n')) == {"a": [1.5, 20], "b": ["x, y", "z"]}
    assert values(read("a\na b\na c\n", ["a"])) == {"a": ["a b", "a c"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF.replace("1.5,'x, y'", "{0 1.5}"), "sparse ARFF"),
        ("A11 6 A34\nA12 48 A32\nA14 12 A34\n", "no header: line 1 holds .* separated by spaces"),
        ("39, State-gov, 77516\n50, Private, 83311\n", "no header: line 1 holds the values '39'"),
        ("a b c\n1 2 3\n4 5 6\n7  9\n", "line 4 has 2 field"),
        ("Loans by a and b\nx,y\n1,2\n", "no column 'a'"),
    ],
)
def test_other_formats_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
