"""Breaks the swizzles, strides and fragments that a run uses, and sees whether a compiler's kernel notices.

An error can cancel between our TMA and our MMA, but not in a kernel whose layouts Triton, Gluon or CuTe chose. A mutant
that passes all those goes on to the tests whose addresses are typed from the ISA. If one of them fails, the mutant is
in a form that no compiler here confirms.
"""

import argparse
import ast
import collections
import contextlib
import importlib
import io
import signal
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings

from tests.mutation.baseline import code_that_runs, functions_of
from tests.mutation.mutants import changed, edits, mutants_of
from tests.mutation.trial import forked, load, time_out
from tests.run import cute_launches, launches


class Scope(NamedTuple):
    """A file's functions and tables that say where a run finds an element, or None for all of them.

    `typed` names the files of tests/run that use them, with addresses typed from the ISA.
    """

    names: str | None
    typed: str


SCOPES = {
    "gpudesc/swizzles.py": Scope("LINE swizzle ATOMS COPY_ATOMS", "tma_modes generated_mmas"),
    "gpudesc/geometry/footprint.py": Scope("of offset row_start row_offset plain_address", "generated_mmas"),
    "gpudesc/geometry/fragments.py": Scope(None, "warp_matrix_forms tensor_memory_moves generated_mmas"),
    "gpudesc/geometry/mma_tmem.py": Scope(
        "lane_of DATA_PATHS _SPARSE_PATHS path stored_k scales d a sparsity_group", "generated_mmas"
    ),
    "gpudesc/run/ops/boxes.py": Scope(None, "tma_modes"),
}
COMPILED = [*launches.GLUON, *launches.CUTE, *launches.FIXTURES]
# A mutant that takes longer has hung.
SECONDS = 120
_OTHER_OPERATORS = {ast.Mod: ast.FloorDiv, ast.BitXor: ast.BitOr, ast.BitAnd: ast.BitOr}


def layout_edits(node, members):
    """Besides the usual edits: a small number with any one bit flipped, and other operators on bits."""
    found = {ast.unparse(new): new for new in edits(node, members)}
    match node:
        case ast.Constant(value=int(number)) if not isinstance(number, bool) and number < 16:
            flipped = (ast.Constant(number ^ 1 << bit) for bit in range(max(number.bit_length(), 1)))
            found |= {ast.unparse(new): new for new in flipped}
        case ast.BinOp(op=op) if type(op) in _OTHER_OPERATORS:
            found["operator"] = changed(node, op=_OTHER_OPERATORS[type(op)]())
    return (new for text, new in found.items() if text != ast.unparse(node))


def names_of(owner):
    """Those that a statement defines."""
    if isinstance(owner, ast.FunctionDef):
        return {owner.name}
    return {node.id for node in ast.walk(owner) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def every_mutant(paths):
    for path in paths:
        names = SCOPES[path].names
        for mutant in mutants_of(Path(path), layout_edits):
            is_decorator = mutant.old.lineno < mutant.owner.lineno
            if not is_decorator and (names is None or names_of(mutant.owner) & set(names.split())):
                yield mutant


def load_afresh(mutants):
    """Call this in a fork. Returns the module of launches, imported anew over the mutated package."""
    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(SECONDS)
    for name in [name for name in sys.modules if name.startswith(("gpudesc", "tests"))]:
        del sys.modules[name]
    load(mutants)
    # The parent has compiled these already.
    importlib.import_module("tests.run.cute_launches").compiled = cute_launches.compiled
    return importlib.import_module("tests.run.launches")


def functions_used_by(name):
    fresh = load_afresh([])
    with code_that_runs() as codes:
        assert fresh.launch(name).problem() is None, f"{name} fails without any mutation"
    return functions_of(codes)


def first_to_fail(mutant, names):
    """The name of a launch, "import" if the mutant does not load, or None."""
    name = "import"
    try:
        fresh = load_afresh([mutant])
        for name in names:
            if fresh.launch(name).problem():
                return name
    except Exception:
        return name
    return None


class _Quick:
    """A pytest plugin. The kernels are known to assemble, and a failing example need not be shrunk."""

    def pytest_configure(self):
        settings.register_profile("mutation", settings.default, phases=[Phase.generate])
        settings.load_profile("mutation")
        importlib.import_module("tests.run.writing").HAS_PTXAS = False


def passes_the_typed_tests(path, mutants):
    files = [f"tests/run/test_{name}.py" for name in SCOPES[str(path)].typed.split()]
    load_afresh(mutants)
    with contextlib.redirect_stdout(io.StringIO()):
        options = ["-x", "--tb=no", "-p", "no:cacheprovider", "-k", "not drawn"]
        return pytest.main([*options, *files], plugins=[_Quick()]) == pytest.ExitCode.OK


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation.layouts", description=__doc__)
    parser.add_argument("paths", nargs="*", default=list(SCOPES), help="default: all five files")
    paths = parser.parse_args().paths
    mutants = list(every_mutant(paths))
    for name in launches.CUTE:
        launches.launch(name)
    used = {name: forked(functions_used_by, name) for name in COMPILED}
    assert all(forked(passes_the_typed_tests, path, []) for path in paths), "the tests fail without any mutation"
    print(f"{len(mutants)} mutants, {len(COMPILED)} launches", flush=True)

    outcomes, killers = collections.Counter(), []
    for mutant in mutants:
        function = (
            (str(mutant.path.resolve()), mutant.owner.name) if isinstance(mutant.owner, ast.FunctionDef) else None
        )
        # Neighbouring mutants die alike, so the latest killers go first.
        names = [name for name in dict.fromkeys([*killers[::-1], *COMPILED]) if not function or function in used[name]]
        if killer := forked(first_to_fail, mutant, names):
            outcome = "do not import" if killer == "import" else "killed by a compiler's kernel"
            killers += [killer] * (killer != "import")
        else:
            outcome = (
                "fail no test"
                if forked(passes_the_typed_tests, mutant.path, [mutant])
                else "killed only by the ISA's formulas"
            )
            print(f"{outcome}: {mutant}", flush=True)
        outcomes[outcome] += 1
    print(*(f"{count} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")


if __name__ == "__main__":
    # Every fork imports modules anew, which is far quicker from bytecode.
    with tempfile.TemporaryDirectory() as sys.pycache_prefix:
        sys.dont_write_bytecode = False
        main()
