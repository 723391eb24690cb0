"""Lines from the GPU and words from the host meet in one memory."""

import random

import cocotb

from warploom.hw.fpga.block_memory import BlockMemory
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import bits_of

BLOCK = BlockMemory(1024, watched=128)


async def until(tb, axi_signal):
    """Meanwhile the host reads now and then, and so holds the transfer up."""
    while True:
        tb.host.valid = random.random() < 0.3
        await tb.tick()
        if tb.axi[axi_signal]:
            tb.host.valid = 0
            return


async def write(tb, line, data, strobes):
    tb.axi.drive(awvalid=1, awaddr=64 * line, wvalid=1, wdata=data, wstrb=strobes, bready=0)
    await until(tb, "awready")
    tb.axi.drive(awvalid=0, wvalid=0)
    await take_answer(tb, "b")


async def read(tb, line):
    tb.axi.drive(arvalid=1, araddr=64 * line)
    await until(tb, "arready")
    tb.axi.arvalid = 0
    await take_answer(tb, "r")
    return tb.axi.rdata.to_bytes(64, "little")


async def take_answer(tb, channel):
    """It is left waiting for a few cycles first."""
    await until(tb, f"{channel}valid")
    await tb.tick(random.randrange(3))
    tb.axi[f"{channel}ready"] = 1
    await tb.tick()
    assert tb.axi[f"{channel}valid"]
    tb.axi[f"{channel}ready"] = 0


@cocotb.test(timeout_time=100, timeout_unit="us")
async def both_sides_see_each_other(dut):
    tb, model = await Bench.start(dut, BLOCK), bytearray(random.randbytes(1024))
    for word in range(256):
        tb.host.drive(valid=1, write=1, address=word, write_data=model[4 * word :][:4])
        await tb.tick()
    tb.host.drive(valid=0, write=0)

    for line in [0, 1, 9, 5, 12, 7]:
        data, strobes = random.randbytes(64), random.getrandbits(64)
        await write(tb, line, data, strobes)
        for byte in bits_of(strobes):
            model[64 * line + byte] = data[byte]
    assert b"".join([await read(tb, line) for line in range(16)]) == model
    assert tb.host.written == {"first": 5, "end": 13}

    tb.host.drive(valid=1, address=16 * 9 + 3, forget=1)
    await tb.tick(2)
    assert tb.host.read_data.to_bytes(4, "little") == model[64 * 9 + 12 :][:4]
    assert tb.host.written.end == 0


def test_block_memory():
    simulate(BLOCK, __name__)
