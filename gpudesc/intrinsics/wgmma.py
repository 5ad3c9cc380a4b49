"""Hopper's wgmma.mma_async. It has no instruction descriptor: its shape and types are modifiers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import attrs

from gpudesc import targets
from gpudesc.descriptors.instruction_rules import INTEGER_N, steps
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.enums import ElementType, Major, to_element_type
from gpudesc.findings import Finding, explain, rule
from gpudesc.geometry.operand_rules import MatrixShape, operand_findings
from gpudesc.geometry.storage import SLICE_BYTES
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables.pieces import Numbers, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Either, OperandShape, Ptx, PtxSlot
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Enqueues, Memory, Multiplies, Queue, Reads
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, Readings
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand, Operands, comparable
from gpudesc.phrases import number_list, one_of, quote
from gpudesc.targets import Feature, Target

WGMMA_FORM = rule("wgmma.form", "9.7.17.5.2, 9.7.17.6.3", "The shape, types and operands of a wgmma belong together")

explain(
    WGMMA_FORM,
    why="""The input type of a wgmma fixes its K, and which options it has. K is 32 bytes: 16 for f16 and bf16, 8 for
        tf32, and 32 for 8-bit types. M is always 64. Only f16 and bf16 can be transposed, and each thread holds N / 2
        elements of the accumulator.""",
    example="""
        - wgmma.mma_async.sync.aligned.m64n8k16.f32.e4m3.e4m3 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1;
        + wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1;
    """,
    fix="Take the value that the message gives. Store 8-bit and tf32 operands K-major.",
    exceptions="A sparse wgmma has twice the K, and b1 has K = 256.",
)

T = ElementType
M = 64
_A_REGISTERS = 4


class _TypeGroup(NamedTuple):
    """Input types that a wgmma may mix, with the result types, values of N and options that they take.

    `selectors` are the legal sparsity selectors. A group with none has no sparse form.
    """

    inputs: tuple[ElementType, ...]
    results: tuple[ElementType, ...]
    n: Sequence[int]
    selectors: tuple[int, ...]
    options: tuple[str, ...]


_NEGATIONS, _TRANSPOSES = ("negate_a", "negate_b"), ("transpose_a", "transpose_b")
_TYPE_GROUPS = (
    _TypeGroup((T.F16,), (T.F32, T.F16), steps(8), (0, 1), (*_NEGATIONS, *_TRANSPOSES)),
    _TypeGroup((T.BF16,), (T.F32,), steps(8), (0, 1), (*_NEGATIONS, *_TRANSPOSES)),
    _TypeGroup((T.TF32,), (T.F32,), steps(8), (0, 1), _NEGATIONS),
    _TypeGroup((T.E4M3, T.E5M2), (T.F32, T.F16), steps(8), (0,), _NEGATIONS),
    _TypeGroup((T.S8, T.U8), (T.S32,), INTEGER_N, (0,), ("saturate",)),
    _TypeGroup((T.B1,), (T.S32,), INTEGER_N, (), ()),
)
INPUT_TYPES = tuple(element for group in _TYPE_GROUPS for element in group.inputs)


def _group_of(element: ElementType | None) -> _TypeGroup | None:
    return next((group for group in _TYPE_GROUPS if element in group.inputs), None)


def _takes(form: Form, option: str) -> bool:
    group = _group_of(form.get("a_type", T))
    return group is not None and option in group.options


def d_registers(form: Form) -> int:
    """The number of registers that hold D in each of the 128 threads. Two f16 share one."""
    elements = M * (form.number("n") or 0) // 128
    return elements // 2 if form.get("d_type", T) is T.F16 else elements


def _usual_d_type(mma: "Wgmma") -> ElementType:
    group = _group_of(mma.a_type)
    return group.results[0] if group else T.F32


@attrs.frozen(kw_only=True)
class Wgmma(Intrinsic):
    """wgmma.mma_async. A is the descriptor `a` or the four `a_registers`. Giving `metadata` makes it sparse.

    `d` lists the accumulator's registers, or is one name `%d` for `%d_0`, `%d_1` and so on. In LLVM IR and MLIR their
    new values are `result` with the same endings, or by default `%d_0.next` and so on.

    >>> from gpudesc.intrinsics import Wgmma
    >>> mma = Wgmma(n=8, a_type="bf16", b_type="bf16", d="%d", a="%a", b="%b", enable_input_d=True)
    >>> print(mma.to_ptx())
    wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%d_0, %d_1, %d_2, %d_3}, %a, %b, 1, 1, 1, 0, 0;
    """

    n: int = attrs.field(metadata=roles.qualifier("columns of B and D", (8, 48)))
    a_type: ElementType = attrs.field(converter=to_element_type, metadata=roles.qualifier("type of A", INPUT_TYPES))
    b_type: ElementType = attrs.field(converter=to_element_type, metadata=roles.qualifier("type of B", INPUT_TYPES))
    d_type: ElementType = attrs.field(
        default=attrs.Factory(_usual_d_type, takes_self=True),
        converter=to_element_type,
        metadata=roles.qualifier("type of D", (T.F32, T.F16, T.S32)),
    )
    d: Operands = attrs.field(metadata=roles.vector("accumulator, in registers", 32))
    a: Operand | None = attrs.field(
        default=None, eq=comparable, metadata=roles.descriptor("A: descriptor", 64, "wgmma")
    )
    a_registers: Operands | None = attrs.field(default=None, metadata=roles.vector("A, in registers", 32))
    b: Operand = attrs.field(eq=comparable, metadata=roles.descriptor("B: descriptor", 64, "wgmma"))
    enable_input_d: Operand = attrs.field(metadata=roles.value("add to D if true, overwrite it if false", 1))
    metadata: Operand | None = attrs.field(
        default=None, metadata=roles.value("sparsity metadata", 32, needs=targets.SPARSE_WGMMA)
    )
    selector: int = attrs.field(default=0, metadata=roles.qualifier("which threads' metadata is read", (0, 1)))
    negate_a: bool = attrs.field(default=False, metadata=roles.switch("negate A"))
    negate_b: bool = attrs.field(default=False, metadata=roles.switch("negate B"))
    transpose_a: bool = attrs.field(default=False, metadata=roles.switch("A is MN-major"))
    transpose_b: bool = attrs.field(default=False, metadata=roles.switch("B is MN-major"))
    saturate: bool = attrs.field(default=False, metadata=roles.switch("clamp integer results"))
    result: str | None = attrs.field(default=None, eq=False, metadata=roles.result("name of the new accumulator", 32))

    @property
    def sparse(self) -> bool:
        return self.metadata is not None

    @property
    def k(self) -> int:
        return _k(self.a_type, self.sparse)


def _k(element: ElementType, sparse: bool) -> int:
    dense = 8 * SLICE_BYTES // element.bits
    return 2 * dense if sparse else dense


def _option(name: str, codes: Mapping[int, object]) -> PtxSlot:
    """The slot of an immediate that only some types take. A in registers has no transpose."""

    def is_there(form: Form) -> bool:
        return _takes(form, name) and not (name == "transpose_a" and form.has("a_registers"))

    return PtxSlot(name, codes=codes, when=is_there)


@family_of(Wgmma)
class _WgmmaFamily(Family):
    name = "wgmma"
    needs = (targets.WGMMA,)
    listed_as = "wgmma"
    effects = (
        Multiplies("d", "a", "b", accumulates="enable_input_d"),
        Multiplies("d", "a_registers", "b", accumulates="enable_input_d"),
        Reads("a", Memory.SHARED),
        Reads("b", Memory.SHARED),
        Enqueues(Queue.WGMMAS),
    )
    shown = ("m", "k", "sparse")
    updated: ClassVar = {"d": "result"}
    ptx = Ptx(
        "wgmma.mma_async",
        (
            flag("metadata?", ".sp"),
            ".sync.aligned",
            Numbers(".m{m}n{n}k{k}"),
            flag("saturate", ".satfinite"),
            each("d_type", ".{}", T),
            each("a_type", ".{}", T),
            each("b_type", ".{}", T),
            flag("and", ".and"),
            flag("popc", ".popc"),
        ),
        (
            PtxSlot("d", OperandShape.VECTOR, length=d_registers),
            Either(
                "a_registers?",
                PtxSlot("a"),
                PtxSlot("a_registers", OperandShape.VECTOR, length=lambda form: _A_REGISTERS),
            ),
            PtxSlot("b"),
            PtxSlot("metadata", optional=True, needs_register=True),
            PtxSlot("selector", when=lambda form: form.has("metadata")),
            PtxSlot("enable_input_d", immediates=range(2)),
            *(_option(name, {1: False, -1: True}) for name in _NEGATIONS),
            *(_option(name, {0: False, 1: True}) for name in _TRANSPOSES),
        ),
        unenforced=(".aligned",),
    )

    def settle(self, fields: Fields) -> Iterator[Finding]:
        if isinstance(fields["d"], tuple) and not all(isinstance(register, str) for register in fields["d"]):
            yield WGMMA_FORM.error("d holds a constant, but the accumulator must be in registers")

    def derived(self, form: Form) -> Traits:
        element, sparse = form.get("a_type", T), form.has("metadata")
        is_binary = element is T.B1
        return {"m": M, "k": element and _k(element, sparse), "sparse": sparse, "and": is_binary, "popc": is_binary}

    def faults(self, form: Form) -> Iterator[Finding]:
        if form.has("a") == form.has("a_registers"):
            yield WGMMA_FORM.error("A must be given once: as the descriptor a, or as a_registers")
        if form.length("a_registers") not in (None, _A_REGISTERS):
            yield WGMMA_FORM.error(f"A has {form.length('a_registers')} registers, must have {_A_REGISTERS}")
        if form.has("a_registers") and form.flag("transpose_a"):
            yield WGMMA_FORM.error("A in registers cannot be transposed")
        a, b = form.get("a_type", T), form.get("b_type", T)
        if not (a and b):
            return
        if (group := _group_of(a)) and b in group.inputs:
            yield from _group_faults(form, group, a)
        else:
            yield WGMMA_FORM.error(f"wgmma does not multiply {a} by {b}")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        element = form.get("a_type", T)
        if not _group_of(element):
            return
        for size in ("m", "k"):
            if spelled.number(size) not in (None, form.number(size)):
                yield WGMMA_FORM.error(f"{size} is {spelled.number(size)}, must be {form.number(size)} for {element}")
        if any(spelled.get(word, bool) not in (None, form.flag(word)) for word in ("and", "popc")):
            yield WGMMA_FORM.error("b1 needs .and.popc, and no other type takes it")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        if {form.get("a_type", T), form.get("b_type", T)} == {T.S8, T.U8}:
            yield targets.MIXED_SIGNS_WGMMA

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        return {
            name: [_with_shape_findings(read("wgmma", known, None, target), name, form) for known in values[name]]
            for name in ("a", "b")
            if name in values
        }

    def matrices(self, form: Form, readings: Readings) -> Mapping[str, MatrixShape]:
        return {name: shape for name in readings if (shape := _matrix_shape(name, form))}

    def register_type(self, form: Form, field: str) -> str | None:
        return "float" if field == "d" and form.get("d_type", T) is T.F32 else None

    def sample_settings(self) -> Iterator[Fields]:
        for group in _TYPE_GROUPS:
            unused = dict.fromkeys({*_NEGATIONS, *_TRANSPOSES, "saturate"} - set(group.options), False)
            for a, b, d in ((a, b, d) for a in group.inputs for b in group.inputs for d in group.results):
                yield {"a_type": a, "b_type": b, "d_type": d, "result": None, **unused}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {WGMMA_FORM.name: [{"n": 12}, {"n": 264}, {"selector": 2}, {"d": ("%d0",)}]}


def _group_faults(form: Form, group: _TypeGroup, element: ElementType) -> Iterator[Finding]:
    d_type, n, selector = form.get("d_type", T), form.number("n"), form.number("selector")
    if d_type and d_type not in group.results:
        yield WGMMA_FORM.error(f"D is {d_type}, must be {one_of(group.results)} for {element}")
    if n is not None and n not in group.n:
        yield WGMMA_FORM.error(f"n is {quote(n)}, must be {number_list(group.n)} for {element}")
    elif n and form.length("d") not in (None, d_registers(form)):
        yield WGMMA_FORM.error(
            f"D has {form.length('d')} registers, must have {d_registers(form)} for N={n} and {d_type}"
        )
    for option in (*_NEGATIONS, *_TRANSPOSES, "saturate"):
        if form.flag(option) and option not in group.options:
            yield WGMMA_FORM.error(f"{option} is set, must be clear for {element}")
    if not form.flag("sparse"):
        if selector:
            yield WGMMA_FORM.error(f"selector is {quote(selector)}, but without metadata the MMA is dense")
    elif not group.selectors:
        yield WGMMA_FORM.error(f"{element} has no sparse form")
    elif selector is not None and selector not in group.selectors:
        yield WGMMA_FORM.error(f"selector is {quote(selector)}, must be {one_of(group.selectors)} for {element}")


def _matrix_shape(name: str, form: Form) -> MatrixShape | None:
    """The shape of A or B in shared memory. A sparse A stores half of its elements."""
    element, n, k = form.get(f"{name}_type", T), form.number("n"), form.number("k")
    transposed = form.get(f"transpose_{name}", bool)
    if not (element and k and n) or transposed is None or not 0 < n <= 256:
        return None
    mn, k = (M, _k(element, sparse=False)) if name == "a" else (n, k)
    return MatrixShape(Major.MN if transposed else Major.K, mn, k, element.bits, element.bits)


def _with_shape_findings(reading: Reading, name: str, form: Form) -> Reading:
    """The reading of A's or B's descriptor, with the findings that need the matrix's shape."""
    shape = _matrix_shape(name, form)
    return with_findings(reading, *operand_findings(reading, shape)) if shape else reading
