// The part of cuBLAS that programs use as their reference. cudart/api_blas.py launches the kernels.
#pragma once
#define CUBLAS_API_H_
#define CUBLAS_V2_H_

#include "cuda_runtime.h"
#include "library_types.h"
#ifdef __cplusplus
#include "cuComplex.h"
#include "cuda_bf16.h"
#endif

#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VERSION 120000

#define __WL_BLAS_ERRORS(X)                                                       \
    X(CUBLAS_STATUS_SUCCESS, 0, "success")                                        \
    X(CUBLAS_STATUS_NOT_INITIALIZED, 1, "the library was not initialized")        \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3, "the resource allocation failed")            \
    X(CUBLAS_STATUS_INVALID_VALUE, 7, "an unsupported value or parameter was passed to the function") \
    X(CUBLAS_STATUS_ARCH_MISMATCH, 8, "the device lacks a feature")               \
    X(CUBLAS_STATUS_MAPPING_ERROR, 11, "an access to GPU memory failed")          \
    X(CUBLAS_STATUS_EXECUTION_FAILED, 13, "the function failed to launch on the GPU") \
    X(CUBLAS_STATUS_INTERNAL_ERROR, 14, "an internal operation failed")           \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15, "the requested functionality is not supported") \
    X(CUBLAS_STATUS_LICENSE_ERROR, 16, "the license check failed")

typedef enum cublasStatus_t : int { __WL_BLAS_ERRORS(__WL_ENUMERATOR) } cublasStatus_t;
typedef enum cublasOperation_t : int { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2 } cublasOperation_t;
typedef enum cublasPointerMode_t : int { CUBLAS_POINTER_MODE_HOST = 0, CUBLAS_POINTER_MODE_DEVICE = 1 } cublasPointerMode_t;
typedef enum cublasMath_t : int {
    CUBLAS_DEFAULT_MATH = 0,
    CUBLAS_TENSOR_OP_MATH = 1,
    CUBLAS_PEDANTIC_MATH = 2,
    CUBLAS_TF32_TENSOR_OP_MATH = 3,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
} cublasMath_t;
typedef enum cublasComputeType_t : int {
    CUBLAS_COMPUTE_16F = 64,
    CUBLAS_COMPUTE_16F_PEDANTIC = 65,
    CUBLAS_COMPUTE_32F = 68,
    CUBLAS_COMPUTE_32F_PEDANTIC = 69,
    CUBLAS_COMPUTE_64F = 70,
    CUBLAS_COMPUTE_64F_PEDANTIC = 71,
    CUBLAS_COMPUTE_32I = 72,
    CUBLAS_COMPUTE_32I_PEDANTIC = 73,
    CUBLAS_COMPUTE_32F_FAST_16F = 74,
    CUBLAS_COMPUTE_32F_FAST_16BF = 75,
    CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
} cublasComputeType_t;
// As on a card since Ampere, the choice of an algorithm changes nothing.
typedef enum cublasGemmAlgo_t : int {
    CUBLAS_GEMM_DFALT = -1,
    CUBLAS_GEMM_DEFAULT = -1,
    CUBLAS_GEMM_ALGO0 = 0,
    CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
    CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
    CUBLAS_GEMM_ALGO0_TENSOR_OP = 100,
} cublasGemmAlgo_t;
typedef struct cublasContext* cublasHandle_t;

#define __WL_BLAS __WL_API cublasStatus_t
#define __WL_SEND_BLAS(...) __WL_REQUEST(cublasStatus_t, __func__, __VA_ARGS__)

#define __WL_NAME_IF(name, number, text) status == number ? #name :
#define __WL_TEXT_IF(name, number, text) status == number ? text :
__WL_API const char* cublasGetStatusName(cublasStatus_t status) { return __WL_BLAS_ERRORS(__WL_NAME_IF) "<unknown>"; }
__WL_API const char* cublasGetStatusString(cublasStatus_t status) { return __WL_BLAS_ERRORS(__WL_TEXT_IF) "<unknown>"; }

// --- Handles ---

__WL_BLAS cublasCreate(cublasHandle_t* handle) __WL_SEND_BLAS(handle)
__WL_BLAS cublasDestroy(cublasHandle_t handle) __WL_SEND_BLAS(handle)
__WL_BLAS cublasGetVersion(cublasHandle_t handle, int* version) { return *version = CUBLAS_VERSION, CUBLAS_STATUS_SUCCESS; }
__WL_BLAS cublasSetStream(cublasHandle_t handle, cudaStream_t stream) __WL_SEND_BLAS(handle, stream)
__WL_BLAS cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) __WL_SEND_BLAS(handle, stream)
__WL_BLAS cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) __WL_SEND_BLAS(handle, mode)
__WL_BLAS cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) __WL_SEND_BLAS(handle, mode)
__WL_BLAS cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) __WL_SEND_BLAS(handle, mode)
__WL_BLAS cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) __WL_SEND_BLAS(handle, mode)
__WL_BLAS cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) __WL_SEND_BLAS(handle)

// --- Copies. A vector is a matrix of one row. ---

__WL_BLAS cublasSetMatrix(int rows, int columns, int size, const void* from, int from_pitch, void* to, int to_pitch) {
    if (rows < 0 || columns < 0 || size <= 0 || from_pitch <= 0 || to_pitch <= 0) return CUBLAS_STATUS_INVALID_VALUE;
    const size_t bytes = size;
    cudaError_t error = cudaMemcpy2D(to, to_pitch * bytes, from, from_pitch * bytes, rows * bytes, columns, cudaMemcpyDefault);
    return error ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}
