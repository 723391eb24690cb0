// The two loops behind every general kernel, and the functions that their formulas call.
//
// `ops/general/source.py` writes the rest: a formula, and the constants PLACES and AXES. A place is
// an integer that is linear in the coordinates, such as the address of an operand's element. Sizes
// and steps are arguments, so one kernel serves all shapes and strides.
#pragma once

namespace general {

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

#define GENERAL __device__ __forceinline__

// ---- Walking through the coordinates

struct Places {
    unsigned of[PLACES];

    GENERAL Places plus(unsigned count, const Places& steps) const {
        Places moved;
#pragma unroll
        for (int k = 0; k < PLACES; k++) moved.of[k] = of[k] + count * steps.of[k];
        return moved;
    }
};

struct Axis {
    unsigned size;
    Places steps;
};

// Several axes that are counted through as one, the fastest first.
struct Axes {
    unsigned count, rank;
    Axis axis[AXES];

    GENERAL Places moved(Places at, unsigned index) const {
#pragma unroll 1
        for (unsigned n = 0; n < rank; n++) {
            const unsigned rest = index / axis[n].size;
            at = at.plus(index - rest * axis[n].size, axis[n].steps);
            index = rest;
        }
        return at;
    }
};

// ---- Elementwise: a thread finds its row, which takes divisions, and then does a few columns.

struct MapPlan {
    Places origin;
    Axes rows;
    Axis columns;
};

template <typename Formula>
GENERAL void map(const MapPlan& plan, const Formula& formula) {
    const unsigned row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= plan.rows.count) return;
    const Places start = plan.rows.moved(plan.origin, row), steps = plan.columns.steps;
    const unsigned columns = plan.columns.size, stride = gridDim.y * blockDim.x;
#pragma unroll 1
    for (unsigned column = blockIdx.y * blockDim.x + threadIdx.x; column < columns; column += stride)
        formula.finish(start.plus(column, steps));
}

// ---- Reductions: a team of threads shares the rows and columns of one result.

constexpr int MOST_THREADS = 256;

struct ReducePlan {
    Places origin;
    Axes results, rows;
    Axis columns;
    unsigned across;  // Whether neighbouring threads take neighbouring results, or else columns.
};

template <typename T>
struct Partial {
    T value;
    unsigned index;  // Of the element that won, for argmin and argmax.
};

template <typename Formula>
GENERAL void reduce(const ReducePlan& plan, const Formula& formula) {
    using Total = decltype(formula.start());
    __shared__ Total partials[MOST_THREADS];
    const bool across = plan.across;
    const unsigned teams = across ? blockDim.x : blockDim.z, team = across ? threadIdx.x : threadIdx.z;
    const unsigned width = across ? blockDim.y : blockDim.x, left = across ? threadIdx.y : threadIdx.x;
    const unsigned height = across ? blockDim.z : blockDim.y, top = across ? threadIdx.z : threadIdx.y;
    const unsigned result = blockIdx.x * teams + team, columns = plan.columns.size;
    const bool wanted = result < plan.results.count;
    const Places first = plan.results.moved(plan.origin, result), steps = plan.columns.steps;

    Total total = formula.start();
#pragma unroll 1
    for (unsigned row = top; wanted && row < plan.rows.count; row += height) {
        const Places start = plan.rows.moved(first, row);
#pragma unroll 1
        for (unsigned column = left; column < columns; column += width)
            total = formula.join(total, {formula.element(start.plus(column, steps)), row * columns + column});
    }

    // The team's upper half hands its totals to the lower half, until one thread has them all.
    const unsigned member = top * width + left, gap = across ? teams : 1;
    const unsigned own = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (unsigned staying = width * height / 2; staying; staying /= 2) {
        if (member >= staying && member < 2 * staying) partials[own] = total;
        __syncthreads();
        if (member < staying) total = formula.join(total, partials[own + staying * gap]);
    }
    if (wanted && member == 0) formula.finish(first, total);
}

// A NaN beats every number, and of equals the first wins.
template <bool LARGEST, typename T>
GENERAL Partial<T> winner(Partial<T> a, Partial<T> b) {
    const bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    const bool tie = a.value == b.value || (a_nan && b_nan);
    const bool better = b_nan || (LARGEST ? b.value > a.value : b.value < a.value);
    return (tie ? b.index < a.index : better) ? b : a;
}

// ---- What formulas call

template <typename T>
GENERAL T& element_at(unsigned address) { return *(T*)(size_t)address; }

template <typename T>
GENERAL void add_at(unsigned address, T value) {
    if constexpr (__is_same(T, int64)) atomicAdd(&element_at<uint64>(address), uint64(value));
    else atomicAdd(&element_at<T>(address), value);
}

// An index from `least` up to `size`, of which the negative ones count from the end.
GENERAL int position(int64 index, int least, int size) {
    if (index < least || index >= size) __trap();
    return index < 0 ? index + size : index;
}

template <typename T> GENERAL T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <typename T> GENERAL T minimum(T a, T b) { return a < b || a != a ? a : b; }

// Integers divided by zero give zero, as in NumPy.
template <typename T>
GENERAL T truncated_rest(T a, T b) {
    if constexpr (__is_integral(T)) return b == 0 || (T(-1) < 0 && b == T(-1)) ? 0 : a % b;
    else return fmod(a, b);
}

template <typename T>
GENERAL T truncated_quotient(T a, T b) {
    return b == 0 ? 0 : T(-1) < 0 && b == T(-1) ? T(0 - uint64(a)) : a / b;
}

template <typename T>
GENERAL T floored_rest(T a, T b) {
    const T rest = truncated_rest(a, b);
    if constexpr (!__is_integral(T))
        if (rest == 0) return copysign(T(0), b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
GENERAL T floored_quotient(T a, T b) {
    const T rest = truncated_rest(a, b), down = rest != 0 && (rest < 0) != (b < 0);
    if constexpr (__is_integral(T)) {
        return truncated_quotient(a, b) - down;
    } else {
        const T whole = rint((a - rest) / b - down);
        return b == 0 ? a / b : whole == 0 ? copysign(T(0), a / b) : whole;
    }
}

// With a negative exponent, the power is rounded towards zero.
template <typename Unsigned, typename T>
GENERAL T whole_power(T base, T exponent) {
    if (exponent < 0) return base == T(-1) ? (exponent & 1 ? -1 : 1) : base == 1;
    Unsigned power = 1;
    for (Unsigned square = base; exponent; exponent >>= 1, square *= square)
        if (exponent & 1) power *= square;
    return power;
}

// MurmurHash3's last step: each bit of the result depends on all of x.
GENERAL uint32 scrambled(uint32 x) {
    x = (x ^ x >> 16) * 0x85EBCA6B;
    x = (x ^ x >> 13) * 0xC2B2AE35;
    return x ^ x >> 16;
}

// To nearest, with ties away from zero, as PTX's cvt.rna.tf32.f32.
GENERAL float to_tf32(float x) {
    return __uint_as_float(x == x ? (__float_as_uint(x) + 0x1000) & ~0x1FFFu : 0x7FC00000);
}

}  // namespace general
