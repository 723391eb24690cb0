// Complex numbers as pairs: x is the real part.
#pragma once

#include "cuda_runtime.h"

#include <math.h>

#define __WL_COMPLEX(C, T, f)                                                                  \
    typedef T##2 C;                                                                            \
    __WL_BOTH C make_##C(T real, T imaginary) { return {real, imaginary}; }                    \
    __WL_BOTH T cuCreal##f(C a) { return a.x; }                                                \
    __WL_BOTH T cuCimag##f(C a) { return a.y; }                                                \
    __WL_BOTH T cuCabs##f(C a) { return hypot##f(a.x, a.y); }                                  \
    __WL_BOTH C cuConj##f(C a) { return {a.x, -a.y}; }                                         \
    __WL_BOTH C cuCadd##f(C a, C b) { return {a.x + b.x, a.y + b.y}; }                         \
    __WL_BOTH C cuCsub##f(C a, C b) { return {a.x - b.x, a.y - b.y}; }                         \
    __WL_BOTH C cuCmul##f(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    __WL_BOTH C cuCfma##f(C a, C b, C c) { return cuCadd##f(cuCmul##f(a, b), c); }             \
    __WL_BOTH C cuCdiv##f(C a, C b) {                                                          \
        T size = cuCabs##f(b);                                                                 \
        return cuCmul##f({a.x / size, a.y / size}, {b.x / size, -b.y / size});                 \
    }
__WL_COMPLEX(cuFloatComplex, float, f)
__WL_COMPLEX(cuDoubleComplex, double, )

typedef cuFloatComplex cuComplex;
__WL_BOTH cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
__WL_BOTH cuDoubleComplex cuComplexFloatToDouble(cuComplex a) { return {a.x, a.y}; }
__WL_BOTH cuComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {(float)a.x, (float)a.y}; }
