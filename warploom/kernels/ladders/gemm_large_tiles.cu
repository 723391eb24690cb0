// Improves on gemm_register_tiles.cu: a thread keeps 8 x 8 sums in registers.
//
// Four 16-byte loads now feed 64 multiply-adds, and each value that comes from DRAM is used twice as
// often. The price is some 100 registers a thread, so a core holds two blocks where it held four.
constexpr int THREADS = 16, OWN = 8, SIDE = OWN * THREADS, DEPTH = THREADS;

extern "C" __global__ void __launch_bounds__(THREADS * THREADS, 2)
gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ __align__(16) float a_tile[DEPTH][SIDE + 4], b_tile[DEPTH][SIDE];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;

    float sums[OWN][OWN] = {};
    for (int first = 0; first < k; first += DEPTH) {
        // Past an edge, any row or column will do, since its sums are never stored.
        float from_a[OWN] = {}, from_b[OWN] = {};
        if (first + x < k)
            for (int i = 0; i < OWN; i++) from_a[i] = a[min(top + y + i * THREADS, m - 1) * k + first + x];
        if (first + y < k)
            for (int i = 0; i < OWN; i++) from_b[i] = b[(first + y) * n + min(left + x + i * THREADS, n - 1)];
        for (int i = 0; i < OWN; i++) {
            a_tile[x][y + i * THREADS] = from_a[i];
            b_tile[y][x + i * THREADS] = from_b[i];
        }
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; step++)
            for (int i = 0; i < OWN; i++)
                for (int j = 0; j < OWN; j++) sums[i][j] += a_tile[step][OWN * y + i] * b_tile[step][OWN * x + j];
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < OWN; i++)
#pragma unroll
        for (int j = 0; j < OWN; j++) {
            const int row = top + OWN * y + i, column = left + OWN * x + j;
            if (row < m && column < n) c[row * n + column] = sums[i][j];
        }
}
