// bfloat16: the upper half of a float. It is computed with as a float, and then rounded.
#pragma once
#define __CUDA_BF16_TYPES_EXIST__

#include "cuda_fp16.h"

struct __nv_bfloat16_raw { unsigned short x; };
struct __align__(4) __nv_bfloat162_raw { unsigned short x, y; };

struct __nv_bfloat16 {
    unsigned short __x;

    __nv_bfloat16() = default;
    template <typename T> requires(__is_arithmetic(T) || __is_enum(T))
    __WL_MEMBER constexpr __nv_bfloat16(T value) : __x() {
        // A float that is odd whenever it is inexact can be rounded again without harm.
        float near = value;
        if constexpr (sizeof(T) > 2 && !__is_same(T, float)) {
            unsigned inwards = __builtin_bit_cast(unsigned, __wl::narrow<float, unsigned>(+value, __wl::rz));
            if ((T)__builtin_bit_cast(float, inwards) != value) near = __builtin_bit_cast(float, inwards | 1);
        }
        unsigned bits = __builtin_bit_cast(unsigned, near);
        __x = near != near ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    __WL_MEMBER explicit __nv_bfloat16(__half value) : __nv_bfloat16((float)value) {}
    __WL_MEMBER constexpr operator float() const { return __builtin_bit_cast(float, (unsigned)__x << 16); }
    __WL_MEMBER explicit operator __half() const { return (float)*this; }
    __WL_NARROW_MEMBERS(__nv_bfloat16)
};

__WL_PAIR(__nv_bfloat16, __nv_bfloat162)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

__WL_BOTH nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }

__WL_BOTH nv_bfloat16 __hadd(nv_bfloat16 a, nv_bfloat16 b) { return (float)a + (float)b; }
__WL_BOTH nv_bfloat16 __hsub(nv_bfloat16 a, nv_bfloat16 b) { return (float)a - (float)b; }
__WL_BOTH nv_bfloat16 __hmul(nv_bfloat16 a, nv_bfloat16 b) { return (float)a * (float)b; }
__WL_BOTH nv_bfloat16 __hdiv(nv_bfloat16 a, nv_bfloat16 b) { return (float)a / (float)b; }
__WL_BOTH nv_bfloat16 __hneg(nv_bfloat16 a) { return a.__x ^= 0x8000, a; }
__WL_BOTH nv_bfloat16 __habs(nv_bfloat16 a) { return a.__x &= 0x7fff, a; }
__WL_BOTH nv_bfloat16 __hmax(nv_bfloat16 a, nv_bfloat16 b) { return __builtin_fmaxf(a, b); }
__WL_BOTH nv_bfloat16 __hmin(nv_bfloat16 a, nv_bfloat16 b) { return __builtin_fminf(a, b); }
__WL_FOR_KERNELS(__WL_DEVICE nv_bfloat16 __hfma(nv_bfloat16 a, nv_bfloat16 b, nv_bfloat16 c) {
    float down = __fmaf_rd(a, b, c), up = __fmaf_ru(a, b, c);
    return __float_as_int(down) & 1 ? down : up;
})

__WL_NARROW_LIBRARY(__nv_bfloat16, __nv_bfloat162, bfloat16)

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
