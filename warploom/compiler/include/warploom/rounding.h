// Conversions in a stated rounding, on either side.
#pragma once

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
