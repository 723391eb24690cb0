// The product of two fragments, as two mma.sync.
#pragma once

#include <warploom/wmma/fragment.h>

namespace nvcuda::wmma::detail {

constexpr bool has_half_sums = true;

#define __WL_MMA(shape, types) "mma.sync.aligned." shape ".row.col." types " "
#define __WL_INTO_WORDS(shape, types)                                                                   \
    asm(__WL_MMA(shape, types) "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"        \
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                                \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#define __WL_OF_BYTES(types)                                                                            \
    asm(__WL_MMA("m16n8k16", types) "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"               \
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(a[0]), "r"(a[1]), "r"(b[0]))

template <typename T, typename Sum>
__WL_DEVICE void multiply_tile(unsigned* d, const unsigned* a, const unsigned* b) {
    if constexpr (__is_same(Sum, half))
        asm(__WL_MMA("m16n8k16", "f16.f16.f16.f16") "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
            : "+r"(d[0]), "+r"(d[1]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    else if constexpr (__is_same(T, half)) __WL_INTO_WORDS("m16n8k16", "f32.f16.f16.f32");
    else if constexpr (__is_same(T, __nv_bfloat16)) __WL_INTO_WORDS("m16n8k16", "f32.bf16.bf16.f32");
    else if constexpr (__is_same(T, precision::tf32)) __WL_INTO_WORDS("m16n8k8", "f32.tf32.tf32.f32");
    else if constexpr (__is_same(T, signed char)) __WL_OF_BYTES("s32.s8.s8.s32");
    else __WL_OF_BYTES("s32.u8.u8.s32");
}

#undef __WL_OF_BYTES
#undef __WL_INTO_WORDS
#undef __WL_MMA

// sums += a @ b. With 16 rows, both halves share their left operand; otherwise, their right one.
template <int M, int N, int K, typename Sum, typename A, typename B>
__WL_DEVICE void accumulate(fragment<accumulator, M, N, K, Sum>& sums, const A& a, const B& b) {
    auto d = registers_of(sums);
    const auto of_a = registers_of(a);
    const auto of_b = registers_of(b);
    const unsigned *left = M == 8 ? of_b.r : of_a.r, *right = M == 8 ? of_a.r : of_b.r;
#pragma unroll
    for (int n = 0; n < 2; n++)
        multiply_tile<typename A::element_type, Sum>(d.r + n * sums.num_registers / 2,
                                                     left + (M == 16 ? 0 : n * 2 * A::steps),
                                                     right + (M == 16 ? n * A::steps : 0));
    set_registers(sums, d);
}

}  // namespace nvcuda::wmma::detail
