"""Checks the descriptors of a tcgen05.mma against the instruction and against each other.

In a kernel each operand may have several values, and which of them occur together is not known. So a check of one
operand uses a field of another only if all of that operand's values agree on it.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.instruction_rules import BLOCK_SIZES, FP4_KINDS
from gpudesc.descriptors.reading import Reading, layout_of, read, with_findings
from gpudesc.enums import ElementType, Kind, Major
from gpudesc.findings import explain, rule
from gpudesc.geometry.mma_tmem import DATA_PATHS, MmaShape
from gpudesc.geometry.operand_rules import MatrixShape, operand_findings
from gpudesc.geometry.storage import SLICE_BYTES
from gpudesc.geometry.tmem import LANES, TmemExtent
from gpudesc.intrinsics.model.family import OperandValues, Readings
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.tmem_operands import ADDRESS_MASK, read_address, with_extent
from gpudesc.phrases import one_of
from gpudesc.targets import Target

LANE = rule(
    "mma.lane", "9.7.18.10.5", "A, D and the metadata start at tensor-memory lane 0, or all at 16 in half layouts"
)

explain(
    LANE,
    why="""An MMA's accumulator spans the lanes of all four warps, so its address names lane 0. That of a tcgen05.ld
        names the first lane of its warp. The usual cause is one address that serves both, or a column offset that was
        shifted into the upper 16 bits.""",
    example="""
          tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 256;
          ld.shared.b32 tmem, [tmem_slot];
        - add.s32 r0, tmem, 0x200000; // lane 32
        + add.s32 r0, tmem, 32; // column 32
          tcgen05.mma.cta_group::1.kind::f16 [r0], desc_a, desc_b, 0x08200010, 1; // M = N = 128
          tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 256;
    """,
    fix="Add only columns to the address that an MMA gets.",
    exceptions="""Two layouts fill only 16 of each warp's 32 lanes, and may also start at lane 16: M = 64 without `.ws`,
        and a sparse M = 128 on a pair of CTAs. D, A and the metadata must then take the same half.""",
)

_N_UNIT = 8
# CUTLASS keeps the scale id in the top of a scale address, and passes the address as it is.
_SCALE_ID_BITS = 0b11 << 30

T = TypeVar("T")


def agreed(readings: Sequence[Reading], name: str, kind: type[T]) -> T | None:
    """A field's value if every possible reading has the same, else None."""
    values = {reading.fields.get(name) for reading in readings}
    value = values.pop() if len(values) == 1 else None
    return value if isinstance(value, kind) else None


def major_of(transposed: bool | None) -> Major | None:
    if transposed is None:
        return None
    return Major.MN if transposed else Major.K


def idesc_qualifiers(form: Form) -> Qualifiers:
    """The qualifiers under which the instruction descriptor is read. An illegal one is left out: it has a finding."""
    given: dict[str, object] = {name: form.flag(name) for name in ("ws", "sparse", "a_in_tmem")}
    given |= {"ashift": form.shared.flag("ashift"), "lut_b": form.shared.has("lut_table")}
    kind, group, size = form.get("kind", Kind), form.number("cta_group"), form.shared.number("block_size")
    if form.flag("ws"):
        given["cta_group"] = 1
    elif group in (1, 2):
        given["cta_group"] = group
    if kind in BLOCK_SIZES and size in BLOCK_SIZES[kind]:
        given["block_size"] = size
    return given


def read_operands(form: Form, kind: Kind | None, values: OperandValues, target: Target) -> Readings:
    """The readings of all descriptors and tensor-memory addresses of an MMA."""
    qualifiers = idesc_qualifiers(form)
    idescs = [read("idesc", known, kind, target, qualifiers) for known in values.get("idesc", ())] if kind else []
    found: dict[str, Sequence[Reading]] = {}
    for name in ("b",) if form.flag("a_in_tmem") else ("a", "b"):
        found[name] = _matrices(name, values.get(name, ()), form, idescs, target)
    found["idesc"] = idescs
    rows = {"m": agreed(idescs, "m", int)}
    masks = values.get("zero_column_mask", ())
    found["zero_column_mask"] = [read("zero-column-mask", known, None, target, rows) for known in masks]
    found |= _addresses(form, kind, values, idescs, target)
    return {name: readings for name, readings in found.items() if readings}


def _matrices(
    name: str, values: Sequence[KnownBits], form: Form, idescs: Sequence[Reading], target: Target
) -> list[Reading]:
    """The readings of A or B in shared memory."""
    element, major = agreed(idescs, f"{name}_type", ElementType), major_of(agreed(idescs, f"transpose_{name}", bool))
    use = {
        "major": major,
        "element_bits": element and element.bits,
        "transposed": any(agreed(idescs, flag, bool) for flag in ("transpose_a", "transpose_b")),
        "lut_b": name == "b" and form.shared.has("lut_table"),
    }
    readings = [read("smem", known, None, target, use) for known in values]
    shape = matrix_shape(name, form, idescs)
    return [with_findings(reading, *operand_findings(reading, shape)) for reading in readings] if shape else readings


