"""tcgen05.ld, ld.red and st, which move data between tensor memory and the registers of a warp."""

import enum
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import attrs

from gpudesc import targets
from gpudesc.arguments import Dtype, Names, dtype_name
from gpudesc.findings import Finding, rule, unreadable
from gpudesc.geometry.tmem import LANE_STEP, MOST_COLUMNS, RANGE, TmemExtent
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import TENSOR, Llvm, Param, Passed
from gpudesc.intrinsics.dialects.tables.mlir import Mlir
from gpudesc.intrinsics.dialects.tables.pieces import Numbers, TraitText, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import OperandShape, Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Enqueues, Lanes, Memory, Queue, Reads, Writes
from gpudesc.intrinsics.model.family import Family, Fields, OperandValues, Readings
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import OPERAND_FITS, Operand, Operands, comparable
from gpudesc.intrinsics.model.tmem_operands import read_warp_address
from gpudesc.intrinsics.vocabulary import Reduction, to_reduction
from gpudesc.phrases import count, one_of, quote
from gpudesc.targets import Feature, Target

ACCESS_SHAPE = rule("tmem.shape", "9.7.18.8.3, 9.7.18.8.4", "The repeat, the registers and the split suit the shape")
REDUCTION = rule("tmem.reduction", "9.7.18.8.3", "A load reduces by min or max, with .abs and .NaN for f32 only")


class AccessShape(enum.StrEnum):
    """The lanes, and the bits in each, that one repeat of a tcgen05.ld or tcgen05.st moves.

    >>> from gpudesc.intrinsics import AccessShape
    >>> AccessShape("32x32b")
    <AccessShape.S32X32B: '32x32b'>
    """

    S32X32B = "32x32b"
    S16X64B = "16x64b"
    S16X128B = "16x128b"
    S16X256B = "16x256b"
    S16X32BX2 = "16x32bx2"


class RegisterType(enum.StrEnum):
    """The type in which a tcgen05.ld.red compares its values.

    >>> from gpudesc.intrinsics import RegisterType
    >>> RegisterType("f32")
    <RegisterType.F32: 'f32'>
    """

    F32 = "f32"
    U32 = "u32"
    S32 = "s32"


class _Unit(NamedTuple):
    """The size of one repeat of a shape. `registers` counts those of each thread."""

    lanes: int
    columns: int
    registers: int


_UNITS = {
    AccessShape.S32X32B: _Unit(lanes=32, columns=1, registers=1),
    AccessShape.S16X64B: _Unit(lanes=16, columns=2, registers=1),
    AccessShape.S16X128B: _Unit(lanes=16, columns=4, registers=2),
    AccessShape.S16X256B: _Unit(lanes=16, columns=8, registers=4),
    AccessShape.S16X32BX2: _Unit(lanes=16, columns=1, registers=1),
}
_SPLIT_SHAPE = AccessShape.S16X32BX2
_REPEATS = (1, 2, 4, 8, 16, 32, 64, 128)
_MOST_REGISTERS = 128
_SPLITS = range(-(1 << 31), 1 << 32)
_REDUCTIONS = (Reduction.MIN, Reduction.MAX)

_SHAPES = Names(AccessShape, "shape")
_TYPES = Names(RegisterType, "type")


def _to_shape(value: AccessShape | str) -> AccessShape:
    return _SHAPES(value)


def _to_type(value: RegisterType | str | Dtype) -> RegisterType:
    return _TYPES(dtype_name(value))


def _register_count(form: Form) -> int:
    shape = form.get("shape", AccessShape)
    return (form.number("repeat") or 0) * _UNITS[shape].registers if shape else 0


def _extent(form: Form) -> TmemExtent:
    shape = form.get("shape", AccessShape)
    assert shape
    columns = _UNITS[shape].columns * (form.number("repeat") or 0)
    if form.shared.flag("packed"):
        columns *= 2
    # The split is added to the address, so only its low half counts columns.
    split = max(form.number("split") or 0, 0) % LANE_STEP
    return TmemExtent(_UNITS[shape].lanes, split + columns)


@attrs.frozen(kw_only=True)
class AnyAccess(Intrinsic):
    """The fields that the loads and the store of tensor memory share."""

    shape: AccessShape = attrs.field(
        converter=_to_shape, metadata=roles.qualifier("lanes and bits of one repeat", AccessShape)
    )
    repeat: int = attrs.field(metadata=roles.qualifier("times that the shape is repeated along the lanes", _REPEATS))
    split: int | None = attrs.field(
        default=None, metadata=roles.qualifier("columns from the first half of 16x32bx2 to the second", (None, 128))
    )

    @property
    def register_count(self) -> int:
        """The 32-bit registers of each thread."""
        assert self._draft.form
        return _register_count(self._draft.form)

    @property
    def extent(self) -> TmemExtent:
        """The tensor memory that one warp touches. With a `split` it spans both halves."""
        assert self._draft.form
        return _extent(self._draft.form)


