"""Layouts, tiles and tensor maps as text."""

from collections.abc import Mapping, Sequence

from gpudesc.findings import Severity
from gpudesc.geometry.footprint import LBO, SBO
from gpudesc.memory import Layout, MapReport, Tile
from gpudesc.memory.layout import operand_of
from gpudesc.memory.map_enums import DRIVER_ENUMS, SWIZZLES
from gpudesc.memory.maps.codec import Stored
from gpudesc.memory.tensor_map import BytesReport, bytes_of
from gpudesc.memory.tiles.slice_answers import SliceAnswer
from gpudesc.phrases import count, hex_value
from gpudesc.pictures.chunks import CHUNKS_PER_LINE, Chunk, by_line, heading, shown_chunks, swizzle_words
from gpudesc.pictures.fragments import CellGrid
from gpudesc.render.terminal import Paint, finding_lines, table
from gpudesc.swizzles import LINE

_BACKGROUNDS = (153, 150, 216, 183, 228, 116, 218, 180)
_LONGEST_LIST = 16


def _cell(chunks: list[Chunk], paint: Paint) -> str:
    if not chunks:
        return f"{'.':^8}"
    label = chunks[0].label if len(chunks) == 1 else f"{chunks[0].label}*"
    return paint.on_background(f"{label:^8}", _BACKGROUNDS[chunks[0].column % CHUNKS_PER_LINE])


def layout_screen(layout: Layout, paint: Paint) -> list[str]:
    operand, span, words = operand_of(layout), layout.span, layout.strides()
    lines = [
        f"{paint(heading(operand), 'bold')}; reads between addresses {span.start} and {span.stop - 1}",
        f"LBO = {layout.descriptor.leading_byte_offset} bytes, {words[LBO]}",
        f"SBO = {layout.descriptor.stride_byte_offset} bytes, {words[SBO]}",
        swizzle_words(operand.footprint),
        "Each cell is 16 bytes, and shows the mn,k of its first element; * marks overlap.",
        paint("  address " + "".join(f"{f'slot {slot}':^8}" for slot in range(CHUNKS_PER_LINE)).rstrip(), "dim"),
    ]
    memory = by_line(shown_chunks(operand))
    following = min(memory)
    for address, slots in list(memory.items())[:_LONGEST_LIST]:
        if address != following:
            lines.append("      ...")
        cells = "".join(_cell(slots.get(slot, []), paint) for slot in range(CHUNKS_PER_LINE))
        lines.append(f"{address:9} {cells}".rstrip())
        following = address + LINE
    if following < span.stop:
        lines.append("      ... the pattern repeats")
    return lines + finding_lines(layout.findings, paint)


