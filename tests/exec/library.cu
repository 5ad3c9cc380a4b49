// A shared library with a kernel, and a function that is named like one of CUDA's.
__global__ void negate(int* x) { *x = -*x; }

extern "C" void cudaNegate(int* x) { negate<<<1, 1>>>(x); }
