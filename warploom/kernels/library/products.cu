// Batched matmul and multi-head attention in FP32. Both are made of products of 32 x 32 tiles, in
// which a warp owns four rows of the result and a lane one column.
#include "grid.cuh"

constexpr int OWN_ROWS = 32 / WARPS;

// Rows and columns of a matrix in global memory. Beyond them it reads as zero.
struct Matrix {
    const float* data;
    int pitch, rows, columns;

    // This thread's elements of the tile that starts at (top, left).
    __device__ void load(float (&own)[OWN_ROWS], int top, int left) const {
        const int row = top + threadIdx.x / 32 * OWN_ROWS, column = left + threadIdx.x % 32;
        for (int j = 0; j < OWN_ROWS; j++)
            own[j] = row + j < rows && column < columns ? data[(row + j) * pitch + column] : 0.0f;
    }
};

// sums += a @ b, or a @ b^T, for tiles that the block's threads hold between them.
__device__ __forceinline__ void multiply(float (&sums)[OWN_ROWS], const float (&a)[OWN_ROWS],
                                         const float (&b)[OWN_ROWS], bool transposed) {
    __shared__ float4 a_tile[WARPS][32];  // One load gives a column of a warp's four rows.
    __shared__ float b_tile[32][33];      // The padding spreads a column over the banks.
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    a_tile[warp][lane] = make_float4(a[0], a[1], a[2], a[3]);
    for (int j = 0; j < OWN_ROWS; j++) {
        const int row = warp * OWN_ROWS + j;
        (transposed ? b_tile[lane][row] : b_tile[row][lane]) = b[j];
    }
    __syncthreads();
#pragma unroll 8
    for (int step = 0; step < 32; step++) {
        const float4 column = a_tile[warp][step];
        const float value = b_tile[step][lane];
        sums[0] += column.x * value, sums[1] += column.y * value;
        sums[2] += column.z * value, sums[3] += column.w * value;
    }
    __syncthreads();
}

// The grid is batch x tiles of rows x tiles of columns.
__global__ void batched_matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    const int batch = blockIdx.x, top = blockIdx.y * 32, left = blockIdx.z * 32;
    const Matrix first{a + batch * m * k, k, m, k}, second{b + batch * k * n, n, k, n};
    float sums[OWN_ROWS] = {}, from_a[OWN_ROWS], from_b[OWN_ROWS];
    for (int step = 0; step < k; step += 32) {
        first.load(from_a, top, step);
        second.load(from_b, step, left);
        multiply(sums, from_a, from_b, false);
    }
    const int row = top + threadIdx.x / 32 * OWN_ROWS, column = left + threadIdx.x % 32;
    for (int j = 0; j < OWN_ROWS; j++)
        if (row + j < m && column < n) c[(batch * m + row + j) * n + column] = sums[j];
}

// An array of heads, with the strides of batches, heads and rows in elements.
struct Heads {
    const float* data;
    int batch, head, row;

    __device__ Matrix own(int n, int d) const { return {data + blockIdx.x * batch + blockIdx.y * head, row, n, d}; }
};

// The grid is batch x heads x tiles of queries, and out is batch x n x heads x d. Softmax is online:
// out holds the weighted mean of the values so far, and each tile of keys shrinks its share.
__global__ void multi_head_attention(Heads q, Heads k, Heads v, float* out, int n, int d) {
    const int top = blockIdx.z * 32, row = top + threadIdx.x / 32 * OWN_ROWS, lane = threadIdx.x % 32;
    const int pitch = gridDim.y * d;
    out += (blockIdx.x * n + row) * pitch + blockIdx.y * d;

    float most[OWN_ROWS], total[OWN_ROWS] = {}, a[OWN_ROWS], b[OWN_ROWS];
    for (int j = 0; j < OWN_ROWS; j++) most[j] = -__FLT_MAX__;  // Finite, so that it can be subtracted.
    for (int key = 0; key < n; key += 32) {
        float weights[OWN_ROWS] = {}, kept[OWN_ROWS];
        for (int left = 0; left < d; left += 32) {
            q.own(n, d).load(a, top, left);
            k.own(n, d).load(b, key, left);
            multiply(weights, a, b, true);
        }
#pragma unroll
        for (int j = 0; j < OWN_ROWS; j++) {
            const float score = key + lane < n ? weights[j] * rsqrtf(d) : -INFINITY;
            const float new_most = fmaxf(most[j], warp_max(score));
            const float earlier = total[j] * __expf(most[j] - new_most), weight = __expf(score - new_most);
            most[j] = new_most, total[j] = earlier + warp_sum(weight);
            // While all scores have been -infinity, the mean stays 0 for the keys that are to come.
            const float divisor = total[j] == 0 && key + 32 < n ? 1 : total[j];
            kept[j] = earlier / divisor, weights[j] = weight / divisor;
        }
        for (int left = 0; left < d; left += 32) {
            float sums[OWN_ROWS] = {};
            v.own(n, d).load(b, key, left);
            multiply(sums, weights, b, false);
            for (int j = 0; j < OWN_ROWS; j++) {
                float* mean = &out[j * pitch + left + lane];
                if (row + j < n && left + lane < d) *mean = key ? sums[j] + kept[j] * *mean : sums[j];
            }
        }
    }
}
