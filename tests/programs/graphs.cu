// Graphs, cooperative launches, and tiles of several warps.
#include <cooperative_groups.h>
#include <sys/mman.h>

#include <initializer_list>

#include "check.h"

namespace cg = cooperative_groups;

__global__ void affine(int* x, int factor, int addend) { x[threadIdx.x] = x[threadIdx.x] * factor + addend; }
__global__ void sum(int* x) { x[0] = x[1] + x[2]; }

int* managed(int count) {
    int* x;
    OK(cudaMallocManaged(&x, count * sizeof(int)));
    memset(x, 0, count * sizeof(int));
    return x;
}

cudaGraphExec_t finish(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
    OK(cudaGraphDestroy(graph));
    return exec;
}

void captured() {
    int *x = managed(3), input = 0, output = 0, *scratch;
    cudaStream_t main, side;
    cudaEvent_t fork, join;
    OK(cudaStreamCreate(&main)), OK(cudaStreamCreate(&side)), OK(cudaEventCreate(&fork)), OK(cudaEventCreate(&join));
    OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&scratch, 4, main));
    OK(cudaMemcpyAsync(scratch, &input, 4, cudaMemcpyHostToDevice, main));
    OK(cudaMemcpyAsync(x + 1, scratch, 4, cudaMemcpyDefault, main));
    OK(cudaFreeAsync(scratch, main));
    OK(cudaEventRecord(fork, main)), OK(cudaStreamWaitEvent(side, fork));
    affine<<<1, 1, 0, main>>>(x + 1, 10, 0);
    affine<<<1, 1, 0, side>>>(x + 2, 1, 1);
    OK(cudaEventRecord(join, side)), OK(cudaStreamWaitEvent(main, join));
    sum<<<1, 1, 0, main>>>(x);
    OK(cudaMemcpyAsync(&output, x, 4, cudaMemcpyDeviceToHost, main));
    OK(cudaLaunchHostFunc(main, [](void* value) { *(int*)value += 1000; }, &output));
    cudaGraphExec_t exec = finish(main);
    OK(cudaDeviceSynchronize());
    CHECK(x[2] == 0 && output == 0);  // Nothing has run yet.
    for (input = 1; input <= 3; input++) {
        OK(cudaGraphLaunch(exec, side)), OK(cudaStreamSynchronize(side));
        CHECK(output == 1000 + 11 * input);
    }
    OK(cudaGraphExecDestroy(exec));
}

void built() {
    int *x = managed(2), factor = 2, addend = 1;
    void* arguments[] = {&x, &factor, &addend};
    cudaKernelNodeParams kernel = {(void*)affine, 1, 2, 0, arguments};
    cudaMemsetParams fill = {x, 0, 300, 4, 2, 1};
    cudaGraph_t graph, other;
    cudaGraphNode_t first, second;
    cudaGraphExec_t exec;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &kernel));
    OK(cudaGraphAddMemsetNode(&first, graph, nullptr, 0, &fill));
    OK(cudaGraphAddDependencies(graph, &first, &second, 1));
    OK(cudaGraphInstantiate(&exec, graph));
    auto result = [&] { return OK(cudaGraphLaunch(exec, 0)), OK(cudaDeviceSynchronize()), x[1]; };
    factor = 3;  // The node has its own copy.
    CHECK(result() == 601);
    OK(cudaGraphExecKernelNodeSetParams(exec, second, &kernel));
    CHECK(result() == 901);

    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphClone(&other, graph)), OK(cudaGraphExecUpdate(exec, other, &outcome));
    CHECK(result() == 601);
    cudaGraphNode_t child;
    OK(cudaGraphAddChildGraphNode(&child, other, nullptr, 0, graph));
    FAILS(cudaGraphExecUpdate(exec, other, &outcome), cudaErrorGraphExecUpdateFailure);
    CHECK(outcome.result == cudaGraphExecUpdateErrorTopologyChanged);
    OK(cudaGraphAddDependencies(graph, &second, &first, 1));
    FAILS(cudaGraphInstantiate(&exec, graph), cudaErrorInvalidValue);
}

