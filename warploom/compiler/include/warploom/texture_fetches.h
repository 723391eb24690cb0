// Textures and surfaces in a kernel. There is no texture unit: a fetch is arithmetic and plain loads.
#pragma once

#include "texture_types.h"

namespace __wl {

// A texture object is the address of one of these, which cudart/api_textures.py writes.
struct __align__(16) Texture {
    unsigned data, pitch, slice_pitch, texel_bytes;
    int size[3], channel_bytes;
    int address_modes[3], kind;
    int is_linear, is_normalised, reads_fractions, unused;
    unsigned border[4];
};

template <typename T> __host__ __device__ auto channel_of(T* vector, int) -> decltype(vector->x);
template <typename T> __host__ __device__ T channel_of(T* scalar, ...);

// The index of a texel along one axis, or -1 for the border.
__WL_DEVICE int addressed(int at, int size, int mode) {
    if ((unsigned)at < size) return at;
    if (mode == cudaAddressModeBorder) return -1;
    if (mode == cudaAddressModeClamp) return at < 0 ? 0 : size - 1;
    const int period = mode == cudaAddressModeWrap ? size : 2 * size;
    at %= period, at += at < 0 ? period : 0;
    return at < size ? at : period - 1 - at;
}

__WL_DEVICE char* texel_at(const Texture& t, unsigned byte, int y, int z) {
    return (char*)(size_t)(t.data + byte + y * t.pitch + z * t.slice_pitch);
}

// One channel of a texel, as the bits of a float or of an integer.
__WL_DEVICE unsigned channel_at(const Texture& t, const char* texel, int n) {
    if (n * t.channel_bytes >= t.texel_bytes) return 0;
    if (t.channel_bytes == 4) return ((const unsigned*)texel)[n];
    if (t.kind == cudaChannelFormatKindFloat) return __float_as_uint(((const _Float16*)texel)[n]);
    const int unused_bits = 32 - 8 * t.channel_bytes, is_signed = t.kind == cudaChannelFormatKindSigned;
    int value = t.channel_bytes == 1 ? ((const unsigned char*)texel)[n] : ((const unsigned short*)texel)[n];
    if (is_signed) value = value << unused_bits >> unused_bits;
    return t.reads_fractions ? __float_as_uint(fmaxf((float)value / (~0u >> (unused_bits + is_signed)), -1.0f)) : value;
}

template <int COUNT> struct Channels { unsigned bits[COUNT]; };

// The first AXES of the coordinates are filtered and addressed. `layer` is the index along z otherwise.
template <int AXES, int COUNT>
static __device__ __attribute__((nodebug)) Channels<COUNT> sample(const Texture& t, float x, float y, float z, int layer) {
    float place[] = {x, y, z}, upper_weight[AXES];
    int lower[3] = {0, 0, layer}, upper[3] = {0, 0, layer};
    _Pragma("unroll") for (int axis = 0; axis < AXES; ++axis) {
        float at = place[axis] * (t.is_normalised ? t.size[axis] : 1);
        if (t.is_linear) at = rintf((at - 0.5f) * 256) / 256;  // As on a card, a weight has 8 bits.
        const int whole = floorf(at);
        upper_weight[axis] = t.is_linear ? at - whole : 0;
        lower[axis] = addressed(whole, t.size[axis], t.address_modes[axis]);
        if (upper_weight[axis]) upper[axis] = addressed(whole + 1u, t.size[axis], t.address_modes[axis]);
    }
    Channels<COUNT> sum = {};
    _Pragma("nounroll") for (int corner = 0; corner < (t.is_linear ? 1 << AXES : 1); ++corner) {
        float weight = 1;
        int index[3];
        _Pragma("unroll") for (int axis = 0; axis < 3; ++axis) {
            index[axis] = corner >> axis & 1 ? upper[axis] : lower[axis];
            if (axis < AXES) weight *= corner >> axis & 1 ? upper_weight[axis] : 1 - upper_weight[axis];
        }
        if (weight == 0) continue;
        const char* texel = texel_at(t, index[0] * t.texel_bytes, index[1], index[2]);
        _Pragma("unroll") for (int n = 0; n < COUNT; ++n) {
            const unsigned bits = (index[0] | index[1] | index[2]) < 0 ? t.border[n] : channel_at(t, texel, n);
            sum.bits[n] = t.is_linear ? __float_as_uint(__uint_as_float(sum.bits[n]) + weight * __uint_as_float(bits)) : bits;
        }
    }
    return sum;
}

template <typename T> constexpr int channels_in = sizeof(T) / sizeof(channel_of((T*)nullptr, 0));

template <typename T> __WL_DEVICE T as_texel(Channels<channels_in<T>> found) {
    using Channel = decltype(channel_of((T*)nullptr, 0));
    Channel channels[channels_in<T>];
    _Pragma("unroll") for (int n = 0; n < channels_in<T>; ++n) {
        if constexpr (__is_integral(Channel)) channels[n] = (int)found.bits[n];
        else channels[n] = __uint_as_float(found.bits[n]);
    }
    return __builtin_bit_cast(T, channels);
}

template <typename T, int AXES> __WL_DEVICE T fetch(cudaTextureObject_t texture, float x, float y, float z, int layer) {
    const Texture& t = *(const Texture*)texture;
    return as_texel<T>(sample<AXES, channels_in<T>>(t, x, y, z, min(max(layer, 0), t.size[2] - 1)));
}

// The axis along which the direction is longest picks the face, and the other two the place on it.
template <typename T> __WL_DEVICE T fetch_from_cube(cudaTextureObject_t texture, float x, float y, float z, int cube) {
    const Texture& t = *(const Texture*)texture;
    const int axis = abs(x) > abs(y) && abs(x) > abs(z) ? 0 : abs(y) > abs(z) ? 1 : 2;
    const float along = axis == 0 ? x : axis == 1 ? y : z, sign = along < 0 ? -1 : 1;
    const float across = axis == 0 ? -sign * z : axis == 1 ? x : sign * x, down = axis == 1 ? sign * z : -y;
    const int face = 6 * min(max(cube, 0), t.size[2] / 6 - 1) + 2 * axis + (along < 0);
    return fetch<T, 2>(texture, (across / abs(along) + 1) / 2, (down / abs(along) + 1) / 2, 0, face);
}

// Where a surface has a T, or null if the access is to be dropped. x counts bytes.
template <typename T> __WL_DEVICE T* on_surface(cudaSurfaceObject_t surface, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
    const Texture& t = *(const Texture*)surface;
    const int inner_x = min(max(x, 0), (int)(t.size[0] * t.texel_bytes - sizeof(T)));
    const int inner_y = min(max(y, 0), t.size[1] - 1), inner_z = min(max(z, 0), t.size[2] - 1);
    if ((inner_x != x || inner_y != y || inner_z != z) && mode != cudaBoundaryModeClamp) {
        if (mode == cudaBoundaryModeTrap) __trap();
        return nullptr;
    }
    return (T*)texel_at(t, inner_x, inner_y, inner_z);
}

}  // namespace __wl

