// Cooperative groups: the grid, the block, its tiles, coalesced threads, and collectives over them.
#pragma once

#include "cuda_runtime.h"

#define __WL_METHOD __device__ __WL_INLINE

#ifdef __CUDA_ARCH__
// Whether the running launch is cooperative, and the arrivals at its barriers. The runtime sets both.
extern "C" { inline __device__ volatile unsigned __wl_grid[2]; }
#else
extern "C" __device__ volatile unsigned __wl_grid[2];
#endif

namespace cooperative_groups {

// One thread for each of `parties` waits here for the others. The count of arrivals only grows.
__WL_DEVICE void __meet(volatile unsigned* arrivals, unsigned parties) {
    const unsigned all_here = (atomicAdd((unsigned*)arrivals, 1) / parties + 1) * parties;
    while (*arrivals < all_here) {}
}

// Either a whole block or, if `__lanes` is not 0, those lanes of a warp.
struct thread_group {
    unsigned __lanes;

    __WL_METHOD void sync() const { __lanes ? __syncwarp(__lanes) : __syncthreads(); }
    __WL_METHOD unsigned size() const {
        return __lanes ? __popc(__lanes) : blockDim.x * blockDim.y * blockDim.z;
    }
    __WL_METHOD unsigned num_threads() const { return size(); }
    __WL_METHOD unsigned thread_rank() const {
        return __lanes ? __popc(__lanes & ~(~0u << __wl_lane())) : __wl_warp() * 32 + __wl_lane();
    }
};

struct thread_block : thread_group {
    __WL_DEVICE void sync() { __syncthreads(); }
    __WL_DEVICE unsigned size() { return thread_group{}.size(); }
    __WL_DEVICE unsigned num_threads() { return size(); }
    __WL_DEVICE unsigned thread_rank() { return thread_group{}.thread_rank(); }
    __WL_DEVICE dim3 group_index() { return blockIdx; }
    __WL_DEVICE dim3 thread_index() { return threadIdx; }
    __WL_DEVICE dim3 group_dim() { return blockDim; }
    __WL_DEVICE dim3 dim_threads() { return blockDim; }
};

struct grid_group {
    using __count = unsigned long long;
    __WL_DEVICE bool is_valid() { return __wl_grid[0]; }
    __WL_DEVICE void sync() {
        __syncthreads();
        if (thread_block::thread_rank() == 0) {
            if (!is_valid()) __assert_fail("a grid sync needs cudaLaunchCooperativeKernel", "", 0, "");
            __threadfence(), __meet(&__wl_grid[1], num_blocks()), __threadfence();
        }
        __syncthreads();
    }
    __WL_DEVICE dim3 block_index() { return blockIdx; }
    __WL_DEVICE dim3 group_dim() { return gridDim; }
    __WL_DEVICE dim3 dim_blocks() { return gridDim; }
    __WL_DEVICE __count num_blocks() { return (__count)gridDim.x * gridDim.y * gridDim.z; }
    __WL_DEVICE __count block_rank() { return ((__count)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    __WL_DEVICE __count size() { return num_blocks() * thread_block::size(); }
    __WL_DEVICE __count num_threads() { return size(); }
    __WL_DEVICE __count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
};

// What the groups inside a warp share. Masks that they return have a bit for each rank.
template <typename Group> struct __warp_group : thread_group {
    unsigned __meta_rank, __meta_size;

    __WL_METHOD void sync() const { __syncwarp(__lanes); }
    __WL_METHOD unsigned meta_group_rank() const { return __meta_rank; }
    __WL_METHOD unsigned meta_group_size() const { return __meta_size; }
    __WL_METHOD int any(int vote) const { return __any_sync(__lanes, vote); }
    __WL_METHOD int all(int vote) const { return __all_sync(__lanes, vote); }
    __WL_METHOD unsigned ballot(int vote) const { return __ranks(__ballot_sync(__lanes, vote)); }
    template <typename T> __WL_METHOD unsigned match_any(T value) const {
        return __ranks(__match_any_sync(__lanes, value));
    }
    template <typename T> __WL_METHOD unsigned match_all(T value, int& all_same) const {
        return __ranks(__match_all_sync(__lanes, value, &all_same));
    }
    __WL_METHOD unsigned __ranks(unsigned lanes) const { return ((const Group*)this)->__packed(lanes); }
};

struct coalesced_group : __warp_group<coalesced_group> {
    template <typename T> __WL_METHOD T shfl(T value, unsigned rank) const {
        return __shfl_sync(__lanes, value, __fns(__lanes, 0, rank % size() + 1));
    }
    template <typename T> __WL_METHOD T shfl_up(T value, unsigned by) const {
        return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0));
    }
    template <typename T> __WL_METHOD T shfl_down(T value, unsigned by) const {
        return shfl(value, thread_rank() + (by < size() - thread_rank() ? by : 0));
    }
    __WL_METHOD unsigned __packed(unsigned lanes) const {
        unsigned ranks = 0, rank = 0;
        __WL_EACH_LANE(lane, __lanes) ranks |= (lanes >> lane & 1) << rank++;
        return ranks;
    }
};

template <unsigned Size, typename Parent = void>
struct thread_block_tile : __warp_group<thread_block_tile<Size>> {
    static_assert(Size && (Size & (Size - 1)) == 0, "the size of a tile is a power of two");

