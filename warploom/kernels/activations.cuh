// Activation functions without branches, and the rounding of a result to its type.
#pragma once

#include <cuda_bf16.h>

namespace activation {

__device__ __forceinline__ float none(float x) { return x; }
__device__ __forceinline__ float relu(float x) { return fmaxf(x, 0.0f); }
__device__ __forceinline__ float relu_nan(float x) { return x < 0 ? 0 : x; }  // A NaN stays one, as in PyTorch.
__device__ __forceinline__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ __forceinline__ float silu(float x) { return x * sigmoid(x); }
__device__ __forceinline__ float tanh(float x) { return 2 * sigmoid(2 * x) - 1; }

// x times the normal distribution. The logarithm of its tail is a minimax polynomial, good to 1e-7.
__device__ __forceinline__ float gelu(float x) {
    const float s = fminf(fabsf(x), 16), high = (2.30719711e-5f * s - 6.87221753e-4f) * s + 7.82938327e-3f;
    const float tail = exp2f((((high * s - 0.0530499691f) * s - 0.459022213f) * s - 1.15112599f) * s - 1);
    return fmaf(-s, tail, fmaf(0.5f, x, 0.5f * fabsf(x)));
}

// GPT-2's approximation of it.
__device__ __forceinline__ float gelu_tanh(float x) {
    return x * sigmoid(x * (1.59576912f + 0.0713548163f * x * x));
}

}  // namespace activation

// To nearest even. INT8 saturates.
template <typename T, typename From>
__device__ __forceinline__ T rounded(From x) {
    if constexpr (__is_same(T, signed char)) return min(max(__float2int_rn(x), -128), 127);
    else return T(x);
}
