// The host's API for arrays, textures and surfaces, and copies in three dimensions.
#pragma once

#include "requests.h"
#include "texture_types.h"

typedef struct cudaMemcpy3DParms {
    cudaArray_t srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    cudaArray_t dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
} cudaMemcpy3DParms;

__WL_API cudaExtent make_cudaExtent(size_t w, size_t h, size_t d) { return __WL_MAKE(cudaExtent){w, h, d}; }
__WL_API cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return __WL_MAKE(cudaPos){x, y, z}; }
__WL_API cudaPitchedPtr make_cudaPitchedPtr(void* pointer, size_t pitch, size_t width, size_t height) {
    return __WL_MAKE(cudaPitchedPtr){pointer, pitch, width, height};
}
__WL_API cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return __WL_MAKE(cudaChannelFormatDesc){x, y, z, w, kind};
}
__WL_API cudaChannelFormatDesc cudaCreateChannelDescHalf(void) { return cudaCreateChannelDesc(16, 0, 0, 0, cudaChannelFormatKindFloat); }
__WL_API cudaChannelFormatDesc cudaCreateChannelDescHalf2(void) { return cudaCreateChannelDesc(16, 16, 0, 0, cudaChannelFormatKindFloat); }
__WL_API cudaChannelFormatDesc cudaCreateChannelDescHalf4(void) { return cudaCreateChannelDesc(16, 16, 16, 16, cudaChannelFormatKindFloat); }

#ifdef __cplusplus
template <typename T> auto __wl_channel_of(T* vector, int) -> decltype(vector->x);
template <typename T> T __wl_channel_of(T* scalar, ...);

template <typename T> cudaChannelFormatDesc cudaCreateChannelDesc() {
    using Channel = decltype(__wl_channel_of((T*)nullptr, 0));
    const int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
    const auto integer = Channel(-1) < Channel(0) ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned;
    const auto kind = Channel(0.5f) != Channel(0) ? cudaChannelFormatKindFloat : integer;
    return {bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), kind};
}
#endif

__WL_CALLED cudaMalloc3D(cudaPitchedPtr* result, cudaExtent size) {
    result->xsize = size.width, result->ysize = size.height;
    return cudaMallocPitch(&result->ptr, &result->pitch, size.width, size.height * size.depth);
}
__WL_CALLED cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent size, unsigned flags __WL_OR(0))
    __WL_SEND(array, format, size.width, size.height, size.depth, flags)
__WL_CALLED cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
    size_t height __WL_OR(0), unsigned flags __WL_OR(0)) __WL_SEND(array, format, width, height, 0, flags)
__WL_CALLED cudaFreeArray(cudaArray_t array) __WL_SEND(array)
__WL_CALLED cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* size, unsigned* flags, cudaArray_t array)
    __WL_SEND(format, size, flags, array)
__WL_CALLED cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t array) __WL_SEND(format, 0, 0, array)

__WL_CALLED cudaMemcpy3D(const cudaMemcpy3DParms* copy) __WL_SEND(copy)
__WL_CALLED cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t stream __WL_OR(0)) __WL_SEND(copy, stream)
__WL_CALLED cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent size)
    __WL_SEND(to.ptr, to.pitch, to.ysize, byte, size.width, size.height, size.depth)
__WL_CALLED cudaMemset3DAsync(cudaPitchedPtr to, int byte, cudaExtent size, cudaStream_t stream __WL_OR(0))
    __WL_SEND(to.ptr, to.pitch, to.ysize, byte, size.width, size.height, size.depth, stream)

// In these, x and the width count bytes.
__WL_CALLED cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, cudaMemcpyKind kind)
    __WL_SEND(to, x, y, from, bytes, kind)
__WL_CALLED cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes, cudaMemcpyKind kind,
    cudaStream_t stream __WL_OR(0)) __WL_SEND(to, x, y, from, bytes, kind, stream)
__WL_CALLED cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes, cudaMemcpyKind kind)
    __WL_SEND(to, from, x, y, bytes, kind)
__WL_CALLED cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
    size_t height, cudaMemcpyKind kind) __WL_SEND(to, x, y, from, pitch, width, height, kind)
__WL_CALLED cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
    size_t height, cudaMemcpyKind kind, cudaStream_t stream __WL_OR(0)) __WL_SEND(to, x, y, from, pitch, width, height, kind, stream)
__WL_CALLED cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
    size_t height, cudaMemcpyKind kind) __WL_SEND(to, pitch, from, x, y, width, height, kind)
__WL_CALLED cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
    size_t height, cudaMemcpyKind kind, cudaStream_t stream __WL_OR(0)) __WL_SEND(to, pitch, from, x, y, width, height, kind, stream)

__WL_CALLED cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
    const cudaTextureDesc* how, const struct cudaResourceViewDesc* view) __WL_SEND(texture, resource, how, view)
__WL_CALLED cudaDestroyTextureObject(cudaTextureObject_t texture) __WL_SEND(texture)
__WL_CALLED cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) __WL_SEND(surface, resource)
__WL_CALLED cudaDestroySurfaceObject(cudaSurfaceObject_t surface) __WL_SEND(surface)
