// FP16: half, and half2 as two of them. Arithmetic rounds once, to FP16.
#pragma once
#define __CUDA_FP16_TYPES_EXIST__

#include "warploom/narrow_float.h"

struct __half_raw { unsigned short x; };
struct __align__(4) __half2_raw { unsigned short x, y; };

struct __half {
    _Float16 __x;

    __half() = default;
    template <typename T> requires(__is_arithmetic(T) || __is_enum(T))
    __WL_MEMBER constexpr __half(T value) : __x((_Float16)value) {}
    __WL_MEMBER constexpr operator float() const { return __x; }
    __WL_NARROW_MEMBERS(__half)
};

__WL_PAIR(__half, __half2)
typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;

__WL_BOTH half2 __floats2half2_rn(float x, float y) {
#ifdef __CUDA_ARCH__
    return __builtin_bit_cast(half2, __wl_fpack_h(x, y));
#else
    return {x, y};
#endif
}

__WL_BOTH half __hadd(half a, half b) { return (_Float16)(a.__x + b.__x); }
__WL_BOTH half __hsub(half a, half b) { return (_Float16)(a.__x - b.__x); }
__WL_BOTH half __hmul(half a, half b) { return (_Float16)(a.__x * b.__x); }
__WL_BOTH half __hdiv(half a, half b) { return (_Float16)(a.__x / b.__x); }
__WL_BOTH half __hneg(half a) { return (_Float16)-a.__x; }
__WL_BOTH half __habs(half a) { return __builtin_elementwise_abs(a.__x); }
__WL_BOTH half __hmax(half a, half b) { return __builtin_elementwise_maxnum(a.__x, b.__x); }
__WL_BOTH half __hmin(half a, half b) { return __builtin_elementwise_minnum(a.__x, b.__x); }
__WL_FOR_KERNELS(__WL_DEVICE half __hfma(half a, half b, half c) { return __builtin_elementwise_fma(a.__x, b.__x, c.__x); })

__WL_NARROW_LIBRARY(__half, __half2, half)

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