def matrix_shape(name: str, form: Form, idescs: Sequence[Reading]) -> MatrixShape | None:
    """What each CTA holds of A or B in shared memory, at the least M or N that is possible."""
    element, major = agreed(idescs, f"{name}_type", ElementType), major_of(agreed(idescs, f"transpose_{name}", bool))
    k, extent = agreed(idescs, "k", int), _least(idescs, "m" if name == "a" else "n")
    is_elsewhere = form.flag("a_in_tmem") if name == "a" else form.shared.has("lut_table")
    if not (element and major and k and extent) or is_elsewhere:
        return None
    dense_k = k // 2 if form.flag("sparse") else k
    # Narrow types are padded to a byte, except under the 4-bit kinds and at a larger K.
    is_padded = form.get("kind", Kind) not in FP4_KINDS and dense_k == SLICE_BYTES
    bits = max(element.bits, 8) if is_padded else element.bits
    # Each CTA of a pair holds half of the rows, and a sparse A half of its elements.
    own_extent = extent // 2 if form.number("cta_group") == 2 else extent
    return MatrixShape(major, own_extent, dense_k if name == "a" else k, bits, element.bits)


def _least(idescs: Sequence[Reading], dimension: str) -> int:
    """The least that M or N can be; 0 if it may be anything."""
    return min((reading.fields[dimension] or 0 for reading in idescs), default=0)


def _shapes(form: Form, kind: Kind, idesc: Reading | None) -> Iterator[tuple[MmaShape, int, int]]:
    """For each M that is possible: the smallest shape that the known bits allow, with the least scale ids."""
    fields = idesc.fields if idesc else {}
    # An unknown bit counts as 0, which gives the least that N and the ids can be.
    least = _least_codes(idesc) if idesc else {}
    element, group, ws = fields.get("a_type"), idesc_qualifiers(form).get("cta_group"), form.flag("ws")
    for cta_group, is_ws, m in DATA_PATHS:
        if is_ws == ws and group in (cta_group, None) and fields.get("m") in (m, None):
            shape = MmaShape(
                kind=kind,
                cta_group=cta_group,
                ws=ws,
                sparse=form.flag("sparse"),
                m=m,
                n=max(least.get("n", 0), 1) * _N_UNIT,
                k=fields.get("k") or 0,
                a_bits=element.bits if element else 0,
                block_size=16 if form.shared.number("block_size") == 16 else 32,
                a_scale_lanes=fields.get("a_scale_lanes") or LANES,
                sparsity_version=fields.get("sparsity_version") or 0,
            )
            yield shape, least.get("a_scale_id", 0), least.get("b_scale_id", 0)


def shape_of(form: Form, idesc: Reading) -> MmaShape:
    """For a legal descriptor that is wholly known."""
    assert idesc.kind
    shape, _, _ = next(_shapes(form, idesc.kind, idesc))
    return shape


def _least_codes(reading: Reading) -> dict[str, int]:
    return {name: field.extract(reading.value) for name, field in layout_of(reading).fields.items()}


@functools.lru_cache(maxsize=256)
def least_extents(form: Form, kind: Kind | None, idescs: tuple[Reading, ...]) -> Mapping[str, TmemExtent]:
    """The least tensor memory that each operand takes over all possible descriptors. Illegal ones count as unknown."""
    if not kind:
        return {}
    possible: dict[str, list[TmemExtent]] = {name: [] for name in ("d", "a", "metadata", "scale_a", "scale_b")}
    for idesc in [reading if reading.legal else None for reading in idescs] or [None]:
        for shape, a_id, b_id in _shapes(form, kind, idesc):
            extents = shape.d, shape.a, shape.metadata, shape.scale_a(a_id), shape.scale_b(b_id)
            for found, extent in zip(possible.values(), extents, strict=True):
                found.append(extent)
    return {
        name: TmemExtent(min(extent.lanes for extent in found), min(extent.columns for extent in found))
        for name, found in possible.items()
        if found
    }


def first_lanes(form: Form, m: int | None) -> tuple[int, ...]:
    """The lanes at which D, A and the metadata may start. A layout that fills 16 of each 32 may take either half."""
    one_cta_half = m == 64 and not form.flag("ws")
    two_ctas_half = m == 128 and form.flag("sparse") and idesc_qualifiers(form).get("cta_group") != 1
    return (0, 16) if m is None or one_cta_half or two_ctas_half else (0,)


def _addresses(
    form: Form, kind: Kind | None, values: OperandValues, idescs: Sequence[Reading], target: Target
) -> Readings:
    found: dict[str, list[Reading]] = {}
    lanes = first_lanes(form, agreed(idescs, "m", int))
    for name in ("d", "metadata", "a") if form.flag("a_in_tmem") else ("d", "metadata"):
        addresses = [_unless_descriptor(known) for known in values.get(name, ())]
        found[name] = [_on_lanes(read_address(known, target), lanes) for known in addresses]
        if len(found[name]) == 1 and (lane := found[name][0].fields["lane"]) in lanes:
            lanes = (lane,)
    for name in ("scale_a", "scale_b"):
        found[name] = [read_address(known.replace(_SCALE_ID_BITS, 0), target) for known in values.get(name, ())]
    found["lut_table"] = [read_address(known, target) for known in values.get("lut_table", ())]
    extents = least_extents(form, kind, tuple(idescs))
    return {name: [with_extent(reading, extents.get(name)) for reading in readings] for name, readings in found.items()}


def _unless_descriptor(known: KnownBits) -> KnownBits:
    """The value of an address, or an unknown one if it is a 64-bit descriptor. That mistake has its own finding."""
    return KnownBits(0, 0) if known.value > ADDRESS_MASK else known


def _on_lanes(reading: Reading, lanes: tuple[int, ...]) -> Reading:
    lane = reading.fields["lane"]
    if not reading.legal or lane is None or lane in lanes:
        return reading
    return with_findings(reading, LANE.error(f"lane is {lane}, must be {one_of(lanes)} here"))
