"""Checks tensor and copy commands, and hands them to their engines.

The engines work in the background and know nothing of blocks or faults. So every tile is checked
here, once and as a whole, and its address is made physical.
"""

from dataclasses import dataclass

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch import address_map as at
from warploom.arch.commands import COPY, COPY_LIMIT, MMA
from warploom.arch.operations import ELEMENT_BYTES, MemoryOp, MmaFormat, array_formats
from warploom.arch.registers import Fault
from warploom.hw.core.load_store.address_decoder import MemoryMap, in_window
from warploom.hw.interfaces.commands import CopyCommand, MmaCommand
from warploom.hw.interfaces.pipeline import MAX_SOURCES, FaultReport, memory_operands
from warploom.hw.parts.passes import Passes
from warploom.hw.parts.records import layout_of
from warploom.hw.parts.wires import register


@dataclass
class Tile:
    """Rows of bytes, and the window that they must lie in."""

    address: Value
    pitch: Value
    rows: Value
    row_bytes: Value
    window_start: Value | int
    window_bytes: Value

    def outside(self, m: Module) -> Value:
        """Known after a cycle, which the multiplication takes."""
        first_end = register(
            m, "first_end", (self.address - self.window_start)[:32] + self.row_bytes
        )
        last_row = register(m, "last_row", (self.rows - 1)[: len(self.rows)] * self.pitch)
        return first_end + last_row > register(m, "limit", self.window_bytes)

    @property
    def misaligned(self) -> Value:
        return (self.address[:2] | self.pitch[:2]).any()


