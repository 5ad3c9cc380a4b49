"""How what an encoder returned differs from the descriptor, tile, tensor map or tuple that it was given.

Each function gives lines that name the fields, or none if the result is right. It raises `DescriptorError` for a
result that cannot be read.
"""

from typing import Any

from gpudesc.arguments import is_sequence
from gpudesc.bits.known import KnownBits
from gpudesc.descriptors.base import Descriptor, format_of, to_unsigned
from gpudesc.descriptors.reading import read, read_descriptor
from gpudesc.findings import DescriptorError, bad_argument, errors_in
from gpudesc.intrinsics import Call, Intrinsic, Parsed, parse
from gpudesc.intrinsics.model.operands import comparable
from gpudesc.memory import MapReport, TensorMap, Tile
from gpudesc.memory.maps.calls import from_driver_order
from gpudesc.memory.maps.differences import map_changes
from gpudesc.memory.tensor_map import arguments_of
from gpudesc.memory.tile import tiling_of
from gpudesc.memory.tiles.slice_answers import slice_answers
from gpudesc.phrases import bit_ranges, count, hex_value, printable, quote
from gpudesc.render.readings import rows_of
from gpudesc.render.terminal import table

_DESCRIPTOR_BITS = 64


def _packed(result: object, width: int) -> int:
    try:
        return to_unsigned(result, width)
    except DescriptorError:
        raise bad_argument(f"{quote(result)} is no {width}-bit value") from None


def descriptor_differences(descriptor: Descriptor, result: object) -> list[str]:
    width = format_of(descriptor).width
    value = _packed(result, width)
    if value == descriptor.pack():
        return []
    ours = read_descriptor(descriptor)
    theirs = read(ours.format, KnownBits.exactly(value, width), ours.kind, ours.target)
    rows = [
        ("bits", "field", "expected", "got", ""),
        ("", "", hex_value(ours.value, width), hex_value(theirs.value, width), ""),
    ]
    for expected, got in zip(rows_of(ours), rows_of(theirs), strict=True):
        field, differs = expected.field, expected.raw != got.raw
        if field.name != "reserved" or differs:
            sides = f"{expected.raw}: {expected.meaning}", f"{got.raw}: {got.meaning}"
            rows.append((bit_ranges(field.mask), field.name, *sides, "<- differs" if differs else ""))
    return [*table(rows), *map(str, theirs.findings)]


def tile_differences(tile: Tile, result: Any) -> list[str]:
    """The result is the first slice's descriptor, or one for each slice. Fields that a slice does not use are free."""
    values, slices = list(result) if is_sequence(result) else [result], tile.slices
    if is_sequence(result) and len(values) != len(slices):
        return [f"It gave {count(len(values), 'descriptor')}, but the tile has {count(len(slices), 'slice')} along K."]
    texts = [hex_value(_packed(value, _DESCRIPTOR_BITS), _DESCRIPTOR_BITS) for value in values]
    answers = slice_answers(tiling_of(tile), tile.target, texts, is_placed=True)
    for (k, wanted), text, answer in zip(slices, texts, answers, strict=False):
        if answer.position != (0, k):
            lines = [f"The slice at k={k} is {hex_value(wanted.pack(), _DESCRIPTOR_BITS)}, not {text}."]
            if answer.position:
                lines.append(f"Its start_address is that of the slice at {answer.position}.")
            return [*lines, *map(str, answer.findings)]
    return []


def map_differences(m: TensorMap, result: Any) -> list[str]:
    """The result is the driver's arguments or the map's bytes, of which only those that hold arguments count."""
    ours = MapReport(arguments_of(m).by_name(), (), m)
    if isinstance(result, TensorMap):
        result = result.pack()
    if isinstance(result, tuple | list):
        theirs = type(m).review(**from_driver_order(m._call, result))  # noqa: SLF001
    else:
        ours, theirs = m.review_bytes(m.to_bytes()), m.review_bytes(result)
    changes = map_changes(*(MapReport(report.fields, (), None) for report in (ours, theirs)))
    if theirs.fields["address"] is None:
        return ["It gave no address."]
    lines = [
        f"  {each.field} is {'illegal' if each.after is None else each.after}, should be {each.before}"
        for each in changes
    ]
    return [*lines, *_errors(theirs)]


def _errors(report: MapReport | Parsed) -> list[str]:
    return list(map(str, errors_in(report.findings)))


def tuple_differences(given: Intrinsic, result: object) -> list[str]:
    """The result is the instruction in PTX, LLVM IR or MLIR. It is compared with gpudesc's own in that language."""
    if not isinstance(result, str | Call):
        raise bad_argument(f"{quote(result)} is no line of PTX, LLVM IR or MLIR")
    theirs = parse(str(result))
    dialect = next(iter(theirs.dialects), "ptx")
    if dialect.startswith("llvm"):
        text = str(given.pack(int(theirs.dialects[-1].removeprefix("llvm"))))
    else:
        text = given.to_ptx() if dialect == "ptx" else given.to_mlir(prefix="c")
    ours = parse(text)
    if ours.family != theirs.family:
        lines = [f"  the instruction is a {theirs.family}, should be a {ours.family}"]
    else:
        fields = ((name, wanted, theirs.fields.get(name)) for name, wanted in ours.fields.items())
        lines = [
            f"  {name} is {quote(found)}, should be {quote(wanted)}"
            for name, wanted, found in fields
            if comparable(found) != comparable(wanted)
        ]
    lines += _errors(theirs)
    return [*lines, f"expected: {text}", f"got:      {printable(str(result))}"] if lines else []
