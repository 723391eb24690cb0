// The host's API for graphs, which are captured from streams or built node by node.
#pragma once

#include "texture_api.h"

typedef struct CUgraph_st* cudaGraph_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;
typedef struct CUgraphExec_st* cudaGraphExec_t;

typedef enum cudaStreamCaptureMode : int {
    cudaStreamCaptureModeGlobal = 0,
    cudaStreamCaptureModeThreadLocal = 1,
    cudaStreamCaptureModeRelaxed = 2,
} cudaStreamCaptureMode;
typedef enum cudaStreamCaptureStatus : int {
    cudaStreamCaptureStatusNone = 0,
    cudaStreamCaptureStatusActive = 1,
    cudaStreamCaptureStatusInvalidated = 2,
} cudaStreamCaptureStatus;
typedef enum cudaGraphNodeType : int {
    cudaGraphNodeTypeKernel = 0,
    cudaGraphNodeTypeMemcpy = 1,
    cudaGraphNodeTypeMemset = 2,
    cudaGraphNodeTypeHost = 3,
    cudaGraphNodeTypeGraph = 4,
    cudaGraphNodeTypeEmpty = 5,
    cudaGraphNodeTypeMemAlloc = 10,
    cudaGraphNodeTypeMemFree = 11,
} cudaGraphNodeType;
typedef enum cudaGraphExecUpdateResult : int {
    cudaGraphExecUpdateSuccess = 0,
    cudaGraphExecUpdateError = 1,
    cudaGraphExecUpdateErrorTopologyChanged = 2,
    cudaGraphExecUpdateErrorNodeTypeChanged = 3,
} cudaGraphExecUpdateResult;
typedef enum cudaGraphMemAttributeType : int {
    cudaGraphMemAttrUsedMemCurrent = 0,
    cudaGraphMemAttrReservedMemCurrent = 2,
} cudaGraphMemAttributeType;
#define cudaGraphInstantiateFlagAutoFreeOnLaunch 1

typedef struct cudaGraphExecUpdateResultInfo { cudaGraphExecUpdateResult result; cudaGraphNode_t errorNode, errorFromNode; } cudaGraphExecUpdateResultInfo;
typedef struct cudaKernelNodeParams { void* func; dim3 gridDim, blockDim; unsigned sharedMemBytes; void **kernelParams, **extra; } cudaKernelNodeParams;
typedef struct cudaMemsetParams { void* dst; size_t pitch; unsigned value, elementSize; size_t width, height; } cudaMemsetParams;
typedef struct cudaHostNodeParams { cudaHostFn_t fn; void* userData; } cudaHostNodeParams;
typedef struct cudaMemPoolProps { cudaMemAllocationType allocType; cudaMemLocation location; } cudaMemPoolProps;
typedef struct cudaMemAllocNodeParams {
    cudaMemPoolProps poolProps;
    const cudaMemAccessDesc* accessDescs;
    size_t accessDescCount, bytesize;
    void* dptr;
} cudaMemAllocNodeParams;

// --- Capture ---

__WL_CALLED cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) __WL_SEND(stream, mode)
__WL_CALLED cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) __WL_SEND(stream, graph)
__WL_CALLED cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) __WL_SEND(stream, status)

// --- Building. Each new node comes after `count` earlier ones. ---

#define __WL_NEW_NODE cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count
#define __WL_SEND_NODE(...) __WL_SEND(node, graph, after, count __VA_OPT__(,) __VA_ARGS__)
__WL_CALLED cudaGraphCreate(cudaGraph_t* graph, unsigned flags) __WL_SEND(graph, flags)
__WL_CALLED cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) __WL_SEND(clone, graph)
__WL_CALLED cudaGraphDestroy(cudaGraph_t graph) __WL_SEND(graph)
__WL_CALLED cudaGraphAddEmptyNode(__WL_NEW_NODE) __WL_SEND_NODE()
__WL_CALLED cudaGraphAddKernelNode(__WL_NEW_NODE, const cudaKernelNodeParams* how) __WL_SEND_NODE(how)
__WL_CALLED cudaGraphAddMemcpyNode(__WL_NEW_NODE, const cudaMemcpy3DParms* how) __WL_SEND_NODE(how)
__WL_CALLED cudaGraphAddMemcpyNode1D(__WL_NEW_NODE, void* to, const void* from, size_t bytes, cudaMemcpyKind kind)
    __WL_SEND_NODE(to, from, bytes, kind)
__WL_CALLED cudaGraphAddMemsetNode(__WL_NEW_NODE, const cudaMemsetParams* how) __WL_SEND_NODE(how)
__WL_CALLED cudaGraphAddHostNode(__WL_NEW_NODE, const cudaHostNodeParams* how) __WL_SEND_NODE(how)
__WL_CALLED cudaGraphAddChildGraphNode(__WL_NEW_NODE, cudaGraph_t child) __WL_SEND_NODE(child)
__WL_CALLED cudaGraphAddMemAllocNode(__WL_NEW_NODE, cudaMemAllocNodeParams* how) __WL_SEND_NODE(&how->dptr, how->bytesize)
__WL_CALLED cudaGraphAddMemFreeNode(__WL_NEW_NODE, void* pointer) __WL_SEND_NODE(pointer)
__WL_CALLED cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to, size_t count)
    __WL_SEND(graph, from, to, count)
__WL_CALLED cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) __WL_SEND(graph, nodes, count)
__WL_CALLED cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) __WL_SEND(node, type)
__WL_CALLED cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* how) __WL_SEND(node, how)

// --- Running ---

__WL_CALLED cudaGraphInstantiateWithFlags(cudaGraphExec_t* exec, cudaGraph_t graph, unsigned long long flags __WL_OR(0))
    __WL_SEND(exec, graph, flags)
__WL_CALLED cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph, unsigned long long flags __WL_OR(0))
    __WL_SEND(exec, graph, flags)
__WL_CALLED cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream) __WL_SEND(exec, stream)
__WL_CALLED cudaGraphUpload(cudaGraphExec_t exec, cudaStream_t stream) __WL_SEND(exec, stream)
__WL_CALLED cudaGraphExecDestroy(cudaGraphExec_t exec) __WL_SEND(exec)
__WL_CALLED cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node, const cudaKernelNodeParams* how)
    __WL_SEND(exec, node, how)
__WL_CALLED cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* outcome)
    __WL_SEND(exec, graph, &outcome->errorNode, &outcome->result)
__WL_CALLED cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType which, void* value)
    __WL_SEND(device, which, value)
__WL_CALLED cudaDeviceGraphMemTrim(int device) __WL_SEND(device)

#ifdef __cplusplus  // The forms of CUDA 11.
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph, cudaGraphNode_t*, char*, size_t)
    __WL_SEND(exec, graph, 0)
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphNode_t* node, cudaGraphExecUpdateResult* result)
    __WL_SEND(exec, graph, node, result)
#endif
