// The host's side of the runtime API. Each call sends its name and its arguments to the runtime.
#pragma once

// With nvcc, host code gets these without asking.
#include <time.h>

#include <__algorithm/max.h>
#include <__algorithm/min.h>
#include <__utility/swap.h>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "driver_types.h"

extern "C" long __wl_request(const char* name, const unsigned long* words, int count);

template <typename... Words> cudaError_t __wl_send(const char* name, Words... words) {
    unsigned long all[] = {(unsigned long)words..., 0};
    return (cudaError_t)__wl_request(name, all, sizeof...(words));
}
#define __WL_SEND(...) { return __wl_send(__func__ __VA_OPT__(,) __VA_ARGS__); }

// --- The device and errors ---

inline cudaError_t cudaGetDeviceCount(int* count) __WL_SEND(count)
inline cudaError_t cudaGetDevice(int* device) __WL_SEND(device)
inline cudaError_t cudaSetDevice(int device) __WL_SEND(device)
inline cudaError_t cudaSetDeviceFlags(unsigned flags) __WL_SEND(flags)
inline cudaError_t cudaGetDeviceFlags(unsigned* flags) __WL_SEND(flags)
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device)
    __WL_SEND(value, which, device)
inline cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) __WL_SEND(value, limit)
inline cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) __WL_SEND(limit, value)
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache choice) __WL_SEND(choice)
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig choice) __WL_SEND(choice)
inline cudaError_t cudaDeviceSynchronize() __WL_SEND()
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaDeviceReset() __WL_SEND()
inline cudaError_t cudaDriverGetVersion(int* version) __WL_SEND(version, CUDART_VERSION)
inline cudaError_t cudaRuntimeGetVersion(int* version) __WL_SEND(version, CUDART_VERSION)
inline cudaError_t cudaProfilerStart() __WL_SEND()
inline cudaError_t cudaProfilerStop() __WL_SEND()
inline cudaError_t cudaGetLastError() __WL_SEND()
inline cudaError_t cudaPeekAtLastError() __WL_SEND()

extern "C" {
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
}

// --- Memory ---

#define __WL_ALLOCATOR template <typename T> cudaError_t
inline cudaError_t cudaMalloc(void** pointer, size_t bytes) __WL_SEND(pointer, bytes)
__WL_ALLOCATOR cudaMalloc(T** pointer, size_t bytes) __WL_SEND(pointer, bytes)
__WL_ALLOCATOR cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t stream)
    __WL_SEND(pointer, bytes, stream)
__WL_ALLOCATOR cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height)
    __WL_SEND(pointer, pitch, width, height)
__WL_ALLOCATOR cudaMallocManaged(T** pointer, size_t bytes, unsigned flags = cudaMemAttachGlobal)
    __WL_SEND(pointer, bytes, flags)
__WL_ALLOCATOR cudaMallocHost(T** pointer, size_t bytes, unsigned flags = 0)
    __WL_SEND(pointer, bytes, flags)
__WL_ALLOCATOR cudaHostAlloc(T** pointer, size_t bytes, unsigned flags)
    __WL_SEND(pointer, bytes, flags)
__WL_ALLOCATOR cudaHostGetDevicePointer(T** pointer, void* host, unsigned flags)
    __WL_SEND(pointer, host, flags)
inline cudaError_t cudaHostRegister(void* host, size_t bytes, unsigned flags)
    __WL_SEND(host, bytes, flags)
inline cudaError_t cudaHostUnregister(void* host) __WL_SEND(host)
inline cudaError_t cudaFree(void* pointer) __WL_SEND(pointer)
inline cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) __WL_SEND(pointer, stream)
inline cudaError_t cudaFreeHost(void* pointer) __WL_SEND(pointer)
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) __WL_SEND(free, total)
inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* pointer)
    __WL_SEND(found, pointer)
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device,
                                        cudaStream_t stream = 0)
    __WL_SEND(pointer, bytes, device, 0, stream)
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device)
    __WL_SEND(pointer, bytes, advice, device)
inline int __wl_device_at(cudaMemLocation place) {
    return place.type == cudaMemLocationTypeHost ? cudaCpuDeviceId : place.id;
}
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation place,
                                        unsigned flags, cudaStream_t stream = 0)
    __WL_SEND(pointer, bytes, __wl_device_at(place), flags, stream)
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                                 cudaMemLocation place)
    __WL_SEND(pointer, bytes, advice, __wl_device_at(place))
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes = 0,
                                            unsigned flags = cudaMemAttachSingle)
    __WL_SEND(stream, pointer, bytes, flags)

