// out = softmax(scale * q @ k^T) @ v, fused: the n x n scores never reach global memory.
//
// A block takes a tile of queries and goes through the keys a tile at a time. The tensor core makes
// the tile's scores, the lanes turn them into weights, and the tensor core adds the weighted values
// to the output. The softmax is *online*: weights are taken relative to the largest score so far,
// and when that grows, what has been summed already is scaled down to match.
//
// One thread of the first warp gives all the commands, and the other warps do the softmax. They
// take turns, with a barrier at each change. Two blocks share a core and keep both parts busy.
#include <warploom/tensor.cuh>

using Out = OUT_TYPE;

// KEYS, the keys in a tile, comes from the host. A few neighbouring threads share each query.
constexpr int KEYS_PER_THREAD = 16;
constexpr int TEAM = KEYS / KEYS_PER_THREAD;

// Weights go up to 2^12, not 1, so that FP16 keeps the small ones. The factor cancels in the end.
constexpr float HEADROOM = 12;
// Finite, because a tile whose scores are all -infinity would else compute infinity - infinity.
constexpr float BELOW_ALL_SCORES = -0x1p127f;
constexpr float LOG2_E = 1.44269504f;

struct __align__(16) Half8 {
    half2 pairs[4];
};

// Which key a thread's i-th score belongs to: the team takes turns, 8 keys at a time.
__device__ __forceinline__ int key_of(int member, int i) { return (i / 8 * TEAM + member) * 8 + i % 8; }

// Addresses have 32 bits. The compiler cannot tell that these are addresses, and would compare 64.
__device__ __forceinline__ bool is_below(const void* a, const void* b) { return unsigned(size_t(a)) < unsigned(size_t(b)); }

// A thread's share of a row: the team takes turns, 4 sums at a time.
__device__ __forceinline__ void scale_sums(float4* x, const float4* end, float factor) {
    for (; is_below(x, end); x += TEAM) *x = {x->x * factor, x->y * factor, x->z * factor, x->w * factor};
}

__device__ __forceinline__ void narrow_sums(half2* y, const float4* x, const float4* end, float factor) {
    for (; is_below(x, end); x += TEAM, y += 2 * TEAM) {
        const float4 sums = *x;
        y[0] = __floats2half2_rn(sums.x * factor, sums.y * factor);
        y[1] = __floats2half2_rn(sums.z * factor, sums.w * factor);
    }
}

// What a block works on. Its tiles of q, k and v have `width` columns: d, up to a multiple of 8.
struct Work {
    int top, rows;  // Its queries, numbered like the keys: the last of all is the last key's.
    int end;        // Its keys are those before this one.
    int width;
    wl::Tile<float> scores, sums;
    wl::Tile<half> weights;

    __device__ wl::Tile<half> queries() const { return {&weights(rows, 0), width}; }

    // An FP16 result takes the place of the queries.
    __device__ wl::Tile<Out> results() const { return {sizeof(Out) == 2 ? (Out*)queries().data : (Out*)sums.data, width}; }
};

// In elements: from row to row, and along the two dimensions of the batch.
struct Strides {
    int pitch, inner, outer;
};

struct Plan {
    int queries, keys, d, width, causal, inner_batch;
    Strides q, k, v, out;
    float scale;
};

// What the commands need of global memory.
struct Remote {
    wl::Tile<const half> k, v;
    wl::Tile<Out> out;
    int d;
};

// This block's matrix of the batch.
template <typename T>
__device__ __forceinline__ wl::Tile<T> matrix(T* data, Strides strides, const Plan& plan) {
    const unsigned outer = blockIdx.x / plan.inner_batch, inner = blockIdx.x - outer * plan.inner_batch;
    return {data + outer * strides.outer + inner * strides.inner, strides.pitch};
}

__device__ __forceinline__ void give_commands(const Work& w, wl::Tile<const half> q, const Remote& remote) {
    const auto& [k, v, out, d] = remote;
    const auto q_tile = w.queries(), k_tile = q_tile.from(w.rows, 0), v_tile = k_tile.from(KEYS, 0);
    wl::copy_in(q_tile, q, w.rows, d);
    wl::copy_in(k_tile, k, min(KEYS, w.end), d);
    wl::wait<wl::LOAD>();

#pragma unroll 1
    for (int first = 0; first < w.end; first += KEYS) {
        const int keys = min(KEYS, w.end - first);
        wl::mma(w.scores, q_tile, wl::transposed(k_tile), w.rows, keys, d, false);
        wl::wait<wl::TENSOR>();
        wl::sync_roles();
        // These arrive while the lanes work.
        wl::copy_in(v_tile, v.from(first, 0), keys, d);
        wl::copy_in(k_tile, k.from(first + keys, 0), min(KEYS, w.end - first - keys), d);
        wl::wait<wl::LOAD>();
        wl::sync_roles();
        wl::mma(w.sums, w.weights, v_tile, w.rows, d, keys, first > 0);
    }

    wl::wait<wl::TENSOR>();
    wl::sync_roles();  // The lanes divide by the sum of the weights.
    wl::sync_roles();
    wl::copy_out(out, w.results(), w.rows, d);
}

