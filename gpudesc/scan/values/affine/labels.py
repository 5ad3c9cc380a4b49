"""What messages call a variable: its name in the source, where C++ has mangled it."""

import re
from collections import Counter
from collections.abc import Iterable

# A function's own variable is _ZZ<function>E<length><name>. A second one of that name ends in _0, a twelfth in __10_.
_LOCAL_LENGTH = re.compile(r"E([1-9][0-9]{0,3})")
_REPEAT = re.compile(r"(_[0-9]|__[0-9]+_)?")
# One in a namespace is _ZN<length><name>...E, with an L before a name that is static.
_PART_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")


def labels(symbols: Iterable[str]) -> dict[str, str]:
    """A label for each symbol. Two that have one name in the source keep their symbols."""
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
