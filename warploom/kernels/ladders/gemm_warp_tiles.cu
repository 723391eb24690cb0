// Improves on gemm_large_tiles.cu: each warp has a compact tile of its own, and moves four floats at once.
//
// A warp covers 32 x 64 sums, and a thread four squares of 4 x 4 in them. So the threads of a warp
// read neighbouring quads of shared memory, which lie in different banks, and write neighbouring
// quads of the result, which fill whole lines.
constexpr int THREADS = 256, SIDE = 128, DEPTH = 16;
constexpr int WARP_ROWS = 32, WARP_COLUMNS = 64, HALF_ROWS = WARP_ROWS / 2, HALF_COLUMNS = WARP_COLUMNS / 2;
constexpr int QUADS = SIDE * DEPTH / 4 / THREADS;  // That a thread copies, of each tile.

// Four elements of a row, with zeros past the edges of the matrix.
template <bool WHOLE> __device__ float4 load(const float* x, int row, int column, int rows, int columns) {
    const float* at = x + row * columns + column;
    if (WHOLE) return *(const float4*)at;
    const auto element = [&](int j) { return row < rows && column + j < columns ? at[j] : 0.0f; };
    return {element(0), element(1), element(2), element(3)};
}

template <bool WHOLE> __device__ void store(float* x, int row, int column, int rows, int columns, const float* quad) {
    float* at = x + row * columns + column;
    if (WHOLE) *(float4*)at = {quad[0], quad[1], quad[2], quad[3]};
    for (int j = 0; j < 4 && !WHOLE; j++)
        if (row < rows && column + j < columns) at[j] = quad[j];
}

// WHOLE says that no tile crosses an edge, and that every row starts at a multiple of 16 bytes.
template <bool WHOLE>
__device__ __forceinline__ void multiply(const float* a, const float* b, float* c, int m, int n, int k,
                                         float (&a_tile)[DEPTH][SIDE + 4], float (&b_tile)[DEPTH][SIDE]) {
    const unsigned t = threadIdx.x, warp = t / 32, lane = t % 32;
    const int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    const int row = warp / 2 * WARP_ROWS + lane / 8 * 4, column = warp % 2 * WARP_COLUMNS + lane % 8 * 4;

    float sums[8][8] = {};
    for (int first = 0; first < k; first += DEPTH) {
        float4 from_a[QUADS], from_b[QUADS];
        for (unsigned i = 0, quad = t; i < QUADS; i++, quad += THREADS) {
            from_a[i] = load<WHOLE>(a, top + quad / 4, first + quad % 4 * 4, m, k);
            from_b[i] = load<WHOLE>(b, first + quad / 32, left + quad % 32 * 4, k, n);
        }
        __syncthreads();  // All have done with the last tiles. Meanwhile the loads are under way.
        for (unsigned i = 0, quad = t; i < QUADS; i++, quad += THREADS) {
            const float along[4] = {from_a[i].x, from_a[i].y, from_a[i].z, from_a[i].w};
            for (int j = 0; j < 4; j++) a_tile[quad % 4 * 4 + j][quad / 4] = along[j];
            *(float4*)&b_tile[quad / 32][quad % 32 * 4] = from_b[i];
        }
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; step++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++)
                    sums[i][j] += a_tile[step][row + i / 4 * HALF_ROWS + i % 4] *
                                  b_tile[step][column + j / 4 * HALF_COLUMNS + j % 4];
    }

#pragma unroll
    for (int i = 0; i < 8; i++)
#pragma unroll
        for (int j = 0; j < 2; j++)
            store<WHOLE>(c, top + row + i / 4 * HALF_ROWS + i % 4, left + column + j * HALF_COLUMNS, m, n, &sums[i][4 * j]);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2)
gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) float a_tile[DEPTH][SIDE + 4], b_tile[DEPTH][SIDE];
    const bool aligned = ((size_t)a | (size_t)b | (size_t)c) % 16 == 0;
    if (aligned && m % SIDE == 0 && n % SIDE == 0 && k % DEPTH == 0) multiply<true>(a, b, c, m, n, k, a_tile, b_tile);
    else multiply<false>(a, b, c, m, n, k, a_tile, b_tile);
}
