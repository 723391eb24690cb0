// Improves on gemm_warp_tiles.cu: the systolic array multiplies, and the lanes do nothing.
//
// One thread fetches a pair of tiles, has them multiplied, and waits for each in turn. The array
// stands idle during the copies; kernels/gemm.cu, the next rung, overlaps them.
#include <warploom/tensor.cuh>

// SIDE, the side of a tile, comes from the host.
extern "C" __global__ void gemm(const half* a, const half* b, float* c, int m, int n, int k) {
    __shared__ half a_buffer[SIDE * SIDE], b_buffer[SIDE * SIDE];
    const wl::Tile a_tile(a_buffer, SIDE), b_tile(b_buffer, SIDE);
    const wl::Tile sums(wl::accumulators(), SIDE);
    const int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    const int rows = min(SIDE, m - top), columns = min(SIDE, n - left);

    for (int first = 0; first < k; first += SIDE) {
        const int depth = min(SIDE, k - first);
        wl::copy_in(a_tile, wl::Tile(a, k).from(top, first), rows, depth);
        wl::copy_in(b_tile, wl::Tile(b, n).from(first, left), depth, columns);
        wl::wait<wl::LOAD>();
        wl::mma(sums, a_tile, b_tile, rows, columns, depth, first > 0);
        wl::wait<wl::TENSOR>();
    }
    wl::copy_out(wl::Tile(c, n).from(top, left), sums, rows, columns);
}
