#include "common.cuh"
#include <cute/atom/mma_traits_sm100.hpp>
using UMMA::Major;
using UMMA::TmemAllocMode;

// Each kernel keeps an image of its tensor memory in shared memory, where threads can follow any of CuTe's layouts.
constexpr int COLUMNS = 128;
constexpr int A_COLUMN = 64, METADATA_COLUMN = 80, SCALE_A_COLUMN = 96, SCALE_B_COLUMN = 112;
extern __shared__ __align__(1024) char pool[];
#define IMAGE ((uint32_t (*)[COLUMNS])pool)
constexpr int A_ROOM = 128 * COLUMNS * 4, B_ROOM = A_ROOM + 16384;

// A place in tensor memory is an address that counts bits.
__device__ inline uint32_t& cell(int first_column, int place) {
  return IMAGE[place >> 21][first_column + place % (1 << 21) / 32];
}
__device__ inline void put(int first_column, int place, uint32_t code) {
  atomicOr(&cell(first_column, place), code << place % 32);
}

template <int CTAS> __device__ void sync_all() {
  asm volatile("fence.proxy.async; tcgen05.fence::before_thread_sync;" ::: "memory");
  if (CTAS == 2) cluster_sync();
  else __syncthreads();
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

// Allocates tensor memory and clears the image. At its end it frees the allocation.
template <int CTAS> struct TensorMemory {
  conditional_t<CTAS == 2, TMEM::Allocator2Sm, TMEM::Allocator1Sm> allocator;
  uint32_t address, own_lanes;

  __device__ TensorMemory() {
    __shared__ uint32_t slot;
    if (threadIdx.x < 32) allocator.allocate(COLUMNS, &slot);
    FOR_EACH(i, 128 * COLUMNS / 4) ((uint4*)pool)[i] = {};
    sync_all<CTAS>();
    address = slot, own_lanes = address + (threadIdx.x / 32 * 32 << 16);
  }
  __device__ ~TensorMemory() {
    sync_all<CTAS>();
    if (threadIdx.x < 32) allocator.free(address, COLUMNS);
  }
  template <bool is_store> __device__ void exchange_image() {
    sync_all<CTAS>();
    _Pragma("unroll 1") for (int column = 0; column < COLUMNS; column += 4) {
      uint4& four = (uint4&)IMAGE[threadIdx.x][column];
      uint4 v = four;
      if (is_store) SM100_TMEM_STORE_32dp32b4x::copy(v.x, v.y, v.z, v.w, own_lanes + column);
      else SM100_TMEM_LOAD_32dp32b4x::copy(own_lanes + column, v.x, v.y, v.z, v.w);
      asm volatile("tcgen05.wait::ld.sync.aligned; tcgen05.wait::st.sync.aligned;" ::: "memory");
      if (!is_store) four = v;
    }
    sync_all<CTAS>();
  }
};

// One MMA's operands. In the text of an instruction they are %0 to %7.
struct Operands {
  uint32_t d;
  uint64_t a, b;
  uint32_t idesc, a_in_tmem, metadata, scale_a, scale_b;
};
#define ISSUES(TEXT)                                                                                               \
  __device__ static void issue(Operands o, int adds) {                                                             \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %8, 0; tcgen05.mma" TEXT ", p; }" ::"r"(o.d), "l"(o.a), "l"(o.b), \
                 "r"(o.idesc), "r"(o.a_in_tmem), "r"(o.metadata), "r"(o.scale_a), "r"(o.scale_b), "r"(adds));      \
  }

// Two MMAs along K, each of which reads 32 bytes of a row of A. A fragment that is void is absent.
constexpr int STEPS = 2, N = 64;
struct Plain {
  using Input = half_t;
  using D = UMMA::tmem_frg_1sm<float>;
  using A = void;
  using Metadata = void;
  using ScaleA = void;
  using ScaleB = void;
  using Scale = float_ue8m0_t;
  static constexpr int M = 128, CTAS = 1, SCALES = 1;
  static constexpr auto MAJOR = Major::K;
};

template <class Fragment, int ROWS, class Columns> __device__ constexpr auto layout_in() {
  return Fragment::make(Shape<Shape<Int<ROWS>, Columns>, _1, Int<STEPS>>{}).layout();
}

// Calls visit(row, column, place) for each place of a fragment's layout, of which an element may have several.
template <int ROWS, int WIDTH, int STRIDE = 1, class Layout, class Visit>
__device__ void for_each_place(Layout layout, Visit visit) {
  constexpr int LANES = size<0, 0>(Layout{}), IN_STEP = size<0>(Layout{}) / LANES;
  FOR_EACH(i, size(layout) / STRIDE) {
    int lane = i % LANES, along = i / LANES * STRIDE;
    visit(lane % ROWS, along / IN_STEP * WIDTH + along % WIDTH, int(layout(along * LANES + lane)));
  }
}

template <Major major, int ROWS, int BYTES>
__device__ void describe(uint64_t* descriptors, char* room, const void* matrix) {
  if constexpr (major == Major::K) {
    auto tile = filled_tile<uint32_t, UMMA::Layout_K_SW64_Atom, ROWS, STEPS * BYTES / 4>(room, matrix);
    UNROLLED for (int step = 0; step < STEPS; ++step)
      descriptors[step] =
          UMMA::make_umma_desc<major>(local_tile(tile, Shape<Int<ROWS>, _8>{}, make_coord(0, step * BYTES / 32)));
  } else {
    auto tile = filled_tile<uint32_t, UMMA::Layout_MN_SW128_32B_Atom, ROWS, STEPS * 8>(room, matrix);
    UNROLLED for (int step = 0; step < STEPS; ++step)
      descriptors[step] = UMMA::make_umma_desc<major>(local_tile(tile, Shape<Int<ROWS>, _8>{}, make_coord(0, step)));
  }
}

// Puts the scale factors of A or B in the image, and gives the place at which the second MMA's begin.
template <class Fragment, int ROWS, int SCALES> __device__ int put_scales(int column, const uint8_t* factors) {
  auto layout = layout_in<Fragment, ROWS, Shape<_1, Int<SCALES>>>();
  for_each_place<ROWS, SCALES>(
      layout, [&](int row, int block, int place) { put(column, 8 * place, factors[row * STEPS * SCALES + block]); });
  return 8 * layout(0, 0, 1);
}

template <class C>
__device__ void umma(const char* a, const char* b, const uint8_t* nibbles, float* d, const uint8_t* a_scales,
                     const uint8_t* b_scales) {
  using Input = typename C::Input;
  constexpr bool is_sparse = !is_void_v<typename C::Metadata>, is_scaled = !is_void_v<typename C::ScaleA>;
  constexpr int ROWS = C::M / C::CTAS, BITS = sizeof_bits_v<Input>, B_BYTES = is_sparse ? 64 : 32,
                K = 8 * B_BYTES / BITS;
  const int rank = block_rank_in_cluster();
  __shared__ uint64_t done;
  if (threadIdx.x == 0) initialize_barrier(done, 1);
  TensorMemory<C::CTAS> tmem;
  uint64_t a_descriptors[STEPS] = {}, b_descriptors[STEPS];
  int a_step = 0, metadata_step = 0, scale_a_step = 0, scale_b_step = 0;

  a += rank * ROWS * STEPS * 32;
  describe<C::MAJOR, N / C::CTAS, B_BYTES>(b_descriptors, pool + B_ROOM, b + rank * N / C::CTAS * STEPS * B_BYTES);
  if constexpr (is_void_v<typename C::A>) {
    describe<C::MAJOR, ROWS, 32>(a_descriptors, pool + A_ROOM, a);
  } else {
    auto layout = layout_in<typename C::A, ROWS, _16>();
    for_each_place<ROWS, 16>(
        layout, [&](int row, int k, int place) { put(A_COLUMN, 16 * place, ((uint16_t*)a)[row * STEPS * 16 + k]); });
    a_step = layout(0, 0, 1) / 2;
  }
  if constexpr (is_sparse) {
    // The layout has a place for each element of the whole matrix, so it counts in a group's share of a nibble.
    constexpr int GROUP = BITS == 32 ? 2 : BITS == 4 ? 8 : 4;
    auto layout = layout_in<typename C::Metadata, ROWS, Int<K>>();
    for_each_place<ROWS, K, GROUP>(layout, [&](int row, int k, int place) {
      put(METADATA_COLUMN, place / GROUP * 4, nibbles[((rank * ROWS + row) * STEPS * K + k) / GROUP]);
    });
    metadata_step = layout(0, 0, 1) / GROUP / 8;
  }
  if constexpr (is_scaled) {
    scale_a_step =
        put_scales<typename C::ScaleA, ROWS, C::SCALES>(SCALE_A_COLUMN, a_scales + rank * ROWS * STEPS * C::SCALES);
    scale_b_step = put_scales<typename C::ScaleB, N, C::SCALES>(SCALE_B_COLUMN, b_scales);
  }
  tmem.template exchange_image<true>();

  if (threadIdx.x == 0 && rank == 0) {
    constexpr auto ONE = UMMA::ScaleIn::One;
    UNROLLED for (int step = 0; step < STEPS; ++step) {
      uint32_t idesc, metadata = tmem.address + METADATA_COLUMN + step * metadata_step;
      if constexpr (is_scaled) {
        auto fields = UMMA::make_instr_desc_block_scaled<Input, Input, float, typename C::Scale, C::M, N, C::MAJOR,
                                                         C::MAJOR, ONE, ONE, is_sparse>();
        fields.a_sf_id_ = step * scale_a_step % 32 / 8, fields.b_sf_id_ = step * scale_b_step % 32 / 8;
        idesc = fields.desc_;
      } else {
        auto fields = UMMA::make_instr_desc<Input, Input, float, C::M, N, C::MAJOR, C::MAJOR, ONE, ONE,
                                            UMMA::Saturate::False, is_sparse>();
        fields.sparse_id2_ = metadata % 2;
        idesc = fields.desc_;
      }
      C::issue({tmem.address, a_descriptors[step], b_descriptors[step], idesc, tmem.address + A_COLUMN + step * a_step,
                metadata & ~1u, tmem.address + SCALE_A_COLUMN + step * scale_a_step / 32,
                tmem.address + SCALE_B_COLUMN + step * scale_b_step / 32},
               step);
    }
    asm volatile("tcgen05.commit.cta_group::%1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
                     cast_smem_ptr_to_uint(&done)),
                 "n"(C::CTAS)
                 : "memory");
    wait_barrier(done, 0);
  }
  __syncwarp();
  tmem.template exchange_image<false>();
  auto layout = C::D::make(Shape<Shape<Int<ROWS>, Int<N>>, _1, _1>{}).layout();
  for_each_place<ROWS, N>(
      layout, [&](int row, int n, int place) { d[(rank * ROWS + row) * N + n] = (float&)cell(0, 32 * place); });
}

