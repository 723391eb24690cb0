// The rows of a table that `ids` name. A block takes a row.
#include <cuda_fp16.h>

extern "C" __global__ void gather(OUT_TYPE* out, const TABLE_TYPE* table, const int* ids, unsigned rows, int columns) {
    const unsigned row = ids[blockIdx.x];
    if (row >= rows) __trap();
#pragma unroll 4
    for (int i = threadIdx.x; i < columns; i += blockDim.x)
        out[blockIdx.x * columns + i] = (float)table[row * columns + i];
}
