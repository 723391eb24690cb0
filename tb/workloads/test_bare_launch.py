"""A launch with no runtime: all that the host does, byte by byte and register by register."""

import struct

import cocotb
import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.registers import (
    MAGIC,
    PACKET,
    QUEUE_BASE,
    QueueRegister,
    Register,
    Status,
    reciprocal,
)
from warploom.compiler import compile_cuda
from warploom.tb.lib.gpu_bench import GpuBench, assert_same_bits
from warploom.tb.lib.gpu_run import simulate_gpu

SOURCE = """
__global__ void scale(int* x, int factor) {
    x[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}
"""
BLOCKS, THREADS, FACTOR = 3, 64, 7


@cocotb.test(timeout_time=100, timeout_unit="us")
async def a_kernel_runs_on_four_register_writes(dut):
    tb = await GpuBench.start(dut)
    host, binary = tb.host, compile_cuda(SOURCE)
    x = np.arange(BLOCKS * THREADS, dtype=np.int32)
    assert await host.read(Register.IDENTITY) == MAGIC

    # 1. Lay out memory. The threads' stacks come first in DRAM, and the rest is the host's.
    free = GLOBAL_BASE + tb.config.total_stack_bytes
    code, arguments, data, ring, end = (free + n * 0x4000 for n in range(5))

    def store(address, contents):
        tb.dram[address - GLOBAL_BASE :][: len(contents)] = np.frombuffer(contents, np.uint8)

    # 2. Put the code, the data and the kernel's arguments there.
    store(code, binary.image(code))
    store(data, x.tobytes())
    store(arguments, struct.pack("<Qi", data, FACTOR))

    # 3. Describe the launch in a packet, in the first slot of the queue's ring.
    packet = PACKET.pack(
        entry=code + binary.kernels[0].entry,
        arguments=arguments,
        grid_x=BLOCKS,
        grid_y=1,
        grid_z=1,
        block_x=THREADS,
        block_y=1,
        block_z=1,
        threads=THREADS,
        over_x=reciprocal(THREADS),  # With these a thread finds its threadIdx without dividing.
        over_xy=reciprocal(THREADS),
    )
    store(ring, packet.to_bytes(64, "little"))

    # 4. Say where the ring is and what the kernel may use, and ring the doorbell.
    await host.write(QUEUE_BASE + QueueRegister.RING, ring)
    await host.write(Register.MEMORY_END, end)
    await host.write(Register.MAX_CYCLES, 10_000)
    await host.write(QUEUE_BASE + QueueRegister.TAIL, 1)

    # 5. The interrupt comes when the last write has reached DRAM, or after a fault.
    await host.wait_for_interrupt()
    assert await host.read(Register.STATUS) == Status.READY | Status.DONE
    assert await host.read(QUEUE_BASE + QueueRegister.HEAD) == 1
    assert_same_bits(tb.dram[data - GLOBAL_BASE :][: x.nbytes].view(np.int32), x * FACTOR)


def test_bare_launch():
    simulate_gpu(__name__)
