// Blocks have 64 threads, and x is 512 zeros.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <mma.h>
#include <warploom/tensor.cuh>

// ---- These are right.

__global__ void same_flag(int* x) { x[0] = 1; }

__global__ void bytes_of_one_word(char* x) { x[threadIdx.x] += threadIdx.x; }

__global__ void early_return(int* x) {
    __shared__ int tile[64];
    if (threadIdx.x >= 40) return;
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    x[threadIdx.x] = tile[39 - threadIdx.x];
}

__global__ void warp_exchange(int* x) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    __syncwarp();
    x[blockIdx.x * 64 + threadIdx.x] = tile[threadIdx.x ^ 1];
}

__global__ void locked(int* x) {
    if (threadIdx.x % 16) return;
    while (atomicCAS(x, 0, 1)) {}
    __threadfence();
    x[1] += 1;
    __threadfence();
    atomicExch(x, 0);
}

__global__ void last_block(int* x) {
    if (threadIdx.x) return;
    x[1 + blockIdx.x] = 5;
    __threadfence();
    if (atomicAdd(x, 1) < gridDim.x - 1) return;
    __threadfence();
    x[9] = x[1] + x[2] + x[3] + x[4];
}

__device__ void through_a_tile(int* x, bool syncs) {
    namespace cg = cooperative_groups;
    __shared__ int sums[64];
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    sums[threadIdx.x] = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>()) + cg::exclusive_scan(tile, 1);
    if (syncs) tile.sync();
    x[blockIdx.x * 64 + threadIdx.x] = sums[63 - threadIdx.x];
}
__global__ void wide_tile(int* x) { through_a_tile(x, true); }

// Thread 0 hands x[1] to another.
__device__ void hand_over(int* x, int to, bool fences) {
    const int n = blockIdx.x * 64 + threadIdx.x;
    if (n == 0) {
        x[1] = 5;
        if (fences) __threadfence_block();
        *(volatile int*)x = 1;
    } else if (n == to) {
        while (!*(volatile int*)x) {}
        x[2] = x[1];
    }
}
__global__ void flag_in_a_block(int* x) { hand_over(x, 32, true); }

__global__ void arrive_and_wait(int* x) {
    __shared__ unsigned long long barrier;
    const unsigned at = __cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(at) : "memory");
    __syncthreads();
    x[threadIdx.x] = 1;
    unsigned long long phase;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(phase) : "r"(at) : "memory");
    for (int open = 0; !open;)
        asm volatile("{.reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                     : "=r"(open) : "r"(at), "l"(phase) : "memory");
    x[64 + threadIdx.x] = x[63 - threadIdx.x];
}

__global__ void unused_garbage(int* x) {
    __shared__ volatile int tile[64];
    if (threadIdx.x < 9) tile[threadIdx.x] = 1;
    int value = tile[threadIdx.x];
    x[threadIdx.x] = threadIdx.x < 9 ? value : 0;
}

__global__ void largest_by_cas(int* x) {
    int seen = *x, guess;
    do {
        guess = seen;
        seen = atomicCAS(x, guess, max(guess, (int)(blockIdx.x * 64 + threadIdx.x)));
    } while (seen != guess);
}

__global__ void padding_moved_about(int* x) {
    __shared__ int tile[64], doubled[64];
    if (threadIdx.x < 9) tile[threadIdx.x] = 1;
    __syncthreads();
    doubled[threadIdx.x] = 2 * tile[63 - threadIdx.x];
    __syncthreads();
    if (threadIdx.x < 9) x[threadIdx.x] = doubled[63 - threadIdx.x];
}

__device__ int from_lane(int lane) {
    __shared__ volatile int tile[64];
    if (threadIdx.x % 32 == 0) tile[threadIdx.x] = 1;
    return __shfl_sync(~0u, tile[threadIdx.x], lane);
}

__global__ void broadcast(int* x) { x[threadIdx.x] = from_lane(0); }

// ---- These are not.

__global__ void blank_broadcast(int* x) {
    const int value = from_lane(1);
    if (threadIdx.x == 0) x[0] = value;
}

