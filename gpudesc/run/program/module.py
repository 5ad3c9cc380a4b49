"""A loaded PTX module: its functions, and its variables in global memory."""

import re

import numpy as np

from gpudesc.findings import bad_argument, unreadable
from gpudesc.phrases import did_you_mean, one_of, quote
from gpudesc.ptx.declarations import Variable, element_width
from gpudesc.ptx.module import Definition, definitions_in
from gpudesc.run.machine.memory import GlobalMemory, aligned_zeros
from gpudesc.run.program.literals import literal_bits
from gpudesc.run.results import unmodelled
from gpudesc.run.values import TYPES, Array

_KERNELS_NAMED = 8
_LARGEST_VARIABLE = 1 << 32
# An address in an initialiser, such as generic(table)+8, or one byte of it, such as 0xFF00(generic(table)).
_ADDRESS = re.compile(r"(?:(0[xX]\w+)\()?(?:generic\()?([a-zA-Z_$%][\w$]*)\)?\s*(?:\+\s*(\d+))?\)?")


class Module:
    """The functions of one text. Its variables get memory when first used, and keep their values between launches."""

    def __init__(self, text: str, name: str, memory: GlobalMemory) -> None:
        self.name, self.memory = name, memory
        self.definitions = {each.header.name: each for each in definitions_in(text) if each.header.name}
        self._arrays: dict[str, Array] = {}

    @property
    def kernel_names(self) -> list[str]:
        return [name for name, definition in self.definitions.items() if definition.header.is_kernel]

    def kernel(self, name: str | None) -> Definition:
        """The kernel of this name, or else the only one whose mangled name has it, or the only one of all."""
        names = self.kernel_names
        if not names:
            raise unreadable("the text has no kernel", "A run needs a whole PTX module, as `nvcc -ptx` writes it.")
        found = [name] if name in names else [each for each in names if name is None or f"{len(name)}{name}" in each]
        if len(found) == 1:
            return self.definitions[str(found[0])]
        listed = one_of(map(quote, (found or names)[:_KERNELS_NAMED]))
        if found:
            raise bad_argument(f"there are {len(found)} kernels to choose from", f"Name one as `kernel`: {listed}.")
        raise bad_argument(f"no kernel is named {quote(name)}", did_you_mean(name, names) or f"Name one of {listed}.")

    def array_of(self, variable: Variable, definition: Definition) -> Array:
        """The bytes of a .global or .const variable."""
        if variable.name not in self._arrays:
            items = [item.strip() for item in re.split(r"[{},]", variable.initialiser) if item.strip()]
            item_size = (element_width(variable.modifiers) or 8) // 8
            size = variable.size or len(items) * item_size
            if variable.is_dynamic or not 0 < size < _LARGEST_VARIABLE or len(items) * item_size > size:
                raise unmodelled(f"the variable {variable.name}, whose size or definition this module lacks,")
            if variable.initialiser.count("{") > 1 and len(items) * item_size < size:
                raise unmodelled(f"the initialiser of {variable.name}, which has short rows,")
            array = self._arrays[variable.name] = aligned_zeros(size, max(variable.alignment, 256))
            self.memory.add(array, variable.name, is_lasting=True)
            data = b"".join(self._item(item, variable, definition).to_bytes(item_size, "little") for item in items)
            array[: len(data)] = np.frombuffer(data, np.uint8)
        return self._arrays[variable.name]

    def _item(self, text: str, variable: Variable, definition: Definition) -> int:
        kind = next(TYPES[word] for word in re.findall(r"\.(\w+)", variable.modifiers) if word in TYPES)
        if (bits := literal_bits(text, kind)) is not None:
            return bits
        match = _ADDRESS.fullmatch(text)
        other = definition.variable(match[2]) if match else None
        if not (match and other):
            raise unmodelled(f"{quote(text)} in the initialiser of {variable.name}")
        address = self.array_of(other, definition).ctypes.data + int(match[3] or 0)
        mask = int(match[1], 16) if match[1] else (1 << kind.bits) - 1
        return int(address & mask) // (mask & -mask)
