// The fast functions of floats, and arithmetic and conversions in a stated rounding.
#pragma once

#include "rounding.h"

// Fast and less exact.
__WL_DEVICE float __expf(float x) { return __wl_fexp2_s(x * __wl::LOG2_E); }
__WL_DEVICE float __log2f(float x) { return __wl_flog2_s(x); }
__WL_DEVICE float __logf(float x) { return __log2f(x) * __wl::LN_2; }
__WL_DEVICE float __log10f(float x) { return __log2f(x) * 0.30103f; }
__WL_DEVICE float __powf(float x, float y) { return __wl_fexp2_s(y * __log2f(x)); }
__WL_DEVICE float __sinf(float x) { return sinf(x); }
__WL_DEVICE float __cosf(float x) { return cosf(x); }
__WL_DEVICE void __sincosf(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
__WL_DEVICE float __tanf(float x) { return tanf(x); }
__WL_DEVICE float __tanhf(float x) { return tanhf(x); }
__WL_DEVICE float __exp10f(float x) { return __wl_fexp2_s(x * 3.32192809f); }
__WL_DEVICE float __fdividef(float x, float y) { return x * __wl_frcp_s(y); }
__WL_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
__WL_DEVICE float __frsqrt_rn(float x) { return rsqrt((double)x); }

// One instruction each, in a stated rounding, and never fused with another.
#define __WL_ROUNDED(Result, out, text, ...) \
    { Result d; __WL_PURE_ASM(text : out(d) : __VA_ARGS__); return d; }
#define __WL_ROUNDINGS(suffix, mode)                                                              \
    __WL_DEVICE float __fadd_##suffix(float a, float b)                                           \
        __WL_ROUNDED(float, "=f", "add." mode ".f32 %0, %1, %2;", "f"(a), "f"(b))                 \
    __WL_DEVICE float __fsub_##suffix(float a, float b)                                           \
        __WL_ROUNDED(float, "=f", "sub." mode ".f32 %0, %1, %2;", "f"(a), "f"(b))                 \
    __WL_DEVICE float __fmul_##suffix(float a, float b)                                           \
        __WL_ROUNDED(float, "=f", "mul." mode ".f32 %0, %1, %2;", "f"(a), "f"(b))                 \
    __WL_DEVICE float __fdiv_##suffix(float a, float b)                                           \
        __WL_ROUNDED(float, "=f", "div." mode ".f32 %0, %1, %2;", "f"(a), "f"(b))                 \
    __WL_DEVICE float __fmaf_##suffix(float a, float b, float c)                                  \
        __WL_ROUNDED(float, "=f", "fma." mode ".f32 %0, %1, %2, %3;", "f"(a), "f"(b), "f"(c))     \
    __WL_DEVICE float __fsqrt_##suffix(float a)                                                   \
        __WL_ROUNDED(float, "=f", "sqrt." mode ".f32 %0, %1;", "f"(a))                            \
    __WL_DEVICE float __frcp_##suffix(float a) { return __fdiv_##suffix(1.0f, a); }               \
    __WL_DEVICE int __float2int_##suffix(float a)                                                 \
        __WL_ROUNDED(int, "=r", "cvt." mode "i.s32.f32 %0, %1;", "f"(a))                          \
    __WL_DEVICE unsigned __float2uint_##suffix(float a)                                           \
        __WL_ROUNDED(unsigned, "=r", "cvt." mode "i.u32.f32 %0, %1;", "f"(a))                     \
    __WL_DEVICE float __int2float_##suffix(int a)                                                 \
        __WL_ROUNDED(float, "=f", "cvt." mode ".f32.s32 %0, %1;", "r"(a))                         \
    __WL_DEVICE float __uint2float_##suffix(unsigned a)                                           \
        __WL_ROUNDED(float, "=f", "cvt." mode ".f32.u32 %0, %1;", "r"(a))
__WL_ROUNDINGS(rn, "rn")
__WL_ROUNDINGS(rz, "rz")
__WL_ROUNDINGS(rd, "rm")
__WL_ROUNDINGS(ru, "rp")

#define __WL_TO_INTEGER(mode, name, From, To) \
    __WL_DEVICE To name##_##mode(From x) { return __wl::to_integer<To>(x, __wl::mode); }
#define __WL_NARROW(mode, name, From, To, Bits) \
    __WL_DEVICE To name##_##mode(From x) { return __wl::narrow<To, Bits>(x, __wl::mode); }
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __float2ll, float, long long)
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __float2ull, float, unsigned long long)
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __double2int, double, int)
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __double2uint, double, unsigned)
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __double2ll, double, long long)
__WL_EACH_ROUNDING(__WL_TO_INTEGER, __double2ull, double, unsigned long long)
__WL_EACH_ROUNDING(__WL_NARROW, __double2float, double, float, unsigned)
__WL_EACH_ROUNDING(__WL_NARROW, __ll2float, long long, float, unsigned)
__WL_EACH_ROUNDING(__WL_NARROW, __ull2float, unsigned long long, float, unsigned)
__WL_EACH_ROUNDING(__WL_NARROW, __ll2double, long long, double, unsigned long long)
__WL_EACH_ROUNDING(__WL_NARROW, __ull2double, unsigned long long, double, unsigned long long)
__WL_DEVICE double __int2double_rn(int x) { return x; }
__WL_DEVICE double __uint2double_rn(unsigned x) { return x; }

#define __WL_DOUBLE_ROUNDINGS(suffix, mode)                                                       \
    __WL_DEVICE double __dadd_##suffix(double a, double b)                                        \
        __WL_ROUNDED(double, "=d", "add." mode ".f64 %0, %1, %2;", "d"(a), "d"(b))                \
    __WL_DEVICE double __dsub_##suffix(double a, double b) { return __dadd_##suffix(a, -b); }     \
    __WL_DEVICE double __dmul_##suffix(double a, double b)                                        \
        __WL_ROUNDED(double, "=d", "mul." mode ".f64 %0, %1, %2;", "d"(a), "d"(b))                \
    __WL_DEVICE double __ddiv_##suffix(double a, double b)                                        \
        __WL_ROUNDED(double, "=d", "div." mode ".f64 %0, %1, %2;", "d"(a), "d"(b))                \
    __WL_DEVICE double __drcp_##suffix(double a) { return __ddiv_##suffix(1, a); }                \
    __WL_DEVICE double __dsqrt_##suffix(double a) __WL_ROUNDED(double, "=d", "sqrt." mode ".f64 %0, %1;", "d"(a))
__WL_DOUBLE_ROUNDINGS(rn, "rn")
__WL_DOUBLE_ROUNDINGS(rz, "rz")
__WL_DOUBLE_ROUNDINGS(rd, "rm")
__WL_DOUBLE_ROUNDINGS(ru, "rp")
__WL_DEVICE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