    __WL_DEVICE constexpr unsigned size() { return Size; }
    __WL_DEVICE constexpr unsigned num_threads() { return Size; }
    __WL_DEVICE unsigned thread_rank() { return __wl_lane() % Size; }
    __WL_DEVICE unsigned __first() { return __wl_lane() & 31 & -Size; }
    __WL_DEVICE unsigned __packed(unsigned lanes) { return lanes >> __first(); }
    template <typename Other> __WL_METHOD operator thread_block_tile<Size, Other>() const { return {*this}; }
#define __WL_TILE_SHUFFLE(name)                                              \
    template <typename T> __WL_METHOD T name(T value, unsigned lane) const { \
        return __##name##_sync(this->__lanes, value, lane, Size);            \
    }
    __WL_TILE_SHUFFLE(shfl) __WL_TILE_SHUFFLE(shfl_up) __WL_TILE_SHUFFLE(shfl_down) __WL_TILE_SHUFFLE(shfl_xor)
};

// A tile of several warps has no barrier of its own, so its warps meet and trade in shared memory.
struct __tile_scratch {
    unsigned arrivals[32];  // For the one tile of 1024 threads, then the two of 512, and so on.
    struct __align__(8) { char bytes[32]; } of_warp[32];
};
inline __device__ __WL_INLINE __tile_scratch& __scratch() {
    __shared__ __tile_scratch tiles;
    return tiles;
}

template <unsigned Size, typename Parent> requires(Size > 32) struct thread_block_tile<Size, Parent> {
    static_assert(Size <= 1024 && (Size & (Size - 1)) == 0, "the size of a tile is a power of two");
    static constexpr unsigned __warps = Size / 32;
    unsigned __meta_rank, __meta_size;

    __WL_DEVICE constexpr unsigned size() { return Size; }
    __WL_DEVICE constexpr unsigned num_threads() { return Size; }
    __WL_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % Size; }
    __WL_METHOD unsigned meta_group_rank() const { return __meta_rank; }
    __WL_METHOD unsigned meta_group_size() const { return __meta_size; }
    template <typename Other> __WL_METHOD operator thread_block_tile<Size, Other>() const { return {__meta_rank, __meta_size}; }
    __WL_DEVICE void sync() {
        __threadfence_block(), __syncwarp();
        if (__wl_lane() == 0) __meet(&__scratch().arrivals[(32 + __wl_warp()) / __warps], __warps);
        __syncwarp(), __threadfence_block();
    }
    // The last lane of each warp offers its value. `take` gets a function for that of warp n of the tile.
    template <typename T, typename Take> __WL_DEVICE T __trade(T value, Take take) {
        static_assert(sizeof(T) <= 32, "a tile trades values of at most 32 bytes");
        if (__wl_lane() == 31) *(T*)&__scratch().of_warp[__wl_warp()] = value;
        sync();
        value = take([](unsigned n) { return *(T*)&__scratch().of_warp[(__wl_warp() & -__warps) + n]; });
        sync();
        return value;
    }
    template <typename T> __WL_DEVICE T shfl(T value, unsigned rank) {
        return __trade(__shfl_sync(~0u, value, rank), [=](auto of) { return of(rank % Size / 32); });
    }
    // `value`, after those of the first `count` warps.
    template <typename T, typename Operation> __WL_DEVICE T __after(unsigned count, T value, Operation operation) {
        return __trade(value, [&](auto of) {
            for (unsigned n = count; n--;) value = operation(of(n), value);
            return value;
        });
    }
    __WL_DEVICE int any(int vote) {
        return __after(__warps, __any_sync(~0u, vote), [](int a, int b) { return a | b; });
    }
    __WL_DEVICE int all(int vote) { return !any(!vote); }
};

template <unsigned MostThreads = 1024> struct block_tile_memory {};  // The scratch above takes its place.

__WL_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned MostThreads> __WL_DEVICE thread_block this_thread_block(block_tile_memory<MostThreads>&) { return {}; }
__WL_DEVICE grid_group this_grid() { return {}; }
__WL_DEVICE coalesced_group coalesced_threads() { return {{{__activemask()}, 0, 1}}; }
__device__ __WL_MISSING("a cluster of blocks") thread_block this_cluster();

template <unsigned Size, typename Parent> __WL_DEVICE thread_block_tile<Size> tiled_partition(const Parent& parent) {
    const unsigned rank = parent.thread_rank() / Size, count = (parent.size() + Size - 1) / Size;
    if constexpr (Size <= 32) {
        return {{{~0u >> (32 - Size) << thread_block_tile<Size>::__first()}, rank, count}};
    } else {
        if constexpr (__is_same(Parent, thread_block)) {
            __syncthreads();
            if (parent.thread_rank() < 32) __scratch().arrivals[parent.thread_rank()] = 0;
            __syncthreads();
        }
        return {rank, count};
    }
}
__WL_DEVICE thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }

