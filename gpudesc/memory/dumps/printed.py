"""Tells which printed bytes are tensor maps, and reads all the maps in a log: those and libraries' failure dumps."""

import struct
from collections.abc import Iterable, Iterator

import attrs

from gpudesc.bits.field import ones
from gpudesc.bits.plan import WORD_BITS
from gpudesc.findings import Finding, errors_in, unreadable
from gpudesc.memory.dumps.reading import dump_reports
from gpudesc.memory.maps.arguments import inner_size
from gpudesc.memory.maps.byte_rules import stored_findings, unknown_bits
from gpudesc.memory.maps.codec import Stored
from gpudesc.memory.maps.format import BYTES, HALF_SIZE, SIZE, SLOTS
from gpudesc.memory.maps.limits import IMAGE_RANKS, ROW_UNIT
from gpudesc.memory.tensor_map import MapReport, TensorMap
from gpudesc.pastes.byte_finder import bytes_and_lines
from gpudesc.pastes.byte_forms import MOST_LOOSE_CHARACTERS, TELLING_SIZE, ByteReading, PastedBytes, loose_numbers
from gpudesc.pastes.lines import LogLine, log_lines
from gpudesc.phrases import count
from gpudesc.targets import Target

_SWIZZLE_REPEATS = (16, 256, 512, 1024)
# Addresses of device memory lie above this, and counts and sizes mostly below.
_LEAST_POINTER = 2**32


def _words_in(mask: int) -> int:
    return sum(bool(mask >> low & ones(WORD_BITS)) for low in range(0, mask.bit_length(), WORD_BITS))


def _oddities(data: bytes) -> int:
    """How many things about these bytes no producer would write, even for illegal arguments."""
    stored = Stored(data[:SIZE])
    m = stored.arguments
    found = len(m.faults) + _words_in(unknown_bits(stored))
    if stored.is_im2col and stored.rank not in IMAGE_RANKS:
        found += 1
    return found


def _implausibility(data: bytes) -> tuple[int, int]:
    """A key by which the likeliest byte order sorts first: oddities, then broken rules."""
    stored = Stored(data[:SIZE])
    if not any(data):
        return 0, 0
    if len(data) < HALF_SIZE:
        return _oddities(data), 0
    return _oddities(data), len(errors_in(stored_findings(stored)))


def _is_plausible(data: bytes) -> bool:
    """Whether unnamed bytes look like a tensor map, legal or not, or like the start of one."""
    if len(data) < TELLING_SIZE:
        return False
    stored, oddities = Stored(data[:SIZE]), _oddities(data)
    if oddities > 1:
        return False
    address = stored.number("address")
    has_pointer = address >= _LEAST_POINTER and address % ROW_UNIT == 0
    if not oddities and stored.number("swizzle_repeat") in _SWIZZLE_REPEATS:
        return True
    # In an array of descriptors or pointers, the second word is empty, or has the upper half of the first.
    first, second = struct.unpack_from("<2Q", data)
    is_empty = not second and stored.number("dim0") == 1
    if is_empty or (has_pointer and first >> 32 == second >> 32):
        return False
    if len(data) < HALF_SIZE:
        unused_strides = SLOTS["strides"][stored.rank - 1 :]
        return has_pointer and not oddities and not any(map(stored.code, unused_strides))
    _, row_size = inner_size(stored.arguments.window)
    return row_size > 1 and (has_pointer or not oddities)


def _blocks(data: bytes, pasted: PastedBytes) -> Iterator[bytes]:
    """The bytes of each map in turn. cuBLAS puts maps 64 bytes apart, and two lines of 64 bytes may be two maps."""
    is_one = len(data) == SIZE and len(pasted.lines) != 2
    while data:
        second_half = data[HALF_SIZE:SIZE]
        is_half = not is_one and len(second_half) == HALF_SIZE and _is_plausible(second_half)
        size = HALF_SIZE if is_half else SIZE
        yield data[:size]
        data = data[size:]


def _best_reading(pasted: PastedBytes) -> ByteReading:
    if len(pasted.readings) == 1:
        return pasted.readings[0]
    return min(pasted.readings, key=lambda reading: _implausibility(next(_blocks(reading.data, pasted), b"")))


