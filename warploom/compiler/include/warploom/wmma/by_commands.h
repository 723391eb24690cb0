// The product of two fragments on a folded GPU, which has no warp-level products.
//
// Its array reads only memory, so the fragments pass through scratch space that the launch adds for
// each warp. That costs far more than the product itself.
#pragma once

#include <warploom/tensor.cuh>
#include <warploom/wmma/memory.h>

extern __shared__ __align__(16) char __wl_wmma_mark[];

namespace nvcuda::wmma::detail {

constexpr bool has_half_sums = false;

// Puts an operand at `scratch`, line after line.
template <typename Use, int M, int N, int K, typename T, typename Layout>
__WL_DEVICE auto deposit(char* scratch, const fragment<Use, M, N, K, T, Layout>& operand) {
    using ByLines = fragment<Use, M, N, K, T, Choose<__is_same(Use, matrix_a), row_major, col_major>>;
    const wl::Tile lines((Stored<T>*)scratch, K);
    const auto registers = registers_of(operand);
#pragma unroll
    for (int r = 0; r < operand.num_registers; r++)
        *(unsigned*)(lines.data + place_of_operand<ByLines>(r, K)) = registers.r[r];
    return lines;
}

// sums += a @ b.
template <int M, int N, int K, typename Sum, typename A, typename B>
__WL_DEVICE void accumulate(fragment<accumulator, M, N, K, Sum>& sums, const A& a, const B& b) {
    asm volatile("" : : "r"(__wl_wmma_mark));
    const unsigned slot = __wl_warp() + 1;
    char* operands = (char*)(uintptr_t)(__WL_SHARED_BASE + __wl_shared_bytes() - slot * __WL_WMMA_SHARED_BYTES);
    Sum* results = (Sum*)(wl::accumulators<char>() + __wl_accumulator_bytes() - slot * __WL_WMMA_ACCUMULATOR_BYTES);

    const auto rows = deposit(operands, a);
    const auto columns = deposit(operands + 32 * sizeof a.x, b);
    store_matrix_sync(results, sums, N, mem_row_major);
    if (__wl_lane() == 0) {
        wl::mma(wl::Tile(results, N), rows, wl::transposed(columns), M, N, K, true);
        wl::wait<wl::TENSOR>();
    }
    load_matrix_sync(sums, results, N, mem_row_major);
}

}  // namespace nvcuda::wmma::detail
