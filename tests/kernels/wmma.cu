// d = a @ b + c with nvcuda::wmma, a warp for each tile. The host defines the shape, types and layouts.
#include <mma.h>
#include <type_traits>

using namespace nvcuda;

using Left = wmma::fragment<wmma::matrix_a, TM, TN, TK, IN, wmma::LAYOUT_A>;
using Right = wmma::fragment<wmma::matrix_b, TM, TN, TK, IN, wmma::LAYOUT_B>;
using Stored = Left::storage_element_type;
constexpr bool A_BY_ROWS = std::is_same<wmma::LAYOUT_A, wmma::row_major>::value;
constexpr bool B_BY_ROWS = std::is_same<wmma::LAYOUT_B, wmma::row_major>::value;

// An operand comes in turn from global memory, from aligned rows in shared memory, and from others.
template <typename Fragment>
__device__ void load(Fragment& f, const Stored* from, int pitch, int rows, int columns, int turn) {
    __shared__ __align__(32) Stored copies[4][32 * 36];
    Stored* copy = copies[threadIdx.y];
    const int copy_pitch = turn == 1 ? 32 : 36;
    for (int i = threadIdx.x; i < rows * columns; i += 32)
        copy[i / columns * copy_pitch + i % columns] = from[i / columns * pitch + i % columns];
    wmma::load_matrix_sync(f, turn ? copy : from, turn ? copy_pitch : pitch);
    __syncwarp();
}

extern "C" __global__ void gemm(const Stored* a, const Stored* b, const OUT* c, OUT* d, int m, int n, int k) {
    // The addend goes through dynamic shared memory, which any scratch space must leave alone.
    extern __shared__ __align__(32) char shared[];
    OUT* staged = (OUT*)shared + threadIdx.y * TM * TN;
    const int row = blockIdx.x * TM, column = threadIdx.y * TN;

    Left x;
    Right y;
    wmma::fragment<wmma::accumulator, TM, TN, TK, OUT> sums, addend;
    wmma::load_matrix_sync(addend, c + column * m + row, m, wmma::mem_col_major);
    wmma::store_matrix_sync(staged, addend, TN, wmma::mem_row_major);
    wmma::fill_fragment(sums, 0);
    for (int i = 0, turn = 0; i < k; i += TK, turn++) {
        if (A_BY_ROWS) load(x, a + row * k + i, k, TM, TK, turn % 3);
        else load(x, a + i * m + row, m, TK, TM, turn % 3);
        if (B_BY_ROWS) load(y, b + i * n + column, n, TK, TN, (turn + 1) % 3);
        else load(y, b + column * k + i, k, TN, TK, (turn + 1) % 3);
        wmma::mma_sync(sums, x, y, sums);
    }
    wmma::load_matrix_sync(addend, staged, TN, wmma::mem_row_major);
    for (int i = 0; i < sums.num_elements; i++) sums.x[i] += addend.x[i];
    wmma::store_matrix_sync(d + row * n + column, sums, n, wmma::mem_row_major);
}
