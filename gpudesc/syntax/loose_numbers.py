"""Text that is nothing but numbers, as a loop over the words of a record prints them."""

import re

from gpudesc.syntax.byte_forms import ByteReading, PastedBytes, list_readings
from gpudesc.syntax.text import clean

# Enough for 128 bytes in any form, with a prefix on every line.
MOST_CHARACTERS = 1 << 13
_FEWEST_NUMBERS = 4
_LABEL = re.compile(r"^.*[=:]", re.M)
_HEX = re.compile(r"(?:0x)?[0-9a-f]{1,16}")
_DECIMAL = re.compile(r"-?\d{1,20}")


def loose_numbers(text: str) -> PastedBytes | None:
    """The numbers of a short text, each line of which may begin with a label."""
    words = _LABEL.sub("", clean(text)).lower().replace(",", " ").split()
    if len(words) < _FEWEST_NUMBERS:
        return None
    readings: list[ByteReading] = []
    for base, pattern in ((10, _DECIMAL), (16, _HEX)):
        if all(map(pattern.fullmatch, words)):
            readings += list_readings([int(word, base) for word in words])
    return PastedBytes(tuple(readings)) if readings else None
