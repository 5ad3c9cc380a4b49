"""The one device that a program sees, and the lookup of the driver's functions."""

import os
import struct
from typing import Any, NamedTuple

from gpudesc.findings import unreadable
from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import shared_memory
from gpudesc.phrases import quote
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.cuda.allocations import TOTAL_BYTES
from gpudesc.run.cuda.calls import Error, Int, Pointer, covers, refusal, uncovered, uncovered_library
from gpudesc.run.cuda.context import Context
from gpudesc.run.cuda.fatbins import architecture_of
from gpudesc.run.program.specials import SM_COUNT
from gpudesc.scan.inputs.binaries.spans import FileSpan
from gpudesc.targets import Target

# What a CTA may have without cudaFuncSetAttribute, and what an SM holds at once.
DEFAULT_SHARED_BYTES, THREADS_IN_CTA, THREADS_IN_SM, CTAS_IN_SM = 48 << 10, 1024, 2048, 32
_LATEST_CUDA_12, _LATEST_CUDA_13 = 12090, 13050
_PROPERTIES_BYTES_12, _PROPERTIES_BYTES_13 = 1032, 1008
# The text of an error, which only a file with a copy of the runtime has.
_IN_THE_RUNTIME = b"CUDA driver version is insufficient for CUDA runtime version"


class DeviceProperty(NamedTuple):
    """A field of cudaDeviceProp: its cudaDeviceAttr, its format, and its offsets in CUDA 12 and 13, if any."""

    name: str
    attribute: int | None
    layout: str
    offset_12: int | None
    offset_13: int | None
    value: int | bytes


def properties_of(target: Target) -> list[DeviceProperty]:
    """Clocks and caches are only there for programs that print them or divide by them."""
    major, minor = divmod(architecture_of(target), 10)
    rows: list[tuple[Any, ...]] = [
        ("name", None, "256s", 0, 0, f"gpudesc {target}".encode()),
        ("totalGlobalMem", None, "Q", 288, 288, TOTAL_BYTES),
        ("maxThreadsPerBlock", 1, "i", 320, 320, THREADS_IN_CTA),
        ("maxThreadsDim[0]", 2, "i", 324, 324, 1024),
        ("maxThreadsDim[1]", 3, "i", 328, 328, 1024),
        ("maxThreadsDim[2]", 4, "i", 332, 332, 64),
        ("maxGridSize[0]", 5, "i", 336, 336, 2**31 - 1),
        ("maxGridSize[1]", 6, "i", 340, 340, 65535),
        ("maxGridSize[2]", 7, "i", 344, 344, 65535),
        ("sharedMemPerBlock", 8, "Q", 296, 296, DEFAULT_SHARED_BYTES),
        ("totalConstMem", 9, "Q", 352, 352, 64 << 10),
        ("warpSize", 10, "i", 308, 308, WARP_SIZE),
        ("regsPerBlock", 12, "i", 304, 304, 64 << 10),
        ("clockRate", 13, "i", 348, None, 1_000_000),
        ("multiProcessorCount", 16, "i", 388, 384, SM_COUNT),
        ("integrated", 18, "i", 396, 388, 0),
        ("canMapHostMemory", 19, "i", 400, 392, 1),
        ("computeMode", 20, "i", 404, None, 0),
        ("memoryClockRate", 36, "i", 608, None, 1_000_000),
        ("memoryBusWidth", 37, "i", 612, 592, 1024),
        ("l2CacheSize", 38, "i", 616, 596, 1 << 20),
        ("maxThreadsPerMultiProcessor", 39, "i", 624, 604, THREADS_IN_SM),
        ("unifiedAddressing", 41, "i", 604, 588, 1),
        ("major", 75, "i", 360, 360, major),
        ("minor", 76, "i", 364, 364, minor),
        ("sharedMemPerMultiprocessor", 81, "Q", 640, 624, shared_memory(target)),
        ("regsPerMultiprocessor", 82, "i", 648, 632, 64 << 10),
        ("managedMemory", 83, "i", 652, 636, 1),
        ("concurrentManagedAccess", 89, "i", 676, 656, 1),
        ("cooperativeLaunch", 95, "i", 688, 668, 1),
        ("sharedMemPerBlockOptin", 97, "Q", 696, 672, shared_memory(target) - FIRST_ADDRESS),
        ("maxBlocksPerMultiProcessor", 106, "i", 712, 688, CTAS_IN_SM),
        ("reservedSharedMemPerBlock", 111, "Q", 720, 696, FIRST_ADDRESS),
        ("memoryPoolsSupported", 115, "i", 744, 720, 1),
        ("clusterLaunch", 120, "i", 772, 748, 1),
    ]
    return [DeviceProperty(*row) for row in rows]