void spoilt() {
    int* x = managed(1);
    cudaStream_t stream, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    OK(cudaStreamCreate(&stream)), OK(cudaStreamCreate(&side)), OK(cudaEventCreate(&event));
    FAILS(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureUnsupported);
    for (int slip = 0; slip < 3; slip++) {
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        if (slip == 0) FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
        if (slip == 1) FAILS(cudaMemset(x, 0, 4), cudaErrorStreamCaptureImplicit);
        if (slip == 2) FAILS(cudaMalloc(&x, 4), cudaErrorStreamCaptureUnsupported);
        FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    }
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(event, stream)), OK(cudaStreamWaitEvent(side, event));
    affine<<<1, 1, 0, side>>>(x, 1, 1);
    FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
}

// In each round, every block takes the value that its neighbour has just written.
__global__ void rotate(int* x, int rounds) {
    int value = blockIdx.x;
    for (int round = 0; round < rounds; round++) {
        if (threadIdx.x == 40) x[blockIdx.x] = value + 100;
        cg::this_grid().sync();
        value = x[(blockIdx.x + 1) % gridDim.x];
        cg::this_grid().sync();
    }
    x[blockIdx.x] = value;
}

void cooperative() {
    int cores, each, rounds = 3, *x = managed(64);
    OK(cudaDeviceGetAttribute(&cores, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, rotate, 64, 0));
    const int blocks = cores * each;
    void* arguments[] = {&x, &rounds};
    FAILS(cudaLaunchCooperativeKernel(rotate, blocks + 1, 64, arguments), cudaErrorCooperativeLaunchTooLarge);
    for (int count : {blocks, blocks - 1}) {
        OK(cudaLaunchCooperativeKernel(rotate, count, 64, arguments)), OK(cudaDeviceSynchronize());
        for (int n = 0; n < count; n++) CHECK(x[n] == 300 + (n + 3) % count);
    }
    rotate<<<2, 64>>>(x, 1);
    CHECK(cudaDeviceSynchronize() == cudaErrorAssert);
}

__global__ void in_tiles(int4* out) {
    __shared__ cg::block_tile_memory<256> memory;
    auto tile = cg::tiled_partition<128>(cg::this_thread_block(memory));
    const int n = threadIdx.x;
    if (tile.meta_group_rank()) tile.sync();  // The other tile does not wait.
    out[n] = {cg::reduce(tile, n, cg::plus<int>()), cg::exclusive_scan(tile, 2), tile.shfl(n, 70), tile.any(n == 130)};
}

void wide_tiles() {
    int4* out = (int4*)managed(4 * 256);
    in_tiles<<<1, 256>>>(out);
    OK(cudaDeviceSynchronize());
    for (int n = 0; n < 256; n++) {
        const int first = n / 128 * 128;
        CHECK(out[n].x == 128 * first + 127 * 64 && out[n].y == 2 * (n - first));
        CHECK(out[n].z == first + 70 && out[n].w == n / 128);
    }
}

void awaited_callback() {
    static volatile bool called;
    OK(cudaLaunchHostFunc(0, [](void*) { called = true; }, nullptr));
    while (!called) {}
}

struct Holder { int* data; };
__global__ void through(Holder holder) { *holder.data = 1; }

void host_pointer() {
    // Its lower half is in none of the GPU's windows, wherever the system has put the rest.
    char* room = (char*)mmap(nullptr, 1ul << 33, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int* on_the_host = (int*)(((size_t)room | 0xffffffff) + 1 + 0xc0000000);
    CHECK(!mprotect(on_the_host, 4096, PROT_READ | PROT_WRITE));
    through<<<1, 1>>>({on_the_host});
    CHECK(cudaDeviceSynchronize() != cudaSuccess);
}

int main(int, char** argv) {
    CASE(captured) CASE(built) CASE(spoilt) CASE(cooperative) CASE(wide_tiles) CASE(host_pointer)
    CASE(awaited_callback)
    return 2;
}
