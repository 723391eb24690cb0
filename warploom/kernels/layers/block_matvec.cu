// y = ACTIVATION(factor * x @ w^T + bias + c), for a few rows of x and quantised weights.
//
// The array takes 16 weights a cycle whatever their size, so smaller weights only pay on the lanes,
// with __dp4a. For that, each block first turns its row of x into integers of 16 bits, a high and a
// low byte, with a scale for each span. Then each warp goes along 32 rows of w at a time.
//
// Instructions are what limits it, so TEAM neighbouring lanes share TEAM rows: each takes another
// tile, and uses what it loads of x for all of those rows.
#include "../activations.cuh"
#include "../library/grid.cuh"
#include "weight_tiles.cuh"

constexpr bool NIBBLES = BITS == 4;
constexpr float LARGEST = NIBBLES ? 30000 : 127 * 256;  // It leaves room for what `encode` subtracts.

// 32 values of x.
struct __align__(16) Encoded {
    int high[8], low[8];
    struct __align__(16) Span {
        float scale;
        int offset;  // What takes the zero of four bits out of the sum.
        float sum;   // What a minimum is multiplied by.
    } spans[SPANS];
};

template <typename T, int count, int alignment>
struct alignas(alignment) Several {
    T values[count];
};

// Over the neighbouring lanes that share a span.
template <typename T, typename Join>
__device__ __forceinline__ T over_span(T value, Join join) {
#pragma unroll
    for (int other = 1; other < SPAN / 8; other *= 2) value = join(value, __shfl_xor_sync(ALL_LANES, value, other));
    return value;
}

// Four of the eight bytes. The compiler would make shifts and masks of __byte_perm.
__device__ __forceinline__ unsigned picked(unsigned low, unsigned high, unsigned digits) {
    unsigned bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(digits));
    return bytes;
}

// A lane takes eight values, which meet one word of four-bit integers. A byte of that word is
// 16 h + l, and h a + l b = (16 h + l) a / 16 + l (b - a / 16). So if b gives way to b - a / 16 here,
// the weights need only one mask to be taken apart.
__device__ __forceinline__ void encode(Encoded& out, int eighth, const Several<float, 8, ALIGNMENT> x) {
    // Added to a float, it leaves the nearest integer, plus 128, in the low 16 bits. They are then a
    // signed high byte, and a signed low byte with its top bit flipped.
    constexpr float ROUNDER = 0x1.8p23f + 128;
    const auto add = [](auto a, auto b) { return a + b; };
    int largest = 0;  // As integers, the sizes of floats keep their order, and NaN wins.
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) largest = max(largest, __float_as_int(fabsf(x.values[i]))), sum += x.values[i];
    const float size = __int_as_float(over_span(largest, [](int a, int b) { return max(a, b); }));
    const float steps = __fdividef(LARGEST, fmaxf(size, 1e-30f));
    unsigned whole[8], offset = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const float a = fmaf(x.values[i + 4], steps, ROUNDER);
        const float b = fmaf(x.values[i], steps, NIBBLES ? (ROUNDER - a) / 16 : -0.0f) + ROUNDER;
        whole[i] = __float_as_uint(b), whole[i + 4] = __float_as_uint(a);
        offset += ((8 - ZERO) * 16 - ZERO) * (whole[i + 4] - __float_as_uint(ROUNDER));
        offset -= 16 * ZERO * (whole[i] - __float_as_uint(ROUNDER));
    }
#pragma unroll
    for (int n = 0; n < 2; n++) {
        const auto pair = [&](int i) { return picked(whole[4 * n + i], whole[4 * n + i + 1], 0x5140); };
        out.high[2 * eighth + n] = picked(pair(0), pair(2), 0x7632);
        out.low[2 * eighth + n] = picked(pair(0), pair(2), 0x5410) ^ 0x80808080;
    }
    Encoded::Span& span = out.spans[8 * eighth / SPAN];
    span.scale = size * (1 / LARGEST / (NIBBLES ? 16 : 1));
    if (NIBBLES) span.offset = over_span(offset, add);
    if (MINIMA) span.sum = over_span(sum, add);
}

