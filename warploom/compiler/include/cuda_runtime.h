// Included before every CUDA file, as nvcc does with its own. Plain C and C++ get the host's part.
#pragma once
#define __CUDA_RUNTIME_H__

#include "host_defines.h"
#include "vector_types.h"

#ifdef __CUDA__
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0

#if defined(__CUDA_ARCH__) && defined(__WL_ARCH)
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ __WL_ARCH
#endif
#ifdef __WL_ARCH
#define __CUDA_ARCH_LIST__ __WL_ARCH
#else
#define __CUDA_ARCH_LIST__ 700
#endif

#include <warploom/intrinsics.h>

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
#include <time.h>

// With nvcc these come unasked, and programs rely on it. All of <algorithm> would be slow to parse.
#include <__algorithm/max.h>
#include <__algorithm/min.h>
#include <__utility/swap.h>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>

#include "warploom/texture_fetches.h"
#endif

#include "cuda_runtime_api.h"
