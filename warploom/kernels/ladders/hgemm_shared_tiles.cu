// Improves on hgemm_naive_wmma.cu: four warps share tiles in shared memory, and each keeps 32 x 32 sums.
//
// A fragment is now one instruction to load, and is used twice. But the rows of a tile lie a power of
// two apart, so the eight that such a load reads at once fall in the same few banks.
#include <mma.h>
using namespace nvcuda;

constexpr int SIDE = 64, DEPTH = 32, THREADS = 128;

extern "C" __global__ void gemm(const half* a, const half* b, float* c, int m, int n, int k) {
    __shared__ __align__(32) half a_tile[SIDE][DEPTH], b_tile[DEPTH][SIDE];
    const int warp = threadIdx.x / warpSize, row = warp / 2 * 32, column = warp % 2 * 32;
    a += blockIdx.y * SIDE * k, b += blockIdx.x * SIDE;

    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][2];
    for (int i = 0; i < 4; i++) wmma::fill_fragment(sums[i / 2][i % 2], 0.0f);
    for (int first = 0; first < k; first += DEPTH) {
        for (int pass = 0; pass < 2; pass++) {  // A thread moves 8 halves at a time.
            const unsigned i = 8 * (pass * THREADS + threadIdx.x);
            *(int4*)&a_tile[i / DEPTH][i % DEPTH] = *(const int4*)&a[i / DEPTH * k + first + i % DEPTH];
            *(int4*)&b_tile[i / SIDE][i % SIDE] = *(const int4*)&b[(first + i / SIDE) * n + i % SIDE];
        }
        __syncthreads();
        for (int step = 0; step < DEPTH; step += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left[2];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right[2];
            for (int i = 0; i < 2; i++) {
                wmma::load_matrix_sync(left[i], &a_tile[row + 16 * i][step], DEPTH);
                wmma::load_matrix_sync(right[i], &b_tile[step][column + 16 * i], SIDE);
            }
            for (int i = 0; i < 4; i++) wmma::mma_sync(sums[i / 2][i % 2], left[i / 2], right[i % 2], sums[i / 2][i % 2]);
        }
        __syncthreads();
    }

    c += (blockIdx.y * SIDE + row) * n + blockIdx.x * SIDE + column;
    for (int i = 0; i < 4; i++)
        wmma::store_matrix_sync(c + i / 2 * 16 * n + i % 2 * 16, sums[i / 2][i % 2], n, wmma::mem_row_major);
}
