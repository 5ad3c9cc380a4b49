"""Correct kernels of one instruction, in which a test changes one thing. Their operands arrive as parameters."""

import numpy as np

from gpudesc import InstructionDescriptor, SmemDescriptor, WgmmaDescriptor
from gpudesc import intrinsics as I
from gpudesc.memory import TiledMap
from tests.run.tensors import on_device
from tests.run.writing import Kernel, vector

LAYOUT = {"leading_byte_offset": 16, "stride_byte_offset": 1024, "swizzle": "128B"}
SMEM, WGMMA = SmemDescriptor(**LAYOUT).pack(), WgmmaDescriptor(**LAYOUT).pack()
IDESC = InstructionDescriptor(kind="f16", a_type="f16", b_type="f16", m=128, n=32).pack()
TILE_BYTES, COLUMNS = 16384, 64


def _ones(kernel):
    """Fills a tile, and gives the start field of its descriptors."""
    kernel.fill_shared(on_device(np.ones((kernel.ctas, TILE_BYTES // 2), np.float16)))
    return kernel.computed("cvt.u64.u32", kernel.computed("shr.u32", "%pool", 4), type="b64")


def _placed(kernel, descriptor, start):
    return kernel.computed("add.u64", kernel.number(descriptor, "b64"), start, type="b64")


def with_tensor_memory(make, target="sm_100a", *, descriptor=SMEM, guard="%issuer"):
    """`make(kernel, descriptor)` gives the instruction. The tile and all columns have been written by then."""
    kernel = Kernel(target)
    placed = _placed(kernel, descriptor, _ones(kernel))
    with kernel.tensor_memory(COLUMNS):
        kernel.fill_tensor_memory(np.zeros((1, 128, COLUMNS), np.uint32))
        done = kernel.mbarrier()
        kernel.emit(make(kernel, placed), guard=guard)
        kernel.commit_and_wait(done)
    return kernel


def mma(cls=I.Mma, target="sm_100a", *, kind="f16", idesc=IDESC, descriptor=SMEM, d=0, **fields):
    """A and B are one tile. `d` counts from the allocation."""

    def make(kernel, placed):
        operands = {"d": kernel.computed("add.u32", "%tmem", kernel.number(d)), "a": placed, "b": placed}
        return cls(kind=kind, idesc=kernel.number(int(idesc)), enable_input_d=True, **operands | fields)

    return with_tensor_memory(make, target, descriptor=descriptor)


def wgmma(*, descriptor=WGMMA, type="f16", threads=128, guard=None, metadata=None):
    kernel = Kernel("sm_90a", threads=threads)
    placed, held = _placed(kernel, descriptor, _ones(kernel)), None if metadata is None else kernel.number(metadata)
    kernel.emit(I.WgmmaFence())
    fields = {"n": 16, "a_type": type, "b_type": type, "d": vector(8), "a": placed, "b": placed, "metadata": held}
    kernel.emit(I.Wgmma(**fields, enable_input_d=False), guard=guard)
    kernel.emit(I.WgmmaCommit(), I.WgmmaWait(count=0))
    kernel.dump_registers(vector(8))
    return kernel


def tensor_load(
    target="sm_100a", *, map_class=TiledMap, map_fields=(), edit=None, offset=0, expects=512, at=(0, 0), **fields
):
    """Loads 512 bytes. `edit` changes the bytes of the map."""
    kernel, tensor = Kernel(target), on_device(np.ones((32, 64), np.float16))
    given = {"type": "f16", "address": tensor.ctypes.data} | dict(map_fields or {"dims": (64, 32), "box": (32, 8)})
    data = bytearray(map_class(**given).to_bytes())
    if edit:
        edit(data)
    address, dst = kernel.tensor_map(bytes(data), tensor), kernel.address(kernel.number(kernel.reserve(1024) + offset))
    full, coordinates = kernel.mbarrier(), [kernel.number(each) for each in at]
    load = I.TensorLoad(dst=dst, tensor_map=address, coordinates=coordinates, mbarrier=full, **fields)
    kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=expects), load, guard="%leader")
    kernel.wait(full)
    return kernel


def bulk_load(target="sm_100a", *, size=64, source_offset=0, **fields):
    """From an array of 256 bytes."""
    kernel = Kernel(target)
    kernel.reserve(512)
    first, full, count = kernel.pointer(on_device(np.ones(256, np.uint8))), kernel.mbarrier(), kernel.number(size)
    source = kernel.computed("add.u64", first, kernel.number(source_offset, "b64"), type="b64")
    load = I.BulkLoad(dst="%pool", src=source, size=count, mbarrier=full, **fields)
    kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=count), load, guard="%leader")
    kernel.wait(full)
    return kernel


def on_an_mbarrier(count, *steps, parity=0, target="sm_90a"):
    """Thread 0 takes the steps, which are lines of PTX with BAR for the address. Then all threads wait."""
    kernel = Kernel(target)
    bar = kernel.mbarrier(count)
    kernel.emit(*(step.replace("BAR", bar) for step in steps), guard="%leader")
    kernel.wait(bar, parity)
    return kernel
