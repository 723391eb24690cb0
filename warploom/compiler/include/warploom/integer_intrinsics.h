// Bit counts, wide and narrow products, and arithmetic on the parts of a word.
#pragma once

__WL_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
__WL_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__WL_DEVICE int __clz(int x) { return __builtin_clzg((unsigned)x, 32); }
__WL_DEVICE int __clzll(long long x) { return __builtin_clzg((unsigned long long)x, 64); }
__WL_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
__WL_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
__WL_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__WL_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__WL_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__WL_DEVICE int __mul24(int a, int b) { return (long long)(a << 8 >> 8) * (b << 8 >> 8); }
__WL_DEVICE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__WL_DEVICE int __dp4a(int a, int b, int c) { return __wl_dp4a(a, b, c); }
__WL_DEVICE unsigned __dp4a(unsigned a, unsigned b, unsigned c) { return __wl_dp4au(a, b, c); }
__WL_DEVICE int __dp4a(char4 a, char4 b, int c) {
    return __dp4a(__builtin_bit_cast(int, a), __builtin_bit_cast(int, b), c);
}
__WL_DEVICE unsigned __dp4a(uchar4 a, uchar4 b, unsigned c) {
    return __dp4a(__builtin_bit_cast(unsigned, a), __builtin_bit_cast(unsigned, b), c);
}
__WL_DEVICE unsigned __vcmpne4(unsigned a, unsigned b) {
    unsigned bytes;
    __WL_PURE_ASM("orc.b %0, %1;" : "=r"(bytes) : "r"(a ^ b));
    return bytes;
}
__WL_DEVICE unsigned __vcmpeq4(unsigned a, unsigned b) { return ~__vcmpne4(a, b); }
__WL_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return __builtin_elementwise_fshl(high, low, shift);
}
__WL_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return __builtin_elementwise_fshr(high, low, shift);
}
__WL_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (int n = 0; n < 4; ++n, selector >>= 4)
        result |= ((selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff) << 8 * n;
    return result;
}
__WL_DEVICE unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
__WL_DEVICE unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}
__WL_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__WL_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
__WL_DEVICE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
template <typename A, typename B> requires(__is_integral(A) && __is_integral(B))  // Not halves.
__WL_DEVICE int __hadd(A a, B b) { return ((long long)(int)a + (int)b) >> 1; }
__WL_DEVICE int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
__WL_DEVICE unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
__WL_DEVICE unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
__WL_DEVICE unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }
__WL_DEVICE unsigned __sad(int a, int b, unsigned c) { return (unsigned)max(a, b) - min(a, b) + c; }

// The position of the offset-th set bit from `base` up, or down if the offset is negative.
__WL_DEVICE unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    if (base > 31) return ~0u;
    // A binary search without branches, upwards from bit 0 of what is left of the mask.
    const unsigned rest = offset > 0 ? mask >> base : __builtin_bitreverse32(mask) >> (31 - base);
    const unsigned wanted = offset > 0 ? offset : -(unsigned)offset;
    unsigned skipped = 0;
    _Pragma("unroll") for (unsigned step = 16; step; step /= 2)
        skipped += __builtin_popcount(rest & ~(~0u << (skipped + step))) < wanted ? step : 0;
    return __builtin_popcount(rest) < wanted ? ~0u : offset > 0 ? base + skipped : base - skipped;
}

#define __WL_DP2A(name, T, Short, Byte, at)                                     \
    __WL_DEVICE T name(T a, T b, T c) {                                         \
        return c + (T)(Short)a * (Byte)(b >> at) + (T)(Short)(a >> 16) * (Byte)(b >> (at + 8)); \
    }
__WL_DP2A(__dp2a_lo, int, short, signed char, 0)
__WL_DP2A(__dp2a_hi, int, short, signed char, 16)
__WL_DP2A(__dp2a_lo, unsigned, unsigned short, unsigned char, 0)
__WL_DP2A(__dp2a_hi, unsigned, unsigned short, unsigned char, 16)

// `value` is one part of the result, in terms of the parts x and y and their range, low to high.
#define __WL_PARTS(name, bits, is_signed, value, ...)                                    \
    __WL_DEVICE unsigned name(unsigned a, unsigned b __VA_ARGS__) {                      \
        constexpr int all = (1 << bits) - 1, low = -is_signed << (bits - 1), high = low + all; \
        unsigned result = 0;                                                             \
        for (int at = 0; at < 32; at += bits) {                                          \
            int x = ((a >> at) - low & all) + low, y = ((b >> at) - low & all) + low;    \
            result |= (unsigned)((value) & all) << at;                                   \
        }                                                                                \
        return result;                                                                   \
    }
#define __WL_SIMD(name, is_signed, ...) \
    __WL_PARTS(name##2, 16, is_signed, __VA_ARGS__) __WL_PARTS(name##4, 8, is_signed, __VA_ARGS__)
#define __WL_SIMD_SIGNS(name, value) __WL_SIMD(name##s, 1, value) __WL_SIMD(name##u, 0, value)
#define __WL_SIMD_ORDER(name, op) __WL_SIMD_SIGNS(__vcmp##name, -(x op y)) __WL_SIMD_SIGNS(__vset##name, x op y)
__WL_SIMD(__vadd, 0, x + y)
__WL_SIMD(__vsub, 0, x - y)
__WL_SIMD(__vaddss, 1, min(max(x + y, low), high))
__WL_SIMD(__vaddus, 0, min(x + y, high))
__WL_SIMD(__vsubss, 1, min(max(x - y, low), high))
__WL_SIMD(__vsubus, 0, max(x - y, low))
__WL_SIMD(__vavgu, 0, (x + y + 1) >> 1)
__WL_SIMD(__vhaddu, 0, (x + y) >> 1)
__WL_SIMD(__vabs, 1, abs(x), = 0)
__WL_SIMD(__vneg, 1, -x, = 0)
__WL_SIMD(__vseteq, 0, x == y)
__WL_SIMD(__vsetne, 0, x != y)
__WL_PARTS(__vcmpeq2, 16, 0, -(x == y))
__WL_PARTS(__vcmpne2, 16, 0, -(x != y))
__WL_SIMD_SIGNS(__vmax, max(x, y))
__WL_SIMD_SIGNS(__vmin, min(x, y))
__WL_SIMD_SIGNS(__vabsdiff, abs(x - y))
__WL_SIMD_ORDER(lt, <) __WL_SIMD_ORDER(le, <=) __WL_SIMD_ORDER(gt, >) __WL_SIMD_ORDER(ge, >=)
__WL_DEVICE unsigned __vsadu4(unsigned a, unsigned b) { return __dp4a(__vabsdiffu4(a, b), 0x01010101u, 0u); }
__WL_DEVICE unsigned __vsads4(unsigned a, unsigned b) { return __dp4a(__vabsdiffs4(a, b), 0x01010101u, 0u); }
