"""CuTe's layouts and tensors, as `cute::print` and the CuTe DSL print them."""

import itertools
import re
from collections.abc import Iterator

from gpudesc.enums import Major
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
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import quote
from gpudesc.syntax.brackets import split_list

_DEEPEST_NESTING = 8
_LONGEST_LAYOUT = 2000
# Coalescing leaves a tile fewer modes than this.
_MOST_FLAT_MODES = 8
_LEAST_MN = 8


def _tuple_pattern(depth: int) -> str:
    """Numbers in brackets. The DSL prints a run-time number as ? or ?{div=8}, and a coordinate's stride has an @."""
    inner = f"|{_tuple_pattern(depth - 1)}" if depth else ""
    return rf"\((?>(?:[-\s\d_,?@]|\{{[\w =]{{1,30}}\}}{inner})+)\)"


_TUPLE = _tuple_pattern(_DEEPEST_NESTING)
_NUMBER = r"_?-?\d{1,18}+"
_SWIZZLE = r"S(?:w|wizzle)?<\s*+\d\d?\s*+,\s*+\d\d?\s*+,\s*+-?\d\d?\s*+>"
_O = r"\s*+[o\u2218]\s*+"
_LAYOUT = re.compile(
    rf"""(?<!\w)
    (?P<head>
        (?:(?P<outer>{_SWIZZLE})(?:{_O}|_))?
        # C++: smem_ptr[16b](0x400), and in its early versions smem_ptr_16b(0x400)
        (?:(?P<space>[a-z]mem)_)?(?:sparse<(?P<sparsity>[1-9]\d?)>_)?(?:sub)?ptr[\[_](?P<bits>[1-9]\d?)b\]?
        \((?P<address>[^()]{{0,30}}+|\(nil\))\){_O}
        # the DSL: ptr<bf16, smem, align<1024>, S<3,4,3>>, the same as an MLIR type, and as printf shows it
      | (?:ptr<|memref<|raw_ptr\((?P<raw>\w++):\s*+)(?P<type>\w++)(?:,\s*+(?P<dsl_space>\w++)(?!<))?
        (?:,\s*+align<\d++>)?(?:,\s*+(?P<dsl_outer>{_SWIZZLE}))?(?:[>)]{_O}|,\s*+\\?")
    )?
    (?:(?P<inner>{_SWIZZLE}){_O}(?:(?:M_\d++\|\(\d++&\d++\)=)?(?P<offset>{_NUMBER}|\?(?:\{{[\w =]++\}})?){_O})?)?
    (?:(?P<shape>{_TUPLE})\s*+:\s*+(?P<stride>{_TUPLE})(?!\s*+:\s*+\()
      | (?<=[o\u2218][ ])(?P<size>{_NUMBER}):(?P<step>{_NUMBER}))
    """,
    re.X,
)
# What is left before a layout of something that it is composed with.
_UNKNOWN_HEAD = r"(?:[\s)>]o|\u2218|>_|\bS(?:w|wizzle)?<[^\n)>]*+>?[^\w\n]*+|ptr[\[<][^\n:]*+)\s*+\Z"


def find_layouts(text: str) -> list[re.Match[str]]:
    """The layouts in a text. If some are seen to be of shared memory, the others are passed over."""
    found = list(_LAYOUT.finditer(text))
    return [match for match in found if match["outer"] or match["inner"] or _space(match) == "smem"] or found


def _space(match: re.Match[str]) -> str:
    return match["space"] or match["dsl_space"] or "generic"


def read_layout(match: re.Match[str], given: Given) -> Printed:
    before = match.string[max(0, match.start() - 60) : match.start()]
    if re.search(_UNKNOWN_HEAD, before):
        message = f"the layout follows {quote(before.strip()[-40:])}, which is no pointer or swizzle that gpudesc reads"
        raise unreadable(message, "Print the tensor in shared memory, or its layout, and paste the whole line.")
    if _space(match) not in ("smem", "generic"):
        raise unreadable(f"this tensor lies in {_space(match)}", "Print the tensor in shared memory, or its layout.")
    if len(match[0]) > _LONGEST_LAYOUT:
        raise unreadable(f"the layout is longer than the limit of {_LONGEST_LAYOUT} characters")
    modes = _top_modes(match["shape"] or match["size"], match["stride"] or match["step"])
    (run, step), *_ = modes[0][0]
    if re.match(r"\(\s*\(", match["shape"] or "") and step == 1 and run > BOX_SIZES[-1]:
        message = "the layout runs through memory in order, as one partitioned for a copy does, and has no MN and K"
        raise bad_argument(message, "Print the tensor as it was before it was partitioned.")
    check_sizes([size for mode in modes for part in mode for size, _ in part])
    groupings = [Grouping(*map(offsets_of, three)) for three in _groupings(modes, given.shape)]
    bits, element = int(match["bits"]) if match["bits"] else None, None
    if match["type"]:
        bits, element = width_and_type(match["type"])
    on_bytes = _xor(match["outer"] or match["dsl_outer"])
    if match["head"] and not on_bytes and not match["raw"]:
        on_bytes = Xor()
    if match["raw"] and not match["inner"] and given.swizzle is None:
        raise bad_argument("cute.printf does not show a pointer's swizzle", "Give --swizzle, or use Python's print.")
    address = re.match(r"0x[\da-f]+", match["address"] or match["raw"] or "", re.I)
    printed = Printed(
        groupings,
        bits,
        element,
        on_bytes=on_bytes,
        on_elements=_xor(match["inner"]),
        offset=_integer(match["offset"] or "0"),
        pointer=int(address[0], 16) if address else 0,
    )
    return _stored_part(printed, int(match["sparsity"])) if match["sparsity"] else printed


