/* Runs on the VexRiscv: launches a GEMM on the GPU, and checks it against the CPU's own. */
#include "gemm_kernel.h" /* soc.py writes these two. */
#include "soc_map.h"
#include "warploom_driver.h"

#define CSR(address) (*(volatile uint32_t *)(address))

enum { M = 32, N = 16, K = 16 };

/* The kernel's parameters. Its pointers have 64 bits, as on any CUDA GPU. */
struct gemm_arguments {
  uint64_t a, b, c;
  int32_t n, k;
};

static void print(const char *text) {
  for (; *text; text++) {
    while (CSR(CSR_UART_TXFULL_ADDR)) {}
    CSR(CSR_UART_RXTX_ADDR) = *text;
  }
}

static void print_number(uint32_t number) {
  if (number > 9) print_number(number / 10);
  print((char[]){'0' + number % 10, 0});
}

/* The data cache writes through, so it only has to be emptied. This is VexRiscv's instruction. */
static void synchronise(void) { __asm__ volatile("fence\n.word 0x500f" ::: "memory"); }

static struct warploom gpu;
static struct warploom_launch launch;

static const char *run(void) {
  gpu.registers = (volatile uint32_t *)GPU_REGISTERS;
  gpu.memory = (void *)GPU_MEMORY;
  gpu.bus_address = GPU_MEMORY;
  gpu.bytes = GPU_MEMORY_BYTES;
  gpu.synchronise = synchronise;
  if (warploom_open(&gpu)) return "the GPU does not open";

  /* The code comes first, since it was linked for WARPLOOM_HEAP. */
  uint32_t code = warploom_allocate(&gpu, sizeof gemm_image);
  uint32_t at_a = warploom_allocate(&gpu, M * K), at_b = warploom_allocate(&gpu, N * K);
  uint32_t at_c = warploom_allocate(&gpu, M * N * sizeof(int32_t));
  uint32_t at_arguments = warploom_allocate(&gpu, sizeof(struct gemm_arguments));
  if (code != GEMM_ADDRESS || !at_arguments) return "the GPU has too little memory";

  volatile uint32_t *image = warploom_pointer(&gpu, code);
  for (uint32_t n = 0; n < sizeof gemm_image / 4; n++) image[n] = gemm_image[n];
  int8_t *a = warploom_pointer(&gpu, at_a), *b = warploom_pointer(&gpu, at_b);
  int32_t *c = warploom_pointer(&gpu, at_c);
  uint32_t dice = 1;
  for (int n = 0; n < M * K; n++) a[n] = (dice = dice * 1664525 + 1013904223) >> 24;
  for (int n = 0; n < N * K; n++) b[n] = (dice = dice * 1664525 + 1013904223) >> 24;
  struct gemm_arguments *arguments = warploom_pointer(&gpu, at_arguments);
  arguments->a = at_a, arguments->b = at_b, arguments->c = at_c;
  arguments->n = N, arguments->k = K;

  launch.entry = GEMM_ENTRY;
  launch.arguments = at_arguments;
  launch.grid[0] = N / 16, launch.grid[1] = M / 16, launch.grid[2] = 1;
  launch.block[0] = 32, launch.block[1] = launch.block[2] = 1;
  launch.registers = GEMM_REGISTERS;
  launch.shared_bytes = GEMM_SHARED_BYTES;
  launch.accumulator_bytes = GEMM_ACCUMULATOR_BYTES;
  launch.max_cycles = 1000000;

  /* First a launch that goes wrong: its C lies outside memory. A reset recovers from it. */
  arguments->c = at_c + GPU_MEMORY_BYTES;
  if (warploom_launch(&gpu, &launch)) return "the launch is refused";
  if (warploom_wait(&gpu) != WARPLOOM_FAULT_OUTSIDE_MEMORY) return "a stray store is no fault";
  if (warploom_reset(&gpu)) return "the reset does not end";

  arguments->c = at_c;
  if (warploom_launch(&gpu, &launch)) return "the launch is refused";
  if (CSR(CSR_GPU_EV_STATUS_ADDR)) return "the interrupt is high too soon";
  while (!CSR(CSR_GPU_EV_STATUS_ADDR)) {}
  if (warploom_wait(&gpu)) return "the kernel has faulted";

  for (int row = 0; row < M; row++)
    for (int column = 0; column < N; column++) {
      int32_t sum = 0;
      for (int i = 0; i < K; i++) sum += a[row * K + i] * b[column * K + i];
      if (c[row * N + column] != sum) return "the product is wrong";
    }
  return 0;
}

__attribute__((used)) static void boot(void) {
  extern volatile uint32_t bss_start[], bss_end[];
  for (volatile uint32_t *word = bss_start; word < bss_end; word++) *word = 0;

  const char *failure = run();
  if (failure) {
    print("FAIL: "), print(failure), print("\n");
  } else {
    print("PASS: gemm int8, "), print_number(M), print("x"), print_number(N), print("x");
    print_number(K), print(" in "), print_number(warploom_counter(&gpu, WARPLOOM_COUNTER_CYCLES));
    print(" cycles\n");
  }
  for (;;) {}
}

__attribute__((naked, section(".start"))) void _start(void) {
  __asm__("la sp, stack_top\n j boot");
}
