// Threads that diverge and work together. Each kernel writes a row of `out` for each result.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
namespace cg = cooperative_groups;

#define KERNEL extern "C" __global__ void
constexpr unsigned ALL = 0xffffffff;

struct Rows {
  int *next;
  __device__ Rows(int *out) : next(out + blockIdx.x * blockDim.x + threadIdx.x) {}
  __device__ void operator()(int value) { *next = value, next += gridDim.x * blockDim.x; }
};

KERNEL reconverge(const int *in, int *out) {
  Rows put(out);
  int x = in[threadIdx.x], steps = 0;
  while (x != 1) {
    if (x % 2) x = 3 * x + 1; else x /= 2;
    if (++steps == 20) break;
  }
  put(steps);
  put(__shfl_xor_sync(ALL, steps, 1));
  switch (threadIdx.x % 4) {
    case 0: x = __shfl_sync(0x11111111, x, 4); break;
    case 1: x = __popc(__ballot_sync(0x22222222, steps == 20)); break;
    case 2: if (x == 1) break;
    default: x = -x;
  }
  __syncwarp();
  put(x);
}

KERNEL shuffle(const int *in, int *out) {
  Rows put(out);
  int x = in[threadIdx.x];
  for (int width = 32; width >= 8; width /= 4) {
    put(__shfl_up_sync(ALL, x, 3, width));
    put(__shfl_down_sync(ALL, x, 3, width));
    put(__shfl_xor_sync(ALL, x, 5, width));
    put(__shfl_sync(ALL, x, x, width));
  }
  put(__shfl_sync(ALL, 0.5 * x, 7) * 2);
}

KERNEL vote(const int *in, int *out) {
  Rows put(out);
  int x = in[threadIdx.x], all_equal;
  put(__ballot_sync(ALL, x & 1));
  put(__all_sync(ALL, threadIdx.x < 40));
  put(__any_sync(ALL, threadIdx.x == 40));
  put(__uni_sync(ALL, threadIdx.x < 40));
  unsigned mates = __match_any_sync(ALL, x % 3);
  put(mates);
  put(__match_any_sync(ALL, (long long)(x % 3) << 40));
  put(__match_all_sync(ALL, threadIdx.x < 40, &all_equal));
  put(all_equal);
  put(__reduce_add_sync(mates, x));
  put(__reduce_min_sync(ALL, x - 50));
  put(__reduce_max_sync(ALL, unsigned(x - 50)));
  put(__reduce_and_sync(mates, x | 0x70));
  put(__reduce_or_sync(mates, x));
  put(__reduce_xor_sync(ALL, x));
  int elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  put(__popc(__ballot_sync(ALL, elected)));
}

// Since sm_70, threads may meet at different instructions of the same kind.
KERNEL shuffle_across_branches(const int *in, int *out) {
  int x = in[threadIdx.x];
  if (threadIdx.x % 2) out[threadIdx.x] = __shfl_xor_sync(ALL, x, 1);
  else atomicSub(&out[threadIdx.x], __shfl_xor_sync(ALL, x + 1, 1));
}

KERNEL syncwarp_across_branches(const int *in, int *out) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  if (t % 2) {
    tile[t] = in[t];
    __syncwarp();
    out[t] = tile[t ^ 1];
  } else {
    tile[t] = -in[t];
    __syncwarp();
    atomicAdd(&out[t], tile[t ^ 1]);
  }
}

KERNEL leave_early(const int *in, int *out, int count) {
  __shared__ int tile[128];
  if (threadIdx.x >= count) return;
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[count - 1 - threadIdx.x];
}

KERNEL reduce_at_barrier(const int *in, int *out) {
  Rows put(out);
  int x = in[blockIdx.x * blockDim.x + threadIdx.x];
  put(__syncthreads_count(x & 1));
  put(__syncthreads_and(x > 0));
  put(__syncthreads_and(threadIdx.x != 33));
  put(__syncthreads_or(threadIdx.x == 33));
  put(__syncthreads_or(x < 0));
}

// Warp 0 fills a buffer four times, and warps 1 and 2 empty it. Warp 3 takes no part.
KERNEL hand_over(const int *in, int *out) {
  __shared__ int buffer[32];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, sum = 0;
  for (int trip = 0; trip < 4 && warp < 3; trip++) {
    if (warp == 0) {
      if (trip) asm volatile("bar.sync 2, 96;" ::: "memory");
      buffer[lane] = in[32 * trip + lane];
      asm volatile("bar.arrive 1, 96;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 96;" ::: "memory");
      sum += buffer[31 - lane] * (trip + warp);
      if (trip < 3) asm volatile("bar.arrive 2, 96;" ::: "memory");
    }
  }
  out[threadIdx.x] = sum;
}

