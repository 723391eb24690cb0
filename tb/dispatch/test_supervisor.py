"""The interrupt waits for the GPU to drain, and the first fault is kept."""

import cocotb

from warploom.arch.registers import Fault, Status
from warploom.hw.dispatch.supervisor import Supervisor
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

BLOCK = Supervisor(2, 2)


@cocotb.test(timeout_time=200, timeout_unit="us")
async def done_and_fault_wait_for_memory(dut):
    pins = await Pins(dut, BLOCK).reset()

    async def status(**inputs):
        pins.drive(**inputs)
        await tick(dut, 20)
        assert pins["irq"] == (pins["status"] > Status.READY)
        return pins["status"]

    assert await status(dram_ready=1, cores_idle=1) == Status.READY
    assert await status(queues_empty=1) == Status.READY
    assert await status(memory_idle=1) == Status.READY | Status.DONE
    assert await status(memory_idle=0) == Status.DONE
    assert (
        await status(queues_empty=0, **{"core_faults.1": {"kind": Fault.TRAP, "pc": 8, "lane": 3}})
        == Status.READY
    )
    assert (
        await status(memory_idle=1, **{"queue_faults.0": Fault.TIMEOUT})
        == Status.READY | Status.FAULT
    )
    assert pins["fault"] == {
        "pc": 8,
        "address": 0,
        "kind": Fault.TRAP.value,
        "place": {"core": 1, "warp": 0, "lane": 3},
    }


@cocotb.test(timeout_time=200, timeout_unit="us")
async def the_fault_of_any_queue_is_kept_against_later_ones(dut):
    for queue in range(2):
        pins = await Pins(dut, BLOCK).reset()
        pins[f"queue_faults.{queue}"] = Fault.TIMEOUT
        await tick(dut)
        pins["core_faults.0"] = {"kind": Fault.TRAP, "pc": 8}
        await tick(dut, 2)
        assert (pins["fault"]["kind"], pins["fault"]["pc"]) == (Fault.TIMEOUT.value, 0)


def test_supervisor():
    simulate(BLOCK, __name__)
