"""Both halves of the UART, against frames that are timed in Python."""

import random
from fractions import Fraction

import cocotb
from cocotb.triggers import Timer

from warploom.arch.serial_line import BAUD, FPGA_CLOCK_HZ
from warploom.hw.fpga.uart import Receiver, Transmitter
from warploom.sim.serial_pins import BIT_PS, receive_byte, send_byte
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate

BIT = Fraction(FPGA_CLOCK_HZ, BAUD)
BYTES = [0, 0xFF, 0x55, 0xAA, *random.Random(1).randbytes(60)]


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.99])
async def sends_at_the_true_rate(dut, stall):
    tb = await Bench.start(dut, Transmitter(BIT), stall)
    tb.bytes.feed(BYTES)
    assert [await receive_byte(dut.line) for _ in BYTES] == BYTES


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(rate=[0.975, 1, 1.025])
async def receives_from_a_clock_that_is_off(dut, rate):
    tb = await Bench.start(dut, Receiver(BIT))
    received = Scoreboard(tb.bytes, BYTES)
    for byte in BYTES:
        await send_byte(dut.line, byte, round(BIT_PS * rate))
    await received.drained()


@cocotb.test(timeout_time=100, timeout_unit="us")
async def receives_no_glitch_and_no_broken_frame(dut):
    tb = await Bench.start(dut, Receiver(BIT))
    received = Scoreboard(tb.bytes, [0x42])
    for low_bits in (0.25, 9.8):
        tb.line = 0
        await Timer(round(low_bits * BIT_PS), "ps")
        tb.line = 1
        await Timer(12 * BIT_PS, "ps")
    await send_byte(dut.line, 0x42)
    await received.drained()


def test_transmitter():
    simulate(Transmitter(BIT), __name__, tests="sends")


def test_receiver():
    simulate(Receiver(BIT), __name__, tests="receives")
