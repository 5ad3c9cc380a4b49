// C = A x transposed B, in bf16. One warpgroup loads with TMA, and two multiply 64 rows each.
#include "common.cuh"

constexpr int BM = 128, BN = 64, BK = 64, STAGES = 3;

struct Shared {
  bf16 a[STAGES][BM * BK];
  bf16 b[STAGES][BN * BK];
  bf16 c[BM * BN];
  u64 full[STAGES], empty[STAGES];
};

extern "C" __global__ void __launch_bounds__(384, 1)
gemm(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b,
     const __grid_constant__ TensorMap map_c, int K) {
  extern __shared__ __align__(1024) char pool[];
  Shared& s = *(Shared*)pool;
  int group = threadIdx.x / 128, tid = threadIdx.x % 128, tiles = K / BK;
  int m0 = blockIdx.y * BM, n0 = blockIdx.x * BN;

  if (threadIdx.x == 0) {
    for (int i = 0; i < STAGES; i++) {
      mbar_init(&s.full[i], 1);
      mbar_init(&s.empty[i], 2);
    }
    proxy_fence();
  }
  __syncthreads();

  if (group == 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (tid == 0) {
      for (int load = 0; load < tiles; load++) {
        int slot = load % STAGES;
        mbar_wait(&s.empty[slot], (load / STAGES & 1) ^ 1);
        mbar_expect(&s.full[slot], (BM + BN) * BK * sizeof(bf16));
        tma_load(s.a[slot], &map_a, load * BK, m0, &s.full[slot]);
        tma_load(s.b[slot], &map_b, load * BK, n0, &s.full[slot]);
      }
    }
    return;
  }

  asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
  int half = group - 1;
  float acc[32] = {};
  for (int t = 0; t < tiles; t++) {
    int stage = t % STAGES;
    mbar_wait(&s.full[stage], t / STAGES & 1);
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK / 16; k++) {
      u64 a = make_desc(s.a[stage] + half * 64 * BK, 16, 1024, 1) + k * 2;
      u64 b = make_desc(s.b[stage], 16, 1024, 1) + k * 2;
      wgmma<0, 0>(acc, a, b, 1);
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (t > 0 && tid == 0) mbar_arrive(&s.empty[(t - 1) % STAGES]);
  }
  wgmma_wait<0>();
  pin(acc);

  int warp = tid / 32, lane = tid % 32;
#pragma unroll
  for (int i = 0; i < 32; i += 2) {
    int row = half * 64 + warp * 16 + lane / 4 + 8 * (i / 2 % 2);
    int col = 8 * (i / 4) + 2 * (lane % 4);
    int chunk = (col / 8) ^ (row % 8);
    *(u32*)&s.c[row * BN + chunk * 8 + col % 8] = pack_bf16(acc[i], acc[i + 1]);
  }
  proxy_fence();  // for the store
  named_barrier(1, 256);
  if (threadIdx.x == 128) {
    tma_store(&map_c, n0, m0, s.c);
    tma_commit();
    tma_wait();
  }
}
