"""tcgen05.cp, from shared memory to tensor memory, and tcgen05.shift, within it."""

import enum
from collections.abc import Iterator, Mapping, Sequence

import attrs

from gpudesc import targets
from gpudesc.arguments import Names
from gpudesc.descriptors.reading import read
from gpudesc.findings import Finding, rule
from gpudesc.geometry.tmem import LANES, WARP_LANES, TmemExtent
from gpudesc.intrinsics.base import Intrinsic, family_of
from gpudesc.intrinsics.dialects.tables import llvm, mlir
from gpudesc.intrinsics.dialects.tables.llvm import TENSOR, Llvm, Param
from gpudesc.intrinsics.dialects.tables.mlir import Mlir, Property
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, TraitText, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, PtxSlot, bracketed
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.effects import Enqueues, Lanes, Memory, Queue, Reads, Writes
from gpudesc.intrinsics.model.family import Fields, OperandValues, Readings
from gpudesc.intrinsics.model.form import Form, Traits
from gpudesc.intrinsics.model.operands import Operand, comparable
from gpudesc.intrinsics.model.tmem_operands import read_address, read_warp_address
from gpudesc.intrinsics.tmem_common import GROUP_IN_LLVM, GROUP_IN_MLIR, GROUP_IN_PTX, CtaGroupFamily
from gpudesc.phrases import one_of
from gpudesc.targets import Target

COPY_MULTICAST = rule("tmem.copy-multicast", "9.7.18.9.2", "A tcgen05.cp has the multicast that its shape demands")


class CopyShape(enum.StrEnum):
    """The lanes, and the bits in each, that a tcgen05.cp reads.

    >>> from gpudesc.intrinsics import CopyShape
    >>> CopyShape("128x256b")
    <CopyShape.S128X256B: '128x256b'>
    """

    S128X256B = "128x256b"
    S128X128B = "128x128b"
    S64X128B = "64x128b"
    S32X128B = "32x128b"
    S4X256B = "4x256b"


class CopyMulticast(enum.StrEnum):
    """The warps whose lanes receive the same rows from a tcgen05.cp.

    >>> from gpudesc.intrinsics import CopyMulticast
    >>> CopyMulticast("warpx4")
    <CopyMulticast.WARPX4: 'warpx4'>
    """

    NONE = "none"
    WARPX2_02_13 = "warpx2::02_13"
    WARPX2_01_23 = "warpx2::01_23"
    WARPX4 = "warpx4"


class CopySource(enum.StrEnum):
    """The source format of a tcgen05.cp: plain, or padded 6- or 4-bit elements, which the copy widens to bytes.

    >>> from gpudesc.intrinsics import CopySource
    >>> CopySource("b4x16_p64")
    <CopySource.B4X16_P64: 'b4x16_p64'>
    """

    PLAIN = "plain"
    B6X16_P32 = "b6x16_p32"
    B4X16_P64 = "b4x16_p64"


_MULTICASTS_OF = {
    CopyShape.S128X256B: (CopyMulticast.NONE,),
    CopyShape.S128X128B: (CopyMulticast.NONE,),
    CopyShape.S64X128B: (CopyMulticast.WARPX2_02_13, CopyMulticast.WARPX2_01_23),
    CopyShape.S32X128B: (CopyMulticast.WARPX4,),
    CopyShape.S4X256B: (CopyMulticast.NONE,),
}
# A multicast fills every lane. The 4 lanes of the last shape are one for each warp.
_EXTENTS = {
    CopyShape.S128X256B: TmemExtent(LANES, 8),
    CopyShape.S128X128B: TmemExtent(LANES, 4),
    CopyShape.S64X128B: TmemExtent(LANES, 4),
    CopyShape.S32X128B: TmemExtent(LANES, 4),
    CopyShape.S4X256B: TmemExtent(4, 8),
}
_SHIFTED = TmemExtent(WARP_LANES, 8)

_SHAPES, _MULTICASTS = Names(CopyShape, "shape"), Names(CopyMulticast, "multicast")
_SOURCES = Names(CopySource, "source format")


def _to_shape(value: CopyShape | str) -> CopyShape:
    return _SHAPES(value)


def _to_multicast(value: CopyMulticast | str) -> CopyMulticast:
    return _MULTICASTS(value)


def _to_source(value: CopySource | str) -> CopySource:
    return _SOURCES(value)


@attrs.frozen(kw_only=True)
class TmemCopy(Intrinsic):
    """tcgen05.cp, from the shared memory that the descriptor `src` locates to the tensor memory at `dst`.

    >>> from gpudesc.intrinsics import TmemCopy
    >>> print(TmemCopy(dst="%scales", src="%desc", shape="32x128b", multicast="warpx4").to_ptx())
    tcgen05.cp.cta_group::1.32x128b.warpx4 [%scales], %desc;
    """

    dst: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("destination, in tensor memory"))
    src: Operand = attrs.field(eq=comparable, metadata=roles.descriptor("source: shared-memory descriptor", 64, "smem"))
    shape: CopyShape = attrs.field(converter=_to_shape, metadata=roles.qualifier("rows and bits to copy", CopyShape))
    multicast: CopyMulticast = attrs.field(
        default=CopyMulticast.NONE,
        converter=_to_multicast,
        metadata=roles.qualifier("warps that receive the same rows", CopyMulticast),
    )
    source_format: CopySource = attrs.field(
        default=CopySource.PLAIN, converter=_to_source, metadata=roles.qualifier("packing of the source", CopySource)
    )
    cta_group: int = attrs.field(default=1, metadata=roles.qualifier("CTAs whose tensor memory is written", (1, 2)))

    @property
    def extent(self) -> TmemExtent:
        """The tensor memory that it writes."""
        return _EXTENTS[self.shape]


