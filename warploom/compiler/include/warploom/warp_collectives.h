// Reductions and matches over the lanes of a mask. Lanes that have exited take no part.
#pragma once

#define __WL_EACH_LANE(lane, mask) \
    for (unsigned rest = mask, lane; lane = __ffs(rest) - 1, rest; rest &= rest - 1)

#define __WL_REDUCE(name, T, type)                                                                  \
    __WL_DEVICE T __reduce_##name##_sync(unsigned mask, T value) {                                  \
        asm volatile("redux.sync." #name "." type " %0, %0, %1;" : "+r"(value) : "r"(mask));        \
        return value;                                                                               \
    }
__WL_REDUCE(add, int, "s32")
__WL_REDUCE(min, int, "s32")
__WL_REDUCE(max, int, "s32")
__WL_REDUCE(add, unsigned, "u32")
__WL_REDUCE(min, unsigned, "u32")
__WL_REDUCE(max, unsigned, "u32")
#define __WL_REDUCE_BITS(name, op)                                                       \
    __WL_DEVICE unsigned name(unsigned mask, unsigned value) {                           \
        asm volatile("redux.sync." op ".b32 %0, %0, %1;" : "+r"(value) : "r"(mask));     \
        return value;                                                                    \
    }
__WL_REDUCE_BITS(__reduce_and_sync, "and")
__WL_REDUCE_BITS(__reduce_or_sync, "or")
__WL_REDUCE_BITS(__reduce_xor_sync, "xor")

// Values are equal if their bits are.
template <typename T> __WL_DEVICE unsigned __match_any_sync(unsigned mask, T value) {
    long long bits = 0;
    static_assert(sizeof(T) <= sizeof(bits), "a match takes at most 64 bits");
    __builtin_memcpy(&bits, &value, sizeof(T));
    return __nvvm_match_any_sync_i64(mask, bits);
}

template <typename T> __WL_DEVICE unsigned __match_all_sync(unsigned mask, T value, int* all_same) {
    *all_same = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
    return *all_same ? mask : 0;
}

__WL_DEVICE int __uni_sync(unsigned mask, int vote) { return __nvvm_vote_uni_sync(mask, vote); }
