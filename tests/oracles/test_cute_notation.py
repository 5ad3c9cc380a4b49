"""What CuTe prints reads as the addresses that CuTe computes, and what a tile prints is what CuTe means by it."""

import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpudesc import DescriptorError, SmemDescriptor
from gpudesc.memory import Layout, Tile
from gpudesc.memory.notations.cute import cute_text
from gpudesc.memory.notations.reading import read_text
from gpudesc.memory.tile import tiling_of
from tests.oracles.compilers import build_with_cutlass, call

TYPES = {"e4m3": 1, "bf16": 2, "tf32": 4}
# CuTe's name, its Swizzle's arguments for bytes, and the bytes and rows of an atom (PTX ISA Table 67).
SWIZZLES = {
    "none": ("INTER", (0, 4, 3), 16, 8),
    "32B": ("SW32", (1, 4, 3), 32, 8),
    "64B": ("SW64", (2, 4, 3), 64, 8),
    "128B": ("SW128", (3, 4, 3), 128, 8),
    "128B_atom32B": ("SW128_32B", (2, 5, 2), 128, 4),
}
XORS = [(bits, base, 3) for bits in (0, 1, 2, 3) for base in (2, 3, 4)] + [(2, 5, 2), (2, 3, 2), (3, 4, 4)]
STATIC = [
    ("bf16", "k", "128B", (128, 128)),
    ("e4m3", "k", "none", (64, 64)),
    ("tf32", "k", "32B", (64, 8)),
    ("bf16", "mn", "64B", (128, 32)),
    ("bf16", "mn", "none", (64, 32)),
    ("tf32", "mn", "128B_atom32B", (64, 16)),
]
PROGRAM = r"""
#include <cstdio>
#include <cute/tensor.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
using namespace cute;
alignas(1024) char memory[1 << 20];
// On the host, CuTe prints a complaint between these lines whenever it wants a shared-memory address.
template <class X> void line(X x) { printf("FORM "); print(x); printf("\n"); }

// A tile of static shape in each form that kernels give it, and CuTe's descriptor for the other order of atoms.
template <class T, UMMA::Major major, int MN, int K, class Atom, class Order, class Other> void forms() {
  constexpr int slice = 32 / sizeof(T);
  auto staged = tile_to_shape(Atom{}, Shape<Int<MN>, Int<K>, _2>{}, Order{});
  auto single = tile_to_shape(Atom{}, Shape<Int<MN>, Int<K>>{}, take<0, 2>(Order{}));
  auto tensor = make_tensor(make_smem_ptr((T*)memory), staged);
  auto free = as_position_independent_swizzle_tensor(tensor);
  line(coalesce(single, Shape<_1, _1>{})); line(single); line(staged); line(staged(_, _, 0)); line(coalesce(staged));
  line(tensor); line(tensor(_, _, 1)); line(free); line(free(_, _, 1));
  line(UMMA::tile_to_mma_shape(Atom{}, Shape<Shape<_64, Int<slice>>, Int<MN / 64>, Int<K / slice>, _2>{}, Order{}));
  auto other = tile_to_shape(Atom{}, Shape<Int<MN>, Int<K>>{}, Other{});
  auto whole = make_tensor(make_smem_ptr((T*)memory), other);
  auto first = local_tile(whole, Shape<Int<MN>, Int<slice>>{}, make_coord(0, 0));
  unsigned long long descriptor = UMMA::make_umma_desc<major>(first).desc_;
  line(other); line(descriptor);
}

// Any layout of two modes with three parts each, under a swizzle of the pointer or of the elements.
template <class Tensor> void show(Tensor tensor) {
  print(tensor); printf("\n");
  for (int mn = 0; mn < size<0>(tensor); ++mn) for (int k = 0; k < size<1>(tensor); ++k)
    printf("%d ", int((char*)&tensor(mn, k) - memory));
}
template <class T, int B, int M, int S> void addresses(int* n) {
  auto layout = make_layout(make_shape(make_shape(n[3], n[4], n[5]), make_shape(n[6], n[7], n[8])),
                            make_stride(make_stride(n[9], n[10], n[11]), make_stride(n[12], n[13], n[14])));
  if (n[2]) show(make_tensor(make_smem_ptr((T*)memory, Swizzle<B, M, S>{}), layout));
  else show(make_tensor(make_smem_ptr((T*)memory), ComposedLayout(Swizzle<B, M, S>{}, _0{}, layout)));
}
int main(int count, char** words) {
  int n[15] = {};
  for (int i = 1; i < count; ++i) n[i - 1] = atoi(words[i]);
  CALLS
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    calls = []
    for element, major, swizzle, (mn, k) in STATIC:
        name = f"uint{8 * TYPES[element]}_t"
        atom = f"UMMA::Layout_{major.upper()}_{SWIZZLES[swizzle][0]}_Atom<{name}>"
        orders = "Step<_1, _2, _3>, Step<_2, _1>" if major == "k" else "Step<_2, _1, _3>, Step<_1, _2>"
        calls.append(f"if (!n[0]) forms<{name}, UMMA::Major::{major.upper()}, {mn}, {k}, {atom}, {orders}>();")
    for size in TYPES.values():
        for index, xor in enumerate(XORS):
            calls.append(f"if (n[0] == {size} && n[1] == {index}) addresses<uint{8 * size}_t, {str(xor)[1:-1]}>(n);")
    return build_with_cutlass(PROGRAM.replace("CALLS", "\n".join(calls)), tmp_path_factory.mktemp("cute"))


def test_every_form_of_a_static_tile(program):
    lines = iter(re.findall(r"^FORM (.*)", call([program]), re.M))
    for element, major, swizzle, shape in STATIC:
        tile = Tile(shape=shape, type=element, major=major, swizzle=swizzle)
        forms = [next(lines) for _ in range(10)]
        assert cute_text(tiling_of(tile)) == forms[0]
        for index, text in enumerate(forms):
            # A stage of an unswizzled layout has lost its width, and a layout coalesced as a whole its shape.
            lost = {3: {"type": element} if swizzle == "none" else {}, 4: {"shape": shape}}.get(index, {})
            found = read_text(text, target="sm_100a", **lost)
            assert Tile(**found.tile_arguments()) == tile, text
        (_, ours), *_ = read_text(next(lines), target="sm_100a").fit.slices(tile.target)
        theirs = SmemDescriptor.unpack(int(next(lines)))
        assert Layout(ours, type=element, major=major, shape=(shape[0], tile.slice_k)).reads_same_bytes(theirs)


def evaluated(program, element, xor, is_on_pointer, mn, k):
    """CuTe's text for a layout whose modes are lists of (size, stride), and its address for each element."""
    parts = [pair for mode in (mn, k) for pair in [*mode, (1, 0), (1, 0)][:3]]
    numbers = [TYPES[element], XORS.index(xor), int(is_on_pointer), *(pair[i] for i in (0, 1) for pair in parts)]
    text, addresses = call([program, *numbers]).split("\n")
    return text, list(map(int, addresses.split()))


