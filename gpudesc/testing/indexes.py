"""Holds a user's index function to a tile or a fragment, and names the layout that it does implement."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

from gpudesc.arguments import is_sequence, to_integer
from gpudesc.enums import Major
from gpudesc.findings import DescriptorError, bad_argument
from gpudesc.geometry.storage import CHUNK, Storage
from gpudesc.intrinsics import AccessShape
from gpudesc.memory import Fragment, Tile
from gpudesc.memory.formula import to_index
from gpudesc.memory.fragment import spread_of
from gpudesc.memory.tile import tiling_of
from gpudesc.memory.tiles.tiling import Tiling
from gpudesc.phrases import one_of, quote
from gpudesc.swizzles import ATOMS
from gpudesc.testing.c_expressions import c_function
from gpudesc.testing.strided import Table, cute_layout

Place = tuple[int, ...]

# One of each pattern, with the most registers that it can have.
_FRAGMENTS = (
    *(("wgmma.m64n256k16.f32.f16.f16", operand) for operand in "da"),
    ("wgmma.m64n256k16.f16.f16.f16", "d"),
    ("wgmma.m64n256k8.f32.tf32.tf32", "a"),
    ("wgmma.m64n256k32.f32.e4m3.e4m3", "a"),
    *((f"tcgen05.ld.{shape}.x32{pack}", None) for shape in AccessShape for pack in ("", ".pack::16b")),
    *((f"ldmatrix.{form}", None) for form in ("x4", "x4.trans", "m8n16.x4", "m16n16.x2.trans")),
    ("stmatrix.m16n8.x4.trans", None),
)


def check_index(
    layout: Tile | Fragment,
    function: Callable[..., Any] | str | Sequence[str],
    *,
    unit: Literal["bytes", "elements"] = "bytes",
    names: Sequence[str] | None = None,
    constants: Mapping[str, int] | None = None,
) -> None:
    """Raise `AssertionError` unless an index function is right for every element of a tile or a fragment.

    For a tile, `function(mn, k)` gives an element's offset from the tile's start in `unit`s, or else its address. For
    a fragment, `function(thread, reg)` or `function(thread, reg, part)` gives the row and the column.

    In place of a function, give a C expression, or two for a fragment. Its variables are ints with those names, or
    with `names`. `constants` has the values of any other names, such as {"BK": 64}.

    >>> from gpudesc import testing
    >>> from gpudesc.memory import Tile
    >>> tile = Tile(shape=(128, 64), type="bf16", major="k", swizzle="128B")
    >>> testing.check_index(tile, "mn * 64 + (k ^ (mn & 7) << 3)", unit="elements")
    >>> testing.check_index(tile, lambda mn, k: 2 * (mn * 64 + k))
    Traceback (most recent call last):
    AssertionError: For mn=1, k=0 the function gives 128, but the element lies at 144...
    """
    if not isinstance(layout, Tile | Fragment):
        raise bad_argument(f"the layout must be a Tile or a Fragment, not {quote(layout)}")
    if unit not in ("bytes", "elements"):
        raise bad_argument(f"unit is {quote(unit)}, must be 'bytes' or 'elements'")
    if callable(function) and (names or constants):
        raise bad_argument("names and constants are for a C expression, not for a Python function")
    own_names = ("mn", "k") if isinstance(layout, Tile) else ("thread", "reg", "part")
    if names is None:
        has_parts = isinstance(layout, Fragment) and layout.per_register > 1
        names = own_names if has_parts or (callable(function) and not _takes(function, 2)) else own_names[:2]
    if not (is_sequence(names) and 2 <= len(names) <= len(own_names) and all(isinstance(n, str) and n for n in names)):
        raise bad_argument(f"names is {quote(names)}, must have your names for {one_of(own_names, 'and')}")
    if not callable(function):
        function = _from_c(function, 1 if isinstance(layout, Tile) else 2, names, constants or {})
    elif not _takes(function, len(names)):
        names = names[:2]
        if not _takes(function, 2):
            raise bad_argument(f"the function must take {one_of(own_names, 'and')}")
    if isinstance(layout, Tile):
        lines = list(_tile_faults(tiling_of(layout), function, names, unit))
    else:
        lines = list(_fragment_faults(layout, function, names))
    if lines:
        raise AssertionError("\n".join(lines))


def _takes(function: Callable[..., Any], arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except TypeError:
        return False
    return True


def _from_c(given: object, wanted: int, names: Sequence[str], constants: Mapping[str, int]) -> Callable[..., Any]:
    texts = list(given) if isinstance(given, list | tuple) else [given]
    if len(texts) != wanted or not all(isinstance(text, str) for text in texts):
        expressions = "a C expression" if wanted == 1 else "two C expressions, for the row and the column"
        raise bad_argument(f"the function must be callable or {expressions}, not {quote(given)}")
    functions = [c_function(str(text), names, constants) for text in texts]
    return functions[0] if wanted == 1 else lambda *place: [each(*place) for each in functions]


def _spelled(names: Sequence[str], place: Place) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(names, place, strict=True))


def _results(
    function: Callable[..., Any], names: Sequence[str], sizes: Sequence[int], width: int
) -> dict[Place, Place]:
    """What the function gives at each place, as `width` integers."""
    found = {}
    for place in itertools.product(*map(range, sizes[: len(names)])):
        try:
            result = function(*place)
        except Exception as error:
            raise AssertionError(
                f"For {_spelled(names, place)} the function raised {type(error).__name__}: {error}"
            ) from error
        try:
            found[place] = tuple(to_integer(each, "") for each in (result if is_sequence(result) else [result]))
        except DescriptorError:
            found[place] = ()
        if len(found[place]) != width:
            wanted = "an integer" if width == 1 else "two integers, the row and the column"
            raise AssertionError(f"For {_spelled(names, place)} the function gives {quote(result)}, not {wanted}.")
    return found


def _collision(found: Mapping[Place, Place], names: Sequence[str]) -> str:
    first_with: dict[Place, Place] = {}
    for place, result in found.items():
        if (other := first_with.setdefault(result, place)) != place:
            return f" It gives {_spelled(names, other)} and {_spelled(names, place)} the same result."
    return ""


def _offset(tiling: Tiling, unit: str, mn: int, k: int) -> int:
    """From the tile's start. Among elements under a byte, the swizzle keeps each one's place in its chunk."""
    offset: int = tiling.address_of(mn, k) - tiling.address
    if unit == "bytes":
        return offset
    per_chunk = tiling.storage.elements_in(CHUNK)
    return offset // CHUNK * per_chunk + (k if tiling.major is Major.K else mn) % per_chunk


def _tile_faults(tiling: Tiling, function: Callable[..., Any], names: Sequence[str], unit: str) -> Iterator[str]:
    found, (rows, columns) = _results(function, names, tiling.shape, 1), map(range, tiling.shape)
    address = tiling.address if unit == "bytes" else tiling.storage.elements_in(tiling.address)
    start = address if found[0, 0] == (address,) else 0
    wanted = [[start + _offset(tiling, unit, mn, k) for k in columns] for mn in rows]
    if not (wrong := [(mn, k) for (mn, k), (offset,) in found.items() if offset != wanted[mn][k]]):
        return
    given, (mn, k) = [[found[mn, k][0] for k in columns] for mn in rows], wrong[0]
    yield f"For {_spelled(names, wrong[0])} the function gives {given[mn][k]}, but the element lies at {wanted[mn][k]}."
    yield f"{len(wrong)} of {len(found)} elements are wrong.{_collision(found, names)}"
    if others := _other_tiles(tiling, unit, given, start):
        yield f"The function implements this tile with {', or else with '.join(others)}."
    elif all(given[mn][k] == mn * given[1][0] + k * given[0][1] for mn, k in found):
        atoms = f"atoms of {tiling.atom.rows} rows of {tiling.atom.width} bytes"
        yield f"The function implements a plain matrix, but the tile has {atoms} and swizzle {tiling.swizzle}."
    yield from _in_cute(f"from ({', '.join(names)}) to {unit}", given, wanted, "tile")
    if unit == "bytes" and all(map(str.isidentifier, names)) and all(map(str.isascii, names)):
        formula = tiling._replace(address=start).address_of(*map(to_index, names, names, tiling.shape))
        yield f"This is right: {formula.to_c()}"


def _other_tiles(tiling: Tiling, unit: str, given: Table, start: int) -> list[str]:
    """Each of the smallest sets of changes to the tile and the call that make the function right, in words."""
    first, matches = given[0][0], []
    sizes = dict.fromkeys([tiling.storage, *(Storage(bits, padded=False) for bits in (8, 16, 32))])
    ways = itertools.product(ATOMS, Major, sizes, ("bytes", "elements"), (False, True))
    for swizzle, major, storage, other_unit, is_swapped in ways:
        other = tiling._replace(swizzle=swizzle, major=major, storage=storage, address=0)
        if any(size % multiple for size, multiple in zip(other.shape, other.multiples, strict=True)):
            continue
        step = -1 if is_swapped else 1
        places = itertools.product(*map(range, tiling.shape))
        if all(given[mn][k] - first == _offset(other, other_unit, *(mn, k)[::step]) for mn, k in places):
            changes = {
                f"swizzle {swizzle} in place of {tiling.swizzle}": swizzle is not tiling.swizzle,
                f"major {major} in place of {tiling.major}": major is not tiling.major,
                f"a type of {storage.bits} bits in place of {tiling.type}": storage != tiling.storage,
                f"unit {other_unit!r} in place of {unit!r}": other_unit != unit,
                "its two arguments swapped": is_swapped,
                f"{first - start} added to every offset": first != start,
            }
            matches.append([words for words, differs in changes.items() if differs])
    return [one_of(changes, "and") for changes in matches if len(changes) == min(map(len, matches))]


def _in_cute(mapping: str, given: Table, wanted: Table, noun: str) -> Iterator[str]:
    if theirs := cute_layout(given):
        yield f"As CuTe layouts {mapping}:"
        yield f"  function  {theirs}"
        yield f"  {noun:8}  {cute_layout(wanted) or 'none'}"
    else:
        yield "The function is no strided layout, with or without a swizzle."


def _fragment_faults(fragment: Fragment, function: Callable[..., Any], names: Sequence[str]) -> Iterator[str]:
    found = _results(function, names, (fragment.threads, fragment.registers, fragment.per_register), 2)
    wanted: dict[Place, Place] = {place: fragment.element(*place) for place in found}
    if not (wrong := [place for place in found if found[place] != wanted[place]]):
        return
    first, spread = wrong[0], spread_of(fragment)
    yield f"For {_spelled(names, first)} the function gives {found[first]}, but that holds element {wanted[first]}."
    axes = [axis for i, axis in enumerate(spread.axes) if any(found[place][i] != wanted[place][i] for place in wrong)]
    yield f"{len(wrong)} of {len(found)} are wrong, in the {' or the '.join(axes)}.{_collision(found, names)}"
    for other, step in itertools.product([fragment, *itertools.starmap(Fragment, _FRAGMENTS)], (1, -1)):
        if _implements(found, other, step):
            swapped = ", with the row and the column swapped" if step < 0 else ""
            yield f"The function implements the pattern of {spread_of(other).title}{swapped}."
            break
    tables: list[list[list[int]]] = [[[] for _ in range(fragment.threads)] for _ in range(2)]
    for table, elements in ((tables[0], found), (tables[1], wanted)):
        for (thread, *_), (row, column) in elements.items():
            table[thread].append(row + fragment.shape[0] * column)
    mapping = f"from (thread, value) to {spread.axes[0]} + {fragment.shape[0]} * column"
    yield from _in_cute(mapping, tables[0], tables[1], "fragment")


def _implements(found: Mapping[Place, Place], other: Fragment, step: int) -> bool:
    """Whether the results agree with another fragment in the threads and registers that both have."""
    last = max(found)
    if len(last) > 2 and last[2] not in (0, other.per_register - 1):
        return False
    common = (place for place in found if place[0] < other.threads and place[1] < other.registers)
    return all(found[place][::step] == other.element(*place) for place in common)