__global__ void blank_through_shared(int* x) {
    __shared__ int tile[64], doubled[64];
    if (threadIdx.x < 9) tile[threadIdx.x] = 1;
    __syncthreads();
    doubled[threadIdx.x] = 2 * tile[63 - threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = doubled[63 - threadIdx.x];
}

__global__ void store_against_cas(int* x) {
    if (threadIdx.x == 0) *x = 1;
    if (threadIdx.x == 32) atomicCAS(x, x[1], 2);
}

__global__ void wide_tile_unsynced(int* x) { through_a_tile(x, false); }

__global__ void flag_without_fence(int* x) { hand_over(x, 32, false); }

__global__ void block_fence_between_blocks(int* x) { hand_over(x, 64, true); }

__global__ void lanes_collide(int* x) { x[threadIdx.x / 2] = threadIdx.x + 1; }

__global__ void overwritten_too_soon(int* x) {
    __shared__ int tile[64];
    for (int round = 1; round < 3; ++round) {
        tile[threadIdx.x] = round;
        __syncthreads();
        x[threadIdx.x] += tile[63 - threadIdx.x];
    }
}

__global__ void atomic_against_plain(int* x) {
    atomicAdd(x, 1);
    x[1 + blockIdx.x * 64 + threadIdx.x] = x[0];
}

__global__ void two_barriers(int* x) {
    if (threadIdx.x < 32) {
        __syncthreads();
        x[threadIdx.x] = 1;
    } else {
        x[threadIdx.x] = 2;
        __syncthreads();
    }
}

__global__ void blank_local_array(int* x) {
    int local[8];
    local[x[100]] = 1;
    x[threadIdx.x] = local[threadIdx.x % 8];
}

__global__ void blank_shared_total(int* x) {
    __shared__ int total;
    atomicAdd(&total, 1);
    __syncthreads();
    x[threadIdx.x] = total;
}

__global__ void before_the_start(char* x) { x[64 + threadIdx.x] = x[int(threadIdx.x) - 1]; }

__global__ void past_shared(char* x) {
    __shared__ volatile char tile[63];
    tile[threadIdx.x + x[0]] = 1;
}

__global__ void wild(int* x) { x[1 << 26] = 1; }

__global__ void source_changed(int* x) {
    __shared__ int tile[16];
    if (threadIdx.x) return;
    wl::copy_in(wl::Tile(tile, 16), wl::Tile(x, 16), 1, 16);
    x[3] = 1;
    wl::wait<wl::LOAD>();
}

__global__ void infinite_product(int* x) {
    __shared__ __align__(4) half operands[4];
    if (threadIdx.x) return;
    operands[0] = operands[1] = INFINITY, operands[2] = operands[3] = 0.0f;
    wl::mma(wl::Tile(wl::accumulators<float>(), 2), wl::Tile(operands, 2), wl::Tile(operands + 2, 2), 1, 2, 1, false);
    wl::wait<wl::TENSOR>();
}

// ---- Asynchronous copies and fragments: each is right or wrong by its arguments.

__device__ void pass_on(int* x, int first, bool waits, bool meets) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(tile + threadIdx.x, x + first + threadIdx.x, 4);
    __pipeline_commit();
    __pipeline_wait_prior(!waits);
    if (meets) __syncthreads();
    x[64 * (blockIdx.x + 1) + threadIdx.x] = tile[63 - threadIdx.x];
}
__global__ void copy_awaited(int* x) { pass_on(x, 0, true, true); }
__global__ void copy_read_too_soon(int* x) { pass_on(x, 0, false, true); }
__global__ void copy_without_barrier(int* x) { pass_on(x, 0, true, false); }
__global__ void copy_past_the_end(int* x) { pass_on(x, 449, true, true); }

// Only 12 rows of the tile are set. It is both operands, so 12 x 12 of the product have a value.
__device__ void square_ragged(float* x, int rows, int columns) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile[16][16];
    __shared__ __align__(32) float product[16][16];
    if (threadIdx.x >= 32) return;
    for (int i = threadIdx.x; i < 12 * 16; i += 32) tile[i / 16][i % 16] = 1;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    load_matrix_sync(a, tile[0], 16), load_matrix_sync(b, tile[0], 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(product[0], c, 16, mem_row_major);
    if (threadIdx.x < rows) for (int n = 0; n < columns; n++) x[threadIdx.x * 16 + n] = product[threadIdx.x][n];
}
__global__ void blank_rows_unused(float* x) { square_ragged(x, 12, 12); }
__global__ void blank_rows_stored(float* x) { square_ragged(x, 12, 13); }