class CommandUnit(wiring.Component):
    """Sends one command for each active lane. A beat stays in ``beats`` until its last has gone.

    Throughput: 1 command in 3 cycles.
    """

    beats: stream.Interface  # Command instructions; each lane's operands are one command.
    memory_end: Signal  # The first address beyond global memory.
    mma: stream.Interface  # To the matrix engine.
    copy_in: stream.Interface  # To the load engine.
    copy_out: stream.Interface  # To the store engine.
    fault: data.View  # A command is refused in this cycle.

    def __init__(self, lanes: int, sizes: MemoryMap, bf16: bool = False) -> None:
        self.lanes, self.sizes = lanes, sizes
        self.formats = array_formats(bf16)
        super().__init__(
            {
                "beats": In(stream.Signature(memory_operands(lanes))),
                "memory_end": In(32),
                "mma": Out(stream.Signature(MmaCommand)),
                "copy_in": Out(stream.Signature(CopyCommand)),
                "copy_out": Out(stream.Signature(CopyCommand)),
                "fault": Out(FaultReport),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.lanes = lanes = Passes(self.lanes, 1)
        beat, instruction = self.beats.payload, self.beats.payload.instruction
        # One lane's registers are latched, and read as the record of a command.
        valid, words, empty = Signal(), Signal(32 * MAX_SOURCES), Signal()
        self._refusal = Signal(Fault)
        with m.If(self.beats.valid & ~valid):
            m.d.sync += valid.eq(1)
            m.d.sync += words.eq(Cat(beat.values[n][lanes.index] for n in range(MAX_SOURCES)))

        with m.If(valid & (instruction.op == MemoryOp.MMA)):
            self._multiply(m, layout_of(MMA)(words), empty)
        with m.Elif(valid):
            self._copy(m, layout_of(COPY)(words), empty)

        checked, refused = Signal(), self._refusal != Fault.NONE
        m.d.sync += checked.eq(valid)
        with m.If(checked):
            m.d.comb += self.fault.kind.eq(self._refusal)

        # A command that is empty or refused goes to no engine.
        dropped = checked & (empty | refused)
        engines = {MemoryOp.MMA: self.mma, MemoryOp.COPY_IN: self.copy_in}
        engines[MemoryOp.COPY_OUT] = self.copy_out
        for op, engine in engines.items():
            m.d.comb += engine.valid.eq(checked & ~dropped & (instruction.op == op))
            m.d.comb += engine.payload.warp.eq(instruction.warp)
        accepted = Cat(engine.valid & engine.ready for engine in engines.values()).any()
        with m.If(accepted | dropped):
            m.d.sync += [valid.eq(0), checked.eq(0)]
            m.d.comb += [lanes.step.eq(1), self.beats.ready.eq(lanes.last)]
        m.d.comb += [
            lanes.mask.eq(beat.mask),
            self.fault.pc.eq(instruction.pc),
            self.fault.warp.eq(instruction.warp),
            self.fault.lane.eq(beat.beat * self.lanes + lanes.index),
        ]
        return m

    def _window(self, accumulators: Value | bool) -> tuple[Value, Value]:
        windows = self.beats.payload.windows
        start = Mux(accumulators, at.ACCUMULATOR_BASE, at.SHARED_BASE)
        return start, Mux(accumulators, windows.accumulator_bytes, windows.shared_bytes)

    def _word(self, address: Value, accumulators: Value | bool) -> Value:
        windows = self.beats.payload.windows
        shared = windows.shared_base * self.sizes.shared_granule
        accumulator = windows.accumulator_base * self.sizes.accumulator_granule
        return (address[: at.WINDOW_SHIFT] + Mux(accumulators, accumulator, shared))[2:]

    def _refuse(self, m: Module, empty: Value, checks: list[tuple[Value, Fault, Value]]) -> None:
        for fails, kind, address in reversed(checks):  # So that the first one wins.
            with m.If(fails & ~empty):
                m.d.comb += [self._refusal.eq(kind), self.fault.address.eq(address)]

    def _multiply(self, m: Module, given: data.View, empty: Signal) -> None:
        def operand(name: str, rows: Value, columns: Value) -> Tile:
            flipped = given[f"transpose_{name}"]
            rows, columns = Mux(flipped, columns, rows), Mux(flipped, rows, columns)
            row_bytes = Signal(len(columns) + 2, name=f"{name}_row_bytes")
            for format in self.formats:
                with m.If(given.format == format.value):
                    m.d.comb += row_bytes.eq(ELEMENT_BYTES[format] * columns)
            return Tile(given[name], given[f"{name}_pitch"], rows, row_bytes, *self._window(False))

        tiles = {"a": operand("a", given.m, given.k), "b": operand("b", given.k, given.n)}
        tiles["d"] = Tile(given.d, given.d_pitch, given.m, 4 * given.n, *self._window(True))
        unsigned_float = (given.unsigned_a | given.unsigned_b) & (given.format != MmaFormat.INT8)
        illegal = ~given.format.matches(*self.formats) | unsigned_float
        checks = [(illegal, Fault.ILLEGAL_INSTRUCTION, Value.cast(0))]
        checks += [(tile.misaligned, Fault.MISALIGNED, tile.address) for tile in tiles.values()]
        checks += [(tile.outside(m), Fault.OUTSIDE_MEMORY, tile.address) for tile in tiles.values()]
        m.d.comb += empty.eq((given.m == 0) | (given.n == 0) | (given.k == 0))
        self._refuse(m, empty, checks)

        command = self.mma.payload
        for name, tile in tiles.items():
            m.d.comb += command[name].eq(self._word(tile.address, name == "d"))
            m.d.comb += command[f"{name}_pitch"].eq(tile.pitch[2:])
        copied = ["m", "n", "k", "format", "accumulate", "transpose_a", "transpose_b"]
        copied += ["unsigned_a", "unsigned_b"]
        m.d.comb += [command[name].eq(given[name]) for name in copied]

    def _copy(self, m: Module, given: data.View, empty: Signal) -> None:
        accumulators = in_window(given.local, at.ACCUMULATOR_BASE)
        shape, start = (given.rows[:16], given.row_bytes[:16]), self.sizes.global_start
        local = Tile(given.local, given.local_pitch[:16], *shape, *self._window(accumulators))
        remote = Tile(given.remote, given.remote_pitch, *shape, start, self.memory_end - start)
        too_large = (given.local_pitch | given.rows | given.row_bytes) >= COPY_LIMIT
        partial_word = accumulators & given.row_bytes[:2].any()
        m.d.comb += empty.eq((given.rows == 0) | (given.row_bytes == 0))
        checks = [
            (local.misaligned | partial_word, Fault.MISALIGNED, given.local),
            (local.outside(m) | too_large, Fault.OUTSIDE_MEMORY, given.local),
            (remote.outside(m), Fault.OUTSIDE_MEMORY, given.remote),
        ]
        self._refuse(m, empty, checks)

        for command in (self.copy_in.payload, self.copy_out.payload):
            copied = ["remote_pitch", "rows", "row_bytes", "streaming"]
            m.d.comb += [command[name].eq(given[name]) for name in copied]
            m.d.comb += [
                command.remote.eq(given.remote - at.GLOBAL_BASE),
                command.local.eq(self._word(given.local, accumulators)),
                command.local_pitch.eq(given.local_pitch[2:]),
                command.accumulators.eq(accumulators),
            ]
