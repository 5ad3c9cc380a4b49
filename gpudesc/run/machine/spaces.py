"""From an address in one of PTX's state spaces to the bytes that it names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.run.machine.memory import Block
from gpudesc.run.machine.threads import Strand
from gpudesc.run.results import Stop, unmodelled
from gpudesc.run.values import Array, Value
from gpudesc.run_rules import ADDRESS

if TYPE_CHECKING:
    from gpudesc.run.machine.ctas import Cta

# A shared address has the rank of its CTA above this many bits. Kernels rely on that to reach the first of a pair.
RANK_SHIFT = 24
OFFSET_MASK = (1 << RANK_SHIFT) - 1

# Where each space lies among the generic addresses: far above any address of the host.
_WINDOW_SHIFT = 56
WINDOWS = {PtxSpace.SHARED: 1 << _WINDOW_SHIFT, PtxSpace.LOCAL: 2 << _WINDOW_SHIFT, PtxSpace.PARAM: 3 << _WINDOW_SHIFT}
WINDOWS |= {PtxSpace.SHARED_CLUSTER: WINDOWS[PtxSpace.SHARED], PtxSpace.GLOBAL: 0, PtxSpace.CONST: 0}
_SPACE_IN_WINDOW = {1: PtxSpace.SHARED_CLUSTER, 2: PtxSpace.LOCAL, 3: PtxSpace.PARAM}
_IN_WINDOW = (1 << 32) - 1

# A block, which of the threads access it (`...` for all), and their offsets in it.
Part = tuple[Block, Value, Value]


def window_of(address: Value) -> Value:
    return address >> _WINDOW_SHIFT


def shared_place(cta: "Cta", address: int, size: int, space: PtxSpace = PtxSpace.SHARED_CLUSTER) -> tuple["Cta", int]:
    """The CTA and the offset that one shared or generic address names."""
    rank, offset = (address & _IN_WINDOW) >> RANK_SHIFT, address & OFFSET_MASK
    ctas = cta.cluster.ctas
    if rank >= len(ctas) or (space is PtxSpace.GENERIC and window_of(address) != 1):
        hint = "Convert a generic pointer with cvta.to.shared or __cvta_generic_to_shared, and only once."
        raise Stop(ADDRESS.error(f"the address {address:#x} lies in no shared memory of the cluster", hint))
    owner = cta if space is PtxSpace.SHARED else ctas[rank]
    owner.shared.check_bounds(offset, offset + size)
    return owner, offset


def _check_alignment(addresses: Value, size: int) -> None:
    if size < 1:
        raise unmodelled("an access of less than a byte")
    if (np.bitwise_or.reduce(addresses, axis=None) if addresses.ndim else addresses) & size - 1:
        wrong = int(np.max(addresses % size))
        hint = "If the index is right, align the array: NumPy promises only 16 bytes." if size > 16 else ""
        message = f"the address lies {wrong} past a multiple of {size}, the bytes that it accesses"
        raise Stop(ADDRESS.error(message, hint))


def own_offsets(strand: Strand, space: PtxSpace, addresses: Array, size: int) -> Array:
    """The offsets of accesses that reach only the CTA's own shared memory."""
    _check_alignment(addresses, size)
    for address in (int(addresses.min()), int(addresses.max())):
        shared_place(strand.cta, address, size, space)
    return (addresses & OFFSET_MASK).astype(np.intp)


def parts_of(strand: Strand, space: PtxSpace, addresses: Value, size: int, *, is_write: bool) -> Iterator[Part]:
    """Sorts the accesses of a strand's threads by block. `addresses` has an entry for each, or is one for all.

    A bad address stops the run, with only the first warp that has one left in the strand. So the finding names that.
    """
    threads = strand.threads
    try:
        _check_alignment(addresses, size)
        if space is PtxSpace.GENERIC:
            yield from _generic_parts(strand, addresses, size, is_write)
        else:
            yield from _parts_in(strand, space, addresses, threads.numbers, size, is_write)
    except Stop:
        if addresses.ndim and len(threads.warps) > 1:
            for rank, warp in enumerate(threads.by_group(WARP_SIZE)):
                strand.threads = warp
                list(parts_of(strand, space, addresses[threads.warp_ranks == rank], size, is_write=is_write))
            strand.threads = threads
        raise


