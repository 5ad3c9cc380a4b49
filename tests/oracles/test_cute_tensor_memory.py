"""Extents in tensor memory, and the layout of scale factors, against CUTLASS's layouts."""

import itertools

import pytest

from gpudesc import BlockScaledDescriptor, InstructionDescriptor
from gpudesc.intrinsics import TmemCopy, TmemLoad, TmemStore
from gpudesc.memory import TmemPlan
from tests.oracles.compilers import build_with_cutlass, call

PROGRAM = r"""
#include <cstdio>
#include <set>
#include <cute/tensor.hpp>
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm100.hpp>
#include <cutlass/detail/sm100_blockscaled_layout.hpp>
using namespace cute;
alignas(1024) uint8_t memory[1 << 14];

// A layout counts elements of `bits` bits. A packed address counts cells, with the lane in its upper half.
template <class L> void measure(L layout, int bits) {
  std::set<long> lanes;
  long last = 0;
  for (int i = 0; i < size(layout); ++i) {
    long cell = long(layout(i)) * bits / 32;
    lanes.insert(cell >> 16);
    last = std::max(last, cell & 0xffff);
  }
  printf("\nROW %zu %ld\n", lanes.size(), last + 1);
}
template <class Fragment, int M, int N> void fragment(int bits) {
  measure(Fragment::make(Shape<Shape<Int<M>, Int<N>>, _1, _1>{}).layout(), bits);
}
template <class Op> void moved() { measure(typename Copy_Traits<Op>::ValID{}, 1); }

// For each scale factor: its byte in shared memory, then its byte address in the first 32 lanes of tensor memory.
template <class Op, int Block, int M, int N, int K, bool is_a> void scales() {
  using Mma = decltype(make_tiled_mma(Op{}));
  using Config = cutlass::detail::Sm1xxBlockScaledConfig<Block>;
  using Fragment = conditional_t<is_a, typename Mma::FrgTypeSFA, typename Mma::FrgTypeSFB>;
  auto smem = [] {
    if constexpr (is_a) return Config::deduce_smem_layoutSFA(Mma{}, Shape<Int<M>, Int<N>, Int<K>>{});
    else return Config::deduce_smem_layoutSFB(Mma{}, Shape<Int<M>, Int<N>, Int<K>>{});
  }();
  auto tmem = make_tensor<Fragment>(shape(smem));
  printf("\nROW");
  for (int row = 0; row < size<0, 0>(smem); ++row) for (int k = 0; k < K; k += Block) {
    auto place = make_coord(make_coord(row, k % Mma::K), 0, k / Mma::K);
    printf(" %d %d", int(smem(place)), int(tmem.layout()(place)));
  }
  printf("\n");
  auto to = make_tensor(tmem.data(), filter_zeros(tmem.layout()));
  auto from = make_tensor(make_smem_ptr((cutlass::float_ue8m0_t*)memory), filter_zeros(smem));
  using Copy = SM100_UTCCP_4x32dp128bit_1cta;
  auto thread = make_utccp_copy(Copy{}, to).get_slice(0);
  auto sources = thread.partition_S(from);
  auto destinations = thread.partition_D(to);
  unsigned long long descriptor = get_utccp_smem_desc_tensor<Copy>(sources).data().desc_.desc_;
  auto starts = group<1, rank(sources.layout())>(sources.layout());
  auto cells = group<1, rank(destinations.layout())>(destinations.layout());
  printf("\nROW %llu", descriptor);
  for (int i = 0; i < size<1>(starts); ++i) printf(" %d %d", int(starts(0, i)), int(cells(0, i)) / 4);
  printf("\n");
}
using E4M3 = cutlass::float_e4m3_t;
using E2M1 = cutlass::float_e2m1_t;
using UE8M0 = cutlass::float_ue8m0_t;
constexpr auto KM = UMMA::Major::K;
constexpr auto SEPARATE = UMMA::TmemAllocMode::NonInterleaved;
constexpr auto TWICE = UMMA::TmemAllocMode::Duplicated;
int main() { CALLS }
"""


def plain(kind="f16", type="f16", m=128, n=256, d_type="f32", sparse=False, **options):
    idesc = InstructionDescriptor(kind=kind, a_type=type, b_type=type, d_type=d_type, m=m, n=n, sparse=sparse)
    return TmemPlan(idesc, **options)


def scaled(kind, m, n, **options):
    type = "e4m3" if kind == "mxf8f6f4" else "e2m1"
    return TmemPlan(BlockScaledDescriptor(kind=kind, a_type=type, b_type=type, scale_type="ue8m0", m=m, n=n), **options)


