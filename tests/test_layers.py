"""Imports point down the layers, and the two solver families do not import each other."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "varseg"
LAYERS = {"_backend": 0, "_core": 1, "features": 2, "metrics": 2, "synthetic": 2}
LAYERS |= {"_field": 3, "_levelset": 3, "_api": 4}
FRONT_END = 5


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("varseg"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


@pytest.mark.parametrize("part", LAYERS)
def test_imports_point_down(part):
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert paths
    for path in paths:
        for other in set(imported_parts(path)) - {part}:
            assert LAYERS.get(other, FRONT_END) < LAYERS[part], f"{path} imports {other}"
