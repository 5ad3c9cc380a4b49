// The instructions that the three kernels share, wrapped as a tutorial would wrap them.
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned short bf16;
struct alignas(64) TensorMap { char bytes[128]; };
#define DEVICE static __device__ __forceinline__

DEVICE u32 smem_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }
DEVICE u32 pack_bf16(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
DEVICE void proxy_fence() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
DEVICE void named_barrier(int id, int threads) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory"); }

DEVICE void mbar_init(u64* bar, u32 count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(smem_address(bar)), "r"(count) : "memory");
}
DEVICE void mbar_arrive(u64* bar) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(smem_address(bar)) : "memory");
}
DEVICE void mbar_expect(u64* bar, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(smem_address(bar)), "r"(bytes) : "memory");
}
DEVICE void mbar_wait(u64* bar, u32 parity) {
  asm volatile("{ .reg .pred p;\nAGAIN:\nmbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n@!p bra AGAIN; }"
               ::"r"(smem_address(bar)), "r"(parity) : "memory");
}

DEVICE void tma_load(void* tile, const TensorMap* map, int x, int y, u64* bar) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               ::"r"(smem_address(tile)), "l"(map), "r"(x), "r"(y), "r"(smem_address(bar)) : "memory");
}
DEVICE void tma_store(const TensorMap* map, int x, int y, void* tile) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
               ::"l"(map), "r"(x), "r"(y), "r"(smem_address(tile)) : "memory");
}
DEVICE void tma_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
DEVICE void tma_wait() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

#if __CUDA_ARCH__ == 900
// The swizzle's codes are 0 for none, 1 for 128B, 2 for 64B and 3 for 32B.
DEVICE u64 make_desc(const void* tile, u64 lbo, u64 sbo, u64 swizzle) {
  return (smem_address(tile) & 0x3FFFF) >> 4 | lbo >> 4 << 16 | sbo >> 4 << 32 | swizzle << 62;
}
DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}
// Keeps the compiler from moving uses of an accumulator across a wait.
DEVICE void pin(float (&d)[32]) {
#pragma unroll
  for (int i = 0; i < 32; i++) asm volatile("" : "+f"(d[i])::"memory");
}

#define EIGHT(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), \
                    "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define WGMMA "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, " \
              "%11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}"
template <int TRANS_A, int TRANS_B> DEVICE void wgmma(float (&d)[32], u64 a, u64 b, int scale_d) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %34, 0;\n" WGMMA ", %32, %33, p, 1, 1, %35, %36; }"
               : EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24)
               : "l"(a), "l"(b), "r"(scale_d), "n"(TRANS_A), "n"(TRANS_B));
}
template <int TRANS_B> DEVICE void wgmma_from_registers(float (&d)[32], const u32 (&a)[4], u64 b, int scale_d) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %37, 0;\n" WGMMA ", {%32, %33, %34, %35}, %36, p, 1, 1, %38; }"
               : EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24)
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(scale_d), "n"(TRANS_B));
}
#endif
