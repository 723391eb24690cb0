// Of cuBLASLt there is only the handle, which programs make beside that of cuBLAS.
#pragma once

#include "cublas_v2.h"

typedef struct cublasLtContext* cublasLtHandle_t;
__WL_BLAS cublasLtCreate(cublasLtHandle_t* handle) __WL_SEND_BLAS(handle)
__WL_BLAS cublasLtDestroy(cublasLtHandle_t handle) __WL_SEND_BLAS(handle)