def read_by(slices, element, major, mn):
    """The address at which the descriptors read each element, in CuTe's order above."""
    parts = [Layout(each, type=element, major=major, shape=(mn, 32 // TYPES[element])) for _, each in slices]
    return [
        address for rows in zip(*(part.addresses() for part in parts), strict=True) for row in rows for address in row
    ]


@st.composite
def tiles(draw):
    element, major = draw(st.sampled_from(list(TYPES))), draw(st.sampled_from(["k", "mn"]))
    is_wide = (element, major) == ("tf32", "mn")
    swizzle = "128B_atom32B" if is_wide else draw(st.sampled_from(list(SWIZZLES)[:4]))
    row = SWIZZLES[swizzle][2] // TYPES[element]
    along, across = draw(st.integers(1, 3)), draw(st.integers(1, 3))
    slice_k = 32 // TYPES[element]
    shape = (8 * across, max(row, slice_k) * along) if major == "k" else (row * along, slice_k * across)
    return Tile(shape=shape, type=element, major=major, swizzle=swizzle)


@given(tiles())
def test_a_tile_prints_a_layout_for_which_cute_computes_its_addresses(program, tile):
    text = cute_text(tiling_of(tile))
    xor, bits, shape, stride = re.fullmatch(r"Sw<(.*)> o smem_ptr\[(\d+)b\]\(unset\) o (.*):(.*)", text).groups()
    sizes, strides = (
        [re.findall(r"\d+", mode) for mode in re.findall(r"\(.*?\)|\d+", each[1:])] for each in (shape, stride)
    )
    modes = [list(zip(*pair, strict=True)) for pair in zip(sizes, strides, strict=True)]
    _, addresses = evaluated(program, tile.type, tuple(map(int, xor.split(","))), True, *modes)
    assert int(bits) == 8 * TYPES[tile.type]
    assert addresses == read_by(tile.slices, tile.type, tile.major, tile.shape[0])
    assert Tile(**read_text(text, target="sm_100a").tile_arguments()) == tile


@given(tiles(), st.sampled_from(["tile", "order", "gaps", "stride", "swizzle"]), st.booleans(), st.data())
def test_a_layout_is_read_as_the_addresses_that_cute_computes_or_refused(program, tile, change, is_on_pointer, data):
    _, (bits, base, shift), width, height = SWIZZLES[tile.swizzle]
    size = TYPES[tile.type]
    xor = bits, base if is_on_pointer else base - size // 2, shift
    rows, columns = tile.shape if tile.major == "k" else tile.shape[::-1]
    width //= size
    atom = width * height * (2 if change == "gaps" else 1)
    steps = (atom * columns // width, atom) if change == "order" else (atom, atom * rows // height)
    # Each atom's rows and columns are spelled in two parts.
    across = [[2, width], [height // 2, 2 * width], [rows // height, steps[0]]]
    along = [[2, 1], [width // 2, 2], [columns // width, steps[1]]]
    if change == "stride":
        part = data.draw(st.sampled_from(across + along))
        part[1] = data.draw(st.sampled_from([part[1] + 16 // size, part[1] + 1, 2 * part[1], part[1] // 2]))
    if change == "swizzle":
        xor = data.draw(st.sampled_from(XORS))
    assume(xor in XORS)
    modes = (across, along) if tile.major == "k" else (along, across)
    text, addresses = evaluated(program, tile.type, xor, is_on_pointer, *modes)
    try:
        found = read_text(text, target="sm_100a")
    except DescriptorError as error:
        assert change in ("stride", "swizzle")
        assert addresses != read_by(tile.slices, tile.type, tile.major, tile.shape[0])
        nearest = read_text(error.findings[0].hint.partition(": ")[2], target="sm_100a")
        assert Tile(**nearest.tile_arguments()).bytes >= tile.bytes
    else:
        assert addresses == read_by(found.fit.slices(tile.target), tile.type, tile.major, tile.shape[0])
        is_the_tile = addresses == read_by(tile.slices, tile.type, tile.major, tile.shape[0])
        assert (found.fit.is_tile and Tile(**found.tile_arguments()) == tile) == is_the_tile
