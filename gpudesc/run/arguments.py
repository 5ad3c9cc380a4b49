"""From the Python values that a launch is given to the bytes of the kernel's parameters."""

import ctypes
import re
import struct
from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np

from gpudesc.findings import InputError, bad_argument, unreadable
from gpudesc.memory.dlpack import SupportsDLPack
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.phrases import count, one_of, quote
from gpudesc.ptx.declarations import Variable
from gpudesc.run.dlpack import array_from_dlpack
from gpudesc.run.machine.memory import Block, GlobalMemory
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.values import Array

POINTER_BYTES = 8
_PARAMETERS_NAMED = 12
_MOST_PARAMETER_BYTES = 32764
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}
# What ctypes passes by value. Its arrays stand for pointers, as they do in C.
_C_VALUES = (ctypes.Structure, ctypes.Union, ctypes._SimpleCData, ctypes._Pointer)  # noqa: SLF001


def as_array(value: object, name: str) -> Array | None:
    """A NumPy view of anything that has DLPack or the buffer protocol. None for all else, and for a NumPy scalar."""
    if isinstance(value, np.generic):
        return None
    if isinstance(value, np.ndarray):
        array = np.asarray(value)
    elif isinstance(value, SupportsDLPack):
        array = array_from_dlpack(value, name)
    else:
        try:
            array = np.asarray(memoryview(value))  # type: ignore[arg-type]
        except TypeError:
            return None
        except (BufferError, ValueError) as error:
            raise bad_argument(f"{name} does not share its memory: {error}") from None
    if array.dtype.hasobject:
        raise bad_argument(f"{name} is an array of Python objects", "Give it a numeric dtype.")
    if not array.dtype.isnative:
        raise bad_argument(f"{name} is big-endian, and a GPU is not", "Convert it with astype(dtype.newbyteorder()).")
    return array


def type_of(parameter: Variable) -> str:
    """Such as "u64", or "b8" for a struct."""
    found = re.search(r"\.([bsuf](\d{1,3}))\b", parameter.modifiers)
    return found[1] if found and int(found[2]) == 8 * (parameter.size or 0) else "b8"


def short_name(kernel: Kernel, parameter: Variable) -> str:
    """Compilers begin each parameter's name with the kernel's."""
    return parameter.name.removeprefix(f"{kernel.name}_")


def parameter_block(kernel: Kernel, args: Sequence[object], memory: GlobalMemory) -> Block:
    """Each array among the arguments is added to `memory`."""
    parameters = kernel.entry.parameters
    if len(args) != len(parameters):
        named = [f"{short_name(kernel, each)} ({_size_in_words(each)})" for each in parameters[:_PARAMETERS_NAMED]]
        listed = one_of([*named, *["more"] * (len(parameters) > len(named))], "and") if named else "none"
        message = f"the kernel has {count(len(parameters), 'parameter')}, but args has {count(len(args), 'value')}"
        raise bad_argument(message, f"Its parameters are {listed}.")
    if kernel.parameter_size > _MOST_PARAMETER_BYTES:
        raise unreadable(f"the kernel's parameters take more than the limit of {_MOST_PARAMETER_BYTES:,} bytes")
    block = Block.zeros(kernel.parameter_size)
    for parameter, value in zip(parameters, args, strict=True):
        data = _KernelParameter(parameter, short_name(kernel, parameter)).bytes_of(value, memory)
        offset = kernel.parameter_offsets[parameter.name]
        block.data[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
    return block


def _size_in_words(parameter: Variable) -> str:
    return count(parameter.size or 0, "byte") if type_of(parameter) == "b8" else f".{type_of(parameter)}"


class _KernelParameter:
    """One parameter of a kernel, which turns a value into its bytes or refuses it."""

    def __init__(self, variable: Variable, name: str) -> None:
        self.name, self.size, self.words = name, variable.size or 0, _size_in_words(variable)
        self.is_float, self.is_integer = type_of(variable)[0] == "f", type_of(variable)[0] in "su"
        self.may_be_pointer = self.size == POINTER_BYTES and not self.is_float

    def mismatch(self, given: str, hint: str) -> InputError:
        return bad_argument(f"{self.name} is {self.words}, but was given {given}", hint)

    def bytes_of(self, value: object, memory: GlobalMemory) -> bytes:
        if value is None and self.may_be_pointer:
            return bytes(POINTER_BYTES)
        if isinstance(value, int | float | np.integer | np.bool_ | np.floating) and self.is_float:
            return self._float_bytes(value)
        if isinstance(value, int | np.integer | np.bool_):
            return self._integer_bytes(int(value))
        # A 16-bit float is often declared as an integer, and only a NumPy scalar can say which one it is.
        if isinstance(value, float | np.float32):
            if self.is_integer or self.size not in (4, 8):
                raise self.mismatch(
                    quote(value), "It takes an integer. From Python, give a 16-bit float as a NumPy scalar."
                )
            if type(value) is float:
                return self._float_bytes(value)
        if isinstance(value, TensorMap):
            if value.address is None:
                raise self.mismatch("a tensor map with no address", "Build it with address=array.ctypes.data.")
            hint = "For a pointer to a map, pass its to_bytes() in an array that lies on 64 bytes."
            return self._of_its_size(value.to_bytes(), hint)
        if isinstance(value, (bytes, np.generic, *_C_VALUES)):
            hint = "For a pointer, pass an array. " * self.may_be_pointer + "For a struct, mind the padding."
            return self._of_its_size(value.tobytes() if isinstance(value, np.generic) else bytes(value), hint)
        if (array := as_array(value, self.name)) is None:
            raise self.mismatch(quote(value), "Pass an array, a number, a TensorMap, or bytes for a struct.")
        if not self.may_be_pointer:
            hint = "Check the order of the arguments. A struct takes bytes."
            raise self.mismatch("an array, which stands for a pointer", hint)
        memory.add(array, self.name)
        return int(array.ctypes.data).to_bytes(POINTER_BYTES, "little")

    def _of_its_size(self, data: bytes, hint: str) -> bytes:
        if len(data) != self.size:
            raise self.mismatch(count(len(data), "byte"), hint)
        return data

    def _float_bytes(self, number: SupportsFloat) -> bytes:
        try:
            return struct.pack(_FLOAT_CODES[self.size], float(number))
        except (KeyError, OverflowError):
            raise bad_argument(f"{self.name} is {self.words}, which cannot hold {quote(number)}") from None

    def _integer_bytes(self, number: int) -> bytes:
        """Compilers declare signed parameters as unsigned, so both ranges are taken."""
        bits = 8 * self.size
        if not 0 < self.size <= POINTER_BYTES:
            raise self.mismatch(quote(number), "It takes a tensor map, or the bytes of a struct.")
        if not -(1 << bits - 1) <= number < 1 << bits:
            raise bad_argument(f"{self.name} is {self.words}, which cannot hold {quote(number)}")
        return (number % (1 << bits)).to_bytes(self.size, "little")
