// A warp's four queries, for attention_wide_loads.cu and attention_double_buffered.cu.
//
// For the scores a lane stands for a key, and for the output for a column. WIDTH, from the host, is
// d rounded up to a multiple of 32. The tiles of q and k hold zeros in the columns past d.
#pragma once

constexpr int WARPS = 8, ROWS = 4, KEYS = 32, COLUMNS = WIDTH / 32;
// Below every real score, and what a key past the end gets. It is finite, because a tile whose
// scores are all -infinity would else compute infinity - infinity.
constexpr float LOWEST = -0x1p127f;

struct __align__(16) Tiles {
    float q[WARPS * ROWS][WIDTH];
    float k[KEYS][WIDTH + 4];  // Padded, so that neighbouring keys start in different banks.
    float v[KEYS][WIDTH];
    float4 weights[WARPS][KEYS];
};

struct Queries {
    float largest[ROWS] = {LOWEST, LOWEST, LOWEST, LOWEST};
    float total[ROWS] = {}, sums[ROWS][COLUMNS] = {};

    // Turns the first `keys` of tiles.k into weights.
    __device__ __forceinline__ void score(Tiles& tiles, int keys, float scale) {
        const int lane = threadIdx.x, warp = threadIdx.y;
        float s[ROWS] = {};
#pragma unroll 8
        for (int i = 0; i < WIDTH; i += 4) {
            const float4 k = *(float4*)&tiles.k[lane][i];
            for (int row = 0; row < ROWS; row++) {
                const float4 q = *(float4*)&tiles.q[warp * ROWS + row][i];
                s[row] = fmaf(q.w, k.w, fmaf(q.z, k.z, fmaf(q.y, k.y, fmaf(q.x, k.x, s[row]))));
            }
        }
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const float score = lane < keys ? s[row] * scale : LOWEST;
            float top = fmaxf(largest[row], score);
            for (int other = 1; other < 32; other *= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, other));
            const float shrink = __expf(largest[row] - top);
            largest[row] = top;
            s[row] = __expf(score - top);
            total[row] = total[row] * shrink + s[row];
            for (int i = 0; i < COLUMNS; i++) sums[row][i] *= shrink;
        }
        tiles.weights[warp][lane] = {s[0], s[1], s[2], s[3]};
        __syncwarp();
    }

    // Adds the weighted rows of tiles.v.
    __device__ __forceinline__ void add_values(const Tiles& tiles, int keys) {
#pragma unroll 8
        for (int key = 0; key < keys; key++) {
            const float4 w = tiles.weights[threadIdx.y][key];
            const float weights[ROWS] = {w.x, w.y, w.z, w.w};
            for (int i = 0; i < COLUMNS; i++)
                for (int row = 0; row < ROWS; row++)
                    sums[row][i] += weights[row] * tiles.v[key][32 * i + threadIdx.x];
        }
    }

    __device__ __forceinline__ void store(float* out, int n, int d) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            const int query = (blockIdx.x * WARPS + threadIdx.y) * ROWS + row;
            for (int other = 1; other < 32; other *= 2) total[row] += __shfl_xor_sync(~0u, total[row], other);
            for (int i = 0; i < COLUMNS; i++) {
                const int column = 32 * i + threadIdx.x;
                if (query < n && column < d) out[query * d + column] = __fdividef(sums[row][i], total[row]);
            }
        }
    }
};
