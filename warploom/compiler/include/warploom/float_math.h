// FP32 functions, built on the special-function instructions and short polynomials.
#pragma once

// Error terms are computed on purpose here, and fusing would cancel them.
#pragma clang fp contract(off)

// In the support library: x modulo pi / 2 for any finite x, and the number of quarter turns.
extern "C" __device__ unsigned long long __wl_reduce_angle(float x);

namespace __wl {

constexpr float LOG2_E = 1.44269502f, LOG2_E_REST = 1.92596299e-8f;
constexpr float LN_2 = 0.693147182f, LN_2_REST = -1.90465430e-9f;
constexpr float HALF_PI = 1.57079637f, HALF_PI_REST = -4.37113883e-8f;
constexpr float INFINITE = __builtin_inff();
constexpr float ROUNDER = 12582912.0f;  // Adding it rounds to an integer, left in the low bits.

// A number of about twice the precision.
struct Sum { float high, low; };

__WL_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__WL_DEVICE float abs(float x) { return __builtin_fabsf(x); }
__WL_DEVICE float with_sign(float x, float sign) { return __builtin_copysignf(x, sign); }

// Coefficients come highest first.
template <typename... Rest>
__WL_DEVICE float polynomial(float x, float sum, Rest... rest) {
    ((sum = fma(sum, x, rest)), ...);
    return sum;
}

// 2^n 2^f with a whole n and a small f, so that f can be computed with next to no error.
__WL_DEVICE float exp(float x, float correction = 0.0f, float octaves = 0.0f) {
    float shifted = __builtin_fmaxf(fma(x, LOG2_E, ROUNDER), ROUNDER - 125);
    float n = __builtin_fminf(shifted, ROUNDER + 127) - ROUNDER;
    float f = fma(x, LOG2_E_REST, fma(x, LOG2_E, -n));
    if (!__builtin_constant_p(correction) || correction != 0.0f) f = fma(correction, LOG2_E, f);
    return __wl_fexp2_s(f) * __wl_fexp2_s(octaves != 0.0f ? n + octaves : n);
}

__WL_DEVICE float expm1(float x) {
    if (!(abs(x) < 0.75f)) return exp(x) - 1.0f;
    float series = polynomial(x, 1 / 3628800.f, 1 / 362880.f, 1 / 40320.f, 1 / 5040.f, 1 / 720.f,
                              1 / 120.f, 1 / 24.f, 1 / 6.f, 0.5f);
    return with_sign(fma(x * series, x, x), x);
}

// For finite x > 0. With x = 2^n (1 + f) and s = f / (2 + f): n ln 2 + 2 (s + s^3/3 + s^5/5 ...).
__WL_DEVICE Sum precise_log(float x) {
    int scaled = x < 0x1p-126f ? 24 : 0;
    int bits = __float_as_int(x * __int_as_float((127 + scaled) << 23));
    int exponent = (bits - 0x3f3504f3) >> 23;  // 1 + f is within a factor of sqrt(2) of 1.
    float f = __int_as_float(bits - (exponent << 23)) - 1.0f, n = exponent - scaled;
    float inverse = __wl_frcp_s(2.0f + f), s = f * inverse, square = s * s;
    float s_rest = fma(-s, f, fma(-2.0f, s, f)) * inverse;
    float series = polynomial(square, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f) * square;
    float tail = fma(series, s, 2.0f * fma(s_rest, square, s_rest));
    constexpr float LN_2_TOP = 0x1.62e4p-1f, LN_2_BELOW = 1.42860677e-6f;  // n LN_2_TOP is exact.
    float high = fma(n, LN_2_TOP, 2.0f * s);
    float low = fma(n, LN_2_BELOW, tail + (fma(n, LN_2_TOP, -high) + 2.0f * s));
    float sum = high + low;
    return {sum, (high - sum) + low};
}

// The natural logarithm times (factor + rest).
__WL_DEVICE float log(float x, float factor, float rest) {
    if (!(x > 0.0f && x < INFINITE)) return __wl_flog2_s(x);
    Sum y = precise_log(x);
    return rest == 0.0f ? y.high : fma(y.high, factor, fma(y.high, rest, y.low * factor));
}

__WL_DEVICE float log1p(float x) {
    float u = 1.0f + x;
    if (!(u > 0.0f && u < INFINITE)) return __wl_flog2_s(u);
    if (u == 1.0f) return x;
    Sum y = precise_log(u);
    return y.high + fma(x - (u - 1.0f), __wl_frcp_s(u), y.low);
}

__WL_DEVICE float pow(float x, float y) {
    if (__builtin_constant_p(y) && y == 2.0f) return x * x;
    float base = abs(x), result;
    if (y == 0.0f || x == 1.0f || (base == 1.0f && abs(y) == INFINITE)) return 1.0f;
    bool whole = __builtin_truncf(y) == y, odd = whole && abs(y) < 0x1p24f && (int)y % 2;
    if (x < 0.0f && base < INFINITE && !whole) return __builtin_nanf("");
    if (base == 2.0f) {  // Programs count on these being exact.
        result = __wl_fexp2_s(y);
    } else if (base > 0.0f && base < INFINITE) {
        Sum ln = precise_log(base);
        float power = y * ln.high;
        result = exp(power, abs(power) < 200.0f ? fma(y, ln.low, fma(y, ln.high, -power)) : 0.0f);
    } else {
        result = __wl_fexp2_s(y * __wl_flog2_s(base));
    }
    return odd ? with_sign(result, x) : result;
}

__WL_DEVICE float cbrt(float x) {
    float a = abs(x), root = __wl_fexp2_s(__wl_flog2_s(a) * (1 / 3.f));
    if (a > 0.0f && a < INFINITE) root = fma(a / (root * root) - root, 1 / 3.f, root);
    return with_sign(root, x);
}

__WL_DEVICE float hypot(float x, float y) {
    float large = __builtin_fmaxf(abs(x), abs(y));
    if (large == INFINITE) return large;
    float scale = large > 0x1p60f ? 0x1p-70f : large < 0x1p-60f ? 0x1p90f : 1.0f;
    x *= scale, y *= scale;
    return __builtin_sqrtf(fma(x, x, y * y)) / scale;
}

__WL_DEVICE float next_after(float x, float y) {
    if (x != x || y != y || x == y) return x != x ? x : y;
    if (x == 0.0f) return with_sign(0x1p-149f, y);
    return __int_as_float(__float_as_int(x) + ((x < y) == (x > 0.0f) ? 1 : -1));
}

// The sine of x plus some quarter turns.
__WL_DEVICE float sin(float x, int quarters) {
    float shifted = fma(x, 0.636619772f, ROUNDER), n = shifted - ROUNDER;
    float r = fma(n, 1.71512451e-15f, fma(n, -HALF_PI_REST, fma(n, -HALF_PI, x)));
    int turns = __float_as_int(shifted);
    if (abs(x) > 32768.0f) {
        unsigned long long reduced = __wl_reduce_angle(x);
        r = __int_as_float(reduced), turns = reduced >> 32;
    }
    if (quarters == 0 && x == 0.0f) return x;
    turns += quarters;
    float square = r * r;
    float sine = fma(polynomial(square, 1 / 362880.f, -1 / 5040.f, 1 / 120.f, -1 / 6.f) * square, r, r);
    float cosine = polynomial(square, -1 / 3628800.f, 1 / 40320.f, -1 / 720.f, 1 / 24.f, -0.5f, 1.0f);
    return __int_as_float(__float_as_int(turns & 1 ? cosine : sine) ^ (turns & 2) << 30);
}

__WL_DEVICE float atan2(float y, float x) {
    if (x != x || y != y) return x + y;
    float small = __builtin_fminf(abs(x), abs(y)), large = __builtin_fmaxf(abs(x), abs(y));
    float t = small == 0.0f ? 0.0f : small == large ? 1.0f : small / large, square = t * t;
    float series = polynomial(square, -0.00244702236f, 0.0137502467f, -0.0362701081f, 0.0628435463f,
                              -0.0867316797f, 0.110379934f, -0.142791107f, 0.199997663f, -0.333333313f);
    float angle = fma(series * square, t, t);
    if (abs(y) > abs(x)) angle = (HALF_PI_REST - angle) + HALF_PI;
    if (__builtin_signbit(x)) angle = (2 * HALF_PI_REST - angle) + 2 * HALF_PI;
    return with_sign(angle, y);
}

__WL_DEVICE float cosh(float x) {
    float half = exp(abs(x), 0.0f, -1.0f);
    if (abs(x) > 88.0f) half = exp(abs(x) - 1.0f) * 1.35914091f;
    return fma(0.25f, __wl_frcp_s(half), half);
}

__WL_DEVICE float sinh(float x) {
    float square = x * x;
    if (square < 1.0f)
        return fma(polynomial(square, 1 / 362880.f, 1 / 5040.f, 1 / 120.f, 1 / 6.f) * square, x, x);
    if (abs(x) > 16.0f) return with_sign(cosh(x), x);
    float half = exp(abs(x), 0.0f, -1.0f);
    return with_sign(fma(-0.25f, __wl_frcp_s(half), half), x);
}

__WL_DEVICE float tanh(float x) {
    float square = x * x;
    if (square < 0.3f) {
        float series = polynomial(square, 6404582 / 10854718875.f, -929569 / 638512875.f,
                                  21844 / 6081075.f, -1382 / 155925.f, 62 / 2835.f, -17 / 315.f,
                                  2 / 15.f, -1 / 3.f);
        return with_sign(fma(series * square, x, x), x);
    }
    return with_sign(fma(-2.0f, __wl_frcp_s(__wl_fexp2_s(2 * LOG2_E * abs(x)) + 1.0f), 1.0f), x);
}

__WL_DEVICE float erf(float x) {
    if (!(abs(x) >= 1.0f))
        return fma(polynomial(x * x, 7.88249745e-5f, -0.000801885501f, 0.00518931216f, -0.0268543288f,
                              0.112835974f, -0.37612626f, 0.128379166f), x, x);
    float log_of_rest = polynomial(__builtin_fminf(abs(x), 4.0f) - 1.0f, -1.82845088e-5f,
                                   0.000268620905f, -0.00196331786f, 0.00999259949f, -0.041534286f,
                                   -0.843114197f, -2.6389668f, -1.84960556f);
    return with_sign(1.0f - __wl_fexp2_s(log_of_rest * LOG2_E), x);
}

// erfc(x), given x^2 exactly as u times v. The polynomial is (1 + 2x) exp(x^2) erfc(x) - 1.
__WL_DEVICE float erfc(float x, float u, float v) {
    float a = __builtin_fminf(abs(x), 10.5f), square = u * v;
    float level = polynomial((a - 2.0f) / (a + 2.0f),
                             3.17901293e-05f, -0.000352331076f, -0.00124917957f, 0.00126471182f,
                             0.00863252303f, -0.00804308285f, -0.0542034529f, 0.164053168f,
                             -0.166031503f, -0.0927639046f, 0.276978394f);
    float tail = square > 110.0f ? 0.0f : exp(-square, fma(-u, v, square));
    tail = fma(level, tail, tail) / fma(2.0f, a, 1.0f);
    return x < 0.0f ? 2.0f - tail : tail;
}

}  // namespace __wl

#ifndef __WL_NO_FMAD
#pragma clang fp contract(fast)
#endif
