// Improves on attention_naive.cu: one kernel, whose scores never leave the registers.
//
// A warp takes one query and goes through the keys 32 at a time, a lane for each. The softmax is
// *online*: weights are relative to the largest score so far, and when that grows, what has been
// summed is scaled down to match. WIDTH, from the host, is d rounded up to a multiple of 32.
constexpr int WARPS = 8, KEYS = 32, COLUMNS = WIDTH / 32;
// Below every real score, and what a key past the end gets. It is finite, because a tile whose
// scores are all -infinity would else compute infinity - infinity.
constexpr float LOWEST = -0x1p127f;

extern "C" __global__ void attention(const float* q, const float* k, const float* v, float* out, int n, int d) {
    // With one float of padding, the 32 keys of a column lie in 32 banks.
    __shared__ float q_tile[WARPS][WIDTH], k_tile[KEYS][WIDTH + 1], v_tile[KEYS][WIDTH];
    const int lane = threadIdx.x, warp = threadIdx.y, query = blockIdx.x * WARPS + warp;
    auto element = [&](const float* x, int row, int column) {
        return row < n && column < d ? x[row * d + column] : 0;
    };
    for (int i = lane; i < WIDTH; i += 32) q_tile[warp][i] = element(q, query, i) * rsqrtf(d);

    float largest = LOWEST, total = 0, sums[COLUMNS] = {};
    for (int first = 0; first < n; first += KEYS) {
#pragma unroll
        for (int key = warp; key < KEYS; key += WARPS)
#pragma unroll
            for (int i = lane; i < WIDTH; i += 32) {
                k_tile[key][i] = element(k, first + key, i);
                v_tile[key][i] = element(v, first + key, i);
            }
        __syncthreads();

        float score = first + lane < n ? 0 : LOWEST;
#pragma unroll 16
        for (int i = 0; i < WIDTH; i++) score += q_tile[warp][i] * k_tile[lane][i];

        const float previous = largest;
        largest = fmaxf(largest, score);
        for (int other = 1; other < 32; other *= 2)
            largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, other));
        const float shrink = __expf(previous - largest), weight = __expf(score - largest);
        total = total * shrink + weight;

        for (int i = 0; i < COLUMNS; i++) sums[i] *= shrink;
#pragma unroll 8
        for (int key = 0; key < KEYS; key++) {
            const float its_weight = __shfl_sync(~0u, weight, key);
            for (int i = 0; i < COLUMNS; i++) sums[i] += its_weight * v_tile[key][32 * i + lane];
        }
        __syncthreads();
    }

    for (int other = 1; other < 32; other *= 2) total += __shfl_xor_sync(~0u, total, other);
    for (int i = 0; i < COLUMNS; i++)
        if (query < n && 32 * i + lane < d) out[query * d + 32 * i + lane] = sums[i] / total;
}
