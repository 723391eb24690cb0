// Lab 12: coalescing. README.md in this folder says how many cycles you have to beat.
//
// `in` has `rows` rows of `columns` floats, and `out` gets its transpose. A block has 32 x 8
// threads, and the grid has a block for each tile of 32 x 32 elements of `in`.
constexpr int TILE = 32, WARPS = 8;

__global__ void transpose(const float* in, float* out, int rows, int columns) {
    const int left = blockIdx.x * TILE, top = blockIdx.y * TILE;

    // Your kernel goes here, in the place of this right but slow one: about 15 lines.
    for (int n = threadIdx.y; n < TILE; n += WARPS) {
        const int row = top + n, column = left + threadIdx.x;
        if (row < rows && column < columns) out[column * rows + row] = in[row * columns + column];
    }
}
