// malloc and new in a kernel. Only a module that uses them has the heap.
#pragma once

#ifdef __CUDA_ARCH__
namespace __wl {

// A block is one unit that describes it, then a power of two of units.
constexpr unsigned HEAP_UNIT = 16;
struct __align__(HEAP_UNIT) HeapUnit { volatile unsigned size_class, next, asked; };
inline __device__ HeapUnit own_heap[__WL_HEAP_BYTES / HEAP_UNIT];

constexpr unsigned HEAP_STACKS = 1024, HEAP_CLASSES = 28;
struct HeapState {
    // cudaDeviceSetLimit puts another heap in the place of that one. These are its address, its
    // size, and how much of it may be asked for, in bytes.
    unsigned address, size, limit;
    unsigned carved, asked;  // In units.
    // Stacks of freed blocks, many for each class so that threads seldom meet. The upper half of a
    // stack counts its changes, so that a stale swap fails.
    unsigned long long freed[HEAP_CLASSES][HEAP_STACKS];
};
static_assert(sizeof(HeapState) == 4 * __WL_HEAP_STATE_WORDS);
extern "C" { inline __device__ HeapState __wl_heap; }

__WL_DEVICE HeapUnit* heap_start() { return __wl_heap.address ? (HeapUnit*)(size_t)__wl_heap.address : own_heap; }
__WL_DEVICE unsigned heap_units() { return (__wl_heap.address ? __wl_heap.size : __WL_HEAP_BYTES) / HEAP_UNIT; }
__WL_DEVICE unsigned heap_limit() { return __wl_heap.address ? __wl_heap.limit : __WL_HEAP_BYTES; }

__WL_DEVICE unsigned long long* freed(unsigned size_class, unsigned skip = 0) {
    unsigned row = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.y + threadIdx.y;
    return __wl_heap.freed[size_class] + (row * blockDim.x + threadIdx.x + skip) % HEAP_STACKS;
}

__WL_DEVICE bool replace_top(unsigned long long* stack, unsigned long long& seen, unsigned top) {
    unsigned long long expected = seen;
    seen = atomicCAS(stack, expected, ((expected >> 32) + 1) << 32 | top);
    return seen == expected;
}

// Adds `amount` to a count if the sum is at most `most`. Returns the count before, or else ~0u.
// A count that is also used as an address must never `shrink`, even if that wastes the last units.
__WL_DEVICE unsigned claim(unsigned* count, unsigned amount, unsigned most, bool shrink) {
    unsigned before = *(volatile unsigned*)count;
    while (before + amount <= most) {
        if (amount <= 2048) {  // Too little to make the count wrap.
            before = atomicAdd(count, amount);
            if (before + amount <= most) return before;
            if (shrink) atomicSub(count, amount);
            break;
        }
        unsigned expected = before;
        if ((before = atomicCAS(count, before, before + amount)) == expected) return before;
    }
    return ~0u;
}

// A freed block of this class, or else a new one, by the number of its first unit of data; or 0.
__WL_DEVICE unsigned take_block(unsigned size_class) {
    HeapUnit* heap = heap_start();
    _Pragma("nounroll") for (unsigned skip = 0; skip < HEAP_STACKS; ++skip) {
        unsigned long long *stack = freed(size_class, skip), seen = *(volatile unsigned*)stack;
        while (unsigned top = seen) {
            if (replace_top(stack, seen, heap[top - 1].next)) return __threadfence(), top;
        }
        if (unsigned top; !skip && (top = claim(&__wl_heap.carved, 1 + (1u << size_class), heap_units(), false) + 1)) {
            heap[top - 1].size_class = size_class;
            return top;
        }
    }
    return 0;
}

__WL_DEVICE void give_block(unsigned top) {
    HeapUnit& block = heap_start()[top - 1];
    unsigned long long *stack = freed(block.size_class), seen = 0;
    do block.next = seen, __threadfence();
    while (!replace_top(stack, seen, top));
}

}  // namespace __wl

extern "C" inline __device__ __attribute__((nodebug)) void* malloc(size_t bytes) noexcept {
    using namespace __wl;
    if (bytes > heap_limit()) return nullptr;
    const unsigned units = bytes ? ((unsigned)bytes + HEAP_UNIT - 1) / HEAP_UNIT : 1, most = heap_limit() / HEAP_UNIT;
    if (*(volatile unsigned*)&__wl_heap.asked + units > most) return nullptr;
    const unsigned top = take_block(32 - __clz(units - 1));
    if (!top) return nullptr;
    if (claim(&__wl_heap.asked, units, most, true) == ~0u) return give_block(top), nullptr;
    heap_start()[top - 1].asked = units;
    return heap_start() + top;
}

extern "C" inline __device__ __attribute__((nodebug)) void free(void* pointer) noexcept {
    using namespace __wl;
    if (!pointer) return;
    const unsigned top = (HeapUnit*)pointer - heap_start();
    atomicSub(&__wl_heap.asked, heap_start()[top - 1].asked);
    give_block(top);
}
#else
extern "C" __device__ void* malloc(size_t) noexcept;
extern "C" __device__ void free(void*) noexcept;
#endif

__device__ __WL_INLINE void* operator new(size_t bytes) { return malloc(bytes); }
__device__ __WL_INLINE void* operator new[](size_t bytes) { return malloc(bytes); }
__device__ __WL_INLINE void* operator new(size_t, void* place) noexcept { return place; }
__device__ __WL_INLINE void* operator new[](size_t, void* place) noexcept { return place; }
__device__ __WL_INLINE void operator delete(void*, void*) noexcept {}
__device__ __WL_INLINE void operator delete[](void*, void*) noexcept {}
__device__ __WL_INLINE void operator delete(void* pointer) noexcept { free(pointer); }
__device__ __WL_INLINE void operator delete[](void* pointer) noexcept { free(pointer); }
__device__ __WL_INLINE void operator delete(void* pointer, size_t) noexcept { free(pointer); }
__device__ __WL_INLINE void operator delete[](void* pointer, size_t) noexcept { free(pointer); }
