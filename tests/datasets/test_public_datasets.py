import functools
import hashlib
import http.server
import io
import threading
import urllib.parse
import zipfile

import pandas as pd
import pytest

from fairgenml import FairAutoML, InputError, datasets, metrics
from fairgenml.datasets import _public
from fairgenml.study._datasets import load_dataset

BANK = b'"age";"marital";"y"\n22;"single";"yes"\n61;"married";"no"\n'
PEOPLE = pd.DataFrame(
    {"PINCP": [1, 0, 0, 1], "RAC1P": [0, 1, 5, 7], "SEX": [1.0, 2.0, 2.0, 1.0], "OCCP": [10.0, 9620.0, 10.0, 2002.0]},
    index=[70, 3, 41, 8],
).assign(**dict.fromkeys(["SCHL", "POBP", "RELP", "COW", "MAR", "WKHP", "AGEP"], 2.0))


def zipped(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Moves every download to a loopback server. Given a file and its right content, returns its path there."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name, (checksum, url, members) in list(_public._SOURCES.items()):
            local = f"http://127.0.0.1:{server.server_port}{urllib.parse.urlsplit(url).path}"
            monkeypatch.setitem(_public._SOURCES, name, (checksum, local, members))
        monkeypatch.delenv("FAIRGENML_DATA", raising=False)
        monkeypatch.setenv("FAIRGENML_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def expect(name, content):
            _, url, members = _public._SOURCES[name]
            monkeypatch.setitem(_public._SOURCES, name, (hashlib.sha256(content).hexdigest(), url, members))
            path = tmp_path / urllib.parse.urlsplit(url).path.lstrip("/")
            path.parent.mkdir(parents=True)
            return path

        yield expect
        server.shutdown()


@pytest.fixture
def served(serve):
    return serve("bank-full.csv", BANK)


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
    with pytest.raises(InputError, match=r"There is no 'ACSIncome\.validation\.parquet'.*dssg/aequitas"):
        datasets.load_census(tmp_path, part="population")


def test_census_is_downloaded_with_named_groups_and_codes_as_text(serve):
    content = PEOPLE.to_parquet()
    serve("ACSIncome.test.parquet", content).write_bytes(content)
    X, y, s = datasets.load_census()
    assert s.to_dict("list") == {
        "race": ["White", "Black", "Asian", "Other"],
        "sex": ["Male", "Female", "Female", "Male"],
    }
    assert X["OCCP"].tolist() == ["c10", "c9620", "c10", "c2002"]
    assert list(X.select_dtypes("number")) == ["SCHL", "WKHP", "AGEP"]
    assert X[["race", "sex"]].equals(s)
    assert y.to_dict() == {0: 1, 1: 0, 2: 0, 3: 1}


def test_census_names_its_parts(tmp_path):
    with pytest.raises(InputError, match="'pool' or 'population', not 'test'"):
        datasets.load_census(tmp_path, part="test")


def test_an_experiment_can_name_census(tmp_path):
    pd.concat([PEOPLE] * 50).to_parquet(tmp_path / "ACSIncome.test.parquet")
    task = load_dataset("census", {"path": ".", "sensitive": "race"}, tmp_path)
    assert (task.data.X.shape, list(task.data.s), task.favourable) == ((200, 10), ["race"], 1)


@pytest.mark.parametrize(
    ("name", "shape", "positives", "attributes"),
    [
        ("adult", (48_842, 14), 11_687, ["age", "race", "sex"]),
        ("credit", (30_000, 23), 6_636, ["SEX", "MARRIAGE", "EDUCATION"]),
        ("bank", (45_211, 16), 5_289, ["age", "marital"]),
        ("german", (1_000, 20), 700, ["age"]),
        ("census", (332_900, 10), 122_863, ["race", "sex"]),
    ],
)
def test_the_real_files(real_data, name, shape, positives, attributes):
    X, y, s = getattr(datasets, f"load_{name}")()
    assert (X.shape, y.sum(), list(s)) == (shape, positives, attributes)


def test_the_census_population_is_other_people(real_data):
    pool, population = (datasets.load_census(part=part) for part in ("pool", "population"))
    assert pool.X.dtypes.equals(population.X.dtypes)
    assert (pool.y != population.y).mean() > 0.4


def test_the_checksums_are_those_of_the_real_files(real_data):
    for name, (checksum, *_) in _public._SOURCES.items():
        assert hashlib.sha256(_public.locate(name, real_data).read_bytes()).hexdigest() == checksum


@pytest.mark.slow
def test_adult_can_be_held_to_a_small_gap(real_data):
    X, y, _ = datasets.load_adult()
    estimator = FairAutoML(None, alpha=0, mcc_floor=0, performance_metrics=["accuracy"], constraints={"dp": 0.03})
    estimator.set_params(learners=["lightgbm"], max_evaluations=1, cv=2, random_state=0)
    estimator.fit(X[:32_561], y[:32_561], "sex")
    figures = metrics.evaluate(y[32_561:], estimator.predict(X[32_561:]), X["sex"][32_561:])
    assert figures["dp"] < 0.04
    assert figures["accuracy"] > 0.84
