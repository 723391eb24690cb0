// The host's side of the runtime API, for C and C++.
#pragma once
#define __CUDA_RUNTIME_API_H__

#include "vector_types.h"
#include "warploom/requests.h"

// In C++, these take any type of pointer, variable or kernel.
#ifdef __cplusplus
#define __WL_ON_ANY template <typename __T> cudaError_t
#define __WL_SYMBOL const __T&
#define __WL_KERNEL __T
// A variable is known by the address of the host's copy. A const void* is that address already.
template <typename T> const volatile void* __wl_symbol(const T& symbol) {
    if constexpr (__is_same(T, const void*)) return symbol;
    else return __builtin_addressof(symbol);
}
#else
typedef void __T;
#define __WL_ON_ANY __WL_API cudaError_t
#define __WL_SYMBOL const void*
#define __WL_KERNEL const void*
#define __wl_symbol(symbol) symbol
#endif

// --- The device and errors ---

__WL_CALLED cudaGetDeviceCount(int* count) __WL_SEND(count)
__WL_CALLED cudaGetDevice(int* device) __WL_SEND(device)
__WL_CALLED cudaSetDevice(int device) __WL_SEND(device)
__WL_CALLED cudaSetDeviceFlags(unsigned flags) __WL_SEND(flags)
__WL_CALLED cudaGetDeviceFlags(unsigned* flags) __WL_SEND(flags)
__WL_CALLED cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device)
    __WL_SEND(value, which, device)
__WL_CALLED cudaDeviceGetLimit(size_t* value, cudaLimit limit) __WL_SEND(value, limit)
__WL_CALLED cudaDeviceSetLimit(cudaLimit limit, size_t value) __WL_SEND(limit, value)
__WL_CALLED cudaDeviceSetCacheConfig(cudaFuncCache choice) __WL_SEND(choice)
__WL_CALLED cudaDeviceSetSharedMemConfig(cudaSharedMemConfig choice) __WL_SEND(choice)
__WL_CALLED cudaDeviceSynchronize(void) __WL_SEND()
__WL_CALLED cudaThreadSynchronize(void) { return cudaDeviceSynchronize(); }
__WL_CALLED cudaDeviceReset(void) __WL_SEND()
__WL_CALLED cudaThreadExit(void) { return cudaDeviceReset(); }
__WL_CALLED cudaDeviceCanAccessPeer(int* can, int device, int peer) __WL_SEND(can, device, peer)
__WL_CALLED cudaDeviceEnablePeerAccess(int peer, unsigned flags) __WL_SEND(peer, flags)
__WL_CALLED cudaDeviceDisablePeerAccess(int peer) __WL_SEND(peer)
__WL_CALLED cudaCtxResetPersistingL2Cache(void) __WL_SEND()
__WL_CALLED cudaDriverGetVersion(int* version) __WL_SEND(version, CUDART_VERSION)
__WL_CALLED cudaRuntimeGetVersion(int* version) __WL_SEND(version, CUDART_VERSION)
__WL_CALLED cudaProfilerStart(void) __WL_SEND()
__WL_CALLED cudaProfilerStop(void) __WL_SEND()
__WL_CALLED cudaGetLastError(void) __WL_SEND()
__WL_CALLED cudaPeekAtLastError(void) __WL_SEND()

__WL_C cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
__WL_C const char* cudaGetErrorName(cudaError_t error);
__WL_C const char* cudaGetErrorString(cudaError_t error);

// --- Memory ---

#ifdef __cplusplus
inline cudaError_t cudaMalloc(void** pointer, size_t bytes) __WL_SEND(pointer, bytes)
#endif
__WL_ON_ANY cudaMalloc(__T** pointer, size_t bytes) __WL_SEND(pointer, bytes)
__WL_ON_ANY cudaMallocAsync(__T** pointer, size_t bytes, cudaStream_t stream)
    __WL_SEND(pointer, bytes, stream)
__WL_ON_ANY cudaMallocPitch(__T** pointer, size_t* pitch, size_t width, size_t height)
    __WL_SEND(pointer, pitch, width, height)
__WL_ON_ANY cudaMallocManaged(__T** pointer, size_t bytes, unsigned flags __WL_OR(cudaMemAttachGlobal))
    __WL_SEND(pointer, bytes, flags)
__WL_ON_ANY cudaMallocHost(__T** pointer, size_t bytes) __WL_SEND(pointer, bytes, 0)
__WL_ON_ANY cudaHostAlloc(__T** pointer, size_t bytes, unsigned flags)
    __WL_SEND(pointer, bytes, flags)
__WL_ON_ANY cudaHostGetDevicePointer(__T** pointer, void* host, unsigned flags)
    __WL_SEND(pointer, host, flags)
__WL_CALLED cudaHostRegister(void* host, size_t bytes, unsigned flags)
    __WL_SEND(host, bytes, flags)
