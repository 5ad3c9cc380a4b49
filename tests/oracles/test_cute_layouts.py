"""Addresses and tiles against CuTe, and the driver's enums against cuda.h."""

import itertools

import pytest

from gpudesc import SmemDescriptor, WgmmaDescriptor
from gpudesc.memory import Layout, Tile, TiledMap
from gpudesc.memory.map_enums import DRIVER_ENUMS
from tests.oracles.compilers import build_with_cutlass, call

BASE = 3072
ATOMS = {"none": "INTER", "32B": "SW32", "64B": "SW64", "128B": "SW128", "128B_atom32B": "SW128_32B"}
TYPES = {"e4m3": ("uint8_t", 1), "bf16": ("uint16_t", 2), "tf32": ("uint32_t", 4)}
# (type, major, swizzle, whether the atoms are in TMA's order)
CASES = [
    *itertools.product(TYPES, ["k"], list(ATOMS)[:4], [True]),
    *itertools.product(["e4m3", "bf16"], ["mn"], list(ATOMS)[:4], [True]),
    *itertools.product(["bf16"], ["k", "mn"], list(ATOMS)[:4], [False]),
    *itertools.product(["tf32"], ["mn"], ["128B_atom32B"], [True, False]),
]
PROGRAM = r"""
#include <cstdio>
#include <cute/tensor.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
using namespace cute;
alignas(1024) char memory[1 << 16];

template <class T, bool k_major, bool hopper, int MN, int K, class Atom, class Order> void show() {
  constexpr int slice = 32 / sizeof(T);
  auto tile = make_tensor(make_smem_ptr((T*)memory), tile_to_shape(Atom{}, Shape<Int<MN>, Int<K>>{}, Order{}));
  auto first = local_tile(tile, Shape<Int<MN>, Int<slice>>{}, make_coord(_0{}, _0{}));
  unsigned long long umma = UMMA::make_umma_desc<k_major ? UMMA::Major::K : UMMA::Major::MN>(first).desc_, gmma = 0;
  if constexpr (hopper) gmma = SM90::GMMA::make_gmma_desc<k_major ? GMMA::Major::K : GMMA::Major::MN>(first).desc_;
  // On a host CuTe has no shared-memory address, so the start field is 0 and each slice's advance is printed.
  printf("\nTILE %llu %llu", umma, gmma);
  for (int k = 0; k < K; k += slice) printf(" %d", int(tile.layout()(0, k) * sizeof(T)));
  printf("\nTILE");
  for (int mn = 0; mn < MN; ++mn) for (int k = 0; k < K; ++k) printf(" %d", int((char*)&tile(mn, k) - memory));
  printf("\n");
}
int main() { CALLS }
"""


def shape_of(element, major):
    size = TYPES[element][1]
    return (32, 256 // size) if major == "k" else (256 // size, 64 // size)


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    calls = []
    for element, major, swizzle, tma in CASES:
        name, (mn, k) = TYPES[element][0], shape_of(element, major)
        order = "Step<_1, _2>" if (major == "k") == tma else "Step<_2, _1>"
        flags = f"{int(major == 'k')}, {int(swizzle != '128B_atom32B')}"
        calls.append(
            f"show<{name}, {flags}, {mn}, {k}, UMMA::Layout_{major.upper()}_{ATOMS[swizzle]}_Atom<{name}>, {order}>();"
        )
    output = call([build_with_cutlass(PROGRAM.replace("CALLS", "\n".join(calls)), tmp_path_factory.mktemp("cute"))])
    rows = [[int(word) for word in line.split()[1:]] for line in output.splitlines() if line.startswith("TILE")]
    return dict(zip(CASES, zip(rows[::2], rows[1::2], strict=True), strict=True))


def test_addresses_and_tiles_match_cute_on_every_element(cute):
    for (element, major, swizzle, tma), ((umma, gmma, *advances), offsets) in cute.items():
        mn, k = shape_of(element, major)
        step = k // len(advances)
        for target, theirs in {
            "sm_100a": SmemDescriptor.unpack(umma),
            "sm_90a": gmma and WgmmaDescriptor.unpack(gmma),
        }.items():
            for index, advance in enumerate(advances if theirs != 0 else []):
                layout = Layout(theirs.advance(BASE + advance), type=element, major=major, shape=(mn, step))
                expected = [[BASE + offsets[row * k + index * step + i] for i in range(step)] for row in range(mn)]
                assert layout.addresses() == expected, (element, major, swizzle, tma)
                # wgmma transposes 16-bit types only, so there is no such tile of the others.
                if tma and (target == "sm_100a" or major == "k" or element == "bf16"):
                    tile = Tile(shape=(mn, k), type=element, major=major, swizzle=swizzle, address=BASE, target=target)
                    assert layout.reads_same_bytes(tile.slices[index].descriptor)
                    assert [
                        [tile.address_of(row, index * step + i) for i in range(step)] for row in range(mn)
                    ] == expected
                    assert type(tile.slices[index].descriptor) is type(theirs)


def test_enum_numbers_match_cuda_h(tmp_path):
    names = [(field, name) for field, driver in DRIVER_ENUMS.items() for name in driver.c_names]
    prints = "".join(f'printf("%d ", int({name}));' for _, name in names)
    output = call([build_with_cutlass(f"#include <cstdio>\n#include <cuda.h>\nint main() {{ {prints} }}", tmp_path)])
    numbers = dict(zip((name for _, name in names), map(int, output.split()), strict=True))
    for field, name in names:
        assert DRIVER_ENUMS[field](name) is DRIVER_ENUMS[field](numbers[name])
    for ours, theirs in {"bf16": "BFLOAT16", "f64": "FLOAT64", "f32.ftz": "FLOAT32_FTZ", "s32": "INT32"}.items():
        assert TiledMap(type=ours, dims=[8], box=[8]).pack()[0] == numbers[f"CU_TENSOR_MAP_DATA_TYPE_{theirs}"]