def is_map(pasted: PastedBytes) -> bool:
    """Whether bytes among other text are a tensor map, by their name or by their looks."""
    data = _best_reading(pasted).data
    if pasted.is_named:
        return len(data) in (SIZE, HALF_SIZE) or (bool(data) and not _oddities(data))
    return _is_plausible(next(_blocks(data, pasted), b""))


def pasted_reports(pasted: PastedBytes, target: Target | str | None) -> Iterator[MapReport]:
    """A report for each map in the bytes. One that is cut off has only an `input.syntax` error."""
    data, how = _best_reading(pasted)
    line = pasted.lines[0].number if pasted.lines else None
    blocks = list(_blocks(data, pasted)) or [b""]
    for index, block in enumerate(blocks, 1):
        lacks_end = pasted.is_cut and index == len(blocks)
        if len(block) == SIZE or (len(block) == HALF_SIZE and not lacks_end):
            report = TensorMap.review_bytes(block, target=target)
            notes = (
                [BYTES.note(f"the text was read as {how}, which gives the likeliest map")] if how and any(block) else []
            )
            yield attrs.evolve(report, findings=(*report.findings, *notes), line=line)
        else:
            yield MapReport({}, _cut_off(len(block), pasted), None, line)


def _cut_off(size: int, pasted: PastedBytes) -> tuple[Finding, ...]:
    message = f"the tensor map is cut off after {count(size, 'byte')}: bytes {size} to {SIZE - 1} are missing"
    if pasted.is_cut:
        return unreadable(message, "Paste it up to its closing bracket or quote.").findings
    return unreadable(message, f"Give all {SIZE} bytes, which are 16 words, or exactly the first {HALF_SIZE}.").findings


def read_maps(lines: Iterable[str], *, target: Target | str | None = None) -> Iterator[MapReport]:
    """A report for each failure dump and each printed map in a log.

    If there is none, bytes that do not look like a map are decoded as one too: the caller expects a map.
    """
    search = _MapSearch()
    is_empty = True
    for dumped in dump_reports(search.other_lines(log_lines(lines)), target):
        is_empty = False
        for pasted in search.take_maps(before=dumped.line):
            yield from pasted_reports(pasted, target)
        yield dumped
    for pasted in search.take_maps() or (search.last_resort() if is_empty else []):
        yield from pasted_reports(pasted, target)


class _MapSearch:
    """Takes the printed maps out of a log, and keeps what `last_resort` needs."""

    def __init__(self) -> None:
        self._maps: list[PastedBytes] = []
        self._longest_other: PastedBytes | None = None
        self._text = ""

    def other_lines(self, lines: Iterable[LogLine]) -> Iterator[LogLine]:
        for item in bytes_and_lines(lines, self._is_wanted):
            if isinstance(item, PastedBytes):
                self._maps.append(item)
                # A line of a failure dump may hold a map's bytes as well.
                yield item.lines[0]
                continue
            if len(self._text) <= MOST_LOOSE_CHARACTERS and not item.is_envelope:
                self._text += f"{item.text}\n"
            yield item

    def _is_wanted(self, pasted: PastedBytes) -> bool:
        if pasted.is_named or is_map(pasted):
            return True
        if _size(pasted) >= TELLING_SIZE // 2 and _size(pasted) > _size(self._longest_other):
            self._longest_other = pasted
        return False

    def take_maps(self, before: int | None = None) -> list[PastedBytes]:
        taken = [pasted for pasted in self._maps if before is None or pasted.lines[0].number < before]
        self._maps = self._maps[len(taken) :]
        return taken

    def last_resort(self) -> list[PastedBytes]:
        """In a short text: the bytes that take up half of its lines, or else the text as nothing but numbers."""
        if len(self._text) > MOST_LOOSE_CHARACTERS:
            return []
        line_count = sum(bool(line.strip()) for line in self._text.split("\n"))
        longest = self._longest_other
        candidates = [longest] if longest and 2 * len(longest.lines) >= line_count else []
        if loose := loose_numbers(self._text):
            candidates.append(loose)
        return [pasted for pasted in candidates if is_map(pasted)][:1] or candidates[:1]


def _size(pasted: PastedBytes | None) -> int:
    return len(pasted.readings[0].data) if pasted else 0
