"""The rules about a map's bytes that go beyond its arguments: the allocation class, and stale or unknown bits."""

from collections.abc import Iterator

import gpudesc.memory.maps.limits as limits
from gpudesc.bits.field import ones
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, rule
from gpudesc.memory.map_enums import Interleave
from gpudesc.memory.maps.codec import DRIVER_VERSION, INTERLEAVE_BYTES, LARGE_ALLOCATION, TF32_BASES, Stored
from gpudesc.memory.maps.format import BYTES, CORNER_BITS, HALF_SIZE
from gpudesc.memory.maps.rules import MAP_TARGET, argument_findings
from gpudesc.phrases import bit_names
from gpudesc.targets import REPLACE_96B, Target

ALLOCATION = rule("tensormap.allocation", "cuda.h 13.5", "A map of the large allocation class spans at least 128 KiB")

_CLEAR_THE_BIT = "Clear the bit, unless 128 KiB are allocated from the address on."
# No producer was seen to set the bits above these.
_USED_BITS = {"address": 57, "version": 1}


def stored_findings(stored: Stored, target: Target | None = None) -> Iterator[Finding]:
    m = stored.arguments
    if not any(stored.data[:HALF_SIZE]):
        hint = "Look at it after the call that encodes it, and check that call's result."
        yield BYTES.warning("every field is 0, so the map was probably never encoded", hint)
    if m.swizzle is Swizzle.B96:
        # The driver cannot write this swizzle, so its rules say nothing about it.
        yield from argument_findings(m._replace(swizzle=None), target)
        if target and target not in REPLACE_96B:
            yield MAP_TARGET.error(REPLACE_96B.lacking(target))
    else:
        yield from argument_findings(m, target)
    if span := _overstated_span(stored):
        message = f"the allocation class is large (bit 85), but the tensor spans {span} bytes, less than 128 KiB"
        yield ALLOCATION.warning(message, _CLEAR_THE_BIT)
    yield from _leftovers(stored)
    if unknown := unknown_bits(stored):
        hint = "Check that these are a tensor map's bytes, from its start."
        yield BYTES.note(f"the meaning of {bit_names(unknown)} is unknown: no known producer sets any", hint)
    if may_be_wide(stored) and stored.rank > limits.IMAGE_RANKS[0]:
        yield BYTES.note("this is read as plain im2col; if the map is a wide one, its corners may be others")


def may_be_wide(stored: Stored) -> bool:
    """Whether this is an im2col map that suits the wide modes too, whose bytes are unknown."""
    m = stored.arguments
    return stored.is_im2col and m.swizzle in limits.WIDE_SWIZZLES and m.interleave is Interleave.NONE


def driver_findings(data: bytes) -> Iterator[Finding]:
    """Notes on the bytes that the driver writes for legal arguments. They are no more, since drivers differ."""
    if span := _overstated_span(Stored(data)):
        message = f"driver 580 gives this map the large allocation class (bit 85), although it spans only {span} bytes"
        yield ALLOCATION.note(message, _CLEAR_THE_BIT)


def _overstated_span(stored: Stored) -> int | None:
    """The bytes from the tensor's first to its last, if they are too few for its allocation class."""
    m = stored.arguments
    is_template = m.address == 0 and set(m.dims) == {1}
    if not stored.fields["large_allocation"] or not m.type or is_template:
        return None
    element_bits = 8 * INTERLEAVE_BYTES.get(m.interleave, 0) or m.type.bits
    span = (m.dims[0] * element_bits + 7) // 8
    span += sum((size - 1) * stride for size, stride in zip(m.dims[1:], m.strides, strict=True))
    return span if span < LARGE_ALLOCATION else None


def _leftovers(stored: Stored) -> Iterator[Finding]:
    fields, m = stored.fields, stored.arguments
    if fields["tf32"] and m.type and m.type not in TF32_BASES:
        hint = "tensormap.replace leaves it when it replaces tf32."
        yield BYTES.note(f"the tf32 flag (bit 80) is set beside type {m.type}, with unknown effect", hint)
    span, atom = fields["swizzle_span"], fields["swizzle_atom"]
    if atom != "16B" and span != "128B":
        hint = "tensormap.replace keeps the atom when it replaces the swizzle mode."
        yield BYTES.note(f"the swizzle atom is {atom} beside swizzle {m.swizzle}, with unknown effect", hint)
    if fields["swizzle_96b"] and span != "none":
        yield BYTES.note(f"the 96B flag (bit 86) is set beside swizzle {m.swizzle}, with unknown effect")
    for index, size in enumerate(m.dims):
        if size == limits.DIMS[-1]:
            yield BYTES.note(f"dims[{index}] reads as 2^32, which is also how tensormap.replace stores a size of 0")


def unknown_bits(stored: Stored) -> int:
    """The bits that are set here, and in no map that a driver or a compiler was seen to write."""
    mask = stored.layout.reserved.mask
    used_bits = dict(_USED_BITS)
    if stored.is_im2col and stored.rank in CORNER_BITS:
        corner_bits = CORNER_BITS[stored.rank] * limits.array_length("lower_corner", stored.rank)
        used_bits |= {"lower_corner": corner_bits, "upper_corner": corner_bits}
    for name, used in used_bits.items():
        field = stored.layout.fields[name]
        mask |= field.mask & ~field.deposit(ones(used))
    if stored.code("version") != DRIVER_VERSION:
        # Such a producer may leave the second half as it found it.
        mask &= ones(8 * HALF_SIZE)
    return stored.value & mask
