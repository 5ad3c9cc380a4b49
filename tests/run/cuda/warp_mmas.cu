// One warp's MMAs on plain matrices: D = 2 (A x B + C).
#include <mma.h>
using namespace nvcuda::wmma;

// Rows of A and columns of B lie 32 elements apart, and so do those of C and D.
template <int M, int N, int K, class Element, class Stored, class Sum, class LayoutA, class LayoutB>
__device__ void multiply(const Stored *a, const Stored *b, Sum *c) {
  fragment<matrix_a, M, N, K, Element, LayoutA> of_a;
  fragment<matrix_b, M, N, K, Element, LayoutB> of_b;
  fragment<accumulator, M, N, K, Sum> sum;
  load_matrix_sync(of_a, a, 32);
  load_matrix_sync(of_b, b, 32);
  load_matrix_sync(sum, c, 32, mem_col_major);
  mma_sync(sum, of_a, of_b, sum);
  for (Sum &each : sum.x) each += each;
  store_matrix_sync(c, sum, 32, mem_row_major);
}

#define WMMA(name, M, N, K, Element, Stored, Sum, A, B)                            \
  extern "C" __global__ void name(const Stored *a, const Stored *b, Sum *c) {      \
    multiply<M, N, K, Element, Stored, Sum, A##_major, B##_major>(a, b, c + threadIdx.x / 32 * 1024); \
  }

WMMA(f16, 16, 16, 16, half, half, float, row, col)
WMMA(f16_tall, 32, 8, 16, half, half, half, col, row)
WMMA(bf16_wide, 8, 32, 16, __nv_bfloat16, __nv_bfloat16, float, row, row)
WMMA(tf32, 16, 16, 8, precision::tf32, float, float, col, col)
WMMA(s8_tall, 32, 8, 16, signed char, signed char, int, row, col)
WMMA(f64, 8, 8, 4, double, double, double, row, row)

// D = A x B for B with a row for each n. The places are those of the ISA's section on mma.m16n8k8.
extern "C" __global__ void mma_f64(const double (*a)[8], const double (*b)[8], double (*d)[8]) {
  int group = threadIdx.x / 4, id = threadIdx.x % 4;
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(d[group][2 * id]), "+d"(d[group][2 * id + 1]), "+d"(d[group + 8][2 * id]), "+d"(d[group + 8][2 * id + 1])
      : "d"(a[group][id]), "d"(a[group + 8][id]), "d"(a[group][id + 4]), "d"(a[group + 8][id + 4]), "d"(b[group][id]),
        "d"(b[group][id + 4]));
}

extern "C" __global__ void mma_s8(const int *a, const int *b, int2 *d) {
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(d[threadIdx.x].x), "+r"(d[threadIdx.x].y)
      : "r"(a[threadIdx.x]), "r"(b[threadIdx.x]));
}

// Each element of A, which a wgmma multiplies by ones, comes from a table of 16 values.
extern "C" __global__ void looked_up(const unsigned char *codes, const half *table, float *sums) {
  __shared__ __align__(128) half a[1024], b[128];
  for (int i = threadIdx.x; i < 1024; i += 128) a[i / 128 * 128 + i / 8 % 2 * 64 + i / 16 % 8 * 8 + i % 8] = table[codes[i]];
  b[threadIdx.x] = 1;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  auto describe = [](half *tile) { return __cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32; };
  float d[4];
  asm volatile(
      "wgmma.fence.sync.aligned;\n"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 0, 1, 1, 0, 0;\n"
      "wgmma.commit_group.sync.aligned;\n wgmma.wait_group.sync.aligned 0;"
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])
      : "l"(describe(a)), "l"(describe(b)));
  int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  sums[row] = d[0], sums[row + 8] = d[2];
}
