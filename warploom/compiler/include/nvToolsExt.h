// NVTX: ranges and marks, which the profiler shows on its timeline.
#pragma once

#include <stdint.h>
#include <string.h>

#include "warploom/requests.h"

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))

typedef uint64_t nvtxRangeId_t;
typedef enum nvtxColorType_t : int { NVTX_COLOR_UNKNOWN = 0, NVTX_COLOR_ARGB = 1 } nvtxColorType_t;
typedef enum nvtxMessageType_t : int { NVTX_MESSAGE_UNKNOWN = 0, NVTX_MESSAGE_TYPE_ASCII = 1 } nvtxMessageType_t;
typedef struct nvtxEventAttributes_t {
    uint16_t version, size;
    uint32_t category;
    int32_t colorType;
    uint32_t color;
    int32_t messageType;
    union { const char* ascii; } message;
} nvtxEventAttributes_t;

#define __WL_SEND_TEXT(Result) __WL_REQUEST(Result, __func__, text, text ? strlen(text) : 0)
__WL_API int nvtxRangePushA(const char* text) __WL_SEND_TEXT(int)
__WL_API int nvtxRangePop(void) __WL_REQUEST(int, __func__)
__WL_API nvtxRangeId_t nvtxRangeStartA(const char* text) __WL_SEND_TEXT(nvtxRangeId_t)
__WL_API int __wl_end_range(nvtxRangeId_t range) __WL_REQUEST(int, "nvtxRangeEnd", range)
__WL_API void nvtxRangeEnd(nvtxRangeId_t range) { __wl_end_range(range); }
__WL_API void nvtxMarkA(const char* text) { nvtxRangeEnd(nvtxRangeStartA(text)); }

__WL_API const char* __wl_message(const nvtxEventAttributes_t* event) {
    return event->messageType == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : "";
}
__WL_API int nvtxRangePushEx(const nvtxEventAttributes_t* event) { return nvtxRangePushA(__wl_message(event)); }
__WL_API nvtxRangeId_t nvtxRangeStartEx(const nvtxEventAttributes_t* event) { return nvtxRangeStartA(__wl_message(event)); }
__WL_API void nvtxMarkEx(const nvtxEventAttributes_t* event) { nvtxMarkA(__wl_message(event)); }
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA

// The timeline has tracks for queues, and none for threads or streams that these could name.
__WL_API void nvtxNameOsThreadA(uint32_t thread, const char* name) {}
__WL_API void nvtxNameCudaStreamA(cudaStream_t stream, const char* name) {}
__WL_API void nvtxNameCudaEventA(cudaEvent_t event, const char* name) {}
__WL_API void nvtxNameCudaDeviceA(int device, const char* name) {}
