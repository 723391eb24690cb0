// Kernels in which each output depends on one input. They differ only in the function applied.
#include "../activations.cuh"
#include "grid.cuh"

// y = f(x), four elements at a time so that loads and stores are 16 bytes wide.
template <typename Four, typename T, typename Function>
__device__ void apply(const T* x, T* y, int n, Function f) {
    for (int i = grid_thread(); i < n / 4; i += grid_threads()) {
        const Four v = ((const Four*)x)[i];
        ((Four*)y)[i] = Four{f(v.x), f(v.y), f(v.z), f(v.w)};
    }
    const int i = n / 4 * 4 + grid_thread();  // Up to three are left over.
    if (i < n) y[i] = f(x[i]);
}

__global__ void copy(const float* x, float* y, int n) {
    apply<float4>(x, y, n, [](float v) { return v; });
}

__global__ void relu(const float* x, float* y, int n) {
    apply<float4>(x, y, n, [](float v) { return v < 0 ? 0.0f : v; });
}

__global__ void leaky_relu(const float* x, float* y, int n, float slope) {
    apply<float4>(x, y, n, [=](float v) { return v < 0 ? slope * v : v; });
}

__global__ void gelu(const float* x, float* y, int n) {
    apply<float4>(x, y, n, [](float v) { return activation::gelu(v); });
}

// A pixel is a word: red, green, blue and, in the top byte, alpha. 255 - c flips every bit of c.
__global__ void invert(const unsigned* x, unsigned* y, int n) {
    apply<uint4>(x, y, n, [](unsigned pixel) { return pixel ^ 0x00ffffffu; });
}

// FNV-1a of a word's four bytes, lowest first.
__device__ unsigned fnv1a(unsigned word) {
    unsigned state = 2166136261u;
    for (int shift = 0; shift < 32; shift += 8) state = (state ^ (word >> shift & 255)) * 16777619u;
    return state;
}

__global__ void iterated_hash(const unsigned* x, unsigned* y, int n, unsigned rounds) {
    apply<uint4>(x, y, n, [=](unsigned word) {
        for (unsigned done = 0; done < rounds; done++) word = fnv1a(word);
        return word;
    });
}
