// Kernels without shared memory or barriers. Each takes the same arguments.
#include <cassert>
#include <cstdio>

#define KERNEL(name) extern "C" __global__ void name(int* x, float* total, int n)
#define CTA (blockIdx.y * gridDim.x + blockIdx.x)
#define FIRST int(CTA * blockDim.x + threadIdx.x)
#define EACH(i) for (int i = FIRST; i < n; i += gridDim.x * gridDim.y * blockDim.x)

KERNEL(diverge) {
  EACH(i) {
    int counts[8] = {};
    for (int v = i % 6 + 1; v != 1; v = v % 2 ? 3 * v + 1 : v / 2) counts[v % 8]++;
    x[i] += counts[i % 8];
  }
}

KERNEL(shuffle) { x[FIRST] += __shfl_xor_sync(__activemask(), FIRST, 1); }

KERNEL(one_ticket) { x[FIRST] = atomicAdd(x + n - 1, 1); }

KERNEL(tickets) { EACH(i) x[i] += atomicAdd(total, 1.f / (i + 1)) * 1000; }

KERNEL(print) { EACH(i) if (x[i]++ % 1000 == 0) printf("%d\n", i); }

// CTA 35 overruns in its second warp. Later CTAs do so at an earlier instruction.
KERNEL(overrun) {
  x[FIRST + (CTA > 36) * n] += 1;
  x[(FIRST ^ 1) + (CTA == 35 && threadIdx.x == 40) * n] *= 3;
}

KERNEL(assertion) { EACH(i) assert(++x[i] != 1500 && x[i] != 2500); }

KERNEL(endless) { do ++*(volatile int*)(x + FIRST); while (CTA == 17); }

// Each CTA waits for the next one.
KERNEL(chain) {
  volatile int* flags = x;
  if (threadIdx.x) return;
  if (CTA < 39) while (flags[CTA + 1] > 0) {}
  flags[CTA] = -1;
}
