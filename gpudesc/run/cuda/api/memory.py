"""Allocations, copies and fills, also of __device__ and __constant__ variables."""

import enum

import numpy as np

from gpudesc.phrases import quote
from gpudesc.run.cuda.allocations import TOTAL_BYTES, MemoryType
from gpudesc.run.cuda.calls import Error, Int, Pointer, Size, covers, refusal
from gpudesc.run.cuda.context import Context
from gpudesc.run.cuda.fatbins import DeviceVariable

_PITCH_ALIGNMENT = 512
# What cudaPointerGetAttributes gives as the device of plain host memory.
_NO_DEVICE = -2


class _Direction(enum.IntEnum):
    """cudaMemcpyKind."""

    HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT = range(5)


def _allocate(context: Context, result: int, size: int, kind: MemoryType) -> None:
    context.store(result, "Q", context.allocations.allocate(size, kind, context.caller) if size else 0)


@covers("cudaMalloc cudaMallocAsync")
def _malloc(context: Context, result: Pointer, size: Size) -> None:
    _allocate(context, result, size, MemoryType.DEVICE)


@covers("cudaMallocHost cudaHostAlloc")
def _malloc_host(context: Context, result: Pointer, size: Size) -> None:
    _allocate(context, result, size, MemoryType.HOST)


@covers("cudaMallocManaged")
def _malloc_managed(context: Context, result: Pointer, size: Size) -> None:
    _allocate(context, result, size, MemoryType.MANAGED)


@covers("cudaMallocPitch")
def _malloc_pitch(context: Context, result: Pointer, pitch_result: Pointer, width: Size, height: Size) -> None:
    pitch = width + -width % _PITCH_ALIGNMENT
    _malloc(context, result, pitch * height)
    context.store(pitch_result, "Q", pitch)


@covers("cudaFree cudaFreeAsync cudaFreeHost")
def _free(context: Context, address: Pointer) -> None:
    if not address:
        return
    if not (allocation := context.allocations.by_address.get(address)):
        raise refusal(Error.InvalidValue, f"no allocation begins at {address:#x}", "Was it freed before?")
    if (allocation.type is MemoryType.HOST) != (context.caller.name == "cudaFreeHost"):
        hint = "cudaFreeHost frees pinned host memory, and cudaFree all other."
        raise refusal(Error.InvalidValue, f"it is given {allocation.type.name.lower()} memory", hint)
    context.allocations.free(address, context.caller)


@covers("cudaDeviceReset", needs_device=False)
def _reset(context: Context) -> None:
    for address in list(context.allocations.by_address):
        context.allocations.free(address, context.caller)
    for fatbin in context.fatbins.values():
        fatbin.unload()
    context.streams, context.events, context.last_errors, context.sticky_error = set(), {}, {}, 0


@covers("cudaMemGetInfo")
def _get_info(context: Context, free: Pointer, total: Pointer) -> None:
    context.store(free, "Q", context.allocations.free_bytes)
    context.store(total, "Q", TOTAL_BYTES)


@covers("cudaHostGetDevicePointer")
def _get_device_pointer(context: Context, result: Pointer, address: Pointer) -> None:
    if context.allocations.type_at(address) is not MemoryType.HOST:
        raise refusal(Error.InvalidValue, f"{address:#x} is no pinned host memory", "Allocate it with cudaHostAlloc.")
    context.store(result, "Q", address)


@covers("cudaPointerGetAttributes")
def _get_pointer_attributes(context: Context, result: Pointer, address: Pointer) -> None:
    kind = context.allocations.type_at(address)
    device, on_device = (_NO_DEVICE, 0) if kind is MemoryType.UNREGISTERED else (0, address)
    context.store(result, "iiQQ", kind, device, on_device, 0 if kind is MemoryType.DEVICE else address)


