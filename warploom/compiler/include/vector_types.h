// float4 and its kin, with CUDA's alignments. Those aligned to 16 move in one instruction.
#pragma once
#define __VECTOR_TYPES_H__

#include "host_defines.h"

#define __WL_ALIGNMENT(T, n) __align__(n * sizeof(T) < 16 ? n * sizeof(T) : 16)
#define __WL_VECTORS(name, T)                                                                      \
    typedef struct name##1 { T x; } name##1;                                                       \
    typedef struct __WL_ALIGNMENT(T, 2) name##2 { T x, y; } name##2;                               \
    typedef struct name##3 { T x, y, z; } name##3;                                                 \
    typedef struct __WL_ALIGNMENT(T, 4) name##4 { T x, y, z, w; } name##4;                         \
    __WL_BOTH name##1 make_##name##1(T x) { return __WL_MAKE(name##1){x}; }                        \
    __WL_BOTH name##2 make_##name##2(T x, T y) { return __WL_MAKE(name##2){x, y}; }                \
    __WL_BOTH name##3 make_##name##3(T x, T y, T z) { return __WL_MAKE(name##3){x, y, z}; }        \
    __WL_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return __WL_MAKE(name##4){x, y, z, w}; }

__WL_VECTORS(char, signed char)
__WL_VECTORS(uchar, unsigned char)
__WL_VECTORS(short, short)
__WL_VECTORS(ushort, unsigned short)
__WL_VECTORS(int, int)
__WL_VECTORS(uint, unsigned)
__WL_VECTORS(long, long)
__WL_VECTORS(ulong, unsigned long)
__WL_VECTORS(longlong, long long)
__WL_VECTORS(ulonglong, unsigned long long)
__WL_VECTORS(float, float)
__WL_VECTORS(double, double)

typedef struct dim3 {
    unsigned x, y, z;
#ifdef __cplusplus
    __WL_INLINE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    __WL_INLINE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __WL_INLINE constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;
