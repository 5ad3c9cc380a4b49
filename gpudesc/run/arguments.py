"""From the Python values that a launch is given to the bytes of the kernel's parameters."""

import ctypes
import re
from collections.abc import Sequence

import numpy as np

from gpudesc.findings import InputError, bad_argument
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


def as_array(value: object, name: str) -> Array | None:
    """A NumPy view of anything that has DLPack or the buffer protocol, or else None."""
    if isinstance(value, np.ndarray):
        array = value
    elif isinstance(value, SupportsDLPack):
        array = array_from_dlpack(value, name)
    else:
        try:
            array = np.asarray(memoryview(value))  # type: ignore[arg-type]
        except TypeError:
            return None
    if array.dtype.hasobject:
        raise bad_argument(f"{name} is an array of Python objects", "Give it a numeric dtype.")
    return array


def type_of(parameter: Variable) -> str:
    """Such as "u64", or "b8" for a struct."""
    found = re.search(r"\.([bsuf]\d+)\b", parameter.modifiers)
    return found[1] if found else "b8"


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
    block = Block.zeros(kernel.parameter_size)
    for parameter, value in zip(parameters, args, strict=True):
        data, offset = (
            _bytes_of(value, parameter, short_name(kernel, parameter), memory),
            kernel.parameter_offsets[parameter.name],
        )
        block.data[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
    return block


def _size_in_words(parameter: Variable) -> str:
    return f"{parameter.size} bytes" if type_of(parameter) == "b8" else f".{type_of(parameter)}"


def _bytes_of(value: object, parameter: Variable, name: str, memory: GlobalMemory) -> bytes:
    size = parameter.size or 0

    def mismatch(given: str, hint: str | None = None) -> InputError:
        return bad_argument(f"{name} is {_size_in_words(parameter)}, but was given {given}", hint)

    if value is None or isinstance(value, int | float | np.integer | np.bool_):
        return _number_bytes(value or 0 if not isinstance(value, float) else value, parameter, name)
    if isinstance(value, TensorMap):
        if value.address is None:
            raise mismatch("a tensor map with no address", "Build it with address=array.ctypes.data.")
        data, hint = value.to_bytes(), "For a pointer to a map, pass its to_bytes() in an array that lies on 64 bytes."
    elif isinstance(value, bytes | np.generic | ctypes.Structure):
        data, hint = value.tobytes() if isinstance(value, np.generic) else bytes(value), "Mind the padding of a struct."
    elif (array := as_array(value, name)) is None:
        raise mismatch(quote(value), "Pass an array, a number, a TensorMap, or bytes for a struct.")
    elif size != POINTER_BYTES or type_of(parameter)[0] == "f":
        raise mismatch("an array, which stands for a pointer", "Check the order of args. For a struct, pass bytes.")
    else:
        memory.add(array, name)
        return int(array.ctypes.data).to_bytes(POINTER_BYTES, "little")
    if len(data) != size:
        raise mismatch(f"{len(data)} bytes", hint)
    return data


def _number_bytes(number: int | float | np.integer | np.bool_, parameter: Variable, name: str) -> bytes:
    """Newer compilers declare floats as plain bits, so there the Python type decides."""
    kind, size = type_of(parameter), parameter.size or 0
    declared = f"{name} is {_size_in_words(parameter)}"
    if isinstance(number, float) or kind[0] == "f":
        if kind[0] in "su" or size not in (4, 8):
            raise bad_argument(
                f"{declared}, but was given {quote(number)}", "Pass an integer, or a NumPy scalar of its size."
            )
        return np.array(number, f"f{size}").tobytes()
    if size > POINTER_BYTES:
        raise bad_argument(f"{declared}, but was given {quote(number)}", "Pass a TensorMap, or bytes for a struct.")
    if not -(1 << 8 * size - 1) <= int(number) < 1 << 8 * size:
        raise bad_argument(f"{declared}, which cannot hold {quote(number)}")
    return (int(number) % (1 << 8 * size)).to_bytes(size, "little")
