"""Text that is nothing but numbers, as a loop over the words of a record prints them."""

import re

from gpudesc.pastes.byte_forms import PastedBytes, bare_readings
from gpudesc.syntax.text import clean

# Enough for 128 bytes in any form, with a prefix on every line.
MOST_CHARACTERS = 1 << 13
_FEWEST_NUMBERS = 4
_LABEL = re.compile(r"^.*[=:]", re.M)


def loose_numbers(text: str) -> PastedBytes | None:
    """The numbers of a short text, each line of which may begin with a label."""
    words = _LABEL.sub("", clean(text)).lower().replace(",", " ").split()
    if len(words) < _FEWEST_NUMBERS:
        return None
    readings = bare_readings(words)
    return PastedBytes(readings) if readings else None
