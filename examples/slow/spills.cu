// A block of 1,024 threads leaves each 64 registers, which are too few for 96 sums.

__global__ void moments(float* x, int n) {
    float sums[96] = {};
    for (int i = 0; i < n; ++i) {
        const float value = x[i * 32 + threadIdx.x % 32];
#pragma unroll
        for (int k = 0; k < 96; ++k) sums[k] += value * k;  // <- spills
    }
    float total = 0;
#pragma unroll
    for (int k = 0; k < 96; ++k) total += sums[k];
    x[32 * n + threadIdx.x] = total;
}

int main() {
    float* x;
    cudaMalloc(&x, (4 * 32 + 1024) * sizeof(float));
    cudaMemset(x, 0, (4 * 32 + 1024) * sizeof(float));
    moments<<<1, 1024>>>(x, 4);
    return cudaDeviceSynchronize();
}
