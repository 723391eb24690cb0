// The types and constants of the runtime API. The runtime, in Python, reads its numbers from here.
#pragma once

// The host has a copy of each managed variable, which the runtime keeps equal to the device's.
#ifdef __CUDA_ARCH__
#define __managed__ __attribute__((device))
#else
#define __managed__ __attribute__((device, section("wl_managed")))
// The stub that launches a kernel has no line of its own, so a message names that of the launch.
// Each launch keeps a call of its own, which the optimiser would share among them.
#undef __global__
#define __global__ __attribute__((global, nodebug, noinline, nomerge))
#endif
#define CUDART_CB

#define __WL_ERRORS(X)                                                                          \
    X(cudaSuccess, 0, "no error")                                                               \
    X(cudaErrorInvalidValue, 1, "invalid argument")                                             \
    X(cudaErrorMemoryAllocation, 2, "out of memory")                                            \
    X(cudaErrorInitializationError, 3, "initialization error")                                  \
    X(cudaErrorCudartUnloading, 4, "driver shutting down")                                      \
    X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                       \
    X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                 \
    X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                      \
    X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                  \
    X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                              \
    X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                 \
    X(cudaErrorInsufficientDriver, 35, "CUDA driver version is insufficient for CUDA runtime version") \
    X(cudaErrorMissingConfiguration, 52, "__global__ function call is not configured")          \
    X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                            \
    X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                             \
    X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                    \
    X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device") \
    X(cudaErrorUnsupportedLimit, 215, "limit is not supported on this architecture")            \
    X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                           \
    X(cudaErrorNotReady, 600, "device not ready")                                               \
    X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                 \
    X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")            \
    X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                   \
    X(cudaErrorAssert, 710, "device-side assert triggered")                                     \
    X(cudaErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped") \
    X(cudaErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region") \
    X(cudaErrorHardwareStackError, 714, "hardware stack error")                                 \
    X(cudaErrorIllegalInstruction, 715, "an illegal instruction was encountered")               \
    X(cudaErrorMisalignedAddress, 716, "misaligned address")                                    \
    X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                \
    X(cudaErrorNotPermitted, 800, "operation not permitted")                                    \
    X(cudaErrorNotSupported, 801, "operation not supported")                                    \
    X(cudaErrorUnknown, 999, "unknown error")

#define __WL_ENUMERATOR(name, number, text) name = number,
typedef enum cudaError : int { __WL_ERRORS(__WL_ENUMERATOR) } cudaError_t;

enum cudaMemcpyKind : int {
    cudaMemcpyHostToHost = 0,
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost = 2,
    cudaMemcpyDeviceToDevice = 3,
    cudaMemcpyDefault = 4,
};

enum cudaMemoryType : int {
    cudaMemoryTypeUnregistered = 0,
    cudaMemoryTypeHost = 1,
    cudaMemoryTypeDevice = 2,
    cudaMemoryTypeManaged = 3,
};

enum cudaMemoryAdvise : int {
    cudaMemAdviseSetReadMostly = 1,
    cudaMemAdviseUnsetReadMostly = 2,
    cudaMemAdviseSetPreferredLocation = 3,
    cudaMemAdviseUnsetPreferredLocation = 4,
    cudaMemAdviseSetAccessedBy = 5,
    cudaMemAdviseUnsetAccessedBy = 6,
};

enum cudaMemLocationType : int { cudaMemLocationTypeDevice = 1, cudaMemLocationTypeHost = 2 };
struct cudaMemLocation { cudaMemLocationType type; int id; };

enum cudaLimit : int {
    cudaLimitStackSize = 0,
    cudaLimitPrintfFifoSize = 1,
    cudaLimitMallocHeapSize = 2,
};

enum cudaFuncAttribute : int {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
    cudaFuncAttributePreferredSharedMemoryCarveout = 9,
    wlFuncAttributeAccumulatorBytes = 1000,  // What each block gets as wl::accumulators().
};

enum cudaFuncCache : int {
    cudaFuncCachePreferNone = 0,
    cudaFuncCachePreferShared = 1,
    cudaFuncCachePreferL1 = 2,
    cudaFuncCachePreferEqual = 3,
};

enum cudaSharedMemConfig : int {
    cudaSharedMemBankSizeDefault = 0,
    cudaSharedMemBankSizeFourByte = 1,
    cudaSharedMemBankSizeEightByte = 2,
};

enum cudaSharedCarveout : int {
    cudaSharedmemCarveoutDefault = -1,
    cudaSharedmemCarveoutMaxL1 = 0,
    cudaSharedmemCarveoutMaxShared = 100,
};

enum cudaComputeMode : int { cudaComputeModeDefault = 0, cudaComputeModeProhibited = 2 };

