"""A value that reaches an instruction only at run time gets the finding that it would get as a constant."""

from functools import partial

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import InstructionDescriptor
from gpudesc import intrinsics as I
from gpudesc.memory import Im2colMap, TensorMap, TiledMap
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run import run
from tests.run.fixture_launches import map_of
from tests.run.outcomes import alarms, stop_of
from tests.run.small_kernels import IDESC, SMEM, WGMMA, bulk_load, mma, tensor_load, wgmma, with_tensor_memory
from tests.run.tensors import on_device, random_bytes
from tests.run.writing import Kernel, vector

N_FIELD, SBO_UNIT = 63 << 17, 1 << 32


def idesc(**changes):
    return attrs.evolve(InstructionDescriptor.unpack(IDESC, kind="f16"), **changes).pack()


def wordings(findings):
    """A run ends each message with the CTA and the warp."""
    return {(each.rule, each.severity, each.message.removesuffix(" (CTA 0, warp 0)"), each.hint) for each in findings}


@pytest.mark.parametrize("make", [mma, wgmma, tensor_load, bulk_load])
def test_the_kernels_are_clean_until_something_is_changed(make):
    result = make().attempt()
    assert result.finished and not alarms(result)


@pytest.mark.parametrize(
    ("rule", "kind", "instruction", "descriptor"),
    [
        ("smem.version", "f16", IDESC, WGMMA),
        ("smem.swizzle", "f16", IDESC, SMEM | 3 << 61),
        ("layout.overlap", "f16", IDESC, SMEM - 32 * SBO_UNIT),
        ("idesc.shape", "f16", IDESC & ~N_FIELD, SMEM),
        ("idesc.shape", "f16", idesc(m=256), SMEM),
        ("idesc.saturate", "f16", IDESC | 8, SMEM),
        ("idesc.type", "tf32", idesc(kind="tf32", a_type="tf32", b_type="tf32", k=8) ^ 3 << 7, SMEM),
    ],
)
def test_an_mma_gets_the_findings_of_the_same_line_with_constants(rule, kind, instruction, descriptor):
    kernel, placed = mma(kind=kind, idesc=instruction, descriptor=descriptor), descriptor + FIRST_ADDRESS // 16
    line = f"tcgen05.mma.cta_group::1.kind::{kind} [%d], {placed}, {placed}, {instruction}, 1;"
    result = kernel.attempt()
    assert wordings(result.findings) == wordings(I.parse(line, target="sm_100a").findings)
    assert (result.findings[0].rule, result.placed[0].place.line) == (rule, kernel.line_of("tcgen05.mma"))


def tmem_load(offset):
    def make(kernel, _):
        address = kernel.computed("add.u32", "%lanes", kernel.number(offset))
        return I.TmemLoad(dst=vector(1), src=address, shape="32x32b", repeat=1)

    return with_tensor_memory(make, guard=None)


