/* A freestanding driver for a warploom GPU: it needs no operating system, heap or C library.
   It runs one launch at a time, on queue 0, from a little-endian CPU. */
#ifndef WARPLOOM_DRIVER_H
#define WARPLOOM_DRIVER_H

#include "warploom_regs.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions return besides 0. A positive result is a WARPLOOM_FAULT_ number. */
enum {
  WARPLOOM_NOT_FOUND = -1,     /* No warploom GPU answers at `registers`. */
  WARPLOOM_BAD_MEMORY = -2,    /* The memory is misaligned, or too small for stacks and ring. */
  WARPLOOM_NOT_READY = -3,     /* A reset or an invalidation has not ended. */
  WARPLOOM_BAD_ARGUMENTS = -4  /* A launch has a size that its packet cannot hold. */
};

/* Fill in the first five members, and call warploom_open. */
struct warploom {
  volatile uint32_t *registers; /* Where the CPU sees s_axil. */
  void *memory;                 /* Where the CPU sees the memory that is set aside for the GPU. */
  uint32_t bus_address;         /* Where m_axi sees it; a multiple of 64. */
  uint32_t bytes;               /* Its size. */
  /* Makes CPU and GPU agree on that memory: a fence, and cleaning and invalidating the CPU's data
     cache if it has one. It is called before each doorbell and after each launch. May be null. */
  void (*synchronise)(void);

  uint32_t allocated, launches; /* The driver's own. */
};

/* The GPU address of the first allocation. A module's image must be linked for its address. */
#define WARPLOOM_HEAP \
  (WARPLOOM_GLOBAL_BASE + WARPLOOM_TOTAL_STACK_BYTES + WARPLOOM_RING_PACKETS * WARPLOOM_LINE_BYTES)

struct warploom_launch {
  uint32_t entry;     /* The GPU address of the kernel's first instruction. */
  uint32_t arguments; /* The GPU address of its parameters, laid out like a struct. */
  uint32_t grid[3], block[3];
  uint32_t registers, shared_bytes, accumulator_bytes; /* What a thread and a block need. */
  uint32_t max_cycles;                                 /* The watchdog's limit; 0 is none. */
};

/* Checks that the GPU is there, resets it, and frees all of its memory. */
int warploom_open(struct warploom *gpu);

/* Stops whatever is running, and clears a fault and the counters. Memory keeps its contents. */
int warploom_reset(struct warploom *gpu);

/* Gives a GPU address, or 0 if there is no room. Only warploom_open frees. */
uint32_t warploom_allocate(struct warploom *gpu, uint32_t bytes);

/* Where the CPU sees a GPU address. */
void *warploom_pointer(const struct warploom *gpu, uint32_t address);

/* Waits for the launch before, and starts this one. */
int warploom_launch(struct warploom *gpu, const struct warploom_launch *launch);

/* Polls until the GPU is done, or gives its fault. The interrupt is high when it would not wait. */
int warploom_wait(struct warploom *gpu);

/* A register by its WARPLOOM_REG_ address, and a counter by its WARPLOOM_COUNTER_ number. */
uint32_t warploom_read(const struct warploom *gpu, uint32_t address);
uint64_t warploom_counter(const struct warploom *gpu, uint32_t number);

#ifdef __cplusplus
}
#endif
#endif
