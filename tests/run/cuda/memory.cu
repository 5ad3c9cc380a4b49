// Every state space, calls, printing, and the ways in which a run stops.
#include <assert.h>
#include <stdio.h>

#define KERNEL extern "C" __global__ void

__constant__ int primes[4] = {2, 3, 5, 7};
__constant__ double scales[2][3] = {{0.5}, {-1.5, 1e300}};
__device__ short table[6] = {-1, 20, -300};
__device__ int counter, start = 40;
__device__ short *middle = &table[2];
struct __attribute__((packed)) Node { char tag; const Node *next; };
__device__ Node last = {'z', nullptr}, first = {'a', &last};
__device__ const char *names[] = {"zero", "one"};

KERNEL variables(double *out) {
  static int own = 9;
  int t = threadIdx.x;
  atomicAdd(&counter, 1);
  __syncthreads();
  double values[] = {1.0 * primes[t], scales[t / 2][t % 2], 1.0 * table[t], 1.0 * middle[-t / 2],
                     1.0 * (start + counter), 1.0 * (t ? first.next : &first)->tag, 1.0 * names[t % 2][t / 2],
                     1.0 * atomicAdd(&own, 0)};
  for (int i = 0; i < 8; i++) out[4 * i + t] = values[i];
}

__device__ __noinline__ int bump(int *anywhere, bool writes) {
  if (writes) *anywhere += 1000;
  return *anywhere * 8 + __isGlobal(anywhere) * writes + 2 * __isShared(anywhere) + 4 * __isLocal(anywhere);
}

KERNEL generic_addresses(int *in, int *out, const __grid_constant__ int4 parameter) {
  extern __shared__ int dynamic[];
  int t = threadIdx.x, local = t;
  dynamic[t] = 2 * t;
  int *places[] = {&in[t], &dynamic[t], &local, &primes[t % 4], (int *)&parameter.z};
  out[t] = bump(places[t % 5], t % 5 < 3);
}

struct Pair { double weight; char tag; short counts[3]; };

__device__ __noinline__ Pair swapped(Pair pair, signed char step) {
  return {-pair.weight, char(pair.tag + step), {pair.counts[2], pair.counts[1], pair.counts[0]}};
}

KERNEL local_arrays(int *rows, int *out) {
  int own[8], t = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < 8; i++) {
    int x = rows[8 * t + i], j = i;
    for (; j && own[j - 1] > x; j--) own[j] = own[j - 1];
    own[j] = x;
  }
  for (int i = 0; i < 8; i++) rows[8 * t + i] = own[i];
  Pair pair = {0.5 * t, 'a', {short(t), 1, -2}};
  for (int i = 0; i < t % 3; i++) pair = swapped(pair, -1);
  out[t] = 2 * pair.weight + 1000 * pair.tag + pair.counts[0];
}

KERNEL greet(int *counts) {
  char own[] = {char('a' + threadIdx.x), 0};
  if (threadIdx.x % 2 == 0) counts[threadIdx.x] = printf("%d %s %s\n", threadIdx.x, names[threadIdx.x / 2], own);
}

KERNEL formats(float x, long long wide) {
  printf("%5d|%-5d|%05d|%+d|%.3d|%u|%#x|%#o|%#x|%hd|%c|%%\n", 42, 42, -42, 42, 7, -1, 255, 8, 0, 65535, 'q');
  printf("%d|%lld|%llx|%lu\n", 1, wide, wide, 1ul << 63);
  printf("%f|%.2e|%g|%8.3f|%06f|%a\n", x, x, x * 1e-7, x, x / 0, x);
  printf("%*d|%.*f|%.2s|%4s|%s|größe\n", -4, 1, 1, x, "abc", "é", (char *)0);
}

KERNEL checked(int limit) { assert(threadIdx.x < limit); }

KERNEL trapping(int thread) { if (threadIdx.x == thread) __trap(); }

KERNEL endless(volatile unsigned *out) {
  for (unsigned i = 0;; i++) out[threadIdx.x] = i;
}

KERNEL waits_in_vain(volatile int *flag) { while (!*flag) {} }

KERNEL copy(const int *in, int *out, long long from, long long to) { out[to + threadIdx.x] = in[from + threadIdx.x]; }

KERNEL misaligned(char *bytes) { *(int *)(bytes + 2) = 1; }

KERNEL past_shared(int *out, int index) {
  extern __shared__ int dynamic[];
  dynamic[index] = 1;
}

KERNEL past_local(int *out, int index) {
  volatile int own[4] = {};
  own[index] = 1;
  *out = own[0];
}

KERNEL fetch_texture(float *out, cudaTextureObject_t texture) { *out = tex1Dfetch<float>(texture, 0); }

KERNEL rarely_unknown(unsigned *out, int reaches) {
  *out = 5;
  if (reaches) asm volatile("vmad.u32.u32.u32 %0, %0, %0, %0;" : "+r"(*out));
}

KERNEL unknown_modifier(unsigned short *out) { asm("fma.rn.oob.f16 %0, %0, %0, %0;" : "+h"(*out)); }

KERNEL unknown_register(unsigned *out) { asm("mov.u32 %0, %%pm3;" : "=r"(*out)); }

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL recursive(int *out, int n) { *out = fibonacci(n); }

KERNEL allocates(void **out) { *out = malloc(4); }
