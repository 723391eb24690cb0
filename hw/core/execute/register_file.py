"""The register file holds the registers of every resident thread.

It is the largest memory of a core, and the reason why switching warps costs nothing: no warp's
registers are ever saved or restored. It has the same number, usually 64, for each thread of each
warp slot, but a warp may be allotted any run of up to 256, and so leave room for fewer others.

A row holds one register of the threads of one beat. A RAM takes one write a cycle, so the rows are
spread over banks, and two results can be written at once unless they fall in the same bank.
"""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import WARP_SIZE
from warploom.hw.interfaces.pipeline import (
    READ_PORTS,
    Read,
    result,
    vector,
)
from warploom.hw.interfaces.warps import RegisterPlace, Start
from warploom.hw.parts.bits import select
from warploom.hw.parts.ports import flow


class RegisterFile(wiring.Component):
    """Three reads and two writes a cycle. x0 reads as zero.

    Latency: ``values`` follow ``read`` by 1 cycle, and include a write of the same cycle.
    Backpressure: ``slow`` waits while ``fast`` writes to its bank.
    """

    started: stream.Interface  # A warp starts, with the place of its first register.
    read: stream.Interface  # Three registers of one beat of a warp.
    values: list[data.View]  # Their contents.
    fast: stream.Interface  # A write that cannot wait.
    slow: stream.Interface  # A write that can.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, warps: int, registers: int, lanes: int, banks: int) -> None:
        self.warps, self.registers, self.lanes, self.banks = warps, registers, lanes, banks
        super().__init__(
            {
                "started": In(flow(Start)),
                "read": In(flow(Read)),
                "values": Out(vector(lanes)).array(READ_PORTS),
                "fast": In(flow(result(lanes))),
                "slow": In(stream.Signature(result(lanes))),
                "active": Out(1),
            }
        )

    def _first_registers(self, m: Module, *warps: Value) -> list[Value]:
        """Where the registers of each of these warps begin."""
        m.submodules.firsts = table = memory.Memory(shape=RegisterPlace, depth=self.warps, init=[])
        new, start = table.write_port(), self.started
        m.d.comb += [new.en.eq(start.valid), new.addr.eq(start.payload.warp)]
        m.d.comb += new.data.eq(start.payload.first_register)
        ports = [table.read_port(domain="comb") for _ in warps]
        m.d.comb += [port.addr.eq(warp) for port, warp in zip(ports, warps, strict=True)]
        return [port.data for port in ports]

    def _locate(self, access: data.View, first: Value, register: Value) -> tuple[Value, Value]:
        """Bank and row. The warp shifts the bank, as warps tend to write the same register."""
        bank_bits, beat_bits = exact_log2(self.banks), exact_log2(WARP_SIZE // self.lanes)
        row = Cat(access.beat[:beat_bits], (first + register)[bank_bits:])
        return (register + access.warp)[:bank_bits], row

    def elaborate(self, platform: object) -> Module:
        m = Module()
        read, fast, slow = self.read.payload, self.fast.payload, self.slow.payload
        rows = self.warps * self.registers * (WARP_SIZE // self.lanes) // self.banks
        banks = [
            memory.Memory(shape=vector(self.lanes), depth=rows, init=[]) for _ in range(self.banks)
        ]
        read_first, fast_first, slow_first = self._first_registers(
            m, read.warp, fast.warp, slow.warp
        )
        fast_bank, fast_row = self._locate(fast, fast_first, fast.register)
        slow_bank, slow_row = self._locate(slow, slow_first, slow.register)
        m.d.comb += self.slow.ready.eq(~self.fast.valid | (fast_bank != slow_bank))
        m.d.comb += self.active.eq(
            Cat(s.valid for s in [self.started, self.read, self.fast, self.slow]).any()
        )

        writes = [bank.write_port(granularity=1) for bank in banks]
        for number, (bank, port) in enumerate(zip(banks, writes, strict=True)):
            m.submodules[f"bank{number}"] = bank
            is_fast = self.fast.valid & (fast_bank == number)
            slow_mask = Mux(self.slow.valid & (slow_bank == number), slow.mask, 0)
            m.d.comb += [
                port.en.eq(Mux(is_fast, fast.mask, slow_mask)),
                port.addr.eq(Mux(is_fast, fast_row, slow_row)),
                port.data.eq(Mux(is_fast, fast.values, slow.values)),
            ]

        for n, value in enumerate(self.values):
            wanted_bank, row = self._locate(read, read_first, read.registers[n])
            wanted = self.read.valid & (read.registers[n] != 0)
            # A bypass hands on what is being written, which saves a cycle between two instructions.
            ports = [
                bank.read_port(transparent_for=[w]) for bank, w in zip(banks, writes, strict=True)
            ]
            for number, port in enumerate(ports):
                m.d.comb += [port.en.eq(wanted & (wanted_bank == number)), port.addr.eq(row)]
            was_read, from_bank = Signal(name=f"was_read{n}"), Signal(2, name=f"from_bank{n}")
            m.d.sync += [was_read.eq(wanted), from_bank.eq(wanted_bank)]
            m.d.comb += value.eq(Mux(was_read, select(from_bank, [p.data for p in ports]), 0))
        return m