#define __WL_LIST(...) __VA_ARGS__
#define __WL_FETCH(name, parameters, ...)                                                                             \
    template <typename T> __WL_DEVICE T name(cudaTextureObject_t texture, __WL_LIST parameters) { return __VA_ARGS__; } \
    template <typename T> __WL_DEVICE void name(T* result, cudaTextureObject_t texture, __WL_LIST parameters) { *result = __VA_ARGS__; }
__WL_FETCH(tex1D, (float x), __wl::fetch<T, 1>(texture, x, 0, 0, 0))
__WL_FETCH(tex2D, (float x, float y), __wl::fetch<T, 2>(texture, x, y, 0, 0))
__WL_FETCH(tex3D, (float x, float y, float z), __wl::fetch<T, 3>(texture, x, y, z, 0))
__WL_FETCH(tex1DLayered, (float x, int layer), __wl::fetch<T, 1>(texture, x, 0, 0, layer))
__WL_FETCH(tex2DLayered, (float x, float y, int layer), __wl::fetch<T, 2>(texture, x, y, 0, layer))
__WL_FETCH(texCubemap, (float x, float y, float z), __wl::fetch_from_cube<T>(texture, x, y, z, 0))
__WL_FETCH(texCubemapLayered, (float x, float y, float z, int layer), __wl::fetch_from_cube<T>(texture, x, y, z, layer))

// Outside the texture, it reads zero.
template <typename T> __WL_DEVICE T tex1Dfetch(cudaTextureObject_t texture, int x) {
    using namespace __wl;
    const Texture& t = *(const Texture*)texture;
    Channels<channels_in<T>> found = {};
    if ((unsigned)x < t.size[0])
        _Pragma("unroll") for (int n = 0; n < channels_in<T>; ++n) found.bits[n] = channel_at(t, texel_at(t, x * t.texel_bytes, 0, 0), n);
    return as_texel<T>(found);
}
template <typename T> __WL_DEVICE void tex1Dfetch(T* result, cudaTextureObject_t texture, int x) { *result = tex1Dfetch<T>(texture, x); }

#define __WL_BOUNDARY cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap
#define __WL_SURFACE(name, parameters, ...)                                                                            \
    template <typename T> __WL_DEVICE void name##read(T* result, cudaSurfaceObject_t surface, __WL_LIST parameters, __WL_BOUNDARY) { \
        const T* at = __wl::on_surface<T>(surface, __VA_ARGS__, mode);                                                 \
        *result = at ? *at : T{};                                                                                      \
    }                                                                                                                  \
    template <typename T> __WL_DEVICE T name##read(cudaSurfaceObject_t surface, __WL_LIST parameters, __WL_BOUNDARY) { \
        const T* at = __wl::on_surface<T>(surface, __VA_ARGS__, mode);                                                 \
        return at ? *at : T{};                                                                                         \
    }                                                                                                                  \
    template <typename T> __WL_DEVICE void name##write(T value, cudaSurfaceObject_t surface, __WL_LIST parameters, __WL_BOUNDARY) { \
        if (T* at = __wl::on_surface<T>(surface, __VA_ARGS__, mode)) *at = value;                                      \
    }
__WL_SURFACE(surf1D, (int x), x, 0, 0)
__WL_SURFACE(surf2D, (int x, int y), x, y, 0)
__WL_SURFACE(surf3D, (int x, int y, int z), x, y, z)
__WL_SURFACE(surf1DLayered, (int x, int layer), x, 0, layer)
__WL_SURFACE(surf2DLayered, (int x, int y, int layer), x, y, layer)
