// C = A x B^T in bf16, for sm_90a or sm_100a, checked on the host. An argument names a fault to plant.
#include <cuda.h>
#include <cstdio>
#include <cstring>
#include <vector>
#include "../pipelines/device.cuh"

constexpr int M = 256, N = 16, K = 192, TILE_M = 128, TILE_K = 64, A_BYTES = TILE_M * 128, B_BYTES = N * 128;
constexpr int SHARED_BYTES = 64 << 10;

__global__ void __cluster_dims__(2) gemm(const __grid_constant__ CUtensorMap map_a,
                                         const __grid_constant__ CUtensorMap map_b, float* c, bool waits, int extra) {
  extern __shared__ __align__(1024) char pool[];
  const u32 a = shared(pool), b = a + A_BYTES, full = b + B_BYTES, done = full + 8;
  const int thread = threadIdx.x, row = blockIdx.x * TILE_M;
  if (thread == 0) init(full, 1), init(done, 1), publish_inits();
#if __CUDA_ARCH__ == 900
  const u64 layout = 0x4000004000010000;
  float d[8] = {};
  __syncthreads();
#else
  const u64 layout = 0x4000404000010000;
  if (thread < 32) allocate(done + 8, 32);
  __syncthreads();
  const u32 tmem = word_at(done + 8);
#endif
  for (int trip = 0; trip < K / TILE_K; ++trip) {
    if (thread == 0) {
      arrive_expect(full, A_BYTES + B_BYTES + extra);
      load(a, (const Map*)&map_a, trip * TILE_K, row, full);
      load(b, (const Map*)&map_b, trip * TILE_K, 0, full);
    }
    if (waits) wait(full, trip & 1);
#if __CUDA_ARCH__ == 900
    begin_mmas();
    for (int k = 0; k < 128; k += 32)
      asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1,1,1,0,0;"
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
                   : "l"(descriptor(a + thread / 128 * 8192 + k, layout)), "l"(descriptor(b + k, layout)));
    finish_mmas();
#else
    if (thread == 0) {
      for (int k = 0; k < 128; k += 32)
        mma(tmem, descriptor(a + k, layout), descriptor(b + k, layout), 0x08040490, trip || k);
      commit(done);
    }
    wait(done, trip & 1);
#endif
    __syncthreads();
  }
#if __CUDA_ARCH__ == 900
  for (int i = 0; i < 8; ++i)
    c[(row + thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8) * N + i / 4 * 8 + thread % 4 * 2 + i % 2] = d[i];
#else
  for (int n = 0; n < N && thread < 128; n += 4)
    *(float4*)&c[(row + thread) * N + n] = four_columns(tmem + (thread / 32 * 32 << 16) + n);
  __syncthreads();
  if (thread < 32) deallocate(tmem, 32);
#endif
}

#define CHECK(call) if (int code = (call)) return printf("%s: %d\n", #call, code), 1

int value(int index) { return index * 2654435761u % 251 % 7 - 3; }

int main(int count, char** arguments) {
  auto has = [&](const char* fault) { return count > 1 && !strcmp(arguments[1], fault); };
  decltype(&cuTensorMapEncodeTiled) encode;
  CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  std::vector<unsigned short> host((M + N) * K);
  for (size_t i = 0; i < host.size(); ++i) {
    float number = value(i);
    memcpy(&host[i], (char*)&number + 2, 2);
  }
  unsigned short* ab;
  float* c;
  CHECK(cudaMalloc(&ab, 2 * host.size()));
  CHECK(cudaMalloc(&c, 4 * (M - has("overrun")) * N));
  CHECK(cudaMemcpy(ab, host.data(), 2 * host.size(), cudaMemcpyHostToDevice));
  CUtensorMap maps[2];
  for (int is_b : {0, 1}) {
    cuuint64_t dims[] = {K, cuuint64_t(is_b ? N : M)}, strides[] = {has("stride") ? K / 2 + 4u : 2 * K};
    cuuint32_t box[] = {TILE_K, cuuint32_t(is_b ? N : TILE_M)}, steps[] = {1, 1};
    auto swizzle = has("swizzle") ? CU_TENSOR_MAP_SWIZZLE_NONE : CU_TENSOR_MAP_SWIZZLE_128B;
    CHECK(encode(&maps[is_b], CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, ab + is_b * M * K, dims, strides, box, steps,
                 CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                 CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  }
  if (!has("attribute")) CHECK(cudaFuncSetAttribute(gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
  for (int repeat = 0; repeat < 2; ++repeat)
    gemm<<<M / TILE_M, 256, SHARED_BYTES>>>(maps[0], maps[1], c, !has("wait"), has("bytes") ? 16 : 0);
  CHECK(cudaGetLastError());
  std::vector<float> got(M * N);
  CHECK(cudaMemcpy(got.data(), c, 4 * M * N, cudaMemcpyDeviceToHost));
  int wrong = 0;
  for (int i = 0; i < M * N; ++i) {
    int sum = 0;
    for (int k = 0; k < K; ++k) sum += value(i / N * K + k) * value((M + i % N) * K + k);
    wrong += got[i] != sum;
  }
  puts(wrong ? "fail" : "pass");
  return wrong > 0;
}
