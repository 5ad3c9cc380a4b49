"""Triton's NVMMA shared layout: `#ttg.nvmma_shared` in its IR, and `NVMMASharedLayout` in Gluon."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesc.enums import ElementType, Major, Swizzle, to_swizzle
from gpudesc.findings import bad_argument, unreadable
from gpudesc.memory.maps.limits import BOX_SIZES
from gpudesc.memory.notations.printed import (
    ASSUMED,
    Given,
    Grouping,
    Mode,
    Printed,
    Xor,
    check_sizes,
    offsets_of,
    size_of,
    width_and_type,
)
from gpudesc.memory.storage import Packing
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import quote
from gpudesc.swizzles import ATOMS
from gpudesc.syntax.brackets import split_list

_ATTRIBUTE = r"(?:\#?ttg\.)?nvmma_shared<\s*+\{[^{}]{0,999}+\}\s*+>|NVMMASharedLayout\([^()]{0,999}+\)"
_ALIAS = re.compile(rf"(\#\w++)\s*+=\s*+({_ATTRIBUTE})")
# A buffer's type. One that is a part of a larger allocation ends in that one's shape.
_BUFFER = re.compile(
    rf"""<\s*+(?:(?P<dims>(?:\d{{1,9}}+x){{2,9}})(?P<type>\w++)|(?P<gluon_type>\w++)(?:,\s*+)?(?P<list>\[[\d,\s]++\]))
    ,\s*+(?P<attribute>{_ATTRIBUTE}|\#shared\d*+|\#\w++(?![.<]))
    (?:(?:,\s*+\#[\w.]++)?(?:,\s*+mutable)?,\s*+(?P<whole>\d++(?:x\d++)+|\[[\d,\s]++\]))?""",
    re.X,
)
# Gluon's parameters in their order, and the two with which earlier versions split a tensor between CTAs.
_PARAMETERS = "swizzlebytewidth", "elementbitwidth", "rank", "transposed", "fp4padded", "cgalayout", "ctasplitnum"
_WITHOUT_EFFECT = "ctaspercga", "ctaorder"
_SWIZZLE_WIDTHS = {Swizzle.NONE: 0, Swizzle.B32: 32, Swizzle.B64: 64, Swizzle.B128: 128}
T = ElementType
_MLIR_TYPES = {T.F16: "f16", T.BF16: "bf16", T.TF32: "f32", T.F32: "f32", T.E4M3: "f8E4M3FN", T.E5M2: "f8E5M2"}


class TritonBuffer(NamedTuple):
    """An attribute, with what the text says of a tensor that has it. `whole` is the shape that was allocated."""

    attribute: str
    dims: tuple[int, ...] = ()
    type: str = ""
    whole: tuple[int, ...] = ()

    def __str__(self) -> str:
        if not self.dims:
            return self.attribute
        whole = f", {'x'.join(map(str, self.whole))}" if self.whole[-2:] != self.dims[-2:] else ""
        return f"<{'x'.join(map(str, self.dims))}x{self.type}, {self.attribute}{whole}>"


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", text)))


def find_buffers(text: str) -> list[TritonBuffer]:
    """The tensors with an NVMMA layout in a text, or else the bare attributes."""
    definitions = list(_ALIAS.finditer(text))
    aliases = {match[1]: match[2] for match in reversed(definitions)}
    buffers = []
    # A dump of several modules defines the same aliases anew for each.
    for match in sorted([*definitions, *_BUFFER.finditer(text)], key=lambda match: match.start()):
        if match.re is _ALIAS:
            aliases[match[1]] = match[2]
        elif re.match(_ATTRIBUTE, attribute := aliases.get(match["attribute"], match["attribute"])):
            dims = _numbers(match["dims"] or match["list"])
            whole = _numbers(match["whole"] or "") or dims
            buffers.append(TritonBuffer(attribute, dims, match["type"] or match["gluon_type"], whole))
    return buffers or [TritonBuffer(attribute) for attribute in re.findall(_ATTRIBUTE, text)]


def _parameters(attribute: str) -> dict[str, str]:
    """The parameters of either spelling, by Gluon's names in lower case and without underscores."""
    found = {}
    inside = re.split(r"[{(]", attribute, maxsplit=1)[1].rstrip("})> \n").lower()
    for index, item in enumerate(filter(None, split_list(inside))):
        name, _, value = (part.strip() for part in item.rpartition("="))
        name = name.replace("_", "").replace("swizzling", "swizzle") or _PARAMETERS[min(index, len(_PARAMETERS) - 1)]
        if name not in _PARAMETERS + _WITHOUT_EFFECT:
            raise unreadable(f"the layout's parameter {quote(item)} is not one that gpudesc knows")
        if not re.fullmatch(r"true|false|none|\d{1,3}|\[[\d\s,\[\]]*", value):
            raise unreadable(f"the layout's {quote(item)} is no constant", "Print the layout, or write the value.")
        found[name] = value.replace("true", "1").replace("false", "0").replace("none", "")
    if not (found.get(_PARAMETERS[0], "").isdigit() and found.get(_PARAMETERS[1]) in ("8", "16", "32", "64")):
        raise unreadable(f"{quote(attribute)} needs a swizzle's width, and an element's of 8, 16, 32 or 64 bits")
    return found


def _splits(parameters: dict[str, str]) -> list[int]:
    """Between how many CTAs each dimension is split."""
    bases = map(_numbers, re.findall(r"\[[\d\s,]+\]", parameters.get("cgalayout", "")))
    splits = [2 * max(column) or 1 for column in zip(*bases, strict=False)]
    return splits or [split or 1 for split in _numbers(parameters.get("ctasplitnum", ""))]


def read_buffer(buffer: TritonBuffer, given: Given) -> Printed:
    parameters = _parameters(buffer.attribute)
    swizzle, bits = to_swizzle(parameters["swizzlebytewidth"]), int(parameters["elementbitwidth"])
    if swizzle not in _SWIZZLE_WIDTHS:
        raise unreadable(f"Triton has no swizzle of {swizzle}")
    type_bits, element = width_and_type(buffer.type) if buffer.type else (bits, None)
    if type_bits != bits:
        raise unreadable(f"the layout is for elements of {bits} bits, and {buffer.type} has {type_bits}")
    is_transposed = parameters.get("transposed") == "1"
    # Triton counts FP4 in bytes, each of which holds two elements.
    per_index = 1
    if bits == 8 and element in (None, T.U8):
        element = None
        if parameters.get("fp4padded") == "1":
            element, per_index = T.E2M1, 2
        elif given.type is T.E2M1 and given.packing is not Packing.PADDED:
            element, per_index, bits = T.E2M1, 2, 4

    # A is [M, K] and B is [K, N], and the layout does not say which of them it is for.
    major_as_a = Major.MN if is_transposed else Major.K
    is_b = given.major not in (None, major_as_a)
    if buffer.dims:
        dims, whole, stages = _own_part(buffer, parameters, per_index, is_transposed)
    elif given.shape:
        dims = whole = list(given.shape[::-1] if is_b else given.shape)
        stages = 1
    else:
        raise bad_argument("Triton's layout does not hold a shape", "Give --shape MN,K, or paste a memdesc type too.")
    check_sizes([*whole, stages])

    row = None if swizzle is Swizzle.NONE else ATOMS[swizzle].width * 8 // bits
    if row and whole[0 if is_transposed else -1] % row:
        message = f"the contiguous dimension has {whole[0 if is_transposed else -1]} elements"
        raise bad_argument(f"{message}, and Triton needs a multiple of {row} for swizzle {swizzle}")
    modes = _modes(whole, row, is_transposed)
    # Of a tensor with more dimensions, an MMA reads the contiguous one and the last other one that it has.
    long = [index for index, size in enumerate(dims) if size > 1]
    pair = [0, long[-1]] if is_transposed and len(long) > 1 else (long if len(long) > 1 else [0, len(dims) - 1])[-2:]
    first, second = (offsets_of(modes[index])[: dims[index]] for index in pair)
    batch = sum((mode for index, mode in enumerate(modes) if index not in pair), ())
    later = offsets_of((*batch, (stages, size_of(sum(modes, ())))))
    notes = []
    if given.major is None:
        other = Major.K if is_transposed else Major.MN
        message = (
            f"Triton's layout does not say which dimension is K, so it is taken as A's: {major_as_a.upper()}-major"
        )
        notes.append(ASSUMED.note(message, f"If the tensor is [K, N], as B is in tl.dot, give --major {other}."))
    if dims != whole:
        notes.append(ASSUMED.note("the tensor is a part of a larger one, and is taken to be its first part"))
    grouping = Grouping(second, first, later) if is_b else Grouping(first, second, later)
    return Printed([grouping], bits, element, on_bytes=Xor.of(swizzle), notes=tuple(notes))


def _own_part(
    buffer: TritonBuffer, parameters: dict[str, str], per_index: int, is_transposed: bool
) -> tuple[list[int], list[int], int]:
    """One CTA's part of the tensor and of its allocation, in elements, and the stages: the dimensions before those."""
    splits = _splits(parameters)
    rank = max(*_numbers(parameters.get("rank", "")), len(splits), 2)
    if min(len(buffer.dims), len(buffer.whole)) < rank:
        raise unreadable(f"{quote(str(buffer))} has fewer than {rank} dimensions")
    splits += [1] * (rank - len(splits))
    check_sizes(buffer.dims)
    dims, whole = (
        [max(size // split, 1) for size, split in zip(shape[-rank:], splits, strict=True)]
        for shape in (buffer.dims, buffer.whole)
    )
    if any(size > allocated for size, allocated in zip(dims, whole, strict=True)):
        raise unreadable(f"{quote(str(buffer))} is larger than its allocation")
    for shape in (dims, whole):
        shape[0 if is_transposed else -1] *= per_index
    return dims, whole, math.prod(buffer.dims[:-rank])


def _modes(shape: list[int], row: int | None, is_transposed: bool) -> list[Mode]:
    """Triton stores TMA boxes that are one swizzled `row` wide. They follow each other along dimension 0 first."""
    contiguous = 0 if is_transposed else len(shape) - 1
    box = [math.gcd(size, BOX_SIZES[-1]) if size > BOX_SIZES[-1] else size for size in shape]
    box[contiguous] = row or box[contiguous]
    modes: list[Mode] = [() for _ in shape]
    stride = 1
    for index in [contiguous, *(index for index in reversed(range(len(shape))) if index != contiguous)]:
        modes[index], stride = ((box[index], stride),), stride * box[index]
    for index, size in enumerate(shape):
        boxes = -(-size // box[index])
        modes[index], stride = (*modes[index], (boxes, stride)), stride * boxes
    return modes


def triton_text(tiling: Tiling) -> str:
    """The tile as the type of a buffer of shape [MN, K] in Triton's IR. Raises if Triton has no such layout."""
    for reason in _why_not(tiling):
        raise bad_argument(f"Triton has no NVMMA layout for this tile: {reason}")
    is_transposed, is_fp4 = tiling.major is Major.MN, tiling.type.bits == 4
    shape = list(tiling.shape)
    shape[0 if is_transposed else 1] //= 2 if is_fp4 else 1
    bits = max(tiling.type.bits, 8)
    parameters = (
        f"swizzlingByteWidth = {_SWIZZLE_WIDTHS[tiling.swizzle]}, transposed = {str(is_transposed).lower()},"
        f" elementBitWidth = {bits}{', fp4Padded = true' if tiling.storage.padded else ''}"
    )
    name = _MLIR_TYPES.get(tiling.type, f"i{bits}")
    return f"!ttg.memdesc<{shape[0]}x{shape[1]}x{name}, #ttg.nvmma_shared<{{{parameters}}}>, #ttg.shared_memory>"


def _why_not(tiling: Tiling) -> Iterator[str]:
    if tiling.type.bits in (1, 6):
        yield f"it has no {tiling.type}"
    if tiling.swizzle not in _SWIZZLE_WIDTHS:
        yield f"it has no swizzle {tiling.swizzle}"
    if tiling.storage.padded and tiling.swizzle is not Swizzle.B128:
        yield "it pads FP4 only under swizzle 128B"
    if any(size.bit_count() > 1 for size in tiling.shape):
        yield "its sizes are powers of two"
    if tiling.atom_columns > 1 and tiling.swizzle is Swizzle.NONE:
        yield "without a swizzle it stores whole rows, not columns of 16 bytes"
    if tiling.atom_columns > 1 and tiling.major is Major.MN and tiling.rows > BOX_SIZES[-1]:
        yield f"it stores a transposed tensor in parts of {BOX_SIZES[-1]} along K"
