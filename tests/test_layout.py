import ast
from pathlib import Path

import fairgenml

LAYERS = [
    {"cli", "__main__"},
    {"study"},
    {"automl"},
    {"search"},
    {"evolution"},
    {"evaluation"},
    {"decision"},
    {"parallel"},
    {"auditing", "model"},
    {"report"},
    {"contrastive"},
    {"learners"},
    {"datasets"},
    {"tables"},
    {"metrics", "data"},
    {"_atomic", "_errors", "_plain", "_settings", "_types"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


ROOT = Path(fairgenml.__file__).parent
NODES = [  # every syntax node of the package, with the part that it is in
    (path.relative_to(ROOT).parts[0].removesuffix(".py"), node)
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
]


def imported_by(part):
    nodes = [node for own, node in NODES if own == part]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {module.split(".")[1] for module in modules if module.startswith("fairgenml.")} - {part}


def test_imports_only_go_down():
    assert {own for own, _ in NODES} == set(DEPTH)
    assert not [(own, part) for own in DEPTH for part in imported_by(own) if DEPTH[part] < DEPTH[own]]


def test_workers_know_no_genome_and_evolution_no_workers():
    assert imported_by("parallel") == {"_errors"}
    assert "parallel" not in imported_by("evolution") | imported_by("evaluation") | imported_by("decision")


def test_every_class_says_what_it_is():
    assert not [node.name for _, node in NODES if isinstance(node, ast.ClassDef) and not ast.get_docstring(node)]
