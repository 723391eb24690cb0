"""The systolic array: a grid of cells that multiplies a row vector by a matrix in every cycle.

A tile of B stays in the cells as *weights*. Rows of A, the *activations*, flow through from left to
right, and sums flow down, so each value is fetched once and used by a whole row of cells. A row
crosses the grid as a diagonal wave. Triangles of registers tilt it on the way in and straighten it
on the way out, so from outside the array is a plain pipeline.

::

                      c0    c1    c2      weights enter here too
                      |     #     ##      # is a cycle of delay
    a0..a7   ----- > [ ] > [ ] > [ ]
    a8..a15  -##-- > [ ] > [ ] > [ ]      a sum takes two cycles through a cell
                      ##    #     |
                      d0    d1    d2
"""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import PRODUCTS_PER_CELL, SUM_CYCLES, array_latency
from warploom.hw.parts.replacing import replaceable
from warploom.hw.parts.sharing import shared
from warploom.hw.parts.wires import register
from warploom.hw.tensor.cell import Cell, Mode, weight_load
from warploom.hw.tensor.operand import Operands

#: Says that ``weights`` holds row ``slot`` of a tile of B. In a ``pair``, that is an even row and
#: ``next_weights`` holds the one after it.
WeightRow = data.StructLayout({"slot": 5, "mode": Mode, "valid": 1, "pair": 1})

# What the first of a TF32's two slots multiplies. The product is -0, which changes no sum.
_PLUS_ZERO, _MINUS_ZERO = Const(0, 32), Const(1 << 31, 32)


def array_members(depth: int, columns: int) -> dict[str, wiring.Member]:
    """The ports of an array of that size."""
    return {
        "activations": In(16).array(depth),
        "mode": In(Mode),
        "sums": In(32).array(columns),
        "weights": In(16).array(columns),
        "next_weights": In(16).array(columns),
        "weight_row": In(WeightRow),
        "results": Out(32).array(columns),
    }


class SystolicArray(wiring.Component):
    """``results = sums + activations @ weights``, with ``depth`` by ``columns`` multipliers.

    A row of activations meets the weights that were loaded in earlier cycles. Its ``sums`` follow
    one cycle behind it, which leaves the time to read them from memory.

    A TF32 takes two slots of the ``depth``. A row of A has each one's low half and then its high
    half. A row of B is loaded as an even slot of low halves, and next the odd slot of high halves.

    Latency: ``latency`` cycles from ``activations`` to ``results``.
    Throughput: a row of activations, and one or two rows of weights, per cycle.
    Backpressure: none; stop its clock to stall it.
    """

    activations: list[Signal]  # A row of A.
    mode: data.View  # Its format, and the set of weights that it meets.
    sums: list[Signal]  # The row of D that its products are added to.
    weights: list[Signal]  # A row of B, to be loaded.
    next_weights: list[Signal]  # The row after it, if both are loaded at once.
    weight_row: data.View  # Which row of which set that is.
    results: list[Signal]  # The new row of D.

    def __init__(self, depth: int, columns: int, numerics: str, bf16: bool = False) -> None:
        self.operands = Operands(bf16)
        self.numerics, self.rows = numerics, depth // PRODUCTS_PER_CELL[numerics]
        self.latency = array_latency(depth, columns, numerics)
        super().__init__(array_members(depth, columns))

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        lefts, columns = self._left_edge(m), len(self.sums)
        for column, load in enumerate(self._top_edge(m)):
            total = register(m, f"sum_{column}", self.sums[column], 1 + column)
            for row, (activations, mode) in enumerate(lefts):
                if row > 0:  # The weights keep pace with the sums.
                    load = register(m, f"load_{row}_{column}", load, SUM_CYCLES - 1)
                cell = shared(Cell, self.numerics, self.operands.bf16)
                m.submodules[f"cell_{row}_{column}"] = cell
                m.d.comb += [x.eq(y) for x, y in zip(cell.activations_in, activations, strict=True)]
                m.d.comb += [cell.mode_in.eq(mode), cell.sum_in.eq(total), cell.load_in.eq(load)]
                lefts[row] = cell.activations_out, cell.mode_out
                total, load = cell.sum_out, cell.load_out
            straight = register(m, f"result_{column}", total, columns - 1 - column)
            m.d.comb += self.results[column].eq(straight)
        return m

    def _left_edge(self, m: Module) -> list[tuple[list[data.View], data.View]]:
        """What enters each row of cells."""
        mode, block = Mode(register(m, "edge_mode", self.mode)), PRODUCTS_PER_CELL[self.numerics]
        slots = [register(m, f"edge_a_{k}", bits) for k, bits in enumerate(self.activations)]
        operands = []
        for k, edge in enumerate(slots):
            pair = Cat(slots[k - 1], edge) if k % 2 else _PLUS_ZERO
            operand = self.operands.decode(m, f"decoded_a_{k}", mode, edge, pair)
            delayed = register(m, f"a_{k}", operand, SUM_CYCLES * (k // block))
            operands.append(self.operands.layout(delayed))
        modes = [Mode(register(m, f"mode_{n}", mode, SUM_CYCLES * n)) for n in range(self.rows)]
        return [(operands[row * block :][:block], modes[row]) for row in range(self.rows)]

    def _top_edge(self, m: Module) -> list[data.View]:
        """The weights that enter each column, in step with the activations."""
        row, loads = WeightRow(register(m, "edge_row", self.weight_row)), []
        layout = weight_load(self.operands)
        for n, bits in enumerate(self.weights):
            edge = register(m, f"edge_b_{n}", bits)
            low_half = Signal(16, name=f"low_half_{n}", reset_less=True)
            if self.operands.bf16:
                with m.If(row.valid):
                    m.d.sync += low_half.eq(edge)
            pair = Mux(row.slot[0], Cat(low_half, edge), _MINUS_ZERO)
            weight = self.operands.decode(m, f"decoded_b_{n}", row.mode, edge, pair)
            after = register(m, f"edge_next_b_{n}", self.next_weights[n])
            second = self.operands.decode(m, f"next_b_{n}", row.mode, after, Cat(edge, after))
            load = Signal(layout, name=f"edge_load_{n}")
            m.d.comb += [
                load.weight.eq(weight),
                load.next_weight.eq(second),
                load.pair.eq(row.pair),
                load.slot.eq(row.slot),
                load.weight_set.eq(row.mode.weight_set),
                load.valid.eq(row.valid),
            ]
            loads.append(layout(register(m, f"load_{n}", load, n)))
        return loads
