// What half and bfloat16 have in common. H is the type, P a pair of them, and h its part of a name.
// Each brings its own __hadd, __hsub, __hmul, __hdiv, __hneg, __habs, __hmax, __hmin and __hfma.
#pragma once

#include "../cuda_runtime.h"

#include <math.h>

#include "rounding.h"

// Templates do not count as copy operations, so the type stays trivial.
#define __WL_NARROW_MEMBERS(H)                                                                     \
    __WL_MEMBER constexpr H(H##_raw raw) : __x(__builtin_bit_cast(decltype(__x), raw)) {}          \
    __WL_MEMBER operator H##_raw() const { return __builtin_bit_cast(H##_raw, __x); }              \
    template <typename V> requires(__is_same(V, volatile H) || __is_same(V, const volatile H))     \
    __WL_MEMBER H(V& other) : __x(other.__x) {}                                                    \
    template <typename = void> __WL_MEMBER operator float() const volatile { return H(*this); }    \
    template <typename = void> __WL_MEMBER void operator=(H other) volatile { __x = other.__x; }

#define __WL_PAIR(H, P)                                                                            \
    struct __align__(4) P {                                                                        \
        H x, y;                                                                                    \
        P() = default;                                                                             \
        __WL_MEMBER constexpr P(H x, H y) : x(x), y(y) {}                                          \
        __WL_MEMBER constexpr P(P##_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {}             \
        __WL_MEMBER operator P##_raw() const { return __builtin_bit_cast(P##_raw, *this); }        \
    };

// The operators of H are templates, so that one on an H and a float is the built-in one, on floats.
#define __WL_ONLY(H) template <typename Same> requires(__is_same(Same, H)) __WL_BOTH
#define __WL_PAIRWISE_1(P, name, one) __WL_BOTH P name(P a) { return {one(a.x), one(a.y)}; }
#define __WL_PAIRWISE_2(P, name, one) __WL_BOTH P name(P a, P b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define __WL_PAIRWISE_3(P, name, one) \
    __WL_FOR_KERNELS(__WL_DEVICE P name(P a, P b, P c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; })

#define __WL_ARITHMETIC(H, P, op, name)                                                            \
    __WL_PAIRWISE_2(P, name##2, name)                                                              \
    __WL_ONLY(H) H operator op(Same a, Same b) { return name(a, b); }                              \
    __WL_BOTH P operator op(P a, P b) { return name##2(a, b); }                                    \
    __WL_BOTH H& operator op##=(H& a, H b) { return a = a op b; }                                  \
    __WL_BOTH P& operator op##=(P& a, P b) { return a = a op b; }                                  \
    __WL_BOTH H name##_rn(H a, H b) { return __wl::unfused(name(__wl::unfused(a), __wl::unfused(b))); } \
    __WL_FOR_KERNELS(__WL_DEVICE H name##_sat(H a, H b) { return __saturatef(name(a, b)); })                         \
    __WL_PAIRWISE_2(P, name##2_rn, name##_rn)                                                      \
    __WL_FOR_KERNELS(__WL_DEVICE P name##2_sat(P a, P b) { return {name##_sat(a.x, b.x), name##_sat(a.y, b.y)}; })

#define __WL_STEP(H, P, op, by)                                                                    \
    __WL_BOTH H& operator op(H& a) { return a += H(by); }                                          \
    __WL_BOTH H operator op(H& a, int) { H old = a; return op a, old; }

#define __WL_COMPARISON(H, P, name, value)                                                         \
    __WL_BOTH bool __h##name(H x, H y) { float a = x, b = y; return value; }                       \
    __WL_BOTH bool __hb##name##2(P a, P b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }  \
    __WL_BOTH unsigned __h##name##2_mask(P a, P b) {                                               \
        return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u;                  \
    }                                                                                              \
    __WL_PAIRWISE_2(P, __h##name##2, __h##name)
#define __WL_ORDER(H, P, op, name, value, pairs)                                                   \
    __WL_COMPARISON(H, P, name, value)                                                             \
    __WL_COMPARISON(H, P, name##u, a != a || b != b || value)                                      \
    __WL_BOTH bool operator op(P a, P b) { return pairs(a, b); }

#define __WL_FUNCTION(H, P, name, function)                                                        \
    __WL_FOR_KERNELS(__WL_DEVICE H h##name(H a) { return function(a); }                                             \
    __WL_DEVICE P h2##name(P a) { return {h##name(a.x), h##name(a.y)}; })

#define __WL_INTEGER(mode, H, h, name, T)                                                          \
    __WL_BOTH H __##name##2##h##_##mode(T x) { return __wl::narrow<H, unsigned short>(x, __wl::mode); } \
    __WL_BOTH T __##h##2##name##_##mode(H x) { return __wl::to_integer<T>((float)x, __wl::mode); }
#define __WL_FROM_FLOAT(mode, H, h) \
    __WL_BOTH H __float2##h##_##mode(float x) { return __wl::narrow<H, unsigned short>(x, __wl::mode); }

namespace __wl {

// Hides where a value came from, so that no product is fused with a sum.
template <typename H> __WL_BOTH H unfused(H value) {
    unsigned bits = __builtin_bit_cast(unsigned short, value);
    __WL_PURE_ASM("" : "+r"(bits));
    return __builtin_bit_cast(H, (unsigned short)bits);
}

}  // namespace __wl

#define __WL_NARROW_LIBRARY(H, P, h)                                                               \
    __WL_BOTH H __float2##h(float x) { return x; }                                                 \
    __WL_BOTH H __double2##h(double x) { return x; }                                               \
    __WL_BOTH float __##h##2float(H x) { return x; }                                               \
    __WL_EACH_ROUNDING(__WL_FROM_FLOAT, H, h)                                                      \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, short, short)                                           \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, ushort, unsigned short)                                 \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, int, int)                                               \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, uint, unsigned)                                         \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, ll, long long)                                          \
    __WL_EACH_ROUNDING(__WL_INTEGER, H, h, ull, unsigned long long)                                \
    __WL_INTEGER(rz, H, h, char, signed char)                                                      \
    __WL_INTEGER(rz, H, h, uchar, unsigned char)                                                   \
    __WL_REINTERPRET(__##h##_as_short, H, short)                                                   \
    __WL_REINTERPRET(__##h##_as_ushort, H, unsigned short)                                         \
    __WL_REINTERPRET(__short_as_##h, short, H)                                                     \
    __WL_REINTERPRET(__ushort_as_##h, unsigned short, H)                                           \
                                                                                                   \
    __WL_BOTH P make_##h##2(H x, H y) { return {x, y}; }                                           \
    __WL_BOTH P __halves2##h##2(H x, H y) { return {x, y}; }                                       \
    __WL_BOTH P __##h##2##h##2(H x) { return {x, x}; }                                             \
    __WL_BOTH P __float2##h##2_rn(float x) { return __floats2##h##2_rn(x, x); }                    \
    __WL_BOTH P __float22##h##2_rn(float2 v) { return __floats2##h##2_rn(v.x, v.y); }              \
    __WL_BOTH float2 __##h##22float2(P v) { return {v.x, v.y}; }                                   \
    __WL_BOTH H __low2##h(P v) { return v.x; }                                                     \
    __WL_BOTH H __high2##h(P v) { return v.y; }                                                    \
    __WL_BOTH float __low2float(P v) { return v.x; }                                               \
    __WL_BOTH float __high2float(P v) { return v.y; }                                              \
    __WL_BOTH P __low2##h##2(P v) { return {v.x, v.x}; }                                           \
    __WL_BOTH P __high2##h##2(P v) { return {v.y, v.y}; }                                          \
    __WL_BOTH P __lows2##h##2(P a, P b) { return {a.x, b.x}; }                                     \
    __WL_BOTH P __highs2##h##2(P a, P b) { return {a.y, b.y}; }                                    \
    __WL_BOTH P __lowhigh2highlow(P v) { return {v.y, v.x}; }                                      \
                                                                                                   \
    __WL_ARITHMETIC(H, P, +, __hadd)                                                               \
    __WL_ARITHMETIC(H, P, -, __hsub)                                                               \
    __WL_ARITHMETIC(H, P, *, __hmul)                                                               \
    __WL_ARITHMETIC(H, P, /, __hdiv)                                                               \
    __WL_STEP(H, P, ++, 1.0f)                                                                      \
    __WL_STEP(H, P, --, -1.0f)                                                                     \
    __WL_PAIRWISE_1(P, __hneg2, __hneg)                                                            \
    __WL_PAIRWISE_1(P, __habs2, __habs)                                                            \
    __WL_PAIRWISE_2(P, __h2div, __hdiv)                                                            \
    __WL_PAIRWISE_2(P, __hmax2, __hmax)                                                            \
    __WL_PAIRWISE_2(P, __hmin2, __hmin)                                                            \
    __WL_ONLY(H) H operator-(Same a) { return __hneg(a); }                                         \
    __WL_ONLY(H) H operator+(Same a) { return a; }                                                 \
    __WL_BOTH P operator-(P a) { return __hneg2(a); }                                              \
    __WL_BOTH P operator+(P a) { return a; }                                                       \
    __WL_FOR_KERNELS(__WL_DEVICE H __hfma_sat(H a, H b, H c) { return __saturatef(__hfma(a, b, c)); }               \
    __WL_DEVICE H __hfma_relu(H a, H b, H c) { return a = __hfma(a, b, c), a < 0.0f ? H(0.0f) : a; }) \
    __WL_PAIRWISE_3(P, __hfma2, __hfma)                                                            \
    __WL_PAIRWISE_3(P, __hfma2_sat, __hfma_sat)                                                    \
    __WL_PAIRWISE_3(P, __hfma2_relu, __hfma_relu)                                                  \
    __WL_FOR_KERNELS(__WL_DEVICE P __hcmadd(P a, P b, P c) {                                                        \
        return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))}; \
    })                                                                                              \
                                                                                                   \
    __WL_ORDER(H, P, ==, eq, a == b, __hbeq2)                                                      \
    __WL_ORDER(H, P, !=, ne, a < b || a > b, __hbneu2)                                             \
    __WL_ORDER(H, P, <, lt, a < b, __hblt2)                                                        \
    __WL_ORDER(H, P, <=, le, a <= b, __hble2)                                                      \
    __WL_ORDER(H, P, >, gt, a > b, __hbgt2)                                                        \
    __WL_ORDER(H, P, >=, ge, a >= b, __hbge2)                                                      \
    __WL_BOTH bool __hisnan(H a) { return __builtin_isnan((float)a); }                             \
    __WL_BOTH int __hisinf(H a) { return __builtin_isinf_sign((float)a); }                         \
    __WL_BOTH H __hmax_nan(H a, H b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b); }  \
    __WL_BOTH H __hmin_nan(H a, H b) { return __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b); }  \
    __WL_PAIRWISE_1(P, __hisnan2, __hisnan)                                                        \
    __WL_PAIRWISE_2(P, __hmax2_nan, __hmax_nan)                                                    \
    __WL_PAIRWISE_2(P, __hmin2_nan, __hmin_nan)                                                    \
                                                                                                   \
    __WL_FUNCTION(H, P, sqrt, sqrtf) __WL_FUNCTION(H, P, rsqrt, rsqrtf)                            \
    __WL_FUNCTION(H, P, rcp, __wl_frcp_s) __WL_FUNCTION(H, P, exp, __expf)                         \
    __WL_FUNCTION(H, P, exp2, exp2f) __WL_FUNCTION(H, P, exp10, __exp10f)                          \
    __WL_FUNCTION(H, P, log, logf) __WL_FUNCTION(H, P, log2, log2f)                                \
    __WL_FUNCTION(H, P, log10, log10f) __WL_FUNCTION(H, P, sin, sinf)                              \
    __WL_FUNCTION(H, P, cos, cosf) __WL_FUNCTION(H, P, tanh, tanhf)                                \
    __WL_FUNCTION(H, P, tanh_approx, tanhf) __WL_FUNCTION(H, P, floor, floorf)                     \
    __WL_FUNCTION(H, P, ceil, ceilf) __WL_FUNCTION(H, P, trunc, truncf)                            \
    __WL_FUNCTION(H, P, rint, rintf)                                                               \
                                                                                                   \
    __WL_FOR_KERNELS(__WL_ATOMIC_LOOP(atomicAdd, P, unsigned, old + value)                                          \
    __WL_DEVICE H atomicAdd(H* address, H value) {                                                 \
        auto add = [=](unsigned short old) __attribute__((always_inline, nodebug)) {               \
            return __##h##_as_ushort(__ushort_as_##h(old) + value);                                \
        };                                                                                         \
        return __ushort_as_##h(__wl_atomic_16(address, add));                                      \
    })
