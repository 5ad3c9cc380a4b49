"""A loaded PTX module: its functions, and its variables in global memory."""

import collections
import functools
import re
from collections.abc import Container

import numpy as np

from gpudesc.comments import Comments
from gpudesc.findings import DescriptorError, bad_argument, unreadable
from gpudesc.kernel_names import cpp_name, kernel_choices
from gpudesc.phrases import did_you_mean, quote
from gpudesc.ptx.body import NAME
from gpudesc.ptx.declarations import Variable
from gpudesc.ptx.module import Definition, definitions_in
from gpudesc.run.machine.memory import GlobalMemory, aligned_zeros
from gpudesc.run.program.literals import literal_bits
from gpudesc.run.results import unmodelled
from gpudesc.run.values import TYPES, Array, ScalarType

_LARGEST_VARIABLE = 1 << 32
# Functions have addresses that lie in no state space.
_FIRST_FUNCTION = 4 << 56
# An address in an initialiser, such as generic(table)+8, or one byte of it, such as 0xFF00(generic(table)).
_ADDRESS = re.compile(r"(?:(0[xX][fF]{2}0*)\()?(?:generic\()?([a-zA-Z_$%][\w$]*)\)?\s*(?:\+\s*(\d{1,19}))?\)?")


class Module:
    """The functions of one text. Its variables get memory when first used, and keep their values between launches."""

    def __init__(self, text: str, name: str, memory: GlobalMemory) -> None:
        self.name, self.memory, self.comments = name, memory, Comments(name, text)
        # The rules that a baseline may accept. Every instruction that breaks one is reported, not only the first.
        self.baseline_rules: Container[str] = ()
        self.definitions = {each.header.name: each for each in definitions_in(text) if each.header.name}
        # By the identity of the variable, since two functions may each declare one of the same name.
        self._arrays: dict[int, Array] = {}
        # The variables that have memory, but not yet the values of their initialisers.
        self._unfilled: collections.deque[Variable] = collections.deque()

    @property
    def kernel_names(self) -> list[str]:
        return [name for name, definition in self.definitions.items() if definition.header.is_kernel]

    @functools.cached_property
    def function_addresses(self) -> dict[str, int]:
        """Of the device functions that an initialiser or a mov names."""
        texts = [
            each.body.operands[index]
            for each in self.definitions.values()
            for index, opcode in enumerate(each.body.opcodes)
            if opcode.startswith("mov")
        ]
        variables = next(iter(self.definitions.values())).module_variables.by_name.values()
        named = set(NAME.findall(" ".join([*texts, *(variable.initialiser for variable in variables)])))
        names = [name for name, each in self.definitions.items() if name in named and not each.header.is_kernel]
        return {name: _FIRST_FUNCTION + 16 * place for place, name in enumerate(names)}

    def kernel(self, name: str | None) -> Definition:
        """The kernel of this name, or else the only one that C++ calls so, or the only one of all."""
        if not isinstance(name, str | None):
            raise bad_argument(f"kernel is {quote(name)}, must be the name of a kernel")
        names = self.kernel_names
        if not names:
            raise no_kernel()
        found = [name] if name in names else [each for each in names if name is None or _is_called(each, name)]
        if len(found) == 1:
            return self.definitions[str(found[0])]
        listed = kernel_choices(found or names)
        if found:
            raise bad_argument(f"there are {len(found)} kernels to choose from", f"Name one as `kernel`: {listed}.")
        hint = did_you_mean(name, [cpp_name(each)[-1] for each in names])
        raise bad_argument(f"no kernel is named {quote(name)}", hint or f"Name one of {listed}.")

    def array_of(self, variable: Variable, definition: Definition) -> Array:
        """The bytes of a .global or .const variable. Those that its initialiser points to get theirs as well."""
        array = self._allocated(variable)
        while self._unfilled:
            self._fill(self._unfilled[0], definition)
            self._unfilled.popleft()
        return array

    def _allocated(self, variable: Variable) -> Array:
        if id(variable) not in self._arrays:
            listed = len(_items_of(variable)) * _item_type(variable).bits // 8
            size = variable.size or listed
            if ".extern" in variable.modifiers or not 0 < size < _LARGEST_VARIABLE or listed > size:
                raise unmodelled(f"the variable {quote(variable.name)}, whose size or definition this module lacks,")
            if variable.initialiser.count("{") > 1 and listed < size:
                raise unmodelled(f"the initialiser of {quote(variable.name)}, which has short rows,")
            array = self._arrays[id(variable)] = aligned_zeros(size, max(variable.alignment, 256))
            self.memory.add(array, variable.name, is_lasting=True)
            self._unfilled.append(variable)
        return self._arrays[id(variable)]

    def _fill(self, variable: Variable, definition: Definition) -> None:
        kind = _item_type(variable)

        def bytes_of(text: str) -> bytes:
            bits = literal_bits(text, kind)
            if bits is None and (match := _ADDRESS.fullmatch(text)):
                other = definition.variable(match[2])
                start = int(self._allocated(other).ctypes.data) if other else self.function_addresses.get(match[2])
                mask = int(match[1] or "-1", 16)
                bits = start and (start + int(match[3] or 0) & mask) // (mask & -mask)
            if bits is None:
                raise unmodelled(f"{quote(text)} in the initialiser of {quote(variable.name)}")
            return (bits % (1 << kind.bits)).to_bytes(kind.bits // 8, "little")

        data = b"".join(map(functools.cache(bytes_of), _items_of(variable)))
        self._arrays[id(variable)][: len(data)] = np.frombuffer(data, np.uint8)


def no_kernel() -> DescriptorError:
    return unreadable("the text has no kernel", "A run needs a whole PTX module, as `nvcc -ptx` writes it.")


def _item_type(variable: Variable) -> ScalarType:
    kinds = [TYPES[word] for word in re.findall(r"\.(\w+)", variable.modifiers) if word in TYPES]
    if len(kinds) == 1 and kinds[0].bits >= 8:
        return kinds[0]
    raise unmodelled(f"the type of the variable {quote(variable.name)}")


def _items_of(variable: Variable) -> list[str]:
    return [item for item in map(str.strip, re.split(r"[{},]", variable.initialiser)) if item]


def _is_called(symbol: str, name: str) -> bool:
    parts = name.split("::")
    return cpp_name(symbol)[-len(parts) :] == parts