// --- Copies ---

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind)
    __WL_SEND(to, from, bytes, kind)
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream = 0) __WL_SEND(to, from, bytes, kind, stream)
inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                size_t width, size_t height, cudaMemcpyKind kind)
    __WL_SEND(to, to_pitch, from, from_pitch, width, height, kind)
inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t stream = 0)
    __WL_SEND(to, to_pitch, from, from_pitch, width, height, kind, stream)
inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) __WL_SEND(to, byte, bytes)
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream = 0)
    __WL_SEND(to, byte, bytes, stream)
inline cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height)
    __WL_SEND(to, pitch, byte, width, height)
inline cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height,
                                     cudaStream_t stream = 0)
    __WL_SEND(to, pitch, byte, width, height, stream)

// A variable is known by the address of the host's copy. A const void* is that address already.
template <typename T> const volatile void* __wl_symbol(const T& symbol) {
    if constexpr (__is_same(T, const void*)) return symbol;
    else return __builtin_addressof(symbol);
}
#define __WL_ON_SYMBOL template <typename T> cudaError_t
__WL_ON_SYMBOL cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                  cudaMemcpyKind kind = cudaMemcpyHostToDevice)
    __WL_SEND(__wl_symbol(symbol), from, bytes, offset, kind)
__WL_ON_SYMBOL cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                       size_t offset = 0,
                                       cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                       cudaStream_t stream = 0)
    __WL_SEND(__wl_symbol(symbol), from, bytes, offset, kind, stream)
__WL_ON_SYMBOL cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyDeviceToHost)
    __WL_SEND(to, __wl_symbol(symbol), bytes, offset, kind)
__WL_ON_SYMBOL cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                         cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                         cudaStream_t stream = 0)
    __WL_SEND(to, __wl_symbol(symbol), bytes, offset, kind, stream)
__WL_ON_SYMBOL cudaGetSymbolAddress(void** pointer, const T& symbol)
    __WL_SEND(pointer, __wl_symbol(symbol))
__WL_ON_SYMBOL cudaGetSymbolSize(size_t* bytes, const T& symbol)
    __WL_SEND(bytes, __wl_symbol(symbol))

// --- Streams and events ---

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) __WL_SEND(stream, 0)
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags)
    __WL_SEND(stream, flags)
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int)
    __WL_SEND(stream, flags)
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest)
    __WL_SEND(least, greatest)
inline cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) __WL_SEND(stream, flags)
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) __WL_SEND(stream)
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) __WL_SEND(stream)
inline cudaError_t cudaStreamQuery(cudaStream_t stream) __WL_SEND(stream)
inline cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags = 0)
    __WL_SEND(stream, event, flags)
inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data)
    __WL_SEND(stream, function, data)
inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function,
                                         void* data, unsigned flags)
    __WL_SEND(stream, function, data, flags)
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) __WL_SEND(event, flags)
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags)
    __WL_SEND(event, flags)
inline cudaError_t cudaEventDestroy(cudaEvent_t event) __WL_SEND(event)
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = 0)
    __WL_SEND(event, stream)
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) __WL_SEND(event)
inline cudaError_t cudaEventQuery(cudaEvent_t event) __WL_SEND(event)
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end)
    __WL_SEND(milliseconds, start, end)

// --- Kernels ---

// What clang turns <<<...>>> into.
extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, void* stream = 0);
cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared = 0, cudaStream_t stream = 0);
}

// Clang would take a second function named cudaLaunchKernel for the one above.
inline namespace __wl_overloads {
template <typename... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                             size_t shared = 0, cudaStream_t stream = 0) {
    return ::cudaLaunchKernel((const void*)kernel, grid, block, arguments, shared, stream);
}
}

#define __WL_ON_KERNEL template <typename Kernel> cudaError_t
__WL_ON_KERNEL cudaFuncGetAttributes(cudaFuncAttributes* found, Kernel kernel)
    __WL_SEND(found, kernel)
__WL_ON_KERNEL cudaFuncSetAttribute(Kernel kernel, cudaFuncAttribute which, int value)
    __WL_SEND(kernel, which, value)
__WL_ON_KERNEL cudaFuncSetCacheConfig(Kernel kernel, cudaFuncCache choice) __WL_SEND(kernel, choice)
__WL_ON_KERNEL cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel kernel, int threads,
                                                             size_t shared)
    __WL_SEND(blocks, kernel, threads, shared)
__WL_ON_KERNEL cudaOccupancyMaxPotentialBlockSize(int* grid, int* threads, Kernel kernel,
                                                  size_t shared = 0, int most_threads = 0)
    __WL_SEND(grid, threads, kernel, shared, most_threads)
