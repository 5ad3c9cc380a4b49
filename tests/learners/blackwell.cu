// C = A x B, with a row-major B. Warp 0 loads, warp 1 multiplies, and warps 4-7 store the floats of the result.
#include "common.cuh"

constexpr int BM = 128, BN = 128, BK = 64, STAGES = 2;

// The swizzle's codes are 0 for none, 2 for 128B, 4 for 64B and 6 for 32B.
DEVICE u64 make_desc(const void* tile, u64 lbo, u64 sbo, u64 swizzle) {
  return (smem_address(tile) & 0x3FFFF) >> 4 | lbo >> 4 << 16 | sbo >> 4 << 32 | 1ull << 46 | swizzle << 61;
}
// The types' codes are 0 for f16 and 1 for bf16. D is f32.
DEVICE u32 make_idesc(u32 m, u32 n, u32 type, u32 trans_a, u32 trans_b) {
  return 1 << 4 | type << 7 | type << 10 | trans_a << 15 | trans_b << 16 | n >> 3 << 17 | m >> 4 << 24;
}
DEVICE void tmem_alloc(u32* slot, u32 columns) {
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;"
               ::"r"(smem_address(slot)), "r"(columns) : "memory");
}
DEVICE void tmem_dealloc(u32 address, u32 columns) {
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" ::"r"(address), "r"(columns) : "memory");
}
DEVICE void mma(u32 d, u64 a, u64 b, u32 idesc, int accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0;\ntcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, p; }"
               ::"r"(d), "l"(a), "l"(b), "r"(idesc), "r"(accumulate) : "memory");
}
DEVICE void mma_commit(u64* bar) {
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
               ::"r"(smem_address(bar)) : "memory");
}
DEVICE void tmem_load(float (&v)[8], u32 address) {
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
               : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]), "=f"(v[4]), "=f"(v[5]), "=f"(v[6]), "=f"(v[7])
               : "r"(address) : "memory");
}
DEVICE void tmem_wait() { asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory"); }
DEVICE void fence_before() { asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory"); }
DEVICE void fence_after() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }

struct Shared {
  bf16 a[STAGES][BM * BK];
  bf16 b[STAGES][2][BK * 64];
  u64 full[STAGES], empty[STAGES], done;
  u32 tmem;
};

extern "C" __global__ void __launch_bounds__(256)
gemm(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, float* C, int N, int K) {
  extern __shared__ __align__(1024) char pool[];
  Shared& s = *(Shared*)pool;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, tiles = K / BK;
  int m0 = blockIdx.y * BM, n0 = blockIdx.x * BN;

  if (threadIdx.x == 0) {
    for (int i = 0; i < STAGES; i++) {
      mbar_init(&s.full[i], 1);
      mbar_init(&s.empty[i], 1);
    }
    mbar_init(&s.done, 1);
    proxy_fence();
  }
  if (warp == 1) tmem_alloc(&s.tmem, BN);
  __syncthreads();  // after the setup
  u32 tmem = s.tmem;

  if (warp == 0 && lane == 0) {
    int slot = 0, free_phase = 1;
    for (int load = 0; load < tiles; load++) {
      mbar_wait(&s.empty[slot], free_phase);
      mbar_expect(&s.full[slot], sizeof(s.a[0]) + sizeof(s.b[0]));
      tma_load(s.a[slot], &map_a, load * BK, m0, &s.full[slot]);
      tma_load(s.b[slot][0], &map_b, n0, load * BK, &s.full[slot]);
      tma_load(s.b[slot][1], &map_b, n0 + 64, load * BK, &s.full[slot]);
      if (++slot == STAGES) slot = 0, free_phase ^= 1;
    }
  } else if (warp == 1 && lane == 0) {
    u32 idesc = make_idesc(BM, BN, 1, 0, 1);
    int stage = 0, phase = 0;
    for (int t = 0; t < tiles; t++) {
      mbar_wait(&s.full[stage], phase);
      fence_after();
      for (int k = 0; k < BK / 16; k++) {
        u64 a = make_desc(s.a[stage] + k * 16, 16, 1024, 2);
        u64 b = make_desc(s.b[stage][0] + k * 16 * 64, 8192, 1024, 2);
        mma(tmem, a, b, idesc, t > 0 || k > 0);
      }
      mma_commit(&s.empty[stage]);
      if (++stage == STAGES) stage = 0, phase ^= 1;
    }
    mma_commit(&s.done);
  } else if (warp >= 4) {
    mbar_wait(&s.done, 0);
    fence_after();
    int row = warp % 4 * 32 + lane;
    for (int col = 0; col < BN; col += 8) {
      float v[8];
      tmem_load(v, tmem + (warp % 4 * 32 << 16) + col);
      tmem_wait();
      float4* out = (float4*)&C[(m0 + row) * N + n0 + col];
      out[0] = {v[0], v[1], v[2], v[3]};
      out[1] = {v[4], v[5], v[6], v[7]};
    }
    fence_before();
  }
  __syncthreads();  // before the dealloc
  if (warp == 1) tmem_dealloc(tmem, BN);
}
