"""Joins 32-bit halves, and bytes, into 64-bit values."""

from collections.abc import Iterable

from gpudesc.decoding.formats import Options, readings_of
from gpudesc.decoding.likeness import doubt, read_numeral
from gpudesc.decoding.logs.names import Name, NameRole
from gpudesc.decoding.logs.runs import NumberRun
from gpudesc.decoding.numbers import WORD_DIGITS, Number, Numeral, little_endian
from gpudesc.enums import Swizzle

_OTHER_HALF = {"hi": "lo", "lo": "hi"}


def joined_runs(runs: Iterable[NumberRun], options: Options) -> list[NumberRun]:
    """The runs with their halves joined: by names such as `hi` and `lo`, or else by their order."""
    result: list[NumberRun] = []
    waiting: dict[tuple[str, str], int] = {}
    for run in runs:
        name, first = run.name, run.numerals[0]
        if not name.half or not first.words or name.role is NameRole.OTHER:
            result.append(run._replace(numerals=_joined_by_place(run, options)))
            continue
        wanted = _OTHER_HALF[name.half]
        place = waiting.pop((name.stem, wanted), None)
        if place is None and not name.stem and result and result[-1].name.half == wanted:
            place = waiting.pop((result[-1].name.stem, wanted), None)
        if place is None:
            if len(run.numerals) == 1:
                waiting[name.stem, name.half] = len(result)
            result.append(run._replace(numerals=[_as_half(numeral, name.half) for numeral in run.numerals]))
            continue
        partner = result[place]
        halves = {name.half: first, wanted: partner.numerals[0]}
        whole = _joined(halves["lo"], halves["hi"], f"hi={halves['hi'].text} lo={halves['lo'].text}")
        result[place] = NumberRun(_whole_name(partner.name, name), [whole])
        if run.numerals[1:]:
            result.append(NumberRun(Name(), run.numerals[1:]))
    return result


def _whole_name(first: Name, second: Name) -> Name:
    name = second if second.role is NameRole.DESCRIPTOR and first.role is not NameRole.DESCRIPTOR else first
    text = " ".join([*name.text.split(" ")[:-1], name.stem]).strip(" .").replace("__", "_")
    return name._replace(half="", text=text)


def _as_half(numeral: Numeral, half: str) -> Numeral:
    if not numeral.words:
        return numeral
    return numeral._replace(meanings=tuple(number._replace(half=half) for number in numeral.words))


def _joined(low: Numeral, high: Numeral, text: str) -> Numeral:
    """The value with these halves. Where their digits may be decimal or hex, both are read in the same base."""
    pairs = [(a, b) for a in low.words for b in high.words if a.base == b.base] or [(low.words[0], high.words[0])]
    meanings = tuple(Number(b.value << 32 | a.value, 64, b.base) for a, b in pairs)
    return Numeral(text, meanings, 8 + high.digits, high.marked)


def _joined_by_place(run: NumberRun, options: Options) -> list[Numeral]:
    numerals = run.numerals
    if len(numerals) % 2:
        return numerals
    wants_words = options.format in ("idesc", "tmem") or run.name.format == "idesc"
    if wants_words or run.name.role is NameRole.OTHER or not all(n.words for n in numerals):
        return numerals
    is_one_descriptor = run.name.role is NameRole.DESCRIPTOR and not run.name.plural
    if is_one_descriptor and len(numerals) in (4, 8):
        part_width = 64 // len(numerals)
        if all(numeral.value < 1 << part_width for numeral in numerals) and any(n.value for n in numerals):
            whole = little_endian(" ".join(n.text for n in numerals), [n.value for n in numerals], part_width)
            return [whole._replace(guess="the parts were read in memory order, lowest first")]
    if len(numerals) == 2 and (by_notation := _joined_by_notation(run, options)):
        return [by_notation]
    wholes = []
    for first, second in zip(numerals[::2], numerals[1::2], strict=True):
        by_looks = _joined_by_looks(first, second, options, is_named=is_one_descriptor)
        if not by_looks:
            return numerals
        wholes.append(by_looks)
    return wholes


def _joined_by_notation(run: NumberRun, options: Options) -> Numeral | None:
    """Joins two words whose notation gives their order: `{low, high}`, `<i32 low, i32 high>` or `high:low`."""
    first, second = run.numerals
    if run.colon and first.digits == second.digits == 8:
        whole, order = _joined(second, first, f"{first.text}:{second.text}"), "high"
    elif run.bracket in ("{", "<") and (
        run.name.role is NameRole.DESCRIPTOR or not (first.is_small and second.is_small)
    ):
        whole, order = _joined(first, second, f"{{{first.text}, {second.text}}}"), "low"
    else:
        return None
    if read_numeral(whole, options)[0].legal:
        return whole
    if are_instructions(first, second, options):
        return None
    return whole._replace(guess=f"two words were read as the halves of one value, {order} half first")


def are_instructions(first: Numeral, second: Numeral, options: Options) -> bool:
    """Whether two words make sense apart: neither is a high word, and one is a legal instruction descriptor."""
    readings = [read_numeral(word, options)[0] for word in (first, second)]
    return all(reading.format == "idesc" for reading in readings) and any(reading.legal for reading in readings)


def _joined_by_looks(first: Numeral, second: Numeral, options: Options, *, is_named: bool) -> Numeral | None:
    """Joins two words in whichever order makes a descriptor of them, if one does."""
    are_alike = first.marked == second.marked or first.digits == second.digits == 8
    if first.is_small or second.is_small or not are_alike:
        return None
    if max(first.digits, second.digits) < WORD_DIGITS and not is_named:
        return None
    text, choices = f"{first.text} {second.text}", []
    for low, high, order in ((second, first, "high"), (first, second, "low")):
        whole = _joined(low, high, text)
        reading = read_numeral(whole, options)[0]
        is_telling = reading.format == "smem" or reading.fields.get("swizzle") is not Swizzle.NONE
        low_is_legal = any(readings_of(word._replace(half="lo"), options)[0].legal for word in low.words)
        if doubt(reading) <= 1 and (is_named or is_telling) and low_is_legal:
            guess = f"two words were read as the halves of one value, {order} half first"
            choices.append((doubt(reading), whole._replace(guess=guess)))
    apart = (read_numeral(word, options)[0] for word in (first, second))
    if not choices or any(reading.format == "idesc" and reading.legal for reading in apart):
        return None
    return min(choices, key=lambda choice: choice[0])[1]
