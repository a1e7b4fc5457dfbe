"""Every public name has numpydoc that agrees with its signature, and an example that runs."""

import ast
import doctest
import inspect
import re

import joblib
import pytest
from helpers import heritage_members

import fairgenml
from fairgenml.search import _search


def public_names():
    for module in (fairgenml, *(getattr(fairgenml, name) for name in PUBLIC_MODULES)):
        for name in module.__all__:
            yield name, getattr(module, name)
            members = dict(inspect.getmembers(getattr(module, name))) if inspect.isclass(getattr(module, name)) else {}
            for method, function in members.items():
                ours = inspect.isfunction(function) and function.__module__.startswith("fairgenml")
                if ours and not method.startswith("_"):
                    yield f"{name}.{method}", function


PUBLIC_MODULES = ("contrastive", "datasets", "metrics", "report", "study")
PUBLIC = dict(public_names())


def sections(thing):
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(thing), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("name", PUBLIC)
def test_parameters_defaults_and_returns_are_documented(name):
    thing, found = PUBLIC[name], sections(PUBLIC[name])
    assert ">>> " in found["Examples"]
    if inspect.isclass(thing) and (issubclass(thing, Exception) or name in ("Audit", "Comparison", "Dataset")):
        return  # users are given these, and do not build them
    documented = {}
    for line in re.findall(r"^\S.*", found.get("Parameters", ""), re.M):
        default = ast.literal_eval(line.split("default=")[1]) if "default=" in line else inspect.Parameter.empty
        documented |= dict.fromkeys(line.split(" : ")[0].lstrip("*").split(", "), default)
    signature = inspect.signature(thing)
    assert documented == {each.name: each.default for each in signature.parameters.values() if each.name != "self"}
    assert ("Returns" in found) == (not inspect.isclass(thing) and signature.return_annotation != "None")


@pytest.fixture(scope="module")
def search_once():
    """Many examples start with the same seeded fit."""
    results, search = {}, _search.search

    def once(settings, started, rows):
        key = joblib.hash((settings.to_json(), rows))
        if key not in results:
            results[key] = search(settings, started, rows)
        return results[key]

    return once


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, request, tmp_path, monkeypatch, search_once):
    monkeypatch.setattr(_search, "search", search_once)
    monkeypatch.chdir(tmp_path)
    if name == "load_heritage_health":
        heritage_members().to_csv("health.csv", index=False)
    elif name.startswith("load_"):
        request.getfixturevalue("real_data")
    elif name.startswith("FairContrast"):
        pytest.importorskip("torch")
    example, report = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0), []
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example, out=report.append)
    assert result.attempted
    assert not result.failed, "".join(report)