def extents():
    """Each statement for CUTLASS, with the lanes and columns that we expect it to print."""
    for fragment, rows, plan in [
        ("1sm<float>", 128, plain()),
        ("1sm<float>", 64, plain(m=64)),
        ("2sm<float>", 128, plain(m=256, cta_group=2)),
        ("2sm<float>", 64, plain(cta_group=2)),
        *(("ws_1sm<float>", m, plain(m=m, ws=True)) for m in (32, 64, 128)),
    ]:
        yield f"fragment<UMMA::tmem_frg_{fragment}, {rows}, 256>(32);", plan.d[1:]
    yield "fragment<UMMA::tmem_frg_1sm<half_t>, 128, 256>(16);", plain(d_type="f16").d[1:]
    for kind, type, name, bits in [
        ("f16", "f16", "half_t", 16),
        ("tf32", "tf32", "tfloat32_t", 32),
        ("f8f6f4", "e4m3", "uint8_t", 8),
    ]:
        for group, m, mode in [(1, 128, "SEPARATE"), (1, 64, "SEPARATE"), (2, 256, "TWICE"), (2, 128, "TWICE")]:
            fragment = f"UMMA::tmem_frg_{group}sm<{name}, {name}, {mode}>"
            ours = plain(kind, type, m, cta_group=group, a_in_tmem=True).a[1:]
            yield f"fragment<{fragment}, {m // group}, {256 // bits}>({bits});", ours
        # The metadata's layout counts bits, or pairs of them for tf32.
        ours = plain(kind, type, sparse=True).metadata[1:]
        yield f"fragment<UMMA::tmem_e_frg<{name}>, 128, {512 // bits}>({2 if kind == 'tf32' else 1});", ours
    for shape, repeat, packed in itertools.product(
        ["32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"], [1, 8], [False, True]
    ):
        name = f"{shape.removesuffix('x2').replace('x', 'dp')}{repeat}x{'_16b' if packed else ''}"
        split = (2 * repeat if packed else repeat) if shape == "16x32bx2" else None
        fields = {"dst": "%d", "src": "%s", "shape": shape, "repeat": repeat, "packed": packed, "split": split}
        yield f"moved<SM100_TMEM_LOAD_{name}>();", TmemLoad(**fields).extent
        yield f"moved<SM100_TMEM_STORE_{name}>();", TmemStore(**fields).extent
    for name, shape, multicast in [
        ("128dp256bit", "128x256b", "none"),
        ("128dp128bit", "128x128b", "none"),
        ("4x32dp128bit", "32x128b", "warpx4"),
        ("2x64dp128bitlw0213", "64x128b", "warpx2::02_13"),
        ("2x64dp128bitlw0123", "64x128b", "warpx2::01_23"),
    ]:
        yield (
            f"moved<SM100_UTCCP_{name}_1cta>();",
            TmemCopy(dst="%d", src="%s", shape=shape, multicast=multicast).extent,
        )


def scale_cases():
    """Each statement for CUTLASS, with our plan and the operand."""
    for (kind, block, m, n, k), operand in itertools.product(
        [
            ("mxf8f6f4", 32, 128, 192, 128),
            ("mxf8f6f4", 32, 256, 256, 256),
            ("mxf4nvf4", 16, 128, 128, 128),
        ],
        "ab",
    ):
        pair = "_2x1SM" if m == 256 else ""
        op = f"SM100_MMA_MXF4{pair}_SS<E2M1, E2M1, float, UE8M0, {m}, {n}, {block}, KM, KM>"
        if kind == "mxf8f6f4":
            op = f"SM100_MMA_MXF8F6F4{pair}_SS<E4M3, E4M3, float, UE8M0, {m}, {n}, KM, KM>"
        plan = scaled(kind, m, n, k=k, cta_group=m // 128, block_size=block)
        yield f"scales<{op}, {block}, {m}, {n}, {k}, {int(operand == 'a')}>();", plan, operand


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    """The rows that each statement prints."""
    one_row, two_rows = ([case[0] for case in cases] for cases in (extents(), scale_cases()))
    source = PROGRAM.replace("CALLS", "\n".join([*one_row, *two_rows]))
    output = call([build_with_cutlass(source, tmp_path_factory.mktemp("cute"))])
    rows = (tuple(map(int, line.split()[1:])) for line in output.splitlines() if line.startswith("ROW"))
    return {line: next(rows) for line in one_row} | {line: (next(rows), next(rows)) for line in two_rows}


def test_lanes_and_columns_match_cutlass(cute):
    assert {line: tuple(ours) for line, ours in extents()} == {line: cute[line] for line, _ in extents()}


def test_each_scale_factor_lies_where_cutlass_puts_it(cute):
    for line, plan, operand in scale_cases():
        tile, theirs = plan.scale_tile(operand, address=2048), cute[line][0]
        ours = [tile.address_of(row, block) - 2048 for row in range(tile.shape[0]) for block in range(tile.blocks)]
        assert ours == list(theirs[::2][: len(ours)]), line
        assert tile.bytes == max(theirs[::2]) + 1, line
        last_column = max(byte // 4 % 65536 for byte in theirs[1::2])
        assert tile.columns == getattr(plan, f"scale_{operand}").columns == last_column + 1, line


def test_each_mma_finds_its_scale_factors_where_cutlass_does(cute):
    for line, plan, operand in scale_cases():
        first_row, start = cute[line][0][1::2], getattr(plan, f"scale_{operand}").address.column
        for step in plan.steps:
            ours = getattr(step, f"scale_{operand}").column - start, getattr(step.idesc, f"{operand}_scale_id")
            assert ours == divmod(first_row[step.k // plan.block_size], 4), line


def test_copies_match_cutlass(cute):
    for line, plan, operand in scale_cases():
        tile, (descriptor, *places) = plan.scale_tile(operand), cute[line][1]
        ours = [(copy.src.start_address, copy.dst.column - tile.column) for copy in tile.copies]
        assert ours == sorted(zip(places[::2], places[1::2], strict=True)), line
        assert tile.copies[0].src.pack() == descriptor, line
