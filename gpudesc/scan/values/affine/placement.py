"""Where a function's variables lie in shared memory."""

from collections.abc import Sequence
from typing import NamedTuple

from gpudesc.scan.ir.leaves import Symbol
from gpudesc.scan.values.affine.labels import labels

# The system keeps the bytes below this.
FIRST_ADDRESS = 0x400

_LEAST_DYNAMIC_ALIGNMENT = 16
_LONGEST_PERIOD = 1024


class Variable(NamedTuple):
    """`size` is None for dynamic shared memory. `alignment` is the declared one. Messages use the `label`."""

    name: str
    label: str
    start: int
    size: int | None
    alignment: int


class SharedLayout:
    """ptxas puts the static variables one after another, and then the dynamic ones, which overlap.

    Unless the layout `is_exact`, each variable is put on a period of its own, and only offsets within it count.
    """

    def __init__(self, symbols: Sequence[Symbol], *, is_exact: bool) -> None:
        self.is_exact = is_exact
        self.variables: dict[str, Variable] = {}
        label_of = labels(symbol.name for symbol in symbols)
        offset = 0
        for symbol in sorted(symbols, key=lambda symbol: symbol.is_dynamic):
            if symbol.size is None and not symbol.is_dynamic:
                continue
            alignment = max(symbol.alignment, _LEAST_DYNAMIC_ALIGNMENT) if symbol.is_dynamic else symbol.alignment
            offset += -offset % (alignment if is_exact else max(alignment, _LONGEST_PERIOD))
            size = None if symbol.is_dynamic else symbol.size
            start = FIRST_ADDRESS + offset
            self.variables[symbol.name] = Variable(symbol.name, label_of[symbol.name], start, size, symbol.alignment)
            offset += size or 0

    def variable_at(self, address: int) -> Variable | None:
        for variable in reversed(self.variables.values()):
            if variable.start <= address:
                return variable if variable.size is None or address < variable.start + variable.size else None
        return None