// One instruction. For a power of two, the compiler would make a shift and a sum.
__device__ __forceinline__ int multiply_add(int a, int b, int c) {
    int sum;
    asm("mad %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
    return sum;
}

// The integers of one span of a row of weights times those of x.
__device__ __forceinline__ int product(const int (&w)[WORDS], const Encoded& x, int span) {
    int high = 0, low = 0;  // Neither sum waits for the other.
    const auto add = [&](int mask, int stride, int first) {
#pragma unroll
        for (int n = span * WORDS / SPANS; n < (span + 1) * WORDS / SPANS; n++) {
            high = __dp4a(w[n] & mask, x.high[n * stride + first], high);
            low = __dp4a(w[n] & mask, x.low[n * stride + first], low);
        }
    };
    if (NIBBLES) {
        add(0x0f0f0f0f, 2, 0);
        high *= 16, low = multiply_add(low, 16, x.spans[span].offset);
    }
    add(~0, 1 + NIBBLES, NIBBLES);
    return multiply_add(high, 256, low);
}

// Adds the share of this lane's tile to the sums of its rows.
__device__ __forceinline__ void accumulate(float (&sums)[TEAM], const Tiles& tiles, unsigned lane, const Encoded x) {
    using Factors = Several<Scale, TEAM, (TEAM < 4 ? TEAM : 4) * sizeof(Scale)>;
    int w[TEAM][WORDS];
    Factors factors[1 + MINIMA][SPANS];
#pragma unroll
    for (int row = 0; row < TEAM; row++)
#pragma unroll
        for (int n = 0; n < WORDS; n += 4) {
            const int4 quad = tiles.quads[row][n / 4][lane];
            w[row][n] = quad.x, w[row][n + 1] = quad.y, w[row][n + 2] = quad.z, w[row][n + 3] = quad.w;
        }
#pragma unroll
    for (int span = 0; span < SPANS; span++) {
#pragma unroll
        for (int kind = 0; kind <= MINIMA; kind++) factors[kind][span] = *(const Factors*)tiles.factors[kind][span][lane];
#pragma unroll
        for (int row = 0; row < TEAM; row++) {
            sums[row] += (float)factors[0][span].values[row] * x.spans[span].scale * product(w[row], x, span);
            if (MINIMA) sums[row] += (float)factors[MINIMA][span].values[row] * x.spans[span].sum;
        }
    }
}

// The grid is cores x rows of x. A row of w has `across` tiles, which TEAM divides.
extern "C" __global__ void block_matvec(const float* x, const Tiles* w, OUT_TYPE* y, const BIAS_TYPE* bias,
                                        const ADDEND_TYPE* c, int rows, int across, float factor) {
    extern __shared__ Encoded encoded[];
    const unsigned lane = threadIdx.x;
    const auto* eighths = (const Several<float, 8, ALIGNMENT>*)x + blockIdx.y * 4 * across;
#pragma unroll 1
    for (int first = 8 * threadIdx.y; first < across; first += 8 * blockDim.y) {
        const int n = min(first + (int)lane / 4, across - 1);
        encode(encoded[n], lane % 4, eighths[4 * n + lane % 4]);
    }
    __syncthreads();

#pragma unroll 1
    for (int band = blockIdx.x + gridDim.x * threadIdx.y; 32 * band < rows; band += gridDim.x * blockDim.y) {
        const int row = min(32 * band + (int)lane, rows - 1), at = blockIdx.y * rows + row;
        const float added = (BIAS ? (float)bias[row] : 0) + (ADDEND ? (float)c[at] : 0);
        const Tiles* tiles = w + band * (across / (unsigned)TEAM);
        const Encoded* part = encoded + lane % TEAM;
        float sums[TEAM] = {};
        int left = across;
#pragma unroll 1
        do accumulate(sums, *tiles, lane, *part);
        while (tiles++, part += TEAM, left -= TEAM);
#pragma unroll
        for (int n = 1; n < TEAM; n++) sums[0] += __shfl_xor_sync(ALL_LANES, sums[n], n);
        if (32 * band + lane < rows) y[at] = activation::ACTIVATION(fmaf(sums[0], factor, added));
    }
}
