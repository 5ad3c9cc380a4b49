"""The notes that `decode` adds: how ambiguous input was read, and which legal values look like a common mistake."""

from collections.abc import Iterator, Sequence

from gpudesc.bits.halves import HALF_BITS, LOW_HALF, WHOLE_BITS, high_half, low_half
from gpudesc.bits.known import KnownBits
from gpudesc.decoding.numbers import EXACT_FLOAT_LIMIT, Number, Numeral
from gpudesc.descriptors.matrix import SMEM, SMEM_SWIZZLES, SMEM_VERSION, WGMMA_MATRIX, WGMMA_SWIZZLES
from gpudesc.descriptors.reading import Reading, layout_of, read
from gpudesc.enums import Kind, Swizzle
from gpudesc.findings import Finding, rule
from gpudesc.phrases import hex_value
from gpudesc.swizzles import ATOMS, TENSOR_MAP_SWIZZLES

RADIX = rule("decode.radix", "gpudesc", "Says whether bare digits were taken as hexadecimal or decimal")
PART = rule("decode.part", "gpudesc", "Says when only one half of a value was given or used")
FORMAT = rule("decode.format", "gpudesc", "Says what a value would be in a format other than the one guessed")
GUESS = rule("decode.guess", "gpudesc", "Says when a number was picked or put together by its looks")
SUSPECT = rule("decode.suspect", "gpudesc", "A legal value looks like the result of a common mistake")

CORE_MATRIX_BYTES = 128


def for_spelling(numeral: Numeral, taken: Number, others: Sequence[Number]) -> Iterator[Finding]:
    """Notes on what the spelling of a number left open. `others` are the meanings that were not taken."""
    if numeral.guess:
        yield GUESS.note(numeral.guess, "Write hi=... lo=..., or the whole value, to settle it.")
    names = {10: "decimal", 16: "hexadecimal"}
    for other in others:
        message = f"{numeral.text} was read as {names[taken.base]}; as {names[other.base]} it is "
        yield RADIX.note(message + hex_value(other.value, other.width), "Pass that value to read it the other way.")
    if taken.base == 10 and numeral.text.endswith("00") and _is_shortest_double(abs(taken.value)):
        message = f"{numeral.text} is how JavaScript and spreadsheets print a double, which loses the low bits"
        yield SUSPECT.note(message, "Keep 64-bit values as hex strings.")


def _is_shortest_double(value: int) -> bool:
    digits = repr(float(value)).partition("e")[0].replace(".", "")
    return value >= EXACT_FLOAT_LIMIT and digits.rstrip("0") == str(value).rstrip("0")


def unnamed(text: str) -> Finding:
    return GUESS.note(f"{text} is not named as a descriptor, and was taken for one by its looks")


def listed(text: str) -> Finding:
    return GUESS.note(f"{text} was taken for a descriptor because it stands in a list of them")


def pointer(text: str) -> Finding:
    return GUESS.note(f"{text} is named as a descriptor, but looks like a pointer", "Was its address printed?")


def upper_half(value: int) -> Finding:
    return PART.note(f"read from the upper half of {hex_value(value, WHOLE_BITS)}, where CuTe keeps an idesc")


def for_matrix(reading: Reading, half: str, *, guessed: bool) -> Iterator[Finding]:
    """Notes on a matrix descriptor, of which only one `half` may be known, and whose format may be `guessed`."""
    if half:
        hint = "Write all 16 hex digits, or hi=... lo=..., to read the whole value."
        yield PART.note(f"only the {'high' if half == 'hi' else 'low'} 32 bits are known", hint)
    if reading.format not in ("smem", "wgmma") or half == "lo":
        return
    if not half and (name := _half_with_idesc(reading.value)):
        yield FORMAT.note(f"the {name} half is a legal instruction descriptor, and the other is 0", "Try --as idesc.")
        return
    if not reading.legal:
        return
    if guessed and reading.format == "wgmma":
        fixed = _shown(reading, reading.value | SMEM_VERSION.pattern)
        yield FORMAT.note(f"bit {SMEM_VERSION.span.low} is clear, so only wgmma takes this; for tcgen05 use {fixed}")
    yield from _strides(reading)
    yield from _swizzle(reading)
    if reading.fields["base_offset"] and reading.fields["swizzle"] is not Swizzle.NONE:
        hint = "It is 0 for a tile that begins on the swizzle's period, even when the start steps inside the tile."
        yield SUSPECT.note(f"base_offset is {reading.fields['base_offset']}, as for a misaligned tile", hint)


