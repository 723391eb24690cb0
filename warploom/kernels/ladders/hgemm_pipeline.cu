// Improves on hgemm_ldmatrix.cu: cp.async fetches two tiles ahead, so the products never stop.
//
// Three stages leave no room for padding, so the tiles are *swizzled*: each row has its pieces of 16
// bytes in an order of its own, and a column of pieces covers all banks. At the end neighbouring
// threads swap sums, so that every store fills whole lines of DRAM.
#include <cuda_pipeline.h>

#include "ampere.cuh"

constexpr int SIDE = 128, DEPTH = 32, THREADS = 256;  // STAGES comes from the host.

struct Tiles {
    uint4 a[SIDE][DEPTH / 8], b[DEPTH][SIDE / 8];

    __device__ half* of_a(unsigned row, unsigned piece) { return (half*)&a[row][piece ^ row / 2 % 4]; }
    __device__ half* of_b(unsigned row, unsigned piece) { return (half*)&b[row][piece ^ row % 8]; }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2)
gemm(const half* a, const half* b, float* c, int m, int n, int k) {
    __shared__ Tiles stages[STAGES];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = warp / 4 * 64, column = warp % 4 * 32;
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE;

    // Past the end the group is empty, which keeps the count of open groups the same in every round.
    const auto fetch = [&](Tiles& tiles, int first) {
        for (int pass = 0; pass < 2 && first < k; pass++) {
            const unsigned i = pass * THREADS + threadIdx.x;
            __pipeline_memcpy_async(tiles.of_a(i / 4, i % 4), &a[i / 4 * k + first + i % 4 * 8], 16);
            __pipeline_memcpy_async(tiles.of_b(i / 16, i % 16), &b[(first + i / 16) * n + i % 16 * 8], 16);
        }
        __pipeline_commit();
    };
    for (int stage = 0; stage < STAGES - 1; stage++) fetch(stages[stage], stage * DEPTH);

    float sums[4][4][4] = {};
    for (int first = 0, now = 0, free = STAGES - 1; first < k; first += DEPTH) {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();  // Everyone's copies have landed, and no one reads the free stage any more.
        for (int step = 0; step < DEPTH / 8; step += 2) {
            unsigned left[4][4], right[2][4];
            for (int j = 0; j < 2; j++) load_transposed(right[j], stages[now].of_b(8 * step + lane % 16, column / 8 + 2 * j + lane / 16));
            for (int i = 0; i < 4; i++) load_matrices(left[i], stages[now].of_a(row + 16 * i + lane % 16, step + lane / 16));
            for (int i = 0; i < 16; i++) multiply(sums[i / 4][i % 4], left[i / 4], &right[i % 4 / 2][i % 2 * 2]);
            if (step == 0) fetch(stages[free], first + (STAGES - 1) * DEPTH);
        }
        free = now, now = now == STAGES - 1 ? 0 : now + 1;
    }

    // Of two tiles side by side, even threads store four columns of the left, and odd ones of the right.
    const bool is_odd = lane % 2;
    c += (blockIdx.y * SIDE + row + lane / 4) * n + blockIdx.x * SIDE + column + is_odd * 8 + lane % 4 / 2 * 4;
#pragma unroll
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 4; j += 2) {
            const float *left = &sums[i / 2][j][i % 2 * 2], *right = &sums[i / 2][j + 1][i % 2 * 2];
            const float x = __shfl_xor_sync(~0u, is_odd ? left[0] : right[0], 1);
            const float y = __shfl_xor_sync(~0u, is_odd ? left[1] : right[1], 1);
            *(float4*)&c[8 * i * n + 8 * j] = {is_odd ? x : left[0], is_odd ? y : left[1],
                                               is_odd ? right[0] : x, is_odd ? right[1] : y};
        }
}
