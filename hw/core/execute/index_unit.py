"""The index unit tells a thread who it is: ``threadIdx``, ``blockIdx`` and their kin.

No thread stores its index. Thread n of a block has x = n % X, y = n / X % Y and z = n / (X * Y),
all of the form n / p - n / q * r, and the launch packet brings the reciprocals of p and q.
"""

from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import MAX_BLOCK_THREADS, WARP_SIZE
from warploom.arch.isa import Csr
from warploom.arch.operations import IndexOp
from warploom.arch.registers import RECIPROCAL_SHIFT, reciprocal
from warploom.hw.interfaces.pipeline import Beat, Instruction, vector
from warploom.hw.interfaces.warps import Lookup, LookupPort
from warploom.hw.parts.choices import require_all
from warploom.hw.parts.wires import register

THREAD_BITS = exact_log2(MAX_BLOCK_THREADS)

#: A CSR is ``same + n / p - n / q * r`` for thread n, which is ``first`` in lane 0.
Formula = data.StructLayout(
    {
        "same": 32,
        "first": THREAD_BITS,
        "over_p": RECIPROCAL_SHIFT + 1,
        "over_q": RECIPROCAL_SHIFT + 1,
        "r": THREAD_BITS + 1,
    }
)


class IndexUnit(wiring.Component):
    """Reads a CSR for one beat. Latency: 4 cycles, like a lane."""

    instruction: data.View  # Its immediate names the CSR.
    beat: Signal  # Which of the warp's threads are on the lanes.
    lookup: LookupPort  # Finds the warp's block.
    core: Signal  # The value of the CSR `CORE`.
    clock: Signal  # The value of the CSR `CLOCK`.
    result: data.View  # The CSR's value for each lane.

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        inputs = {"instruction": In(Instruction), "beat": In(Beat), "core": In(8), "clock": In(32)}
        super().__init__(inputs | {"lookup": Out(Lookup), "result": Out(vector(lanes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        instruction, beat, clock = Signal(Instruction), Signal(Beat), Signal(32)
        m.d.sync += [instruction.eq(self.instruction), beat.eq(self.beat), clock.eq(self.clock)]
        m.d.comb += self.lookup.warp.eq(instruction.warp)

        block = self.lookup.context.block
        launch = block.launch
        same = {
            Csr.BLOCK_X: block.x,
            Csr.BLOCK_Y: block.y,
            Csr.BLOCK_Z: block.z,
            Csr.BLOCK_DIM_X: launch.block_x,
            Csr.BLOCK_DIM_Y: launch.block_y,
            Csr.BLOCK_DIM_Z: launch.block_z,
            Csr.GRID_DIM_X: launch.grid_x,
            Csr.GRID_DIM_Y: launch.grid_y,
            Csr.GRID_DIM_Z: launch.grid_z,
            Csr.WARP: self.lookup.index,
            Csr.ACTIVE_MASK: instruction.threads,
            Csr.ARGUMENTS: launch.arguments,
            Csr.SHARED_BYTES: launch.shared_bytes,
            Csr.ACCUMULATOR_BYTES: launch.accumulator_bytes,
            Csr.CORE: self.core,
            Csr.CLOCK: clock,
        }
        by_thread = {
            Csr.THREAD_X: (reciprocal(1), launch.over_x, launch.block_x),
            Csr.THREAD_Y: (launch.over_x, launch.over_xy, launch.block_y),
            Csr.THREAD_Z: (launch.over_xy, 0, 0),
            Csr.LANE: (reciprocal(1), reciprocal(WARP_SIZE), WARP_SIZE),
        }
        require_all([*IndexOp, *Csr], [IndexOp.READ_CSR, *same, *by_thread], self)
        chosen, formula = Signal(Formula), Signal(Formula)
        m.d.comb += chosen.first.eq(self.lookup.index * WARP_SIZE + beat * self.lanes)
        with m.Switch(instruction.immediate[:12]):
            for csr, value in same.items():
                with m.Case(csr):
                    m.d.comb += chosen.same.eq(value)
            for csr, (over_p, over_q, r) in by_thread.items():
                with m.Case(csr):
                    m.d.comb += [chosen.over_p.eq(over_p), chosen.over_q.eq(over_q), chosen.r.eq(r)]
        m.d.sync += formula.eq(chosen)

        lane_bits = exact_log2(self.lanes)
        common, r = register(m, "s3_same", formula.same), register(m, "s3_r", formula.r)
        for lane in range(self.lanes):
            thread = Cat(Const(lane, lane_bits), formula.first[lane_bits:])
            by_p = register(m, "s3_by_p", _divide(thread, formula.over_p))
            by_q = register(m, "s3_by_q", _divide(thread, formula.over_q))
            m.d.sync += self.result[lane].eq(common | (by_p - by_q * r)[:THREAD_BITS])
        return m


def _divide(thread: Value, over: Value) -> Value:
    return (thread * over)[RECIPROCAL_SHIFT:][:THREAD_BITS]
