// C = A x B in INT8 on the tensor core. Each block is one warp, and makes one tile of 16 x 16.
#include <mma.h>
using namespace nvcuda;

__global__ void gemm(const signed char *a, const signed char *b, int *c, int n, int k) {
  int row = 16 * blockIdx.y, column = 16 * blockIdx.x;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, signed char, wmma::row_major> a_tile;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, signed char, wmma::col_major> b_tile;
  wmma::fragment<wmma::accumulator, 16, 16, 16, int> sums;
  wmma::fill_fragment(sums, 0);
  for (int i = 0; i < k; i += 16) {
    wmma::load_matrix_sync(a_tile, a + row * k + i, k);
    wmma::load_matrix_sync(b_tile, b + column * k + i, k);
    wmma::mma_sync(sums, a_tile, b_tile, sums);
  }
  wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}
