// The tensor core and the copy engines.
//
// A command is queued by every thread that runs it, so one thread usually does, and carries on.
// Each engine works through its commands in order; nothing orders the commands of two engines but a
// wait. A command sees every earlier store of its core. Its destination may be read, and its
// sources changed, only after the warp that queued it has waited for it: other warps need a barrier
// after that wait.
//
//     if (threadIdx.x == 0) {
//         wl::copy_in(a_tile, a, rows, columns);    // global memory > shared memory
//         wl::copy_in(b_tile, b, columns, columns);
//         wl::wait<wl::LOAD>();
//         wl::mma(sums, a_tile, b_tile, rows, columns, columns, false);
//         wl::wait<wl::TENSOR>();
//         wl::copy_out(c, sums, rows, columns);     // accumulators > global memory
//     }
#pragma once

#include <cuda_fp16.h>

struct __nv_bfloat16;

namespace wl {

enum Engine { TENSOR = __WL_ENGINE_TENSOR, LOAD = __WL_ENGINE_LOAD, STORE = __WL_ENGINE_STORE };

// Wait until at most `open` of this warp's commands on `engine` are unfinished.
template <Engine engine, int open = 0>
__WL_DEVICE void wait() {
    static_assert(0 <= open && open < 16, "a wait can leave 0 to 15 commands open");
    __wl_wait<16 * engine + open>();
}

// A barrier for a block whose warps have different roles, and so reach it at different lines. The
// hardware does the same for __syncthreads(), but CUDA does not allow that, and neither does the
// sanitizer.
__WL_DEVICE void sync_roles() { __wl_bar_any(); }

// The block's accumulator memory: as many bytes as the launch asked for. Threads read it like any
// memory, and write it in whole words.
template <typename T = float>
__WL_DEVICE T* accumulators() {
    return (T*)__builtin_assume_aligned((void*)(uintptr_t)__WL_ACCUMULATOR_BASE, 16);
}

// A row-major matrix whose rows start `pitch` elements apart. In shared and accumulator memory,
// each row starts at a multiple of 4 bytes.
template <typename T>
struct Tile {
    T* data;
    int pitch;

    __device__ __WL_INLINE Tile(T* data, int pitch) : data(data), pitch(pitch) {}
    __device__ __WL_INLINE T& operator()(int row, int column) const { return data[row * pitch + column]; }
    // The part that starts at this element.
    __device__ __WL_INLINE Tile from(int row, int column) const { return {&(*this)(row, column), pitch}; }
};

// An operand of mma that is stored the other way round: A as k x m, or B as n x k.
template <typename T>
struct Transposed : Tile<T> {};

template <typename T>
__WL_DEVICE Transposed<T> transposed(Tile<T> tile) { return {tile}; }

// A copy's hint to the L2. Data that is used once should stream, so that it pushes nothing out.
enum Cache { KEEP, STREAM };

namespace detail {

template <typename T> constexpr bool is_transposed = false;
template <typename T> constexpr bool is_transposed<Transposed<T>> = true;

template <typename Element, typename Sum> constexpr int format = -1;
template <> inline constexpr int format<half, float> = __WL_FORMAT_FP16;
template <> inline constexpr int format<__nv_bfloat16, float> = __WL_FORMAT_BF16;
template <> inline constexpr int format<float, float> = __WL_FORMAT_TF32;
template <> inline constexpr int format<signed char, int> = __WL_FORMAT_INT8;
template <> inline constexpr int format<unsigned char, int> = __WL_FORMAT_INT8;

template <typename T> __WL_DEVICE unsigned address(Tile<T> tile) { return (uintptr_t)tile.data; }
template <typename T> __WL_DEVICE unsigned pitch(Tile<T> tile) { return tile.pitch * sizeof(T); }

__WL_DEVICE void put(unsigned* words, int position, int, unsigned value) {
    words[position / 32] |= value << position % 32;
}

template <typename T>
__WL_DEVICE unsigned pitch(Tile<T> local, Cache hint) {
    unsigned words[6] = {};
    put(words, __WL_COPY_LOCAL_PITCH, pitch(local));
    put(words, __WL_COPY_STREAMING, hint == STREAM);
    return words[3];
}

}  // namespace detail

// d = a @ b, or d + a @ b with `accumulate`: a is m x k and b is k x n, both in shared memory, and
// d is in the accumulators. half goes into float, and signed or unsigned char, in any pairing, into
// int. With Config.bf16, __nv_bfloat16 goes into float, and so does float as TF32: the array
// ignores its lowest 13 bits. m and n are below 1024, k is below 4096, and pitches are below 64 KiB.
template <typename D, typename A, typename B>
__WL_DEVICE void mma(Tile<D> d, A a, B b, int m, int n, int k, bool accumulate) {
    using Element = __remove_cvref(decltype(*a.data));
    using Other = __remove_cvref(decltype(*b.data));
    constexpr int format = detail::format<Element, D>;
    static_assert(format >= 0, "mma multiplies half, __nv_bfloat16 or float into float, or signed or unsigned char into int");
    static_assert(format == detail::format<Other, D>, "a and b differ in type");
    unsigned words[6] = {};
    detail::put(words, __WL_MMA_A, detail::address(a));
    detail::put(words, __WL_MMA_B, detail::address(b));
    detail::put(words, __WL_MMA_D, detail::address(d));
    detail::put(words, __WL_MMA_A_PITCH, detail::pitch(a));
    detail::put(words, __WL_MMA_B_PITCH, detail::pitch(b));
    detail::put(words, __WL_MMA_D_PITCH, detail::pitch(d));
    detail::put(words, __WL_MMA_ACCUMULATE, accumulate);
    detail::put(words, __WL_MMA_TRANSPOSE_A, detail::is_transposed<A>);
    detail::put(words, __WL_MMA_TRANSPOSE_B, detail::is_transposed<B>);
    detail::put(words, __WL_MMA_FORMAT, format);
    detail::put(words, __WL_MMA_UNSIGNED_A, __is_same(Element, unsigned char));
    detail::put(words, __WL_MMA_UNSIGNED_B, __is_same(Other, unsigned char));
    detail::put(words, __WL_MMA_M, m);
    detail::put(words, __WL_MMA_N, n);
    detail::put(words, __WL_MMA_K, k);
    __wl_mma(words[0], words[1], words[2], words[3], words[4], words[5]);
}

// Copy rows x columns elements from global memory to shared or accumulator memory, on LOAD.
template <typename T, typename Source>
__WL_DEVICE void copy_in(Tile<T> local, Tile<Source> global, int rows, int columns, Cache hint = KEEP) {
    static_assert(__is_same(T, __remove_cv(Source)), "a copy does not convert");
    __wl_copy_in(detail::address(global), detail::address(local), detail::pitch(global),
                 detail::pitch(local, hint), rows, columns * sizeof(T));
}

// The reverse, on STORE.
template <typename T, typename Source>
__WL_DEVICE void copy_out(Tile<T> global, Tile<Source> local, int rows, int columns, Cache hint = KEEP) {
    static_assert(__is_same(T, __remove_cv(Source)), "a copy does not convert");
    __wl_copy_out(detail::address(global), detail::address(local), detail::pitch(global),
                  detail::pitch(local, hint), rows, columns * sizeof(T));
}

}  // namespace wl
