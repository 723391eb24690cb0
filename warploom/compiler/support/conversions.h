// Conversions from and to double and 64-bit integers. Those to an integer saturate, and NaN gives 0.

u64 __floatundidf(u64 x) { return pack(x, 62); }
u64 __floatdidf(i64 x) { return (x & SIGN) | pack(magnitude(x), 62); }

float __floatundisf(u64 x) {
    float small;  // Clang would make a cast of the low half into a call of this very function.
    asm("cvt.rn.f32.u32 %0, %1;" : "=f"(small) : "r"((u32)x));
    return x >> 32 ? BITS(float, (u32)round_to(x, 62, 23, 127)) : small;
}
float __floatdisf(i64 x) { return x < 0 ? -__floatundisf(magnitude(x)) : __floatundisf(x); }

u64 __extendsfdf2(float x) {
    u32 bits = BITS(u32, x), field = bits >> 23 & 0xff;
    u64 sign = (u64)(bits >> 31) << 63, fraction = bits & 0x7fffff;
    if (field == 0xff) return fraction ? QUIET_NAN : sign | INFINITE;
    return sign | (field ? (u64)(field + 1023 - 127) << 52 | fraction << 29 : pack(fraction, 62 - 149));
}

static inline __attribute__((always_inline)) u32 narrow(u64 a, int width, int fraction, int bias) {
    u32 sign = a >> 63 << (width - 1);
    if (is_nan(a)) return (4 * bias + 3) << (fraction - 1);
    if (is_zero(a)) return sign;
    Unpacked x = unpack(a);
    return sign | round_to(x.digits, x.exponent, fraction, bias);
}

float __truncdfsf2(u64 a) { return BITS(float, narrow(a, 32, 23, 127)); }

static u64 whole_part(u64 a, u64 most) {
    int exponent = (int)(a >> 52 & 0x7ff) - 1023;
    if (exponent < 0 || is_nan(a)) return 0;
    u64 whole = exponent > 63 ? ~0ull : (a << 11 | SIGN) >> (63 - exponent);
    return whole < most ? whole : most;
}

u64 __fixunsdfdi(u64 a) { return a & SIGN ? 0 : whole_part(a, ~0ull); }
u32 __fixunsdfsi(u64 a) { return a & SIGN ? 0 : whole_part(a, ~0u); }
i64 __fixdfdi(u64 a) { return a & SIGN ? -whole_part(a, SIGN) : whole_part(a, SIGN - 1); }
int __fixdfsi(u64 a) { return a & SIGN ? -whole_part(a, 1u << 31) : whole_part(a, ~0u >> 1); }
