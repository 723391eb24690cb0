// nvcuda::wmma, on the warp-level instructions mma.sync and ldmatrix.
#pragma once

#include <cuda_bf16.h>
#include <warploom/wmma/fragment.h>
#include <warploom/wmma/memory.h>
#ifdef __WL_FOLDED
#include <warploom/wmma/by_commands.h>
#else
#include <warploom/wmma/by_instructions.h>
#endif

namespace nvcuda::wmma {

__WL_DEVICE float __float_to_tf32(float x) {
    unsigned rounded;
    __WL_PURE_ASM("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(x));
    return __uint_as_float(rounded);
}

template <typename Use, int M, int N, int K, typename T, typename Layout, typename Value>
__WL_DEVICE void fill_fragment(fragment<Use, M, N, K, T, Layout>& f, Value value) {
#pragma unroll
    for (int i = 0; i < f.num_elements; i++) f.x[i] = (detail::Stored<T>)value;
}

// d = a @ b + c. Sums in half are made in float, and rounded to nearest at the end of each call.
template <int M, int N, int K, typename D, typename C, typename T, typename LayoutA, typename LayoutB>
__WL_DEVICE void mma_sync(fragment<accumulator, M, N, K, D>& d, const fragment<matrix_a, M, N, K, T, LayoutA>& a,
                          const fragment<matrix_b, M, N, K, T, LayoutB>& b,
                          const fragment<accumulator, M, N, K, C>& c, bool saturate = false) {
    constexpr bool integer = sizeof(detail::Stored<T>) == 1;
    static_assert(integer == __is_same(C, int) && integer == __is_same(D, int), "signed and unsigned char go with int");
    static_assert(__is_same(T, half) || !(__is_same(C, half) || __is_same(D, half)), "only half goes with sums in half");

    // The array takes and gives half if both sides want that. Sums that saturate start from zero.
    using Sum = detail::Choose<__is_same(C, D) && detail::has_half_sums, C, detail::Choose<integer, int, float>>;
    fragment<accumulator, M, N, K, Sum> sums;
#pragma unroll
    for (int i = 0; i < 8; i++) sums.x[i] = integer && saturate ? Sum(0) : Sum(c.x[i]);
    detail::accumulate(sums, a, b);

#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (!saturate) {
            d.x[i] = sums.x[i];
        } else if constexpr (integer) {
            d.x[i] = __builtin_elementwise_add_sat(c.x[i], sums.x[i]);
        } else {
            constexpr float most = __is_same(D, half) ? 65504 : __FLT_MAX__;
            const float sum = sums.x[i];
            d.x[i] = sum != sum ? 0 : fminf(fmaxf(sum, -most), most);
        }
    }
}

}  // namespace nvcuda::wmma
