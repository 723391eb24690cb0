// Atomics on global and shared memory. Those that the hardware lacks loop on compare-and-swap.
#pragma once

#define __WL_ATOMIC_CAS(T)                                                                      \
    __WL_DEVICE T atomicCAS(T* address, T expected, T desired) {                                \
        __atomic_compare_exchange_n(address, &expected, desired, false, __ATOMIC_RELAXED,       \
                                    __ATOMIC_RELAXED);                                          \
        return expected;                                                                        \
    }
__WL_ATOMIC_CAS(int)
__WL_ATOMIC_CAS(unsigned)
__WL_ATOMIC_CAS(unsigned long long)

#define __WL_ATOMIC(name, builtin, T) \
    __WL_DEVICE T name(T* address, T value) { return builtin(address, value, __ATOMIC_RELAXED); }

// Turns the contents `old` into update(old, value), and returns them. Only one swap of a round can
// succeed, so after a first try the lanes that share an address make a single swap for all of them.
// If there is a `repeat`, then repeat(old, value, n) is the contents after n updates by one value.
template <typename Bits, typename Update, typename... Repeat>
__WL_DEVICE Bits __wl_atomic_loop(Bits* address, Bits value, Update update, Repeat... repeat) {
    Bits assumed = *(volatile Bits*)address, seen = atomicCAS(address, assumed, update(assumed, value));
    if (seen == assumed) return seen;
    const unsigned peers = __nvvm_match_any_sync_i32(__activemask(), (size_t)address), leader = __builtin_ctz(peers);
    const bool alike = __all_sync(peers, value == __shfl_sync(peers, value, leader));
    for (Bits own = 0;;) {
        Bits next = assumed = __shfl_sync(peers, seen, leader);
        if (sizeof...(repeat) && alike) {
            const unsigned rank = __builtin_popcount(peers & ~(~0u << __wl_lane()));
            ((own = rank ? repeat(next, value, rank) : next), ...);
            next = __shfl_sync(peers, update(own, value), 31 - __builtin_clz(peers));
        } else {
            _Pragma("nounroll") for (unsigned rest = peers; rest; rest &= rest - 1) {
                if (__builtin_ctz(rest) == __wl_lane()) own = next;
                next = update(next, alike ? value : __shfl_sync(peers, value, __builtin_ctz(rest)));
            }
        }
        if (__wl_lane() == leader) seen = atomicCAS(address, assumed, next);
        if (__shfl_sync(peers, seen, leader) == assumed) return own;
    }
}

// `update` is the new contents in terms of `old` and `value`. CUDA lacks some of these, and being
// templates they give way to a program's own.
#define __WL_ATOMIC_LOOP(name, T, Bits, update, ...)                                              \
    template <int = 0> __WL_DEVICE T name(T* address, T given) {                                  \
        auto step = [](Bits contents, Bits operand) __attribute__((always_inline, nodebug)) {     \
            const T old = __builtin_bit_cast(T, contents), value = __builtin_bit_cast(T, operand); \
            return __builtin_bit_cast(Bits, (T)(update));                                         \
        };                                                                                        \
        return __builtin_bit_cast(T, __wl_atomic_loop((Bits*)address, __builtin_bit_cast(Bits, given), \
                                                      step __VA_OPT__(, ) __VA_ARGS__));          \
    }

#define __WL_INTEGER_ATOMIC(name, builtin, update)                            \
    __WL_ATOMIC(name, builtin, int)                                           \
    __WL_ATOMIC(name, builtin, unsigned)                                      \
    __WL_ATOMIC_LOOP(name, long long, unsigned long long, update)             \
    __WL_ATOMIC_LOOP(name, unsigned long long, unsigned long long, update)
__WL_INTEGER_ATOMIC(atomicAdd, __atomic_fetch_add, old + value)
__WL_INTEGER_ATOMIC(atomicSub, __atomic_fetch_sub, old - value)
__WL_INTEGER_ATOMIC(atomicExch, __atomic_exchange_n, value)
__WL_INTEGER_ATOMIC(atomicMin, __atomic_fetch_min, value < old ? value : old)
__WL_INTEGER_ATOMIC(atomicMax, __atomic_fetch_max, value > old ? value : old)
__WL_INTEGER_ATOMIC(atomicAnd, __atomic_fetch_and, old & value)
__WL_INTEGER_ATOMIC(atomicOr, __atomic_fetch_or, old | value)
__WL_INTEGER_ATOMIC(atomicXor, __atomic_fetch_xor, old ^ value)

__WL_ATOMIC(atomicAdd, __atomic_fetch_add, float)
__WL_ATOMIC_LOOP(atomicAdd, double, unsigned long long, old + value)

// These two count round the ring from 0 to `last`, so a warp's many steps are one longer step.
__WL_DEVICE unsigned __wl_ring_up(unsigned old, unsigned last, unsigned steps) {
    const unsigned from = old < last ? old : last, by = steps > last ? steps % (last + 1) : steps;
    return by > last - from ? by - (last - from) - 1 : from + by;
}
__WL_DEVICE unsigned __wl_ring_down(unsigned old, unsigned last, unsigned steps) {
    return last - __wl_ring_up(last - old, last, steps);
}
__WL_ATOMIC_LOOP(atomicInc, unsigned, unsigned, old >= value ? 0 : old + 1, __wl_ring_up)
__WL_ATOMIC_LOOP(atomicDec, unsigned, unsigned, old == 0 || old > value ? value : old - 1, __wl_ring_down)

__WL_DEVICE float atomicExch(float* address, float value) {
    return __int_as_float(atomicExch((int*)address, __float_as_int(value)));
}

// An atomic on 16 bits swaps the word around them. `update` turns the old bits into the new ones.
template <typename Update> __WL_DEVICE unsigned short __wl_atomic_16(void* address, Update update) {
    unsigned* word = (unsigned*)((size_t)address & ~(size_t)3);
    unsigned shift = ((size_t)address & 2) * 8;
    for (unsigned seen = *(volatile unsigned*)word;;) {
        unsigned assumed = seen;
        unsigned short old = assumed >> shift;
        seen = atomicCAS(word, assumed, assumed ^ (unsigned)(old ^ update(old)) << shift);
        if (seen == assumed) return old;
    }
}
__WL_DEVICE unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short desired) {
    return __wl_atomic_16(address, [=](unsigned short old) __attribute__((always_inline, nodebug)) {
        return old == expected ? desired : old;
    });
}

// As in CUDA, each element is atomic by itself.
__WL_DEVICE float2 atomicAdd(float2* address, float2 v) {
    return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)};
}
__WL_DEVICE float4 atomicAdd(float4* address, float4 v) {
    return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y), atomicAdd(&address->z, v.z),
            atomicAdd(&address->w, v.w)};
}

// Every atomic reaches the whole system.
#define __WL_SCOPED(name, scope)         \
    template <typename T, typename... V> \
    __WL_DEVICE T name##scope(T* address, V... values) { return name(address, values...); }
#define __WL_SCOPES(name) __WL_SCOPED(name, _block) __WL_SCOPED(name, _system)
__WL_SCOPES(atomicAdd) __WL_SCOPES(atomicSub) __WL_SCOPES(atomicExch) __WL_SCOPES(atomicMin)
__WL_SCOPES(atomicMax) __WL_SCOPES(atomicAnd) __WL_SCOPES(atomicOr) __WL_SCOPES(atomicXor)
__WL_SCOPES(atomicInc) __WL_SCOPES(atomicDec) __WL_SCOPES(atomicCAS)
