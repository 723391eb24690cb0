// d = a @ b on the tensor core, for every kind of ops.matmul. The host's macros say which kind.
//
// The engines do all the work, so a block needs only two threads, in warps of their own. The
// producer has operands fetched into shared memory, some steps ahead of the consumer, which has
// them multiplied and the finished tiles stored. They meet at a barrier once in every step.
//
// With EPILOGUE the sums need more work on their way out. Then further warps store each tile, while
// the array fills the next.
#include "gemm_epilogue.cuh"

// Of the STAGES sets of operands in shared memory, the array has one in use and one queued, if
// there are that many. The others are being fetched.
constexpr int QUEUED = STAGES > 2, FETCHING = STAGES > 1 ? STAGES - 1 - QUEUED : 1;

__device__ __forceinline__ void produce(const Job& job) {
    int open = 0;
    for (Step step{job}; step.exists();) {
        const Shape size = step.size();
        fetch<TRANSPOSE_A>(step.a(), job.a, step.row, step.k, size.m, size.k, job.hints.a);
        fetch<TRANSPOSE_B>(step.b(), job.b, step.k, step.column, size.k, size.n, job.hints.b);
        step.advance(size);
        if (open < FETCHING - 1) {
            open++;
            continue;
        }
        wl::wait<wl::LOAD, 2 * (FETCHING - 1)>();
        wl::sync_roles();
        release_only_stage();
    }
    wl::wait<wl::LOAD>();
    for (; open > 0; open--) wl::sync_roles();
}

__device__ __forceinline__ void multiply(const Step& step, Shape size, wl::Tile<Sum> sums, bool accumulate) {
    wl::mma(sums, stored<TRANSPOSE_A>(step.a()), stored<TRANSPOSE_B, InB>(step.b()), size.m, size.n, size.k,
            accumulate);
}

#if EPILOGUE

__device__ __forceinline__ void consume(const Job& job) {
    int buffer = 0;
    for (Step step{job}; step.exists();) {
        const Shape size = step.size();
        wl::sync_roles();
        multiply(step, size, job.sums(buffer), step.k > 0);
        step.advance(size);
        wl::wait<wl::TENSOR, QUEUED>();
        if (step.k == 0) {
            buffer = job.second_sums - buffer;
            if (!hands_over_late(job)) wl::wait<wl::TENSOR>();
        }
        release_only_stage();
    }
    wl::wait<wl::TENSOR>();
    wl::sync_roles();
}

#else

__device__ __forceinline__ void consume(const Job& job) {
    int buffer = 0, place = 0;     // Of the current tile, in the accumulators and in d.
    int rows = 0, columns = 0;     // Of the tile that the last command completes, if any.
    auto store = [&] {
        const wl::Tile d(job.d.data + place, job.d.pitch);
        wl::copy_out(d, job.sums(job.second_sums - buffer), rows, columns, job.hints.d);
    };

    for (Step step{job}; step.exists();) {
        const Shape size = step.size();
        const int here = step.row * job.d.pitch + step.column;
        if (step.k == 0) {
            wl::wait<wl::STORE>();
            if (ADDEND) wl::copy_in(job.sums(buffer), job.c.from(step.row, step.column), size.m, size.n);
            wl::wait<wl::LOAD>();
        }
        wl::sync_roles();
        multiply(step, size, job.sums(buffer), step.k > 0 || ADDEND);

        // With this step queued, the array has work while we wait for the one before.
        wl::wait<wl::TENSOR, QUEUED>();
        if (rows) store();
        release_only_stage();
        step.advance(size);
        place = here, rows = step.k == 0 ? size.m : 0, columns = size.n;
        if (rows) buffer = job.second_sums - buffer;
    }
    wl::wait<wl::TENSOR>();
    store();
}

#endif

// The grid is regions across x regions down x matrices.
extern "C" __global__ void gemm(const In* a, const InB* b, const Addend* c, Out* d, const float* row_scale,
                                const float* column_scale, const Bias* bias, Plan plan) {
    __shared__ __align__(16) char room[JOB_BYTES];
    static_assert(sizeof(Job) <= JOB_BYTES);
    Job& job = *(Job*)room;
    if (threadIdx.x == 0) {
        const int top = blockIdx.y * plan.region_m, left = blockIdx.x * plan.region_n;
        job.a = part<TRANSPOSE_A>(a, plan.a, plan, top, 0);
        job.b = part<TRANSPOSE_B>((const In*)b, plan.b, plan, 0, left);
        if (ADDEND) job.c = part<false>(c, plan.c, plan, top, left);
        job.d = part<TRANSPOSE_D>(d, plan.d, plan, top, left);
        job.size = {min(plan.region_m, plan.whole.m - top), min(plan.region_n, plan.whole.n - left), plan.whole.k};
        job.tile = plan.tile, job.second_sums = plan.second_sums, job.hints = plan.hints;
        if (EPILOGUE) {
            job.row_scale = row_scale + top, job.column_scale = column_scale + left, job.bias = bias + left;
            job.alpha = plan.alpha, job.beta = plan.beta, job.swizzle = plan.swizzle;
        }
    }
    wl::sync_roles();
    if (threadIdx.x == 0) produce(job);
    if (threadIdx.x == warpSize) consume(job);
    if (EPILOGUE && threadIdx.x >= 2 * warpSize) finish(job);
}
