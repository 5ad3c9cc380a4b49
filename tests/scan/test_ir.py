"""What the front ends lift, seen through an analysis of its own: addresses as a base and a constant offset."""

import gc
import weakref
from typing import NamedTuple

import pytest

from gpudesc.bits.known import signed
from gpudesc.findings import InputError
from gpudesc.ptx.declarations import PtxSpace, Variable
from gpudesc.scan import scan
from gpudesc.scan.frontends.llvm.module import LlvmModule
from gpudesc.scan.frontends.ptx.module import PtxModule
from gpudesc.scan.ir.leaves import CallResult, Constant, LoadedValue, Parameter, SpecialRegister, Symbol, Unfollowed
from gpudesc.scan.ir.nodes import Node, Phi, Unlifted
from gpudesc.scan.ir.ops import COPIES, Op
from gpudesc.scan.values.bits.reasons import ReasonSolver
from gpudesc.scan.values.bits.solver import KnownBitsSolver
from gpudesc.scan.values.solver import SparseSolver
from gpudesc.syntax.llvm import unescape
from tests.scan.kernels import GOOD, MMA, only, ptx


class Address(NamedTuple):
    """`base` is the node of a leaf, or None for a plain number."""

    base: Node | None
    offset: int


class Addresses(SparseSolver):
    """Takes it that addresses fit every width that they pass through."""

    unreached, unknown = "unreached", "unknown"

    def compute(self, node, looping):
        op = node.op
        if not isinstance(op, Op | Phi):
            return Address(None, signed(op.value, node.width)) if isinstance(op, Constant) else Address(node, 0)
        inputs = [self[arg] for arg in node.args]
        if isinstance(op, Phi) or op is Op.SELECT:
            reached = set(inputs[op is Op.SELECT :]) - {self.unreached}
            return self.unknown if len(reached) > 1 else next(iter(reached), self.unreached)
        match op, inputs:
            case _, [only] if op in COPIES:
                return only
            case Op.ADD, [Address(base, a), Address(None, b)] | [Address(None, a), Address(base, b)]:
                return Address(base, a + b)
            case Op.MULTIPLY, [Address(None, a), Address(None, b)]:
                return Address(None, a * b)
        return self.unreached if self.unreached in inputs else self.unknown

    def solve_cycle(self, cycle):
        for node in cycle:
            self[node] = self.unreached
        for node in [*cycle] * 3:
            self[node] = self.compute(node, True)


COPY = "tcgen05.cp.cta_group::1.128x256b [t], a;"
SMEM = Symbol(Variable("smem", PtxSpace.SHARED, 1024, None, is_dynamic=True))
TILE = Symbol(Variable("tile", PtxSpace.SHARED, 128, 512))


def llvm(body):
    return f"""@smem = external addrspace(3) global [0 x i8], align 1024
@tile = internal addrspace(3) global [4 x [32 x float]] undef, align 128
define void @k(i1 %p, ptr byval([128 x i8]) align 64 %w, i64) {{
{body}
call void asm "{COPY.replace(" a;", " $0;")}", "l"(i64 %a)
ret void
}}"""


def operands(module):
    return [site.lifted.operands["src"] for site in next(module.functions()).sites]


def in_ptx(body):
    (node,) = operands(PtxModule(ptx(f".shared .align 128 .v2 .f32 tile[4][16]; {body} {COPY}")))
    return node


def in_llvm(body):
    (node,) = operands(LlvmModule(llvm(body)))
    return node


def address_of(node):
    found = Addresses().solve(node)
    return (found.base.op, found.offset) if isinstance(found, Address) else found


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("mov.u32 x, smem; add.s32 y, x, 48; cvt.u64.u32 a, y;", (SMEM, 48)),
        ("mov.u64 w, tile+16; cvta.shared.u64 w, w; add.s64 w, w, -8; cvta.to.shared.u64 a, w;", (TILE, 8)),
        ("mov.u64 a, smem+32; @q bra X; mov.u64 w, smem; add.s64 a, w, 32; X:", (SMEM, 32)),
        ("mov.u64 a, smem; @q mov.u64 a, tile;", "unknown"),
        ("mov.u64 a, smem; L: add.s64 w, a, 16; add.s64 a, w, -16; @q bra L;", (SMEM, 0)),
        ("mov.u64 a, smem; L: add.s64 a, a, 16; @q bra L;", "unknown"),
        ("ld.param.u64 a, [w_]; @q add.s64 a, w, 0;", (Parameter(1, "w_"), 0)),
        ("ld.param.v2.u16 {x, y}, [w_+4]; cvt.u64.u16 a, y;", (Parameter(1, "w_", 6), 0)),
        ("{ .param .b64 retval0; call.uni (retval0), f, (); ld.param.b64 a, [retval0+0]; }", (CallResult(), 0)),
        ("mov.u32 x, %tid.x; cvt.u64.u32 a, x;", (SpecialRegister("tid.x"), 0)),
        ("brev.b64 a, w;", (Unfollowed("brev.b64"), 0)),
    ],
)
def test_base_and_offset_from_ptx(body, expected):
    assert address_of(in_ptx(body)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "%e = getelementptr i32, ptr addrspace(3) @smem, i32 12\n%a = ptrtoint ptr addrspace(3) %e to i64",
            (SMEM, 48),
        ),
        (
            "%e = getelementptr [4 x [32 x float]], ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 0, i64 2\n"
            "%a = ptrtoint ptr %e to i64",
            (TILE, 256),
        ),
        (
            "br label %l\nl:\n%a = phi i64 [ptrtoint (ptr addrspace(3) @smem to i64), %1], [%b, %l]\n"
            '%b = call i64 asm "mov.b64 $0, $1;", "=l,l"(ptr addrspace(3) @smem)\nbr i1 %p, label %l, label %e\ne:',
            (SMEM, 0),
        ),
        ("%a = ptrtoint ptr %w to i64", (Parameter(1, "w"), 0)),
        ("%a = add i64 %0, 5", (Parameter(2, "0"), 5)),
        ("%a = call i64 @f()", (CallResult(), 0)),
        ("%a = call i64 @llvm.nvvm.read.ptx.sreg.clock64()", (SpecialRegister("clock64"), 0)),
    ],
)
def test_base_and_offset_from_llvm(body, expected):
    assert address_of(in_llvm(body)) == expected


