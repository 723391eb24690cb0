"""The register file holds 64 registers for every resident thread.

It is the largest memory of a core, and the reason why switching warps costs nothing: no warp's
registers are ever saved or restored.

A row holds one register of the threads of one beat. A RAM takes one write a cycle, so the rows are
spread over banks, and two results can be written at once unless they fall in the same bank.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import REGISTERS
from warploom.hw.interfaces.pipeline import (
    READ_PORTS,
    Read,
    result,
    vector,
)
from warploom.hw.parts.bits import select
from warploom.hw.parts.ports import flow


class RegisterFile(wiring.Component):
    """Three reads and two writes a cycle. x0 reads as zero.

    Latency: ``values`` follow ``read`` by 1 cycle, and miss a write of the same cycle.
    Backpressure: ``slow`` waits while ``fast`` writes to its bank.
    """

    read: stream.Interface  # Three registers of one beat of a warp.
    values: list[data.View]  # Their contents.
    fast: stream.Interface  # A write that cannot wait.
    slow: stream.Interface  # A write that can.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, lanes: int, banks: int) -> None:
        self.warps, self.lanes, self.banks = warps, lanes, banks
        super().__init__(
            {
                "read": In(flow(Read)),
                "values": Out(vector(lanes)).array(READ_PORTS),
                "fast": In(flow(result(lanes))),
                "slow": In(stream.Signature(result(lanes))),
                "active": Out(1),
            }
        )

    def _locate(self, warp: Value, register: Value, beat: Value) -> tuple[Value, Value]:
        """Bank and row. The warp shifts the bank, as warps tend to write the same register."""
        bank_bits, beat_bits = exact_log2(self.banks), exact_log2(WARP_SIZE // self.lanes)
        row = Cat(beat[:beat_bits], register[bank_bits:], warp[: exact_log2(self.warps)])
        return (register + warp)[:bank_bits], row

    def elaborate(self, platform: object) -> Module:
        m = Module()
        read, fast, slow = self.read.payload, self.fast.payload, self.slow.payload
        rows = self.warps * REGISTERS * (WARP_SIZE // self.lanes) // self.banks
        banks = [
            memory.Memory(shape=vector(self.lanes), depth=rows, init=[]) for _ in range(self.banks)
        ]
        fast_bank, fast_row = self._locate(fast.warp, fast.register, fast.beat)
        slow_bank, slow_row = self._locate(slow.warp, slow.register, slow.beat)
        m.d.comb += self.slow.ready.eq(~self.fast.valid | (fast_bank != slow_bank))
        m.d.comb += self.active.eq(self.read.valid | self.fast.valid | self.slow.valid)

        for number, bank in enumerate(banks):
            m.submodules[f"bank{number}"] = bank
            port = bank.write_port(granularity=1)
            is_fast = self.fast.valid & (fast_bank == number)
            slow_mask = Mux(self.slow.valid & (slow_bank == number), slow.mask, 0)
            m.d.comb += [
                port.en.eq(Mux(is_fast, fast.mask, slow_mask)),
                port.addr.eq(Mux(is_fast, fast_row, slow_row)),
                port.data.eq(Mux(is_fast, fast.values, slow.values)),
            ]

        for n, value in enumerate(self.values):
            wanted_bank, row = self._locate(read.warp, read.registers[n], read.beat)
            wanted = self.read.valid & (read.registers[n] != 0)
            ports = [bank.read_port() for bank in banks]
            for number, port in enumerate(ports):
                m.d.comb += [port.en.eq(wanted & (wanted_bank == number)), port.addr.eq(row)]
            was_read, from_bank = Signal(name=f"was_read{n}"), Signal(2, name=f"from_bank{n}")
            m.d.sync += [was_read.eq(wanted), from_bank.eq(wanted_bank)]
            m.d.comb += value.eq(Mux(was_read, select(from_bank, [p.data for p in ports]), 0))
        return m
