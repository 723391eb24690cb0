"""The interrupt waits for the GPU to drain, and the first fault is kept."""

import cocotb

from warploom.arch.registers import Fault, Status
from warploom.hw.dispatch.supervisor import Supervisor
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

BLOCK = Supervisor(2, 2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def done_and_fault_wait_for_memory(dut):
    tb = await Bench.start(dut, BLOCK)

    async def status(**inputs):
        tb.drive(**inputs)
        await tb.tick(20)
        assert tb.irq == (tb.status > Status.READY)
        return tb.status

    assert await status(dram_ready=1, cores_idle=1) == Status.READY
    assert await status(queues_empty=1) == Status.READY
    assert await status(memory_idle=1) == Status.READY | Status.DONE
    assert await status(resetting=1) == Status.DONE
    assert await status(resetting=0, memory_idle=0) == Status.DONE

    tb.core_faults[1] = {"kind": Fault.TRAP, "pc": 8, "lane": 3}
    assert await status(queues_empty=0) == Status.READY
    tb.queue_faults[0] = Fault.TIMEOUT
    assert await status(memory_idle=1) == Status.READY | Status.FAULT
    assert tb.fault == {"kind": Fault.TRAP, "pc": 8, "place": {"core": 1, "warp": 0, "lane": 3}}


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(queue=[0, 1])
async def the_fault_of_any_queue_is_kept_against_later_ones(dut, queue):
    tb = await Bench.start(dut, BLOCK)
    tb.queue_faults[queue] = Fault.TIMEOUT
    await tb.tick()
    tb.core_faults[0] = {"kind": Fault.TRAP, "pc": 8}
    await tb.tick(2)
    assert tb.fault.pick("kind", "pc") == (Fault.TIMEOUT, 0)


def test_supervisor():
    simulate(BLOCK, __name__)
