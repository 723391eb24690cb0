// The device language, as programs for nvcc use it. Each kernel checks itself: `one` is 1, but the
// compiler cannot know, and a check that fails leaves its line in `failed`.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuComplex.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <device_launch_parameters.h>
#include <math_constants.h>
#include <vector_functions.h>

#include <limits>
#include <limits>
#include <type_traits>

namespace cg = cooperative_groups;

#define CHECK(...) do { if (!(__VA_ARGS__)) *failed = __LINE__; } while (0)
#define TYPED(T, ...) static_assert(std::is_same<T, decltype(__VA_ARGS__)>::value, #__VA_ARGS__)
#define KERNEL(name) __global__ void __launch_bounds__(64, 1) name(int* failed, int one)

KERNEL(overloads) {
    float f = 2.25f * one;
    double d = f;
    size_t n = 7 * one;
    TYPED(float, exp(f)); TYPED(float, std::sqrt(f)); TYPED(double, sqrt(one)); TYPED(float, abs(f));
    TYPED(double, pow(f, 2.0)); TYPED(double, pow(2, one)); TYPED(double, max(f, 0.0));
    TYPED(double, fmax(f, 0.0)); TYPED(unsigned, min(one, threadIdx.x)); TYPED(float, rsqrt(f));
    CHECK(std::sqrt(f) == 1.5f && sqrt(d) == 1.5 && std::abs(-f) == f && std::fabs(-d) == d);
    CHECK(pow(10, 3 * one) == 1000 && pow(f, 2) == 5.0625 && std::pow(d, 0.5) == 1.5);
    CHECK(powf(2, threadIdx.x * one) == (float)(1ull << threadIdx.x) && log2(8 * one) == 3);
    CHECK(log2f(1ull << threadIdx.x * one) == threadIdx.x && exp2f(threadIdx.x * one) == 1ull << threadIdx.x);
    CHECK(min(n, (size_t)9) == 7 && max(-one, 0) == 0 && std::max(f, 3.0f) == 3 && llmin(n, -1) == -1);
    CHECK(f < std::numeric_limits<float>::infinity() && -f > std::numeric_limits<float>::lowest());
    CHECK(f < CUDART_INF_F && CUDART_PI_F == (float)M_PI && std::isnan(sqrtf(-f)) && !isinf(d));
    int exponent;
    float whole;
    CHECK(frexpf(f, &exponent) == 0.5625f && exponent == 2 && modff(-f, &whole) == -0.25f && whole == -2);
    CHECK(std::ldexp(f, 2 * one) == 9 && scalbn(d, -one) == 1.125 && ilogb(d) == 1 && lround(d + 0.25) == 3);
    CHECK(remquof(7 * one, 2, &exponent) == -1 && exponent == 4 && norm3df(2 * one, 3, 6) == 7);
    CHECK(__double2int_rn(d + 0.25) == 2 && __float2ll_ru(f) == 3 && __double2uint_rz(-d) == 0);
    CHECK(__double2float_ru(one + 1e-12) == nextafterf(1, 2) && __double2float_rz(1e300 * one) == FLT_MAX);
    CHECK(__ll2float_rd(-16777217ll * one) == -16777218.0f && __ull2double_rz(-one) == 0x1p64 - 2048);
    cuFloatComplex z = cuCmulf(make_cuFloatComplex(one, 2), make_cuFloatComplex(3, 4));
    CHECK(cuCrealf(z) == -5 && z.y == 10 && fabsf(cuCdivf(z, make_cuComplex(3, 4)).y - 2) < 1e-6f);
}

KERNEL(integers) {
    CHECK(~0u >> 32 * one == 0 && (1u << 32 * one) - 1 == ~0u && ~0u << 31 * one == 1u << 31);
    unsigned a = 0x80ff0102u * one, b = 0x7f020301u * one;
    CHECK(__vadd4(a, b) == 0xff010403 && __vaddus4(a, b) == 0xffff0403 && __vsubss4(a, b) == 0x80fdfe01);
    CHECK(__vmaxs4(a, b) == 0x7f020302 && __vminu2(a, b) == 0x7f020102 && __vcmpgts4(a, b) == 0xff);
    CHECK(__vabs4(a) == 0x80010102 && __vsadu4(a, b) == 1 + 253 + 2 + 1 && __vsetltu4(a, b) == 0x100);
    CHECK(__dp2a_lo((int)a, (int)b, 5) == 0x102 - 0x7f01 * 3 + 5 && __sad(-one, 4, 2u) == 7);
    CHECK(__umul64hi(~0ull * one, 16) == 15 && __mul64hi(-one, 16) == -1 && __brevll(one) == 1ull << 63);
    CHECK(__fns(a, 0, 2) == 8 && __fns(a, 30, -1) == 23 && __fns(one, 1, 1) == ~0u);
    CHECK(__funnelshift_lc(a, b, 40 * one) == a && __rhadd(INT_MAX, INT_MAX - one) == INT_MAX);
}

