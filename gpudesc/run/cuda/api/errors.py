"""The last error of a thread, and the names of errors."""

import functools
import re

from gpudesc.run.cuda.allocations import mapped
from gpudesc.run.cuda.calls import Error, Int, Pointer, covers
from gpudesc.run.cuda.context import Context
from gpudesc.run.values import Array

# Where the runtime's description of an error is more than the words of its name.
_DESCRIPTIONS = {
    0: "no error",
    Error.InvalidValue: "invalid argument",
    Error.MemoryAllocation: "out of memory",
    Error.InvalidConfiguration: "invalid configuration argument",
    Error.InvalidPitchValue: "invalid pitch argument",
    Error.InvalidSymbol: "invalid device symbol",
    Error.InvalidMemcpyDirection: "invalid copy direction for memcpy",
    Error.InvalidDevice: "invalid device ordinal",
    Error.IllegalAddress: "an illegal memory access was encountered",
    Error.LaunchFailure: "unspecified launch failure",
}


def _words(code: int) -> list[str]:
    names = {error.value: error.name for error in Error}
    return re.findall("[A-Z][a-z]*", names[code]) if code in names else ["Code", str(code)]


@functools.cache
def _lasting_string(context: Context, _process: int, text: str) -> Array:
    """A string in the calling process, which stays as long as that does."""
    array = mapped(len(text) + 1, context.caller)
    array[:-1] = list(text.encode())
    return array


def _address_of(context: Context, text: str) -> int:
    return int(_lasting_string(context, context.caller.pid, text).ctypes.data)


@covers("cudaGetLastError")
def _take_last_error(context: Context) -> int:
    return context.last_errors.pop(context.caller.thread, 0)


@covers("cudaPeekAtLastError")
def _peek_at_last_error(context: Context) -> int:
    return context.last_errors.get(context.caller.thread, 0)


@covers("cudaGetErrorName", needs_device=False)
def _name(context: Context, code: Int) -> int:
    return _address_of(context, "cudaError" + "".join(_words(code)) if code else "cudaSuccess")


@covers("cudaGetErrorString", needs_device=False)
def _description(context: Context, code: Int) -> int:
    return _address_of(context, _DESCRIPTIONS.get(code) or " ".join(_words(code)).lower())


@covers("cuGetErrorName", needs_device=False)
def _driver_name(context: Context, code: Int, result: Pointer) -> None:
    name = "_".join(["CUDA_ERROR", *_words(code)]).upper() if code else "CUDA_SUCCESS"
    context.store(result, "Q", _address_of(context, name))


@covers("cuGetErrorString", needs_device=False)
def _driver_description(context: Context, code: Int, result: Pointer) -> None:
    context.store(result, "Q", _description(context, code))
