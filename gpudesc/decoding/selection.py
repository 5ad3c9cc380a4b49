"""Decides which numbers in a line are descriptors, and in which base they are written."""

import re
from collections.abc import Iterator, Sequence

from gpudesc.decoding import notes
from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.numbers import Candidate, Number
from gpudesc.descriptors.reading import Reading
from gpudesc.findings import InputError, errors_in, unreadable
from gpudesc.phrases import hex_value, quote

_DESCRIPTOR = re.compile(r"desc(?!end|ent|ri(?:be|ption))|zero_?col")
_INSTRUCTION = re.compile(r"(?<![a-z])i_?desc|inst\w*desc")
_OTHER = re.compile(r"addr|ptr|pointer|hash|seed|mask|flag|hint|policy|time|size|bytes|count|tmem|id$|(?<![a-z])pc$")
_WORD = 0xFFFFFFFF


def selected(candidates: Sequence[Candidate], options: Options) -> Iterator[tuple[Candidate, tuple[Reading, ...]]]:
    """The numbers that are descriptors, with their readings. An unnamed repeat, as in a union, is left out."""
    seen, company = set(), any(candidate.digits >= 15 and _is_named(candidate) for candidate in candidates)
    for whole in candidates:
        for candidate in _unfused(whole, options):
            if candidate.alone:
                yield candidate, read_candidate(candidate, options)
                continue
            named = _is_named(candidate)
            readings = _named(candidate, options) if named else _unnamed(candidate, options, len(candidates), company)
            if readings and (named or (readings[0].value, readings[0].known_mask) not in seen):
                seen.add((readings[0].value, readings[0].known_mask))
                yield candidate, readings


def _is_pointer(candidate: Candidate) -> bool:
    """No layout has the strides that these ranges would mean."""
    value = candidate.meanings[0].value if candidate.meanings else 0
    return 0x50 << 40 <= value < 1 << 48 or (value >> 48 == 0xFFFF and value != (1 << 64) - 1)


def _is_named(candidate: Candidate) -> bool:
    label = candidate.label[-64:]
    if not _DESCRIPTOR.search(label) or _OTHER.search(label.rpartition("desc")[2]) or _is_pointer(candidate):
        return False
    # A descriptor that was never set is 0; a file descriptor is a small number too.
    return candidate.marked or candidate.digits > 4 or (candidate.text == "0" and label != "descriptor")


def _named(candidate: Candidate, options: Options) -> tuple[Reading, ...]:
    """A log mixes formats, so a name outranks options that cannot be meant for its value."""
    plain = Options(None, None, None, None, options.target)
    if _INSTRUCTION.search(candidate.label[-64:]):
        return read_candidate(candidate, options if options.format == "idesc" else plain._replace(format="idesc"))
    try:
        return read_candidate(candidate, options)
    except InputError:
        return read_candidate(candidate, plain)


def _unnamed(candidate: Candidate, options: Options, neighbours: int, company: bool) -> tuple[Reading, ...]:
    """The readings of a number in prose, or none if it is more likely a pointer, a time or a count."""
    if not candidate.meanings:
        return ()
    value, half, label = candidate.meanings[0].value, candidate.meanings[0].half, candidate.label[-64:]
    if options.format in ("tmem", "zero-column-mask"):
        wanted = "tmem" in label or "taddr" in label or (neighbours == 1 and candidate.marked)
        return read_candidate(candidate, options) if wanted and (options.format != "tmem" or value <= _WORD) else ()
    if _is_pointer(candidate) or (candidate.digits < 7 and not (half and candidate.marked)) or _OTHER.search(label):
        return ()
    try:
        readings = read_candidate(candidate, options)
    except InputError:
        return ()
    first = readings[0]
    if _is_blank(first) or (options.format in ("smem", "wgmma") and not first.known_mask >> 32):
        return ()
    if candidate.marked:
        allowed = 2 if value <= _WORD or candidate.digits >= 15 else 1
    else:
        # Bare digits with one error are a faulty descriptor only if something else speaks for that.
        allowed = company or options.format == "idesc" or candidate.digits >= 16 or candidate.text[0] == "0"
    return readings if _doubt(first) <= allowed else ()


def _unfused(candidate: Candidate, options: Options) -> Sequence[Candidate]:
    """Two words side by side are halves of one value, unless only apart do they make sense."""
    if " " not in candidate.text or len(candidate.meanings) != 1 or options.format or candidate.meanings[0].width < 64:
        return [candidate]
    whole = candidate.meanings[0]
    words = [Number(whole.value >> shift & _WORD, 32, 16) for shift in (0, 32)]
    firsts = [readings_of(word, options)[0] for word in words]
    if readings_of(whole, options)[0].legal or not all(r.format == "idesc" and r.legal for r in firsts):
        return [candidate]
    return [candidate._replace(text=hex_value(word.value, 32), meanings=(word,), digits=8) for word in words]


def _is_blank(reading: Reading) -> bool:
    """Read as wgmma only because nothing that makes a descriptor is set."""
    return reading.format == "wgmma" and not reading.fields["stride_byte_offset"] and not reading.value >> 62


def _doubt(reading: Reading) -> int:
    """How unlike a real descriptor a reading is: its errors, and strides that no layout has."""
    stride, leading = (reading.fields.get(name) or 0 for name in ("stride_byte_offset", "leading_byte_offset"))
    odd_leading = leading > 16 and leading % 128 and reading.fields.get("leading_mode") != "absolute"
    return len(errors_in(reading.findings)) + 2 * bool(stride % 128 or odd_leading or _is_blank(reading))


def read_candidate(candidate: Candidate, options: Options) -> tuple[Reading, ...]:
    if not candidate.meanings:
        raise unreadable(f"{quote(candidate.text)} exceeds 64 bits", "No descriptor is wider; check for a stray digit.")
    if len(candidate.meanings) == 1:
        return readings_of(candidate.meanings[0], options)
    choices, failure = [], None
    for number in candidate.meanings:
        try:
            readings = readings_of(number, options)
        except InputError as error:
            failure = failure or error
            continue
        # printf's %x gives these lengths; at any other, hex must be flawless to win.
        usual = candidate.digits in (7, 8, 12, 16) or candidate.text[0] == "0"
        doubt = _doubt(readings[0])
        if number.base == 10 or usual or not doubt:
            favourite = 16 if candidate.digits == 16 or candidate.text[0] == "0" else 10
            choices.append((doubt, number.base != favourite, number, readings))
    if failure and not choices:
        raise failure
    *_, taken, readings = min(choices, key=lambda choice: choice[:2])
    note = notes.radix(candidate.text, taken, next(number for number in candidate.meanings if number is not taken))
    return tuple(reading._with(note) for reading in readings)