template <typename H, typename P> __device__ void narrow(int* failed, int one) {
    __shared__ H sum, column[64];
    __shared__ P sums;
    H a = 1.5f * one, b = (H)-2.0, zero = 0.0f;
    P p(a, b), q = p;
    q *= p, q += p;
    CHECK((float)(a * b + a / b) == -3.75f && a > b && -b == H(2) && __hle(b, a) && (int)b == -2);
    CHECK(__low2float(q) == 3.75f && __high2float(q) == 2 && q != p && __hbgt2(q, p) && -p == __hneg2(p));
    CHECK(__hfma2(p, p, p) == q && (float)__hfma_relu(a, b, a) == 0 && (float)__hadd_sat(a, a) == 1);
    CHECK((float)hexp2(-b) == 4 && (float)h2sqrt(__hmul2(p, p)).y == 2 && (float)hfloor(a) == 1);
    CHECK(__hisinf(b / zero) == -1 && __hisnan(__hmax_nan(a, zero / zero)) && __hgtu(zero / zero, a));
    CHECK(__hlt2_mask(p, __lowhigh2highlow(p)) == 0xffff0000 && (float)a++ == 1.5f && (float)a == 2.5f);
    if (threadIdx.x == 0) sum = zero, sums = P(zero, zero);
    volatile H* slots = column;
    slots[threadIdx.x] = H((float)threadIdx.x);
    __syncthreads();
    atomicAdd(&sum, b), atomicAdd(&sums, p);
    __syncthreads();
    CHECK((float)sum == -128 && (float)sums.x == 96 && (float)sums.y == -128);
    CHECK((float)__shfl_xor_sync(~0u, column[threadIdx.x ^ 2], 1) == (threadIdx.x ^ 3));
}

KERNEL(halves) {
    narrow<half, half2>(failed, one);
    float third = one / 3.0f;
    CHECK(__half_as_ushort(__float2half_rd(third)) == 0x3555 && __half_as_ushort(__float2half_ru(third)) == 0x3556);
    CHECK(__float2half_rz(1e9f * one) == CUDART_MAX_NORMAL_FP16 && __half_raw(__float2half_rd(-1e-20f * one)).x == 0x8001);
    CHECK(__half2int_rd(__float2half(-third)) == -1 && __half2float(__int2half_ru(2049 * one)) == 2050);
}

KERNEL(bfloats) {
    narrow<__nv_bfloat16, __nv_bfloat162>(failed, one);
    CHECK(__bfloat162float(__double2bfloat16(1 + one / 256.0 + 1e-12)) == 1 + 1 / 128.0f);
    CHECK(__bfloat162float(__int2bfloat16_rn(0x40400001 * one)) == 0x40800000);
    CHECK(__bfloat1622float2(__floats2bfloat162_rn(257 * one, 259)).y == 260);
    CHECK(__bfloat162float(__float2bfloat16_ru(257 * one)) == 258);
}

KERNEL(warps) {
    unsigned lane = threadIdx.x % warpSize * one;
    CHECK(__reduce_add_sync(~0u, lane) == 496 && __reduce_min_sync(~0u, 5 - (int)lane) == -26);
    if (lane % 3 == 0) CHECK(__reduce_add_sync(0x49249249, lane) == 165 && __reduce_or_sync(0x49249249, lane) == 31);
    int same;
    CHECK(__match_any_sync(~0u, lane % 4) == 0x11111111u << lane % 4);
    CHECK(__match_any_sync(~0u, (long long)(lane / 16) << 40) == 0xffffu << (lane & 16));
    CHECK(__match_all_sync(~0u, 2.5f * one, &same) == ~0u && same && !__match_all_sync(~0u, lane, &same));
    CHECK(__shfl_down_sync(~0u, lane + 0.5, 1, 8) == lane + 0.5 + (lane % 8 != 7));
    CHECK(__syncthreads_count(lane < 3) == 6 && __syncthreads_or(lane == 31) && !__syncthreads_and(lane));
}

