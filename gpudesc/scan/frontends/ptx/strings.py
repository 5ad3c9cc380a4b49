"""The strings of PTX, which nvdisasm prints unchanged."""

import re

_ESCAPE = re.compile(rb"""\\(?:([0-3][0-7]{2})|([\\"']))""")


def unescaped(text: str) -> str:
    """As in C, an octal escape stands for one byte, so a character outside ASCII is spelled as several."""
    if "\\" not in text:
        return text
    data = _ESCAPE.sub(lambda escape: escape[2] or bytes([int(escape[1], 8)]), text.encode(errors="replace"))
    return data.decode(errors="backslashreplace")
