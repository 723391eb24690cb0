// Warp-level products, matrix loads and asynchronous copies, each on operands that a test lays out.

// A kernel for one product. Each warp has its own registers: a row of `in` for each, A, B and then C.
#define REGISTERS_1(x) "{" #x "0}"
#define REGISTERS_2(x) "{" #x "0, " #x "1}"
#define REGISTERS_4(x) "{" #x "0, " #x "1, " #x "2, " #x "3}"
#define PASTE(count, x) REGISTERS_##count(x)
#define REGISTERS(count, x) PASTE(count, x)

#define PRODUCT(name, opcode, of_a, of_b, of_c)                                                      \
    extern "C" __global__ void name(const unsigned* in, unsigned* out) {                            \
        const int t = threadIdx.x % 32, warp = threadIdx.x / 32;                                     \
        unsigned r[10], d[4] = {};                                                                   \
        for (int n = 0; n < 10; n++) r[n] = in[(warp * 10 + n) * 32 + t];                            \
        asm("{ .reg .b32 a<4>, b<2>, c<4>, d<4>; mov.b32 d2, 0; mov.b32 d3, 0;"                      \
            "mov.b32 a0, %4; mov.b32 a1, %5; mov.b32 a2, %6; mov.b32 a3, %7; mov.b32 b0, %8;"        \
            "mov.b32 b1, %9; mov.b32 c0, %10; mov.b32 c1, %11; mov.b32 c2, %12; mov.b32 c3, %13;"    \
            "mma.sync.aligned." opcode " " REGISTERS(of_c, d) ", " REGISTERS(of_a, a) ", "           \
            REGISTERS(of_b, b) ", " REGISTERS(of_c, c) ";"                                           \
            "mov.b32 %0, d0; mov.b32 %1, d1; mov.b32 %2, d2; mov.b32 %3, d3; }"                      \
            : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])                                         \
            : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]), "r"(r[6]), "r"(r[7]), \
              "r"(r[8]), "r"(r[9]));                                                                 \
        for (int n = 0; n < 4; n++) out[(warp * 4 + n) * 32 + t] = d[n];                             \
    }

// Thread t names row `rows[t]` of a tile. Threads that name no row give a wild address.
extern "C" __global__ void load_matrices(const uint4* tile, const int* rows, unsigned* out) {
    __shared__ uint4 staged[64];
    const int t = threadIdx.x;
    staged[t] = tile[t], staged[t + 32] = tile[t + 32];
    __syncwarp();
    const unsigned row = __cvta_generic_to_shared(staged + rows[t]);
    unsigned r[15];
#define LOAD(form, list, at, namers, ...) \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " list ", [" at "];" : __VA_ARGS__ : "r"(t < namers ? row : 1))
    LOAD("x1", "{%0}", "%1", 8, "=r"(r[0]));
    LOAD("x2", "{%0, %1}", "%2", 16, "=r"(r[1]), "=r"(r[2]));
    LOAD("x4", "{%0, %1, %2, %3}", "%4", 32, "=r"(r[3]), "=r"(r[4]), "=r"(r[5]), "=r"(r[6]));
    LOAD("x1.trans", "{%0}", "%1", 8, "=r"(r[7]));
    LOAD("x2.trans", "{%0, %1}", "%2", 16, "=r"(r[8]), "=r"(r[9]));
    LOAD("x4.trans", "{%0, %1, %2, %3}", "%4", 32, "=r"(r[10]), "=r"(r[11]), "=r"(r[12]), "=r"(r[13]));
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(r[14]) : "r"(r[0]));
    for (int n = 0; n < 15; n++) out[n * 32 + t] = r[n];
}

// Three groups of copies, of 4, 8 and 16 bytes. A thread with no bytes to read gives a wild address.
extern "C" __global__ void copy_groups(const uint4* in, const unsigned* lengths, uint4* out) {
    __shared__ uint4 staged[3][80];
    const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    for (int n = 0; n < 3; n++) staged[n][t] = {~0u, ~0u, ~0u, ~0u};
#define COPY(n, bytes)                                                                                    \
    if (t % 7 != n)                                                                                       \
        asm volatile("cp.async.ca.shared.global [%0], [%1], " #bytes ", %2;"                              \
                     : : "l"(__cvta_generic_to_shared(&staged[n][t])), "l"(lengths[i] ? in + 3 * i + n : nullptr), \
                     "r"(min(lengths[i], bytes##u)) : "memory");                                          \
    asm volatile("cp.async.commit_group;");
    COPY(0, 4) COPY(1, 8) COPY(2, 16)
    asm volatile("cp.async.wait_group 2;" : : : "memory");
    out[3 * i] = staged[0][t];
    asm volatile("cp.async.wait_group 1;" : : : "memory");
    out[3 * i + 1] = staged[1][t];
    asm volatile("cp.async.wait_all;" : : : "memory");
    out[3 * i + 2] = staged[2][t];
    // Nothing waits for this one. It must not land in the next block's memory.
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "l"(&staged[0][t]), "l"(in + 997 * i % 720));
}
