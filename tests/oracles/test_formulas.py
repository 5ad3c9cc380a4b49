"""Formulas in each language against that language's compiler, and the reader of C expressions against gcc."""

import ctypes
import itertools
import operator
import random

import numpy as np
import pytest

from gpudesc.memory import Formula, Fragment, Tile
from gpudesc.run import run
from gpudesc.testing.c_expressions import c_function
from tests.oracles.compilers import call, jit, program, ptxas_rejections

OPERATORS = (operator.add, operator.mul, operator.xor, operator.floordiv, operator.mod)
FRAGMENTS = [
    Fragment("wgmma.m64n24k16.f32.f16.f16"),
    Fragment("wgmma.m64n8k32.s32.s8.s8", "a"),
    Fragment("tcgen05.ld.16x32bx2.x4.pack::16b", split=24),
    *(Fragment(f"tcgen05.st.{shape}.x4") for shape in ("32x32b", "16x64b", "16x128b", "16x256b")),
    *map(Fragment, ("ldmatrix.x4", "ldmatrix.x2.trans", "ldmatrix.m16n16.x2.trans", "stmatrix.m16n8.x4.trans")),
]
TILES = [
    *(
        Tile(shape=(192, 128), type="bf16", major=major, swizzle=swizzle, address=3072)
        for major, swizzle in itertools.product(("k", "mn"), ("none", "32B", "64B", "128B"))
    ),
    *(Tile(shape=(24, 2048 if element == "b1" else 256), type=element, major="k", target=target)
      for element, target in {"e2m1": "sm_100a", "e3m2": "sm_100a", "tf32": "sm_100a", "b1": "sm_90a"}.items()),
    Tile(shape=(64, 16), type="tf32", major="mn", address=512),
]  # fmt: skip
POINTS = 256
LEAVES = "x y x y 1 3 7 8 16u 0x70 0xffffffff 010 0b11 5l 2ull 4294967296 0"
SIGNS = "+ - - * / % % << >> & | ^ < >= == != && ||"


def arithmetic(rng, depth):
    """A random function of x and y, which takes integers and formulas alike."""
    if not depth:
        return rng.choice([lambda x, y: x, lambda x, y: y])
    step, left, number = rng.choice(OPERATORS), arithmetic(rng, depth - 1), rng.choice([1, 2, 3, 4, 8, 12, 16, 32, 48])
    if step in (operator.add, operator.xor) and rng.random() < 0.7:
        right = arithmetic(rng, rng.randrange(depth))
        return lambda x, y: step(left(x, y), right(x, y))
    return lambda x, y: step(left(x, y), number)


def functions():
    """Each function of x and y, with the limits of those two."""
    for tile in TILES:
        yield tile.address_of, tile.shape
    for fragment, axis in itertools.product(FRAGMENTS, (0, 1)):
        limits = fragment.threads, fragment.registers
        yield lambda x, y, each=fragment, axis=axis: each.element(x, y, each.per_register - 1)[axis], limits
    yield lambda x, y: TILES[3].address_of(*FRAGMENTS[0].element(x, y)) - 3072, (128, 12)
    rng = random.Random(0)
    extras = [lambda x, y: x, lambda x, y: x * 0 + 7, lambda x, y: (x + 1) * y % 5]
    for function in [*extras, *(arithmetic(rng, 4) for _ in range(60))]:
        yield lambda x, y, f=function: f(*(Formula(v) if isinstance(v, str) else v for v in (x, y))), (128, 100)


@pytest.fixture(scope="module")
def cases():
    """Each formula with some values of x and y, and what the same function gives for those integers."""
    rng, found = random.Random(1), []
    for function, (xs, ys) in functions():
        points = [(0, 0), (xs - 1, ys - 1), *((rng.randrange(xs), rng.randrange(ys)) for _ in range(POINTS - 2))]
        found.append((function("%x", "%y"), points, [function(*point) for point in points]))
    return found


def test_python_gives_the_same_for_arrays(cases):
    for formula, points, wanted in cases:
        x, y = np.array(points).T
        assert (eval(formula.to_python(), {"x": x, "y": y}) == np.array(wanted)).all(), formula


