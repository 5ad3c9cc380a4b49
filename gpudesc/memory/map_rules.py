"""What the driver's three encode calls demand of their arguments. An enum that is None is unknown, and passes."""

from collections.abc import Iterator
from math import prod
from typing import Any

from gpudesc.descriptors.matrix import WGMMA_SWIZZLES
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, Rule, rule
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory.map_enums import ENUM, PACKED, PADDED, DataType, Interleave, OobFill, WideMode
from gpudesc.phrases import count, one_of, quote
from gpudesc.swizzles import ATOMS
from gpudesc.targets import BLACKWELL_TENSOR_MAPS, Target

RANK = rule(
    "tensormap.rank", "cuda.h", "The rank is 1 to 5, at least 3 for im2col or interleave, and each array matches it"
)
ADDRESS = rule("tensormap.address", "cuda.h", "The tensor's address is aligned, and not null")
DIM = rule(
    "tensormap.dim", "cuda.h", "Each dimension is 1 to 2^32 (2^31 by cuda.h 13.5), and packed types fill whole groups"
)
STRIDE = rule("tensormap.stride", "cuda.h", "Each stride is below 2^40 and a multiple of 16 bytes, or of 32")
BOX = rule("tensormap.box", "cuda.h", "Box sizes are 1 to 256, and the inner one is a multiple of 16 bytes")
ELEMENT_STRIDE = rule(
    "tensormap.element-stride", "cuda.h", "Element strides are 1 to 8, and the first is 1 without interleave"
)
SWIZZLE = rule("tensormap.swizzle", "cuda.h", "The swizzle suits the inner box, the type, the interleave and the call")
TYPE = rule("tensormap.type", "cuda.h", "The type suits the interleave and the out-of-bounds fill")
IM2COL = rule(
    "tensormap.im2col", "cuda.h; PTX ISA 5.5.6", "Corners, channels and pixels are in range, and the box has an area"
)
TARGET = rule("tensormap.target", "cuda.h; PTX ISA 9.7.10.29", "The target has the call, type and swizzle")

_NO_FIRST_STRIDE = "Dimension 0 has no stride: its elements are contiguous. For NumPy's order use --numpy-order."
_WIDE_SWIZZLES = (Swizzle.B64, Swizzle.B128, Swizzle.B128_ATOM32)
_PADDED_SWIZZLES = (Swizzle.NONE, Swizzle.B128, Swizzle.B128_ATOM32)
_HOPPER_SWIZZLES = (*WGMMA_SWIZZLES.values(), None)


def shared_bits(kind: DataType) -> int:
    """The room that an element takes in shared memory."""
    return 8 if kind in PADDED else kind.bits


def span_of(swizzle: Swizzle) -> int:
    return ATOMS.get(swizzle, ATOMS[Swizzle.B128]).width


def inner_box(m: Any) -> tuple[str, int]:
    return ("box[0]", m.box[0]) if hasattr(m, "box") else ("channels_per_pixel", m.channels_per_pixel)


def corner_limit(m: Any) -> int:
    """A corner lies from minus this to just below it."""
    return 1 << 15 if hasattr(m, "mode") else {3: 1 << 15, 4: 128}.get(len(m.dims), 16)


def corners(m: Any) -> list[tuple[int, ...]]:
    """The lower and the upper corner; a wide map has each for W alone."""
    return [(corner,) if hasattr(m, "mode") else corner for corner in (m.lower_corner, m.upper_corner)]


def array_length(name: str, rank: int) -> int:
    return max(rank - {"strides": 1, "lower_corner": 2, "upper_corner": 2}.get(name, 0), 0)


def _outside(rule: Rule, name: str, value: int, low: int, high: int, hint: str = "") -> Iterator[Finding]:
    if not low <= value <= high:
        yield rule.error(
            f"{name} is {quote(value)}, must be {low} to {high}",
            hint or f"The nearest is {min(max(value, low), high)}.",
        )


def findings_of(m: Any, target: Target | None = None) -> Iterator[Finding]:
    yield from _shapes(m)
    yield from _address(m)
    yield from _dims(m)
    # With too many or too few strides, nobody knows which belongs to which dimension.
    yield from _strides(m) if len(m.strides) == len(m.dims) - 1 else ()
    yield from _box(m, target) if hasattr(m, "box") else _im2col(m)
    for index, step in enumerate(m.element_strides):
        yield from _outside(ELEMENT_STRIDE, f"element_strides[{index}]", step, 1, 8)
    if m.interleave is Interleave.NONE and any(1 < step <= 8 for step in m.element_strides[:1]):
        yield ELEMENT_STRIDE.warning("element_strides[0] should be 1 without interleave: the driver ignores it")
    yield from _swizzle(m)
    if m.type is DataType.B6X16_P32 and m.interleave not in (Interleave.NONE, None):
        yield TYPE.error(f"type {m.type} cannot be interleaved")
    if m.oob_fill is OobFill.NAN and m.type and "f" not in m.type:
        yield TYPE.error(f"NaN fill needs a floating-point type, not {m.type}", "Use oob_fill none, which fills zeros.")
    if (
        target
        and target not in BLACKWELL_TENSOR_MAPS
        and (hasattr(m, "mode") or m.type in PACKED or m.swizzle not in _HOPPER_SWIZZLES)
    ):
        yield TARGET.error(BLACKWELL_TENSOR_MAPS.lacking(target))


