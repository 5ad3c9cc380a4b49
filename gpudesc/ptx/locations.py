"""The `.loc` directives of one function: each statement's source line, and the calls that it was inlined through."""

import bisect
import functools
import re
from array import array
from collections.abc import Mapping

from gpudesc.syntax.texts import Texts

DEEPEST_INLINING = 64

_ESCAPE = re.compile(rb"""\\(?:([0-3][0-7]{2})|([\\"']))""")
_POSITION = re.compile(r"(\d{1,9})\s++(\d{1,9})(?:\s++(\d{1,9}))?")

# A file's number, a line and a column.
_Position = tuple[str | None, ...]


class Locations:
    """The `.loc` directives of one function.

    Most directives are never asked about, so they are kept as text.
    """

    def __init__(self) -> None:
        self._statements, self._texts = array("I"), Texts()

    def add(self, index: int, text: str) -> None:
        self._statements.append(index)
        self._texts.append(text)

    @functools.cached_property
    def _places(self) -> dict[_Position, list[int]]:
        """The directives that name each position. `inlined_at` refers to the last such before it."""
        places: dict[_Position, list[int]] = {}
        for place in range(len(self._texts)):
            if position := _POSITION.match(self._texts[place]):
                places.setdefault(position.groups(), []).append(place)
        return places

    def sources_of(self, names: Mapping[str, str], index: int) -> tuple[str, ...]:
        """Innermost first. `names` are the files by their numbers."""
        place = bisect.bisect_right(self._statements, index) - 1
        position = _POSITION.match(self._texts[place]) if place >= 0 else None
        sources: list[str] = []
        while position and len(sources) < DEEPEST_INLINING:
            if int(position[2]):
                sources.append(f"{names.get(position[1], '?')}:{int(position[2])}")
            call = self._texts[place].partition("inlined_at")[2].strip() if place >= 0 else ""
            if position := _POSITION.match(call):
                namers = self._places.get(position.groups(), [])
                earlier = bisect.bisect_left(namers, place)
                place = namers[earlier - 1] if earlier else -1
        return tuple(sources)


def unescaped(text: str) -> str:
    """A file name as PTX and nvdisasm spell it. As in C, an octal escape stands for one byte."""
    if "\\" not in text:
        return text
    data = _ESCAPE.sub(lambda escape: escape[2] or bytes([int(escape[1], 8)]), text.encode(errors="replace"))
    return data.decode(errors="backslashreplace")
