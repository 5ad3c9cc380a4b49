"""What the driver's three encode calls demand of their arguments. An enum that is None is unknown, and passes.

Every constructor runs all of this, so a message is only built once its rule is broken.
"""

from collections.abc import Iterator
from math import prod

import gpudesc.memory.maps.limits as limits
from gpudesc.enums import Swizzle
from gpudesc.findings import Finding, Rule, explain, rule
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory.map_enums import ENUM, FLOATING, PACKED, PADDED, DataType, Interleave, OobFill, WideMode
from gpudesc.memory.maps.arguments import Im2col, Im2colWide, MapArguments, Tiled, corners, inner_size
from gpudesc.phrases import count, one_of, quote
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
MAP_SWIZZLE = rule(
    "tensormap.swizzle", "cuda.h", "The swizzle suits the inner box, the type, the interleave and the call"
)
MAP_TYPE = rule("tensormap.type", "cuda.h", "The type suits the interleave and the out-of-bounds fill")
MAP_IM2COL = rule(
    "tensormap.im2col", "cuda.h; PTX ISA 5.5.6", "Corners, channels and pixels are in range, and the box has an area"
)
MAP_TARGET = rule("tensormap.target", "cuda.h; PTX ISA 9.7.10.29", "The target has the call, type and swizzle")

explain(
    RANK,
    why="""A map of rank n has n dimensions and n box sizes, but only n - 1 strides: the innermost dimension is
        contiguous and has none. The driver takes bare arrays, so a spare first stride shifts all the others.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4096,1024 --strides 2,8192 --box 64,128
        + gpudesc tensormap --type bf16 --dims 4096,1024 --strides 8192 --box 64,128
    """,
    fix="""List the dimensions with the innermost first, and leave out its stride. For more than five dimensions, merge
        some that are contiguous.""",
)
explain(
    ADDRESS,
    why="""The driver refuses a tensor that does not start on 16 bytes. An allocation always does, so this shows only
        when the kernel is given a view such as `x[:, 1:]`.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4096,1024 --box 64,128 --address 0x7f0000000002
        + gpudesc tensormap --type bf16 --dims 4096,1024 --box 64,128 --address 0x7f0000000000
    """,
    fix="""Copy the view into a tensor of its own. A map of the whole tensor does not help by itself, since a box must
        start on 16 bytes too.""",
    exceptions="The 32B interleave and the padded 4- and 6-bit types need 32 bytes. A null address gives a warning.",
)
explain(
    DIM,
    why="""The driver refuses a dimension of size 0, and says only CUDA_ERROR_INVALID_VALUE. That is usually an empty
        batch, or an expert that got no tokens. A huge size is usually a negative number.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4096,0 --box 64,128
        + gpudesc tensormap --type bf16 --dims 4096,1 --box 64,128
    """,
    fix="Skip the launch for an empty tensor, or encode a size of 1 and issue no copy.",
    exceptions="""A size above 2^31 and up to 2^32 gives a warning, because versions of cuda.h differ on it. A box may
        be larger than its tensor.""",
)
explain(
    STRIDE,
    why="""TMA needs every row of the tensor to start on 16 bytes. So a contiguous bf16 matrix needs a multiple of 8
        columns, and a kernel that works for K = 4096 fails for K = 4100. The driver counts strides in bytes, and
        PyTorch in elements.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4100,1024 --strides 8200 --box 64,128
        + gpudesc tensormap --type bf16 --dims 4100,1024 --strides 8208 --box 64,128
    """,
    fix="Allocate the tensor with padded rows, and give that pitch as the stride. The dimension keeps its true size.",
    exceptions="""The 32B interleave and the padded 4- and 6-bit types need 32 bytes. Rows may overlap; a stride that
        looks like a count of elements gives a note.""",
)
explain(
    BOX,
    why="""The box is what one copy moves. The driver refuses one with more than 256 elements in any dimension, or whose
        rows are no multiple of 16 bytes. Box sizes count elements, with the innermost dimension first.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4096,1024 --box 64,512
        + gpudesc tensormap --type bf16 --dims 4096,1024 --box 64,256
    """,
    fix="Load a larger tile with several copies, and expect the sum of their bytes. Round a short row up to 16 bytes.",
    exceptions="""The padded 4- and 6-bit types need rows of exactly 128 elements. A box that is larger than shared
        memory gives a warning.""",
)
explain(
    MAP_SWIZZLE,
    why="""A swizzle permutes the chunks within a span of 32, 64 or 128 bytes, and the driver refuses a box whose rows
        are wider than that. So with the 128B swizzle one copy brings at most 64 elements of bf16 along the innermost
        dimension.""",
    example="""
        - gpudesc tensormap --type bf16 --dims 4096,1024 --box 128,128 --swizzle 128B
        + gpudesc tensormap --type bf16 --dims 4096,1024 --box 64,128 --swizzle 128B
    """,
    fix="""Make the box as wide as the swizzle, and load a wider tile as several boxes, one after another in shared
        memory. `gpudesc tile` gives the box for a tile.""",
    exceptions="""A narrower box is legal, but see tensormap.operand if an MMA reads it. The width of an interleaved map
        is not limited.""",
)