def _shapes(m: Any) -> Iterator[Finding]:
    rank, tiled = len(m.dims), hasattr(m, "box")
    least = 1 if tiled and m.interleave in (Interleave.NONE, None) else 3
    hint = "Merge dimensions that are contiguous." if rank > 5 else "Add dimensions of size 1."
    yield from _outside(RANK, "the rank", rank, least, 5, hint)
    for name in m._arrays:
        if len(values := getattr(m, name)) != array_length(name, rank):
            why = _NO_FIRST_STRIDE if name == "strides" else None
            yield RANK.error(
                f"{name} has {count(len(values), 'entry', 'entries')}, must have {array_length(name, rank)}", why
            )


def alignment_of(m: Any) -> tuple[int, str]:
    if m.interleave is Interleave.B32 or m.type in PADDED:
        return 32, " with 32B interleave" if m.interleave is Interleave.B32 else f" for type {m.type}"
    return 16, ""


def _address(m: Any) -> Iterator[Finding]:
    alignment, why = alignment_of(m)
    if m.address == 0:
        yield ADDRESS.warning("the address is null", "An empty tensor often has one: skip the launch for it.")
    elif m.address is not None and not 0 < m.address < 1 << 64:
        yield ADDRESS.error(f"the address is {quote(m.address)}, which is no 64-bit pointer")
    elif m.address and m.address % alignment:
        hint = f"A sliced view can start anywhere. Copy it, or map from {m.address & -alignment:#x}."
        yield ADDRESS.error(f"the address is {m.address:#x}, must be a multiple of {alignment}{why}", hint)


def _dims(m: Any) -> Iterator[Finding]:
    for index, size in enumerate(m.dims):
        hint = "The tensor is empty: skip the launch, or pass 1." if not size else ""
        hint = "This looks like a negative number." if size >> 63 or size < 0 else hint
        yield from _outside(DIM, f"dimension {index} (dims[{index}])", size, 1, 1 << 32, hint)
        if 1 << 31 < size <= 1 << 32:
            message = f"dimension {index} (dims[{index}]) is {size}; cuda.h 13.5 allows 2^31, and older ones 2^32"
            yield DIM.warning(message, "Split it into two dimensions.")
    multiple = 128 if m.type in PADDED else 2 if m.type is DataType.B4X16 else 1
    if m.dims and m.dims[0] % multiple:
        message = f"dimension 0 (dims[0]) is {quote(m.dims[0])}, must be a multiple of {multiple} for type {m.type}"
        yield DIM.error(message, f"Pad it to {quote(m.dims[0] + -m.dims[0] % multiple)}.")


def _strides(m: Any) -> Iterator[Finding]:
    alignment, why = alignment_of(m)
    for index, stride in enumerate(m.strides):
        name = f"the stride of dimension {index + 1} (strides[{index}])"
        stray = m.dims[index + 1 : index + 2] == (1,)
        anything = f"Dimension {index + 1} has size 1, so any multiple of {alignment} will do: use {alignment}."
        if not 0 <= stride < 1 << 40:
            # A negative 32-bit product, widened and scaled, has a long run of ones from bit 40 or below.
            wrapped = stride < 0 or ((stride >> 40) & (stride >> 40) + 1 == 0 and stride >> 48)
            cause = "It looks like a 32-bit overflow: compute strides in 64 bits." if wrapped else ""
            hint = (
                " ".join(filter(None, [cause, anything if stray else ""])) or f"The nearest is {(1 << 40) - alignment}."
            )
            yield STRIDE.error(f"{name} is {quote(stride)}, must be at least 0 and below 2^40", hint)
        elif stride % alignment:
            hint = anything if stray else f"Pad the pitch to {stride + -stride % alignment} bytes."
            yield STRIDE.error(f"{name} is {stride}, must be a multiple of {alignment}{why}", hint)
    if m.type and m.strides and len(m.dims) > 1 and m.dims[1] > 1 and m.interleave is Interleave.NONE:
        pitch, row = m.strides[0], m.dims[0] * m.type.bits // 8
        overlap = f"rows of {quote(row)} bytes lie only {quote(pitch)} bytes apart"
        if 0 < pitch < row and pitch == m.dims[0]:
            yield STRIDE.note(overlap, "If the strides count elements, multiply them by the element size.")
        elif 0 < pitch < row and pitch == m.dims[-1] * m.type.bits // 8:
            yield STRIDE.note(
                overlap, "If the dimensions are in NumPy's order, reverse them: the innermost comes first."
            )


