// Included before every source file, as nvcc does with its own.
#pragma once

#define __WARPLOOM__ 1
#define __CUDACC__ 1
#define CUDART_VERSION 12000
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0

#if defined(__CUDA_ARCH__) && defined(__WL_ARCH)
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ __WL_ARCH
#endif

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__
#define __inline_hint__
#define __maxnreg__(n) __attribute__((annotate("maxnreg", int(n))))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

// With nodebug, what these headers do is charged to the user's line that asked for it.
#define __WL_INLINE __inline__ __attribute__((always_inline, nodebug))
#define __WL_DEVICE static __device__ __WL_INLINE
#define __WL_BOTH static __host__ __device__ __WL_INLINE
#define __WL_MEMBER __host__ __device__ __WL_INLINE
// An instruction that involves no other thread, so that the optimiser may move and copy it freely.
#define __WL_PURE_ASM [[clang::noconvergent]] asm
#define __WL_MISSING(what) __attribute__((unavailable(what " is not supported")))

#include <warploom/intrinsics.h>

#include "vector_types.h"

#include "device_launch_parameters.h"
#include "device_functions.h"
#include "device_atomic_functions.h"
#include "math_functions.h"
#include "warploom/integer_intrinsics.h"
#include "warploom/float_intrinsics.h"
#include "warploom/warp_collectives.h"
#include "warploom/output.h"
#include "warploom/heap.h"

// The device's versions come first: clang then leaves the standard library's to the host.
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// With nvcc these come unasked, and programs rely on it. All of <algorithm> would be slow to parse.
#include <__algorithm/max.h>
#include <__algorithm/min.h>
#include <__utility/swap.h>
#include <cmath>
#include <cstdlib>

#include "cuda_runtime_api.h"
