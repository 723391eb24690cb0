// This file and second.cu each have a kernel and a variable of the same names.
#include "project.h"

__device__ int architecture();
__device__ int counted;
static __constant__ int amount;
static __global__ void add(int* x) { x[threadIdx.x] += amount + architecture(), counted = 100; }

void first(int* x) {
    const int one = 1;
    cudaMemcpyToSymbol(amount, &one, sizeof one);
    add<<<1, SIZE>>>(x);
}