__WL_CALLED cudaHostUnregister(void* host) __WL_SEND(host)
__WL_CALLED cudaFree(void* pointer) __WL_SEND(pointer)
__WL_CALLED cudaFreeAsync(void* pointer, cudaStream_t stream) __WL_SEND(pointer, stream)
__WL_CALLED cudaFreeHost(void* pointer) __WL_SEND(pointer)
__WL_CALLED cudaMemGetInfo(size_t* free, size_t* total) __WL_SEND(free, total)
__WL_CALLED cudaPointerGetAttributes(cudaPointerAttributes* found, const void* pointer)
    __WL_SEND(found, pointer)
__WL_CALLED cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device,
    cudaStream_t stream __WL_OR(0))
    __WL_SEND(pointer, bytes, device, 0, stream)
__WL_CALLED cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device)
    __WL_SEND(pointer, bytes, advice, device)
__WL_CALLED cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes __WL_OR(0),
    unsigned flags __WL_OR(cudaMemAttachSingle))
    __WL_SEND(stream, pointer, bytes, flags)
__WL_CALLED cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) __WL_SEND(pool, device)
__WL_CALLED cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) __WL_SEND(pool, device)
__WL_CALLED cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value)
    __WL_SEND(pool, which, value)
__WL_CALLED cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value)
    __WL_SEND(pool, which, value)
__WL_CALLED cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) __WL_SEND(pool)
__WL_CALLED cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* access, size_t count)
    __WL_SEND(pool, access, count)

// --- Copies ---

__WL_CALLED cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind)
    __WL_SEND(to, from, bytes, kind)
__WL_CALLED cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
    cudaStream_t stream __WL_OR(0)) __WL_SEND(to, from, bytes, kind, stream)
__WL_CALLED cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t bytes)
    __WL_SEND(to, to_device, from, from_device, bytes)
__WL_CALLED cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
    cudaStream_t stream __WL_OR(0)) __WL_SEND(to, to_device, from, from_device, bytes, stream)
__WL_CALLED cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind)
    __WL_SEND(to, to_pitch, from, from_pitch, width, height, kind)
__WL_CALLED cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind,
    cudaStream_t stream __WL_OR(0))
    __WL_SEND(to, to_pitch, from, from_pitch, width, height, kind, stream)
__WL_CALLED cudaMemset(void* to, int byte, size_t bytes) __WL_SEND(to, byte, bytes)
__WL_CALLED cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream __WL_OR(0))
    __WL_SEND(to, byte, bytes, stream)
__WL_CALLED cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height)
    __WL_SEND(to, pitch, byte, width, height)
__WL_CALLED cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
    cudaStream_t stream __WL_OR(0))
    __WL_SEND(to, pitch, byte, width, height, stream)

__WL_ON_ANY cudaMemcpyToSymbol(__WL_SYMBOL symbol, const void* from, size_t bytes, size_t offset __WL_OR(0),
    cudaMemcpyKind kind __WL_OR(cudaMemcpyHostToDevice))
    __WL_SEND(__wl_symbol(symbol), from, bytes, offset, kind)
__WL_ON_ANY cudaMemcpyToSymbolAsync(__WL_SYMBOL symbol, const void* from, size_t bytes,
    size_t offset __WL_OR(0),
    cudaMemcpyKind kind __WL_OR(cudaMemcpyHostToDevice),
    cudaStream_t stream __WL_OR(0))
    __WL_SEND(__wl_symbol(symbol), from, bytes, offset, kind, stream)
__WL_ON_ANY cudaMemcpyFromSymbol(void* to, __WL_SYMBOL symbol, size_t bytes, size_t offset __WL_OR(0),
    cudaMemcpyKind kind __WL_OR(cudaMemcpyDeviceToHost))
    __WL_SEND(to, __wl_symbol(symbol), bytes, offset, kind)
__WL_ON_ANY cudaMemcpyFromSymbolAsync(void* to, __WL_SYMBOL symbol, size_t bytes, size_t offset __WL_OR(0),
    cudaMemcpyKind kind __WL_OR(cudaMemcpyDeviceToHost),
    cudaStream_t stream __WL_OR(0))
    __WL_SEND(to, __wl_symbol(symbol), bytes, offset, kind, stream)
__WL_ON_ANY cudaGetSymbolAddress(void** pointer, __WL_SYMBOL symbol)
    __WL_SEND(pointer, __wl_symbol(symbol))
__WL_ON_ANY cudaGetSymbolSize(size_t* bytes, __WL_SYMBOL symbol)
    __WL_SEND(bytes, __wl_symbol(symbol))

// --- Streams and events ---

__WL_CALLED cudaStreamCreate(cudaStream_t* stream) __WL_SEND(stream, 0)
__WL_CALLED cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags)
    __WL_SEND(stream, flags)
__WL_CALLED cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority)
    __WL_SEND(stream, flags)
__WL_CALLED cudaDeviceGetStreamPriorityRange(int* least, int* greatest)
    __WL_SEND(least, greatest)
__WL_CALLED cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) __WL_SEND(stream, flags)
__WL_CALLED cudaStreamGetPriority(cudaStream_t stream, int* priority) __WL_SEND(stream, priority)
__WL_CALLED cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID which, const cudaStreamAttrValue* value)
    __WL_SEND(stream, which, value)