// Returns the logarithm of the row's sum of exp(score).
__device__ __forceinline__ float softmax(const Work& w, int row, int member, float scale, bool causal) {
    const int visible = causal ? w.top + row + 1 : w.end, visible_to_all = causal ? w.top + 1 : w.end;
    float4 *const sums = (float4*)&w.sums(row, 4 * member), *const end = (float4*)&w.sums(row + 1, 0);
    float largest = BELOW_ALL_SCORES, total = 0;
    for (int first = 0; first < w.end; first += KEYS) {
        wl::sync_roles();
        float s[KEYS_PER_THREAD];
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i += 4) {
            const float4 x = *(float4*)&w.scores(row, key_of(member, i));
            s[i] = x.x, s[i + 1] = x.y, s[i + 2] = x.z, s[i + 3] = x.w;
        }
        if (first + KEYS > visible_to_all) {
            // A mask without branches: the bound is +infinity for a visible key, else -infinity.
            const float room = visible - first - key_of(member, 0) - 0.5f;
#pragma unroll
            for (int i = 0; i < KEYS_PER_THREAD; i++) s[i] = fminf(s[i], (room - key_of(0, i)) * INFINITY);
        }

        const float previous = largest;
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i++) largest = fmaxf(largest, s[i]);
#pragma unroll
        for (int other = 1; other < TEAM; other *= 2)
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, other));
        const float shrink = exp2f((previous - largest) * scale);

        total *= shrink;
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i++) {
            s[i] = exp2f(fmaf(s[i] - largest, scale, HEADROOM));
            total += s[i];
        }
#pragma unroll
        for (int i = 0; i < KEYS_PER_THREAD; i += 8) {
            Half8 packed;
#pragma unroll
            for (int j = 0; j < 4; j++) packed.pairs[j] = __floats2half2_rn(s[i + 2 * j], s[i + 2 * j + 1]);
            *(Half8*)&w.weights(row, key_of(member, i)) = packed;
        }
        if (first > 0 && shrink != 1) scale_sums(sums, end, shrink);
        wl::sync_roles();
    }

#pragma unroll
    for (int other = 1; other < TEAM; other *= 2) total += __shfl_xor_sync(~0u, total, other);
    wl::sync_roles();
    if (sizeof(Out) == 2) narrow_sums((half2*)&w.results()(row, 4 * member), sums, end, __fdividef(1, total));
    else scale_sums(sums, end, __fdividef(1, total));
    wl::sync_roles();
    return (largest * scale + (__log2f(total) - HEADROOM)) * (1 / LOG2_E);
}

// The grid is heads x tiles of queries. Unless it is null, `lse` gets what the backward pass needs.
extern "C" __global__ void attention(const half* q, const half* k, const half* v, Out* out, float* lse, Plan plan) {
    const int n = plan.queries, width = plan.width, earlier = plan.keys - n;
    extern __shared__ Half8 shared[];
    const int tile_rows = (blockDim.x - warpSize) / TEAM;
    const int top = (gridDim.y - 1 - blockIdx.y) * tile_rows;  // Under a mask, longest work first.
    const int rows = min(tile_rows, n - top);
    const wl::Tile scores(wl::accumulators(), KEYS), sums(&scores(tile_rows, 0), width);
    const Work work = {earlier + top, rows, plan.causal ? earlier + top + rows : plan.keys, width, scores, sums,
                       {(half*)shared, KEYS}};

    const unsigned thread = threadIdx.x - warpSize;
    if (threadIdx.x == 0) {
        const Remote remote = {matrix(k, plan.k, plan), matrix(v, plan.v, plan),
                               matrix(out, plan.out, plan).from(top, 0), plan.d};
        give_commands(work, matrix(q, plan.q, plan).from(top, 0), remote);
    } else if (thread < rows * TEAM) {
        const int row = thread / TEAM, member = thread % TEAM;
        const int place = lse && member == 0 ? blockIdx.x * n + top + row : -1;
        const float log_sum = softmax(work, row, member, LOG2_E * plan.scale, plan.causal);
        if (place >= 0) lse[place] = log_sum;
    }
}
