// What a network does to whole rows of a row-major matrix. Unless said otherwise, a team of
// TEAM_WARPS warps takes a row. A team of several warps, for a long row, is a whole block.
//
// The host defines TEAM_WARPS; SINGLE and NARROW, the results that are wanted; and for `normalise`,
// WIDTH, CENTRED, GAIN and BIAS.
#include <limits.h>

#include "../activations.cuh"
#include "../library/grid.cuh"

constexpr int TEAM = 32 * TEAM_WARPS;  // In threads.

#define EACH_COLUMN(i) _Pragma("unroll 4") for (int i = threadIdx.x; i < columns; i += TEAM)

// Reduces within each warp, and then over the warps of the team. Every thread gets the result.
template <float over_warp(float)>
__device__ __forceinline__ float over_team(float value, float neutral) {
    value = over_warp(value);
    if constexpr (TEAM_WARPS > 1) {
        __shared__ float of_warp[TEAM_WARPS];
        const int lane = threadIdx.x % 32;
        if (lane == 0) of_warp[threadIdx.x / 32] = value;
        __syncthreads();
        value = over_warp(lane < TEAM_WARPS ? of_warp[lane] : neutral);
        __syncthreads();  // The next reduction uses the same words.
    }
    return value;
}

__device__ __forceinline__ float row_sum(float value) { return over_team<warp_sum<float>>(value, 0); }
__device__ __forceinline__ float row_max(float value) { return over_team<warp_max>(value, -INFINITY); }

__device__ inline int own_row() { return blockIdx.x * blockDim.y + threadIdx.y; }

// A result goes out as FP32, as FP16 for the tensor core, or as both.
struct Results {
    float* single;
    half* narrow;

    __device__ void put(int at, float value) const {
        if (SINGLE) single[at] = value;
        if (NARROW) narrow[at] = value;
    }
};

// Row i of each matrix of `height` rows sees only its first `visible` + i columns.
extern "C" __global__ void softmax(const float* x, float* single, half* narrow, int rows, int width, int height,
                                   int visible) {
    const int row = own_row(), start = row * width, columns = min(width, visible + row % height);
    if (row >= rows) return;
    float most = -INFINITY, sum = 0;
    EACH_COLUMN(i) most = fmaxf(most, x[start + i]);
    most = row_max(most);
    EACH_COLUMN(i) sum += __expf(x[start + i] - most);
    const float scale = __fdividef(1, row_sum(sum));
    for (int i = threadIdx.x; i < width; i += TEAM)
        Results{single, narrow}.put(start + i, i < columns ? __expf(x[start + i] - most) * scale : 0.0f);
}

// With the width known, these loops unroll, and up to 24 values for each thread stay in registers.
constexpr int PER_THREAD = (WIDTH + TEAM - 1) / TEAM;
constexpr bool KEEPS = PER_THREAD <= 24;
constexpr int UNROLLED = KEEPS ? 24 : 4;
#define EACH_OF_WIDTH(i) _Pragma("unroll UNROLLED") for (int n = 0, i = threadIdx.x; n < PER_THREAD; n++, i += TEAM) \
    if (WIDTH % TEAM == 0 || i < WIDTH)

// Layer norm: mean 0 and variance 1; then a GAIN and a BIAS for each column, if they are wanted.
// Unless CENTRED it is RMS norm, which takes no mean away.
extern "C" __global__ void normalise(const float* x, float* single, half* narrow, int rows, int, float epsilon,
                                     const float* gain, const float* bias) {
    const int row = own_row(), start = row * WIDTH;
    if (row >= rows) return;
    float kept[24], sum = 0, squares = 0;
    auto value = [&](int n, int i) { return KEEPS ? kept[n] : x[start + i]; };
    if (KEEPS) EACH_OF_WIDTH(i) kept[n] = x[start + i];
    EACH_OF_WIDTH(i) sum += value(n, i);
    const float mean = CENTRED ? row_sum(sum) * (1.0f / WIDTH) : 0;
    // The squares are of distances from the mean: a plain sum of squares would cancel.
    EACH_OF_WIDTH(i) squares += (value(n, i) - mean) * (value(n, i) - mean);
    const float scale = rsqrtf(row_sum(squares) * (1.0f / WIDTH) + epsilon);
    EACH_OF_WIDTH(i) {
        const float normal = (value(n, i) - mean) * scale;
        Results{single, narrow}.put(start + i, fmaf(normal, GAIN ? gain[i] : 1, BIAS ? bias[i] : -0.0f));
    }
}

extern "C" __global__ void unit_length(const float* x, float* single, half* narrow, int rows, int columns) {
    const int row = own_row(), start = row * columns;
    if (row >= rows) return;
    float squares = 0;
    EACH_COLUMN(i) squares += x[start + i] * x[start + i];
    const float scale = rsqrtf(fmaxf(row_sum(squares), 1e-24f));
    EACH_COLUMN(i) Results{single, narrow}.put(start + i, x[start + i] * scale);
}

// The first place of a row's largest value, or INT_MAX if all are NaN. A block takes a row.
extern "C" __global__ void argmax(const float* x, int* y, int columns) {
    __shared__ float of_warp[32];
    __shared__ int best;
    x += blockIdx.x * columns;
    float most = -INFINITY;
#pragma unroll 4
    for (int i = threadIdx.x; i < columns; i += blockDim.x) most = fmaxf(most, x[i]);
    const float of_own_warp = warp_max(most);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = of_own_warp;
    if (threadIdx.x == 0) best = INT_MAX;
    __syncthreads();
    const float largest = warp_max(of_warp[min(threadIdx.x % 32, blockDim.x / 32 - 1)]);
    if (most == largest) {
        int place = INT_MAX;
#pragma unroll 8
        for (int i = threadIdx.x; i < columns; i += blockDim.x) place = min(place, x[i] == largest ? i : INT_MAX);
        atomicMin(&best, place);
    }
    __syncthreads();
    if (threadIdx.x == 0) y[blockIdx.x] = best;
}
