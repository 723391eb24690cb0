#include "project.h"

extern __device__ int counted;
static __constant__ int amount;
static __global__ void add(int* x) {
    x[threadIdx.x] += amount * counted;
}

void second(int* x) {
    const int twenty = 20;
    cudaMemcpyToSymbol(amount, &twenty, sizeof twenty);
    add<<<1, SIZE>>>(x);
}
