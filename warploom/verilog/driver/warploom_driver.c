#include "warploom_driver.h"

#define RING (WARPLOOM_GLOBAL_BASE + WARPLOOM_TOTAL_STACK_BYTES)
#define READY_POLLS 1000000

uint32_t warploom_read(const struct warploom *gpu, uint32_t address) {
  return gpu->registers[address / 4];
}

static void set(struct warploom *gpu, uint32_t address, uint32_t value) {
  gpu->registers[address / 4] = value;
}

static void synchronise(struct warploom *gpu) {
  if (gpu->synchronise) gpu->synchronise();
}

static int control(struct warploom *gpu, uint32_t action) {
  set(gpu, WARPLOOM_REG_CONTROL, action);
  for (uint32_t polls = 0; polls < READY_POLLS; polls++)
    if (warploom_read(gpu, WARPLOOM_REG_STATUS) & WARPLOOM_STATUS_READY) return 0;
  return WARPLOOM_NOT_READY;
}

static uint32_t round_up(uint32_t size, uint32_t step) { return (size + step - 1) / step * step; }

static uint32_t reciprocal(uint32_t divisor) {
  return ((1u << WARPLOOM_RECIPROCAL_SHIFT) + divisor - 1) / divisor;
}

int warploom_open(struct warploom *gpu) {
  if (warploom_read(gpu, WARPLOOM_REG_IDENTITY) != WARPLOOM_MAGIC) return WARPLOOM_NOT_FOUND;
  if (gpu->bytes > WARPLOOM_MEMORY_BYTES) gpu->bytes = WARPLOOM_MEMORY_BYTES;
  gpu->allocated = WARPLOOM_HEAP - WARPLOOM_GLOBAL_BASE;
  if (gpu->bus_address % WARPLOOM_LINE_BYTES || gpu->bytes < gpu->allocated)
    return WARPLOOM_BAD_MEMORY;
  return warploom_reset(gpu);
}

int warploom_reset(struct warploom *gpu) {
  int error = control(gpu, WARPLOOM_CONTROL_RESET);
  if (error) return error;
  gpu->launches = 0;
  set(gpu, WARPLOOM_REG_MEMORY_BASE, gpu->bus_address);
  set(gpu, WARPLOOM_QUEUE_BASE + WARPLOOM_QUEUE_RING, RING);
  return 0;
}

uint32_t warploom_allocate(struct warploom *gpu, uint32_t bytes) {
  /* The instruction cache reads whole blocks, so code must have the rest of its last one. */
  uint32_t start = gpu->allocated, size = round_up(bytes, WARPLOOM_CODE_BLOCK_BYTES);
  if (size < bytes || size > gpu->bytes - start) return 0;
  gpu->allocated += size;
  return WARPLOOM_GLOBAL_BASE + start;
}

void *warploom_pointer(const struct warploom *gpu, uint32_t address) {
  return (uint8_t *)gpu->memory + (address - WARPLOOM_GLOBAL_BASE);
}

static int fits_a_packet(const struct warploom_launch *launch) {
  for (int axis = 0; axis < 3; axis++)
    if (!launch->block[axis] || launch->block[axis] > WARPLOOM_MAX_BLOCK_THREADS) return 0;
  return launch->block[0] * launch->block[1] * launch->block[2] <= WARPLOOM_MAX_BLOCK_THREADS &&
         launch->grid[1] <= UINT16_MAX && launch->grid[2] <= UINT16_MAX &&
         launch->registers <= UINT16_MAX && launch->shared_bytes <= WARPLOOM_SHARED_BYTES &&
         launch->accumulator_bytes <= WARPLOOM_ACCUMULATOR_BYTES;
}

int warploom_launch(struct warploom *gpu, const struct warploom_launch *launch) {
  if (!fits_a_packet(launch)) return WARPLOOM_BAD_ARGUMENTS;
  int error = warploom_wait(gpu);
  if (error) return error;

  volatile struct warploom_packet *packet = (struct warploom_packet *)warploom_pointer(gpu, RING);
  packet += gpu->launches % WARPLOOM_RING_PACKETS;
  packet->entry = launch->entry;
  packet->arguments = launch->arguments;
  packet->grid_x = launch->grid[0];
  packet->grid_y = (uint16_t)launch->grid[1];
  packet->grid_z = (uint16_t)launch->grid[2];
  packet->block_x = (uint16_t)launch->block[0];
  packet->block_y = (uint16_t)launch->block[1];
  packet->block_z = (uint16_t)launch->block[2];
  packet->threads = (uint16_t)(launch->block[0] * launch->block[1] * launch->block[2]);
  packet->over_x = reciprocal(launch->block[0]);
  packet->over_xy = reciprocal(launch->block[0] * launch->block[1]);
  packet->shared_bytes = round_up(launch->shared_bytes, 16);
  packet->accumulator_bytes = round_up(launch->accumulator_bytes, 16);
  packet->registers = (uint16_t)launch->registers;
  for (uint32_t n = 0; n < sizeof packet->reserved; n++) packet->reserved[n] = 0;

  /* The CPU has written behind the GPU's caches. */
  synchronise(gpu);
  error = control(gpu, WARPLOOM_CONTROL_INVALIDATE);
  if (error) return error;
  set(gpu, WARPLOOM_REG_MEMORY_END, WARPLOOM_GLOBAL_BASE + gpu->allocated);
  set(gpu, WARPLOOM_REG_MAX_CYCLES, launch->max_cycles);
  set(gpu, WARPLOOM_QUEUE_BASE + WARPLOOM_QUEUE_TAIL, ++gpu->launches);
  return 0;
}

int warploom_wait(struct warploom *gpu) {
  uint32_t status;
  do status = warploom_read(gpu, WARPLOOM_REG_STATUS);
  while (!(status & (WARPLOOM_STATUS_DONE | WARPLOOM_STATUS_FAULT)));
  synchronise(gpu);
  return (int)warploom_read(gpu, WARPLOOM_REG_FAULT_KIND);
}

uint64_t warploom_counter(const struct warploom *gpu, uint32_t number) {
  uint32_t address = WARPLOOM_COUNTER_BASE + 8 * number;
  return warploom_read(gpu, address) | (uint64_t)warploom_read(gpu, address + 4) << 32;
}
