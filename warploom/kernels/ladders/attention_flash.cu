// Improves on attention_double_buffered.cu: FlashAttention-2 on the tensor core, in ordinary CUDA.
//
// A warp owns 16 queries. Their scores come out of mma.sync in just the layout that the next mma.sync
// takes its left operand in. So scores, weights and the output's sums never leave the registers, and
// only the keys and values pass through shared memory.
#include <cuda_pipeline.h>

#include "ampere.cuh"

// WIDTH, which is d up to a multiple of 16, and KEYS, the keys in a tile, come from the host.
constexpr int WARPS = 8, PAD = 8, PIECES = WIDTH / 8;
constexpr float LOG2_E = 1.44269504f, BELOW_ALL_SCORES = -0x1p127f;
// Weights go up to 2^12, not 1, so that FP16 keeps the small ones. The factor cancels in the end.
constexpr float HEADROOM = 12;

using Tile = half[KEYS][WIDTH + PAD];

// Rows from `first` on. Zeros stand for what lies outside the n x d matrix.
__device__ inline void fetch(Tile& tile, const half* matrix, int first, int n, int d) {
#pragma unroll
    for (unsigned start = 0; start < KEYS * PIECES; start += 32 * WARPS) {
        const unsigned i = start + threadIdx.x, row = i / PIECES, column = i % PIECES * 8;
        const bool is_inside = first + row < n && column < d;
        if (start + 32 * WARPS <= KEYS * PIECES || row < KEYS)
            __pipeline_memcpy_async(&tile[row][column], matrix + (first + row) * d + column, 16, is_inside ? 0 : 16);
    }
}

// Over the four threads that share a row.
__device__ inline float row_max(float x) {
    x = fmaxf(x, __shfl_xor_sync(~0u, x, 1));
    return fmaxf(x, __shfl_xor_sync(~0u, x, 2));
}
__device__ inline float row_sum(float x) {
    x += __shfl_xor_sync(~0u, x, 1);
    return x + __shfl_xor_sync(~0u, x, 2);
}

// The grid is tiles of queries x heads. d is a multiple of 8.
extern "C" __global__ void __launch_bounds__(32 * WARPS, WIDTH <= 64 ? 2 : 1)
attention(const half* q, const half* k, const half* v, float* out, int n, int d) {
    __shared__ __align__(16) Tile keys[2], values[2];
    const unsigned lane = threadIdx.x % 32, head = blockIdx.y * n * d;
    const int row = (blockIdx.x * WARPS + threadIdx.x / 32) * 16 + lane / 4, column = lane % 4 * 2;
    q += head, k += head, v += head, out += head;
    fetch(keys[0], k, 0, n, d), fetch(values[0], v, 0, n, d);
    __pipeline_commit();

    unsigned queries[WIDTH / 16][4];
#pragma unroll
    for (int i = 0; i < WIDTH / 4; i++) {
        const int y = min(row + i % 2 * 8, n - 1), x = column + i / 2 * 8;
        queries[i / 4][i % 4] = x < d ? *(const unsigned*)&q[y * d + x] : 0;
    }

    // A thread has parts of two rows: elements 0 and 1 of each tile of sums, and elements 2 and 3.
    const float scale = LOG2_E * rsqrtf(d);
    float sums[WIDTH / 8][4] = {}, largest[2] = {BELOW_ALL_SCORES, BELOW_ALL_SCORES}, total[2] = {};
    for (int first = 0, now = 0; first < n; first += KEYS, now ^= 1) {
        __pipeline_wait_prior(0);
        __syncthreads();

        float scores[KEYS / 8][4] = {};
#pragma unroll
        for (int step = 0; step < WIDTH / 16; step++)
#pragma unroll
            for (int j = 0; j < KEYS / 8; j += 2) {
                unsigned right[4];
                load_matrices(right, &keys[now][8 * j + lane / 16 * 8 + lane % 8][16 * step + lane / 8 % 2 * 8]);
                multiply(scores[j], queries[step], right), multiply(scores[j + 1], queries[step], right + 2);
            }

        if (first + KEYS < n) {
            fetch(keys[now ^ 1], k, first + KEYS, n, d), fetch(values[now ^ 1], v, first + KEYS, n, d);
            __pipeline_commit();
        } else {
#pragma unroll
            for (int i = 0; i < KEYS / 2; i++)
                if (first + i / 4 * 8 + column + i % 2 >= n) scores[i / 4][i % 4] = -INFINITY;
        }

        // The online softmax: when a row's largest score grows, what has been summed shrinks to match.
#pragma unroll
        for (int r = 0; r < 2; r++) {
            float most = largest[r];
#pragma unroll
            for (int i = 0; i < KEYS / 4; i++) most = fmaxf(most, scores[i / 2][2 * r + i % 2]);
            most = row_max(most);
            const float shrink = exp2f((largest[r] - most) * scale);
            largest[r] = most, total[r] *= shrink;
#pragma unroll
            for (int i = 0; i < WIDTH / 4; i++) sums[i / 2][2 * r + i % 2] *= shrink;
#pragma unroll
            for (int i = 0; i < KEYS / 4; i++) {
                float& score = scores[i / 2][2 * r + i % 2];
                total[r] += score = exp2f(fmaf(score - most, scale, HEADROOM));
            }
        }

#pragma unroll
        for (int step = 0; step < KEYS / 16; step++) {
            unsigned weights[4];
            for (int i = 0; i < 4; i++) {
                const float* pair = &scores[2 * step + i / 2][i % 2 * 2];
                *(half2*)&weights[i] = __floats2half2_rn(pair[0], pair[1]);
            }
#pragma unroll
            for (int j = 0; j < WIDTH / 8; j += 2) {
                unsigned right[4];
                load_transposed(right, &values[now][16 * step + lane % 16][8 * j + lane / 16 * 8]);
                multiply(sums[j], weights, right), multiply(sums[j + 1], weights, right + 2);
            }
        }
    }

#pragma unroll
    for (int r = 0; r < 2; r++) {
        const float factor = __fdividef(1, row_sum(total[r]));
#pragma unroll
        for (int j = 0; j < WIDTH / 8; j++)
            if (row + 8 * r < n && 8 * j < d)
                *(float2*)&out[(row + 8 * r) * d + 8 * j + column] = {sums[j][2 * r] * factor, sums[j][2 * r + 1] * factor};
    }
}
