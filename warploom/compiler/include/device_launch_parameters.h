// threadIdx, blockIdx, blockDim and gridDim. Reading a member reads a special register.
#pragma once

#include "vector_types.h"

#ifdef __CUDA__
#define __WL_AXIS(axis, source)                         \
    __declspec(property(get = __##axis)) unsigned axis; \
    __WL_DEVICE unsigned __##axis() { return __nvvm_read_ptx_sreg_##source##_##axis(); }
#define __WL_INDEX(name, source)                                            \
    struct __wl_##name {                                                    \
        __WL_AXIS(x, source) __WL_AXIS(y, source) __WL_AXIS(z, source)      \
        __device__ __WL_INLINE operator uint3() const { return {x, y, z}; } \
        __device__ __WL_INLINE operator dim3() const { return {x, y, z}; }  \
    };                                                                      \
    static constexpr __wl_##name name;

__WL_INDEX(threadIdx, tid)
__WL_INDEX(blockDim, ntid)
__WL_INDEX(blockIdx, ctaid)
__WL_INDEX(gridDim, nctaid)

__device__ constexpr int warpSize = 32;
#endif