_NO_FIRST_STRIDE = "Dimension 0 has no stride: its elements are contiguous. For NumPy's order use --numpy-order."
_INTERLEAVED = (Interleave.B16, Interleave.B32)
# A negative number that was cast to 64 unsigned bits is at least this.
_LEAST_CAST_NEGATIVE = 2**63


def argument_findings(m: MapArguments, target: Target | None = None) -> Iterator[Finding]:
    yield from m.faults
    yield from _rank(m)
    yield from _address(m)
    yield from _dims(m)
    # With too many or too few strides, nobody knows which belongs to which dimension.
    if len(m.strides) == len(m.dims) - 1:
        yield from _strides(m)
    if isinstance(m.window, Tiled):
        yield from _box(m, m.window.box, target)
    else:
        yield from _im2col(m, m.window)
    yield from _element_strides(m)
    yield from _swizzle(m)
    yield from _type(m)
    if target and target not in BLACKWELL_TENSOR_MAPS and _needs_blackwell(m):
        yield MAP_TARGET.error(BLACKWELL_TENSOR_MAPS.lacking(target))


def _outside(broken: Rule, name: str, value: int, allowed: range, hint: str | None = None) -> Finding:
    least, most = allowed[0], allowed[-1]
    nearest = min(max(value, least), most)
    return broken.error(f"{name} is {quote(value)}, must be {least} to {most}", hint or f"The nearest is {nearest}.")


def _rounded_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def _rank(m: MapArguments) -> Iterator[Finding]:
    rank, window = len(m.dims), m.window
    is_plain = isinstance(window, Tiled) and m.interleave not in _INTERLEAVED
    allowed = limits.RANKS if is_plain else limits.IMAGE_RANKS
    if rank not in allowed:
        hint = "Merge dimensions that are contiguous." if rank > allowed[-1] else "Add dimensions of size 1."
        yield _outside(RANK, "the rank", rank, allowed, hint)
    arrays = {"strides": m.strides, "element_strides": m.element_strides}
    if isinstance(window, Tiled):
        arrays["box"] = window.box
    elif isinstance(window, Im2col):
        arrays["lower_corner"] = window.lower_corner
        arrays["upper_corner"] = window.upper_corner
    for name, entries in arrays.items():
        length = limits.array_length(name, rank)
        if len(entries) != length:
            message = f"{name} has {count(len(entries), 'entry', 'entries')}, must have {length}"
            yield RANK.error(message, _NO_FIRST_STRIDE if name == "strides" else None)


def _address(m: MapArguments) -> Iterator[Finding]:
    address = m.address
    if address is None:
        return
    alignment, why = limits.global_alignment(m.type, m.interleave)
    if address == 0:
        yield ADDRESS.warning("the address is null", "An empty tensor often has one: skip the launch for it.")
    elif address not in limits.ADDRESSES:
        yield ADDRESS.error(f"the address is {quote(address)}, which is no 64-bit pointer")
    elif excess := address % alignment:
        hint = f"A sliced view can start anywhere. Copy it, or map from {address - excess:#x}."
        yield ADDRESS.error(f"the address is {address:#x}, must be a multiple of {alignment}{why}", hint)


def _dims(m: MapArguments) -> Iterator[Finding]:
    for index, size in enumerate(m.dims):
        if size not in limits.UNDISPUTED_DIMS:
            yield _odd_dim(f"dimension {index} (dims[{index}])", size)
    multiple = limits.INNER_DIM_MULTIPLES.get(m.type)
    if multiple and m.dims and m.dims[0] % multiple:
        message = f"dimension 0 (dims[0]) is {quote(m.dims[0])}, must be a multiple of {multiple} for type {m.type}"
        yield DIM.error(message, f"Pad it to {quote(_rounded_up(m.dims[0], multiple))}.")


def _odd_dim(name: str, size: int) -> Finding:
    if size in limits.DIMS:
        message = f"{name} is {size}; cuda.h 13.5 allows 2^31, and older ones 2^32"
        return DIM.warning(message, "Split it into two dimensions.")
    hint = None
    if size == 0:
        hint = "The tensor is empty: skip the launch, or pass 1."
    elif size < 0 or size >= _LEAST_CAST_NEGATIVE:
        hint = "This looks like a negative number."
    return _outside(DIM, name, size, limits.DIMS, hint)


