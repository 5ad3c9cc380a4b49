// Calls the runtime as test programs do. The first argument names a case, whose expectations are asserted here.
#include <cuda.h>
#include <unistd.h>
#include <sys/wait.h>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>

extern "C" void cudaNegate(int*);

__device__ int counter = 40;
__constant__ int table[4];
struct Odd { char tag; double number; short rest[3]; };

__global__ void add(int* x, int n) { x[blockIdx.x * blockDim.x + threadIdx.x] += n; }
__global__ void count() { counter += table[2]; }
__global__ void say(char c, Odd odd, float f) { printf("%c %c %.1f %d %.1f\n", c, odd.tag, odd.number, odd.rest[2], f); }
__global__ void cluster_size(int* x) { asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*x)); }
__global__ void spin(volatile int* x) { for (;;) *x = *x + 1; }
__global__ void sample(float* x) { *x = tex1Dfetch<float>(1, 0); }
__global__ void __launch_bounds__(128) staged(int* x) {
  __shared__ int stage[1024];
  stage[threadIdx.x] = *x;
  __syncthreads();
  x[threadIdx.x] = stage[0];
}

#define OK(call) assert((call) == 0)
#define REFUSED(call, code) assert((call) == code && cudaGetLastError() == code && cudaGetLastError() == cudaSuccess)

int* d;

int at(const int* device) {
  int value;
  OK(cudaMemcpy(&value, device, 4, cudaMemcpyDefault));
  return value;
}

cudaError_t launch_cluster(unsigned ctas, unsigned size) {
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                       {cudaLaunchAttributeClusterDimension}};
  attributes[1].val.clusterDim = {size, 1, 1};
  cudaLaunchConfig_t configuration = {ctas, 1, 0, 0, attributes, 2};
  return cudaLaunchKernelEx(&configuration, cluster_size, d);
}

CUresult encode(CUtensorMap* map, void* address, cuuint32_t rank = 3) {
  cuuint64_t dims[] = {64, 8, 2}, strides[] = {128, 1024};
  int lower[] = {-1}, upper[] = {0};
  cuuint32_t steps[] = {1, 1, 1};
  return cuTensorMapEncodeIm2col(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, rank, address, dims, strides, lower, upper, 64, 8,
                                 steps, {}, CU_TENSOR_MAP_SWIZZLE_128B, {}, {});
}

void memory() {
  int host[4] = {1, 2, 3, 4}, *pinned, *managed, *rows;
  OK(cudaMemcpy(d, host, 16, cudaMemcpyHostToDevice));
  OK(cudaMemset(d + 1, 1, 4));
  OK(cudaMemcpy(d + 4, d, 16, cudaMemcpyDeviceToDevice));
  add<<<2, 4>>>(d, 10);
  assert(at(d + 5) == 0x0101010B && at(d + 7) == 14);
  OK(cudaMallocHost(&pinned, 4));
  OK(cudaMallocManaged(&managed, 4));
  for (int* each : {pinned, managed}) {
    *each = 5;
    add<<<1, 1>>>(each, 2);
    OK(cudaDeviceSynchronize());
    assert(*each == 7);
  }
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 8, 2));
  OK(cudaMemcpy2D(rows, pitch, host, 8, 8, 2, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(rows, pitch, 0, 4, 2));
  assert(at(rows + pitch / 4) == 0 && at(rows + pitch / 4 + 1) == 4);
  cudaPointerAttributes about;
  assert(!cudaPointerGetAttributes(&about, d + 1) && about.type == cudaMemoryTypeDevice && !about.hostPointer);
  assert(!cudaPointerGetAttributes(&about, managed) && about.type == cudaMemoryTypeManaged);
  assert(!cudaPointerGetAttributes(&about, host) && about.type == cudaMemoryTypeUnregistered);
  OK(cudaFreeHost(pinned) || cudaFree(managed) || cudaFree(nullptr));
}

void symbols() {
  int one = 1, got, *address;
  OK(cudaMemcpyToSymbol(table, &one, 4, 8));
  count<<<1, 1>>>();
  count<<<1, 1>>>();
  assert(!cudaMemcpyFromSymbol(&got, counter, 4) && got == 42);
  assert(!cudaGetSymbolAddress((void**)&address, counter) && at(address) == 42);
  OK(cudaDeviceReset());
  assert(!cudaMemcpyFromSymbol(&got, counter, 4) && got == 40);
}

