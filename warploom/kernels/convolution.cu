// A convolution as an implicit GEMM: its matrix of patches exists only in shared memory, a tile at a time.
//
// The image has its channels last. Row m of that matrix belongs to a pixel of the result, and holds
// the channels under each tap of the filter. For one tap, the pixels of one row of the result read
// the image at equal distances, which makes them one copy for the load engine. Padding is copied
// from `zeros`.
//
// The first warp hands out all commands, and fetches one step ahead of the array. The other warps
// scale, add, activate and store each finished tile, while the array fills the next.
#include <warploom/tensor.cuh>

#include "activations.cuh"

using In = IN_TYPE;

// Along one axis of the image. `pitch` is in elements.
struct Axis {
    int size, results, taps, stride, padding, dilation, pitch;
};

struct Plan {
    Axis z, y, x;
    int image_pitch, group_pitch, channels;
    int groups, m, n, k;  // Of each group's product.
    int tile_m, tile_n, tile_k;
    int second_sums;  // Where the second tile of sums starts: in sections of its own.
    int addend_pitch;
};

__device__ unsigned zeros[MOST_TILE_K * sizeof(In) / 4];

// The blocks take the tiles in turn, so that they work on neighbours and share lines in the L2.
struct Place {
    int group, top, left, rows, columns;

    __device__ Place(const Plan& plan, unsigned tile) {
        const unsigned across = (plan.n + plan.tile_n - 1u) / plan.tile_n, band = tile / across;
        left = (tile - band * across) * plan.tile_n, group = band % plan.groups, top = band / plan.groups * plan.tile_m;
        rows = min(plan.tile_m, plan.m - top), columns = min(plan.tile_n, plan.n - left);
    }

    __device__ bool exists() const { return rows > 0; }
};

// Takes the lowest digit off a number.
__device__ __forceinline__ int digit(unsigned& number, unsigned base) {
    const unsigned whole = number;
    number /= base;
    return whole - number * base;
}

// How many pixels of a row of the result have a tap before `limit`, if the first has it at `start`.
__device__ __forceinline__ int before(int limit, int start, int stride) {
    return unsigned(max(limit - start, 0) + stride - 1) / stride;
}

// Columns k to k + depth of a tile's patches. Each lane takes a row of the result.
__device__ __forceinline__ void fetch_patches(const Plan& plan, const Place& tile, const In* image, int k, int depth, In* to) {
    const int width = plan.x.results;
#pragma unroll 1
    for (int row = unsigned(tile.top) / width + threadIdx.x; row * width < tile.top + tile.rows; row += warpSize) {
        const int skipped = tile.top - row * width, first = max(skipped, 0), end = min(skipped + tile.rows, width);
        unsigned rest = row;
        const int top = digit(rest, plan.y.results) * plan.y.stride - plan.y.padding;
        const int front = digit(rest, plan.z.results) * plan.z.stride - plan.z.padding;
        const In* const own = image + rest * plan.image_pitch + tile.group * plan.group_pitch;
#pragma unroll 1
        for (int done = 0; done < depth;) {
            unsigned tap = k + done;
            const int channel = digit(tap, plan.channels), length = min(plan.channels - channel, depth - done);
            const int x = digit(tap, plan.x.taps) * plan.x.dilation - plan.x.padding;
            const int y = digit(tap, plan.y.taps) * plan.y.dilation + top, z = tap * plan.z.dilation + front;
            const bool inside = unsigned(y) < plan.y.size && unsigned(z) < plan.z.size;
            const int from = inside ? min(max(before(0, x, plan.x.stride), first), end) : end;
            const int until = min(max(before(plan.x.size, x, plan.x.stride), from), end);

            const wl::Tile patches(to + done - skipped * plan.tile_k, plan.tile_k);
            const wl::Tile pixels(own + z * plan.z.pitch + y * plan.y.pitch + x * plan.x.pitch + channel,
                                  plan.x.stride * plan.x.pitch);
            const wl::Tile padding((const In*)zeros, 0);
            if (from > first) wl::copy_in(patches.from(first, 0), padding, from - first, length);
            if (until > from) wl::copy_in(patches.from(from, 0), pixels.from(from, 0), until - from, length);
            if (end > until) wl::copy_in(patches.from(until, 0), padding, end - until, length);
            done += length;
        }
    }
}