@covers("cudaMemcpy cudaMemcpyAsync")
def _copy(context: Context, to: Pointer, source: Pointer, size: Size, direction: Int) -> None:
    if direction not in list(_Direction):
        raise refusal(Error.InvalidMemcpyDirection, f"its direction is {direction}, which is no cudaMemcpyKind")
    if not size:
        return
    if not (to and source):
        raise refusal(Error.InvalidValue, f"the {'source' if to else 'destination'} is null")
    allocations = context.allocations
    if direction in (_Direction.DEVICE_TO_HOST, _Direction.DEVICE_TO_DEVICE) or allocations.type_at(source):
        data = allocations.bytes_at(source, size, "the source").tobytes()
    else:
        data = None
    if direction in (_Direction.HOST_TO_DEVICE, _Direction.DEVICE_TO_DEVICE) or allocations.type_at(to):
        destination = allocations.bytes_at(to, size, "the destination")
        destination[:] = np.frombuffer(data or context.caller.read(source, size), np.uint8)
    else:
        context.caller.write(to, data or context.caller.read(source, size))


def _check_pitch(pitch: int, width: int) -> None:
    if pitch < width:
        raise refusal(Error.InvalidPitchValue, f"a pitch of {pitch} bytes is less than the width of {width}")


@covers("cudaMemcpy2D cudaMemcpy2DAsync")
def _copy_rows(
    context: Context, to: Pointer, to_pitch: Size, source: Pointer, pitch: Size, width: Size, rows: Size, direction: Int
) -> None:
    _check_pitch(min(to_pitch, pitch), width)
    for row in range(rows):
        _copy(context, to + row * to_pitch, source + row * pitch, width, direction)


@covers("cudaMemset cudaMemsetAsync cuMemsetD8 cuMemsetD8Async")
def _fill(context: Context, to: Pointer, value: Int, size: Size) -> None:
    if size:
        context.allocations.bytes_at(to, size, "the destination")[:] = value & 0xFF


@covers("cuMemsetD32 cuMemsetD32Async")
def _fill_words(context: Context, to: Pointer, value: Int, words: Size) -> None:
    if words:
        context.allocations.bytes_at(to, 4 * words, "the destination").view(np.int32)[:] = value


@covers("cudaMemset2D cudaMemset2DAsync")
def _fill_rows(context: Context, to: Pointer, pitch: Size, value: Int, width: Size, rows: Size) -> None:
    _check_pitch(pitch, width)
    for row in range(rows):
        _fill(context, to + row * pitch, value, width)


@covers("__cudaRegisterVar", needs_device=False)
def _register_variable(
    context: Context, handle: Pointer, symbol: Pointer, _: Pointer, name: Pointer, _is_extern: Int, size: Size
) -> None:
    context.symbols[symbol] = DeviceVariable(context.fatbins[handle], context.caller.string(name), size)


def _symbol_at(context: Context, symbol: int) -> DeviceVariable:
    if symbol not in context.symbols:
        hint = "Pass the variable itself, not its address or its name."
        raise refusal(Error.InvalidSymbol, "its symbol is no __device__ or __constant__ variable", hint)
    return context.symbols[symbol]


def _address_in(context: Context, symbol: int, offset: int = 0, size: int = 0) -> int:
    fatbin, name, whole = _symbol_at(context, symbol)
    if offset + size > whole:
        raise refusal(
            Error.InvalidValue, f"it copies {size} bytes at offset {offset} of {quote(name)}, which has {whole}"
        )
    return int(fatbin.variable(name, context.target).ctypes.data) + offset


@covers("cudaGetSymbolAddress")
def _get_symbol_address(context: Context, result: Pointer, symbol: Pointer) -> None:
    context.store(result, "Q", _address_in(context, symbol))


@covers("cudaGetSymbolSize")
def _get_symbol_size(context: Context, result: Pointer, symbol: Pointer) -> None:
    context.store(result, "Q", _symbol_at(context, symbol).size)


@covers("cudaMemcpyToSymbol cudaMemcpyToSymbolAsync")
def _copy_to_symbol(
    context: Context, symbol: Pointer, source: Pointer, size: Size, offset: Size, direction: Int
) -> None:
    _copy(context, _address_in(context, symbol, offset, size), source, size, direction)


@covers("cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync")
def _copy_from_symbol(context: Context, to: Pointer, symbol: Pointer, size: Size, offset: Size, direction: Int) -> None:
    _copy(context, to, _address_in(context, symbol, offset, size), size, direction)
