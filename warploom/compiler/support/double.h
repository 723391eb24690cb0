// IEEE 754 double arithmetic in software, with subnormals.
// A double is passed in two integer registers, so these functions take its bits.

#define SIGN (1ull << 63)
#define INFINITE (0x7ffull << 52)
#define QUIET_NAN (0xfffull << 51)

// The value digits * 2^(exponent - 62); bit 62 is the highest one set.
typedef struct { u64 digits; int exponent; } Unpacked;

static inline int is_nan(u64 x) { return (x & ~SIGN) > INFINITE; }
static inline int is_infinite(u64 x) { return (x & ~SIGN) == INFINITE; }
static inline int is_zero(u64 x) { return (x & ~SIGN) == 0; }

// The lowest bit remembers whether any that fell off was set.
static inline u64 shift_sticky(u64 x, int places) {
    return places == 0 ? x : places > 63 ? x != 0 : x >> places | (x << (64 - places) != 0);
}

// For a finite x other than zero.
static inline Unpacked unpack(u64 x) {
    int field = x >> 52 & 0x7ff;
    u64 digits = x << 12 >> 2;
    if (field) return (Unpacked){digits | 1ull << 62, field - 1023};
    int places = __builtin_clzll(digits) - 1;
    return (Unpacked){digits << places, -1022 - places};
}

// The bits, without sign, of digits * 2^(exponent - 62) in a format with this many fraction bits
// and this bias. A carry out of the fraction runs into the exponent, as it should.
static inline __attribute__((always_inline)) u64 round_to(u64 digits, int exponent, int fraction, int bias) {
    if (digits == 0) return 0;
    int places = __builtin_clzll(digits) - 1, field = exponent - places + bias;
    digits = places < 0 ? shift_sticky(digits, 1) : digits << places;
    if (field > 2 * bias) return (u64)(2 * bias + 1) << fraction;
    if (field < 1) digits = shift_sticky(digits, 1 - field), field = 1;
    int dropped = 62 - fraction;
    digits += (1ull << (dropped - 1)) - 1 + (digits >> dropped & 1);
    return ((u64)(field - 1) << fraction) + (digits >> dropped);
}

static u64 pack(u64 digits, int exponent) { return round_to(digits, exponent, 52, 1023); }

// The roundings, numbered as the hardware numbers them.
enum { NEAREST, TOWARD_ZERO, DOWN, UP };

// The bits of digits * 2^(exponent - 62), in a format with this many fraction bits and this bias.
static u64 round_as(int negative, u64 digits, int exponent, int fraction, int bias, int mode) {
    u64 infinity = (u64)(2 * bias + 1) << fraction, sign = negative ? infinity + (1ull << fraction) : 0;
    if (mode == NEAREST || digits == 0) return sign | round_to(digits, exponent, fraction, bias);
    int outwards = mode == (negative ? DOWN : UP);
    int places = __builtin_clzll(digits) - 1, field = exponent - places + bias;
    digits = places < 0 ? shift_sticky(digits, 1) : digits << places;
    if (field > 2 * bias) return sign | (infinity - !outwards);
    if (field < 1) digits = shift_sticky(digits, 1 - field), field = 1;
    if (outwards) digits += (1ull << (62 - fraction)) - 1;
    return sign | (((u64)(field - 1) << fraction) + (digits >> (62 - fraction)));
}

// Each operation below is compiled twice: for the nearest result, and for a mode given at run time.
#define IN_ANY_ROUNDING static inline __attribute__((always_inline)) u64

IN_ANY_ROUNDING signed_pack(u64 sign, u64 digits, int exponent, int mode) {
    return mode == NEAREST ? sign | pack(digits, exponent) : round_as(sign >> 63, digits, exponent, 52, 1023, mode);
}

IN_ANY_ROUNDING sum_of(u64 a, u64 b, int mode) {
    u64 large = (a & ~SIGN) < (b & ~SIGN) ? b : a, small = a ^ b ^ large;
    if (is_nan(large) || (is_infinite(large) && (a ^ b) == SIGN)) return QUIET_NAN;
    if ((a ^ b) == SIGN) return mode == DOWN ? SIGN : 0;
    if (is_infinite(large) || is_zero(small)) return large;
    Unpacked x = unpack(large), y = unpack(small);
    u64 aligned = shift_sticky(y.digits, x.exponent - y.exponent);
    return signed_pack(large & SIGN, (a ^ b) & SIGN ? x.digits - aligned : x.digits + aligned, x.exponent, mode);
}