FAULTS = {
    "a tcgen05 descriptor in wgmma": (partial(wgmma, descriptor=SMEM), "wgmma.reserved", "for wgmma use 0x40000040"),
    "an SBO in bytes": (partial(mma, descriptor=SMEM + 960 * SBO_UNIT), "layout.capacity", "not divided by 16"),
    "an operand past the launch's bytes": (
        partial(mma, descriptor=SMEM + 64 * SBO_UNIT),
        "run.address",
        "31744 or more",
    ),
    "D past the allocation": (partial(mma, d=48), "tmem.allocation", "columns 48 to 79"),
    "D on the wrong lane": (partial(mma, d=16 << 16), "mma.lane", "lane is 16, must be 0"),
    "metadata of zeros": (partial(mma, idesc=idesc(sparse=True, k=32), metadata="%tmem+32"), "run.metadata", "0b0000"),
    "an index twice": (partial(wgmma, metadata=0x44444454), "run.metadata", "row 0, group 1, is 0b0101"),
    "half a warpgroup": (partial(wgmma, threads=64), "run.aligned", "only warps 0-1"),
    "one thread's wgmma": (partial(wgmma, guard="%leader"), "run.aligned", "warp 0 gets here with 1 thread"),
    "a load across two warps' lanes": (partial(tmem_load, 16 << 16), "tmem.warp", "16 lanes into"),
    "a load of the next warp's lanes": (partial(tmem_load, 32 << 16), "tmem.warp", "only lanes 0 to 31"),
    "a load past the allocation": (partial(tmem_load, 64), "tmem.allocation", "has 64 from column 0"),
    "a copy of another rank": (partial(tensor_load, at=(0, 0, 0)), "tensormap.copy", "3d, but the map has rank 2"),
    "a box off 16 bytes": (partial(tensor_load, at=(4, 0)), "tensormap.copy", "Use 0 or 8"),
    "a gather of tall boxes": (partial(tensor_load, at=range(5), mode="tile_gather4"), "tensormap.copy", "box[1] to 1"),
    "a box off 128 bytes": (partial(tensor_load, offset=64), "copy.alignment", "multiple of 128"),
    "a box past shared memory": (partial(tensor_load, offset=896), "run.address", "376 bytes too far"),
    "a map larger than its array": (
        partial(tensor_load, map_fields={"dims": (64, 64), "box": (32, 8)}, at=(0, 28)),
        "run.address",
        "offset 4096 of memory[0]",
    ),
    "a multicast with no cluster": (partial(tensor_load, multicast_mask=3), "run.address", "names CTA 1"),
    "a bulk size off 16 bytes": (partial(bulk_load, size=40), "copy.size", "Use 32 or 48"),
    "a bulk source off 16 bytes": (partial(bulk_load, source_offset=8), "copy.alignment", "src is not a multiple"),
    "a bulk source past its array": (partial(bulk_load, source_offset=224), "run.address", "which has 256 bytes"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_the_first_finding(name):
    make, rule, words = FAULTS[name]
    first = alarms(make().attempt())[0]
    assert first.rule == rule and words in str(first)


def test_an_illegal_map_gets_the_findings_of_its_bytes():
    """The map's rows have 64 bytes, and it is given the swizzle of one whose rows have 32."""
    plain, swizzled = (
        TiledMap(type="f16", address=256, dims=(64, 32), box=(16, 8), swizzle=each) for each in ("none", "32B")
    )

    def add_the_swizzle(data):
        data[:] = bytes(
            byte ^ old ^ new for byte, old, new in zip(data, plain.to_bytes(), swizzled.to_bytes(), strict=True)
        )

    kernel = tensor_load(edit=add_the_swizzle)
    wanted = TensorMap.review_bytes(kernel.args[0], target="sm_100a").findings
    assert wordings([stop_of(kernel.attempt())]) == wordings(
        each for each in wanted if each.rule == "tensormap.swizzle"
    )


def test_a_map_of_zeros_is_called_that():
    def clear(data):
        data[:] = bytes(len(data))

    assert "every field is 0" in tensor_load(edit=clear).attempt().findings[0].message


def flips(bits):
    return st.lists(st.integers(0, bits - 1), max_size=3).map(lambda places: sum({1 << place for place in places}))


@settings(max_examples=settings.default.max_examples // 5)
@given(flips(32), flips(64), flips(24), flips(512))
def test_whatever_bits_are_wrong_a_run_ends_in_a_result(in_idesc, in_descriptor, in_address, in_map):
    def flip_bits(data):
        data[:] = (int.from_bytes(data, "little") ^ in_map).to_bytes(len(data), "little")

    for kernel in (
        mma(idesc=IDESC ^ in_idesc, descriptor=SMEM ^ in_descriptor, d=in_address),
        wgmma(descriptor=WGMMA ^ in_descriptor),
        tensor_load(edit=flip_bits),
    ):
        result = run(kernel.ptx(), kernel.args, shared=kernel.shared, memory=kernel.memory)
        assert result.finished or stop_of(result).message


def test_an_im2col_load_must_start_in_its_bounding_box():
    image = {"dims": (32, 8, 4), "channels_per_pixel": 32, "pixels_per_column": 8}
    assert alarms(
        tensor_load(map_class=Im2colMap, map_fields=image, mode="im2col", at=(0, -1, 0), offsets=[0]).attempt()
    )


def test_a_copy_cannot_use_a_map_in_shared_memory(rng):
    kernel, tensor = Kernel(), random_bytes(rng, 128)
    kernel.memory.append(tensor)
    kernel.fill_shared(on_device(np.frombuffer(map_of(tensor, "u8", (128,), "none").to_bytes(), np.uint8)[None]))
    generic = kernel.computed("cvta.shared.u64", kernel.computed("cvt.u64.u32", "%pool", type="b64"), type="b64")
    store = I.TensorStore(src="%pool", tensor_map=generic, coordinates=[0])
    kernel.emit(store, I.CommitGroup(), I.WaitGroup(count=0), guard="%leader")
    assert alarms(kernel.attempt())


def test_a_copy_signals_the_cta_that_gets_its_bytes(rng):
    """The usual slip is to map the destination to the peer, and not the mbarrier."""
    kernel = Kernel("sm_90a", ctas=2)
    kernel.fill_shared(random_bytes(rng, 2, 32))
    full, dst = kernel.mbarrier(), kernel.computed("mapa.shared::cluster.u32", kernel.address(16), 1)
    with kernel.only("%issuer"):
        kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=16))
        kernel.emit(I.BulkClusterCopy(dst=dst, src="%pool", size=16, mbarrier=full))
        kernel.wait(full)
    kernel.sync()
    assert alarms(kernel.attempt())