@pytest.mark.parametrize(
    ("lift", "body"),
    [
        (in_ptx, "mov.u32 x, smem; ld.shared::cta.v2.b64 {b, a}, [x+16];"),
        (in_llvm, "%e = getelementptr i8, ptr addrspace(3) @smem, i32 24\n%a = load i64, ptr addrspace(3) %e, align 8"),
        (
            in_llvm,
            "%e = getelementptr i8, ptr addrspace(3) @smem, i32 24\n"
            '%a = load atomic i64, ptr addrspace(3) %e syncscope("block") acquire, align 8',
        ),
    ],
)
def test_the_address_of_a_load_is_lifted_only_when_it_is_asked_for(lift, body):
    node = lift(body)
    assert ReasonSolver(KnownBitsSolver(None)).why_unknown(node) == "it is loaded from memory"
    load = Addresses().solve(node).base
    (address,) = load.args
    assert (load.op, type(address.op)) == (LoadedValue(PtxSpace.SHARED), Unlifted)
    assert address_of(address) == (SMEM, 24)


def three_functions(language):
    if language is PtxModule:
        body = f".shared .align 16 .b8 own[{{0}}]; // A comment.\nmov.u64 a, own; {COPY}"
        kernels = (f".visible .entry f{n}() {{\n{body.format(n)}\n}}\n" for n in (1, 2, 3))
        return ".version 9.0\n.target sm_100a\n" + "".join(kernels)
    kernel = llvm("%a = add i64 %0, 0 ; A comment.").partition("define")[2].replace("{", '"target-cpu"="sm_100a" {')
    return "".join(f"define{kernel.replace('@k', f'@f{n}')}\n" for n in (1, 2, 3))


def outline(function):
    sites = [(site.line, address_of(site.lifted.operands["src"])) for site in function.sites]
    return function.name, function.target, sites


def test_a_variable_belongs_to_the_function_that_declares_it():
    module = PtxModule(three_functions(PtxModule))
    assert [outline(function)[2][0][1][0].variable.size for function in module.functions()] == [1, 2, 3]


@pytest.mark.parametrize("language", [PtxModule, LlvmModule])
def test_functions_before_a_damaged_place_are_found(language):
    text = three_functions(language)[:-3]
    module = language(text)
    with pytest.raises(InputError, match="ends inside"):
        list(module.functions())
    assert [instruction.function for instruction in scan(text).instructions] == ["f1", "f2"]


@pytest.mark.parametrize("language", [PtxModule, LlvmModule])
def test_a_module_keeps_no_function_that_it_has_given(language):
    functions = language(three_functions(language)).functions()
    (site,) = next(functions).sites
    lifter = weakref.ref(site.conditions.func.__self__)
    del site
    next(functions)
    gc.collect()
    assert lifter() is None


@pytest.mark.parametrize(("target", "start_bits"), [("sm_100a", 14), ("sm_107a", 15)])
def test_a_stepped_start_address_may_fill_its_field_on_the_target(target, start_bits):
    found = only(ptx(f"L: {MMA} add.s64 a, a, w; @q bra L;", target))
    a = min(found.operands["a"], key=lambda reading: reading.known_mask)
    assert found.assumed
    assert (a.known_mask, a.value) == (2**64 - 2**start_bits, GOOD >> start_bits << start_bits)


def test_an_analysis_leaves_nothing_that_holds_its_function():
    module = PtxModule(ptx(f"@q bra X; add.s64 a, a, 2; X: add.s64 a, a, 4; {COPY}"))
    (site,) = next(module.functions()).sites
    assert len(KnownBitsSolver(None).solve(site.lifted.operands["src"])) == 2
    lifter = weakref.ref(site.conditions.func.__self__)
    del site
    gc.collect()
    assert lifter() is None


def test_llvm_escapes_are_bytes():
    assert unescape(r"gr\C3\B6ße\\\0A") == "größe\\\n"
    assert unescape(r"a\FFb") == r"a\xffb"
