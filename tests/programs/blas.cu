// cuBLAS against loops on the host. The values are small integers, so every sum is exact.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <nvtx3/nvToolsExt.h>

#include <initializer_list>

#include "check.h"

#define FINE(call) CHECK((call) == CUBLAS_STATUS_SUCCESS)

cublasHandle_t handle;

template <typename T> T* numbers(int count) {
    T* x;
    OK(cudaMallocManaged(&x, (count + 1) * sizeof(T)));
    for (int n = 0; n <= count; n++) x[n] = rand() % 7 - 3;
    return x + 1;  // It is aligned to no more than its elements.
}

// `call` gets the operands of C = 2 op(A) op(B) + beta C, which have gaps between their columns and batches.
template <typename In, typename Out, typename Call> void product(int ops, int m, int n, int k, int batch, float beta, Call call) {
    const auto op_a = cublasOperation_t(ops & 1), op_b = cublasOperation_t(ops >> 1);
    const int lda = (op_a ? k : m) + 1, ldb = (op_b ? n : k) + 2, ldc = m + 3, stride = 80 * 24;
    In *a = numbers<In>(batch * stride), *b = numbers<In>(batch * stride);
    Out* c = numbers<Out>(batch * stride);
    float* expected = new float[batch * stride];
    for (int at = 0; at < batch * stride; at++) {
        const int first = at / stride * stride, i = at % stride % ldc, j = at % stride / ldc;
        expected[at] = c[at];
        if (i >= m || j >= n) continue;
        expected[at] *= beta;
        if (beta == 0) c[at] = NAN;
        for (int l = 0; l < k; l++)
            expected[at] += 2 * (float)a[first + (op_a ? i * lda + l : l * lda + i)] * (float)b[first + (op_b ? l * ldb + j : j * ldb + l)];
    }
    FINE(call(op_a, op_b, m, n, k, a, lda, b, ldb, c, ldc, stride, batch));
    OK(cudaDeviceSynchronize());
    for (int at = 0; at < batch * stride; at++) CHECK((float)c[at] == expected[at]);
}
#define OPERANDS [&](auto op_a, auto op_b, int m, int n, int k, auto* a, int lda, auto* b, int ldb, auto* c, int ldc, int stride, int batch)
#define SHAPE handle, op_a, op_b, m, n, k

void single(int ops, int m, int batch, float beta) {
    const float alpha = 2;
    product<float, float>(ops, m, 5, 18, batch, beta, OPERANDS {
        return cublasSgemmStridedBatched(SHAPE, &alpha, a, lda, stride, b, ldb, stride, &beta, c, ldc, stride, batch);
    });
}

void halves(int ops, int m, int n, int k) {
    const half alpha = 2, beta = -1;
    product<half, half>(ops, m, n, k, 1, beta, OPERANDS { return cublasHgemm(SHAPE, &alpha, a, lda, b, ldb, &beta, c, ldc); });
}

void small_products() { single(1, 6, 1, 3), halves(2, 7, 5, 9); }

void products() {
    for (int ops = 0; ops < 4; ops++) single(ops, 67, 1 + ops % 2, ops);
    halves(2, 33, 17, 20), halves(2, 5, 1, 1), halves(2, 5, 3, 0);
    const float alpha = 2, beta = 0;
    product<nv_bfloat16, float>(1, 9, 8, 7, 2, beta, OPERANDS {
        return cublasGemmStridedBatchedEx(SHAPE, &alpha, a, CUDA_R_16BF, lda, stride, b, CUDA_R_16BF, ldb, stride, &beta,
                                          c, CUDA_R_32F, ldc, stride, batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    });
}

void math_modes() {
    float *x = numbers<float>(3), one = 1, zero = 0;
    x[0] = 1 + 0x1p-20f, x[1] = 1;
    for (auto mode : {CUBLAS_DEFAULT_MATH, CUBLAS_TF32_TENSOR_OP_MATH}) {
        FINE(cublasSetMathMode(handle, mode));
        FINE(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x + 1, 1, &zero, x + 2, 1));
        OK(cudaDeviceSynchronize());
        CHECK(x[2] == (mode == CUBLAS_DEFAULT_MATH ? x[0] : 1));
    }
    single(3, 20, 2, 1);
}

void vectors() {
    const int n = 40;
    float *x = numbers<float>(2 * n), *y = numbers<float>(n), *a = numbers<float>(n * n), *scalars = numbers<float>(2);
    float expected[n], total = 0, found, two = 2, three = 3;
    for (int i = 0; i < n; i++) expected[i] = 3 * (2 * x[2 * (n - 1 - i)] + y[i]), total += expected[i] * x[i];
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream)), FINE(cublasSetStream(handle, stream));
    nvtxRangePushA("outer"), nvtxRangePushA("axpy");
    FINE(cublasSaxpy(handle, n, &two, x, -2, y, 1));
    CHECK(nvtxRangePop() == 1);
    FINE(cublasSscal(handle, n, &three, y, 1));
    FINE(cublasSdot(handle, n, y, 1, x, 1, &found));
    CHECK(nvtxRangePop() == 0 && nvtxRangePop() < 0);
    CHECK(found == total && !memcmp(y, expected, sizeof expected));

    FINE(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    scalars[0] = 2, scalars[1] = -1;
    for (auto op : {CUBLAS_OP_N, CUBLAS_OP_T}) {
        const int rows = 35, columns = 6;
        for (int i = 0; i < (op ? columns : rows); i++) {
            expected[i] = -expected[i];
            for (int j = 0; j < (op ? rows : columns); j++) expected[i] += 2 * a[op ? i * n + j : j * n + i] * x[2 * j];
        }
        FINE(cublasSgemv(handle, op, rows, columns, scalars, a, n, x, 2, scalars + 1, y, 1));
        OK(cudaStreamSynchronize(stream));
        for (int i = 0; i < n; i++) CHECK(y[i] == expected[i]);
    }
}

void refusals() {
    float *x = numbers<float>(16), one = 1, on_the_host[16];
    auto call = [&](float* a, int lda) { return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, &one, a, lda, x, 4, &one, x, 4); };
    CHECK(call(x, 3) == CUBLAS_STATUS_INVALID_VALUE && call(x, 9) == CUBLAS_STATUS_INVALID_VALUE);
    CHECK(call(on_the_host, 4) == CUBLAS_STATUS_INVALID_VALUE);
    CHECK(cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, CUDA_R_16F, 1, x, CUDA_R_32F, 1, &one, x, CUDA_R_32F, 1,
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_NOT_SUPPORTED);
    cublasLtHandle_t light;
    FINE(cublasLtCreate(&light)), FINE(cublasLtDestroy(light)), FINE(cublasDestroy(handle));
    CHECK(call(x, 4) == CUBLAS_STATUS_NOT_INITIALIZED && cudaGetLastError() == cudaSuccess);
}

int main(int, char** argv) {
    FINE(cublasCreate(&handle));
    CASE(small_products) CASE(products) CASE(math_modes) CASE(vectors) CASE(refusals)
    return 2;
}