def _stored_part(printed: Printed, sparsity: int) -> Printed:
    """A sparse pointer counts the elements that are left out too."""
    groupings = [
        Grouping(*([offset // sparsity for offset in offsets] for offsets in (mn, k[::sparsity], stages)))
        for mn, k, stages in printed.groupings
    ]
    note = ASSUMED.note(f"the operand is sparse, and K counts the stored elements, one in {sparsity}")
    return printed._replace(groupings=groupings, offset=printed.offset // sparsity, notes=(note,))


def _xor(text: str | None) -> Xor | None:
    return Xor(*map(int, re.findall(r"-?\d+", text))) if text else None


def _integer(text: str) -> int:
    if re.fullmatch(_NUMBER, text):
        return int(text.removeprefix("_"))
    if "?" in text:
        raise unreadable("the layout has a number that is known only at run time", "Put its value in place of each ?.")
    raise unreadable(f"{quote(text)} is no size or stride of a layout in shared memory")


def _items(shape: str, stride: str) -> list[tuple[str, str]]:
    """The modes of a layout, each as its shape and its stride. A layout without brackets is its own only mode."""
    if not shape.startswith("(") and not stride.startswith("("):
        return [(shape, stride)]
    shapes, strides = ([item for item in split_list(text[1:-1]) if item] for text in (shape, stride))
    if shape[0] != stride[0] or len(shapes) != len(strides) or not shapes:
        raise unreadable(f"the shape {quote(shape)} and the stride {quote(stride)} are not nested alike")
    return list(zip(shapes, strides, strict=True))


def _flattened(shape: str, stride: str) -> Mode:
    if "(" in shape + stride:
        return sum(itertools.starmap(_flattened, _items(shape, stride)), ())
    return ((max(_integer(shape), 0), _integer(stride)),)


def _top_modes(shape: str, stride: str) -> list[list[Mode]]:
    """Each mode of the layout, as the list of its own modes."""
    items = _items(shape, stride)
    while len(items) == 1 and items[0][0].startswith("("):
        items = _items(*items[0])
    return [list(itertools.starmap(_flattened, _items(*item))) for item in items]


def _groupings(modes: list[list[Mode]], shape: tuple[int, int] | None) -> list[tuple[Mode, Mode, Mode]]:
    """The ways to take the modes as MN, K and stages, likeliest first."""
    whole = [sum(parts, ()) for parts in modes]
    flat = tuple(pair for mode in whole for pair in mode if pair[0] > 1)
    ways = []
    if len(modes) >= 2:
        ways.append((whole[0], whole[1], sum(whole[2:], ())))
    if len(modes) >= 3 and len(modes[0]) == 2:
        # As partitioned for an MMA: ((its MN, its K), MMAs along MN, MMAs along K, stages).
        partitioned = modes[0][0] + whole[1], modes[0][1] + whole[2], sum(whole[3:], ())
        ways.insert(0 if size_of(whole[1]) < _LEAST_MN else 1, partitioned)
    if len(modes) == 2 and len(modes[0]) == 2 and size_of(whole[1]) < _LEAST_MN:
        # With MN and K grouped into one mode, before the stages.
        ways.append((modes[0][0], modes[0][1], whole[1]))
    if all(len(mode) == 1 for mode in whole) and len(flat) <= _MOST_FLAT_MODES:
        # Coalescing and flattening lose the borders between MN, K and the stages.
        ways += [(flat[:k], flat[k:end], flat[end:]) for end in range(len(flat), 1, -1) for k in range(1, end)]
        if shape:
            ways += _cut_to(flat, *shape)
    if not ways:
        raise bad_argument(
            "the layout has one mode, so it does not say what MN and K are", "Give --shape MN,K, to divide it."
        )
    return ways


def _cut_to(flat: Mode, *sizes: int) -> Iterator[tuple[Mode, Mode, Mode]]:
    """A flat layout cut into modes of two sizes and the rest, if its sizes divide so."""
    rest, modes = list(flat), []
    for wanted in sizes:
        mode: Mode = ()
        while wanted > 1:
            if not rest or (rest[0][0] % wanted and wanted % rest[0][0]):
                return
            size, stride = rest.pop(0)
            if size > wanted:
                rest.insert(0, (size // wanted, stride * wanted))
            mode += ((min(size, wanted), stride),)
            wanted //= min(size, wanted)
        modes.append(mode)
    yield modes[0], modes[1], tuple(rest)


def cute_text(tiling: Tiling) -> str:
    """The tile as `cute::print` shows it, with each of its two modes coalesced."""
    width, columns = tiling.storage.elements_in(tiling.atom.width), tiling.atom_columns
    along = (f"_{width}", "_1") if columns == 1 else (f"(_{width},_{columns})", f"(_1,_{width * tiling.rows})")
    across = f"_{tiling.rows}", f"_{width}"
    mn, k = (across, along) if tiling.major is Major.K else (along, across)
    return f"{Xor.of(tiling.swizzle)} o smem_ptr[{tiling.storage.pitch}b](unset) o ({mn[0]},{k[0]}):({mn[1]},{k[1]})"
