"""The package as a whole: its layers, its imports and its wheel."""

import ast
import graphlib
import re
import shutil
import sys
import zipfile

import pytest

import gpudesc
from gpudesc.intrinsics.model.registry import FIRST_WORDS, every_family
from tests.oracles.compilers import call
from tests.support import DATA, ROOT

LAYERS = [
    "lazy phrases findings spellings arguments enums targets swizzles places pickles kernel_names",
    "bits run_rules",
    "syntax",
    "pastes ptx comments",
    "descriptors",
    "decoding geometry",
    "pictures",
    "intrinsics",
    "memory",
    "scan",
    "run samples",
    "render export arrays testing",
    "__init__",
    "cli __main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def imported_names(node):
    """The dotted names that a syntax tree imports from gpudesc, outside notebook display methods."""
    if isinstance(node, ast.FunctionDef) and node.name.startswith("_repr_"):
        return
    if isinstance(node, ast.ImportFrom) and node.module.startswith("gpudesc"):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if alias.name.startswith("gpudesc"))
    for child in ast.iter_child_nodes(node):
        yield from imported_names(child)


SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    # A stub comes last, and so stands for its lazy package.
    for pattern in ("*.py", "*.pyi")
    for path in (ROOT / "gpudesc").rglob(pattern)
}
IMPORTS = {
    module: {name if name in SOURCES else name.rpartition(".")[0] for name in imported_names(tree)} - {module}
    for module, tree in SOURCES.items()
}


def rank(module):
    return RANK[[*module.split("."), "__init__"][1]]


def test_each_layer_imports_only_from_those_before_it():
    assert [(own, other) for own, others in IMPORTS.items() for other in others if rank(other) > rank(own)] == []


def test_no_files_import_each_other_in_a_circle():
    """The parts of a run's machine hold each other, so they may name each other in annotations."""

    def is_for_annotations(node):
        return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"

    imports = dict(IMPORTS)
    for module in (module for module in SOURCES if module.startswith("gpudesc.run.")):
        names = [name for node in filter(is_for_annotations, SOURCES[module].body) for name in imported_names(node)]
        imports[module] = imports[module] - {name.rpartition(".")[0] for name in names}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_no_module_imports_a_private_name():
    assert [name for tree in SOURCES.values() for name in imported_names(tree) if re.search(r"\._[^_]", name)] == []


def test_nothing_asks_for_an_attribute_in_place_of_a_type():
    calls = [
        (module, node) for module, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, ast.Call)
    ]
    assert [module for module, node in calls if ast.unparse(node.func) == "hasattr"] == []


def test_conditional_expressions_are_not_nested():
    def holds_another(node):
        return any(isinstance(part, ast.IfExp) for part in (node.test, node.body, node.orelse))

    conditionals = [(module, n) for module, tree in SOURCES.items() for n in ast.walk(tree) if isinstance(n, ast.IfExp)]
    assert [(module, node.lineno) for module, node in conditionals if holds_another(node)] == []


def test_the_dialects_and_the_judge_name_no_family():
    families = {family.cls.__module__ for family in every_family()}
    engines = [module for module in IMPORTS if re.match(r"gpudesc\.intrinsics\.(dialects|model)\.", module)]
    # MLIR's wgmma op has its own reader, because it lacks forms that the family has.
    engines.remove("gpudesc.intrinsics.dialects.wgmma_op")
    assert engines and [module for module in engines if IMPORTS[module] & families] == []


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, `(...)*+` can end in the middle of a failed repeat. `(?>(...)*)` says the same."""
    for path, tree in SOURCES.items():
        strings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        assert [text for text in strings if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", str(text))] == [], path


def test_import_loads_no_heavy_dependency():
    script = "import sys, gpudesc; gpudesc.decode('0x08400490'); print(*sys.modules)"
    assert not {"click", "bitstring", "numpy", "hypothesis"} & set(call([sys.executable, "-c", script]).split())


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "gpudesc", source / "gpudesc", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "pytest_gpudesc.py"):
        shutil.copy(ROOT / name, source)
    call([sys.executable, "-c", "from setuptools import build_meta; build_meta.build_wheel('..')"], cwd=source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        files = {path.relative_to(source).as_posix() for path in (source / "gpudesc").rglob("*.*")}
        assert "gpudesc/py.typed" in files <= set(wheel.namelist())
        assert "pytest_gpudesc.py" in wheel.namelist()
    assert "128B" in call([sys.executable, "-m", "gpudesc", "decode", "0x4000404000010040"], cwd=tmp_path / "site")
    zipped = (
        f"import sys; sys.path.insert(0, {wheel.filename!r}); import gpudesc.memory as m; m.Tile; print(m.__file__)"
    )
    assert ".whl" in call([sys.executable, "-c", zipped], cwd=tmp_path)


def test_public_modules_load_on_first_use():
    assert call([sys.executable, "-c", "import gpudesc; print(gpudesc.memory.Tile.__name__)"]) == "Tile\n"


@pytest.mark.parametrize("package", ["intrinsics", "memory"])
def test_a_lazy_package_gives_the_names_that_type_checkers_see(package):
    module = getattr(gpudesc, package)
    declared = dict(name.rsplit(".", 1)[::-1] for name in imported_names(SOURCES[module.__name__]))
    assert set(module.__all__) == declared.keys() <= set(dir(module))
    for name in module.__all__:
        assert getattr(module, name) is getattr(sys.modules[declared[name]], name)


def test_the_registry_lists_every_file_of_families_with_its_opcodes():
    files = [module for module in SOURCES if "gpudesc.intrinsics.base.family_of" in imported_names(SOURCES[module])]
    assert sorted(files) == sorted(f"gpudesc.intrinsics.{file}" for file in FIRST_WORDS)
    for family in every_family():
        assert family.ptx.name.split(".")[0] in FIRST_WORDS[family.cls.__module__.split(".")[-1]]


def modules_after(code):
    """Those of gpudesc that a new process holds, without the package's name."""
    names = call([sys.executable, "-c", f"import sys, gpudesc; {code}; print(*sys.modules)"]).split()
    return {name.removeprefix("gpudesc.") for name in names if name.startswith("gpudesc.")}


def test_a_scan_loads_no_reader_of_other_input():
    kernel = DATA / "kernels" / "triton_sm90_f16_128x128x32.ptx"
    loaded = modules_after(f"list(gpudesc.scan.scan_files({str(kernel)!r}))")
    assert "intrinsics.wgmma" in loaded
    assert not loaded & {
        "intrinsics.fortran",
        "intrinsics.runtime",
        "intrinsics.parsing",
        "syntax.mlir",
        "memory.dumps",
    }


def test_a_new_process_knows_rules_and_families_that_it_has_not_loaded():
    modules_after("gpudesc.scan.scan('.version 8.0', ignore=['tmem', 'smem.masked', 'tensormap.result'])")
    modules_after("gpudesc.intrinsics.Intrinsic.from_ptx('tcgen05.fence::after_thread_sync;').to_mlir()")
    modules_after("gpudesc.intrinsics.Intrinsic.unpack('llvm.nvvm.cp.async.bulk.commit.group', [])")
