// The types and constants of the runtime API. The runtime, in Python, reads its numbers from here.
#pragma once
#define __DRIVER_TYPES_H__

#include "host_defines.h"

#define __WL_ERRORS(X)                                                                          \
    X(cudaSuccess, 0, "no error")                                                               \
    X(cudaErrorInvalidValue, 1, "invalid argument")                                             \
    X(cudaErrorMemoryAllocation, 2, "out of memory")                                            \
    X(cudaErrorInitializationError, 3, "initialization error")                                  \
    X(cudaErrorCudartUnloading, 4, "driver shutting down")                                      \
    X(cudaErrorProfilerDisabled, 5, "the profiler is disabled")                                 \
    X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                       \
    X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                 \
    X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                      \
    X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                  \
    X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                              \
    X(cudaErrorInvalidTexture, 18, "invalid texture reference")                                 \
    X(cudaErrorInvalidTextureBinding, 19, "texture is not bound to a pointer")                  \
    X(cudaErrorInvalidChannelDescriptor, 20, "invalid channel descriptor")                      \
    X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                 \
    X(cudaErrorInvalidFilterSetting, 26, "linear filtering not supported for non-float type")   \
    X(cudaErrorInvalidNormSetting, 27, "read as normalized float not supported for data type")  \
    X(cudaErrorInsufficientDriver, 35, "CUDA driver version is insufficient for CUDA runtime version") \
    X(cudaErrorDuplicateVariableName, 43, "duplicate global variable looked up by string name") \
    X(cudaErrorDuplicateTextureName, 44, "duplicate texture looked up by string name")          \
    X(cudaErrorDuplicateSurfaceName, 45, "duplicate surface looked up by string name")          \
    X(cudaErrorDevicesUnavailable, 46, "the device is busy or unavailable")                     \
    X(cudaErrorIncompatibleDriverContext, 49, "incompatible driver context")                    \
    X(cudaErrorMissingConfiguration, 52, "__global__ function call is not configured")          \
    X(cudaErrorLaunchMaxDepthExceeded, 65, "launch would exceed maximum depth of nested launches") \
    X(cudaErrorLaunchFileScopedTex, 66, "a kernel uses file-scoped textures")                   \
    X(cudaErrorLaunchFileScopedSurf, 67, "a kernel uses file-scoped surfaces")                  \
    X(cudaErrorSyncDepthExceeded, 68, "the depth of synchronisation is exceeded")               \
    X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                            \
    X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                             \
    X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                    \
    X(cudaErrorStartupFailure, 127, "startup failure in cuda runtime")                          \
    X(cudaErrorInvalidKernelImage, 200, "device kernel image is invalid")                       \
    X(cudaErrorMapBufferObjectFailed, 205, "mapping of buffer object failed")                   \
    X(cudaErrorUnmapBufferObjectFailed, 206, "unmapping of buffer object failed")               \
    X(cudaErrorAlreadyMapped, 208, "resource already mapped")                                   \
    X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device") \
    X(cudaErrorECCUncorrectable, 214, "uncorrectable ECC error encountered")                    \
    X(cudaErrorUnsupportedLimit, 215, "limit is not supported on this architecture")            \
    X(cudaErrorDeviceAlreadyInUse, 216, "exclusive-thread device already in use by a different thread") \
    X(cudaErrorPeerAccessUnsupported, 217, "peer access is not supported between these two devices") \
    X(cudaErrorSharedObjectSymbolNotFound, 302, "shared object symbol not found")               \
    X(cudaErrorSharedObjectInitFailed, 303, "shared object initialization failed")              \
    X(cudaErrorOperatingSystem, 304, "OS call failed or operation not supported on this OS")    \
    X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                           \
    X(cudaErrorIllegalState, 401, "the operation cannot be performed in the present state")     \
    X(cudaErrorNotReady, 600, "device not ready")                                               \
    X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                 \
    X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")            \
    X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                   \
    X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                 \
    X(cudaErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")                   \
    X(cudaErrorSetOnActiveProcess, 708, "cannot set while device is active in this process")    \
    X(cudaErrorAssert, 710, "device-side assert triggered")                                     \
    X(cudaErrorTooManyPeers, 711, "peer mapping resources exhausted")                           \
    X(cudaErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped") \
    X(cudaErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region") \
    X(cudaErrorHardwareStackError, 714, "hardware stack error")                                 \
    X(cudaErrorIllegalInstruction, 715, "an illegal instruction was encountered")               \
    X(cudaErrorMisalignedAddress, 716, "misaligned address")                                    \
    X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                \
    X(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")         \
    X(cudaErrorNotPermitted, 800, "operation not permitted")                                    \
    X(cudaErrorNotSupported, 801, "operation not supported")                                    \
    X(cudaErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing") \
    X(cudaErrorStreamCaptureInvalidated, 901, "operation failed due to a previous error during capture") \
    X(cudaErrorStreamCaptureMerge, 902, "operation would result in a merge of separate capture sequences") \
    X(cudaErrorStreamCaptureUnmatched, 903, "capture was not ended in the same stream as it began") \
    X(cudaErrorStreamCaptureUnjoined, 904, "capturing stream has unjoined work")                \
    X(cudaErrorStreamCaptureIsolation, 905, "dependency created on uncaptured work in another stream") \
    X(cudaErrorStreamCaptureImplicit, 906, "the legacy stream would depend on a capturing stream") \
    X(cudaErrorCapturedEvent, 907, "operation not permitted on an event last recorded in a capturing stream") \
    X(cudaErrorGraphExecUpdateFailure, 910, "the graph update was not performed")               \
    X(cudaErrorUnknown, 999, "unknown error")

#define __WL_ENUMERATOR(name, number, text) name = number,
typedef enum cudaError : int { __WL_ERRORS(__WL_ENUMERATOR) } cudaError_t;

typedef enum cudaMemcpyKind : int {
    cudaMemcpyHostToHost = 0,
    cudaMemcpyHostToDevice = 1,
    cudaMemcpyDeviceToHost = 2,
    cudaMemcpyDeviceToDevice = 3,
    cudaMemcpyDefault = 4,
} cudaMemcpyKind;

typedef enum cudaMemoryType : int {
    cudaMemoryTypeUnregistered = 0,
    cudaMemoryTypeHost = 1,
    cudaMemoryTypeDevice = 2,
    cudaMemoryTypeManaged = 3,
} cudaMemoryType;

typedef enum cudaMemoryAdvise : int {
    cudaMemAdviseSetReadMostly = 1,
    cudaMemAdviseUnsetReadMostly = 2,
    cudaMemAdviseSetPreferredLocation = 3,
    cudaMemAdviseUnsetPreferredLocation = 4,
    cudaMemAdviseSetAccessedBy = 5,
    cudaMemAdviseUnsetAccessedBy = 6,
} cudaMemoryAdvise;

typedef enum cudaMemLocationType : int { cudaMemLocationTypeDevice = 1, cudaMemLocationTypeHost = 2 } cudaMemLocationType;
typedef struct cudaMemLocation { cudaMemLocationType type; int id; } cudaMemLocation;

typedef enum cudaLimit : int {
    cudaLimitStackSize = 0,
    cudaLimitPrintfFifoSize = 1,
    cudaLimitMallocHeapSize = 2,
    cudaLimitPersistingL2CacheSize = 6,
} cudaLimit;

typedef enum cudaFuncAttribute : int {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
    cudaFuncAttributePreferredSharedMemoryCarveout = 9,
    wlFuncAttributeAccumulatorBytes = 1000,  // What each block gets as wl::accumulators().
} cudaFuncAttribute;

typedef enum cudaFuncCache : int {
    cudaFuncCachePreferNone = 0,
    cudaFuncCachePreferShared = 1,
    cudaFuncCachePreferL1 = 2,
    cudaFuncCachePreferEqual = 3,
} cudaFuncCache;

typedef enum cudaSharedMemConfig : int {
    cudaSharedMemBankSizeDefault = 0,
    cudaSharedMemBankSizeFourByte = 1,
    cudaSharedMemBankSizeEightByte = 2,
} cudaSharedMemConfig;

typedef enum cudaSharedCarveout : int {
    cudaSharedmemCarveoutDefault = -1,
    cudaSharedmemCarveoutMaxL1 = 0,
    cudaSharedmemCarveoutMaxShared = 100,
} cudaSharedCarveout;

typedef enum cudaComputeMode : int {
    cudaComputeModeDefault = 0,
    cudaComputeModeExclusive = 1,
    cudaComputeModeProhibited = 2,
    cudaComputeModeExclusiveProcess = 3,
} cudaComputeMode;

typedef enum cudaMemPoolAttr : int { cudaMemPoolAttrReleaseThreshold = 4 } cudaMemPoolAttr;
typedef enum cudaMemAllocationType : int { cudaMemAllocationTypePinned = 1 } cudaMemAllocationType;
typedef enum cudaMemAccessFlags : int { cudaMemAccessFlagsProtReadWrite = 3 } cudaMemAccessFlags;
typedef struct cudaMemAccessDesc { cudaMemLocation location; cudaMemAccessFlags flags; } cudaMemAccessDesc;

typedef enum cudaAccessProperty : int {
    cudaAccessPropertyNormal = 0,
    cudaAccessPropertyStreaming = 1,
    cudaAccessPropertyPersisting = 2,
} cudaAccessProperty;
typedef struct cudaAccessPolicyWindow {
    void* base_ptr;
    size_t num_bytes;
    float hitRatio;
    cudaAccessProperty hitProp, missProp;
} cudaAccessPolicyWindow;

typedef enum cudaLaunchAttributeID : int {
    cudaLaunchAttributeIgnore = 0,
    cudaLaunchAttributeAccessPolicyWindow = 1,
    cudaLaunchAttributeCooperative = 2,
    cudaLaunchAttributeProgrammaticStreamSerialization = 6,
    cudaLaunchAttributePriority = 8,
} cudaLaunchAttributeID;
typedef union cudaLaunchAttributeValue {
    cudaAccessPolicyWindow accessPolicyWindow;
    int cooperative, programmaticStreamSerializationAllowed, priority;
} cudaLaunchAttributeValue, cudaStreamAttrValue;
typedef cudaLaunchAttributeID cudaStreamAttrID;
#define cudaStreamAttributeAccessPolicyWindow cudaLaunchAttributeAccessPolicyWindow
typedef struct cudaLaunchAttribute { cudaLaunchAttributeID id; cudaLaunchAttributeValue val; } cudaLaunchAttribute;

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
    X(cudaDevAttrMaxTexture1DWidth, 21, maxTexture1D)                              \
    X(cudaDevAttrMaxTexture2DWidth, 22, maxTexture2D[0])                           \
    X(cudaDevAttrMaxTexture2DHeight, 23, maxTexture2D[1])                          \
    X(cudaDevAttrMaxTexture3DWidth, 24, maxTexture3D[0])                           \
    X(cudaDevAttrMaxTexture3DHeight, 25, maxTexture3D[1])                          \
    X(cudaDevAttrMaxTexture3DDepth, 26, maxTexture3D[2])                           \
    X(cudaDevAttrMaxTexture2DLayeredWidth, 27, maxTexture2DLayered[0])             \
    X(cudaDevAttrMaxTexture2DLayeredHeight, 28, maxTexture2DLayered[1])            \
    X(cudaDevAttrMaxTexture2DLayeredLayers, 29, maxTexture2DLayered[2])            \
    X(cudaDevAttrSurfaceAlignment, 30, surfaceAlignment)                           \
    X(cudaDevAttrConcurrentKernels, 31, concurrentKernels)                         \
    X(cudaDevAttrEccEnabled, 32, ECCEnabled)                                       \
    X(cudaDevAttrPciBusId, 33, pciBusID)                                           \
    X(cudaDevAttrPciDeviceId, 34, pciDeviceID)                                     \
    X(cudaDevAttrTccDriver, 35, tccDriver)                                         \
    X(cudaDevAttrMemoryClockRate, 36, memoryClockRate)                             \
    X(cudaDevAttrGlobalMemoryBusWidth, 37, memoryBusWidth)                         \
    X(cudaDevAttrL2CacheSize, 38, l2CacheSize)                                     \
    X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)     \
    X(cudaDevAttrAsyncEngineCount, 40, asyncEngineCount)                           \
    X(cudaDevAttrUnifiedAddressing, 41, unifiedAddressing)                         \
    X(cudaDevAttrMaxTexture1DLayeredWidth, 42, maxTexture1DLayered[0])             \
    X(cudaDevAttrMaxTexture1DLayeredLayers, 43, maxTexture1DLayered[1])            \
    X(cudaDevAttrPciDomainId, 50, pciDomainID)                                     \
    X(cudaDevAttrTexturePitchAlignment, 51, texturePitchAlignment)                 \
    X(cudaDevAttrComputeCapabilityMajor, 75, major)                                \
    X(cudaDevAttrComputeCapabilityMinor, 76, minor)                                \
    X(cudaDevAttrStreamPrioritiesSupported, 78, streamPrioritiesSupported)         \
    X(cudaDevAttrGlobalL1CacheSupported, 79, globalL1CacheSupported)               \
    X(cudaDevAttrLocalL1CacheSupported, 80, localL1CacheSupported)                 \
    X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor) \
    X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)         \
    X(cudaDevAttrManagedMemory, 83, managedMemory)                                 \
    X(cudaDevAttrIsMultiGpuBoard, 84, isMultiGpuBoard)                             \
    X(cudaDevAttrHostNativeAtomicSupported, 86, hostNativeAtomicSupported)         \
    X(cudaDevAttrPageableMemoryAccess, 88, pageableMemoryAccess)                   \
    X(cudaDevAttrConcurrentManagedAccess, 89, concurrentManagedAccess)             \
    X(cudaDevAttrComputePreemptionSupported, 90, computePreemptionSupported)       \
    X(cudaDevAttrCooperativeLaunch, 95, cooperativeLaunch)                         \
    X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)         \
    X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)      \
    X(cudaDevAttrMaxPersistingL2CacheSize, 108, persistingL2CacheMaxSize)          \
    X(cudaDevAttrMaxAccessPolicyWindowSize, 109, accessPolicyMaxWindowSize)        \
    X(cudaDevAttrReservedSharedMemoryPerBlock, 111, reservedSharedMemPerBlock)     \
    X(cudaDevAttrMemoryPoolsSupported, 115, memoryPoolsSupported)

typedef enum cudaDeviceAttr : int { __WL_ATTRIBUTES(__WL_ENUMERATOR) } cudaDeviceAttr;

typedef struct CUuuid_st { char bytes[16]; } cudaUUID_t;

typedef struct cudaDeviceProp {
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
    int tccDriver, hostNativeAtomicSupported, computePreemptionSupported, cooperativeMultiDeviceLaunch;
    int maxTexture1D, maxTexture2D[2], maxTexture3D[3], maxTexture1DLayered[2], maxTexture2DLayered[3];
    int persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
    size_t surfaceAlignment, texturePitchAlignment;
    cudaUUID_t uuid;
} cudaDeviceProp;

typedef struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
    int maxDynamicSharedSizeBytes, preferredShmemCarveout;
} cudaFuncAttributes;

typedef struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
} cudaPointerAttributes;

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct CUmemPoolHandle_st* cudaMemPool_t;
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
#define cudaDeviceBlockingSync 4
#define cudaDeviceMapHost 8
#define cudaOccupancyDefault 0
#define cudaCpuDeviceId (-1)
#define cudaInvalidDeviceId (-2)
