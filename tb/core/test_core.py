"""One core by itself: a block moves in, runs a few instructions, and leaves."""

from dataclasses import replace

import cocotb
import numpy as np

from warploom.arch import isa
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import PRESETS
from warploom.arch.registers import Fault, reciprocal
from warploom.hw.core.core import Core
from warploom.tb.bus_memory import serve
from warploom.tb.harness import simulate, tick
from warploom.tb.pins import Pins

CONFIG = replace(PRESETS["tiny"], warps=2, blocks=1, lanes=4, stack_bytes=256)
BLOCK = Core(CONFIG)
CODE, DATA, THREADS = CONFIG.total_stack_bytes, CONFIG.total_stack_bytes + 4096, 37


def word(name, d=0, s1=0, s2=0, upper=0):
    return isa.BY_NAME[name].match | d << 7 | s1 << 15 | s2 << 20 | upper


#: data[thread] = thread * thread
PROGRAM = [
    word("csrr", 5, upper=isa.Csr.THREAD_X << 20),
    word("lui", 6, upper=GLOBAL_BASE + DATA),
    word("sh2add", 6, 5, 6),
    word("mul", 7, 5, 5),
    word("bar"),
    word("sw", 0, 6, 7),
    word("exit"),
]


async def start(dut, program, stall, room, buses=("code_bus", "data_bus")):
    pins = await Pins(dut, BLOCK).reset()
    memory = bytearray(CODE) + np.array(program, "<u4").tobytes().ljust(8192, b"\0")
    for bus in buses:
        cocotb.start_soon(serve(dut, pins, bus, memory, stall))
    launch = {"entry": GLOBAL_BASE + CODE, "threads": THREADS, "block_x": THREADS}
    pins["dispatch.block"] = {"launch": launch | {"over_x": reciprocal(THREADS)}, "warps": 2}
    pins["dispatch.memory_end"] = GLOBAL_BASE + DATA + 4 * room
    await tick(dut, 2)
    assert pins["dispatch.fits"]
    pins["dispatch.place"] = 1
    await tick(dut)
    pins["dispatch.place"] = 0
    await tick(dut, 2)
    return pins, memory


async def run(dut, stall, room):
    pins, memory = await start(dut, PROGRAM, stall, room)
    while pins["dispatch.queues"] and not pins["dispatch.fault"]["kind"]:
        await tick(dut)
    return np.frombuffer(memory, "<u4")[DATA // 4 :][: THREADS + 1], pins["dispatch.fault"]


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5])
async def a_partial_block_stores_its_squares(dut, stall):
    data, fault = await run(dut, stall, THREADS)
    assert (list(data), fault["kind"]) == ([n * n for n in range(THREADS)] + [0], 0)


@cocotb.test(timeout_time=20, timeout_unit="us")
async def the_thread_beyond_memory_faults(dut):
    _, fault = await run(dut, 0.0, THREADS - 1)
    assert (fault["kind"], fault["warp"], fault["lane"]) == (Fault.OUTSIDE_MEMORY.value, 1, 4)


@cocotb.test(timeout_time=20, timeout_unit="us")
@cocotb.parametrize(answered=[False, True])
async def the_core_is_idle_only_once_its_load_is_answered(dut, answered):
    program = [word("lui", 6, upper=GLOBAL_BASE + DATA), word("lw", 7, 6), word("exit")]
    pins, _ = await start(dut, program, 0.0, THREADS, ["code_bus", *["data_bus"] * answered])
    pins["data_bus.request.ready"] = 1
    await tick(dut, 300)
    assert pins["dispatch.idle"] == answered


def test_core():
    simulate(BLOCK, __name__)