def _half_with_idesc(value: int) -> str | None:
    """The half that is a legal instruction descriptor while the other is 0."""
    high, low = high_half(value), low_half(value)
    for name, word, other in (("upper", high, low), ("lower", low, high)):
        if not other and any(read("idesc", KnownBits.exactly(word, HALF_BITS), kind).legal for kind in Kind):
            return name
    return None


def _shown(reading: Reading, value: int) -> str:
    if reading.known_mask & LOW_HALF:
        return hex_value(value, WHOLE_BITS)
    return hex_value(high_half(value), HALF_BITS)


def _strides(reading: Reading) -> Iterator[Finding]:
    swizzle, stride = reading.fields["swizzle"], reading.fields["stride_byte_offset"]
    leading = reading.fields["leading_byte_offset"] or 0
    if swizzle is not Swizzle.NONE and stride < ATOMS[swizzle].size == leading:
        message = f"the LBO is {leading} bytes, the usual SBO for swizzle {swizzle}, and the SBO is only {stride}"
        yield SUSPECT.note(message, "If the operand has more than one atom of rows, the two are swapped.")
        return
    if swizzle is not Swizzle.NONE and not stride:
        yield _zero_stride(reading, leading)
        return
    unit = layout_of(reading).fields["stride_byte_offset"].unit
    if swizzle is Swizzle.NONE:
        # Core matrices nearly always abut in one direction.
        undivided = unit * CORE_MATRIX_BYTES
        is_suspect = min(leading, stride) == undivided and not max(leading, stride) % undivided
    else:
        is_suspect = stride == unit * ATOMS[swizzle].size
    if is_suspect:
        value = reading.value
        for name in ("stride_byte_offset", "leading_byte_offset"):
            field = layout_of(reading).fields[name]
            if not (code := field.extract(value)) % unit:
                value = field.replace(value, code // unit)
        message = f"the SBO field holds {stride // unit}, which means {stride} bytes: it counts {unit}-byte units"
        yield SUSPECT.note(message, f"If the offsets were not divided by {unit}, use {_shown(reading, value)}.")


def _zero_stride(reading: Reading, leading: int) -> Finding:
    """The note for an SBO of 0, which is right only if the operand has one swizzle atom in that direction."""
    swizzle, field = reading.fields["swizzle"], layout_of(reading).fields["stride_byte_offset"]
    atom = ATOMS[swizzle]
    message = f"the SBO is 0, so with swizzle {swizzle} every group of {atom.rows} rows reads the same bytes"
    fixed = _shown(reading, field.replace(reading.value, atom.size // field.unit))
    hint = f"If the operand has more than {atom.rows} rows, the usual SBO is {atom.size} bytes: {fixed}."
    if leading == atom.width:
        hint = f"The LBO is {leading}, the pitch of a row, which the swizzle already fixes. {hint}"
    return SUSPECT.note(message, hint)


def _meant_swizzles(format_name: str, code: int) -> Iterator[tuple[Swizzle, str]]:
    """The swizzles that a code stands for in other formats or at another bit, each with an explanation."""
    smem_bit, wgmma_bit = SMEM.field("swizzle").low, WGMMA_MATRIX.field("swizzle").low
    if meant := TENSOR_MAP_SWIZZLES.get(code):
        yield meant, f"{code} means {meant} only in a tensor map"
    if format_name == "smem":
        if meant := WGMMA_SWIZZLES.get(code):
            yield meant, f"{code} means {meant} only to wgmma, and at bit {wgmma_bit}"
        if meant := SMEM_SWIZZLES.get(code >> wgmma_bit - smem_bit):
            yield meant, f"the code for {meant} shifted by {wgmma_bit}, not {smem_bit}, gives these bits"
    elif meant := SMEM_SWIZZLES.get(code):
        yield meant, f"{code} means {meant} only to tcgen05, and at bit {smem_bit}"


def _swizzle(reading: Reading) -> Iterator[Finding]:
    field, swizzle = layout_of(reading).fields["swizzle"], reading.fields["swizzle"]
    code, stride = field.extract(reading.value), reading.fields["stride_byte_offset"]
    if not stride or not code or stride == ATOMS[swizzle].size:
        return
    for meant, why in _meant_swizzles(reading.format, code):
        fix = field.code_of(meant)
        if meant is swizzle or not fix:
            continue
        # A stride below the atom's size makes rows overlap, which shows the mistake even if it fits no swizzle.
        if stride == ATOMS[meant].size or (stride < ATOMS[swizzle].size and meant is Swizzle.B128):
            value = field.replace(reading.value, fix)
            message = f"swizzle code {code} is {swizzle}, whose usual SBO is {ATOMS[swizzle].size} bytes, not {stride}"
            yield SUSPECT.note(message, f"A likely slip: {why}. For {meant} use {_shown(reading, value)}.")
            return
