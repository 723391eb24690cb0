// Barriers, shuffles, votes, fences, and loads and stores with hints.
#pragma once

#include "host_defines.h"

#ifdef __CUDA__
// __syncthreads() is built into clang.
__WL_DEVICE int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
__WL_DEVICE int __syncthreads_or(int vote) { return __nvvm_bar0_or(vote); }
__WL_DEVICE int __syncthreads_and(int vote) { return __nvvm_bar0_and(vote); }

__WL_DEVICE unsigned __activemask() { return __nvvm_activemask(); }
__WL_DEVICE unsigned __ballot_sync(unsigned mask, int vote) { return __nvvm_vote_ballot_sync(mask, vote); }
__WL_DEVICE int __any_sync(unsigned mask, int vote) { return __nvvm_vote_any_sync(mask, vote); }
__WL_DEVICE int __all_sync(unsigned mask, int vote) { return __nvvm_vote_all_sync(mask, vote); }
__WL_DEVICE void __syncwarp(unsigned mask = 0xffffffffu) { __nvvm_bar_warp_sync(mask); }

// A value of another type than float goes word by word. `bound` is the last lane of a segment that
// a shuffle may read, or the first.
#define __WL_SHUFFLE(name, mode, Lane, bound)                                                \
    __WL_DEVICE float name(unsigned mask, float value, Lane lane, int width = 32) {          \
        return __nvvm_shfl_sync_##mode##_f32(mask, value, lane, (32 - width) << 8 | bound);  \
    }                                                                                        \
    template <typename T>                                                                    \
    __WL_DEVICE T name(unsigned mask, T value, Lane lane, int width = 32) {                  \
        unsigned words[(sizeof(T) + 3) / 4] = {};                                            \
        __builtin_memcpy(words, &value, sizeof(T));                                          \
        for (unsigned& word : words)                                                         \
            word = __nvvm_shfl_sync_##mode##_i32(mask, word, lane, (32 - width) << 8 | bound); \
        __builtin_memcpy(&value, words, sizeof(T));                                          \
        return value;                                                                        \
    }
__WL_SHUFFLE(__shfl_sync, idx, int, 31)
__WL_SHUFFLE(__shfl_up_sync, up, unsigned, 0)
__WL_SHUFFLE(__shfl_down_sync, down, unsigned, 31)
__WL_SHUFFLE(__shfl_xor_sync, bfly, int, 31)

__WL_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
__WL_DEVICE void __threadfence() { __nvvm_membar_gl(); }
__WL_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }

// Hints about caching are dropped, but a load that must not come from the L1 does not.
template <int BYTES> using __wl_word = decltype(__builtin_choose_expr(
    BYTES < 4, __builtin_choose_expr(BYTES < 2, char(), short()), __builtin_choose_expr(BYTES < 8, 0, 0ll)));
#define __WL_HINTED_LOAD(name) template <typename T> __WL_DEVICE T name(const T* address) { return *address; }
#define __WL_FRESH_LOAD(name)                                                           \
    template <typename T> __WL_DEVICE T name(const T* address) {                        \
        using Word = __wl_word<alignof(T)>;                                             \
        struct { Word words[sizeof(T) / sizeof(Word)]; } value;                         \
        for (int n = 0; n < sizeof(T) / sizeof(Word); ++n)                              \
            value.words[n] = ((const volatile Word*)address)[n];                        \
        return __builtin_bit_cast(T, value);                                            \
    }
#define __WL_HINTED_STORE(name) \
    template <typename T, typename V = T> __WL_DEVICE void name(T* address, V value) { *address = value; }
__WL_HINTED_LOAD(__ldg) __WL_HINTED_LOAD(__ldca) __WL_HINTED_LOAD(__ldcs) __WL_HINTED_LOAD(__ldlu)
__WL_FRESH_LOAD(__ldcg) __WL_FRESH_LOAD(__ldcv)
__WL_HINTED_STORE(__stwb) __WL_HINTED_STORE(__stcg) __WL_HINTED_STORE(__stcs) __WL_HINTED_STORE(__stwt)

__WL_DEVICE unsigned __isShared(const void* address) { return (size_t)address >> 28 == __WL_SHARED_BASE >> 28; }
__WL_DEVICE unsigned __isLocal(const void* address) { return (size_t)address >> 28 == __WL_STACK_BASE >> 28; }
__WL_DEVICE unsigned __isGlobal(const void* address) { return (size_t)address >= __WL_GLOBAL_BASE; }
__WL_DEVICE unsigned __isConstant(const void*) { return 0; }  // Constant memory is global memory.
#define __WL_SPACE(space)                                                                       \
    __WL_DEVICE size_t __cvta_generic_to_##space(const void* address) { return (size_t)address; } \
    __WL_DEVICE void* __cvta_##space##_to_generic(size_t address) { return (void*)address; }
__WL_SPACE(shared) __WL_SPACE(global) __WL_SPACE(local) __WL_SPACE(constant)

__WL_REINTERPRET(__float_as_int, float, int)
__WL_REINTERPRET(__float_as_uint, float, unsigned)
__WL_REINTERPRET(__int_as_float, int, float)
__WL_REINTERPRET(__uint_as_float, unsigned, float)
__WL_REINTERPRET(__double_as_longlong, double, long long)
__WL_REINTERPRET(__longlong_as_double, long long, double)
__WL_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__WL_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
__WL_DEVICE double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long long)high << 32 | (unsigned)low);
}

// The core's cycle counter has 32 bits.
__WL_DEVICE long clock() { return __wl_clock(); }
__WL_DEVICE long long clock64() { return __wl_clock(); }
__WL_DEVICE void __nanosleep(unsigned) {}
__WL_DEVICE void __assume(bool holds) { __builtin_assume(holds); }

__WL_DEVICE __attribute__((noreturn)) void __trap() { __builtin_trap(); }

__WL_DEVICE void* memcpy(void* to, const void* from, size_t n) { return __builtin_memcpy(to, from, n); }
__WL_DEVICE void* memset(void* to, int byte, size_t n) { return __builtin_memset(to, byte, n); }
namespace std { using ::memcpy; using ::memset; }
#endif
