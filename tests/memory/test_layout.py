import itertools
import re
from xml.etree import ElementTree

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import SmemDescriptor
from gpudesc.memory import Layout, Tile, TiledMap
from gpudesc.memory.layout import operand_of
from tests.support import refusal, rules_of

K128 = SmemDescriptor.unpack(0x4000404000010040)


def layout(descriptor=K128, **operand):
    return Layout(descriptor, **{"type": "bf16", "major": "k", "shape": (128, 16)} | operand)


# The ISA's five worked examples: addresses of (1,0), (0,1), (5,6) and the last element.
@pytest.mark.parametrize(
    ("value", "element", "major", "shape", "expected"),
    [
        (0x0000400800100000, "tf32", "k", (16, 16), [16, 4, 344, 1020]),
        (0xC000401000010000, "tf32", "k", (16, 8), [32, 4, 168, 492]),
        (0x0000400800100000, "bf16", "mn", (16, 16), [2, 16, 106, 510]),
        (0xC000402000100000, "bf16", "mn", (32, 16), [2, 32, 218, 1006]),
        (0x8000404000200000, "bf16", "mn", (64, 16), [2, 64, 442, 1998]),
    ],
)
def test_worked_examples(value, element, major, shape, expected):
    made = Layout(value, type=element, major=major, shape=shape)
    assert [made.address(*at) for at in ((1, 0), (0, 1), (5, 6), (shape[0] - 1, shape[1] - 1))] == expected
    assert made.findings == ()


@pytest.mark.parametrize(
    ("element", "packing", "first_bytes"),
    [
        ("e2m1", None, [0, 0, 7, 8]),
        ("e2m1", "padded", [0, 0, 7, 16]),
        ("e2m3", None, [0, 0, 11, 16]),
        ("e3m2", "dense", [0, 0, 11, 12]),
    ],
)
def test_narrow_elements(element, packing, first_bytes):
    made = layout(type=element, packing=packing, shape=(8, 32))
    assert [made.address(0, k) - 1024 for k in (0, 1, 15, 16)] == first_bytes
    assert made.elements_at(1024) == [(0, 0), (0, 1)]
    assert rules_of(made.findings, "note") == {"layout.unconfirmed"}


def test_absolute_lbo_and_base_offset_are_marked_unconfirmed():
    absolute = attrs.evolve(K128, start_address=96, leading_byte_offset=8192, leading_mode="absolute", target="sm_103a")
    made = layout(absolute, type="e4m3", shape=(16, 48))
    assert [made.address(0, 31), made.address(0, 32), made.address(9, 32)] == [127, 8192, 8192 + 1024 + 128 + 16]
    shifted = layout(attrs.evolve(K128, start_address=1152, base_offset=1))
    assert [shifted.address(0, 0), shifted.address(1, 0)] == [1152, 1296]
    assert [finding.rule for finding in made.findings + shifted.findings] == ["layout.unconfirmed"] * 2


def test_findings():
    assert rules_of(layout(attrs.evolve(K128, stride_byte_offset=16384)).findings) == {"layout.capacity"}
    assert rules_of(layout(attrs.evolve(K128, stride_byte_offset=512)).findings, "warning") == {"layout.overlap"}
    assert "layout.row" in rules_of(layout(K128.advance(112)).findings, "warning")
    assert rules_of(layout(type="tf32", major="mn", shape=(32, 8)).findings) == {"smem.major-swizzle"}
    assert rules_of(refusal(layout, attrs.evolve(K128, swizzle="128B_atom32B")).findings) == {"layout.undefined"}
    assert "limit" in str(refusal(layout, shape=(10**9, 10**9)))


def test_unused_strides_are_named_and_do_not_matter():
    assert layout().strides()["leading_byte_offset"].startswith("unused")
    assert layout().reads_same_bytes(attrs.evolve(K128, leading_byte_offset=0))
    assert layout(shape=(8, 16)).reads_same_bytes(attrs.evolve(K128, stride_byte_offset=0))
    assert not layout().reads_same_bytes(attrs.evolve(K128, stride_byte_offset=0))


offsets = st.integers(0, 512).map(lambda units: 16 * units)


@given(
    st.builds(
        SmemDescriptor,
        start_address=offsets,
        leading_byte_offset=offsets,
        stride_byte_offset=offsets,
        base_offset=st.integers(0, 7),
        swizzle=st.sampled_from(["none", "32B", "64B", "128B"]),
    ),
    st.sampled_from(["e4m3", "f16", "e2m1", "e2m3"]),
    st.sampled_from(["k", "mn"]),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.data(),
)
def test_every_view_of_a_layout_agrees(descriptor, element, major, shape, data):
    made = Layout(descriptor, type=element, major=major, shape=shape)
    mn, k = (data.draw(st.integers(0, size - 1)) for size in shape)
    assert made.addresses()[mn][k] == made.address(mn, k) in made.span
    assert (mn, k) in made.elements_at(made.address(mn, k))
    assert operand_of(made).footprint.least_end <= made.span.stop + 112
    assert ElementTree.fromstring(made.to_svg()).tag.endswith("svg")


