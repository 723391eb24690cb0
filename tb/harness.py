"""Block tests by plain functions on cocotb's handles, with payloads as bits.

This is a thin layer over ``warploom.tb.lib``, whose ``Bench`` also reads structs by field and
checks every handshake.
"""

from collections.abc import Iterable

from cocotb.simtime import get_sim_time
from cocotb.types import LogicArray

from warploom.sim.launch import CYCLE_PS
from warploom.tb.lib.clock import Dut, reset, settle, tick
from warploom.tb.lib.fields import Codec
from warploom.tb.lib.pins import Pin
from warploom.tb.lib.simulation import parameter, simulate
from warploom.tb.lib.streams import Sink, Source

__all__ = ["Dut", "parameter", "port", "receive", "reset", "send", "settle", "simulate", "tick"]


class _Bits(Pin):
    """A payload as cocotb takes and gives it."""

    def __init__(self, handle: Dut) -> None:
        super().__init__(handle, Codec(len(handle)))

    def read(self) -> LogicArray:
        value = self.handle.value
        return value if isinstance(value, LogicArray) else LogicArray([value])

    def write(self, value: object) -> None:
        self.handle.value = value


def port(dut: Dut, *path: str | int) -> Dut:
    """A member of nested interfaces: ``port(dut, "clients", 0, "request.valid")``."""
    return dut["__".join(map(str, path)).replace(".", "__")]


def _signals(dut: Dut, stream: str) -> tuple[Dut, Dut, Dut, Pin]:
    ready = dut._get(f"{stream}.ready".replace(".", "__"))
    return dut.clk, port(dut, stream, "valid"), ready, _Bits(port(dut, stream, "payload"))


async def send(dut: Dut, stream: str, payloads: Iterable[int], stall: float = 0.0) -> None:
    """Feed a stream, pausing before each payload with probability ``stall`` in every cycle."""
    await Source(*_signals(dut, stream), stall).send_all(payloads)


async def receive(
    dut: Dut, stream: str, count: int, stall: float = 0.0
) -> tuple[list[LogicArray], int]:
    """Take ``count`` payloads from a stream; also gives the number of cycles that this took."""
    began = int(get_sim_time("ps"))
    payloads = await Sink(*_signals(dut, stream), stall).receive_many(count)
    return payloads, -((began - int(get_sim_time("ps"))) // CYCLE_PS)
