// Loading and storing fragments.
#pragma once

#include <warploom/wmma/fragment.h>

namespace nvcuda::wmma {

namespace detail {

__WL_DEVICE bool is_aligned(const void* start, unsigned pitch, unsigned bytes) {
    return ((unsigned)(size_t)start | pitch) % bytes == 0;
}

// Where the first element of this thread's register r of an operand lies in memory.
template <typename Fragment>
__WL_DEVICE unsigned place_of_operand(int r, unsigned ldm) {
    const unsigned line = Fragment::first_line(r) + __wl_lane() / 4;
    const unsigned k = Fragment::first_k(r) + __wl_lane() % 4 * Fragment::per_word;
    return Fragment::k_is_contiguous ? line * ldm + k : k * ldm + line;
}

// Where this thread's element i of an accumulator does.
template <int M>
__WL_DEVICE unsigned place_of_sum(int i, unsigned ldm, layout_t layout) {
    const unsigned left = __wl_lane() / 4 + i / 2 % 2 * 8 + (M == 16 ? 0 : i / 4 * 16);
    const unsigned right = __wl_lane() % 4 * 2 + i % 2 + (M == 16 ? i / 4 * 8 : 0);
    return (layout == mem_row_major) == (M != 8) ? left * ldm + right : right * ldm + left;
}

#define __WL_LDMATRIX(form, results, address, ...) \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " results ", [" address "];" : __VA_ARGS__ : "r"(row) : "memory")

template <int COUNT, bool transposed>
__WL_DEVICE void load_matrices(unsigned* r, unsigned row) {
    if constexpr (COUNT == 1) __WL_LDMATRIX("x1", "{%0}", "%1", "=r"(r[0]));
    else if constexpr (COUNT == 2 && transposed) __WL_LDMATRIX("x2.trans", "{%0, %1}", "%2", "=r"(r[0]), "=r"(r[1]));
    else if constexpr (COUNT == 2) __WL_LDMATRIX("x2", "{%0, %1}", "%2", "=r"(r[0]), "=r"(r[1]));
    else if constexpr (transposed)
        __WL_LDMATRIX("x4.trans", "{%0, %1, %2, %3}", "%4", "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]));
    else __WL_LDMATRIX("x4", "{%0, %1, %2, %3}", "%4", "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]));
}

#undef __WL_LDMATRIX

// Each register is one matrix of an ldmatrix, whose 8 rows are named by 8 threads.
template <typename Fragment, typename T>
__WL_DEVICE void load_by_matrices(Fragment& f, const T* from, unsigned ldm) {
    constexpr int at_once = Fragment::num_registers < 4 ? Fragment::num_registers : 4;
    Registers<Fragment::num_registers> loaded;
#pragma unroll
    for (int first = 0; first < Fragment::num_registers; first += at_once) {
        const unsigned r = first + __wl_lane() / 8 % at_once, row = __wl_lane() % 8;
        const unsigned line = Fragment::first_line(r), k = Fragment::first_k(r);
        const T* start = from + (Fragment::k_is_contiguous ? (line + row) * ldm + k : (k + row) * ldm + line);
        load_matrices<at_once, !Fragment::k_is_contiguous>(loaded.r + first, __cvta_generic_to_shared(start));
    }
    set_registers(f, loaded);
}

}  // namespace detail

// This is one instruction for an operand in shared memory whose rows start at multiples of 16 bytes,
// unless ldmatrix cannot transpose its type. Otherwise, rows must start at multiples of 4 bytes.
template <typename Use, int M, int N, int K, typename T, typename Layout>
    requires(!__is_same(Use, accumulator))
__WL_DEVICE void load_matrix_sync(fragment<Use, M, N, K, T, Layout>& f, const detail::Stored<T>* from, unsigned ldm) {
    using Fragment = fragment<Use, M, N, K, T, Layout>;
#ifndef __WL_FOLDED
    if constexpr (Fragment::k_is_contiguous || Fragment::per_word == 2) {
        if (__nvvm_isspacep_shared(from) && detail::is_aligned(from, ldm * sizeof *from, 16))
            return detail::load_by_matrices(f, from, ldm);
    }
#endif
    __syncwarp();
    detail::Registers<Fragment::num_registers> loaded;
#pragma unroll
    for (int r = 0; r < Fragment::num_registers; r++) {
        const auto* first = from + detail::place_of_operand<Fragment>(r, ldm);
        if constexpr (Fragment::k_is_contiguous) {
            loaded.r[r] = *(const unsigned*)first;
        } else {
            detail::Stored<T> word[Fragment::per_word];
#pragma unroll
            for (int e = 0; e < Fragment::per_word; e++) word[e] = first[e * ldm];
            loaded.r[r] = __builtin_bit_cast(unsigned, word);
        }
    }
    detail::set_registers(f, loaded);
}

template <int M, int N, int K, typename T>
__WL_DEVICE void load_matrix_sync(fragment<accumulator, M, N, K, T>& f, const T* from, unsigned ldm,
                                  layout_t layout) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < f.num_elements; i++) f.x[i] = from[detail::place_of_sum<M>(i, ldm, layout)];
}

// Where a thread's elements are neighbours in memory, two go with one store.
template <int M, int N, int K, typename T>
__WL_DEVICE void store_matrix_sync(T* to, const fragment<accumulator, M, N, K, T>& f, unsigned ldm,
                                   layout_t layout) {
    typedef detail::Choose<sizeof(T) == 2, unsigned, unsigned long long> Pair;
    __syncwarp();
    if ((layout == mem_row_major) == (M != 8) && detail::is_aligned(to, ldm * sizeof(T), sizeof(Pair))) {
#pragma unroll
        for (int i = 0; i < f.num_elements; i += 2) {
            const T pair[] = {f.x[i], f.x[i + 1]};
            *(Pair*)(to + detail::place_of_sum<M>(i, ldm, layout)) = __builtin_bit_cast(Pair, pair);
        }
    } else {
#pragma unroll
        for (int i = 0; i < f.num_elements; i++) to[detail::place_of_sum<M>(i, ldm, layout)] = f.x[i];
    }
    __syncwarp();
}

}  // namespace nvcuda::wmma
