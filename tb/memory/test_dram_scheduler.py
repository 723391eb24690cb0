"""What DramScheduler's two switches change in the commands, and that nothing starves."""

from dataclasses import replace
from itertools import pairwise

import cocotb
import pytest

from warploom.arch.config import PRESETS
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.memory.dram_bench import DramBench, start

TINY = PRESETS["tiny"]
SAME_BANK = 0x11 << 14  # Two address bits whose hashes cancel.


async def commands_for(tb, transfers):
    """The events of each cycle, until the transfers are done."""
    tasks, events = [cocotb.start_soon(transfer) for transfer in transfers], []
    while not all(task.done() for task in tasks):
        await tb.tick()
        events += [name for name, happens in tb.events.named() if happens]
    return events


@cocotb.test(timeout_time=100, timeout_unit="us")
async def two_rows_of_one_bank(dut):
    tb, master = await start(dut, TINY)
    reads = [master.read(row + 64 * n, 64) for n in range(8) for row in (0, SAME_BANK)]
    events = await commands_for(tb, reads)
    assert events.count("dram_reads") == 16
    assert events.count("dram_activates") == (2 if parameter("clever") else 16)


@cocotb.test(timeout_time=100, timeout_unit="us")
async def reads_and_writes_take_turns(dut):
    tb, master = await start(dut, TINY)
    events = await commands_for(tb, [master.read(0, 2**14), master.write(2**20, bytes(2**13))])
    columns = [name for name in events if name in ("dram_reads", "dram_writes")]
    turns = sum(a != b for a, b in pairwise(columns))
    assert 4 <= turns <= 10 if parameter("clever") else turns > 200


@pytest.mark.parametrize("clever", [True, False])
def test_dram_scheduler(clever):
    bench = DramBench(replace(TINY, dram_reorder=clever, dram_batch_writes=clever))
    simulate(bench, __name__, parameters={"clever": clever}, dram_bytes=TINY.dram_bytes)