// Each attribute, with the member of cudaDeviceProp that holds the same figure.
#define __WL_ATTRIBUTES(X)                                                         \
    X(cudaDevAttrMaxThreadsPerBlock, 1, maxThreadsPerBlock)                        \
    X(cudaDevAttrMaxBlockDimX, 2, maxThreadsDim[0])                                \
    X(cudaDevAttrMaxBlockDimY, 3, maxThreadsDim[1])                                \
    X(cudaDevAttrMaxBlockDimZ, 4, maxThreadsDim[2])                                \
    X(cudaDevAttrMaxGridDimX, 5, maxGridSize[0])                                   \
    X(cudaDevAttrMaxGridDimY, 6, maxGridSize[1])                                   \
    X(cudaDevAttrMaxGridDimZ, 7, maxGridSize[2])                                   \
    X(cudaDevAttrMaxSharedMemoryPerBlock, 8, sharedMemPerBlock)                    \
    X(cudaDevAttrTotalConstantMemory, 9, totalConstMem)                            \
    X(cudaDevAttrWarpSize, 10, warpSize)                                           \
    X(cudaDevAttrMaxPitch, 11, memPitch)                                           \
    X(cudaDevAttrMaxRegistersPerBlock, 12, regsPerBlock)                           \
    X(cudaDevAttrClockRate, 13, clockRate)                                         \
    X(cudaDevAttrTextureAlignment, 14, textureAlignment)                           \
    X(cudaDevAttrGpuOverlap, 15, deviceOverlap)                                    \
    X(cudaDevAttrMultiProcessorCount, 16, multiProcessorCount)                     \
    X(cudaDevAttrKernelExecTimeout, 17, kernelExecTimeoutEnabled)                  \
    X(cudaDevAttrIntegrated, 18, integrated)                                       \
    X(cudaDevAttrCanMapHostMemory, 19, canMapHostMemory)                           \
    X(cudaDevAttrComputeMode, 20, computeMode)                                     \
    X(cudaDevAttrConcurrentKernels, 31, concurrentKernels)                         \
    X(cudaDevAttrEccEnabled, 32, ECCEnabled)                                       \
    X(cudaDevAttrPciBusId, 33, pciBusID)                                           \
    X(cudaDevAttrPciDeviceId, 34, pciDeviceID)                                     \
    X(cudaDevAttrMemoryClockRate, 36, memoryClockRate)                             \
    X(cudaDevAttrGlobalMemoryBusWidth, 37, memoryBusWidth)                         \
    X(cudaDevAttrL2CacheSize, 38, l2CacheSize)                                     \
    X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)     \
    X(cudaDevAttrAsyncEngineCount, 40, asyncEngineCount)                           \
    X(cudaDevAttrUnifiedAddressing, 41, unifiedAddressing)                         \
    X(cudaDevAttrPciDomainId, 50, pciDomainID)                                     \
    X(cudaDevAttrComputeCapabilityMajor, 75, major)                                \
    X(cudaDevAttrComputeCapabilityMinor, 76, minor)                                \
    X(cudaDevAttrStreamPrioritiesSupported, 78, streamPrioritiesSupported)         \
    X(cudaDevAttrGlobalL1CacheSupported, 79, globalL1CacheSupported)               \
    X(cudaDevAttrLocalL1CacheSupported, 80, localL1CacheSupported)                 \
    X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor) \
    X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)         \
    X(cudaDevAttrManagedMemory, 83, managedMemory)                                 \
    X(cudaDevAttrIsMultiGpuBoard, 84, isMultiGpuBoard)                             \
    X(cudaDevAttrPageableMemoryAccess, 88, pageableMemoryAccess)                   \
    X(cudaDevAttrConcurrentManagedAccess, 89, concurrentManagedAccess)             \
    X(cudaDevAttrCooperativeLaunch, 95, cooperativeLaunch)                         \
    X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)         \
    X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)      \
    X(cudaDevAttrReservedSharedMemoryPerBlock, 111, reservedSharedMemPerBlock)     \
    X(cudaDevAttrMemoryPoolsSupported, 115, memoryPoolsSupported)

enum cudaDeviceAttr : int { __WL_ATTRIBUTES(__WL_ENUMERATOR) };

struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem, totalConstMem, memPitch, textureAlignment;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
    size_t reservedSharedMemPerBlock;
    int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
    int maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize;
    int deviceOverlap, asyncEngineCount, concurrentKernels, streamPrioritiesSupported;
    int kernelExecTimeoutEnabled, integrated, computeMode, ECCEnabled, isMultiGpuBoard;
    int canMapHostMemory, unifiedAddressing, managedMemory, concurrentManagedAccess;
    int pageableMemoryAccess, memoryPoolsSupported, cooperativeLaunch;
    int globalL1CacheSupported, localL1CacheSupported, pciBusID, pciDeviceID, pciDomainID;
};

struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
    int maxDynamicSharedSizeBytes, preferredShmemCarveout;
};

struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
};

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef void (*cudaHostFn_t)(void* data);
typedef void (*cudaStreamCallback_t)(cudaStream_t stream, cudaError_t status, void* data);

#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2
#define cudaEventWaitDefault 0
#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4
#define cudaDeviceScheduleAuto 0
#define cudaDeviceScheduleSpin 1
#define cudaDeviceScheduleYield 2
#define cudaDeviceScheduleBlockingSync 4
#define cudaDeviceMapHost 8
#define cudaOccupancyDefault 0
#define cudaCpuDeviceId (-1)
