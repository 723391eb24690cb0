// Calls that set something: each has its effect, or returns an error.
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__constant__ int table[5];
__global__ void __launch_bounds__(96, 2) bounded(int* x) { *x = table[threadIdx.x % 5]; }
__global__ void grab(int* count, size_t bytes) { while (malloc(bytes)) ++*count; }
__global__ void talk(int lines) { while (lines--) printf("line\n"); }
__global__ void crash() { __trap(); }

static size_t limit_of(cudaLimit which) {
    size_t size;
    return OK(cudaDeviceGetLimit(&size, which)), size;
}

static int blocks_of(size_t bytes) {
    int* count;
    OK(cudaMallocManaged(&count, 4));
    *count = 0;
    grab<<<1, 1>>>(count, bytes);
    return OK(cudaDeviceSynchronize()), *count;
}

static void heap() {
    CHECK(limit_of(cudaLimitMallocHeapSize) == 8 << 20);
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 30 << 20));
    CHECK(limit_of(cudaLimitMallocHeapSize) == 30 << 20 && blocks_of(10 << 20) == 3);
    FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 20), cudaErrorInvalidValue);
    OK(cudaDeviceReset());
    CHECK(limit_of(cudaLimitMallocHeapSize) == 8 << 20 && blocks_of(3 << 20) == 1);
    OK(cudaDeviceReset());
    FAILS(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1ull << 40), cudaErrorMemoryAllocation);
    OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1024));
    CHECK(blocks_of(128) == 8);
    FAILS(cudaDeviceSetLimit((cudaLimit)7, 1), cudaErrorUnsupportedLimit);
}

static void output() {
    CHECK(limit_of(cudaLimitPrintfFifoSize) == 1 << 20);
    OK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 3 * 16));
    talk<<<1, 1>>>(5);
    OK(cudaDeviceSynchronize());
}

static void registered() {
    static int words[4];
    int* device;
    cudaPointerAttributes found;
    OK(cudaMalloc(&device, 4));
    OK(cudaHostRegister(words, sizeof words, cudaHostRegisterPortable));
    FAILS(cudaHostRegister(words + 1, 4, 0), cudaErrorHostMemoryAlreadyRegistered);
    FAILS(cudaHostRegister(device, 4, 0), cudaErrorInvalidValue);
    OK(cudaPointerGetAttributes(&found, words + 2));
    CHECK(found.type == cudaMemoryTypeHost && found.hostPointer == words + 2);
    OK(cudaLaunchHostFunc(0, [](void*) { words[1] = 7; }, nullptr));
    OK(cudaMemcpyAsync(device, words + 1, 4, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(words + 2, device, 4, cudaMemcpyDeviceToHost));
    OK(cudaHostUnregister(words));
    CHECK(words[2] == 7);
    FAILS(cudaHostUnregister(words), cudaErrorHostMemoryNotRegistered);
}

static void attributes() {
    int grid, threads, blocks, *x;
    cudaFuncAttributes found;
    OK(cudaMalloc(&x, 4));
    OK(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    OK(cudaFuncGetAttributes(&found, bounded));
    CHECK(found.maxThreadsPerBlock == 96 && found.preferredShmemCarveout == 50);
    CHECK(found.constSizeBytes == sizeof table);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &threads, bounded));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 97, 0));
    CHECK(threads == 96 && blocks == 0);
    bounded<<<1, dim3(32, 3)>>>(x);
    OK(cudaGetLastError());
    bounded<<<1, dim3(32, 2, 2)>>>(x);
    CHECK(cudaGetLastError() == cudaErrorInvalidValue);
}

static void hints() {
    char* x;
    OK(cudaMallocManaged(&x, 64));
    OK(cudaMemPrefetchAsync(x, 64, cudaCpuDeviceId));
    OK(cudaMemAdvise(x, 64, cudaMemAdviseSetReadMostly, 5));
    OK(cudaStreamAttachMemAsync(cudaStreamPerThread, x));
    FAILS(cudaMemPrefetchAsync(x, 65, 0), cudaErrorInvalidValue);
    FAILS(cudaMemPrefetchAsync(x, 64, 0, (cudaStream_t)77), cudaErrorInvalidResourceHandle);
    FAILS(cudaMemAdvise(x, 64, cudaMemAdviseSetAccessedBy, 5), cudaErrorInvalidDevice);
    FAILS(cudaDeviceSetCacheConfig((cudaFuncCache)9), cudaErrorInvalidValue);
}

static void callbacks() {
    cudaError_t heard[2] = {cudaErrorUnknown, cudaErrorUnknown};
    auto hear = [](cudaStream_t, cudaError_t status, void* at) { *(cudaError_t*)at = status; };
    OK(cudaStreamAddCallback(0, hear, heard, 0));
    crash<<<1, 1>>>();
    OK(cudaStreamAddCallback(0, hear, heard + 1, 0));
    CHECK(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
    CHECK(heard[0] == cudaSuccess && heard[1] == cudaErrorLaunchFailure);
}

static void forked() {
    int status;
    if (!fork()) exit(cudaDeviceSynchronize());
    wait(&status);
    CHECK(WEXITSTATUS(status) == cudaErrorInitializationError);
    OK(cudaDeviceSynchronize());
}

int main(int, char** argv) {
    CASE(heap) CASE(output) CASE(registered) CASE(attributes) CASE(hints) CASE(callbacks) CASE(forked)
    return 2;
}