__device__ int sum_over(cg::thread_group group, int* scratch, int value) {
    for (int half = group.size() / 2; half; half /= 2) {
        scratch[group.thread_rank()] = value;
        group.sync();
        if (group.thread_rank() < half) value += scratch[group.thread_rank() + half];
        group.sync();
    }
    return value;
}

__constant__ int primes[6] = {2, 3, 5, 7, 11, 13};
__device__ int table[6] = {2, 3, 5, 7, 11, 13};

KERNEL(groups) {
    __shared__ int scratch[64];
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto eight = cg::tiled_partition<8>(warp);
    int t = block.thread_rank() * one, r = t % 8;
    CHECK(t == threadIdx.x && block.size() == 64 && cg::this_grid().thread_rank() == t);
    CHECK(warp.meta_group_rank() == t / 32 && eight.meta_group_rank() == t / 8 % 4 && eight.meta_group_size() == 4);
    CHECK(cg::reduce(warp, (float)t, cg::greater<float>()) == (t | 31) && eight.shfl(t, 2) == t - r + 2);
    CHECK(cg::reduce(eight, t, cg::plus<int>()) == 8 * (t - r) + 28 && eight.ballot(r < 2) == 3);
    CHECK(cg::inclusive_scan(eight, r) == r * (r + 1) / 2 && cg::exclusive_scan(warp, 2) == t % 32 * 2);
    int total = sum_over(block, scratch, t), part = sum_over(cg::tiled_partition(block, 8), scratch + t - r, 1);
    CHECK((t != 0 || total == 2016) && (r != 0 || part == 8));
    auto thirds = cg::labeled_partition(warp, t % 32 % 3);
    CHECK(thirds.thread_rank() == t % 32 / 3 && thirds.shfl(t % 32, 1) == t % 32 % 3 + 3);
    CHECK(cg::reduce(thirds, 1, cg::plus<int>()) == 11 - (t % 32 % 3 == 2) && thirds.ballot(t % 32 < 6) == 3);
    if (r == 5) {
        cg::coalesced_group active = cg::coalesced_threads();
        CHECK(active.size() == 4 && active.thread_rank() == t / 8 % 4 && active.shfl_up(t, 1) == t - 8 * (t % 32 > 8));
    }
    cg::sync(block);
    cg::memcpy_async(block, scratch, table, sizeof table);
    cg::wait(block);
    __pipeline_memcpy_async(scratch + 8 + t % 6, table + t % 6, 4);
    __pipeline_commit(), __pipeline_wait_prior(0);
    CHECK(scratch[t % 6] == primes[t % 6] && scratch[8 + t % 6] == __ldcg(table + t % 6));
}

__device__ double total;
__device__ unsigned long long most;

KERNEL(atomics) {
    __shared__ unsigned short owners[2];
    __shared__ int winners;
    if (threadIdx.x == 0) owners[0] = 7, owners[1] = 0, winners = 0, total = 0, most = 0;
    __syncthreads();
    atomicAdd(&total, 0.1 * one), atomicMax_system(&most, (unsigned long long)threadIdx.x << 33);
    if (atomicCAS(owners + 1, (unsigned short)0, (unsigned short)(threadIdx.x + 1)) == 0) atomicAdd_block(&winners, 1);
    __threadfence();
    __syncthreads();
    CHECK(fabs(__ldcv(&total) - 6.4) < 1e-13 && __ldcg(&most) == 63ull << 33 && winners == 1 && owners[0] == 7);
}

__global__ void speak(int n, bool fail) {
    char name[] = {'t', char('0' + threadIdx.x), 0};
    printf("%s|%-4d|%05.1f|%#x|%lld|%c|%e|%5s|%%\n", name, n, n / 4.0f, n, -(1ll << 40), 'z', 1e-300, "ok");
    assert(n > 0);
    assert(!fail &&
           "told to");
}

__global__ void chatter(int lines) {
    for (int n = 0; n < lines; ++n) printf("%s\n", "a line");
}
