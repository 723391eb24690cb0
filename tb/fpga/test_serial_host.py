"""Requests that are cut short or unknown. The whole FPGA's tests make the proper ones."""

import struct

import cocotb

from warploom.arch.serial_line import Ask
from warploom.hw.fpga.serial_host import SerialHost
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate

SILENCE, SIZE = 50, 4096
BLOCK = SerialHost(SIZE, SILENCE)


def request(ask, value=0):
    return struct.pack("<2I", ask << 24, value)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.8])
async def silence_ends_half_a_request(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    long_write = request(Ask.WRITE_MEMORY, 3) + bytes(12)
    for broken in [*(long_write[:n] for n in range(len(long_write))), request(0x77)]:
        await tb.received.send(*broken)
        await tb.tick(SILENCE + 2)
        await tb.received.send(*request(Ask.MEMORY_BYTES))
        assert bytes(await tb.sent.receive_many(4)) == struct.pack("<I", SIZE)


def test_serial_host():
    simulate(BLOCK, __name__)
