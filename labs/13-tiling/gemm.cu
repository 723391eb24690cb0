// Lab 13: tiling. README.md in this folder says how many cycles you have to beat.
//
// c = a @ b, where a is m x k, b is k x n and c is m x n, all stored row by row. A block has
// 16 x 16 threads, and the grid has a block for each tile of 64 x 64 elements of c.
constexpr int THREADS = 16, TILE = 64;

__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    const int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x, y = threadIdx.y;

    // Your kernel goes here, in the place of this right but slow one: about 25 lines.
    for (int row = top + y; row < min(top + TILE, m); row += THREADS) {
        for (int column = left + x; column < min(left + TILE, n); column += THREADS) {
            float sum = 0;
            for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
            c[row * n + column] = sum;
        }
    }
}