void streams() {
  cudaStream_t stream;
  cudaEvent_t start, end;
  float time = -1;
  int got;
  OK(cudaStreamCreate(&stream) || cudaEventCreate(&start) || cudaEventCreate(&end));
  OK(cudaEventRecord(start) || cudaStreamWaitEvent(stream, start) || cudaMemsetAsync(d, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(d, 3);
  OK(cudaMemcpyAsync(&got, d, 4, cudaMemcpyDeviceToHost, stream) || cudaEventRecord(end, stream));
  OK(cudaEventSynchronize(end) || cudaEventElapsedTime(&time, start, end) || cudaStreamDestroy(stream));
  assert(got == 3 && time > 0);
}

void attributes() {
  cudaDeviceProp device;
  cudaFuncAttributes kernel;
  int number;
  OK(cudaGetDeviceProperties(&device, 0) || cudaFuncGetAttributes(&kernel, staged));
  assert(device.major == 9 && device.minor == 0 && device.sharedMemPerBlockOptin == 227 << 10);
  assert(kernel.sharedSizeBytes == 4096 && kernel.maxThreadsPerBlock == 128 && kernel.ptxVersion == 90);
  assert(kernel.maxDynamicSharedSizeBytes == 44 << 10 && !kernel.nonPortableClusterSizeAllowed);
  OK(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
  assert(!cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, staged, 128, 100 << 10) && number == 2);
  OK(cudaFuncSetAttribute(cluster_size, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  assert(!cudaFuncGetAttributes(&kernel, cluster_size) && kernel.nonPortableClusterSizeAllowed);
  assert(!launch_cluster(16, 16) && at(d) == 16);
}

void threads() {
  std::thread workers[4];
  for (auto& each : workers) each = std::thread([] { for (int i = 0; i < 5; ++i) add<<<1, 1>>>(d, 1); });
  for (auto& each : workers) each.join();
  cudaNegate(d);
  assert(at(d) == -20);
}

void refusals() {
  int host[2];
  float time;
  cudaEvent_t event;
  CUtensorMap map;
  const char* name;
  REFUSED(cudaMemcpy(d + 1023, host, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  REFUSED(cudaMemcpy(host, d, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  REFUSED(cudaMemcpyToSymbol(counter, host, 8), cudaErrorInvalidValue);
  REFUSED(cudaMemcpyToSymbol(host, host, 4), cudaErrorInvalidSymbol);
  REFUSED(cudaFree(d + 1), cudaErrorInvalidValue);
  REFUSED(cudaMalloc(&d, 1ull << 40), cudaErrorMemoryAllocation);
  REFUSED(cudaSetDevice(1), cudaErrorInvalidDevice);
  REFUSED(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 << 10), cudaErrorInvalidValue);
  REFUSED((staged<<<1, 256>>>(d), cudaPeekAtLastError()), cudaErrorInvalidConfiguration);
  REFUSED((staged<<<0, 128>>>(d), cudaPeekAtLastError()), cudaErrorInvalidConfiguration);
  REFUSED(launch_cluster(3, 2), cudaErrorInvalidClusterSize);
  REFUSED(launch_cluster(16, 16), cudaErrorInvalidClusterSize);
  OK(cudaEventCreate(&event));
  REFUSED(cudaEventElapsedTime(&time, event, event), cudaErrorInvalidResourceHandle);
  assert(encode(&map, d, 9) == CUDA_ERROR_INVALID_VALUE && !cudaGetLastError());
  assert(!cuGetErrorName(CUDA_ERROR_INVALID_VALUE, &name) && !strcmp(name, "CUDA_ERROR_INVALID_VALUE"));
  std::thread([] { cudaSetDevice(1); }).join();
  OK(cudaGetLastError());
}

int main(int arguments, char** given) {
  std::string name = given[1];
  if (name == "fork" && fork()) return wait(&arguments), arguments != 0;
  OK(cudaMalloc(&d, 4096));
  if (name == "memory") memory();
  if (name == "symbols") symbols();
  if (name == "streams" || name == "fork") streams();
  if (name == "attributes") attributes();
  if (name == "threads") threads();
  if (name == "refusals") refusals();
  if (name == "printf") printf("before "), say<<<1, 1>>>('a', {'b', 1.5, {0, 0, -3}}, 2.5f);
  if (name == "map") {
    CUtensorMap map;
    OK(encode(&map, d) || cuTensorMapReplaceAddress(&map, d + 64));
    for (size_t i = 0; i < sizeof map; ++i) printf("%02x", ((unsigned char*)&map)[i]);
    return printf(" %p\n", d + 64), 0;
  }
  if (name == "freed") cudaFree(d), add<<<1, 1>>>(d, 1), puts(cudaGetErrorName(cudaDeviceSynchronize()));
  if (name == "endless") puts("spinning"), spin<<<1, 1>>>(d);
  if (name == "texture") sample<<<1, 1>>>((float*)d);
  if (name == "graph") cudaGraphLaunch(0, 0);
  if (name == "lookup") cudaGetDriverEntryPointByVersion("cuLaunchKernel", (void**)&d, 12000, 0);
  if (name == "dereference") return *d;
  if (name == "bad source") cudaMemcpy(d, (void*)8, 4, cudaMemcpyHostToDevice);
  if (name == "bad destination") cudaMemcpy((void*)8, d, 4, cudaMemcpyDeviceToHost);
  puts("end");
}
