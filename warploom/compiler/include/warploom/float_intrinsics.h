// The fast functions of floats, and arithmetic and conversions in a stated rounding.
#pragma once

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

namespace __wl {

enum Rounding { rn, rz, rd, ru };

// Given the bits of the nearest number, and the sign of its error, those of the wanted neighbour.
template <typename Bits> __WL_BOTH Bits redirect(Bits nearest, int error, Rounding rounding) {
    bool negative = nearest >> (8 * sizeof(Bits) - 1), outwards = (error > 0) != negative;
    if (rounding == rn || error == 0) return nearest;
    if (rounding == rz) return nearest - outwards;
    return (error > 0) == (rounding == ru) ? nearest : outwards ? nearest - 1 : nearest + 1;
}

// `x` as the floating-point type To, which has as many bits as Bits.
template <typename To, typename Bits, typename From> __WL_BOTH To narrow(From x, Rounding rounding) {
    To nearest = x;
    if (rounding == rn) return nearest;
    int error;
    if constexpr (__is_integral(From)) {
        double back = nearest, past = (From)-1 < 0 ? 0x1p63 : 0x1p64;
        using Long = decltype(x + 0ll);
        error = back >= past ? 1 : back < -past ? -1 : ((Long)back > x) - ((Long)back < x);
    } else {
        error = ((From)nearest > x) - ((From)nearest < x);
    }
    return __builtin_bit_cast(To, redirect(__builtin_bit_cast(Bits, nearest), error, rounding));
}

// `x` as the integer To. It saturates, and NaN gives 0.
template <typename To, typename From> __WL_BOTH To to_integer(From x, Rounding rounding) {
    constexpr To least = (To)-1 < 0 ? (To)(~0ull << (8 * sizeof(To) - 1)) : 0, most = ~least;
    From n = rounding == rn ? rint(x) : rounding == rd ? floor(x) : rounding == ru ? ceil(x) : x;
    return n != n ? 0 : n <= (From)least ? least : n >= (From)most ? most : (To)n;
}

}  // namespace __wl

#define __WL_EACH_ROUNDING(X, ...) X(rn, __VA_ARGS__) X(rz, __VA_ARGS__) X(rd, __VA_ARGS__) X(ru, __VA_ARGS__)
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

__WL_DEVICE double __dadd_rn(double a, double b) { return a + b; }
__WL_DEVICE double __dsub_rn(double a, double b) { return a - b; }
__WL_DEVICE double __dmul_rn(double a, double b) { return a * b; }
__WL_DEVICE double __ddiv_rn(double a, double b) { return a / b; }
__WL_DEVICE double __drcp_rn(double a) { return 1 / a; }
__WL_DEVICE double __dsqrt_rn(double a) { return sqrt(a); }
__WL_DEVICE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