def _generic_parts(strand: Strand, addresses: Value, size: int, is_write: bool) -> Iterator[Part]:
    for window, which in _groups(window_of(addresses)):
        inner = _SPACE_IN_WINDOW.get(window, PtxSpace.GLOBAL)
        own = _chosen(addresses, which) if inner is PtxSpace.GLOBAL else _chosen(addresses, which) & _IN_WINDOW
        for block, among, offsets in _parts_in(strand, inner, own, strand.threads.numbers[which], size, is_write):
            yield block, among if which is ... else np.flatnonzero(which)[among], offsets


def _parts_in(
    strand: Strand, space: PtxSpace, addresses: Value, threads: Array, size: int, is_write: bool
) -> Iterator[Part]:
    cta = strand.cta
    if space in (PtxSpace.GLOBAL, PtxSpace.CONST):
        yield from cta.cluster.grid.memory.parts(addresses.astype(np.uint64), size, is_write=is_write)
    elif space in (PtxSpace.SHARED, PtxSpace.SHARED_CLUSTER):
        for rank, which in _groups(addresses >> RANK_SHIFT):
            offsets = _chosen(addresses, which) & OFFSET_MASK
            least, most = (int(offsets.min()), int(offsets.max())) if offsets.ndim else (int(offsets),) * 2
            owner, _ = shared_place(cta, rank << RANK_SHIFT | least, most - least + size, space)
            yield owner.shared, which, offsets
    else:
        is_local = space is PtxSpace.LOCAL
        room = cta.frame_size if is_local else len(cta.cluster.grid.parameters.data)
        if (most := int(addresses.max())) + size > room:
            name = "a thread's local memory" if is_local else "the kernel's parameters"
            raise Stop(ADDRESS.error(f"it accesses offset {most} of {name}, which has {room} bytes"))
        if is_local:
            yield cta.local, ..., threads * room + addresses.astype(np.int64)
        elif is_write:
            raise Stop(ADDRESS.error("it writes to a parameter of the kernel", "Copy the value to a variable first."))
        else:
            yield cta.cluster.grid.parameters, ..., addresses


def _groups(keys: Value) -> list[tuple[int, Value]]:
    """Each distinct key, and which entries have it."""
    if not keys.ndim:
        return [(int(keys), ...)]
    if (keys == keys[0]).all():
        return [(int(keys[0]), ...)]
    return [(int(key), keys == key) for key in np.unique(keys)]


def _chosen(values: Value, which: Value) -> Value:
    return values if which is ... else values[which]


def global_bytes(strand: Strand, address: int, size: int, *, is_write: bool = False) -> Array:
    """The bytes at one address of global memory, as a view."""
    if not size:
        return np.empty(0, np.uint8)
    ((region, _, offset),) = strand.cta.cluster.grid.memory.parts(np.uint64(address), size, is_write=is_write)
    return region.data[int(offset) : int(offset) + size]


def bytes_at(strand: Strand, address: int, size: int, *, is_write: bool = False) -> Array:
    """The bytes at one generic address that is not local, as a view."""
    cta, space = strand.cta, _SPACE_IN_WINDOW.get(window_of(address), PtxSpace.GLOBAL)
    if space is PtxSpace.SHARED_CLUSTER:
        owner, offset = shared_place(cta, address, size)
        return owner.shared.data[offset : offset + size]
    own = np.uint64(address if space is PtxSpace.GLOBAL else address & _IN_WINDOW)
    if space is PtxSpace.LOCAL:
        hint = "A tensor map that is passed by value needs `const __grid_constant__`, or it is copied there."
        raise Stop(ADDRESS.error("the operand lies in a thread's local memory, which this cannot reach", hint))
    ((block, _, offset),) = _parts_in(strand, space, own, strand.threads.numbers, size, is_write)
    return block.data[int(offset) : int(offset) + size]