KERNEL integer_atomics(const int *in, int *totals, int *tickets, unsigned long long *wide) {
  __shared__ int bins[4];
  int t = blockIdx.x * blockDim.x + threadIdx.x, x = in[t];
  if (threadIdx.x < 4) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[x % 4], 1);
  __syncthreads();
  if (threadIdx.x < 4) atomicAdd(&totals[threadIdx.x], bins[threadIdx.x]);
  atomicMin(&totals[4], 50 - x), atomicMax((unsigned *)&totals[5], 50 - x), atomicXor(&totals[6], x);
  atomicOr(&totals[7], x), atomicAnd(&totals[8], ~x);
  atomicInc((unsigned *)&totals[9], 6), atomicDec((unsigned *)&totals[10], 6);
  tickets[t] = atomicAdd(&totals[11], 1);
  atomicAdd(wide, (unsigned long long)x << 31);
  for (int seen = 0, old; (old = atomicCAS(&totals[12], seen, seen + x)) != seen;) seen = old;
}

KERNEL float_atomics(const int *in, float *single, double *twice, float4 *vector) {
  float x = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(single, x), atomicAdd(twice, x / 4), atomicAdd(vector, make_float4(x, -x, 1, 0.5));
}

KERNEL take_turns(int *lock, volatile int *counter) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *counter = *counter + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// A prefix sum in which each CTA waits for its neighbour. With a `step` of 1, that is the next one.
KERNEL chain(volatile int *flags, volatile int *sums, int step) {
  __shared__ int before;
  unsigned other = blockIdx.x + step;
  if (threadIdx.x == 0) {
    while (other < gridDim.x && !flags[other]) __nanosleep(20);
    __threadfence();
    before = other < gridDim.x ? sums[other] : 0;
  }
  __syncthreads();
  if (threadIdx.x == 33) {
    sums[blockIdx.x] = before + blockIdx.x + 1;
    __threadfence();
    flags[blockIdx.x] = 1;
  }
}

KERNEL gives_up(volatile int *flag, int *out, int most) {
  int tries = 0;
  while (tries < most && !*flag) tries++;
  *out = tries;
}

KERNEL grid_barrier(int *arrived, volatile int *slots, int *out) {
  if (threadIdx.x == 0) {
    slots[blockIdx.x] = 10 * blockIdx.x;
    __threadfence();
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x) {}
    __threadfence();
    out[blockIdx.x] = slots[(blockIdx.x + 1) % gridDim.x];
  }
}

KERNEL __cluster_dims__(2, 2) distributed(const int *in, int *out) {
  __shared__ int tile[32], total;
  cg::cluster_group cluster = cg::this_cluster();
  int cta = blockIdx.y * gridDim.x + blockIdx.x, rank = cluster.block_rank(), *row = out + 96 * cta + threadIdx.x;
  tile[threadIdx.x] = in[32 * cta + threadIdx.x];
  if (threadIdx.x == 0) total = 0;
  cluster.sync();
  row[0] = *cluster.map_shared_rank(&tile[threadIdx.x], (rank + threadIdx.x) % 4);
  atomicAdd(cluster.map_shared_rank(&total, 0), tile[threadIdx.x]);
  cluster.sync();
  row[32] = *cluster.map_shared_rank(&total, 0);
  row[64] = cluster.query_shared_rank(cluster.map_shared_rank(tile, 3 - rank));
  cluster.sync();
}

KERNEL tiles_of_a_block(const int *in, int *out) {
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  int sum = in[block.thread_rank()];
  for (int distance = 4; distance; distance /= 2) sum += tile.shfl_xor(sum, distance);
  block.sync();
  out[cg::this_grid().thread_rank()] = sum;
}

KERNEL tiles_of_two_warps(const int *in, int *out) {
  out[threadIdx.x] = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), in[threadIdx.x], cg::plus<int>());
}

KERNEL reverse_grid(int *values) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; round++) {
    int own = values[grid.thread_rank()];
    grid.sync();
    values[grid.size() - 1 - grid.thread_rank()] = own;
    grid.sync();
  }
}

// CTA 0 polls in a loop that writes. CTA 1 reads an unchanging flag many times before it answers.
KERNEL busy_loops(volatile int *flags, int *out) {
  __shared__ int seen;
  if (blockIdx.x) {
    for (int trip = 0; trip < 500 && !flags[1]; trip++) out[1] = trip;
    flags[0] = 7;
    return;
  }
  do {
    __syncthreads();
    if (!threadIdx.x) seen = flags[0];
    __syncthreads();
  } while (!seen);
  out[0] = seen;
}

KERNEL atomic_reference(int *out) { cuda::atomic_ref<int, cuda::thread_scope_device>(*out).fetch_max(threadIdx.x); }

__device__ __noinline__ int doubled(int x) { return 2 * x; }
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*const functions[3])(int) = {doubled, negated, nullptr};

KERNEL through_pointers(int *out, int choices) { out[threadIdx.x] = functions[threadIdx.x % choices](threadIdx.x); }

KERNEL whereabouts(int *out) {
  int cta = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane, below, above;
  asm("mov.u32 %0, %%laneid; mov.u32 %1, %%lanemask_lt; mov.u32 %2, %%lanemask_gt;"
      : "=r"(lane), "=r"(below), "=r"(above));
  int values[] = {(int)blockIdx.z, (int)blockIdx.y, (int)blockIdx.x, (int)threadIdx.z, (int)threadIdx.y,
                  (int)threadIdx.x, lane, below, above, __popc(__ballot_sync(ALL, 1))};
  for (int i = 0; i < 10; i++) out[(cta * blockDim.x * blockDim.y * blockDim.z + thread) * 10 + i] = values[i];
}
