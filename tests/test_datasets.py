import functools
import hashlib
import http.server
import io
import threading
import zipfile

import pandas as pd
import pytest

from fairgenml import FairAutoML, InputError, datasets, metrics
from fairgenml.datasets import _files

BANK = b'"age";"marital";"y"\n22;"single";"yes"\n61;"married";"no"\n'


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The path of the bank archive on a loopback server that stands in for UCI."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        _, address, members = _files._SOURCES["bank-full.csv"]
        monkeypatch.setitem(_files._SOURCES, "bank-full.csv", (hashlib.sha256(BANK).hexdigest(), address, members))
        monkeypatch.setattr(_files, "_ARCHIVE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.delenv("FAIRGENML_DATA", raising=False)
        monkeypatch.setenv("FAIRGENML_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        (tmp_path / address).parent.mkdir(parents=True)
        yield tmp_path / address
        server.shutdown()


def test_a_download_is_cached_and_a_damaged_cache_is_replaced(served, tmp_path):
    served.write_bytes(zipped("bank.zip", zipped("bank-full.csv", BANK)))
    assert datasets.load_bank().s["age"].tolist() == ["<25", ">60"]
    (tmp_path / "cache" / "bank-full.csv").write_bytes(BANK[:-22])
    assert datasets.load_bank().y.tolist() == [1, 0]
    served.unlink()
    assert datasets.load_bank().y.tolist() == [1, 0]


def test_a_wrong_or_missing_download_is_not_kept(served, tmp_path):
    with pytest.raises(OSError, match=r"Could not download.*404.*FAIRGENML_DATA"):
        datasets.load_bank()
    served.write_bytes(zipped("bank.zip", zipped("bank-full.csv", BANK + b"x")))
    with pytest.raises(OSError, match="expected checksum"):
        datasets.load_bank()
    assert not (tmp_path / "cache").exists()


def test_a_named_folder_must_hold_the_file(tmp_path):
    with pytest.raises(InputError, match=r"There is no 'german\.data'"):
        datasets.load_german(tmp_path)


@pytest.mark.parametrize(
    ("name", "shape", "positives", "attributes"),
    [
        ("adult", (48_842, 14), 11_687, ["age", "race", "sex"]),
        ("credit", (30_000, 23), 6_636, ["SEX", "MARRIAGE", "EDUCATION"]),
        ("bank", (45_211, 16), 5_289, ["age", "marital"]),
        ("german", (1_000, 20), 700, ["age"]),
    ],
)
def test_the_real_files(real_data, name, shape, positives, attributes):
    X, y, s = getattr(datasets, f"load_{name}")()
    assert (X.shape, y.sum(), list(s)) == (shape, positives, attributes)


def test_the_checksums_are_those_of_the_real_files(real_data):
    for name, (checksum, *_) in _files._SOURCES.items():
        assert hashlib.sha256(_files.locate(name, real_data).read_bytes()).hexdigest() == checksum


@pytest.mark.slow
def test_adult_can_be_held_to_a_small_gap(real_data):
    X, y, _ = datasets.load_adult()
    estimator = FairAutoML(None, alpha=0, mcc_floor=0, performance_metrics=["accuracy"], constraints={"dp": 0.03})
    estimator.set_params(learners=["lightgbm"], max_evaluations=7, random_state=0).fit(X[:32_561], y[:32_561], "sex")
    figures = metrics.evaluate(y[32_561:], estimator.predict(X[32_561:]), X["sex"][32_561:])
    assert figures["dp"] < 0.04
    assert figures["accuracy"] > 0.84


def test_generated_loans_are_seeded_and_biased_on_request():
    pd.testing.assert_frame_equal(datasets.make_loans(50, random_state=4).X, datasets.make_loans(50, random_state=4).X)
    biased, even = (datasets.make_loans(50_000, bias=bias) for bias in (1, 0))
    assert metrics.dp(even.y, even.y, even.s) < 0.025 < 0.15 < metrics.dp(biased.y, biased.y, biased.s)
