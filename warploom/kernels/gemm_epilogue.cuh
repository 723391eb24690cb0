// What the lanes do to a finished tile of sums: scale, add, activate, round and store it.
//
// A warp takes a patch of 32 columns at a time, a column for each lane, so that its stores
// coalesce. For a transposed result it first turns the patch in shared memory.
#pragma once

#include "gemm_job.cuh"

constexpr int PATCH_ROWS = TRANSPOSE_D ? 32 : ROWS_AT_ONCE;

struct Finished {
    int row, column, rows, columns;  // Within the job.
    int sums;

    __device__ int across() const { return (columns + 31) / 32; }
    __device__ int patches() const { return (rows + PATCH_ROWS - 1) / PATCH_ROWS * across(); }
};

// An element of a tile's first column. With the pitch in bytes, its address is one multiply-add.
template <typename T>
__device__ __forceinline__ T& in_row(wl::Tile<T> column, int row) {
    int pitch = column.pitch * sizeof(T);
    asm("" : "+r"(pitch));  // Or clang would take the size out again.
    return *(T*)((char*)column.data + row * pitch);
}

// The results in a column, from row `top` on. A row past the tile's end repeats its last.
template <typename Put>
__device__ __forceinline__ void evaluate(const Job& job, const Finished& tile, int top, int column, Put put) {
    const float scale = COLUMN_SCALE ? job.alpha * job.column_scale[tile.column + column] : job.alpha;
    const float bias = BIAS ? (float)job.bias[tile.column + column] : -0.0f, beta = job.beta;
    const wl::Tile sums = job.sums(tile.sums).from(0, column);
    Out results[ROWS_AT_ONCE];
    Addend addends[ROWS_AT_ONCE] = {};
    auto row = [&](int i) { return min(top + i, tile.rows - 1); };
#pragma unroll
    for (int i = 0; i < ROWS_AT_ONCE; i++)
        if (ADDEND) addends[i] = in_row(job.c.from(tile.row, tile.column + column), row(i));
#pragma unroll
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
        if constexpr (__is_same(Out, int)) {
            results[i] = (unsigned)in_row(sums, row(i)) + (unsigned)addends[i];
        } else {
            float x = fmaf(in_row(sums, row(i)), ROW_SCALE ? scale * job.row_scale[tile.row + row(i)] : scale, bias);
            if (ADDEND) x = fmaf(beta, (float)addends[i], x);
            results[i] = rounded<Out>(activation::ACTIVATION(x));
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS_AT_ONCE; i++) put(row(i), results[i]);
}

// The patch is written by rows and read by columns. Unswizzled, a column lies in one bank. With
// each row's words permuted by the low bits of its number, it is spread over `swizzle` banks.
__device__ __forceinline__ void store_turned(const Job& job, const Finished& tile, int top, int left, int lane) {
    struct __align__(4) Word {
        Out value;
    };
    Word* const patch = (Word*)Step{job}.start_of(STAGES) + (threadIdx.x / 32 - 2) * 32 * 32;
    const int mask = job.swizzle - 1, rows = min(32, tile.rows - top), columns = min(32, tile.columns - left);
    auto at = [&](int row, int column) -> Out& { return patch[32 * row + (column ^ (row & mask))].value; };
    if (lane < columns)
        for (int first = 0; first < rows; first += ROWS_AT_ONCE)
            evaluate(job, tile, top + first, left + lane, [&](int row, Out x) { at(row - top, lane) = x; });
    __syncwarp();
    const wl::Tile d = job.d.from(tile.column + left, tile.row + top + lane);
    if (lane < rows)
#pragma unroll 4
        for (int column = 0; column < columns; column++) d(column, 0) = at(lane, column);
    __syncwarp();
}

__device__ __forceinline__ void store_patch(const Job& job, const Finished& tile, unsigned patch) {
    const int lane = threadIdx.x % 32, band = patch / tile.across();
    const int top = band * PATCH_ROWS, left = (patch - band * tile.across()) * 32;
    if (TRANSPOSE_D) return store_turned(job, tile, top, left, lane);
    if (left + lane >= tile.columns) return;
    const wl::Tile d = job.d.from(tile.row, tile.column + left + lane);
    evaluate(job, tile, top, left + lane, [&](int row, Out x) { in_row(d, row) = x; });
}

// A finished tile is handed over at the next barrier, for which the array must run empty. If tiles
// take several steps, it is one barrier later, when the array is at work on the next tile.
__device__ __forceinline__ bool hands_over_late(const Job& job) { return STAGES > 2 && job.size.k > job.tile.k; }

// The array must not wait for these warps at a barrier, so they spread their work on a tile over
// the steps of the next.
__device__ __forceinline__ void finish(const Job& job) {
    const int warps = blockDim.x / 32 - 2;
    int steps = 0;
    for (int k = 0; k < job.size.k; k += first_depth(job, k)) steps++;
    Finished tile = {0, -job.tile.n, 0, 0, job.second_sums};
    for (bool is_last = false;;) {
        const int patches = tile.patches(), late = !is_last && hands_over_late(job);
        int patch = threadIdx.x / 32 - 2;
#pragma unroll 1
        for (int step = 1; step <= steps; step++) {
            wl::sync_roles();
#pragma unroll 1
            for (; patch * (steps - late) < (step - late) * patches; patch += warps) store_patch(job, tile, patch);
            release_only_stage();
        }
        if (is_last) return;
        if ((tile.column += job.tile.n) >= job.size.n) tile.column = 0, tile.row += job.tile.m;
        tile.rows = min(job.tile.m, job.size.m - tile.row), tile.columns = min(job.tile.n, job.size.n - tile.column);
        tile.sums = job.second_sums - tile.sums;
        is_last = tile.row + tile.rows == job.size.m && tile.column + tile.columns == job.size.n;
        steps = is_last ? 1 : (job.size.k + job.tile.k - 1u) / job.tile.k;
    }
}