def _strides(m: MapArguments) -> Iterator[Finding]:
    alignment, why = limits.global_alignment(m.type, m.interleave)
    for dimension, stride in enumerate(m.strides, 1):
        if stride not in limits.STRIDES or stride % alignment:
            yield _bad_stride(dimension, m.dims[dimension], stride, alignment, why)
    if not m.type or not m.strides or m.dims[1] <= 1 or m.interleave is not Interleave.NONE:
        return
    # Rows may overlap, but two slips make them do so by a telling amount.
    pitch, bits = m.strides[0], m.type.bits
    row_bytes = m.dims[0] * bits // 8
    if 0 < pitch < row_bytes:
        message = f"rows of {quote(row_bytes)} bytes lie only {quote(pitch)} bytes apart"
        if pitch == m.dims[0]:
            yield STRIDE.note(message, "If the strides count elements, multiply them by the element size.")
        elif pitch == m.dims[-1] * bits // 8:
            hint = "If the dimensions are in NumPy's order, reverse them: the innermost comes first."
            yield STRIDE.note(message, hint)


def _bad_stride(dimension: int, size: int, stride: int, alignment: int, why: str) -> Finding:
    hints = []
    if stride in limits.STRIDES:
        demand = f"a multiple of {alignment}{why}"
        plain_hint = f"Pad the pitch to {_rounded_up(stride, alignment)} bytes."
    else:
        demand = f"at least 0 and below 2^{limits.STRIDE_BITS}"
        plain_hint = f"The nearest is {limits.STRIDES.stop - alignment}."
        if _looks_overflowed(stride):
            hints.append("It looks like a 32-bit overflow: compute strides in 64 bits.")
    if size == 1:
        hints.append(f"Dimension {dimension} has size 1, so any multiple of {alignment} will do: use {alignment}.")
    message = f"the stride of dimension {dimension} (strides[{dimension - 1}]) is {quote(stride)}, must be {demand}"
    return STRIDE.error(message, " ".join(hints) or plain_hint)


def _looks_overflowed(stride: int) -> bool:
    """Whether a stride looks like a negative 32-bit product, widened and scaled: only ones above its 40 bits."""
    if stride < 0:
        return True
    excess = stride >> limits.STRIDE_BITS
    return excess.bit_count() == excess.bit_length() > 8