def test_simplification_keeps_the_value():
    rng = random.Random(2)
    for function in (arithmetic(rng, rng.randrange(1, 7)) for _ in range(1500)):
        code = compile(function(Formula("x") % 64, Formula("y") % 12).to_python(), "", "eval")
        for x, y in ((rng.randrange(64), rng.randrange(12)) for _ in range(12)):
            assert eval(code, {"x": x, "y": y}) == function(x, y)


def library_of(expressions, folder, *options):
    source = "".join(f"long long f{i}(int x, int y) {{ return {text}; }}\n" for i, text in enumerate(expressions))
    (folder / "f.c").write_text(f"#include <stdint.h>\n#include <stddef.h>\n{source}")
    call([program("gcc"), *options, "-shared", "-fPIC", "f.c", "-o", "f.so"], cwd=folder)
    library = ctypes.CDLL(folder / "f.so")
    signature = ctypes.CFUNCTYPE(ctypes.c_longlong, ctypes.c_int, ctypes.c_int)
    return [signature((f"f{i}", library)) for i in range(len(expressions))]


def test_gcc_compiles_c_without_a_warning(cases, tmp_path):
    compiled = library_of([formula.to_c() for formula, _, _ in cases], tmp_path, "-Wall", "-Werror")
    for function, (formula, points, wanted) in zip(compiled, cases, strict=True):
        assert list(itertools.starmap(function, points)) == wanted, formula


def test_llvm_compiles_the_ir(cases):
    bodies = [formula.to_llvm("%r") for formula, _, _ in cases]
    module = "".join(f"define i32 @f{i}(i32 %x, i32 %y) {{\n{body}\nret i32 %r\n}}\n" for i, body in enumerate(bodies))
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int)
    engine = jit(module, "f0", signature).engine
    for index, (formula, points, wanted) in enumerate(cases):
        assert list(itertools.starmap(signature(engine.get_function_address(f"f{index}")), points)) == wanted, formula


def test_ptxas_assembles_the_ptx_and_a_run_gives_the_same(cases):
    body = """.reg .b32 %x, %y; .reg .b64 %at; ld.param.u64 %at, [data]; cvta.to.global.u64 %at, %at;
        mov.u32 %x, %tid.x; mad.wide.u32 %at, %x, 8, %at;"""
    for index, (formula, _, _) in enumerate(cases):
        place = f"[%at+{index * POINTS * 8}]"
        # The result may be one of the variables.
        body += f"ld.global.v2.u32 {{%x, %y}}, {place}; {formula.to_ptx('%x')} st.global.u32 {place}, %x;\n"
    data = np.array([points for _, points, _ in cases], np.uint32)
    kernel = f".version 8.8\n.target sm_100a\n.address_size 64\n.entry k(.param .u64 data) {{\n{body}\nret;\n}}\n"
    assert run(kernel, [data], block=POINTS).findings == ()
    assert data[..., 0].tolist() == [wanted for _, _, wanted in cases]
    lines = [formula.to_ptx("%x") for formula, _, _ in cases] + [FRAGMENTS[0].element("%tid.x", 3)[0].to_ptx("%y")]
    assert ptxas_rejections([f".reg .b32 %x, %y; {' '.join(lines)}"], "sm_100a", "8.8") == set()


def c_expression(rng, depth):
    if not depth:
        return rng.choice(LEAVES.split())
    a, b, c = (c_expression(rng, rng.randrange(depth)) for _ in range(3))
    sign = rng.choice(SIGNS.split())
    prefix = rng.choice(["-", "~", "!", "(int)", "(unsigned)", "(uint64_t)", "(long long)", "(size_t)", "(int32_t)"])
    return rng.choice([f"{a} {sign} {b}", f"({a} {sign} {b}) {sign} {c}", f"{prefix}({a})", f"({a} ? {b} : {c})"])


def test_c_expressions_mean_what_gcc_makes_of_them(tmp_path):
    rng, compared = random.Random(3), 0
    texts = [c_expression(rng, 4) for _ in range(600)]
    for text, compiled in zip(texts, library_of(texts, tmp_path, "-w"), strict=True):
        ours = c_function(text, ["x", "y"], {})
        for point in itertools.product((0, 1, 5, 127), (0, 2, 31)):
            try:
                value = ours(*point)
            except ArithmeticError:
                continue
            assert value % 2**64 == compiled(*point) % 2**64, (text, point)
            compared += 1
    assert compared > 5000