def _inner_size(m: Any) -> Iterator[Finding]:
    name, size = inner_box(m)
    if m.type in PADDED and size != 128:
        yield BOX.error(f"{name} is {quote(size)}, must be 128 for type {m.type}")


def _box(m: Any, target: Target | None) -> Iterator[Finding]:
    for index, size in enumerate(m.box):
        yield from _outside(BOX, f"box[{index}]", size, 1, 256, "Use 256, and several copies." if size > 256 else "")
    if not (m.box and m.type):
        return
    yield from _inner_size(m)
    multiple = 128 // shared_bits(m.type)
    if m.interleave is Interleave.NONE and m.box[0] % multiple and m.type not in PADDED:
        message = (
            f"box[0] is {quote(m.box[0])}, must be a multiple of {multiple} so that a row is a multiple of 16 bytes"
        )
        yield BOX.error(
            message, f"The nearest is {min(256, max(multiple, (m.box[0] + multiple // 2) // multiple * multiple))}."
        )
    if all(0 < size <= 256 for size in m.box) and len(m.box) <= 5:
        moved = prod(-(-size // max(step, 1)) for size, step in zip(m.box, (1, *m.element_strides[1:]), strict=False))
        if (total := moved * shared_bits(m.type) // 8) > shared_memory(target):
            yield BOX.warning(f"the box takes {total} bytes, more than the {shared_memory(target)} of shared memory")


def _im2col(m: Any) -> Iterator[Finding]:
    wide, limit, (lowers, uppers) = hasattr(m, "mode"), corner_limit(m), corners(m)
    for name, corner in (("lower_corner", lowers), ("upper_corner", uppers)):
        for index, offset in enumerate(corner):
            yield from _outside(IM2COL, name if wide else f"{name}[{index}]", offset, -limit, limit - 1)
    for index, (size, lower, upper) in enumerate(zip(m.dims[1:-1], lowers, uppers, strict=False), 1):
        if size > 0 and size + upper - lower < 1:
            message = (
                f"the corners leave no pixel in dimension {index}: {quote(size)} +"
                f" {quote(upper)} - {quote(lower)} is below 1"
            )
            yield IM2COL.error(message, f"Raise the upper corner to {quote(1 + lower - size)}.")
    yield from _inner_size(m)
    sizes = {"channels_per_pixel": 256} | (
        {} if getattr(m, "mode", None) is WideMode.W128 else {"pixels_per_column": 1024}
    )
    for name, most in sizes.items():
        yield from _outside(IM2COL, name, getattr(m, name), 1 if getattr(m, name) else 0, most)
        if not getattr(m, name):
            yield IM2COL.warning(f"{name} is 0, so a copy moves nothing")
    if wide and m.interleave not in (Interleave.NONE, None):
        yield IM2COL.error("the wide modes cannot be interleaved")


def _swizzle(m: Any) -> Iterator[Finding]:
    if m.swizzle is Swizzle.B96:
        yield ENUM.error("the driver has no number for the 96B swizzle", "Only tensormap.replace can set it.")
    if m.swizzle in (Swizzle.B96, None):
        return
    if hasattr(m, "mode") and (m.type, m.swizzle) == (DataType.B6X16_P32, Swizzle.B64):
        message = f"cuda.h lists swizzle 64B for stores of {m.type}, although their rows exceed its span"
        yield SWIZZLE.warning(message, "128B works for loads and stores.")
        return
    if m.interleave is Interleave.B32 and m.swizzle is not Swizzle.B32:
        message = f"swizzle is {m.swizzle}, should be 32B with 32B interleave"
        yield SWIZZLE.warning(message, "cuda.h demands it, though driver 580 encodes such a map.")
    stores_too = (Swizzle.B128_ATOM64,) if m.type is DataType.B6X16_P32 else ()
    for applies, allowed, why in (
        (hasattr(m, "mode"), _WIDE_SWIZZLES, "for the wide modes"),
        (m.type in PADDED, _PADDED_SWIZZLES + stores_too, f"for type {m.type}"),
    ):
        if applies and m.swizzle not in allowed:
            yield SWIZZLE.error(f"swizzle is {m.swizzle}, must be {one_of(allowed)} {why}")
    if m.swizzle is not Swizzle.NONE and m.interleave is Interleave.NONE and m.type and getattr(m, "box", True):
        (name, size), span, bits = inner_box(m), span_of(m.swizzle), shared_bits(m.type)
        if size * bits > span * 8:
            message = (
                f"{name} is {quote(size)}, whose {quote(size * bits // 8)} bytes exceed the swizzle span of {span}"
            )
            yield SWIZZLE.error(message, f"Use at most {span * 8 // bits}, and several copies for a wider tile.")