#define UMMA_KERNEL(NAME, ...)                                                                                        \
  struct NAME##_choices : __VA_ARGS__;                                                                                \
  KERNEL NAME(const char* a, const char* b, const uint8_t* nibbles, float* d, const uint8_t* sa, const uint8_t* sb) { \
    umma<NAME##_choices>(a, b, nibbles, d, sa, sb);                                                                   \
  }

template <int ROWS> struct Pair : Plain {
  using D = UMMA::tmem_frg_2sm<float>;
  static constexpr int M = ROWS, CTAS = 2;
};
template <int ROWS> struct Stationary : Plain {
  using D = UMMA::tmem_frg_ws_1sm<float>;
  static constexpr int M = ROWS;
};

UMMA_KERNEL(umma_mn_tf32, Plain {
  using Input = tfloat32_t;
  static constexpr auto MAJOR = Major::MN;
  ISSUES(".cta_group::1.kind::tf32 [%0], %1, %2, %3")
})
UMMA_KERNEL(umma_m64_tmem_a, Plain {
  using A = UMMA::tmem_frg_1sm<half_t, half_t, TmemAllocMode::NonInterleaved>;
  static constexpr int M = 64;
  ISSUES(".cta_group::1.kind::f16 [%0], [%4], %2, %3")
})
UMMA_KERNEL(umma_pair_m128_tmem_a, Pair<128> {
  using A = UMMA::tmem_frg_2sm<half_t, half_t, TmemAllocMode::Duplicated>;
  ISSUES(".cta_group::2.kind::f16 [%0], [%4], %2, %3")
})
UMMA_KERNEL(umma_pair_m128_mxfp8, Pair<128> {
  using Input = float_e4m3_t;
  using ScaleA = UMMA::tmem_sf_frg<uint8_t, 32, 2, true>;
  using ScaleB = UMMA::tmem_sf_frg<uint8_t, 32, 2, false, TmemAllocMode::ScaleFactorDuplicated2by2>;
  ISSUES(".cta_group::2.kind::mxf8f6f4.block_scale [%0], %1, %2, %3, [%6], [%7]")
})
UMMA_KERNEL(umma_pair_sparse_tf32, Pair<256> {
  using Input = tfloat32_t;
  using Metadata = UMMA::tmem_e_frg<Input>;
  ISSUES(".sp.cta_group::2.kind::tf32 [%0], %1, %2, [%5], %3")
})
UMMA_KERNEL(umma_sparse_mxfp4, Plain {
  using Input = float_e2m1_t;
  using Metadata = UMMA::tmem_e_frg<Input>;
  using ScaleA = UMMA::tmem_sf_frg<uint8_t, 64, 1, true>;
  using ScaleB = UMMA::tmem_sf_frg<uint8_t, 64, 1, false>;
  static constexpr int SCALES = 2;
  ISSUES(".sp.cta_group::1.kind::mxf4.block_scale.block32 [%0], %1, %2, [%5], %3, [%6], [%7]")
})
UMMA_KERNEL(umma_ws_m128, Stationary<128> { ISSUES(".ws.cta_group::1.kind::f16 [%0], %1, %2, %3") })
UMMA_KERNEL(umma_ws_m64_sparse_e4m3, Stationary<64> {
  using Input = float_e4m3_t;
  using Metadata = UMMA::tmem_e_frg_ws<uint8_t>;
  ISSUES(".ws.sp.cta_group::1.kind::f8f6f4 [%0], %1, %2, [%5], %3")
})
UMMA_KERNEL(umma_ws_m32_sparse_f16, Stationary<32> {
  using Metadata = UMMA::tmem_e_frg_ws<half_t>;
  ISSUES(".ws.sp.cta_group::1.kind::f16 [%0], %1, %2, [%5], %3")
})

