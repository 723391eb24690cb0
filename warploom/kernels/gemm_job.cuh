// A block's share of a matrix product, and the walk through it that all of its warps take.
#pragma once

#include <warploom/tensor.cuh>

#include "activations.cuh"

using In = IN_TYPE;
using InB = B_TYPE;  // Of the same size. Only the array needs to know if bytes differ in sign.
using Sum = SUM_TYPE;
using Addend = ADDEND_TYPE;
using Bias = BIAS_TYPE;
using Out = OUT_TYPE;

// Whole blocks of products in all numerics, so that the tiling does not change the sums.
constexpr int FIRST_K = 32;

struct Shape {
    int m, n, k;
};

// In elements: from row to row as stored, and along the two dimensions of the batch.
struct Strides {
    int pitch, inner, outer;
};

struct Hints {
    wl::Cache a, b, d;
};

struct Plan {
    Shape whole, tile;
    int region_m, region_n;  // A block's share of a matrix of d.
    int second_sums;         // Where the second tile of sums starts: in sections of its own.
    Hints hints;
    int inner_batch;
    Strides a, b, c, d;
    int swizzle;
    float alpha, beta;
};

// It would crowd the registers, so it is kept in shared memory.
struct Job {
    wl::Tile<const In> a, b;
    wl::Tile<const Addend> c;
    wl::Tile<Out> d;
    Shape size, tile;
    int second_sums;
    Hints hints;
    const float *row_scale, *column_scale;
    const Bias* bias;
    int swizzle;
    float alpha, beta;

    __device__ wl::Tile<Sum> sums(int at) const { return {wl::accumulators<Sum>() + at, tile.n}; }
};

// This block's matrix of the batch, from a row and column on.
template <bool transposed, typename T>
__device__ __forceinline__ wl::Tile<T> part(T* data, Strides strides, const Plan& plan, int row, int column) {
    if (BATCHED) {
        const unsigned outer = blockIdx.z / plan.inner_batch;
        data += outer * strides.outer + (blockIdx.z - outer * plan.inner_batch) * strides.inner;
    }
    const wl::Tile matrix(data, strides.pitch);
    return transposed ? matrix.from(column, row) : matrix.from(row, column);
}

// A tile is copied as it is stored. The tensor core turns it.
template <bool transposed>
__device__ __forceinline__ void fetch(wl::Tile<In> to, wl::Tile<const In> matrix, int row, int column, int rows,
                                      int columns, wl::Cache hint) {
    if (transposed) wl::copy_in(to, matrix.from(column, row), columns, rows, hint);
    else wl::copy_in(to, matrix.from(row, column), rows, columns, hint);
}

template <bool transposed, typename As = In>
__device__ __forceinline__ auto stored(wl::Tile<In> copied) {
    const wl::Tile tile((As*)copied.data, copied.pitch);
    if constexpr (transposed) return wl::transposed(tile);
    else return tile;
}

// With one stage the next fetch has to wait for the array, which takes a second barrier.
__device__ __forceinline__ void release_only_stage() {
    if (STAGES == 1) wl::sync_roles();
}

// The first tile's first steps are short, so that the array can start early.
__device__ __forceinline__ int first_depth(const Job& job, int k) { return min(job.tile.k, max(k, FIRST_K)); }

// Walks through a job tile by tile, and through each tile along k.
struct Step {
    const Job& job;
    int row = 0, column = 0, k = 0, stage = 0;

    __device__ bool exists() const { return row < job.size.m; }

    __device__ Shape size() const {
        const int depth = row + column == 0 ? first_depth(job, k) : job.tile.k;
        return {min(job.tile.m, job.size.m - row), min(job.tile.n, job.size.n - column),
                min(depth, job.size.k - k)};
    }

    // Rows in shared memory start at whole words.
    __device__ int room_m() const { return TRANSPOSE_A ? (job.tile.m + 3) & ~3 : job.tile.m; }

    __device__ In* start_of(int stage) const {
        extern __shared__ char shared[];
        return (In*)shared + stage * (room_m() + job.tile.n) * job.tile.k;
    }

    __device__ wl::Tile<In> a() const { return {start_of(stage), TRANSPOSE_A ? room_m() : job.tile.k}; }

    __device__ wl::Tile<In> b() const {
        return {start_of(stage) + room_m() * job.tile.k, TRANSPOSE_B ? job.tile.k : job.tile.n};
    }

    __device__ void advance(Shape size) {
        stage = stage == STAGES - 1 ? 0 : stage + 1;
        if ((k += size.k) < job.size.k) return;
        k = 0;
        if ((column += size.n) < job.size.n) return;
        column = 0;
        row += size.m;
    }
};
