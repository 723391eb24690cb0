// Functions of doubles whose results are exact, or rounded once.

#define HUGE __builtin_inf()
#define NOT_A_NUMBER __builtin_nan("")

static inline double size(double x) { return __builtin_fabs(x); }
static inline double with_sign(double x, double sign) { return __builtin_copysign(x, sign); }
static inline int below(double x, double limit) { return BITS(u64, size(x)) < BITS(u64, limit); }
static inline int finite(double x) { return below(x, HUGE); }
static inline int zero(double x) { return is_zero(BITS(u64, x)); }
static inline int missing(double x) { return is_nan(BITS(u64, x)); }
static inline int ordinary(double x) { return finite(x) && !zero(x); }
static inline int minus_sign(double x) { return BITS(u64, x) >> 63; }
static inline int is_whole(double x) { return trunc(BITS(u64, x)) == BITS(u64, x); }

double rint(double x) { return below(x, 0x1p52) ? with_sign(size(x) + 0x1p52 - 0x1p52, x) : x; }
double nearbyint(double x) { return rint(x); }
double roundeven(double x) { return rint(x); }

double copysign(double x, double sign) { return with_sign(x, sign); }
double fdim(double x, double y) { return x <= y ? 0 : x - y; }

double nextafter(double x, double y) {
    if (missing(x) || missing(y) || x == y) return missing(x) ? x : y;
    if (zero(x)) return with_sign(0x1p-1074, y);
    return BITS(double, BITS(u64, x) + ((x < y) == (x > 0) ? 1 : -1));
}

double ldexp(double x, int places) {
    places = places < -3000 ? -3000 : places > 3000 ? 3000 : places;
    return ordinary(x) ? nearest(scaled(wide(x), places)) : x;
}

int ilogb(double x) { return ordinary(x) ? wide(x).exponent : size(x) == HUGE ? ~0u >> 1 : 1u << 31; }
double logb(double x) { return ordinary(x) ? wide(x).exponent : zero(x) ? -HUGE : size(x); }

// What is left of |x| after taking whole multiples of |y|, and the low bits of their number.
static double left_over(double x, double y, u32* quotient) {
    *quotient = 0;
    if (below(x, size(y))) return size(x);
    Wide a = wide(x), b = wide(y);
    u64 rest = a.digits >> 2, divisor = b.digits >> 1;
    for (int step = a.exponent - b.exponent; step >= 0; --step) {
        int fits = (rest <<= 1) >= divisor;
        rest -= fits ? divisor : 0, *quotient = *quotient << 1 | fits;
    }
    return nearest(normalised(rest, b.exponent + 1, 0));
}

double fmod(double x, double y) {
    u32 quotient;
    if (!finite(x) || zero(y) || missing(y)) return NOT_A_NUMBER;
    return with_sign(left_over(x, y, &quotient), x);
}

double remquo(double x, double y, int* low_bits) {
    u32 quotient;
    *low_bits = 0;
    if (!finite(x) || zero(y) || missing(y)) return NOT_A_NUMBER;
    double rest = left_over(x, y, &quotient), other = size(y) - rest;
    if (other < rest || (other == rest && quotient & 1)) rest = -other, ++quotient;
    *low_bits = minus_sign(x) == minus_sign(y) ? quotient & 7 : -(quotient & 7);
    return minus_sign(x) ? -rest : rest;
}

double remainder(double x, double y) {
    int low_bits;
    return remquo(x, y, &low_bits);
}

typedef unsigned _BitInt(128) u128;

static inline u128 long_shift_sticky(u128 x, int places) {
    return places > 127 ? 1 : x >> places | (x >> places << places != x);
}

double fma(double a, double b, double c) {
    if (finite(a) && finite(b) && !finite(c)) return c;
    if (!ordinary(a) || !ordinary(b)) return a * b + c;
    if (zero(c)) return a * b;
    Wide x = wide(a), y = wide(b), z = wide(c);
    u128 product = ((u128)high_product(x.digits, y.digits) << 64 | x.digits * y.digits) >> 1;
    u128 addend = (u128)z.digits << 62;
    int gap = x.exponent + y.exponent - z.exponent, negative = x.negative ^ y.negative;
    if (gap > 0) addend = long_shift_sticky(addend, gap);
    else product = long_shift_sticky(product, -gap);
    u128 sum = negative == z.negative ? product + addend : product - addend;
    if (negative != z.negative && product < addend) sum = -sum, negative ^= 1;
    if (!sum) return 0;
    int places = sum >> 64 ? 64 - __builtin_clzll(sum >> 64) : 0;
    int exponent = z.exponent + (gap > 0 ? gap : 0) - 62 + places;
    return nearest(normalised(long_shift_sticky(sum, places), exponent, negative));
}
