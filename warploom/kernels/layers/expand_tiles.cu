// Rows of quantised weights, as OUT_TYPE: those that `ids` name, or without them all.
#include "weight_tiles.cuh"

// A block takes a row, and a thread eight weights at a time.
extern "C" __global__ void expand_tiles(OUT_TYPE* out, const Tiles* tiles, const int* ids, unsigned rows,
                                        unsigned columns) {
    const unsigned row = ids ? ids[blockIdx.x] : blockIdx.x;
    if (row >= rows) __trap();
    tiles += row / 32 * (columns / (32 * TEAM)), out += blockIdx.x * columns;
    for (unsigned eighth = threadIdx.x; eighth < columns / 8; eighth += blockDim.x) {
        struct alignas(ALIGNMENT) Eight {
            OUT_TYPE values[8];
        } weights;
#pragma unroll
        for (int i = 0; i < 8; i++) weights.values[i] = tiles[eighth / (4 * TEAM)].weight(row % 32, eighth % (4 * TEAM), i);
        ((Eight*)out)[eighth] = weights;
    }
}
