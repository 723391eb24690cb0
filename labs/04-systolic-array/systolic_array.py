"""Lab 4: the systolic array. README.md in this folder says what it must do."""

from amaranth.hdl import Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.sharing import shared
from warploom.hw.parts.wires import register
from warploom.hw.tensor.cell import Cell, Mode, weight_load
from warploom.hw.tensor.operand import Operands
from warploom.hw.tensor.systolic_array import WeightRow

#: What a cell's load_in takes: valid, slot, pair, weight_set, weight and next_weight.
Load = weight_load(Operands(bf16=False))


def new_cell() -> Cell:
    """The GPU's own solution of lab 3. Add each one to ``m.submodules``."""
    return shared(Cell, "classic")


def operand(m: Module, mode: data.View, bits: Value) -> data.View:
    """Takes 16 ``bits`` in the format of ``mode`` apart for a cell, within the cycle."""
    return Operands(bf16=False).decode(m, "operand", mode, bits, Const(0, 32))


class SystolicArray(wiring.Component):
    """``results = sums + activations @ weights``, on a grid of ``rows`` by ``columns`` cells."""

    def __init__(self, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        super().__init__(
            {
                "activations": In(16).array(rows),  # A row of A: a value for each row of cells.
                "mode": In(Mode),  # Its format, and the set of weights that it meets.
                "sums": In(32).array(columns),  # What its products are added to, a cycle later.
                "weights": In(16).array(columns),  # A row of B, to be loaded.
                "next_weights": In(16).array(columns),  # The row after it, in a pair.
                "weight_row": In(WeightRow),  # valid, slot, pair, and the mode of those weights.
                "results": Out(32).array(columns),  # The finished sums.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 35 lines.
        return m
