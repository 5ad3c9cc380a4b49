// O = softmax(Q x transposed K / 8) x V for 64 queries and a head of 64, in one warpgroup. cp.async fills two buffers.
#include "common.cuh"

constexpr int D = 64, TILE = 64 * D;

DEVICE void cp_async(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(smem_address(to)), "l"(from) : "memory");
}
DEVICE void cp_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> DEVICE void cp_wait() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }
DEVICE void ldmatrix(u32 (&r)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(smem_address(row)) : "memory");
}
DEVICE void load_tile(bf16* tile, const bf16* from) {
  for (int i = threadIdx.x; i < 64 * 8; i += 128) {
    int row = i / 8, chunk = i % 8;
    cp_async(tile + row * D + (chunk ^ (row % 8)) * 8, from + row * D + chunk * 8);
  }
}

extern "C" __global__ void __launch_bounds__(128)
attention(const bf16* Q, const bf16* K, const bf16* V, float* O, int keys) {
  extern __shared__ __align__(1024) bf16 pool[];
  bf16 *q = pool, *k = q + TILE, *v = k + 2 * TILE;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, blocks = keys / 64;

  for (int i = threadIdx.x; i < 64 * 8; i += 128)
    *(uint4*)(q + i / 8 * D + (i % 8 ^ i / 8 % 8) * 8) = ((const uint4*)Q)[i];
  load_tile(k, K);
  load_tile(v, V);
  cp_commit();  // the first block
  __syncthreads();  // for Q
  u32 q_fragment[4][4];
#pragma unroll
  for (int step = 0; step < 4; step++) {
    int row = warp * 16 + lane % 16, chunk = 2 * step + lane / 16;
    ldmatrix(q_fragment[step], q + row * D + (chunk ^ row % 8) * 8);
  }

  float o[32] = {}, top[2] = {-1e30f, -1e30f}, sum[2] = {};
#pragma unroll 1
  for (int j = 0; j < blocks; j++) {
    int now = j % 2, next = (j + 1) % 2;
    if (j + 1 < blocks) {
      load_tile(k + next * TILE, K + (j + 1) * TILE);
      load_tile(v + next * TILE, V + (j + 1) * TILE);
    }
    cp_commit();  // the next block
    cp_wait<1>();
    proxy_fence();
    __syncthreads();  // for K and V

    float s[32];
    wgmma_fence();  // for S
#pragma unroll
    for (int step = 0; step < 4; step++)
      wgmma_from_registers<0>(s, q_fragment[step], make_desc(k + now * TILE + step * 16, 16, 1024, 1), step > 0);
    wgmma_commit();  // of S
    wgmma_wait<0>();  // for S
    pin(s);

#pragma unroll
    for (int r = 0; r < 2; r++) {
      float most = top[r];
#pragma unroll
      for (int i = 2 * r; i < 32; i += 4) most = fmaxf(most, fmaxf(s[i], s[i + 1]));
      most = fmaxf(most, __shfl_xor_sync(~0u, most, 1));
      most = fmaxf(most, __shfl_xor_sync(~0u, most, 2));
      float rescale = __expf((top[r] - most) / 8);
      top[r] = most, sum[r] *= rescale;
#pragma unroll
      for (int i = 2 * r; i < 32; i += 4) {
        s[i] = __expf((s[i] - most) / 8), s[i + 1] = __expf((s[i + 1] - most) / 8);
        sum[r] += s[i] + s[i + 1];
        o[i] *= rescale, o[i + 1] *= rescale;
      }
    }
    u32 p[4][4];
#pragma unroll
    for (int i = 0; i < 16; i++) p[i / 4][i % 4] = pack_bf16(s[2 * i], s[2 * i + 1]);

    pin(o);
    wgmma_fence();  // for O
#pragma unroll
    for (int step = 0; step < 4; step++)
      wgmma_from_registers<1>(o, p[step], make_desc(v + now * TILE + step * 16 * D, 16, 1024, 1), 1);
    wgmma_commit();  // of O
    wgmma_wait<0>();  // for O
    pin(o);
    __syncthreads();  // before the buffer is filled again
  }

#pragma unroll
  for (int r = 0; r < 2; r++) {
    sum[r] += __shfl_xor_sync(~0u, sum[r], 1);
    sum[r] += __shfl_xor_sync(~0u, sum[r], 2);
  }
#pragma unroll
  for (int i = 0; i < 32; i++) {
    int row = warp * 16 + lane / 4 + 8 * (i / 2 % 2), col = 8 * (i / 4) + 2 * (lane % 4) + i % 2;
    O[row * D + col] = o[i] / sum[i / 2 % 2];
  }
}
