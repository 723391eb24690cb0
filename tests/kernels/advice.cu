// Kernels with one fault each. With `heeded`, a kernel follows the profiler's advice and computes the same.
#include <mma.h>
#include <warploom/tensor.cuh>

constexpr bool heeded = HEEDED;

#define KERNEL(name, ...) __global__ void __VA_ARGS__ name(const float* x, float* out)
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// Each warp adds up 1,024 numbers.
KERNEL(strided_loads) {
    const int lane = threadIdx.x % 32, warp = I / 32;
    float sum = 0;
    for (int n = 0; n < 32; ++n)
        sum += heeded ? x[warp * 1024 + n * 32 + lane] : x[warp * 1024 + lane * 32 + n];
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    out[I] = sum;
}

KERNEL(strided_stores) {
    for (int n = 0; n < 16; ++n) {
        const int at = heeded ? n * gridDim.x * blockDim.x + I : 16 * I + n;
        *(volatile float*)&out[at] = at;
    }
}

// Structures of four numbers, or an array for each of the four.
KERNEL(every_fourth_word) {
    const float* mine = x + (heeded ? I : 4 * I);
    float sum = 0;
#pragma unroll 1
    for (int n = 0; n < 8; ++n, mine += 4096)
        for (int field = 0; field < 4; ++field) sum += ((volatile float*)mine)[heeded ? 1024 * field : field];
    out[I] = sum > 1000;
}

template <int columns> __device__ __forceinline__ void down_columns(const float* x, float* out) {
    __shared__ float tile[32][columns];
    for (int n = threadIdx.x; n < 1024; n += blockDim.x) tile[n / 32][n % 32] = x[n];
    __syncthreads();
    float sum = 0;
    for (int n = 0; n < 32; ++n) sum += ((volatile float*)tile[threadIdx.x % 32])[n];
    out[I] = sum;
}
KERNEL(one_bank) { down_columns<32 + heeded>(x, out); }
KERNEL(four_banks) { down_columns<40 + heeded>(x, out); }

KERNEL(conflicting_stores) {
    __shared__ float tile[256][16 + heeded];
    float sum = x[I];
#pragma unroll 1
    for (int round = 0; round < 4; ++round) {
#pragma unroll 1
        for (int n = 0; n < 16; ++n) tile[threadIdx.x][n] = sum + n;
        __syncthreads();
        sum = tile[round][threadIdx.x % 16];
        __syncthreads();
    }
    out[I] = sum;
}

KERNEL(indexed_by_data) {
    __shared__ float columns[16][256];
    float local[16];
    const auto count = [&](int bin) -> float& { return heeded ? columns[bin][threadIdx.x] : local[bin]; };
    for (int bin = 0; bin < 16; ++bin) count(bin) = 0;
    for (int n = 0; n < 16; ++n) count((n + int(x[n * 1024 + I])) % 16u) += 1;
    out[I] = count(3);
}

KERNEL(indexed_by_a_loop) {
    float sums[8] = {};
#pragma unroll 1
    for (int n = 0; n < 8; ++n) {
        const float value = x[n * 1024 + I];
#pragma unroll heeded ? 8 : 1
        for (int each = 0; each < 8; ++each) sums[each] += value * each;
    }
    out[I] = sums[0] * sums[1] + sums[2] * sums[3] + sums[4] * sums[5] + sums[6] * sums[7];
}

// Chains of comparisons in place of this array would take twice as long.
KERNEL(cheap_array) {
    float counts[4] = {};
    for (int n = 0; n < 64; ++n) counts[(n + int(x[n])) % 4u] += 1;
    out[I] = counts[0] * counts[1] + counts[2] * counts[3];
}

template <int size> __device__ __forceinline__ void many_sums(const float* x, float* out) {
    float sums[size] = {};
#pragma unroll 1
    for (int n = 0; n < 8; ++n) {
        const float value = x[n * 32 + threadIdx.x % 32];
#pragma unroll
        for (int each = 0; each < size; ++each) sums[each] += value * each;
    }
    float total = 0;
#pragma unroll
    for (int each = 0; each < size; ++each) total += sums[each];
    out[I] = total;
}
KERNEL(a_few_spills, __launch_bounds__(heeded ? 256 : 1024)) { many_sums<72>(x, out); }
KERNEL(many_spills, __launch_bounds__(heeded ? 256 : 1024)) { many_sums<112>(x, out); }

KERNEL(much_shared_memory) {
    __shared__ int steps[8];
    __shared__ float history[heeded ? 2048 : 20000];
    float value = steps[threadIdx.x % 8] = 0;
    for (int step = 0; step < 64; ++step) history[32 * step + threadIdx.x] = value = value * value / 2 + x[I] / 32;
    out[I] = history[32 * (int(value) + steps[0]) + threadIdx.x];
}

KERNEL(small_grid) {
#pragma unroll 1
    for (int n = I; n < 8192; n += gridDim.x * blockDim.x) out[n] = 2 * x[n];
}

// The same 64 x 64 x 64 product, in tiles of 8 or of 16.
KERNEL(small_tiles) {
    constexpr int size = heeded ? 16 : 8;
    __shared__ half a[64][64];
    const wl::Tile operand(&a[0][0], 64);
    const wl::Tile sums(wl::accumulators<float>(), 64);
    wl::copy_in(operand, wl::Tile((const half*)x, 64), 64, 64);
    wl::wait<wl::LOAD>();
    for (int k = 0; k < 64; k += size)
        for (int n = 0; n < 64; n += size)
            wl::mma(sums.from(0, n), operand.from(0, k), operand.from(k, n), 64, size, size, k > 0);
    wl::wait<wl::TENSOR>();
    wl::copy_out(wl::Tile(out, 64), sums, 64, 64);
}

KERNEL(split) { out[I % 2 * 8192 + I / 2] = x[I]; }
KERNEL(products) { out[I] = heeded ? x[2 * I] * x[2 * I + 1] : x[I] * x[8192 + I]; }

KERNEL(decay) {
    for (int step = 0; step < (heeded ? 20 : 1); ++step) out[I] = (out[I] + x[I]) / 2;
}

KERNEL(unpadded_fragments) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile[32][64 + 8 * heeded];
    for (int n = threadIdx.x; n < 32 * 64; n += blockDim.x) tile[n / 64][n % 64] = x[n];
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
#pragma unroll 1
    for (int n = 0; n < 32; ++n) {
        load_matrix_sync(a, &tile[0][n % 4 * 16], sizeof tile[0] / 2), load_matrix_sync(b, &tile[16][n % 4 * 16], sizeof tile[0] / 2);
        mma_sync(c, a, b, c);
    }
    store_matrix_sync(out + I / 32 * 256, c, 16, mem_row_major);
}