__device__ __forceinline__ void drive(const Plan& plan, const In* image, const In* weights) {
    extern __shared__ char shared[];
    const int patches_room = plan.tile_m * plan.tile_k, stage_room = patches_room + plan.tile_k * plan.tile_n;
    int stage = 0, buffer = 0;
    for (unsigned number = blockIdx.x;; number += gridDim.x) {
        const Place tile(plan, number);
        if (!tile.exists()) break;
#pragma unroll 1
        for (int k = 0; k < plan.k; k += plan.tile_k) {
            const int depth = min(plan.tile_k, plan.k - k);
            const wl::Tile a((In*)shared + stage, plan.tile_k), b(a.data + patches_room, plan.tile_n);
            if (threadIdx.x == 0)
                wl::copy_in(b, wl::Tile(weights, plan.n).from(tile.group * plan.k + k, tile.left), depth, tile.columns);
            fetch_patches(plan, tile, image, k, depth, a.data);
            __syncwarp();
            wl::wait<wl::LOAD>();

            const bool hands_over = k == 0 && number != blockIdx.x;
            if (hands_over) wl::sync_roles();  // The tile before the last has left this buffer.
            const wl::Tile sums(wl::accumulators() + buffer, plan.tile_n);
            if (threadIdx.x == 0) wl::mma(sums, a, b, tile.rows, tile.columns, depth, k > 0);
            __syncwarp();
            wl::wait<wl::TENSOR, 1>();         // The other stage is free.
            if (hands_over) wl::sync_roles();  // The last tile is complete.
            stage = stage_room - stage;
        }
        buffer = plan.second_sums - buffer;
    }
    wl::sync_roles();
    wl::wait<wl::TENSOR>();
    wl::sync_roles();
}

// Neighbouring columns, which a thread moves in one access.
template <typename T>
struct alignas(WIDE * sizeof(T)) Pack {
    T of[WIDE];
};

struct Epilogue {
    const float *offset, *scale, *bias;
    const float* addend;
    float* single;
    half* narrow;
};

__device__ __forceinline__ void finish(const Plan& plan, const Epilogue& with) {
    unsigned first_row = threadIdx.x - warpSize;
    const int across = plan.tile_n / WIDE, column = digit(first_row, across) * WIDE;
    const int down = (blockDim.x - warpSize) / across, pitch = plan.groups * plan.n;
    int buffer = 0;
    for (unsigned number = blockIdx.x;; number += gridDim.x) {
        const Place tile(plan, number);
        if (!tile.exists()) break;
        const int filter = tile.group * plan.n + tile.left + column;
        const int rows = column < tile.columns && first_row < down ? tile.rows : 0;
        float scale[WIDE], bias[WIDE];
        for (int i = 0; i < WIDE; i++) {
            const int own = min(filter + i, pitch - 1);
            scale[i] = SCALE ? with.scale[own] : 1, bias[i] = BIAS ? with.bias[own] : -0.0f;
            if (OFFSET) bias[i] = fmaf(with.offset[own], scale[i], bias[i]);
        }
        wl::sync_roles();
        wl::sync_roles();
#pragma unroll 1
        for (int row = first_row; row < rows; row += down) {
            Pack<float> x = *(Pack<float>*)(wl::accumulators() + buffer + row * plan.tile_n + column), addend;
            Pack<half> narrow;
            if (ADDEND) addend = *(const Pack<float>*)(with.addend + (tile.top + row) * plan.addend_pitch + filter);
            for (int i = 0; i < WIDE; i++) {
                const float sum = fmaf(x.of[i], scale[i], bias[i]);
                narrow.of[i] = x.of[i] = activation::ACTIVATION(ADDEND ? sum + addend.of[i] : sum);
            }
            const int at = (tile.top + row) * pitch + filter;
            if (SINGLE) *(Pack<float>*)(with.single + at) = x;
            if (NARROW) *(Pack<half>*)(with.narrow + at) = narrow;
        }
        buffer = plan.second_sums - buffer;
    }
}

// result = ACTIVATION((sums + offset) * scale + bias + addend), as FP32, as FP16 or as both.
extern "C" __global__ void convolution(const In* image, const In* weights, const float* offset, const float* scale,
                                       const float* bias, const float* addend, float* single, half* narrow, Plan plan) {
    if (threadIdx.x < warpSize) drive(plan, image, weights);
    else finish(plan, {offset, scale, bias, addend, single, narrow});
}
