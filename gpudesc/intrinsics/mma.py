"""tcgen05.mma: plain, block-scaled and weight-stationary. `model/mma_operands.py` checks their descriptors."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

import attrs

from gpudesc import targets
from gpudesc.descriptors.base import Descriptor
from gpudesc.descriptors.instruction import MmaDescriptor
from gpudesc.descriptors.instruction_rules import BLOCK_SIZES, FP4_KINDS, PLAIN_KINDS, QUALIFIERS, SCALED_KINDS
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import Finding, rule
from gpudesc.geometry.operand_rules import MatrixShape
from gpudesc.geometry.tmem import TmemExtent
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import TENSOR, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property, Value
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Either, OperandShape, Ptx, PtxSlot, Synonym, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Enqueues, If, Lanes, Memory, Multiplies, Queue, Reads, Writes
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, Readings
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.mma_operands import least_extents, matrix_shape, read_operands
from gpudesc.intrinsics.model.operands import OPERAND_FITS, Operand, Operands, comparable, constant
from gpudesc.intrinsics.vocabulary import Collector, to_collector
from gpudesc.phrases import count, one_of, quote
from gpudesc.targets import Feature, Target

MMA_KIND = rule("mma.kind", "9.7.18.10.10", "The kind suits the form of the MMA and its instruction descriptor")
MMA_CTA_GROUP = rule("mma.cta-group", "9.7.18.10.10", "cta_group is 1 or 2, and 1 with .ws")
ASHIFT = rule("mma.ashift", "9.7.18.10.10.1", ".ashift needs A in tensor memory, and no collector fill or use")
SCALE = rule("mma.scale-input-d", "9.7.18.10.10.1", "scale-input-d is a constant from 0 to 15, for kinds f16 and tf32")
LANE_MASK = rule("mma.lane-mask", "9.7.18.10.10.1", "disable-output-lane has 4 words for each CTA of the group")
BLOCK_SIZE = rule("mma.block-size", "9.7.18.10.7.1", "The block size suits the kind, and mxf4nvf4 states it")
COLLECTOR_BUFFER = rule("mma.buffer", "9.7.18.10.10", "The collector buffer of .ws is 0 to 3")

_SCALABLE_KINDS = (Kind.F16, Kind.TF32)
_LUT_KINDS = (Kind.F8F6F4, Kind.MXF8F6F4)
_LARGEST_SCALE = 15
_LANE_WORDS_A_CTA = 4
_BUFFERS = range(4)
_ADDRESS_BITS = 32
# The bytes of scale factors in a row that each kind takes, and the block size that each stands for.
_SCALE_VECTORS = {Kind.MXF8F6F4: ("1X",), Kind.MXF4: ("2X",), Kind.MXF4NVF4: ("2X", "4X")}
_BLOCK_OF_VECTOR = {"1X": 32, "2X": 32, "4X": 16}

_COLLECTOR_A = roles.qualifier("use of A's collector buffer", Collector)
_LUT_TABLE = roles.tmem_address("table through which lut::b decompresses B", needs=targets.LUT_B)


def cta_group_faults(form: Form) -> Iterator[Finding]:
    """The check of `cta_group`, for any tcgen05 instruction that has one."""
    if (group := form.number("cta_group")) not in (1, 2, None):
        yield MMA_CTA_GROUP.error(f"cta_group is {quote(group)}, must be 1 or 2")


@attrs.frozen(kw_only=True)
class AnyMma(Intrinsic):
    """The fields that all tcgen05 MMAs share. Giving `metadata` makes the MMA sparse."""

    kind: Kind = attrs.field(
        converter=to_kind, metadata=roles.qualifier("family of element types", Kind, needs=targets.KIND_FEATURES)
    )
    d: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("accumulator, in tensor memory"))
    a: Operand = attrs.field(eq=comparable, metadata=roles.descriptor("A: descriptor or address", 64, "smem", "tmem"))
    b: Operand = attrs.field(eq=comparable, metadata=roles.descriptor("B: shared-memory descriptor", 64, "smem"))
    idesc: Operand = attrs.field(eq=comparable, metadata=roles.descriptor("instruction descriptor", 32, "idesc"))
    enable_input_d: Operand = attrs.field(metadata=roles.value("add to D if true, overwrite it if false", 1))
    metadata: Operand | None = attrs.field(
        default=None, eq=comparable, metadata=roles.tmem_address("sparsity metadata")
    )
    a_in_tmem: bool = attrs.field(default=False, metadata=roles.switch("A is a tensor-memory address"))
    cta_group: int = attrs.field(default=1, metadata=roles.qualifier("CTAs that work on the MMA", (1, 2)))
    collector_b: Collector = attrs.field(
        default=Collector.DISCARD,
        converter=to_collector,
        metadata=roles.qualifier("use of B's collector buffer", Collector),
    )

    @property
    def sparse(self) -> bool:
        return self.metadata is not None


class _AnyMmaFamily(Family):
    """The rules that all tcgen05 MMAs share."""

    listed_as = "tcgen05.mma"
    needs = (targets.TCGEN05,)
    shown = ("sparse",)
    kinds: ClassVar[Sequence[Kind]] = PLAIN_KINDS
    is_weight_stationary: ClassVar[bool] = False

    def settle(self, fields: Fields) -> Iterator[Finding]:
        a, idesc, kind = fields["a"], fields["idesc"], fields["kind"]
        if isinstance(idesc, MmaDescriptor) and idesc.kind is not kind:
            yield MMA_KIND.error(f"idesc was built for kind {idesc.kind}, but the instruction has kind {kind}")
        if isinstance(a, TmemAddress):
            fields["a_in_tmem"] = True
        elif fields["a_in_tmem"] and (isinstance(a, Descriptor) or (constant(a) or 0) >> _ADDRESS_BITS):
            yield OPERAND_FITS.error("a is a shared-memory descriptor, but the instruction takes A from tensor memory")

    def derived(self, form: Form) -> Traits:
        return {"sparse": form.has("metadata"), "ws": self.is_weight_stationary}

    def faults(self, form: Form) -> Iterator[Finding]:
        if (kind := form.get("kind", Kind)) and kind not in self.kinds:
            hint = "Block-scaled kinds need .block_scale (BlockScaledMma), and only they take it."
            yield MMA_KIND.error(f"kind is {kind}, must be {one_of(self.kinds)} for {self.name}", hint)
        yield from cta_group_faults(form)
        if not form.shared.has("lut_table"):
            return
        if kind and kind not in _LUT_KINDS:
            yield QUALIFIERS.error(f"lut::b needs kind {one_of(_LUT_KINDS)}")
        if form.flag("sparse") or form.shared.flag("ashift"):
            yield QUALIFIERS.error("lut::b has no .sp or .ashift form")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        uses_collector_b = form.get("collector_b", Collector) not in (Collector.DISCARD, None)
        if uses_collector_b and not self.is_weight_stationary:
            yield targets.COLLECTOR_B

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        kind = form.get("kind", Kind)
        return read_operands(form, kind if kind in self.kinds else None, values, target)

    def matrices(self, form: Form, readings: Readings) -> Mapping[str, MatrixShape]:
        shapes = {name: matrix_shape(name, form, readings.get("idesc", ())) for name in ("a", "b")}
        return {name: shape for name, shape in shapes.items() if shape}

    def tmem_extents(self, form: Form, readings: Readings) -> Mapping[str, TmemExtent]:
        kind = form.get("kind", Kind)
        extents = least_extents(form, kind if kind in self.kinds else None, tuple(readings.get("idesc", ())))
        return {name: extent for name, extent in extents.items() if form.flag("a_in_tmem") or name != "a"}

    def meanings(self, form: Form) -> Mapping[str, str]:
        a = "A: tensor-memory address" if form.flag("a_in_tmem") else "A: shared-memory descriptor"
        return {**super().meanings(form), "a": a}

    def width_of(self, form: Form, operand: str) -> int:
        return _ADDRESS_BITS if operand == "a" and form.flag("a_in_tmem") else super().width_of(form, operand)

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {MMA_CTA_GROUP.name: [{"cta_group": 0}, {"cta_group": 3}]}


_EFFECTS = (
    Multiplies("d", "a", "b", accumulates="enable_input_d"),
    Writes("d", Memory.TENSOR, Lanes.MMA),
    If("a_in_tmem", Reads("a", Memory.TENSOR, Lanes.MMA), Reads("a", Memory.SHARED)),
    Reads("b", Memory.SHARED),
    Reads("metadata", Memory.TENSOR, Lanes.MMA),
    Enqueues(Queue.TCGEN05),
)

# What their spellings share in PTX.

_SP = flag("metadata?", ".sp")
_HEAD_MODIFIERS = _SP, each("cta_group", ".cta_group::{}", (1, 2)), each("kind", ".kind::{}", Kind)
_LUT_MODIFIER = flag("lut_table?", ".decompress::lut::b")
_COLLECTOR_MODIFIERS = (
    each("collector_a", ".collector::a::{}", Collector),
    each("collector_b", ".collector::b::{}", Collector, [Collector.DISCARD]),
)
_DISCARD_B = Synonym(".collector::b::discard", {"collector_b": Collector.DISCARD}, needs=targets.COLLECTOR_B)
_MATRIX_SLOTS = (
    bracketed("d"),
    Either("a_in_tmem", PtxSlot("a"), bracketed("a")),
    PtxSlot("b"),
    bracketed("metadata", optional=True),
)
_HEAD_SLOTS = *_MATRIX_SLOTS, bracketed("lut_table", optional=True), PtxSlot("idesc")

# In LLVM IR. Version 24 adds the kind ti16, and B's collector as a last argument.

_SPACE = TraitText("a_in_tmem", {False: ".shared", True: ".tensor"})
_HEAD_PARAMS = (
    Param("d", TENSOR),
    Param("a", TraitText("a_in_tmem", {False: "i64", True: TENSOR})),
    Param("b", "i64"),
    Param("idesc", "i32"),
    Param("enable_input_d", "i1"),
    Param("metadata", TENSOR),
)
_LANES_AND_GROUP = each("cta_group", ".disable_output_lane.cg{}", (1, 2))
_DECOMPRESS, _LUT_PARAM = ".decompress_b", Param("lut_table", TENSOR)
_WITH_LUT = {"lut_table?": True, "metadata?": False}
_GROUP_PARAM = llvm.choice("cta_group", (1, 2), first=1)
_COLLECTOR_B_PARAM = llvm.choice("collector_b", Collector)
_KINDS_IN = {22: (Kind.F16, Kind.TF32, Kind.F8F6F4, Kind.I8), 24: PLAIN_KINDS}
_COLLECTOR_PARAMS = {
    22: (llvm.choice("collector_a", Collector),),
    24: (llvm.choice("collector_a", Collector), _COLLECTOR_B_PARAM),
}

# In MLIR.

_HEAD_VALUES = (
    Value("d"),
    Value("a", types=("i64", TENSOR)),
    *mlir.positional("b idesc enable_input_d"),
    Value("metadata", in_name=True),
)
_GROUP_PROPERTY = mlir.named("cta_group", "ctaGroup", "cta_group<cta_{}>", (1, 2), short_name="cta_group")


def _collector(trait: str, name: str) -> Property:
    attribute = "tcgen05_mma_collectorop<{}>"
    return mlir.named(trait, name, attribute, Collector, short_name=trait, default=Collector.DISCARD)


_COLLECTOR_PROPERTIES = {
    22: (_collector("collector_a", "collectorOp"),),
    24: (_collector("collector_a", "collectorOp"), _collector("collector_b", "collectorOpB")),
}


def _told_by_types(types: Mapping[str, str]) -> Traits:
    mask = mlir.vector_traits(types.get("disable_output_lane"))
    return {"a_in_tmem": types.get("a", "").startswith("!llvm.ptr"), "lane_words": mask.get("length")}


def _op(name: Iterable[str | TraitText], more: Iterable[Value], *properties: Property, segments: bool = False) -> Mlir:
    return Mlir(
        tuple(name),
        (*_HEAD_VALUES, *more),
        properties,
        has_segments=segments,
        from_types=_told_by_types,
        told_by_types=("a_in_tmem",),
    )


def _lut_op(name: str, kind: Kind, more: Iterable[Value], *properties: Property) -> Mlir:
    collectors = _collector("collector_a", "collectorOpA"), _collector("collector_b", "collectorOpB")
    op = _op((name, _DECOMPRESS), more, _GROUP_PROPERTY, *properties, *collectors)
    return attrs.evolve(op, when={**_WITH_LUT, "kind": kind})


def _kind_property(kinds: Iterable[Kind], attribute: str = "tcgen05_mma_kind") -> Property:
    return mlir.named("kind", "kind", f"{attribute}<{{}}>", kinds)


@attrs.frozen(kw_only=True)
class Mma(AnyMma):
    """tcgen05.mma and tcgen05.mma.sp. `disable_output_lane` is a sequence of words, or the name of a vector.

    >>> from gpudesc.intrinsics import Mma
    >>> print(Mma(kind="f16", d="%d", a="%a", b="%b", idesc=0x08400490, enable_input_d="%p").to_ptx())
    tcgen05.mma.cta_group::1.kind::f16.collector::a::discard [%d], %a, %b, 0x08400490, %p;
    """

    collector_a: Collector = attrs.field(default=Collector.DISCARD, converter=to_collector, metadata=_COLLECTOR_A)
    ashift: bool = attrs.field(default=False, metadata=roles.switch("shift A's rows down by one"))
    scale_input_d: int | None = attrs.field(
        default=None,
        metadata=roles.qualifier(
            "D is first multiplied by 2 to minus this", (None, 0), most=_LARGEST_SCALE, needs=targets.SCALE_INPUT_D
        ),
    )
    disable_output_lane: Operands | None = attrs.field(
        default=None, metadata=roles.vector("a 1 for each lane of D to leave alone", 32)
    )
    lut_table: Operand | None = attrs.field(default=None, eq=comparable, metadata=_LUT_TABLE)


def _lane_words(form: Form) -> int:
    return _LANE_WORDS_A_CTA * (form.number("cta_group") or 1)


def _lane_mask_faults(form: Form, words: int | None) -> Iterator[Finding]:
    if (group := form.number("cta_group")) in (1, 2) and words not in (None, _lane_words(form)):
        wanted = f"{_lane_words(form)} with cta_group {group}"
        yield LANE_MASK.error(f"disable_output_lane has {count(words or 0, 'word')}, must have {wanted}")


def _lut_intrinsics(lanes: Param) -> tuple[Llvm, ...]:
    name, params = ("tcgen05.mma", _SPACE, ".f8f6f4"), (*_HEAD_PARAMS, _LUT_PARAM)
    when = {**_WITH_LUT, "kind": Kind.F8F6F4}
    return (
        Llvm(
            (*name, _DECOMPRESS),
            (*params, _GROUP_PARAM, *_COLLECTOR_PARAMS[24]),
            {**when, "disable_output_lane?": False},
        ),
        Llvm(
            (*name, _LANES_AND_GROUP, _DECOMPRESS),
            (*params, lanes, *_COLLECTOR_PARAMS[24]),
            {**when, "disable_output_lane?": True},
        ),
    )


def _plain_intrinsics(version: int) -> tuple[Llvm, ...]:
    name = "tcgen05.mma", _SP, _SPACE, flag("scale_input_d?", ".scale_d")
    params = *_HEAD_PARAMS, Param("scale_input_d", "i64", Passed.IMMEDIATE)
    kind, ashift = llvm.choice("kind", _KINDS_IN[version]), flag("ashift", ".ashift")
    lanes = Param("disable_output_lane", lambda form: f"<{_lane_words(form)} x i32>")
    return (
        *(_lut_intrinsics(lanes) if version == 24 else ()),
        Llvm(
            (*name, ashift),
            (*params, kind, _GROUP_PARAM, *_COLLECTOR_PARAMS[version]),
            {"disable_output_lane?": False},
        ),
        Llvm(
            (*name, _LANES_AND_GROUP, ashift),
            (*params, lanes, kind, *_COLLECTOR_PARAMS[version]),
            {"disable_output_lane?": True},
        ),
    )


def _plain_ops(version: int) -> tuple[Mlir, ...]:
    values = Value("scale_input_d", "scale"), Value("disable_output_lane", "mask")
    properties = _kind_property(_KINDS_IN[version]), _GROUP_PROPERTY, *_COLLECTOR_PROPERTIES[version]
    plain = _op(("tcgen05.mma", _SP), values, *properties, mlir.unit("ashift", "aShift", "a_shift"), segments=True)
    lut = _lut_op("tcgen05.mma", Kind.F8F6F4, (Value("lut_table"), Value("disable_output_lane", "mask")))
    return (lut, plain) if version == 24 else (plain,)


@family_of(Mma)
class _MmaFamily(_AnyMmaFamily):
    name = "tcgen05.mma"
    effects = (*_EFFECTS, Reads("lut_table", Memory.TENSOR), If("ashift", Writes("a", Memory.TENSOR, Lanes.MMA)))
    other_traits = ("lane_words",)
    ptx = Ptx(
        "tcgen05.mma",
        (*_HEAD_MODIFIERS, _LUT_MODIFIER, flag("ashift", ".ashift"), *_COLLECTOR_MODIFIERS),
        (
            *_HEAD_SLOTS,
            PtxSlot("disable_output_lane", OperandShape.VECTOR, optional=True, length=_lane_words, needs_register=True),
            PtxSlot("enable_input_d"),
            PtxSlot("scale_input_d", optional=True),
        ),
        synonyms=(_DISCARD_B,),
        may_omit=("collector_a",),
    )
    llvm: ClassVar = {version: _plain_intrinsics(version) for version in llvm.VERSIONS}
    mlir: ClassVar = {version: _plain_ops(version) for version in llvm}

    def derived(self, form: Form) -> Traits:
        return {**super().derived(form), "scale_input_d?": form.number("scale_input_d") is not None}

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        kind, collector = form.get("kind", Kind), form.get("collector_a", Collector)
        if form.flag("ashift") and not form.flag("a_in_tmem"):
            yield ASHIFT.error(".ashift needs A in tensor memory", "Pass A as an address, or drop .ashift.")
        if form.flag("ashift") and collector in (Collector.FILL, Collector.USE):
            yield ASHIFT.error(f"collector_a is {collector}, must be discard or lastuse with .ashift")
        if (scale := form.number("scale_input_d")) is not None:
            if kind and kind not in _SCALABLE_KINDS:
                yield SCALE.error(f"scale_input_d needs kind {one_of(_SCALABLE_KINDS)}, not {kind}")
            if not 0 <= scale <= _LARGEST_SCALE:
                yield SCALE.error(f"scale_input_d is {quote(scale)}, must be 0 to {_LARGEST_SCALE}")
        yield from _lane_mask_faults(form, form.length("disable_output_lane"))

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        return _lane_mask_faults(form, spelled.number("lane_words"))

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {
            **super().mistakes(form),
            ASHIFT.name: [{"ashift": True, "a_in_tmem": False}, {"ashift": True, "collector_a": Collector.FILL}],
            SCALE.name: [{"scale_input_d": _LARGEST_SCALE + 1}, {"scale_input_d": 1, "kind": Kind.F8F6F4}],
            LANE_MASK.name: [{"disable_output_lane": (0,) * (12 - _lane_words(form))}],
        }


@attrs.frozen(kw_only=True)
class BlockScaledMma(AnyMma):
    """tcgen05.mma.block_scale. `block_size` None leaves the qualifier out, which means 32.

    >>> from gpudesc.intrinsics import BlockScaledMma
    >>> operands = dict(d="d", a="a", b="b", idesc="i", scale_a="sa", scale_b="sb", enable_input_d="p")
    >>> BlockScaledMma(kind="mxf4nvf4", block_size=16, **operands).pack(22).name
    'llvm.nvvm.tcgen05.mma.shared.mxf4nvf4.block_scale.block16'
    """

    scale_a: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("A's scale factors, in tensor memory"))
    scale_b: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("B's scale factors, in tensor memory"))
    block_size: int | None = attrs.field(
        default=None,
        metadata=roles.qualifier("elements that share a scale factor", (None, 16, 32), needs=targets.BLOCK_SPELLING),
    )
    collector_a: Collector = attrs.field(default=Collector.DISCARD, converter=to_collector, metadata=_COLLECTOR_A)
    lut_table: Operand | None = attrs.field(default=None, eq=comparable, metadata=_LUT_TABLE)


_BLOCK = each("block_size", ".block{}", (16, 32), [None])


def _scaled_intrinsics(version: int) -> tuple[Llvm, ...]:
    name = "tcgen05.mma", _SP, _SPACE, each("kind", ".{}", SCALED_KINDS), ".block_scale", _BLOCK
    scales = Param("scale_a", TENSOR), Param("scale_b", TENSOR)
    immediates = _GROUP_PARAM, *_COLLECTOR_PARAMS[version]
    plain = Llvm(name, (*_HEAD_PARAMS, *scales, *immediates))
    lut = Llvm(
        ("tcgen05.mma", _SPACE, ".mxf8f6f4.block_scale.block32", _DECOMPRESS),
        (*_HEAD_PARAMS, *scales, _LUT_PARAM, *immediates),
        {**_WITH_LUT, "kind": Kind.MXF8F6F4, "block_size": 32},
    )
    return (lut, plain) if version == 24 else (plain,)


def _scaled_ops(version: int) -> tuple[Mlir, ...]:
    kind = _kind_property(SCALED_KINDS, "block_scale_kind" if version == 22 else "tcgen05_mma_kind")
    words: Mapping[object, str] = {None: "default", 16: "block16", 32: "block32"}
    block = Property("block_size", "blockScale = #nvvm.tcgen05_mma_block_scale<{}>", words, "block_scale", None)
    name, scales = ("tcgen05.mma", _SP, ".block_scale"), mlir.positional("scale_a scale_b")
    plain = _op(name, scales, kind, _GROUP_PROPERTY, block, *_COLLECTOR_PROPERTIES[version])
    lut = _lut_op("tcgen05.mma.block_scale", Kind.MXF8F6F4, (*scales, Value("lut_table")), block)
    return (lut, plain) if version == 24 else (plain,)


def _scale_vector(size: str) -> Synonym:
    sets = {"scale_vec": size, "block_size": _BLOCK_OF_VECTOR[size]}
    return Synonym(f".scale_vec::{size}", sets, needs=targets.SCALE_VEC_SPELLING, instead_of=targets.BLOCK_SPELLING)


@family_of(BlockScaledMma)
class _BlockScaledFamily(_AnyMmaFamily):
    name = "tcgen05.mma.block_scale"
    effects = (
        *_EFFECTS,
        Reads("scale_a", Memory.TENSOR),
        Reads("scale_b", Memory.TENSOR),
        Reads("lut_table", Memory.TENSOR),
    )
    kinds = SCALED_KINDS
    other_traits = ("scale_vec",)
    ptx = Ptx(
        "tcgen05.mma",
        (*_HEAD_MODIFIERS, ".block_scale", _BLOCK, _LUT_MODIFIER, *_COLLECTOR_MODIFIERS),
        (*_HEAD_SLOTS, bracketed("scale_a"), bracketed("scale_b"), PtxSlot("enable_input_d")),
        marks=("block_scale", *(f"kind::{kind}" for kind in SCALED_KINDS)),
        synonyms=(_DISCARD_B, *map(_scale_vector, _BLOCK_OF_VECTOR)),
        may_omit=("collector_a",),
    )
    llvm: ClassVar = {version: _scaled_intrinsics(version) for version in llvm.VERSIONS}
    mlir: ClassVar = {version: _scaled_ops(version) for version in llvm}

    def settle(self, fields: Fields) -> Iterator[Finding]:
        yield from super().settle(fields)
        if fields["lut_table"] is not None and fields["block_size"] is None:
            # LLVM has lut::b only with the default spelled out.
            fields["block_size"] = 32

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        kind, size = form.get("kind", Kind), form.number("block_size")
        sizes = BLOCK_SIZES.get(kind, (16, 32)) if kind else (16, 32)
        if size is None and kind is Kind.MXF4NVF4:
            yield BLOCK_SIZE.error("kind mxf4nvf4 needs a block size", "NVFP4 uses .block16; MXFP4 uses .block32.")
        elif size is not None and size not in sizes:
            yield BLOCK_SIZE.error(f"block_size is {quote(size)}, must be {one_of(sizes)} for {kind}")

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        kind, size = form.get("kind", Kind), spelled.get("scale_vec", str)
        if size and kind in _SCALE_VECTORS and size not in _SCALE_VECTORS[kind]:
            wanted = one_of(f".scale_vec::{other}" for other in _SCALE_VECTORS[kind])
            yield BLOCK_SIZE.error(f"kind {kind} takes {wanted} or a block size, not .scale_vec::{size}")

    def features(self, form: Form) -> Iterator[Feature]:
        yield from super().features(form)
        if form.flag("sparse") and form.get("kind", Kind) in FP4_KINDS:
            yield targets.SPARSE_FP4

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        size = None if form.get("kind", Kind) is Kind.MXF4NVF4 else 16
        return {**super().mistakes(form), BLOCK_SIZE.name: [{"block_size": size}]}


@attrs.frozen(kw_only=True)
class WeightStationaryMma(AnyMma):
    """tcgen05.mma.ws, which can keep B in a collector buffer. `collector_b` applies to the one numbered `buffer`.

    >>> from gpudesc.intrinsics import WeightStationaryMma
    >>> operands = dict(d="%d", a="%a", b="%b", idesc="%i", enable_input_d="%p")
    >>> print(WeightStationaryMma(kind="f16", buffer=1, collector_b="fill", **operands).to_ptx())
    tcgen05.mma.ws.cta_group::1.kind::f16.collector::b1::fill [%d], %a, %b, %i, %p;
    """

    buffer: int = attrs.field(default=0, metadata=roles.qualifier("which of B's collector buffers", _BUFFERS))
    zero_column_mask: Operand | None = attrs.field(
        default=None, eq=comparable, metadata=roles.descriptor("zero-column mask descriptor", 64, "zero-column-mask")
    )


def _ws_intrinsics(version: int) -> tuple[Llvm, ...]:
    name = "tcgen05.mma.ws", _SP, _SPACE, flag("zero_column_mask?", ".zero_col_mask")
    immediates = llvm.choice("kind", _KINDS_IN[version]), llvm.choice("buffer", _BUFFERS), _COLLECTOR_B_PARAM
    return (Llvm(name, (*_HEAD_PARAMS, Param("zero_column_mask", "i64"), *immediates)),)


def _ws_ops(version: int) -> tuple[Mlir, ...]:
    attribute = "tcgen05_mma_collectorb<b{}>"
    buffer = mlir.named(
        "buffer", "collectorBBuffer", attribute, _BUFFERS, short_name="collector_b_buffer", default=0, always=True
    )
    properties = _kind_property(_KINDS_IN[version]), buffer, _collector("collector_b", "collectorOp")
    return (_op(("tcgen05.mma.ws", _SP), [Value("zero_column_mask")], *properties),)


@family_of(WeightStationaryMma)
class _WeightStationaryFamily(_AnyMmaFamily):
    name = "tcgen05.mma.ws"
    effects = _EFFECTS
    is_weight_stationary = True
    ptx = Ptx(
        "tcgen05.mma.ws",
        (*_HEAD_MODIFIERS, each("buffer", ".collector::b{}", _BUFFERS), each("collector_b", "::{}", Collector)),
        (*_MATRIX_SLOTS, PtxSlot("idesc"), PtxSlot("enable_input_d"), PtxSlot("zero_column_mask", optional=True)),
        synonyms=tuple(
            Synonym(f".collector::b{buffer}::{use}", {"buffer": buffer, "collector_b": use})
            for buffer in _BUFFERS
            for use in Collector
        ),
        may_omit=("buffer", "collector_b"),
    )
    llvm: ClassVar = {version: _ws_intrinsics(version) for version in llvm.VERSIONS}
    mlir: ClassVar = {version: _ws_ops(version) for version in llvm}

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if form.number("cta_group") == 2:
            yield MMA_CTA_GROUP.error("cta_group is 2, must be 1 with .ws")
        if (buffer := form.number("buffer")) is not None and buffer not in _BUFFERS:
            yield COLLECTOR_BUFFER.error(f"buffer is {quote(buffer)}, must be 0 to 3")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {
            MMA_KIND.name: [{"kind": Kind.MXF4}, {"kind": Kind.MXF8F6F4}],
            MMA_CTA_GROUP.name: [{"cta_group": group} for group in (0, 2, 3)],
            COLLECTOR_BUFFER.name: [{"buffer": 4}, {"buffer": -1}],
        }