_SHAPE = each("shape", ".{}", CopyShape)
_SOURCE = each("source_format", ".{}", CopySource, [CopySource.PLAIN])
_IR_WORDS: Mapping[object, str] = {multicast: multicast.replace("::", "_") for multicast in CopyMulticast}
_IR_MULTICAST = TraitText("multicast", {key: f"_{word}" for key, word in _IR_WORDS.items()} | {CopyMulticast.NONE: ""})


@family_of(TmemCopy)
class _TmemCopyFamily(CtaGroupFamily):
    name = "tcgen05.cp"
    listed_as = "tcgen05.cp"
    effects = (Reads("src", Memory.SHARED), Writes("dst", Memory.TENSOR), Enqueues(Queue.TCGEN05))
    ptx = Ptx(
        "tcgen05.cp",
        (
            GROUP_IN_PTX,
            _SHAPE,
            each("multicast", ".{}", CopyMulticast, [CopyMulticast.NONE]),
            flag("widens", ".b8x16"),
            _SOURCE,
        ),
        (bracketed("dst"), PtxSlot("src")),
        follows={"source_format": "b8x16"},
    )
    llvm = llvm.in_every_version(
        Llvm(
            ("tcgen05.cp", _SHAPE, _IR_MULTICAST, _SOURCE, GROUP_IN_LLVM),
            (Param("dst", TENSOR), Param("src", "i64")),
        )
    )
    mlir = mlir.in_every_version(
        Mlir(
            ("tcgen05.cp",),
            mlir.positional("dst src"),
            (
                mlir.named("shape", "shape", "tcgen05_cp_shape<shape_{}>", CopyShape),
                GROUP_IN_MLIR,
                Property("multicast", "multicast = #nvvm.tcgen05_cp_multicast<{}>", _IR_WORDS, "", CopyMulticast.NONE),
                mlir.named(
                    "source_format",
                    "srcFormat",
                    "tcgen05_cp_src_fmt<{}>",
                    CopySource,
                    short_name="source_format",
                    default=CopySource.PLAIN,
                ),
            ),
        )
    )

    def derived(self, form: Form) -> Traits:
        return {"widens": form.get("source_format", CopySource) is not CopySource.PLAIN}

    def faults(self, form: Form) -> Iterator[Finding]:
        yield from super().faults(form)
        shape, multicast = form.get("shape", CopyShape), form.get("multicast", CopyMulticast)
        if shape and multicast not in _MULTICASTS_OF[shape]:
            yield COPY_MULTICAST.error(
                f"multicast is {multicast}, must be {one_of(_MULTICASTS_OF[shape])} for shape {shape}"
            )

    def spelling_faults(self, form: Form, spelled: Form) -> Iterator[Finding]:
        if spelled.get("widens", bool) not in (None, form.flag("widens")):
            yield SIGNATURE.error(
                ".b8x16 and a source format go together", "Write .b8x16.b6x16_p32 or .b8x16.b4x16_p64."
            )

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        extent = self.tmem_extents(form, {}).get("dst")
        found = {
            "src": [read("smem", known, None, target) for known in values.get("src", ())],
            "dst": [read_address(known, target, extent) for known in values.get("dst", ())],
        }
        return {name: readings for name, readings in found.items() if readings}

    def tmem_extents(self, form: Form, readings: Readings) -> Mapping[str, TmemExtent]:
        shape = form.get("shape", CopyShape)
        return {"dst": _EXTENTS[shape]} if shape else {}

    def mistakes(self, form: Form) -> Mapping[str, Sequence[Fields]]:
        unicast: Fields = {"shape": CopyShape.S32X128B, "multicast": CopyMulticast.NONE}
        return {**super().mistakes(form), COPY_MULTICAST.name: [unicast]}


@attrs.frozen(kw_only=True)
class TmemShift(Intrinsic):
    """tcgen05.shift.down: moves 8 columns of tensor memory down by one row.

    >>> from gpudesc.intrinsics import TmemShift
    >>> print(TmemShift(address="%a").to_ptx())
    tcgen05.shift.cta_group::1.down [%a];
    """

    address: Operand = attrs.field(eq=comparable, metadata=roles.tmem_address("first of the rows, in tensor memory"))
    cta_group: int = attrs.field(default=1, metadata=roles.qualifier("CTAs whose tensor memory is shifted", (1, 2)))


@family_of(TmemShift)
class _TmemShiftFamily(CtaGroupFamily):
    name = "tcgen05.shift"
    needs = (targets.TCGEN05, targets.TMEM_SHIFT)
    effects = (
        Reads("address", Memory.TENSOR, Lanes.ONE_WARP),
        Writes("address", Memory.TENSOR, Lanes.ONE_WARP),
        Enqueues(Queue.TCGEN05),
    )
    ptx = Ptx("tcgen05.shift", (GROUP_IN_PTX, ".down"), (bracketed("address"),))
    llvm = llvm.in_every_version(Llvm(("tcgen05.shift.down", GROUP_IN_LLVM), (Param("address", TENSOR),)))
    mlir = mlir.in_every_version(Mlir(("tcgen05.shift",), mlir.positional("address"), (GROUP_IN_MLIR,)))

    def readings(self, form: Form, values: OperandValues, target: Target) -> Readings:
        found = [read_warp_address(known, target, _SHIFTED) for known in values.get("address", ())]
        return {"address": found} if found else {}

    def tmem_extents(self, form: Form, readings: Readings) -> Mapping[str, TmemExtent]:
        return {"address": _SHIFTED}
