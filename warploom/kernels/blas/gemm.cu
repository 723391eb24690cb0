// c = alpha * a @ b + beta * c on the lanes, for any strides: IN times IN, summed as SUM, into OUT.
// A block computes a tile of 64 x 64, and each of its 256 threads 4 x 4 of that.
#include <cuda_bf16.h>

#include "factor.cuh"

constexpr int TILE = 64, OWN = 4, THREADS = TILE * TILE / (OWN * OWN), DEPTH = 64 / sizeof(SUM);

struct Strides {
    int batch, row, column;
};

struct Plan {
    int batch, m, n, k;
    Strides a, b, c;
};

// DEPTH steps along k, each with a value for the tile's rows or columns. The padding spreads the banks.
struct __align__(16) Panel {
    SUM values[DEPTH][TILE + OWN];

    // Neighbouring threads read neighbouring elements. Beyond `width` and `depth` there are zeros.
    __device__ void load(const IN* from, int across, int along, int width, int depth) {
#pragma unroll
        for (int i = threadIdx.x, turn = 0; turn < DEPTH * TILE / THREADS; i += THREADS, turn++) {
            const int x = along == 1 ? i / DEPTH : i % TILE, step = along == 1 ? i % DEPTH : i / TILE;
            values[step][x] = x < width && step < depth ? (SUM)from[x * across + step * along] : 0;
        }
    }
};

// The grid is tiles x matrices.
__global__ void gemm(const IN* a, const IN* b, OUT* c, Plan plan, Factor first, Factor second) {
    __shared__ Panel left, right;
    const SUM alpha = first.get(), beta = second.get();
    const int tiles_across = (plan.n + TILE - 1) / TILE, k = alpha == 0 ? 0 : plan.k;
    const int top = blockIdx.x / tiles_across * TILE, start = blockIdx.x % tiles_across * TILE;
    const int row = threadIdx.x / (TILE / OWN) * OWN, column = threadIdx.x % (TILE / OWN) * OWN;

    for (int matrix = blockIdx.y; matrix < plan.batch; matrix += gridDim.y) {
        SUM sums[OWN][OWN] = {};
        for (int done = 0; done < k; done += DEPTH) {
            left.load(a + matrix * plan.a.batch + top * plan.a.row + done * plan.a.column, plan.a.row, plan.a.column,
                      plan.m - top, k - done);
            right.load(b + matrix * plan.b.batch + done * plan.b.row + start * plan.b.column, plan.b.column, plan.b.row,
                       plan.n - start, k - done);
            __syncthreads();
#pragma unroll 4
            for (int step = 0; step < DEPTH; step++)
                for (int i = 0; i < OWN; i++)
                    for (int j = 0; j < OWN; j++) sums[i][j] += left.values[step][row + i] * right.values[step][column + j];
            __syncthreads();
        }
#pragma unroll
        for (int i = 0; i < OWN * OWN; i++) {
            const int y = top + row + i / OWN, x = start + column + i % OWN;
            if (y >= plan.m || x >= plan.n) continue;
            OUT& result = c[matrix * plan.c.batch + y * plan.c.row + x * plan.c.column];
            const SUM product = alpha * sums[i / OWN][i % OWN];
            result = beta == 0 ? product : product + beta * (SUM)result;  // Without beta, even NaN does not count.
        }
    }
}
