"""The memory that a program allocates. Device memory exists only here, so a host that reads it crashes as on a GPU."""

import ctypes
import enum
import mmap
import os
import weakref
from typing import NamedTuple

import numpy as np

from gpudesc.findings import unreadable
from gpudesc.run.cuda.caller import Caller
from gpudesc.run.cuda.calls import Error, refusal
from gpudesc.run.machine.memory import GlobalMemory
from gpudesc.run.values import Array

TOTAL_BYTES = 80 << 30
# Neither Linux nor a sanitizer puts anything here, so an address is free in both processes. None is used twice, and a
# gap follows each allocation, so that a kernel finds nothing past an array's end or after its cudaFree.
_next_address, _GAP = 0x2000_0000_0000, 2 << 20
_MAP_FAILED = -1

_LIBC = ctypes.CDLL(None)
_LIBC.mmap.restype = ctypes.c_ssize_t
_LIBC.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long
_LIBC.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t


class MemoryType(enum.IntEnum):
    """cudaMemoryType."""

    UNREGISTERED, HOST, DEVICE, MANAGED = range(4)


class DeviceAllocation(NamedTuple):
    array: Array
    type: MemoryType


class DeviceAllocations:
    """One program's allocations, by address. `memory` has them and its modules' variables, as kernels see them."""

    def __init__(self) -> None:
        self.memory = GlobalMemory()
        self.by_address: dict[int, DeviceAllocation] = {}
        self._count = 0

    @property
    def free_bytes(self) -> int:
        return TOTAL_BYTES - sum(each.array.size for each in self.by_address.values())

    def allocate(self, size: int, kind: MemoryType, caller: Caller) -> int:
        """New zeros. Unless they are device memory, the caller has them at the same address."""
        if size > self.free_bytes:
            raise refusal(Error.MemoryAllocation, f"it asks for {size:,} bytes, and {self.free_bytes:,} are free")
        array = mapped(size, None if kind is MemoryType.DEVICE else caller)
        self._count += 1
        self.memory.add(array, f"allocation {self._count}")
        self.by_address[array.ctypes.data] = DeviceAllocation(array, kind)
        return int(array.ctypes.data)

    def free(self, address: int, caller: Caller) -> None:
        array, kind = self.by_address.pop(address)
        self.memory.remove(array)
        if kind is not MemoryType.DEVICE:
            caller.unmap(address, array.size)

    def type_at(self, address: int) -> MemoryType:
        region = self.memory.region_at(address)
        if not region or address >= region.end:
            return MemoryType.UNREGISTERED
        return self.by_address[region.start].type if region.start in self.by_address else MemoryType.DEVICE

    def bytes_at(self, address: int, size: int, what: str) -> Array:
        """A view of bytes that must lie in one allocation or variable. A refusal calls them `what`."""
        region = self.memory.region_at(address)
        if not region or address >= region.end:
            hint = "Is it a pointer of the host, or was it freed?"
            raise refusal(Error.InvalidValue, f"{what}, {address:#x}, is no device memory", hint)
        offset = address - region.start
        if address + size > region.end:
            reason = f"{what} is {size} bytes at offset {offset} of {region.name}, which has {region.array.size}"
            raise refusal(Error.InvalidValue, reason)
        return region.array[offset : offset + size]


def mapped(size: int, sharer: Caller | None) -> Array:
    """Zeros at the next address. A program that is their `sharer` maps them too."""
    global _next_address
    wanted, access = _next_address, mmap.PROT_READ | mmap.PROT_WRITE
    _next_address += (size // _GAP + 2) * _GAP
    if sharer:
        with open(os.memfd_create("gpudesc"), "wb") as file:
            file.truncate(size)
            address = _LIBC.mmap(wanted, size, access, mmap.MAP_SHARED, file.fileno(), 0)
            if not sharer.map(file.fileno(), max(address, 0), size):
                address = _MAP_FAILED
    else:
        address = _LIBC.mmap(wanted, size, access, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    if address == _MAP_FAILED:
        raise unreadable(f"this machine cannot give the program {size:,} bytes", "Use a smaller problem.")
    pages = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(pages, _LIBC.munmap, address, size)
    return np.frombuffer(memoryview(pages), np.uint8)
