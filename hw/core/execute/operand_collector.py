"""The operand collector reads an issued instruction's registers, one beat at a time.

With fewer lanes than a warp has threads, an instruction takes several beats; those without an
active thread are skipped. One with more than three sources takes two reads in each beat.
"""

from amaranth.hdl import Assert, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.hw.interfaces.pipeline import (
    MAX_SOURCES,
    READ_PORTS,
    Beat,
    Buffered,
    Read,
    operands,
    vector,
)
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.passes import Passes
from warploom.hw.parts.ports import flow


class OperandCollector(wiring.Component):
    """Turns instructions into beats with their operands.

    Latency: 2 cycles from ``issued`` to the first beat, or 3 with two reads.
    Throughput: 1 read per cycle. ``issued.ready`` comes from registers alone.
    """

    issued: stream.Interface  # An instruction, with the numbers of its source registers.
    read: stream.Interface  # Asks the register file for three of them.
    values: list[data.View]  # Its answer, a cycle later.
    beats: stream.Interface  # The instruction with its operands, a beat at a time.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(
            {
                "issued": In(stream.Signature(Buffered)),
                "read": Out(flow(Read)),
                "values": In(vector(lanes)).array(READ_PORTS),
                "beats": Out(flow(operands(lanes, MAX_SOURCES))),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.passes = passes = Passes(WARP_SIZE, self.lanes)
        reading, current = self.read.valid, Signal(Buffered)
        read, beat = self.read.payload, self.beats.payload

        # The last three sources are read first and held, so the first three never need a mux.
        upper_arrives = Signal()
        reads_upper = current.two_reads & ~upper_arrives
        m.d.comb += [
            passes.mask.eq(current.instruction.threads),
            passes.step.eq(reading & ~reads_upper),
            read.warp.eq(current.instruction.warp),
            read.beat.eq(passes.index),
            self.issued.ready.eq(~reading | passes.step & passes.last),
            self.active.eq(self.issued.valid | reading | self.beats.valid),
        ]
        with m.If(self.issued.ready):
            m.d.sync += [reading.eq(self.issued.valid), current.eq(self.issued.payload)]

        instruction, mask, index = Signal.like(beat.instruction), Signal(self.lanes), Signal(Beat)
        last = Signal()
        m.d.sync += [upper_arrives.eq(reading & reads_upper), self.beats.valid.eq(passes.step)]
        m.d.sync += [instruction.eq(current.instruction), mask.eq(passes.part)]
        m.d.sync += [index.eq(passes.index), last.eq(passes.last)]
        m.d.comb += [beat.instruction.eq(instruction), beat.mask.eq(mask)]
        m.d.comb += [beat.beat.eq(index), beat.last.eq(last)]

        for n, value in enumerate(self.values):
            lower, upper = current.sources[n], current.sources[READ_PORTS + n]
            held = Signal(vector(self.lanes), name=f"held{n}")
            m.d.comb += read.registers[n].eq(Mux(reads_upper, upper, lower))
            m.d.comb += [beat.values[n].eq(value), beat.values[READ_PORTS + n].eq(held)]
            with m.If(upper_arrives):
                m.d.sync += held.eq(value)
        m.d.sync += Assert(
            implies(reading, current.instruction.threads), "an instruction has no thread"
        )
        return m