// Each warp loads registers from tensor memory in one shape, and writes each half of them where its traits say that it
// came from. So `to` gets what those cells of `from` hold.
template <class Op> __device__ void tmem_load(const uint32_t* from, uint16_t* to) {
  using Traits = Copy_Traits<Op>;
  TensorMemory<1> tmem;
  FOR_EACH(i, 128 * COLUMNS / 4) ((uint4*)pool)[i] = ((uint4*)from)[i];
  tmem.exchange_image<true>();
  typename Op::DRegisters registers;
  detail::explode(Op::copy, &tmem.own_lanes, int_sequence<0>{}, registers, Indexes<typename Op::DRegisters>{});
  asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory");
  UNROLLED for (int half = 0; half < sizeof registers / 2; ++half) {
    int place = typename Traits::ValID{}(typename Traits::DstLayout{}(threadIdx.x % 32, 16 * half));
    to[(threadIdx.x / 32 * 32 + (place >> 21)) * 2 * COLUMNS + place % (1 << 21) / 16] =
        registers[half / 2] >> half % 2 * 16;
  }
}
#define TMEM_LOAD(NAME, OP) \
  KERNEL NAME(const uint32_t* from, uint16_t* to) { tmem_load<OP>(from, to); }

TMEM_LOAD(load_16x64b, SM100_TMEM_LOAD_16dp64b8x)
TMEM_LOAD(load_16x128b, SM100_TMEM_LOAD_16dp128b4x)
TMEM_LOAD(load_16x256b, SM100_TMEM_LOAD_16dp256b2x)
TMEM_LOAD(load_16x32bx2, SM100_TMEM_LOAD_16dp32b8x)
TMEM_LOAD(load_16x256b_packed, SM100_TMEM_LOAD_16dp256b1x_16b)

