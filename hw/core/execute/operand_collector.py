"""The operand collector reads an issued instruction's registers, one beat at a time.

With fewer lanes than a warp has threads, an instruction takes several beats; those without an
active thread are skipped. One with more than three sources takes two reads in each beat. A
matrix product takes four, and passes each on as it comes: one register of each of its fragments.
"""

from amaranth.hdl import Assert, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import MATRIX_LOADS
from warploom.arch.operations import Unit
from warploom.hw.interfaces.pipeline import (
    FRAGMENT_READS,
    MATRIX_ROWS,
    MAX_RESULTS,
    MAX_SOURCES,
    READ_PORTS,
    Beat,
    Buffered,
    Read,
    operands,
    register_after,
    vector,
)
from warploom.hw.parts.invariants import implies
from warploom.hw.parts.passes import Passes
from warploom.hw.parts.ports import flow


def _threads_with_operands(instruction: data.View) -> Value:
    """All that run it, but for an ``ldmatrix`` only those that name a row."""
    names_rows = instruction.op.matches(*(op.value for op in MATRIX_LOADS))
    namers = Cat((instruction.results > n).replicate(MATRIX_ROWS) for n in range(MAX_RESULTS))
    return Mux((instruction.unit == Unit.MEMORY) & names_rows, namers, instruction.threads)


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
        within = Signal(range(FRAGMENT_READS))  # Which register of each fragment is read.
        is_product = current.instruction.unit == Unit.MATRIX
        with m.If(reading & is_product):
            m.d.sync += within.eq(within + 1)
        delivers = reading & ~reads_upper
        m.d.comb += [
            passes.mask.eq(_threads_with_operands(current.instruction)),
            passes.step.eq(delivers & (~is_product | (within == FRAGMENT_READS - 1))),
            read.warp.eq(current.instruction.warp),
            read.beat.eq(passes.index),
            self.issued.ready.eq(~reading | passes.step & passes.last),
            self.active.eq(self.issued.valid | reading | self.beats.valid),
        ]
        with m.If(self.issued.ready):
            m.d.sync += [reading.eq(self.issued.valid), current.eq(self.issued.payload)]

        instruction, mask, index = Signal.like(beat.instruction), Signal(self.lanes), Signal(Beat)
        last = Signal()
        m.d.sync += [upper_arrives.eq(reading & reads_upper), self.beats.valid.eq(delivers)]
        m.d.sync += [instruction.eq(current.instruction), mask.eq(passes.part)]
        m.d.sync += [index.eq(passes.index), last.eq(passes.step & passes.last)]
        m.d.comb += [beat.instruction.eq(instruction), beat.mask.eq(mask)]
        m.d.comb += [beat.beat.eq(index), beat.last.eq(last)]

        for n, value in enumerate(self.values):
            lower = register_after(current.sources[n], within, current.instruction.long)
            upper = current.sources[READ_PORTS + n]
            held = Signal(vector(self.lanes), name=f"held{n}")
            m.d.comb += read.registers[n].eq(Mux(reads_upper, upper, lower))
            m.d.comb += [beat.values[n].eq(value), beat.values[READ_PORTS + n].eq(held)]
            with m.If(upper_arrives):
                m.d.sync += held.eq(value)
        m.d.sync += Assert(
            implies(reading, current.instruction.threads), "an instruction has no thread"
        )
        return m
