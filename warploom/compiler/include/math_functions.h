// The math library, as CUDA names it. What is more than an instruction or two is in float_math.h.
#pragma once

#include "host_defines.h"

#ifdef __CUDA__
#include "warploom/float_math.h"

// With --use_fast_math, expf is __expf, and so on.
#ifdef __USE_FAST_MATH__
#define __WL_FAST_OR(fast, exact) (fast)
#else
#define __WL_FAST_OR(fast, exact) (exact)
#endif

namespace __wl {
// A square stays a product, which also holds for a negative number.
__WL_DEVICE float fast_pow(float x, float y) {
    return __builtin_constant_p(y) && y == 2 ? x * x : __wl_fexp2_s(y * __wl_flog2_s(x));
}
}  // namespace __wl

// Defines sqrtf and the overload sqrt(float), here and in namespace std.
#define __WL_FLOAT_1(Result, name, value)                   \
    __WL_DEVICE Result name##f(float x) { return value; }   \
    __WL_DEVICE Result name(float x) { return name##f(x); } \
    namespace std { using ::name; using ::name##f; }
#define __WL_FLOAT_2(name, Y, value)                                \
    __WL_DEVICE float name##f(float x, Y y) { return value; }       \
    __WL_DEVICE float name(float x, Y y) { return name##f(x, y); }  \
    namespace std { using ::name; using ::name##f; }

// The functions of doubles are in the support library. Clang works out those of constants itself.
#define __WL_LIBRARY(Result, name, ...) extern "C" __device__ __attribute__((const)) Result __wl_##name(__VA_ARGS__);
#ifndef __OPTIMIZE__
#define __WL_CALL(name, ...) __wl_##name(__VA_ARGS__)
#else
#define __WL_CALL(name, ...) \
    (__builtin_constant_p(__builtin_##name(__VA_ARGS__)) ? __builtin_##name(__VA_ARGS__) : __wl_##name(__VA_ARGS__))
#endif
__WL_LIBRARY(int, ilogb, double)
__WL_LIBRARY(float, fmodf, float, float)
__WL_LIBRARY(float, ldexpf, float, int)
__WL_LIBRARY(double, ldexp, double, int)
extern "C" __device__ double __wl_remquo(double, double, int*);

// Any other argument makes it a function of doubles, as in C++.
#define __WL_MATH_1(name, value)                                                       \
    __WL_LIBRARY(double, name, double)                                                 \
    __WL_DEVICE double name(double x) { return __WL_CALL(name, x); }                   \
    template <typename T> requires(__is_integral(T))                                   \
    __WL_DEVICE double name(T x) { return name((double)x); }                           \
    __WL_FLOAT_1(float, name, value)
#define __WL_MATH_2(name, value)                                                       \
    __WL_LIBRARY(double, name, double, double)                                         \
    __WL_DEVICE double name(double x, double y) { return __WL_CALL(name, x, y); }      \
    template <typename X, typename Y> requires(__is_arithmetic(X) && __is_arithmetic(Y)) \
    __WL_DEVICE double name(X x, Y y) { return name((double)x, (double)y); }           \
    __WL_FLOAT_2(name, float, value)

__WL_DEVICE double fabs(double x) { return __builtin_fabs(x); }
template <typename T> requires(__is_integral(T)) __WL_DEVICE double fabs(T x) { return __builtin_fabs(x); }
__WL_FLOAT_1(float, fabs, __builtin_fabsf(x))
__WL_MATH_1(sqrt, __builtin_sqrtf(x))
__WL_MATH_1(floor, __builtin_floorf(x))
__WL_MATH_1(ceil, __builtin_ceilf(x))
__WL_MATH_1(trunc, __builtin_truncf(x))
__WL_MATH_1(round, __builtin_roundf(x))
__WL_MATH_1(rint, __builtin_roundevenf(x))
__WL_MATH_1(nearbyint, __builtin_roundevenf(x))
__WL_MATH_1(exp, __WL_FAST_OR(__wl_fexp2_s(x * __wl::LOG2_E), __wl::exp(x)))
__WL_MATH_1(exp2, __wl_fexp2_s(x))
__WL_MATH_1(expm1, __wl::expm1(x))
__WL_MATH_1(log, __WL_FAST_OR(__wl_flog2_s(x) * __wl::LN_2, __wl::log(x, 1.0f, 0.0f)))
__WL_MATH_1(log2, __WL_FAST_OR(__wl_flog2_s(x), __wl::log(x, __wl::LOG2_E, __wl::LOG2_E_REST)))
__WL_MATH_1(log10, __WL_FAST_OR(__wl_flog2_s(x) * 0.30103f, __wl::log(x, 0.434294492f, -1.01030500e-8f)))
__WL_MATH_1(log1p, __wl::log1p(x))
__WL_MATH_1(cbrt, __wl::cbrt(x))
__WL_MATH_1(sin, __wl::sin(x, 0))
__WL_MATH_1(cos, __wl::sin(x, 1))
__WL_MATH_1(tan, __wl::sin(x, 0) / __wl::sin(x, 1))
__WL_MATH_1(atan, __wl::atan2(x, 1.0f))
__WL_MATH_1(asin, __wl::atan2(x, __builtin_sqrtf(__builtin_fmaf(-x, x, 1.0f))))
__WL_MATH_1(acos, __wl::atan2(__builtin_sqrtf(__builtin_fmaf(-x, x, 1.0f)), x))
__WL_MATH_1(sinh, __wl::sinh(x))
__WL_MATH_1(cosh, __wl::cosh(x))
__WL_MATH_1(tanh, __wl::tanh(x))
__WL_MATH_1(erf, __wl::erf(x))
__WL_MATH_1(erfc, __wl::erfc(x, x, x))
__WL_MATH_2(fmin, __builtin_fminf(x, y))
__WL_MATH_2(fmax, __builtin_fmaxf(x, y))
__WL_MATH_2(copysign, __builtin_copysignf(x, y))
__WL_MATH_2(fmod, __wl_fmodf(x, y))
__WL_MATH_2(pow, __WL_FAST_OR(__wl::fast_pow(x, y), __wl::pow(x, y)))
__WL_MATH_2(atan2, __wl::atan2(x, y))
__WL_MATH_2(hypot, __wl::hypot(x, y))
__WL_MATH_2(fdim, x <= y ? 0.0f : x - y)
__WL_MATH_2(nextafter, __wl::next_after(x, y))

// Rare functions of floats take the slow way, through doubles.
__WL_MATH_1(asinh, asinh((double)x))
__WL_MATH_1(acosh, acosh((double)x))
__WL_MATH_1(atanh, atanh((double)x))
__WL_MATH_1(lgamma, lgamma((double)x))
__WL_MATH_1(tgamma, tgamma((double)x))
__WL_MATH_1(logb, logb((double)x))
__WL_MATH_2(remainder, remainder((double)x, (double)y))

// What CUDA adds to C. `value` is in terms of the double x, `single` of the float x.
#define __WL_EXTRA(name, value, single)                                           \
    __WL_DEVICE double name(double x) { return value; }                           \
    template <typename T> requires(__is_integral(T))                              \
    __WL_DEVICE double name(T x) { return name((double)x); }                      \
    __WL_DEVICE float name##f(float x) { return single; }                         \
    __WL_DEVICE float name(float x) { return name##f(x); }
#define __WL_SUPPORTED(name, single) __WL_LIBRARY(double, name, double) __WL_EXTRA(name, __wl_##name(x), single)
__WL_SUPPORTED(exp10, __WL_FAST_OR(__wl_fexp2_s(x * 3.32192809f), __wl::pow(10.0f, x)))
__WL_SUPPORTED(sinpi, __wl_sinpi(x))
__WL_SUPPORTED(cospi, __wl_cospi(x))
__WL_SUPPORTED(erfinv, __wl_erfinv(x))
__WL_SUPPORTED(erfcinv, __wl_erfcinv(x))
__WL_SUPPORTED(erfcx, __wl_erfcx(x))
__WL_SUPPORTED(normcdf, 0.5f * __wl::erfc(-0.707106781f * x, x, 0.5f * x))
__WL_EXTRA(normcdfinv, 0.0 - 1.4142135623730951 * erfcinv(2 * x), normcdfinv((double)x))
__WL_EXTRA(rcbrt, 1 / cbrt(x), rcbrt((double)x))

#define __WL_TO_WHOLE(Result, name, rounding)                 \
    __WL_DEVICE Result name(double x) { return rounding(x); } \
    __WL_FLOAT_1(Result, name, rounding(x))
__WL_TO_WHOLE(long, lround, round)
__WL_TO_WHOLE(long, lrint, rint)
__WL_TO_WHOLE(long long, llround, round)
__WL_TO_WHOLE(long long, llrint, rint)
__WL_TO_WHOLE(int, ilogb, __wl_ilogb)

namespace __wl {
__WL_DEVICE float ldexp(float x, int n) { return __wl_ldexpf(x, n); }
__WL_DEVICE double ldexp(double x, int n) { return __wl_ldexp(x, n); }
}  // namespace __wl

// Functions with one body for both types. `f` is the suffix of the name.
#define __WL_EITHER(T, f)                                                                          \
    __WL_DEVICE T ldexp##f(T x, int n) { return __wl::ldexp(x, n); }                               \
    __WL_DEVICE T scalbn##f(T x, int n) { return ldexp##f(x, n); }                                 \
    __WL_DEVICE T scalbln##f(T x, long n) { return ldexp##f(x, n < -9999 ? -9999 : n > 9999 ? 9999 : n); } \
    __WL_DEVICE T frexp##f(T x, int* n) {                                                          \
        return ldexp##f(x, -(*n = x != 0 && __builtin_isfinite(x) ? ilogb(x) + 1 : 0));            \
    }                                                                                              \
    __WL_DEVICE T modf##f(T x, T* whole) {                                                         \
        return *whole = trunc(x), copysign(__builtin_isinf(x) ? 0 : x - *whole, x);                \
    }                                                                                              \
    __WL_DEVICE T remquo##f(T x, T y, int* n) { return __wl_remquo(x, y, n); }                     \
    __WL_DEVICE void sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); }                      \
    __WL_DEVICE void sincospi##f(T x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); }                \
    __WL_DEVICE T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                  \
    __WL_DEVICE T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                       \
    __WL_DEVICE T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }        \
    __WL_DEVICE T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                     \
    __WL_DEVICE T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }
__WL_EITHER(float, f)
__WL_EITHER(float, )
__WL_EITHER(double, )
template <typename T> requires(__is_integral(T)) __WL_DEVICE double ldexp(T x, int n) { return ldexp((double)x, n); }
namespace std {
using ::ldexp, ::ldexpf, ::scalbn, ::scalbnf, ::frexp, ::frexpf, ::modf, ::modff, ::remquo, ::remquof;
}

__WL_DEVICE float pow(float x, int y) { return powf(x, y); }
__WL_DEVICE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__WL_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__WL_DEVICE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
template <typename A, typename B, typename C> requires(__is_arithmetic(A) && __is_arithmetic(B) && __is_arithmetic(C))
__WL_DEVICE double fma(A a, B b, C c) { return __builtin_fma(a, b, c); }
__WL_DEVICE float fdividef(float x, float y) { return x / y; }
__WL_DEVICE float nanf(const char*) { return __builtin_nanf(""); }
__WL_DEVICE double nan(const char*) { return __builtin_nan(""); }

__WL_DEVICE float rsqrtf(float x) { return __wl_frsqrt_s(x); }
__WL_DEVICE float rsqrt(float x) { return rsqrtf(x); }
__WL_DEVICE double rsqrt(double x) { return 1.0 / sqrt(x); }
template <typename T> requires(__is_integral(T)) __WL_DEVICE double rsqrt(T x) { return rsqrt((double)x); }

#define __WL_CLASSIFY(name)                                               \
    __WL_DEVICE bool name(float x) { return __builtin_##name(x); }        \
    __WL_DEVICE bool name(double x) { return __builtin_##name(x); }       \
    namespace std { using ::name; }
__WL_CLASSIFY(isnan)
__WL_CLASSIFY(isinf)
__WL_CLASSIFY(isfinite)
__WL_CLASSIFY(signbit)

__WL_DEVICE int abs(int x) { return x < 0 ? -x : x; }
__WL_DEVICE long abs(long x) { return x < 0 ? -x : x; }
__WL_DEVICE long long abs(long long x) { return x < 0 ? -x : x; }
__WL_DEVICE float abs(float x) { return fabsf(x); }
__WL_DEVICE double abs(double x) { return fabs(x); }
__WL_DEVICE long labs(long x) { return abs(x); }
__WL_DEVICE long long llabs(long long x) { return abs(x); }
namespace std { using ::abs; using ::fma; using ::fmaf; using ::pow; using ::labs; using ::llabs; using ::nan; using ::nanf; }

#define __WL_MIN_MAX(T)                                    \
    __WL_BOTH T min(T a, T b) { return b < a ? b : a; }    \
    __WL_BOTH T max(T a, T b) { return b > a ? b : a; }
__WL_MIN_MAX(int)
__WL_MIN_MAX(unsigned)
__WL_MIN_MAX(long)
__WL_MIN_MAX(unsigned long)
__WL_MIN_MAX(long long)
__WL_MIN_MAX(unsigned long long)
__WL_BOTH float min(float a, float b) { return __builtin_fminf(a, b); }
__WL_BOTH float max(float a, float b) { return __builtin_fmaxf(a, b); }
__WL_BOTH double min(double a, double b) { return __builtin_fmin(a, b); }
__WL_BOTH double max(double a, double b) { return __builtin_fmax(a, b); }

// Mixed types meet in their common one.
#define __WL_MIXED(name)                                                   \
    template <typename A, typename B>                                      \
    requires(__is_arithmetic(A) && __is_arithmetic(B) && !__is_same(A, B)) \
    __WL_BOTH auto name(A a, B b) { return name(decltype(a + b)(a), decltype(a + b)(b)); }
__WL_MIXED(min)
__WL_MIXED(max)
__WL_BOTH unsigned umin(unsigned a, unsigned b) { return min(a, b); }
__WL_BOTH unsigned umax(unsigned a, unsigned b) { return max(a, b); }
__WL_BOTH long long llmin(long long a, long long b) { return min(a, b); }
__WL_BOTH long long llmax(long long a, long long b) { return max(a, b); }
__WL_BOTH unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
__WL_BOTH unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }
#endif