IN_ANY_ROUNDING product_of(u64 a, u64 b, int mode) {
    u64 sign = (a ^ b) & SIGN;
    int infinite = is_infinite(a) || is_infinite(b), zero = is_zero(a) || is_zero(b);
    if (is_nan(a) || is_nan(b) || (infinite && zero)) return QUIET_NAN;
    if (infinite || zero) return sign | (infinite ? INFINITE : 0);
    Unpacked x = unpack(a), y = unpack(b);
    u64 x0 = (u32)x.digits, x1 = x.digits >> 32, y0 = (u32)y.digits, y1 = y.digits >> 32;
    u64 low = x0 * y0, middle = x0 * y1 + x1 * y0 + (low >> 32), high = x1 * y1 + (middle >> 32);
    return signed_pack(sign, high | ((u32)(low | middle) != 0), x.exponent + y.exponent + 2, mode);
}

IN_ANY_ROUNDING quotient_of(u64 a, u64 b, int mode) {
    u64 sign = (a ^ b) & SIGN;
    int infinite = is_infinite(a) || is_zero(b), zero = is_zero(a) || is_infinite(b);
    if (is_nan(a) || is_nan(b) || (infinite && zero)) return QUIET_NAN;
    if (infinite || zero) return sign | (infinite ? INFINITE : 0);
    Unpacked x = unpack(a), y = unpack(b);
    u64 quotient = 0, rest = x.digits;
    for (int step = 0; step < 56; ++step) {
        int fits = rest >= y.digits;
        rest = (fits ? rest - y.digits : rest) << 1;
        quotient = quotient << 1 | fits;
    }
    return signed_pack(sign, quotient << 7 | (rest != 0), x.exponent - y.exponent, mode);
}

IN_ANY_ROUNDING root_of(u64 a, int mode) {
    if (is_zero(a) || a == INFINITE) return a;
    if (a > INFINITE) return QUIET_NAN;
    Unpacked x = unpack(a);
    u64 root = 0, rest = 0, digits = x.digits << (x.exponent & 1);
    for (int step = 0; step < 56; ++step, digits <<= 2) {
        rest = rest << 2 | digits >> 62;
        int fits = rest > root << 2;
        rest -= fits ? root << 2 | 1 : 0;
        root = root << 1 | fits;
    }
    return signed_pack(0, root << 7 | (rest != 0), x.exponent >> 1, mode);
}

u64 __adddf3(u64 a, u64 b) { return sum_of(a, b, NEAREST); }
u64 __subdf3(u64 a, u64 b) { return __adddf3(a, b ^ SIGN); }
u64 __muldf3(u64 a, u64 b) { return product_of(a, b, NEAREST); }
u64 __divdf3(u64 a, u64 b) { return quotient_of(a, b, NEAREST); }
u64 sqrt(u64 a) { return root_of(a, NEAREST); }

u64 directed_add(u64 a, u64 b, int mode) { return sum_of(a, b, mode); }
u64 directed_sub(u64 a, u64 b, int mode) { return directed_add(a, b ^ SIGN, mode); }
u64 directed_mul(u64 a, u64 b, int mode) { return product_of(a, b, mode); }
u64 directed_div(u64 a, u64 b, int mode) { return quotient_of(a, b, mode); }
u64 directed_sqrt(u64 a, int mode) { return root_of(a, mode); }

// Below, at or above zero as a is to b.
static inline int compare(u64 a, u64 b, int if_unordered) {
    if (is_nan(a) || is_nan(b)) return if_unordered;
    i64 x = a & SIGN ? SIGN - a : a, y = b & SIGN ? SIGN - b : b;
    return (x > y) - (x < y);
}

int __ledf2(u64 a, u64 b) { return compare(a, b, 1); }

u64 fmin(u64 a, u64 b) { return is_nan(b) || compare(a, b, 1) < 0 ? a : b; }
u64 fmax(u64 a, u64 b) { return is_nan(b) || compare(a, b, -1) > 0 ? a : b; }

u64 trunc(u64 a) {
    int exponent = (int)(a >> 52 & 0x7ff) - 1023;
    return exponent < 0 ? a & SIGN : exponent > 51 ? a : a >> (52 - exponent) << (52 - exponent);
}

u64 floor(u64 a) {
    u64 whole = trunc(a);
    return a & SIGN && whole != a ? __adddf3(whole, BITS(u64, -1.0)) : whole;
}

u64 ceil(u64 a) { return floor(a ^ SIGN) ^ SIGN; }
u64 round(u64 a) { return trunc(__adddf3(a, (a & SIGN) | (BITS(u64, 0.5) - 1))); }
