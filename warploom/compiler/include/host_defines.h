// CUDA's keywords. In a file of plain C or C++ they mean nothing.
#pragma once

#include <stddef.h>

#define __WARPLOOM__ 1
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#define _CCCL_DISABLE_NVFP8_SUPPORT
#define CUDARTAPI
#define CUDART_CB

#ifdef __CUDA__
#define __WL_KEYWORD(...) __attribute__((__VA_ARGS__))
#define __WL_FOR_KERNELS(...) __VA_ARGS__
#else
#define __WL_KEYWORD(...)
#define __WL_FOR_KERNELS(...)
#endif
#define __host__ __WL_KEYWORD(host)
#define __device__ __WL_KEYWORD(device)
#define __shared__ __WL_KEYWORD(shared)
#define __constant__ __WL_KEYWORD(constant)
#define __maxnreg__(n) __WL_KEYWORD(annotate("maxnreg", int(n)))
#define __launch_bounds__(...) __WL_KEYWORD(launch_bounds(__VA_ARGS__))
#define __grid_constant__
#define __inline_hint__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)

#ifdef __CUDA_ARCH__
#define __global__ __WL_KEYWORD(global)
#define __managed__ __WL_KEYWORD(device)
#else
// The stub that launches a kernel has no line of its own, so a message names that of the launch.
// Each launch keeps a call of its own, which the optimiser would share among them.
#define __global__ __WL_KEYWORD(global, nodebug, noinline, nomerge)
// The host has a copy of each managed variable, which the runtime keeps equal to the device's.
#define __managed__ __WL_KEYWORD(device, section("wl_managed"))
#endif

// With nodebug, what these headers do is charged to the user's line that asked for it.
#define __WL_INLINE __inline__ __attribute__((always_inline)) __WL_KEYWORD(nodebug)
#define __WL_DEVICE static __device__ __WL_INLINE
#define __WL_BOTH static __host__ __device__ __WL_INLINE
#define __WL_MEMBER __host__ __device__ __WL_INLINE
#define __WL_REINTERPRET(name, From, To) __WL_BOTH To name(From x) { return __builtin_bit_cast(To, x); }
// An instruction that involves no other thread, so that the optimiser may move and copy it freely.
#define __WL_PURE_ASM [[clang::noconvergent]] asm
#define __WL_MISSING(what) __attribute__((unavailable(what " is not supported")))

// What C spells differently: a value in braces, a default argument, and a function of the API.
#ifdef __cplusplus
#define __WL_MAKE(T) T
#define __WL_OR(value) = value
#define __WL_API inline
#define __WL_C extern "C"
#else
#define __WL_MAKE(T) (T)
#define __WL_OR(value)
#define __WL_API static inline
#define __WL_C extern
#endif