__WL_BLAS cublasGetMatrix(int rows, int columns, int size, const void* from, int from_pitch, void* to, int to_pitch) {
    return cublasSetMatrix(rows, columns, size, from, from_pitch, to, to_pitch);
}
__WL_BLAS cublasSetVector(int n, int size, const void* from, int from_step, void* to, int to_step) {
    return cublasSetMatrix(1, n, size, from, from_step, to, to_step);
}
__WL_BLAS cublasGetVector(int n, int size, const void* from, int from_step, void* to, int to_step) {
    return cublasSetMatrix(1, n, size, from, from_step, to, to_step);
}

// --- Vectors. The first word after the handle says which type they have. ---

#define __WL_VECTOR_BLAS(letter, T, type)                                                                            \
    __WL_BLAS cublas##letter##scal(cublasHandle_t handle, int n, const T* alpha, T* x, int incx)                     \
        __WL_SEND_BLAS(handle, type, n, alpha, x, incx)                                                              \
    __WL_BLAS cublas##letter##copy(cublasHandle_t handle, int n, const T* x, int incx, T* y, int incy)               \
        __WL_SEND_BLAS(handle, type, n, x, incx, y, incy)                                                            \
    __WL_BLAS cublas##letter##axpy(cublasHandle_t handle, int n, const T* alpha, const T* x, int incx, T* y, int incy) \
        __WL_SEND_BLAS(handle, type, n, alpha, x, incx, y, incy)                                                     \
    __WL_BLAS cublas##letter##dot(cublasHandle_t handle, int n, const T* x, int incx, const T* y, int incy, T* result) \
        __WL_SEND_BLAS(handle, type, n, x, incx, y, incy, result)                                                    \
    __WL_BLAS cublas##letter##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n, const T* alpha,        \
        const T* a, int lda, const T* x, int incx, const T* beta, T* y, int incy)                                    \
        __WL_SEND_BLAS(handle, type, op, m, n, alpha, a, lda, x, incx, beta, y, incy)
__WL_VECTOR_BLAS(S, float, CUDA_R_32F)
__WL_VECTOR_BLAS(D, double, CUDA_R_64F)

// --- Matrix products. Each sends the arguments of cublasGemmStridedBatchedEx. ---

#define __WL_SHAPE cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
#define __WL_SEND_GEMM(a_type, b_type, c_type, a_stride, b_stride, c_stride, batch, compute)                         \
    __WL_SEND_BLAS(handle, op_a, op_b, m, n, k, alpha, beta, batch, compute,                                         \
                   a, a_type, lda, a_stride, b, b_type, ldb, b_stride, c, c_type, ldc, c_stride)
#define __WL_GEMM(letter, T, type, compute)                                                                          \
    __WL_BLAS cublas##letter##gemm(__WL_SHAPE, const T* alpha, const T* a, int lda, const T* b, int ldb,             \
        const T* beta, T* c, int ldc) __WL_SEND_GEMM(type, type, type, 0, 0, 0, 1, compute)                          \
    __WL_BLAS cublas##letter##gemmStridedBatched(__WL_SHAPE, const T* alpha, const T* a, int lda, long long a_stride, \
        const T* b, int ldb, long long b_stride, const T* beta, T* c, int ldc, long long c_stride, int batch)        \
        __WL_SEND_GEMM(type, type, type, a_stride, b_stride, c_stride, batch, compute)
#define __WL_GEMM_EX(Compute)                                                                                        \
    __WL_BLAS cublasGemmEx(__WL_SHAPE, const void* alpha, const void* a, cudaDataType a_type, int lda,               \
        const void* b, cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,        \
        Compute compute, cublasGemmAlgo_t algorithm) __WL_SEND_GEMM(a_type, b_type, c_type, 0, 0, 0, 1, compute)     \
    __WL_BLAS cublasGemmStridedBatchedEx(__WL_SHAPE, const void* alpha, const void* a, cudaDataType a_type, int lda, \
        long long a_stride, const void* b, cudaDataType b_type, int ldb, long long b_stride, const void* beta,       \
        void* c, cudaDataType c_type, int ldc, long long c_stride, int batch, Compute compute, cublasGemmAlgo_t algorithm) \
        __WL_SEND_GEMM(a_type, b_type, c_type, a_stride, b_stride, c_stride, batch, compute)
__WL_GEMM(S, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
__WL_GEMM(D, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
__WL_GEMM_EX(cublasComputeType_t)
#ifdef __cplusplus
__WL_GEMM(H, __half, CUDA_R_16F, CUBLAS_COMPUTE_16F)
__WL_GEMM_EX(cudaDataType)  // As before CUDA 11.
#endif
__WL_BLAS cublasSgemmEx(__WL_SHAPE, const float* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
    cudaDataType b_type, int ldb, const float* beta, void* c, cudaDataType c_type, int ldc)
    __WL_SEND_GEMM(a_type, b_type, c_type, 0, 0, 0, 1, CUBLAS_COMPUTE_32F)

#define cublasCreate_v2 cublasCreate
#define cublasDestroy_v2 cublasDestroy
#define cublasSetStream_v2 cublasSetStream
#define cublasSgemm_v2 cublasSgemm
#define cublasDgemm_v2 cublasDgemm