// The first warp copies 512 bytes through shared memory and its registers, with ldmatrix or stmatrix.
template <class Op, bool is_load> __device__ void move_matrices(const uint8_t* from, uint8_t* to) {
  using Traits = Copy_Traits<Op>;
  using InShared = conditional_t<is_load, typename Traits::SrcLayout, typename Traits::DstLayout>;
  using InRegisters = conditional_t<is_load, typename Traits::DstLayout, typename Traits::SrcLayout>;
  __shared__ uint128_t rows[32];
  uint32_t v[4] = {};
  if (threadIdx.x >= 32) return;
  uint128_t& row = rows[InShared{}(threadIdx.x, 0) / 128];
  if constexpr (is_load) {
    rows[threadIdx.x] = ((const uint128_t*)from)[threadIdx.x];
    __syncwarp();
    Op::copy(row, v[0], v[1], v[2], v[3]);
    UNROLLED for (int byte = 0; byte < 16; ++byte)
      to[InRegisters{}(threadIdx.x, 8 * byte) / 8] = v[byte / 4] >> byte % 4 * 8;
  } else {
    UNROLLED for (int byte = 0; byte < 16; ++byte)
      v[byte / 4] |= from[InRegisters{}(threadIdx.x, 8 * byte) / 8] << byte % 4 * 8;
    Op::copy(v[0], v[1], v[2], v[3], row);
    __syncwarp();
    ((uint128_t*)to)[threadIdx.x] = rows[threadIdx.x];
  }
}
#define MOVE(NAME, OP, IS_LOAD) \
  KERNEL NAME(const uint8_t* from, uint8_t* to) { move_matrices<OP, IS_LOAD>(from, to); }

MOVE(ldmatrix_b16, SM75_U32x4_LDSM_N, true)
MOVE(ldmatrix_b16_trans, SM75_U16x8_LDSM_T, true)
MOVE(ldmatrix_b8_trans, SM100_U8x16_LDSM_T, true)
MOVE(stmatrix_b16, SM90_U32x4_STSM_N, false)
MOVE(stmatrix_b16_trans, SM90_U16x8_STSM_T, false)
MOVE(stmatrix_b8_trans, SM100_U8x16_STSM_T, false)
