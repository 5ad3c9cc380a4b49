"""Where a function's variables lie in shared memory."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudesc.ptx.declarations import Variable
from gpudesc.swizzles import LONGEST_PERIOD

# The system keeps the bytes below this.
FIRST_ADDRESS = 0x400

_LEAST_DYNAMIC_ALIGNMENT = 16
# A function's own variable is _ZZ<function>E<length><name>. A second one of that name ends in _0, a twelfth in __10_.
_LOCAL_LENGTH = re.compile(r"E([1-9][0-9]{0,3})")
_REPEAT = re.compile(r"(_[0-9]|__[0-9]+_)?")
# One in a namespace is _ZN<length><name>...E, with an L before a name that is static.
_PART_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")


class PlacedVariable(NamedTuple):
    """A shared variable at its address. `size` is None for dynamic shared memory. Messages use the `label`."""

    name: str
    label: str
    start: int
    size: int | None
    alignment: int


class SharedLayout:
    """The address of each shared variable. ptxas puts the static ones one after another.

    The dynamic ones follow, and overlap each other.
    Unless the layout `is_exact`, each variable is put on a period of its own, and only offsets within it count.
    """

    def __init__(self, symbols: Sequence[Variable], *, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.variables: dict[str, PlacedVariable] = {}
        label_of = _labels(symbol.name for symbol in symbols)
        offset = 0
        for symbol in sorted(symbols, key=lambda symbol: symbol.is_dynamic):
            if symbol.size is None and not symbol.is_dynamic:
                continue
            alignment = max(symbol.alignment, _LEAST_DYNAMIC_ALIGNMENT) if symbol.is_dynamic else symbol.alignment
            offset += -offset % (alignment if is_exact else max(alignment, LONGEST_PERIOD))
            size = None if symbol.is_dynamic else symbol.size
            start = FIRST_ADDRESS + offset
            self.variables[symbol.name] = PlacedVariable(
                symbol.name, label_of[symbol.name], start, size, symbol.alignment
            )
            offset += size or 0

    def variable_at(self, address: int) -> PlacedVariable | None:
        for variable in reversed(self.variables.values()):
            if variable.start <= address:
                return variable if variable.size is None or address < variable.start + variable.size else None
        return None


def _labels(symbols: Iterable[str]) -> dict[str, str]:
    """Each variable's name in the source, where C++ has mangled it. Two with one name keep their symbols."""
    names = {symbol: _local_name(symbol) or _name_in_namespace(symbol) or symbol for symbol in symbols}
    sharers = Counter(names.values())
    return {symbol: name if sharers[name] == 1 else symbol for symbol, name in names.items()}


def _local_name(symbol: str) -> str | None:
    if not symbol.startswith("_ZZ"):
        return None
    for length in _LOCAL_LENGTH.finditer(symbol):
        end = length.end() + int(length[1])
        if end <= len(symbol) and _REPEAT.fullmatch(symbol, end):
            return symbol[length.end() : end]
    return None


def _name_in_namespace(symbol: str) -> str | None:
    if not symbol.startswith("_ZN"):
        return None
    name, end = None, len("_ZN")
    while length := _PART_LENGTH.match(symbol, end):
        end = length.end() + int(length[1])
        name = symbol[length.end() : end]
    return name if symbol[end:] == "E" else None