class _AccessFamily(Family):
    """The rules that the loads and the store of tensor memory share."""

    needs: ClassVar[Sequence[Feature]] = (targets.TCGEN05,)
    # Those of the vector type in MLIR.
    other_traits = ("length", "element")
    # The fields that hold the registers and the address.
    registers: ClassVar[str] = "dst"
    address: ClassVar[str] = "src"
    shapes: ClassVar[Sequence[AccessShape]] = tuple(AccessShape)
    repeats: ClassVar[Sequence[int]] = _REPEATS

    def settle(self, fields: Fields) -> Iterator[Finding]:
        registers = fields[self.registers]
        if not isinstance(registers, tuple) or not self.operands[self.registers].is_result:
            return
        written = (*registers, fields.get("result"))
        if len(set(written)) < len(written):
            twice = next(name for name in written if written.count(name) > 1)
            yield OPERAND_FITS.error(f"the load writes {quote(twice)} twice", "Give each result a name of its own.")
        if "_" in written:
            yield OPERAND_FITS.error("the load cannot discard a result with _", "Give each result a name of its own.")

    def derived(self, form: Form) -> Traits:
        return {"split?": form.number("split") is not None}

    def faults(self, form: Form) -> Iterator[Finding]:
        if faults := list(self._shape_faults(form)):
            yield from faults
        elif form.get("shape", AccessShape) and (columns := _extent(form).columns) > MOST_COLUMNS:
            yield RANGE.error(f"with split {form.number('split')} it spans {columns} columns, more than any target has")

    def _shape_faults(self, form: Form) -> Iterator[Finding]:
        shape, repeat, split = form.get("shape", AccessShape), form.number("repeat"), form.number("split")
        if not shape or repeat is None:
            return
        if shape not in self.shapes:
            yield ACCESS_SHAPE.error(f"shape is {shape}, must be {one_of(self.shapes)} for {self.name}")
        repeats = [times for times in self.repeats if times * _UNITS[shape].registers <= _MOST_REGISTERS]
        if repeat not in repeats:
            yield ACCESS_SHAPE.error(f"repeat is {quote(repeat)}, must be {one_of(repeats)} for shape {shape}")
        elif (given := form.length(self.registers)) not in (None, _register_count(form)):
            wanted = f"{_register_count(form)} for {shape} with repeat {repeat}"
            yield ACCESS_SHAPE.error(f"{self.registers} has {count(given or 0, 'register')}, must have {wanted}")
        if split is None:
            if shape is _SPLIT_SHAPE:
                yield ACCESS_SHAPE.error(
                    f"shape {shape} needs a split", f"{_extent(form).columns} makes the halves adjacent."
                )
        elif shape is not _SPLIT_SHAPE:
            yield ACCESS_SHAPE.error(f"shape {shape} takes no split", f"Only {_SPLIT_SHAPE} has two halves.")
        elif split not in _SPLITS:
            yield ACCESS_SHAPE.error(f"split is {quote(split)}, which does not fit 32 bits")

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        extent = self.tmem_extents(form, {}).get(self.address)
        found = [read_warp_address(known, target, extent) for known in values.get(self.address, ())]
        return {self.address: found} if found else {}

    def tmem_extents(self, form: Form, readings: Readings) -> Mapping[str, TmemExtent]:
        return {self.address: _extent(form)} if form.get("shape", AccessShape) and not any(self.faults(form)) else {}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        split = None if form.has("split") else 8
        return {ACCESS_SHAPE.name: [{"repeat": 3}, {"repeat": 256}, {"split": split}]}


# Their spellings.

_SHAPE = each("shape", ".{}", AccessShape)
_PTX_SHAPE = ".sync.aligned", _SHAPE, Numbers(".x{repeat}")
_SPLIT_SLOT = PtxSlot("split", optional=True)
_DST_SLOT = PtxSlot("dst", OperandShape.VECTOR, length=_register_count)

_SPLIT_PARAM = Param("split", "i64", Passed.IMMEDIATE)
_SHAPE_PROPERTY = mlir.named("shape", "shape", "tcgen05_ldst_shape<shape_{}>", AccessShape)


def _intrinsics(
    name: str, params: tuple[Param, ...], results: tuple[Param, ...] = (), last: Sequence[TraitText] = ()
) -> tuple[Llvm, ...]:
    """Two rows of an LLVM table: the shapes without a split, and the one shape with a split argument."""
    shapes = {False: [shape for shape in AccessShape if shape is not _SPLIT_SHAPE], True: [_SPLIT_SHAPE]}
    return tuple(
        Llvm(
            (name, each("shape", ".{}", shapes[has_split]), each("repeat", ".x{}", _REPEATS), *last),
            params,
            {"split?": has_split},
            results=results,
        )
        for has_split in shapes
    )


