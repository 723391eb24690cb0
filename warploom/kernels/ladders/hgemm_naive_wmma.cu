// The tensor core from ordinary CUDA: a warp for each 16 x 16 tile of c = a @ b, with nvcuda::wmma.
//
// Every operand comes straight from global memory and is used once, so the array mostly waits.
#include <mma.h>
using namespace nvcuda;

extern "C" __global__ void gemm(const half* a, const half* b, float* c, int m, int n, int k) {
    const int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
    const int column = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize * 16;

    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    for (int first = 0; first < k; first += 16) {
        wmma::load_matrix_sync(left, a + row * k + first, k);
        wmma::load_matrix_sync(right, b + first * n + column, n);
        wmma::mma_sync(sums, left, right, sums);
    }
    wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}
