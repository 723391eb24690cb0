// CUB, Thrust and libcu++, as they come from their makers.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>

#include "check.h"

constexpr int THREADS = 64;

__global__ void sort_and_scan(int* x) {
    using Sort = cub::BlockRadixSort<int, THREADS, 1>;
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ Sort::TempStorage for_sort;
    __shared__ Scan::TempStorage for_scan;
    int own[] = {(int)threadIdx.x * 37 % THREADS};
    Sort(for_sort).Sort(own, 0, 6);
    Scan(for_scan).InclusiveSum(own[0], x[threadIdx.x]);
}

__global__ void reverse(int* x) {
    __shared__ alignas(16) int tile[THREADS];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, THREADS);
    __syncthreads();
    for (int round = 0; round < 3; round++) {
        cuda::memcpy_async(tile + threadIdx.x, x + threadIdx.x, cuda::aligned_size_t<4>(4), barrier);
        barrier.arrive_and_wait();
        x[threadIdx.x] = tile[THREADS - 1 - threadIdx.x];
        barrier.arrive_and_wait();
    }
    cuda::atomic_ref<int, cuda::thread_scope_device>(x[THREADS]) += 2;
}

void in_kernels() {
    int* x;
    OK(cudaMallocManaged(&x, (THREADS + 1) * sizeof(int)));
    x[THREADS] = 0;
    sort_and_scan<<<1, THREADS>>>(x);
    reverse<<<1, THREADS>>>(x);
    OK(cudaDeviceSynchronize());
    for (int n = 0; n < THREADS; n++) CHECK(x[THREADS - 1 - n] == n * (n + 1) / 2);
    CHECK(x[THREADS] == 2 * THREADS);
}

void from_the_host() {
    thrust::device_vector<int> x(300);
    thrust::sequence(x.begin(), x.end());
    CHECK(thrust::reduce(x.begin(), x.end()) == 299 * 150 && x[7] == 7);
}

int main(int, char** argv) {
    CASE(in_kernels) CASE(from_the_host)
    return 2;
}