template <typename Parent, typename Label>
__WL_DEVICE coalesced_group labeled_partition(const Parent& parent, Label label) {
    unsigned lanes = __match_any_sync(parent.__lanes, label), first = __ffs(lanes) - 1;
    unsigned leaders = __ballot_sync(parent.__lanes, __wl_lane() == first);
    return {{{lanes}, (unsigned)__popc(leaders & ~(~0u << first)), (unsigned)__popc(leaders)}};
}
template <typename Parent> __WL_DEVICE coalesced_group binary_partition(const Parent& parent, bool side) {
    return {{{__match_any_sync(parent.__lanes, side)}, side, 2}};
}
__WL_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
    unsigned rank = parent.thread_rank() / size;
    if (size > 32) __trap();
    unsigned lanes = __match_any_sync(parent.__lanes ? parent.__lanes : ~0u, rank);
    return {{{lanes}, rank, (parent.size() + size - 1) / size}};
}

template <typename Group> __WL_DEVICE void sync(const Group& group) { group.sync(); }
template <typename Group> __WL_DEVICE void synchronize(const Group& group) { group.sync(); }
template <typename Group> __WL_DEVICE auto thread_rank(const Group& group) { return group.thread_rank(); }
template <typename Group> __WL_DEVICE auto group_size(const Group& group) { return group.size(); }

#define __WL_OPERATION(name, value) \
    template <typename T> struct name { __WL_METHOD T operator()(T a, T b) const { return value; } };
__WL_OPERATION(plus, a + b)
__WL_OPERATION(less, b < a ? b : a)
__WL_OPERATION(greater, a < b ? b : a)
__WL_OPERATION(bit_and, a & b)
__WL_OPERATION(bit_or, a | b)
__WL_OPERATION(bit_xor, a ^ b)

template <typename Group> concept __of_several_warps = requires { Group::__warps; };

template <typename Group, typename T, typename Operation = plus<T>>
__WL_DEVICE T inclusive_scan(const Group& group, T value, Operation operation = {}) {
    if constexpr (__of_several_warps<Group>) {
        return group.__after(group.thread_rank() / 32, inclusive_scan(tiled_partition<32>(group), value, operation), operation);
    } else {
        for (unsigned by = 1; by < group.size(); by *= 2) {
            T before = group.shfl_up(value, by);
            if (group.thread_rank() >= by) value = operation(before, value);
        }
        return value;
    }
}

template <typename Group, typename T, typename Operation = plus<T>>
__WL_DEVICE T exclusive_scan(const Group& group, T value, Operation operation = {}) {
    value = inclusive_scan(group, value, operation);
    if constexpr (__of_several_warps<Group>) {
        const T before = __shfl_up_sync(~0u, value, 1);
        value = group.__trade(value, [&](auto of) { return __wl_lane() ? before : of((group.thread_rank() - 1) / 32 % group.__warps); });
    } else {
        value = group.shfl_up(value, 1);
    }
    return group.thread_rank() ? value : T{};
}

template <typename Group, typename T, typename Operation>
__WL_DEVICE auto reduce(const Group& group, T value, Operation operation) {
    static_assert(!__is_same(Group, thread_block), "reduce over a whole block is not supported");
    decltype(operation(value, value)) sum = value;
    if constexpr (__is_same(Group, coalesced_group) || __of_several_warps<Group>) {
        sum = group.shfl(inclusive_scan(group, sum, operation), group.size() - 1);
    } else {
        for (unsigned by = group.size() / 2; by; by /= 2) sum = operation(sum, group.shfl_xor(sum, by));
    }
    return sum;
}

template <typename Group, typename Function, typename... Values>
__WL_DEVICE void invoke_one(const Group& group, Function&& function, Values&&... values) {
    if (group.thread_rank() == 0) function(static_cast<Values&&>(values)...);
}

// The copy is done on return; waiting for it is waiting for the rest of the group.
template <typename Group> __WL_DEVICE void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
    unsigned size = ((size_t)to | (size_t)from | bytes) % 4 ? 1 : 4;
    for (unsigned at = group.thread_rank() * size; at < bytes; at += group.size() * size) {
        char *t = (char*)to + at, *f = (char*)from + at;
        if (size == 1) *t = *f;
        else __builtin_memcpy(__builtin_assume_aligned(t, 4), __builtin_assume_aligned(f, 4), 4);
    }
}
template <typename Group, typename T>
__WL_DEVICE void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
    memcpy_async(group, to, from, (room < count ? room : count) * sizeof(T));
}
template <typename Group> __WL_DEVICE void wait(const Group& group) { group.sync(); }
template <unsigned Open, typename Group> __WL_DEVICE void wait_prior(const Group& group) { group.sync(); }

}  // namespace cooperative_groups
