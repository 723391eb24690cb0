// Reverses 130 rows. Each thread holds its whole column at once.
extern "C" __global__ void reverse(volatile int* x) {
    int column[130];
#pragma unroll
    for (int n = 0; n < 130; ++n) column[n] = x[n * blockDim.x + threadIdx.x];
#pragma unroll
    for (int n = 0; n < 130; ++n) x[n * blockDim.x + threadIdx.x] = column[129 - n];
}