def _vector_in(version: int, element: str = "i32") -> Callable[[Form], str]:
    """Gives the LLVM type of a form's registers. LLVM 22 has a scalar in place of a vector of one."""

    def vector(form: Form) -> str:
        length = _register_count(form)
        return element if length == 1 and version == 22 else f"<{length} x {element}>"

    return vector


def _repeat_of_vector(form: Form) -> Traits:
    """The repeat of an MLIR op, which has no attribute for it: it follows from the length of the vector."""
    shape, length = form.get("shape", AccessShape), form.number("length")
    if not shape or length is None:
        raise unreadable("the op gives no type for its registers", "Paste it up to its end, such as : vector<4xi32>.")
    repeat, rest = divmod(length, _UNITS[shape].registers)
    if rest:
        raise unreadable(f"the vector has length {length}, must be a multiple of {_UNITS[shape].registers} for {shape}")
    return {"repeat": repeat}


_LOADED = roles.vector("registers that receive the data", 32, is_result=True)
_SOURCE = roles.tmem_address("source, in tensor memory")
_PACKED = roles.switch("a register holds the low 16 bits of two columns")


@attrs.frozen(kw_only=True)
class TmemLoad(AnyAccess):
    """tcgen05.ld, from tensor memory to registers. `dst` is a sequence of registers, or the name of a vector.

    >>> from gpudesc.intrinsics import TmemLoad
    >>> print(TmemLoad(dst="%v", src="%d", shape="32x32b", repeat=2).to_ptx())
    tcgen05.ld.sync.aligned.32x32b.x2.b32 {%v_0, %v_1}, [%d];
    """

    dst: Operands = attrs.field(metadata=_LOADED)
    src: Operand = attrs.field(eq=comparable, metadata=_SOURCE)
    packed: bool = attrs.field(default=False, metadata=_PACKED)


@family_of(TmemLoad)
class _TmemLoadFamily(_AccessFamily):
    name = "tcgen05.ld"
    effects = (Reads("src", Memory.TENSOR, Lanes.ONE_WARP), Enqueues(Queue.TMEM_LOADS))
    ptx = Ptx(
        "tcgen05.ld", (*_PTX_SHAPE, flag("packed", ".pack::16b"), ".b32"), (_DST_SLOT, bracketed("src"), _SPLIT_SLOT)
    )
    llvm: ClassVar = {
        version: _intrinsics(
            "tcgen05.ld",
            (Param("src", TENSOR), _SPLIT_PARAM, llvm.boolean("packed")),
            (Param("dst", _vector_in(version)),),
        )
        for version in llvm.VERSIONS
    }
    mlir = mlir.in_every_version(
        Mlir(
            ("tcgen05.ld",),
            mlir.positional("src split"),
            (mlir.unit("packed", "pack"), _SHAPE_PROPERTY),
            results=("dst",),
            typed=("dst",),
            from_types=lambda types: mlir.vector_traits(types.get("dst")),
            combined=_repeat_of_vector,
        )
    )


@attrs.frozen(kw_only=True)
class TmemLoadReduce(AnyAccess):
    """tcgen05.ld.red: a load that also gives each thread the least or the greatest of its values, in `result`.

    >>> from gpudesc.intrinsics import TmemLoadReduce
    >>> load = TmemLoadReduce(dst="%v", result="%top", src="%d", shape="32x32b", repeat=2, reduction="max", type="f32")
    >>> print(load.to_ptx())
    tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32 {%v_0, %v_1}, %top, [%d];
    """

    dst: Operands = attrs.field(metadata=_LOADED)
    result: str = attrs.field(metadata=roles.result("register that receives the reduction", 32))
    src: Operand = attrs.field(eq=comparable, metadata=_SOURCE)
    reduction: Reduction = attrs.field(converter=to_reduction, metadata=roles.qualifier("min or max", _REDUCTIONS))
    type: RegisterType = attrs.field(converter=_to_type, metadata=roles.qualifier("type of the values", RegisterType))
    abs: bool = attrs.field(default=False, metadata=roles.switch("compare absolute values"))
    nan: bool = attrs.field(default=False, metadata=roles.switch("give NaN if any value is NaN"))


def _reducing_intrinsics(type: RegisterType, element: str, *flags: Param) -> tuple[Llvm, ...]:
    params = Param("src", TENSOR), _SPLIT_PARAM, llvm.choice("reduction", _REDUCTIONS), *flags
    results = Param("dst", _vector_in(24, element)), Param("result", element)
    last = TraitText("type", {type: ".f32" if type is RegisterType.F32 else ".i32"})
    rows = _intrinsics("tcgen05.ld.red", params, results, [last])
    return tuple(attrs.evolve(row, when={"type": type, **row.when}) for row in rows)