def _box(m: MapArguments, box: tuple[int, ...], target: Target | None) -> Iterator[Finding]:
    largest = limits.BOX_SIZES[-1]
    is_measurable = len(box) in limits.RANKS
    for index, size in enumerate(box):
        if size not in limits.BOX_SIZES:
            is_measurable = False
            hint = f"Use {largest}, and several copies." if size > largest else None
            yield _outside(BOX, f"box[{index}]", size, limits.BOX_SIZES, hint)
    if not box or not m.type:
        return
    bits = limits.shared_bits(m.type)
    multiple = limits.ROW_UNIT * 8 // bits
    if m.type in PADDED:
        yield from _padded_row(m)
    elif box[0] % multiple and m.interleave is Interleave.NONE:
        rounded = (box[0] + multiple // 2) // multiple * multiple
        message = (
            f"box[0] is {quote(box[0])}, must be a multiple of {multiple}"
            f" so that a row is a multiple of {limits.ROW_UNIT} bytes"
        )
        yield BOX.error(message, f"The nearest is {min(largest, max(multiple, rounded))}.")
    room = shared_memory(target)
    # Element strides only shrink a box, so most boxes need no closer look.
    if is_measurable and prod(box) * bits // 8 > room:
        total = box[0] * limits.box_rows(box, m.element_strides) * bits // 8
        if total > room:
            yield BOX.warning(f"the box takes {total} bytes, more than the {room} of shared memory")


def _padded_row(m: MapArguments) -> Iterator[Finding]:
    name, size = inner_size(m.window)
    if size != limits.PADDED_INNER_SIZE:
        yield BOX.error(f"{name} is {quote(size)}, must be {limits.PADDED_INNER_SIZE} for type {m.type}")


def _im2col(m: MapArguments, window: Im2col | Im2colWide) -> Iterator[Finding]:
    yield from _corners(m.dims, window)
    if m.type in PADDED:
        yield from _padded_row(m)
    yield from _extent("channels_per_pixel", window.channels_per_pixel, limits.CHANNELS_PER_PIXEL)
    ignores_pixels = isinstance(window, Im2colWide) and window.mode is WideMode.W128
    if not ignores_pixels:
        yield from _extent("pixels_per_column", window.pixels_per_column, limits.PIXELS_PER_COLUMN)
    if isinstance(window, Im2colWide) and m.interleave in _INTERLEAVED:
        yield MAP_IM2COL.error("the wide modes cannot be interleaved")


def _corners(dims: tuple[int, ...], window: Im2col | Im2colWide) -> Iterator[Finding]:
    is_wide = isinstance(window, Im2colWide)
    allowed = limits.WIDE_CORNERS if is_wide else limits.corner_range(len(dims))
    lowers, uppers = corners(window)
    for name, corner in (("lower_corner", lowers), ("upper_corner", uppers)):
        for index, offset in enumerate(corner):
            if offset not in allowed:
                yield _outside(MAP_IM2COL, name if is_wide else f"{name}[{index}]", offset, allowed)
    for dimension, (size, lower, upper) in enumerate(zip(dims[1:-1], lowers, uppers, strict=False), 1):
        if size > 0 and size + upper - lower < 1:
            message = (
                f"the corners leave no pixel in dimension {dimension}:"
                f" {quote(size)} + {quote(upper)} - {quote(lower)} is below 1"
            )
            yield MAP_IM2COL.error(message, f"Raise the upper corner to {quote(1 + lower - size)}.")


def _extent(name: str, value: int, allowed: range) -> Iterator[Finding]:
    if value == 0:
        yield MAP_IM2COL.warning(f"{name} is 0, so a copy moves nothing")
    elif value not in allowed:
        yield _outside(MAP_IM2COL, name, value, allowed)


def _element_strides(m: MapArguments) -> Iterator[Finding]:
    steps = m.element_strides
    for index, step in enumerate(steps):
        if step not in limits.ELEMENT_STRIDES:
            yield _outside(ELEMENT_STRIDE, f"element_strides[{index}]", step, limits.ELEMENT_STRIDES)
    if steps and steps[0] != 1 and steps[0] in limits.ELEMENT_STRIDES and m.interleave is Interleave.NONE:
        yield ELEMENT_STRIDE.warning("element_strides[0] should be 1 without interleave: the driver ignores it")


def _swizzle(m: MapArguments) -> Iterator[Finding]:
    swizzle, window = m.swizzle, m.window
    if swizzle is None:
        return
    if swizzle is Swizzle.B96:
        yield ENUM.error("the driver has no number for the 96B swizzle", "Only tensormap.replace can set it.")
        return
    is_wide = isinstance(window, Im2colWide)
    if is_wide and m.type is DataType.B6X16_P32 and swizzle is Swizzle.B64:
        message = f"cuda.h lists swizzle 64B for stores of {m.type}, although their rows exceed its span"
        yield MAP_SWIZZLE.warning(message, "128B works for loads and stores.")
        return
    if m.interleave is Interleave.B32 and swizzle is not Swizzle.B32:
        message = f"swizzle is {swizzle}, should be 32B with 32B interleave"
        yield MAP_SWIZZLE.warning(message, "cuda.h demands it, though driver 580 encodes such a map.")
    if is_wide and swizzle not in limits.WIDE_SWIZZLES:
        yield MAP_SWIZZLE.error(f"swizzle is {swizzle}, must be {one_of(limits.WIDE_SWIZZLES)} for the wide modes")
    allowed = limits.SWIZZLES_BY_TYPE.get(m.type)
    if allowed and swizzle not in allowed:
        yield MAP_SWIZZLE.error(f"swizzle is {swizzle}, must be {one_of(allowed)} for type {m.type}")
    span = limits.SWIZZLE_SPANS.get(swizzle)
    is_empty_box = isinstance(window, Tiled) and not window.box
    if span and m.type and m.interleave is Interleave.NONE and not is_empty_box:
        name, size = inner_size(window)
        bits = limits.shared_bits(m.type)
        if size * bits > span * 8:
            message = (
                f"{name} is {quote(size)}, whose {quote(size * bits // 8)} bytes exceed the swizzle span of {span}"
            )
            yield MAP_SWIZZLE.error(message, f"Use at most {span * 8 // bits}, and several copies for a wider tile.")


def _type(m: MapArguments) -> Iterator[Finding]:
    if m.interleave in _INTERLEAVED and m.type is DataType.B6X16_P32:
        yield MAP_TYPE.error(f"type {m.type} cannot be interleaved")
    if m.oob_fill is OobFill.NAN and m.type and m.type not in FLOATING:
        yield MAP_TYPE.error(
            f"NaN fill needs a floating-point type, not {m.type}", "Use oob_fill none, which fills zeros."
        )


def _needs_blackwell(m: MapArguments) -> bool:
    has_newer_swizzle = m.swizzle is not None and m.swizzle not in limits.HOPPER_SWIZZLES
    return isinstance(m.window, Im2colWide) or m.type in PACKED or has_newer_swizzle
