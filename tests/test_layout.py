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
    {"learners", "contrastive"},
    {"datasets"},
    {"tables"},
    {"metrics", "data"},
    {"_atomic", "_errors", "_plain", "_seeds", "_settings", "_types"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def test_imports_only_go_down():
    root, upward = Path(fairgenml.__file__).parent, []
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else []
            modules += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            parts = [module.split(".")[1] for module in modules if module.startswith("fairgenml.")]
            upward += [(path.name, part) for part in parts if DEPTH[part] < DEPTH[own]]
    assert not upward
