// The pipeline primitives, on cp.async. A folded GPU has no such copies, and makes each at once.
#pragma once

#include "cuda_runtime.h"

template <int BYTES>
__WL_DEVICE void __wl_copy_async(void* to, const void* from, unsigned length) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 : : "r"((unsigned)__cvta_generic_to_shared(to)), "l"(from), "n"(BYTES), "r"(length) : "memory");
}

// The last `zeros` of the bytes are not read, but set to zero.
__WL_DEVICE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
#ifndef __WL_FOLDED
    if (__nvvm_isspacep_shared(to) && __nvvm_isspacep_global(from)) {
        if (bytes == 4) return __wl_copy_async<4>(to, from, bytes - zeros);
        if (bytes == 8) return __wl_copy_async<8>(to, from, bytes - zeros);
        if (bytes == 16) return __wl_copy_async<16>(to, from, bytes - zeros);
    }
#endif
    to = __builtin_assume_aligned(to, 4);
    __builtin_memcpy(to, __builtin_assume_aligned(from, 4), bytes - zeros);
    __builtin_memset((char*)to + bytes - zeros, 0, zeros);
}

__WL_DEVICE void __pipeline_commit() {
#ifndef __WL_FOLDED
    asm volatile("cp.async.commit_group;" : : : "memory");
#endif
}

// The instruction takes a constant. To leave fewer than `open` groups open is always right.
template <int MOST = 8>
__WL_DEVICE void __pipeline_wait_prior(size_t open) {
#ifndef __WL_FOLDED
    if (open >= MOST) asm volatile("cp.async.wait_group %0;" : : "n"(MOST) : "memory");
    else if constexpr (MOST > 0) __pipeline_wait_prior<MOST - 1>(open);
#endif
}
