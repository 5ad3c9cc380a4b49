"""Parses one number, as source code, compilers, debuggers and logs write it."""

import re
import sys
from typing import NamedTuple

from gpudesc.phrases import quote

WORD_LIMIT = 1 << 32
# The fewest digits of a legal instruction descriptor, and of a whole matrix descriptor with a swizzle.
WORD_DIGITS = 7
WHOLE_DIGITS = 15
# Every integer below this survives a trip through a double.
EXACT_FLOAT_LIMIT = 1 << sys.float_info.mant_dig

_INTEGER = re.compile(
    r"(?P<sign>[-+]?)(?:(?:0x|32h|64h)(?P<hex>[0-9a-f]++)|0b(?P<binary>[01]++)(?![0-9a-f])"
    r"|(?P<assembler>[0-9a-f]{7,}+)h|(?P<bare>[0-9a-f]++))(?P<suffix>u?ll|llu|u?l|lu|u|[ui]size|u?i?(?:32|64))?"
)
_FLOAT = r"([-+]?\d{1,20})(?:[.,](\d{0,40}))?(?:e\+?(\d{1,2}))?"
_SEPARATORS = str.maketrans("", "", "_'`")
_SMALL_DIGITS = 4
_LONGEST = 200
_DECIMAL_DIGITS = len(str(1 << 64))


class Number(NamedTuple):
    """An unsigned value and the width that its size or spelling implies. `half` is "hi", "lo" or ""."""

    value: int
    width: int
    base: int
    half: str = ""


class Numeral(NamedTuple):
    """A number as it is written. `meanings` has two entries if its digits could be decimal or hex.

    It has none if the number cannot be read, and then `fault` holds a message and a hint. `marked` says that the base
    is written out, as by 0x. `guess` tells how parts were put together, where the text left that open.
    """

    text: str
    meanings: tuple[Number, ...]
    digits: int
    marked: bool
    floating: bool = False
    fault: tuple[str, str] = ("", "")
    guess: str = ""

    @property
    def value(self) -> int:
        """The first meaning, or 0 if there is none."""
        return self.meanings[0].value if self.meanings else 0

    @property
    def is_small(self) -> bool:
        """Whether it is written as indexes and counts are."""
        return not self.marked and self.digits <= _SMALL_DIGITS

    @property
    def words(self) -> tuple[Number, ...]:
        """The meanings that have 32 bits."""
        return tuple(number for number in self.meanings if number.width == 32)


def number_of(value: int, base: int, width: int = 0) -> Number | None:
    """A value as 32 or 64 bits, negative ones in two's complement; None if it needs more."""
    if not -(1 << 63) <= value < 1 << 64:
        return None
    if width != 64 and -(1 << 31) <= value < WORD_LIMIT:
        return Number(value % WORD_LIMIT, 32, base)
    return Number(value % (1 << 64), 64, base)


def numeral_of(text: str, declared_width: int = 0) -> Numeral | None:
    """The number that a word spells, if any. `declared_width` is that of a type before it, such as i64."""
    plain = text.lower().translate(_SEPARATORS)
    if not text.isascii() or text.startswith("_"):
        return None
    if match := _INTEGER.fullmatch(plain):
        return _integer(text, match, declared_width)
    if re.match(r"[-+]?0(?:x[0-9a-f]|b[01])", plain):
        fault = (f"{quote(text)} is not a well-formed number", "Check for a stray or missing character.")
        return Numeral(text, (), len(plain), marked=True, fault=fault)
    if match := re.fullmatch(_FLOAT, plain):
        return _float(text, match[1], match[2] or "", int(match[3] or 0))
    return None


def _integer(text: str, match: re.Match[str], declared_width: int) -> Numeral | None:
    sign, bare = match["sign"], match["bare"]
    digits = match["hex"] or match["binary"] or match["assembler"] or bare
    if bare:
        bases = _bases_of(bare, typed=bool(sign or declared_width or match["suffix"]))
    else:
        bases = [2 if match["binary"] else 16]
    if not bases:
        return None
    meanings = []
    for base in bases:
        # A small value counts as 64 bits only if it is written out in full.
        wide = (base, len(digits)) in ((16, 16), (2, 64)) or (declared_width == 64 and sign == "-")
        if len(digits) <= _LONGEST and (number := number_of(int(sign + digits, base), base, 64 if wide else 0)):
            meanings.append(number)
    if meanings:
        return Numeral(text, tuple(meanings), len(digits), marked=not bare)
    fault = (f"{quote(text)} exceeds 64 bits", "No descriptor is wider; check for a stray digit.")
    return Numeral(text, (), len(digits), marked=not bare, fault=fault)


def _bases_of(digits: str, *, typed: bool) -> list[int]:
    """The bases that bare digits may be in; none for a word such as "face" or "b32"."""
    if not digits.isdigit():
        is_hex = len(digits) in (8, 16) or (len(digits) > _SMALL_DIGITS and not digits.isalpha())
        return [16] if is_hex else []
    if len(digits) > _DECIMAL_DIGITS and not digits.strip("01"):
        return [2]
    return [10, 16] if 4 <= len(digits) <= 16 and not typed else [10]


def _float(text: str, whole: str, fraction: str, exponent: int) -> Numeral | None:
    """A float is a number only if it is whole, and is 0 or as long as a descriptor."""
    value = int(whole + fraction[:exponent].ljust(exponent, "0"))
    digits = len(str(abs(value)))
    if fraction[exponent:].strip("0") or (value and digits < WORD_DIGITS):
        return None
    number = number_of(value, 10)
    rounded = len(fraction) < exponent or (abs(value) >= EXACT_FLOAT_LIMIT and float(value) == value)
    if number and not rounded:
        return Numeral(text, (number,), digits, marked=False, floating=True)
    fault = (f"{quote(text)} is a float, and may have lost its low bits", "Print the value as an integer, or in hex.")
    return Numeral(text, (), digits, marked=False, floating=True, fault=fault)


def little_endian(text: str, parts: list[int], part_width: int, base: int = 16) -> Numeral:
    """The value that bytes or words make in memory."""
    data = b"".join((part % (1 << part_width)).to_bytes(part_width // 8, "little") for part in parts)
    number = Number(int.from_bytes(data, "little"), 8 * len(data), base)
    return Numeral(text, (number,), 2 * len(data), marked=True)
