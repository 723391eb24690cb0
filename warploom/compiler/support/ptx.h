// PTX instructions that are too long to spell out in place.

// ---- Conversions in any rounding

u64 round_integer(u64 x, int is_signed, int fraction, int bias, int mode) {
    int negative = is_signed && x >> 63;
    return round_as(negative, negative ? -x : x, 62, fraction, bias, mode);
}

u64 round_double(u64 x, int fraction, int bias, int mode) {
    if (is_nan(x)) return (u64)(4 * bias + 3) << (fraction - 1);
    Unpacked parts = is_zero(x) ? (Unpacked){0, 0} : unpack(x);
    return round_as(x >> 63, parts.digits, parts.exponent, fraction, bias, is_infinite(x) ? NEAREST : mode);
}

// The BF16 number, as a float, nearest to what lies from one float to the next. Of the two, the odd
// one stands for all between, so nothing is rounded twice.
u32 bfloat_between(u32 below, u32 above) {
    u32 bits = below & 1 ? below : above;
    if ((bits & 0x7fffffff) > 0x7f800000) return 0x7fff0000;
    return (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
}

// ---- Approximate functions

static float sine_of(float x, int quarters) {
    if (!(__builtin_fabsf(x) < 0x1p22f)) return x - x;
    float turns = __builtin_rintf(x * 0.636619772f);
    float r = __builtin_fmaf(turns, 4.37113883e-8f, __builtin_fmaf(turns, -1.57079637f, x)), s = r * r;
    quarters += (int)turns;
    float y = quarters & 1 ? 1 + s * (-0.5f + s * (4.16666456e-2f + s * (-1.38873163e-3f + s * 2.44331571e-5f)))
                           : r * (1 + s * (-1.66666546e-1f + s * (8.33216087e-3f + s * -1.95152959e-4f)));
    return quarters & 2 ? -y : y;
}
float approximate_sin(float x) { return sine_of(x, 0); }
float approximate_cos(float x) { return sine_of(x, 1); }

float approximate_tanh(float x) {
    if (__builtin_fabsf(x) < 0.0625f) return x * (1 - x * x * (1.0f / 3));
    return __builtin_copysignf(1 - 2 / (__nvvm_ex2_approx_f(2.88539008f * __builtin_fabsf(x)) + 1), x);
}

// ---- Bits

u32 find_nth_set(u32 mask, u32 base, int count) {
    if (count == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
    for (int step = count > 0 ? 1 : -1; base < 32; base += step)
        if (mask >> base & 1 && (count -= step) == 0) return base;
    return ~0u;
}

// ---- Atomics that the hardware lacks, as loops around compare-and-swap

#define ATOMIC(name, T, update)                                                           \
    T atomic_##name(T* address, T value) {                                                \
        T old = *(volatile T*)address;                                                    \
        while (!__atomic_compare_exchange_n(address, &old, update, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {} \
        return old;                                                                       \
    }
static inline u32 add_halves(u32 a, u32 b) {
    asm("add.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
ATOMIC(inc_u32, u32, old >= value ? 0 : old + 1)
ATOMIC(dec_u32, u32, old == 0 || old > value ? value : old - 1)
ATOMIC(add_f16x2, u32, add_halves(old, value))
ATOMIC(add_f64, u64, __adddf3(old, value))
ATOMIC(add_u64, u64, old + value)
ATOMIC(and_u64, u64, old & value)
ATOMIC(or_u64, u64, old | value)
ATOMIC(xor_u64, u64, old ^ value)
ATOMIC(exch_u64, u64, value)
ATOMIC(min_u64, u64, value < old ? value : old)
ATOMIC(max_u64, u64, value > old ? value : old)
ATOMIC(min_s64, i64, value < old ? value : old)
ATOMIC(max_s64, i64, value > old ? value : old)

// One on 16 bits swaps the word around them.
#define ATOMIC_16(name, parameters, update)                                               \
    u32 atomic_##name parameters {                                                        \
        u32 *around = (u32*)(address & ~3ull), shift = (address & 2) * 8;                 \
        u32 seen = *(volatile u32*)around, old;                                           \
        do old = seen >> shift & 0xffff;                                                  \
        while (!__atomic_compare_exchange_n(around, &seen, seen ^ ((old ^ (update)) & 0xffff) << shift, 0, \
                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED));         \
        return old;                                                                       \
    }
ATOMIC_16(add_f16, (u64 address, u32 value), add_halves(old, value))
ATOMIC_16(cas_b16, (u64 address, u32 expected, u32 value), old == (expected & 0xffff) ? value : old)

// ---- Matches and reductions over the lanes of a mask, made of shuffles

#define LANE_OF(mask, value, lane) (u32) __nvvm_shfl_sync_idx_i32(mask, value, lane, 31)

// One round for each distinct value.
u32 match_any(u32 low, u32 high, u32 mask) {
    u32 mine = 0;
    for (u32 rest = __nvvm_vote_ballot_sync(mask, 1); rest;) {
        int lane = __builtin_ctz(rest);
        int same = (LANE_OF(mask, low, lane) == low) & (LANE_OF(mask, high, lane) == high);
        u32 alike = __nvvm_vote_ballot_sync(mask, same);
        mine = same ? alike : mine, rest &= ~alike;
    }
    return mine;
}

// `combined` is in terms of a and b. Lanes that have exited take no part.
#define REDUCE(name, T, combined)                                            \
    T reduce_##name(T value, u32 mask) {                                     \
        T a = value, b;                                                      \
        mask = __nvvm_vote_ballot_sync(mask, 1);                             \
        if (mask == ~0u) {                                                   \
            for (int step = 16; step; step /= 2)                             \
                b = __nvvm_shfl_sync_bfly_i32(mask, a, step, 31), a = combined; \
            return a;                                                        \
        }                                                                    \
        for (u32 rest = mask; rest; rest &= rest - 1) {                      \
            b = LANE_OF(mask, value, __builtin_ctz(rest));                   \
            if (__builtin_ctz(rest) != __nvvm_read_ptx_sreg_laneid()) a = combined; \
        }                                                                    \
        return a;                                                            \
    }
REDUCE(add, u32, a + b)
REDUCE(min, int, a < b ? a : b)
REDUCE(max, int, a > b ? a : b)
REDUCE(minu, u32, a < b ? a : b)
REDUCE(maxu, u32, a > b ? a : b)
REDUCE(and, u32, a & b)
REDUCE(or, u32, a | b)
REDUCE(xor, u32, a ^ b)

// ---- Barriers in memory. Word 0 has the phase in its top bit, and below that the arrivals that are
// still due. Word 1 has the arrivals that each phase expects.

u32 barrier_arrive(u32* barrier, u32 count, int drops_out) {
    if (drops_out) __atomic_fetch_sub(barrier + 1, count, __ATOMIC_RELAXED);
    u32 before = __atomic_fetch_sub(barrier, count, __ATOMIC_RELAXED);
    if ((before & 0x7fffffff) == count)
        __atomic_fetch_add(barrier, 0x80000000 + ((volatile u32*)barrier)[1], __ATOMIC_RELAXED);
    return before;
}

// ---- C++

void __cxa_pure_virtual(void) { __builtin_trap(); }
