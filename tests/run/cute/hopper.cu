#include "common.cuh"
#include <cute/atom/mma_traits_sm90_gmma_sparse.hpp>
using GMMA::Major;
using namespace SM90::GMMA;

constexpr int M = 64, N = 16;

// One wgmma. T is an unsigned type of the inputs' size. A holds only the stored half of a sparse matrix.
template <class Op, class T, template <class> class Atom, Major major = Major::K, bool is_sparse = false,
          int selector = 0>
__device__ void wgmma(const T* a, const T* b, const uint8_t* nibbles, uint32_t* d) {
  using Traits = MMA_Traits<Op>;
  constexpr int K = size<2>(typename Traits::Shape_MNK{}), STORED = K / (1 + is_sparse), BITS = 8 * sizeof(T);
  constexpr bool is_in_registers = extent<typename Op::ARegisters>::value > 1;
  __shared__ __align__(1024) char a_room[4096], b_room[2048];
  std::remove_extent_t<typename Op::ARegisters> operand[4] = {};
  std::remove_extent_t<typename Op::CRegisters> sums[8] = {};
  if constexpr (is_in_registers) {
    constexpr int STEP = 1 + is_sparse;
    UNROLLED for (int v = 0; v < 128 / BITS; ++v) {
      int place = typename Traits::ALayout{}(threadIdx.x, STEP * v);
      operand[v * BITS / 32] |= uint32_t(a[place % M * STORED + place / M / STEP]) << v * BITS % 32;
    }
  } else if constexpr (major == Major::K) {
    operand[0] = make_gmma_desc<major>(filled_tile<T, Layout_K_SW32_Atom, M, STORED>(a_room, a));
  } else {
    operand[0] = make_gmma_desc<major>(filled_tile<T, Atom, M, STORED>(a_room, a));
  }
  uint64_t b_descriptor = make_gmma_desc<major>(filled_tile<T, Atom, N, K>(b_room, b));
  uint32_t metadata = 0;
  if constexpr (is_sparse) {
    // The layout has a value for each element of the whole matrix. It gives both pairs of a quad the same ones.
    constexpr int GROUP = BITS == 32 ? 2 : 4;
    UNROLLED for (int nibble = 0; nibble < 8; ++nibble) {
      int place = typename Traits::ELayout{}(threadIdx.x, nibble * GROUP);
      metadata |= nibbles[(place % M * K + place / M) / GROUP] << 4 * nibble;
    }
    if (BITS > 8 && threadIdx.x / 2 % 2 != selector) metadata = 0;
  }
  publish();
  warpgroup_arrive();
  auto issue = [&](auto&... registers) {
    if constexpr (is_sparse) Op::fma(registers..., metadata);
    else Op::fma(registers...);
  };
  detail::explode(issue, operand, Indexes<typename Op::ARegisters>{}, &b_descriptor, int_sequence<0>{}, sums,
                  make_int_sequence<8>{});
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  UNROLLED for (int v = 0; v < 8; ++v) {
    warpgroup_fence_operand(sums[v]);
    int place = typename Traits::CLayout{}(threadIdx.x, v);
    d[place % M * N + place / M] = (uint32_t&)sums[v];
  }
}

#define WGMMA(NAME, T, ...) \
  KERNEL NAME(const T* a, const T* b, const uint8_t* nibbles, uint32_t* d) { wgmma<__VA_ARGS__>(a, b, nibbles, d); }

constexpr auto K_MAJOR = Major::K, MN_MAJOR = Major::MN;
constexpr auto ONE = ScaleIn::One;
using TransposedF16 = MMA_64x16x16_F32F16F16_SS<MN_MAJOR, MN_MAJOR>;
template <SparseSel selector>
using SparseF16 = SPARSE::GMMA_64x16x32_F32F16F16_RS<K_MAJOR, K_MAJOR, ONE, ONE, selector>;

WGMMA(wgmma_mn_unswizzled, uint16_t, TransposedF16, uint16_t, Layout_MN_INTER_Atom, MN_MAJOR)
WGMMA(wgmma_mn_32b, uint16_t, TransposedF16, uint16_t, Layout_MN_SW32_Atom, MN_MAJOR)
WGMMA(wgmma_registers_tf32, uint32_t, MMA_64x16x8_F32TF32TF32_RS_TN<>, uint32_t, Layout_K_INTER_Atom)
WGMMA(wgmma_registers_s8, uint8_t, MMA_64x16x32_S32S8S8_RS_TN, uint8_t, Layout_K_SW32_Atom)
WGMMA(wgmma_sparse_f16, uint16_t, SparseF16<SparseSel::One>, uint16_t, Layout_K_SW64_Atom, K_MAJOR, true, 1)
WGMMA(wgmma_sparse_tf32, uint32_t, SPARSE::GMMA_64x16x16_F32TF32TF32_SS_TN<>, uint32_t, Layout_K_INTER_Atom, K_MAJOR,
      true)
WGMMA(wgmma_sparse_s8, uint8_t, SPARSE::GMMA_64x16x64_S32S8S8_SS_TN<>, uint8_t, Layout_K_SW64_Atom, K_MAJOR, true)

// One mma.sync, by the first warp.
template <class Op, class T> __device__ void warp_mma(const T* a, const T* b, uint32_t* d) {
  using Traits = MMA_Traits<Op>;
  constexpr int K = size<2>(typename Traits::Shape_MNK{}), BITS = 8 * sizeof(T);
  if (threadIdx.x >= 32) return;
  uint32_t a_registers[4] = {}, b_registers[2] = {};
  std::remove_extent_t<typename Op::CRegisters> sums[4], zeros[4] = {};
  UNROLLED for (int v = 0; v < K / 2; ++v) {
    int place = typename Traits::ALayout{}(threadIdx.x, v);
    a_registers[v * BITS / 32] |= uint32_t(a[place % 16 * K + place / 16]) << v * BITS % 32;
  }
  UNROLLED for (int v = 0; v < K / 4; ++v) {
    int place = typename Traits::BLayout{}(threadIdx.x, v);
    b_registers[v * BITS / 32] |= uint32_t(b[place % 8 * K + place / 8]) << v * BITS % 32;
  }
  detail::explode(Op::fma, sums, make_int_sequence<4>{}, a_registers, Indexes<typename Op::ARegisters>{}, b_registers,
                  Indexes<typename Op::BRegisters>{}, zeros, make_int_sequence<4>{});
  UNROLLED for (int v = 0; v < 4; ++v) {
    int place = typename Traits::CLayout{}(threadIdx.x, v);
    d[place % 16 * 8 + place / 16] = (uint32_t&)sums[v];
  }
}

#define WARP_MMA(NAME, T, OP) \
  KERNEL NAME(const T* a, const T* b, const uint8_t*, uint32_t* d) { warp_mma<OP>(a, b, d); }

WARP_MMA(mma_f16, uint16_t, SM80_16x8x16_F32F16F16F32_TN)
WARP_MMA(mma_tf32, uint32_t, SM80_16x8x8_F32TF32TF32F32_TN)
WARP_MMA(mma_s8, uint8_t, SM80_16x8x32_S32S8S8S32_TN)