def _reducing_traits(form: Form) -> Traits:
    is_float = form.get("element", str) == "f32"
    return {**_repeat_of_vector(form), "type": RegisterType.F32 if is_float else RegisterType.U32}


@family_of(TmemLoadReduce)
class _TmemLoadReduceFamily(_AccessFamily):
    name = "tcgen05.ld.red"
    needs = (targets.TCGEN05, targets.TMEM_LOAD_REDUCE)
    effects = (Reads("src", Memory.TENSOR, Lanes.ONE_WARP), Enqueues(Queue.TMEM_LOADS))
    shapes = (AccessShape.S32X32B, _SPLIT_SHAPE)
    repeats = _REPEATS[1:]
    ptx = Ptx(
        "tcgen05.ld.red",
        (
            *_PTX_SHAPE,
            each("reduction", ".{}", _REDUCTIONS),
            flag("abs", ".abs"),
            flag("nan", ".NaN"),
            each("type", ".{}", RegisterType),
        ),
        (_DST_SLOT, PtxSlot("result", may_be_braced=True), bracketed("src"), _SPLIT_SLOT),
    )
    # LLVM's integers are compared as unsigned, so it has no form for s32.
    llvm: ClassVar = {
        22: (),
        24: (
            *_reducing_intrinsics(RegisterType.F32, "float", llvm.boolean("abs"), llvm.boolean("nan")),
            *_reducing_intrinsics(RegisterType.U32, "i32"),
        ),
    }
    mlir: ClassVar = {
        24: (
            Mlir(
                ("tcgen05.ld.red",),
                mlir.positional("src split"),
                (
                    mlir.unit("abs", "abs"),
                    mlir.unit("nan", "nan"),
                    mlir.named("reduction", "op", "reduction_kind<{}>", _REDUCTIONS),
                    _SHAPE_PROPERTY,
                ),
                results=("dst", "result"),
                typed=("dst", "result"),
                from_types=lambda types: mlir.vector_traits(types.get("dst")),
                combined=_reducing_traits,
            ),
        )
    }

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        if (reduction := form.get("reduction", Reduction)) and reduction not in _REDUCTIONS:
            yield REDUCTION.error(f"reduction is {reduction}, must be {one_of(_REDUCTIONS)}")
        type, flags = form.get("type", RegisterType), [name for name in ("abs", "nan") if form.flag(name)]
        if flags and type not in (RegisterType.F32, None):
            yield REDUCTION.error(f"type is {type}, must be f32 with {one_of(flags, 'and')}")

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        return {
            ACCESS_SHAPE.name: [*super().mistakes(form)[ACCESS_SHAPE.name], {"repeat": 1}],
            REDUCTION.name: [{"reduction": Reduction.ADD}, {"type": RegisterType.U32, "abs": True}],
        }


@attrs.frozen(kw_only=True)
class TmemStore(AnyAccess):
    """tcgen05.st, from registers to tensor memory. `src` is a sequence of operands, or the name of a vector.

    >>> from gpudesc.intrinsics import TmemStore
    >>> print(TmemStore(dst="%d", src=["%x", "%y"], shape="32x32b", repeat=2).to_ptx())
    tcgen05.st.sync.aligned.32x32b.x2.b32 [%d], {%x, %y};
    """

    dst: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("destination, in tensor memory"))
    src: Operands = attrs.field(metadata=roles.vector("registers that hold the data", 32))
    packed: bool = attrs.field(default=False, metadata=_PACKED)


@family_of(TmemStore)
class _TmemStoreFamily(_AccessFamily):
    name = "tcgen05.st"
    effects = (Writes("dst", Memory.TENSOR, Lanes.ONE_WARP), Enqueues(Queue.TMEM_STORES))
    registers, address = "src", "dst"
    ptx = Ptx(
        "tcgen05.st",
        (*_PTX_SHAPE, flag("packed", ".unpack::16b"), ".b32"),
        (
            bracketed("dst"),
            _SPLIT_SLOT,
            PtxSlot("src", OperandShape.VECTOR, length=_register_count, needs_register=True),
        ),
    )
    llvm: ClassVar = {
        version: _intrinsics(
            "tcgen05.st",
            (Param("dst", TENSOR), _SPLIT_PARAM, Param("src", _vector_in(version)), llvm.boolean("packed")),
        )
        for version in llvm.VERSIONS
    }
    mlir = mlir.in_every_version(
        Mlir(
            ("tcgen05.st",),
            mlir.positional("dst src split"),
            (_SHAPE_PROPERTY, mlir.unit("packed", "unpack")),
            typed=("src",),
            from_types=lambda types: mlir.vector_traits(types.get("src")),
            combined=_repeat_of_vector,
        )
    )
