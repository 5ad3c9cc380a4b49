"""The package as a whole: its layers, its imports and its wheel."""

import ast
import re
import shutil
import sys
import zipfile

from tests.oracles.compilers import call
from tests.support import ROOT

LAYERS = [
    "phrases findings arguments enums targets swizzles",
    "bits",
    "syntax",
    "descriptors",
    "decoding geometry",
    "pictures",
    "intrinsics",
    "memory",
    "scan",
    "samples",
    "render export arrays testing catalog",
    "__init__",
    "cli __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def imported_parts(node):
    """The top-level parts of gpudesc that a syntax tree imports, outside notebook display methods."""
    if isinstance(node, ast.FunctionDef) and node.name.startswith("_repr_"):
        return
    if isinstance(node, ast.ImportFrom) and node.module.startswith("gpudesc"):
        parts = node.module.split(".")[1:2] or [alias.name for alias in node.names]
        yield from (part if part in RANK else "__init__" for part in parts)
    for child in ast.iter_child_nodes(node):
        yield from imported_parts(child)


def test_each_layer_imports_only_from_those_before_it():
    for path in (ROOT / "gpudesc").rglob("*.py"):
        own = path.relative_to(ROOT / "gpudesc").parts[0].removesuffix(".py")
        assert [part for part in imported_parts(ast.parse(path.read_text())) if RANK[part] > RANK[own]] == [], path


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, `(...)*+` can end in the middle of a failed repeat. `(?>(...)*)` says the same."""
    for path in (ROOT / "gpudesc").rglob("*.py"):
        strings = [node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)]
        assert [text for text in strings if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", str(text))] == [], path


def test_import_loads_no_heavy_dependency():
    script = "import sys, gpudesc; gpudesc.decode('0x08400490'); print(*sys.modules)"
    assert not {"click", "bitstring", "numpy", "hypothesis"} & set(call([sys.executable, "-c", script]).split())


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "gpudesc", source / "gpudesc", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    call([sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('..')"], cwd=source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        files = {path.relative_to(source).as_posix() for path in (source / "gpudesc").rglob("*.*")}
        assert "gpudesc/py.typed" in files <= set(wheel.namelist())
    assert "128B" in call([sys.executable, "-m", "gpudesc", "decode", "0x4000404000010040"], cwd=tmp_path / "site")


def test_public_modules_load_on_first_use():
    assert call([sys.executable, "-c", "import gpudesc; print(gpudesc.memory.Tile.__name__)"]) == "Tile\n"
