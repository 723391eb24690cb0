#include <cuda_fp16.h>
#include <omp.h>

#include <cstdio>

#include "project.h"

int main(int argc, char** argv) {
    int *x = zeros(SIZE), sum = 0;
    first(x), second(x);
    cudaDeviceSynchronize();
#pragma omp parallel for reduction(+ : sum)
    for (int n = 0; n < SIZE; n++) sum += x[n];
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    printf("%d %g %d thread, %d cores", sum, __half2float(__float2half(2049)), omp_get_max_threads(), device.multiProcessorCount);
    for (int n = 1; n < argc; n++) printf(" [%s]", argv[n]);
    return puts(""), 3;
}
