"""Takes printed tensor maps out of a log, so that `decode` does not read their words as descriptors."""

from collections.abc import Iterable, Iterator

from gpudesc.pastes.byte_finder import ByteFinder
from gpudesc.pastes.byte_forms import TELLING_SIZE, PastedBytes
from gpudesc.pastes.loose_numbers import loose_numbers


def _is_map(pasted: PastedBytes) -> bool:
    if not pasted.is_named and all(len(reading.data) < TELLING_SIZE for reading in pasted.readings):
        return False
    # Most logs hold no map, and are read sooner without the tensor-map code.
    from gpudesc.memory.dumps.printed import is_map

    return is_map(pasted)


def maps_and_lines(lines: Iterable[tuple[int, str]]) -> Iterator[PastedBytes | tuple[int, str]]:
    """The maps, and the numbered lines that hold none. A line waits only while it may be the start of a map."""
    finder = ByteFinder()
    held: dict[int, str] = {}
    for number, line in lines:
        found = list(finder.read(line, number))
        if not held and not found and finder.first_open_line is None:
            yield number, line
            continue
        held[number] = line
        yield from _released(held, found, finder.first_open_line)
    yield from _released(held, finder.finish(), None)


def _released(
    held: dict[int, str], found: Iterable[PastedBytes], first_open_line: int | None
) -> Iterator[PastedBytes | tuple[int, str]]:
    for pasted in filter(_is_map, found):
        yield from _taken(held, pasted.lines[0])
        for number in pasted.lines:
            held.pop(number, None)
        yield pasted
    yield from _taken(held, first_open_line)


def _taken(held: dict[int, str], before: int | None) -> Iterator[tuple[int, str]]:
    while held and (before is None or next(iter(held)) < before):
        number = next(iter(held))
        yield number, held.pop(number)


def maps_in_argument(text: str) -> list[PastedBytes]:
    """The maps in an argument, which may also be a map's numbers alone."""
    found = [item for item in maps_and_lines(enumerate(text.split("\n"), 1)) if isinstance(item, PastedBytes)]
    if not found and (loose := loose_numbers(text)) and _is_map(loose):
        return [loose]
    return found
