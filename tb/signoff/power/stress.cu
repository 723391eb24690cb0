// Keeps the lanes, the array and DRAM as busy as they can be, in any combination and for ever.
#include <warploom/tensor.cuh>

enum { LANES = 1, ARRAY = 2, DRAM = 4 };
constexpr int SIDE = 48, PITCH = 64, ROW_WORDS = 32;

// No result feeds another, so that the operands stay as wild as the data.
__device__ void multiply_and_add(const float* data) {
    float x[8];
    for (int n = 0; n < 8; ++n) x[n] = data[threadIdx.x + n * 33 * ROW_WORDS];
    while (true) {
#pragma unroll
        for (int round = 0; round < 8; ++round) {
            float results[8];
#pragma unroll
            for (int n = 0; n < 8; ++n)
                asm volatile("fmadd.s %0, %1, %2, %3;"
                             : "=f"(results[n]) : "f"(x[n]), "f"(x[(n + 3) % 8]), "f"(x[(n + 5) % 8]));
        }
    }
}

__global__ void stress(const float* floats, const half* halves, int rows, int parts) {
    __shared__ half a[SIDE * PITCH], b[SIDE * PITCH], streamed[SIDE * PITCH];
    wl::Tile global(halves, PITCH);
    if (threadIdx.x == 0 && parts & ARRAY) {
        wl::copy_in(wl::Tile(a, PITCH), global, SIDE, PITCH);
        wl::copy_in(wl::Tile(b, PITCH), global.from(SIDE, 0), SIDE, PITCH);
        wl::wait<wl::LOAD>();
        while (true) {
            wl::Tile sums(wl::accumulators(), SIDE);
            wl::mma(sums, wl::Tile(a, PITCH), wl::Tile(b, PITCH), SIDE, SIDE, SIDE, false);
            wl::wait<wl::TENSOR, 2>();
        }
    } else if (threadIdx.x == 32 && parts & DRAM) {
        for (int row = blockIdx.x * SIDE;; row = (row + gridDim.x * SIDE) % (rows - SIDE)) {
            wl::copy_in(wl::Tile(streamed, PITCH), global.from(row, 0), SIDE, PITCH);
            wl::wait<wl::LOAD, 2>();
        }
    } else if (threadIdx.x >= 64 && parts & LANES) {
        multiply_and_add(floats);
    }
}
