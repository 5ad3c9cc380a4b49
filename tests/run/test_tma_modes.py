"""TMA in every mode, against boxes that are cut out an element at a time and the ISA's tables of swizzles."""

import itertools
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import intrinsics as I
from gpudesc.memory import Im2colMap, TiledMap
from tests.run import isa_layouts as isa
from tests.run.reductions import DTYPES, REDUCTIONS, operands
from tests.run.tensors import on_device, packed, random_bytes
from tests.run.writing import Kernel

few = settings(max_examples=settings.default.max_examples // 4)
BITS = {"u8": 8, "u16": 16, "bf16": 16, "s32": 32, "f32": 32, "f64": 64, "b4x16": 4, "b4x16_p64": 4, "b6x16_p32": 6}
PADDED = ("b4x16_p64", "b6x16_p32")


def one_of(*values):
    return st.sampled_from(values)


def random_map(rng, map_class, type, dims, **fields):
    """A map, and its tensor as bytes in NumPy's order. Every dimension of the array is longer than the map's."""
    row_bytes = dims[0] * BITS[type] // 8
    tensor = random_bytes(rng, *(size + 1 for size in dims[:0:-1]), row_bytes + 32 + -row_bytes % 32)
    strides = tensor.strides[-2::-1] if len(dims) > 1 else ()
    return map_class(type=type, address=tensor.ctypes.data, dims=dims, strides=strides, **fields), tensor


def bytes_of_box(m, first, width, rows):
    """For each byte of a box, in the order of shared memory: its index in the tensor, or None if it lies outside.

    `rows` has the outer coordinates of each row, innermost first.
    """
    start, size, end = (elements * m.type.bits // 8 for elements in (first, width, m.dims[0]))
    for row in rows:
        is_inside = all(0 <= place < extent for place, extent in zip(row, m.dims[1:], strict=True))
        for byte in range(start, start + size):
            yield (*row[::-1], byte) if is_inside and 0 <= byte < end else None


def rows_of_tile(m, coordinates):
    steps = zip(coordinates[1:], m.box[1:], m.element_strides[1:], strict=True)
    along = [range(start, start + size, stride) for start, size, stride in steps]
    return [row[::-1] for row in itertools.product(*along[::-1])]


def shared_addresses(m, offset, count):
    """Those of the bytes of a box. Each 16 elements of a padded type begin a chunk."""
    in_chunk = 2 * m.type.bits if m.type in PADDED else isa.CHUNK
    return isa.swizzled(offset + np.arange(count) // in_chunk * isa.CHUNK + np.arange(count) % in_chunk, m.swizzle)


def load(kernel, m, map_address, coordinates, size, *, line=0, **fields):
    """Loads a box of `size` bytes over noise. Gives the noise, and the same shared memory afterwards."""
    before = random_bytes(np.random.default_rng(0), kernel.ctas, line * isa.LINE + 2 * size + isa.LINE)
    start, full = kernel.fill_shared(before), kernel.mbarrier()
    copy = I.TensorLoad(
        dst=f"%pool+{start + line * isa.LINE}",
        tensor_map=map_address,
        coordinates=[kernel.number(each) for each in coordinates],
        mbarrier=full,
        **fields,
    )
    kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=size), copy, guard="%leader")
    kernel.wait(full)
    return before[0], kernel.dump_shared(start, before.shape[1])[0]


def assert_loads(m, tensor, coordinates, indexes, *, line=0, kernel=None, map_address=None, **fields):
    """The box arrives with zeros for what the tensor lacks, and nothing else changes but its padding."""
    kernel, indexes = kernel or Kernel(), list(indexes)
    map_address = map_address or kernel.tensor_map(m, tensor)
    wanted, after = load(kernel, m, map_address, coordinates, len(indexes), line=line, **fields)
    kernel.run()
    if m.type in PADDED:
        box = slice(line * isa.LINE, line * isa.LINE + len(indexes) * 8 // m.type.bits)
        wanted[box] = after[box]
    wanted[shared_addresses(m, line * isa.LINE, len(indexes))] = [tensor[at] if at else 0 for at in indexes]
    np.testing.assert_array_equal(after, wanted)


def store(kernel, m, tensor, coordinates, shared, copy_class=I.TensorStore, *, line=0, **fields):
    start = kernel.fill_shared(shared[None]) + line * isa.LINE
    where = {"tensor_map": kernel.tensor_map(m, tensor), "coordinates": [kernel.number(each) for each in coordinates]}
    kernel.emit(
        copy_class(src=f"%pool+{start}", **where, **fields), I.CommitGroup(), I.WaitGroup(count=0), guard="%leader"
    )


def assert_stores(m, tensor, coordinates, indexes, *, line=0, **fields):
    """What lies inside the tensor is stored, and no other byte of the array changes."""
    kernel, indexes, wanted = Kernel(), list(indexes), tensor.copy()
    shared = random_bytes(np.random.default_rng(0), line * isa.LINE + 2 * len(indexes) + isa.LINE)
    store(kernel, m, tensor, coordinates, shared, line=line, **fields)
    kernel.run()
    if m.type == "b6x16_p32":
        # For a store this type is b6p2x16: each element has a byte, whose two high bits are dropped.
        box = packed(shared[isa.swizzled(line * isa.LINE + np.arange(len(indexes) * 8 // 6), m.swizzle)], 6)
    else:
        box = shared[shared_addresses(m, line * isa.LINE, len(indexes))]
    for index, byte in zip(indexes, box, strict=True):
        if index:
            wanted[index] = byte
    np.testing.assert_array_equal(tensor, wanted)


class Rows(NamedTuple):
    """The innermost dimension of a copy, in elements."""

    type: str
    swizzle: str
    width: int
    size: int
    first: int


@st.composite
def rows_of_copies(draw, *, is_store, types=tuple(BITS)):
    type = draw(one_of(*(each for each in types if not (is_store and each == "b4x16_p64"))))
    swizzles = [each for each in isa.SWIZZLES if not (is_store and "flip" in each)]
    unit = 128 if type in PADDED else 8 * isa.CHUNK // BITS[type]
    if type in PADDED:
        swizzle, width = draw(one_of("none", "128B", "128B_atom32B", *["128B_atom64B"] * is_store)), 128
    else:
        swizzle = draw(one_of(*swizzles))
        width = unit * (draw(st.integers(1, 5)) if swizzle == "none" else isa.row_bytes(swizzle) // isa.CHUNK)
    # A store is clipped in whole chunks.
    short = 0 if is_store or type in PADDED else draw(one_of(0, 2 if type == "b4x16" else 1))
    units = draw(st.integers(1, 2 * width // unit))
    return Rows(type, swizzle, width, units * unit - short, unit * draw(st.integers(0 if is_store else -1, units)))


@st.composite
def tiled_copies(draw, *, is_store):
    """A map, its tensor, the coordinates, and the bytes of the box."""
    rows, outer = draw(rows_of_copies(is_store=is_store)), draw(st.integers(0, 4))

    def each(values):
        return draw(st.lists(values, min_size=outer, max_size=outer))

    longest = 12 if outer < 3 else 3
    dims, box = each(st.integers(1, longest)), each(st.integers(1, longest))
    coordinates = [rows.first, *(draw(st.integers(0 if is_store else -2, size - 1)) for size in dims)]
    fields = {"box": (rows.width, *box), "element_strides": (1, *each(one_of(1, 1, 2, 3))), "swizzle": rows.swizzle}
    m, tensor = random_map(np.random.default_rng(1), TiledMap, rows.type, (rows.size, *dims), **fields)
    return m, tensor, coordinates, list(bytes_of_box(m, rows.first, rows.width, rows_of_tile(m, coordinates)))


@few
@given(tiled_copies(is_store=False), st.integers(0, 7), one_of("cluster", "cta"))
def test_a_tiled_load(copy, line, space):
    assert_loads(*copy, line=line, space=space)


@few
@given(tiled_copies(is_store=True), st.integers(0, 7))
def test_a_tiled_store(copy, line):
    assert_stores(*copy, line=line)


@pytest.mark.parametrize(
    ("type", "width", "swizzle", "check"),
    [
        *(("u8", isa.row_bytes(swizzle), swizzle, assert_loads) for swizzle in isa.SWIZZLES),
        ("b4x16", 128, "64B", assert_stores),
        ("b4x16_p64", 128, "128B", assert_loads),
        ("b6x16_p32", 128, "128B_atom32B", assert_loads),
        ("b6x16_p32", 128, "128B_atom64B", assert_stores),
    ],
)
def test_each_swizzle_and_packed_type_at_rank_5(type, width, swizzle, check, rng):
    fields = {"box": (width, 5, 2, 3, 2), "element_strides": (1, 2, 1, 2, 1), "swizzle": swizzle}
    m, tensor = random_map(rng, TiledMap, type, (256, 6, 2, 4, 2), **fields)
    coordinates = (128, 2, 0, 1, 0)
    check(m, tensor, coordinates, bytes_of_box(m, 128, width, rows_of_tile(m, coordinates)), line=3)


def test_rows_that_are_narrower_than_the_swizzle_are_not_packed(rng):
    """The CUDA Programming Guide asks for shared memory of the full width. A run may follow that, or refuse."""
    kernel = Kernel()
    m, tensor = random_map(rng, TiledMap, "u8", (64, 8), box=(64, 8), swizzle="128B")
    _, after = load(kernel, m, kernel.tensor_map(m, tensor), (0, 0), 512)
    if kernel.attempt().finished:
        row, byte = np.ix_(range(8), range(64))
        np.testing.assert_array_equal(after[isa.swizzled(128 * row + byte, "128B")], tensor[:8, :64])


@st.composite
def im2col_copies(draw, *, is_store):
    """As for tiles, and then the instruction's offsets. A store has none, and its box lies within the image."""
    rows = draw(rows_of_copies(is_store=is_store, types=("u8", "bf16", "f32")))
    axes = draw(st.integers(1, 3))

    def each(least, most):
        return draw(st.lists(st.integers(least, most), min_size=axes, max_size=axes))

    sizes, strides, offsets = each(3, 6), each(1, 3), [0] * axes if is_store else each(0, 2)
    lower, upper = (each(0, 1), each(-1, 0)) if is_store else (each(-2, 1), each(-1, 2))
    pixels, images = draw(st.integers(1, 40)), 2
    # The places of the filter's corner, in the order of the walk. It goes on into images that are not there.
    along = [range(low, size + high, step) for low, size, high, step in zip(lower, sizes, upper, strides, strict=True)]
    corners = (place[::-1] for place in itertools.product(range(images + pixels), *along[::-1]))
    first = draw(st.integers(0, images * int(np.prod([len(each) for each in along])) - 1))
    walk = list(itertools.islice(corners, first, first + pixels))
    fields = {
        "lower_corner": lower,
        "upper_corner": upper,
        "element_strides": (1, *strides, 1),
        "swizzle": rows.swizzle,
    }
    fields |= {"channels_per_pixel": rows.width, "pixels_per_column": pixels}
    m, tensor = random_map(np.random.default_rng(1), Im2colMap, rows.type, (rows.size, *sizes, images), **fields)
    indexes = bytes_of_box(m, rows.first, rows.width, (np.array(walk) + np.array([*offsets, 0])).tolist())
    return m, tensor, [rows.first, *walk[0]], list(indexes), offsets


@few
@given(im2col_copies(is_store=False))
def test_an_im2col_load(copy):
    assert_loads(*copy[:4], mode="im2col", offsets=copy[4])


@few
@given(im2col_copies(is_store=True))
def test_an_im2col_store(copy):
    assert_stores(*copy[:4], mode="im2col")


@pytest.mark.parametrize(
    ("check", "mode", "rows"),
    [(assert_loads, "tile_gather4", (7, -1, 7, 9)), (assert_stores, "tile_scatter4", (8, 0, 9, 3))],
)
def test_four_rows(check, mode, rows, rng):
    m, tensor = random_map(rng, TiledMap, "u16", (72, 9), box=(64, 1), swizzle="128B")
    check(m, tensor, (16, *rows), bytes_of_box(m, 16, 64, [[row] for row in rows]), line=4, mode=mode)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_the_fill_nan(dtype, rng):
    kernel, tensor = Kernel(), on_device(rng.normal(size=(3, 8)).astype(dtype))
    m = TiledMap(
        type=dtype, address=tensor.ctypes.data, dims=(7, 3), strides=tensor.strides[:1], box=(16, 5), oob_fill="nan"
    )
    _, after = load(kernel, m, kernel.tensor_map(m, tensor), (-8, -1), m.box_bytes)
    kernel.run()
    wanted = np.pad(tensor[:, :7].astype(np.float64), ((1, 1), (8, 1)), constant_values=np.nan)
    np.testing.assert_array_equal(after[: m.box_bytes].view(dtype).astype(np.float64).reshape(5, 16), wanted)


@pytest.mark.parametrize(
    ("reduction", "types"),
    [
        ("add", "u32 s32 u64 f16 bf16 f32"),
        *((reduction, "u32 s32 u64 s64 f16 bf16") for reduction in ("min", "max")),
        *((reduction, "u32") for reduction in ("inc", "dec")),
        *((reduction, "u32 u64") for reduction in ("and", "or", "xor")),
    ],
)
def test_a_reduce_combines_what_lies_inside_the_tensor(reduction, types, rng):
    kernel, pairs = Kernel(), []
    for type in types.split():
        width = 32 // np.dtype(DTYPES[type]).itemsize
        tensor, box = operands(rng, reduction, type, 6, 2 * width), operands(rng, reduction, type, 8, width)
        shared, wanted = on_device(np.zeros(box.nbytes, np.uint8)), tensor.copy()
        shared[isa.swizzled(np.arange(box.nbytes), "32B")] = box.view(np.uint8).ravel()
        m = TiledMap(type=type, address=tensor.ctypes.data, dims=(2 * width, 6), box=(width, 8), swizzle="32B")
        store(kernel, m, tensor, (width, 1), shared, I.TensorReduce, reduction=reduction)
        wanted[1:, width:] = REDUCTIONS[reduction](tensor[1:, width:], box[:5])
        pairs.append((tensor, wanted))
    kernel.run()
    assert [tensor.tobytes() for tensor, _ in pairs] == [wanted.tobytes() for _, wanted in pairs]


def test_a_multicast_reaches_the_ctas_of_its_mask(rng):
    kernel, before = Kernel(ctas=4), random_bytes(rng, 4, 256)
    m, tensor = random_map(rng, TiledMap, "u8", (32, 8), box=(32, 8))
    start, full, map_address = kernel.fill_shared(before), kernel.mbarrier(), kernel.tensor_map(m, tensor)
    copy = I.TensorLoad(dst="%pool", tensor_map=map_address, coordinates=(0, 0), mbarrier=full, multicast_mask=0b1010)
    kernel.emit(copy, guard="%issuer")
    with kernel.only(kernel.computed("setp.eq.u32", kernel.computed("and.b32", "%rank", 1), 1, type="pred")):
        kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=256), guard="%leader")
        kernel.wait(full)
    kernel.sync()
    after = kernel.dump_shared(start, 256)
    kernel.run()
    before[1::2] = tensor[:8, :32].ravel()
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("is_multicast", [False, True])
def test_with_cta_group_2_a_load_may_signal_the_first_cta_of_its_pair(is_multicast, rng):
    """Each CTA gets the row of its place in its pair. With a multicast, the first pair loads for both."""
    kernel = Kernel(ctas=4)
    m, tensor = random_map(rng, TiledMap, "u8", (128, 2), box=(128, 1))
    start, full, map_address = kernel.reserve(128), kernel.mbarrier(), kernel.tensor_map(m, tensor)
    in_pair = kernel.computed("and.b32", "%rank", 1)
    first_of_pair = kernel.computed("mapa.shared::cluster.u32", full, kernel.computed("sub.u32", "%rank", in_pair))
    mask = kernel.computed("shl.b16", 0b0101, in_pair, type="b16") if is_multicast else None
    fields = {"tensor_map": map_address, "coordinates": (0, in_pair), "multicast_mask": mask, "cta_group": 2}
    loads = kernel.computed("setp.lt.and.u32", "%rank", 2 if is_multicast else 4, "%leader", type="pred")
    kernel.emit(I.TensorLoad(dst="%pool", mbarrier=first_of_pair, **fields), guard=loads)
    with kernel.only(kernel.computed("setp.eq.u32", in_pair, 0, type="pred")):
        kernel.emit(I.MbarrierArriveExpectTx(mbarrier=full, size=256), guard="%leader")
        kernel.wait(full)
    kernel.sync()
    after = kernel.dump_shared(start, 128)
    kernel.run()
    np.testing.assert_array_equal(after, tensor[[0, 1, 0, 1], :128])


def test_prefetches_and_cache_hints_change_nothing(rng):
    kernel = Kernel()
    m, tensor = random_map(rng, TiledMap, "u8", (32, 8), box=(32, 8), l2_promotion="256B")
    address = kernel.tensor_map(m, tensor)
    kernel.emit(I.TensorMapPrefetch(tensor_map=address), I.TensorPrefetch(tensor_map=address, coordinates=(16, 99)))
    indexes = bytes_of_box(m, 0, 32, rows_of_tile(m, (0, 0)))
    assert_loads(m, tensor, (0, 0), indexes, kernel=kernel, map_address=address, cache_hint=I.CacheHint.EVICT_FIRST)


def replacements(kernel, m, **where):
    """The instructions that set every field of a map."""
    swizzle, _, atom = m.swizzle.partition("_atom")
    values = {"global_address": kernel.number(m.address, "b64"), "rank": len(m.dims) - 1, "elemtype": m.type.value}
    values |= {
        "interleave_layout": "none",
        "swizzle_mode": swizzle,
        "swizzle_atomicity": atom or "16B",
        "fill_mode": "none",
    }
    yield from (I.TensorMapReplace(field=field, value=value, **where) for field, value in values.items())
    lists = {"box_dim": m.box, "global_dim": m.dims, "global_stride": m.strides, "element_stride": m.element_strides}
    for field, numbers in lists.items():
        for index, number in enumerate(numbers):
            value = kernel.number(number, "b64" if field == "global_stride" else "b32")
            yield I.TensorMapReplace(field=field, index=index, value=value, **where)


@pytest.mark.parametrize(("space", "swizzle"), [("global", "128B_atom32B"), ("cta", "64B")])
def test_a_map_that_the_kernel_builds(space, swizzle, rng):
    """In global memory it edits another map. In shared memory it begins with zeros."""
    kernel, width = Kernel(), isa.row_bytes(swizzle) // 2
    fields = {"box": (width, 7, 2), "element_strides": (1, 2, 1), "swizzle": swizzle}
    m, tensor = random_map(rng, TiledMap, "bf16", (72, 9, 3), **fields)
    other = TiledMap(type="f32", address=1 << 20, dims=(64, 64), box=(8, 8), swizzle="32B", oob_fill="nan")
    address = kernel.pointer(on_device(np.frombuffer(other.to_bytes(), np.uint8)))
    draft = (
        address if space == "global" else kernel.address(kernel.fill_shared(on_device(np.zeros((1, 128), np.uint8))))
    )
    kernel.emit(*replacements(kernel, m, tensor_map=draft, space=space), guard="%leader")
    if space == "global":
        kernel.emit(I.ProxyFence(proxy="tensormap", scope="gpu"), guard="%leader")
    else:
        kernel.sync()
        opcode = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
        kernel.emit(f"{opcode} [{address}], [{draft}], 128;", guard="%first_warp")
    kernel.sync()
    kernel.emit(I.ProxyFence(proxy="tensormap", scope="gpu", tensor_map=address, size=128), guard="%leader")
    kernel.memory.append(tensor)
    indexes = bytes_of_box(m, 16, width, rows_of_tile(m, (16, 4, 1)))
    assert_loads(m, tensor, (16, 4, 1), indexes, kernel=kernel, map_address=address)