# What TMA does to an address, as the ISA's section on tensor swizzling tabulates it: (row bytes, lines, chunks).
TMA = {"none": (16, 1, 1), "32B": (32, 2, 1), "64B": (64, 4, 1), "128B": (128, 8, 1), "128B_atom32B": (128, 4, 2)}


@st.composite
def tiles(draw):
    element, size = draw(st.sampled_from([("e4m3", 1), ("bf16", 2), ("tf32", 4)]))
    major = draw(st.sampled_from(["k", "mn"]))
    swizzle = "128B_atom32B" if (major, size) == ("mn", 4) else draw(st.sampled_from(list(TMA)[:4]))
    along = max(TMA[swizzle][0], 32) // size * draw(st.integers(1, 2))
    rows = (8 if major == "k" else 32 // size) * draw(st.sampled_from([1, 2, 3, 5, 9, 20]))
    shape = (rows, along) if major == "k" else (along, rows)
    return Tile(shape=shape, type=element, major=major, swizzle=swizzle, address=1024 * draw(st.integers(0, 9))), size


@given(tiles())
def test_slices_read_exactly_what_the_boxes_write(case):
    tile, size = case
    width, lines, chunks = TMA[tile.swizzle]
    written = {}
    for box, row, column in itertools.product(tile.boxes, range(tile.box[1]), range(tile.box[0])):
        plain = box.address + row * width + column * size
        at = (box.mn + row, box.k + column) if tile.major == "k" else (box.mn + column, box.k + row)
        assert at not in written
        written[at] = plain ^ (plain // 128 % lines) * chunks * 16
    read = {
        (mn, start + k): address
        for start, _ in tile.slices
        for mn, row in enumerate(tile.layout(start).addresses())
        for k, address in enumerate(row)
    }
    assert read == written
    assert sorted(read.values()) == list(range(tile.address, tile.address + tile.bytes, size))
    tensor_map = TiledMap(type=tile.type, dims=(4096, 4096), box=tile.box, swizzle=tile.swizzle)
    assert tensor_map.check(tile) + tile.findings == ()
    assert not any(tensor_map.check(descriptor) for _, descriptor in tile.slices)


def test_the_widest_swizzle_that_fits_is_the_default():
    assert [Tile(shape=(64, k), type="f16", major="k").swizzle for k in (16, 32, 48, 128)] == [
        "32B",
        "64B",
        "32B",
        "128B",
    ]
    assert Tile(shape=(64, 8), type="tf32", major="mn").swizzle == "128B_atom32B"
    assert Tile(shape=(128, 256), type="e2m1", major="k").box == (256, 128)
    assert Tile(shape=(256, 64), type="f16", major="k").descriptor(mn=128, k=16).start_address == 16384 + 32


@pytest.mark.parametrize(
    ("change", "rule", "words"),
    [
        ({"address": 128}, "tile.alignment", "Align it to 1024"),
        ({"shape": (128, 32)}, "tile.shape", "128,64, or use swizzle 64B"),
        ({"shape": (1024, 128)}, "layout.capacity", "912,128 fits"),
        ({"type": "tf32", "major": "mn"}, "tile.swizzle", "128B_atom32B"),
        ({"type": "e4m3", "major": "mn", "target": "sm_90a"}, "layout.operand", "K-major"),
        ({"type": "s8", "target": "sm_103a"}, "layout.operand", "e4m3"),
    ],
)
def test_a_tile_that_cannot_work(change, rule, words):
    error = refusal(Tile, **{"shape": (128, 64), "type": "bf16", "major": "k", "swizzle": "128B"} | change)
    assert rules_of(error.findings) == {rule}
    assert words in str(error)


@given(
    st.tuples(st.integers(1, 200), st.integers(1, 200)),
    st.sampled_from(["k", "mn"]),
    st.sampled_from([None, "none", "128B"]),
)
def test_the_suggested_shape_works(shape, major, swizzle):
    operand = {"type": "f16", "major": major, "swizzle": swizzle}
    odd = (shape[0] | 1, shape[1])
    suggested = re.search(r"Pad the shape to (\d+),(\d+)", str(refusal(Tile, shape=odd, **operand))).groups()
    assert Tile(shape=map(int, suggested), **operand).shape > odd
