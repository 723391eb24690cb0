// The last thread writes one element past `ahead`, where another shared array may begin.

__global__ void differences(int* x) {
    __shared__ int here[32], ahead[32];
    here[threadIdx.x] = ahead[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    ahead[threadIdx.x + 1] = x[threadIdx.x];  // <- out of bounds
    __syncthreads();
    x[threadIdx.x] = here[threadIdx.x ^ 1] - ahead[threadIdx.x];
}

int main() {
    int* x;
    cudaMalloc(&x, 32 * sizeof(int));
    cudaMemset(x, 0, 32 * sizeof(int));
    differences<<<1, 32>>>(x);
    return cudaDeviceSynchronize();
}