__WL_CALLED cudaStreamDestroy(cudaStream_t stream) __WL_SEND(stream)
__WL_CALLED cudaStreamSynchronize(cudaStream_t stream) __WL_SEND(stream)
__WL_CALLED cudaStreamQuery(cudaStream_t stream) __WL_SEND(stream)
__WL_CALLED cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags __WL_OR(0))
    __WL_SEND(stream, event, flags)
__WL_CALLED cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data)
    __WL_SEND(stream, function, data)
__WL_CALLED cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function,
    void* data, unsigned flags)
    __WL_SEND(stream, function, data, flags)
__WL_CALLED cudaEventCreate(cudaEvent_t* event) __WL_SEND(event, 0)
__WL_CALLED cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags)
    __WL_SEND(event, flags)
__WL_CALLED cudaEventDestroy(cudaEvent_t event) __WL_SEND(event)
__WL_CALLED cudaEventRecord(cudaEvent_t event, cudaStream_t stream __WL_OR(0))
    __WL_SEND(event, stream)
__WL_CALLED cudaEventSynchronize(cudaEvent_t event) __WL_SEND(event)
__WL_CALLED cudaEventQuery(cudaEvent_t event) __WL_SEND(event)
__WL_CALLED cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end)
    __WL_SEND(milliseconds, start, end)

// --- Kernels ---

// What clang turns <<<...>>> into.
__WL_C unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared __WL_OR(0), void* stream __WL_OR(0));
__WL_C cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
    size_t shared __WL_OR(0), cudaStream_t stream __WL_OR(0));

__WL_ON_ANY cudaLaunchCooperativeKernel(__WL_KERNEL kernel, dim3 grid, dim3 block, void** arguments,
    size_t shared __WL_OR(0), cudaStream_t stream __WL_OR(0))
    __WL_SEND(kernel, arguments, shared, stream, grid.x, grid.y, grid.z, block.x, block.y, block.z)

typedef struct cudaLaunchConfig_st {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute* attrs;
    unsigned numAttrs;
} cudaLaunchConfig_t;

// The other attributes are hints, or allow an overlap that need not happen.
__WL_CALLED cudaLaunchKernelExC(const cudaLaunchConfig_t* how, const void* kernel, void** arguments) {
    for (unsigned n = 0; n < how->numAttrs; ++n)
        if (how->attrs[n].id == cudaLaunchAttributeCooperative && how->attrs[n].val.cooperative)
            return cudaLaunchCooperativeKernel(kernel, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream);
    return cudaLaunchKernel(kernel, how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream);
}

__WL_ON_ANY cudaFuncGetAttributes(cudaFuncAttributes* found, __WL_KERNEL kernel)
    __WL_SEND(found, kernel)
__WL_ON_ANY cudaFuncSetAttribute(__WL_KERNEL kernel, cudaFuncAttribute which, int value)
    __WL_SEND(kernel, which, value)
__WL_ON_ANY cudaFuncSetCacheConfig(__WL_KERNEL kernel, cudaFuncCache choice) __WL_SEND(kernel, choice)
__WL_ON_ANY cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, __WL_KERNEL kernel, int threads,
    size_t shared)
    __WL_SEND(blocks, kernel, threads, shared)
__WL_ON_ANY cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, __WL_KERNEL kernel, int threads,
    size_t shared, unsigned flags) { return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared); }
__WL_ON_ANY cudaOccupancyMaxPotentialBlockSize(int* grid, int* threads, __WL_KERNEL kernel,
    size_t shared __WL_OR(0), int most_threads __WL_OR(0))
    __WL_SEND(grid, threads, kernel, shared, most_threads)

// --- The overloads that only C++ has ---

#ifdef __cplusplus
inline int __wl_device_at(cudaMemLocation place) {
    return place.type == cudaMemLocationTypeHost ? cudaCpuDeviceId : place.id;
}
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation place,
    unsigned flags, cudaStream_t stream = 0)
    __WL_SEND(pointer, bytes, __wl_device_at(place), flags, stream)
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
    cudaMemLocation place)
    __WL_SEND(pointer, bytes, advice, __wl_device_at(place))
__WL_ON_ANY cudaMallocHost(__T** pointer, size_t bytes, unsigned flags) __WL_SEND(pointer, bytes, flags)
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) __WL_SEND(event, flags)

// Clang would take a second function named cudaLaunchKernel for the one above.
inline namespace __wl_overloads {
template <typename... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
    size_t shared = 0, cudaStream_t stream = 0) {
    return ::cudaLaunchKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
}

template <typename... Parameters, typename... Values>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* how, void (*kernel)(Parameters...), Values&&... values) {
    return [&](Parameters... converted) {
        void* arguments[] = {(void*)&converted..., nullptr};
        return cudaLaunchKernelExC(how, (const void*)kernel, arguments);
    }(static_cast<Values&&>(values)...);
}
#endif

#include "warploom/texture_api.h"
#include "warploom/graph_api.h"
