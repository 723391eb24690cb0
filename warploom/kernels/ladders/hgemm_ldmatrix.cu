// Improves on hgemm_shared_tiles.cu: mma.sync and ldmatrix by name, with 64 x 32 sums in each warp.
//
// Six loads now feed sixteen products, and 16 bytes of padding give the rows of each load banks of
// their own. What is left is the wait for each tile, during which the block multiplies nothing.
#include "ampere.cuh"

constexpr int SIDE = 128, DEPTH = 32, PAD = 8, THREADS = 256;

extern "C" __global__ void __launch_bounds__(THREADS, 2)
gemm(const half* a, const half* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) half a_tile[SIDE][DEPTH + PAD], b_tile[DEPTH][SIDE + PAD];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, row = warp / 4 * 64, column = warp % 4 * 32;
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE;

    float sums[4][4][4] = {};
    for (int first = 0; first < k; first += DEPTH) {
        for (int pass = 0; pass < 2; pass++) {  // A thread moves 8 halves at a time.
            const unsigned i = 8 * (pass * THREADS + threadIdx.x);
            *(int4*)&a_tile[i / DEPTH][i % DEPTH] = *(const int4*)&a[i / DEPTH * k + first + i % DEPTH];
            *(int4*)&b_tile[i / SIDE][i % SIDE] = *(const int4*)&b[(first + i / SIDE) * n + i % SIDE];
        }
        __syncthreads();
        for (int step = 0; step < DEPTH; step += 16) {
            unsigned left[4], right[2][4];
            for (int j = 0; j < 2; j++) load_transposed(right[j], &b_tile[step + lane % 16][column + 16 * j + lane / 16 * 8]);
            for (int i = 0; i < 4; i++) {
                load_matrices(left, &a_tile[row + 16 * i + lane % 16][step + lane / 16 * 8]);
                for (int j = 0; j < 4; j++) multiply(sums[i][j], left, &right[j / 2][j % 2 * 2]);
            }
        }
        __syncthreads();
    }

    c += (blockIdx.y * SIDE + row + lane / 4) * n + blockIdx.x * SIDE + column + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 4; j++) {
            const float* pair = &sums[i / 2][j][i % 2 * 2];
            *(float2*)&c[8 * i * n + 8 * j] = {pair[0], pair[1]};
        }
}