def _check_device(device: int) -> None:
    if device:
        raise refusal(Error.InvalidDevice, f"it names device {device}, but there is only device 0")


@covers("cudaSetDevice cudaInitDevice")
def _set_device(_: Context, device: Int) -> None:
    _check_device(device)


@covers("cudaGetDevice cuCtxGetDevice")
def _get_device(context: Context, result: Pointer) -> None:
    context.store(result, "i", 0)


@covers("cuDeviceGet")
def _get_numbered_device(context: Context, result: Pointer, device: Int) -> None:
    _check_device(device)
    context.store(result, "i", 0)


@covers("cudaGetDeviceCount cuDeviceGetCount")
def _get_count(context: Context, result: Pointer) -> None:
    context.store(result, "i", 1)


@covers("cudaDriverGetVersion cuDriverGetVersion", needs_device=False)
def _get_driver_version(context: Context, result: Pointer) -> None:
    context.store(result, "i", _LATEST_CUDA_13)


@covers("cudaRuntimeGetVersion", needs_device=False)
def _get_runtime_version(context: Context, result: Pointer) -> None:
    context.store(result, "i", _LATEST_CUDA_12 if context.stand_in.is_cuda_12 else _LATEST_CUDA_13)


@covers("cudaGetDeviceProperties")
def _get_properties(context: Context, result: Pointer, device: Int) -> None:
    _check_device(device)
    is_cuda_12 = context.caller.name.endswith("_v2")
    data = bytearray(_PROPERTIES_BYTES_12 if is_cuda_12 else _PROPERTIES_BYTES_13)
    for each in properties_of(context.target):
        if (offset := each.offset_12 if is_cuda_12 else each.offset_13) is not None:
            struct.pack_into(each.layout, data, offset, each.value)
    context.store(result, f"{len(data)}s", data)


@covers("cudaDeviceGetAttribute cuDeviceGetAttribute")
def _get_attribute(context: Context, result: Pointer, attribute: Int, device: Int) -> None:
    _check_device(device)
    values = {each.attribute: each.value for each in properties_of(context.target)}
    if attribute not in values:
        raise uncovered(f"the device's attribute {attribute}")
    context.store(result, "i", values[attribute])


@covers("cuInit cudaSetDeviceFlags cudaDeviceSetLimit cudaDeviceSetCacheConfig cudaFuncSetCacheConfig")
@covers("cudaProfilerStart cudaProfilerStop cudaCtxResetPersistingL2Cache cudaMemAdvise cudaMemPrefetchAsync")
def _tune(_: Context) -> None:
    """These change nothing that a kernel computes."""


@covers("cudaGetDriverEntryPoint", needs_device=False)
def _get_entry_point(context: Context, name: Pointer, result: Pointer, _flags: Pointer, status: Pointer) -> None:
    caller, functions = context.caller, context.stand_in.functions
    if (wanted := caller.string(name)) not in functions:
        raise uncovered(f"{quote(wanted)}, which the program looks up,")
    context.store(result, "Q", *caller.unpack(caller.functions + 8 * functions.index(wanted), "Q"))
    if status:
        context.store(status, "i", 0)


@covers("cudaGetDriverEntryPointByVersion", needs_device=False)
def _get_versioned_entry_point(
    context: Context, name: Pointer, result: Pointer, _version: Int, flags: Pointer, status: Pointer
) -> None:
    _get_entry_point(context, name, result, flags, status)


@covers("cuGetProcAddress", needs_device=False)
def _get_proc_address(
    context: Context, name: Pointer, result: Pointer, _version: Int, flags: Pointer, status: Pointer
) -> None:
    """This is how a static runtime starts, whether it lies in the program or in a library."""
    path = context.caller.file
    if error := uncovered_library(os.path.basename(path)):
        raise error
    with open(path, "rb") as file:
        if any(FileSpan.whole(file).search([_IN_THE_RUNTIME])):
            hint = "Build it with `nvcc -cudart shared`. In CMake, set CMAKE_CUDA_RUNTIME_LIBRARY to Shared."
            raise unreadable("it has a static CUDA runtime, which cannot be replaced", hint)
    _get_entry_point(context, name, result, flags, status if context.caller.name.endswith("_v2") else 0)
