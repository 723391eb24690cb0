// d = OPERATION(ACTIVATION(a), b) on tensors of any strides and float types: sums, products, copies.
#include "../activations.cuh"

constexpr int PER_THREAD = 4;

struct Strides {
    int outer, inner, row, column;
};

struct Plan {
    int inner_batch, rows, columns;
    Strides d, a, b;
    float factor;
};

namespace operation {
__device__ float add(float a, float b, float) { return a + b; }
__device__ float multiply(float a, float b, float) { return a * b; }
__device__ float scale(float a, float, float factor) { return a * factor; }
// To nearest, with ties away from zero, as PTX's cvt.rna.tf32.f32.
__device__ float tf32(float a, float, float) {
    return __uint_as_float(a == a ? (__float_as_uint(a) + 0x1000) & ~0x1FFFu : 0x7FC00000);
}
__device__ float copy(float a, float, float) { return a; }
}  // namespace operation

// The grid is columns x rows x matrices.
extern "C" __global__ void elementwise(D_TYPE* d, const A_TYPE* a, const B_TYPE* b, Plan plan) {
    const unsigned outer = blockIdx.z / plan.inner_batch, inner = blockIdx.z - outer * plan.inner_batch;
    const int first = blockIdx.x * blockDim.x * PER_THREAD + threadIdx.x;
    if (first >= plan.columns) return;
    for (int row = blockIdx.y * blockDim.y + threadIdx.y; row < plan.rows; row += gridDim.y * blockDim.y) {
        // A column past the end repeats the first, which spares a branch.
        auto at = [&](Strides s, int i) {
            const int column = first + i * blockDim.x;
            return outer * s.outer + inner * s.inner + row * s.row + (column < plan.columns ? column : first) * s.column;
        };
        float x[PER_THREAD], y[PER_THREAD];
#pragma unroll
        for (int i = 0; i < PER_THREAD; i++) x[i] = a[at(plan.a, i)], y[i] = b[at(plan.b, i)];
#pragma unroll
        for (int i = 0; i < PER_THREAD; i++)
            d[at(plan.d, i)] = operation::OPERATION(activation::ACTIVATION(x[i]), y[i], plan.factor);
    }
}
