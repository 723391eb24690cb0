// BLAS on vectors of the type SCALE, whose elements lie any number of steps apart.
#include "../library/grid.cuh"
#include "factor.cuh"

using T = SCALE;

__global__ void axpy(Factor factor, const T* x, int x_step, T* y, int y_step, int n, bool adds) {
    const T alpha = factor.get();
    if (adds && alpha == 0) return;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i * y_step] = adds ? alpha * x[i * x_step] + y[i * y_step] : alpha * x[i * x_step];
}

// Each block leaves one sum. Without y, the terms are the elements of x.
__global__ void dot(const T* x, int x_step, const T* y, int y_step, int n, T* sums) {
    T sum = 0;
    for (int i = grid_thread(); i < n; i += grid_threads()) sum += y ? x[i * x_step] * y[i * y_step] : x[i * x_step];
    sum = block_sum(sum);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// y = alpha * x @ a + beta * y, with a TEAM of 1 or 32 threads for each column of a.
template <int TEAM>
__global__ void gemv(const T* x, int x_step, const T* a, int row_step, int column_step, T* y, int y_step, int rows,
                     int columns, Factor first, Factor second) {
    const T alpha = first.get(), beta = second.get();
    for (int column = grid_thread() / TEAM; column < columns; column += grid_threads() / TEAM) {
        T sum = 0;
        for (int row = threadIdx.x % TEAM; row < rows && alpha != 0; row += TEAM)
            sum += x[row * x_step] * a[row * row_step + column * column_step];
        if (TEAM > 1) sum = warp_sum(sum);
        T& result = y[column * y_step];
        if (threadIdx.x % TEAM == 0) result = beta == 0 ? alpha * sum : alpha * sum + beta * result;
    }
}
template __global__ void gemv<1>(const T*, int, const T*, int, int, T*, int, int, int, Factor, Factor);
template __global__ void gemv<32>(const T*, int, const T*, int, int, T*, int, int, int, Factor, Factor);
