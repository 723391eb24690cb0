// A fragment is a small matrix, spread over the registers of a warp as mma.sync takes it.
//
// That instruction multiplies 16 x k on the left by k x 8 on the right, so a product here is two of
// them. For the shape 8x32x16 they make the transpose of the result, and B is on the left.
#pragma once

#include <cuda_fp16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

namespace detail {

template <bool condition, typename Yes, typename No> struct Choice { using type = Yes; };
template <typename Yes, typename No> struct Choice<false, Yes, No> { using type = No; };
template <bool condition, typename Yes, typename No> using Choose = typename Choice<condition, Yes, No>::type;
template <typename T, typename... Others> constexpr bool is_one_of = (__is_same(T, Others) || ...);

template <typename T> using Stored = Choose<__is_same(T, precision::tf32), float, T>;

template <int COUNT> struct Registers { unsigned r[COUNT]; };

}  // namespace detail

template <typename Use, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
    static constexpr bool is_sum = __is_same(Use, accumulator);
    static_assert(is_sum ? detail::is_one_of<T, float, half, int>
                         : detail::is_one_of<T, half, __nv_bfloat16, precision::tf32, signed char, unsigned char>,
                  "wmma multiplies half, __nv_bfloat16, tf32, signed char or unsigned char, into float, half or int: "
                  "double, FP8 and integers of less than a byte are not supported");
    static_assert(K == 8 ? M == 16 && N == 16 : K == 16 && M * N == 256 && (M == 8 || M == 16 || M == 32),
                  "the shapes of wmma are 16x16x16, 32x8x16 and 8x32x16, and for tf32 16x16x8");
    static_assert(is_sum || (K == 8) == __is_same(T, precision::tf32), "tf32, and nothing else, has the shape 16x16x8");
    static_assert(is_sum == __is_same(Layout, void), "an operand has a layout, and an accumulator none");

    using element_type = T;
    using storage_element_type = detail::Stored<T>;
    static constexpr int rows = __is_same(Use, matrix_b) ? K : M;
    static constexpr int columns = __is_same(Use, matrix_a) ? K : N;
    static constexpr int num_elements = rows * columns / 32, num_storage_elements = num_elements;
    static constexpr int num_registers = num_elements * sizeof(storage_element_type) / 4;

    alignas(4) storage_element_type x[num_elements];

    // The *lines* of an operand are the rows of A, or the columns of B. Each of its registers holds
    // 16 bytes along k of 8 lines, and thread 4g + t has word t of line g.
    static constexpr int per_word = 4 / sizeof(storage_element_type), steps = K / (4 * per_word);
    static constexpr bool is_left = __is_same(Use, matrix_a) != (M == 8);
    static constexpr bool k_is_contiguous = __is_same(Use, matrix_a) == __is_same(Layout, row_major);
    static constexpr unsigned first_line(unsigned r) { return 8 * (is_left ? r / (2 * steps) * 2 + r % 2 : r / steps); }
    static constexpr unsigned first_k(unsigned r) { return 4 * per_word * ((is_left ? r / 2 : r) % steps); }
};

namespace detail {

template <typename Fragment>
__WL_DEVICE auto registers_of(const Fragment& f) {
    return __builtin_bit_cast(Registers<Fragment::num_registers>, f.x);
}

template <typename Fragment>
__WL_DEVICE void set_registers(Fragment& f, const Registers<Fragment::num_registers>& registers) {
    __builtin_memcpy(f.x, &registers, sizeof f.x);
}

}  // namespace detail

}  // namespace nvcuda::wmma