def _shortened(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table of the heading and the first rows."""
    lines = table(rows[: 1 + _LONGEST_LIST])
    if hidden := len(rows) - len(lines):
        lines.append(f"  ... {hidden} more; --json lists all")
    return lines


def tile_screen(tile: Tile, paint: Paint) -> list[str]:
    first, (mn, k) = tile.descriptor(), tile.shape
    title = f"{mn} x {k} {tile.type}, {tile.major.upper()}-major, swizzle {tile.swizzle}, {tile.target}"
    slices = [(str(s.k), hex_value(s.descriptor.pack(), 64), str(s.descriptor.start_address)) for s in tile.slices]
    boxes = [(str(box.mn), str(box.k), str(box.address)) for box in tile.boxes]
    c_name = SWIZZLES.c_names[SWIZZLES.number(tile.swizzle)]
    return [
        paint(title, "bold"),
        f"{tile.bytes} bytes at address {tile.address}, which must be a multiple of {tile.alignment}",
        f"{count(len(slices), 'slice')} of K={tile.slice_k}, with LBO"
        f" {first.leading_byte_offset} and SBO {first.stride_byte_offset}:",
        *table([("k", "descriptor", "start"), *slices]),
        f"TMA box {tile.box[0]},{tile.box[1]} (innermost first) with {c_name}, {count(len(boxes), 'copy', 'copies')}:",
        *_shortened([("mn", "k", "address"), *boxes]),
        *finding_lines(tile.findings, paint),
    ]


def fragment_screen(grid: CellGrid, paint: Paint) -> list[str]:
    columns = grid.columns[:_LONGEST_LIST]
    width = 1 + max(len(str(cell)) for cell in grid.cells.values())
    lines = [
        paint(grid.title, "bold"),
        f"{grid.summary}. {grid.key}",
        paint(f"{grid.axes[1]:>8} " + "".join(f"{column:>{width}}" for column in columns), "dim"),
    ]
    for row in grid.rows:
        line = f"{grid.axes[0]:>5} {row:<3}"
        for column in columns:
            cell = grid.cells.get((row, column))
            text = f"{cell or '.'!s:>{width}}"
            line += paint.on_background(text, _BACKGROUNDS[cell.register % len(_BACKGROUNDS)]) if cell else text
        lines.append(line)
    if len(columns) < len(grid.columns):
        lines.append(f"Only {len(columns)} columns fit here; --svg draws more.")
    return [*lines, *grid.remarks]


def answer_lines(answers: Sequence[SliceAnswer], paint: Paint) -> list[str]:
    lines = []
    for value, position, findings in answers:
        verdict = paint(f"the slice at {position}", "good") if position else paint("no slice of this tile", "error")
        lines += ["", f"{hex_value(value, 64)} is {verdict}", *finding_lines(findings, paint)]
    return lines


def _call_name(fields: Mapping[str, object]) -> str:
    if "mode" in fields:
        return "cuTensorMapEncodeIm2colWide"
    if "channels_per_pixel" in fields:
        return "cuTensorMapEncodeIm2col"
    return "cuTensorMapEncodeTiled"


def _argument(name: str, value: object) -> str:
    driver = DRIVER_ENUMS.get(name)
    if driver and value in driver.members:
        return f"{value} ({driver.number(value)})"
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return f"{value:#x}" if name == "address" else str(value)


def _byte_rows(report: MapReport) -> list[tuple[str, str]]:
    """Extra rows for a map: if it came as bytes, the fields that are no argument; if as arguments, its bytes."""
    if isinstance(report, BytesReport):
        return [(name, str(value).lower()) for name, value in Stored(report.data).producer_fields().items()]
    if report.line or not report.tensor_map:
        return []
    data = bytes_of(report)
    return [("bytes", data.hex() if data else "unknown")]


def map_summary(report: MapReport) -> str:
    fields = report.fields
    parts = [f"{fields['type'] or '?'} {' x '.join(map(str, fields['dims']))}"]
    if "box" in fields:
        parts.append(f"box {' x '.join(map(str, fields['box']))}")
    else:
        parts.append(f"im2col of {fields['channels_per_pixel']} channels x {fields['pixels_per_column']} pixels")
    parts.append(f"swizzle {fields['swizzle'] or '?'}")
    if fields["address"] is not None:
        parts.append(f"at {fields['address']:#x}")
    return ", ".join(parts)


def map_line(report: MapReport, paint: Paint) -> str:
    """The summary, and what is wrong with the map."""
    faults = [finding for finding in report.findings if finding.severity is not Severity.NOTE]
    verdicts = [f"{paint(f'{fault.severity}:', fault.severity)} {fault.message} [{fault.rule}]" for fault in faults]
    place = f"line {report.line}:".ljust(10) if report.line else ""
    return place + "  ".join([f"tensor map: {map_summary(report)}", *(verdicts or [paint("ok", "good")])])


def map_screen(report: MapReport, paint: Paint) -> list[str]:
    title = paint(_call_name(report.fields), "bold")
    if report.line:
        title += f", {'bytes' if isinstance(report, BytesReport) else 'dump'} at line {report.line}"
    rows = [(name, _argument(name, value)) for name, value in report.fields.items() if value not in (None, ())]
    lines = [title, *table(rows + _byte_rows(report))]
    if report.tensor_map:
        lines.append(paint("No documented rule is broken.", "good"))
    return lines + finding_lines(report.findings, paint)
