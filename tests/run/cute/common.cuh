// Kernels in which CuTe's layouts, and no formula of ours, say where each element goes.
#include <cute/tensor.hpp>
using namespace cute;

#define KERNEL extern "C" __global__ void __launch_bounds__(128)
#define UNROLLED _Pragma("unroll")
// A loop that the threads of a CTA share.
#define FOR_EACH(i, count) _Pragma("unroll 1") for (int i = threadIdx.x; i < (count); i += 128)

// A tile in shared memory, made of CuTe's swizzle atoms. T is the type in which threads move it.
template <class T, template <class> class Atom, int MN, int K>
__device__ auto filled_tile(void* room, const void* row_major) {
  auto tile = make_tensor(make_smem_ptr((T*)room), tile_to_shape(Atom<T>{}, Shape<Int<MN>, Int<K>>{}));
  FOR_EACH(i, MN * K) tile(i / K, i % K) = ((const T*)row_major)[i];
  return tile;
}

__device__ inline void publish() {
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}

template <class Registers> using Indexes = make_int_sequence<extent<Registers>::value>;
