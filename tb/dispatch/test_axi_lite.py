"""The host port, driven by cocotbext-axi."""

import cocotb
from cocotbext.axi import AxiResp

from warploom.hw.dispatch.axi_lite import HostPort
from warploom.tb.lib.axi import axi_lite_master
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import random_words

BLOCK = HostPort()


async def register_file(tb):
    """Answers within the cycle, as the real one does."""
    stored, bus = {}, tb.registers
    while True:
        await tb.dut.clk.falling_edge
        if bus.write:
            stored[bus.write_address] = bus.write_data
        bus.read_data = stored.get(bus.read_address, 0)


@cocotb.test(timeout_time=200, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def words_are_written_and_read(dut, stall):
    tb = await Bench.start(dut, BLOCK)
    host = axi_lite_master(dut, stall)
    cocotb.start_soon(register_file(tb))
    words = random_words(20)
    await host.write_dwords(0x40, words)
    assert (await host.write(0x40, b"\1")).resp == AxiResp.SLVERR
    assert await host.read_dwords(0x40, 20) == words


@cocotb.test(timeout_time=200, timeout_unit="us")
async def an_answer_stays_while_its_register_counts_on(dut):
    """The block's own assertions check that it does not change before it is taken."""
    tb = await Bench.start(dut, BLOCK)
    reading = cocotb.start_soon(axi_lite_master(dut, 0.5).read_dwords(0, 20))
    while not reading.done():
        tb.registers.read_data = tb.cycle
        await tb.tick()
    counts = reading.result()
    assert counts == sorted(set(counts))


def test_axi_lite():
    simulate(BLOCK, __name__)
