"""Lab 3: a multiply-accumulate cell. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.arith.floats import SINGLE, Number, add_singles, unpack_format
from warploom.hw.arith.rounding import round_to_float
from warploom.hw.parts.wires import register
from warploom.hw.tensor.cell import Mode, weight_load
from warploom.hw.tensor.operand import Operands

#: The fields of an operand: significand (11 bits), exponent (7), negative (1) and special (1).
Operand = Operands(bf16=False).layout
#: The fields of a load: valid, slot (5 bits), pair, weight_set, and the operands weight and
#: next_weight. Those of a Mode: weight_set, format (an MmaFormat) and unsigned.
Load = weight_load(Operands(bf16=False))


class Cell(wiring.Component):
    """Keeps two weights, and adds the product of one of them and an activation to a sum."""

    def __init__(self) -> None:
        super().__init__(
            {
                "activations_in": In(Operand).array(1),  # From the left; a list of one operand.
                "mode_in": In(Mode),  # Its format, and which of the two weights it meets.
                "load_in": In(Load),  # A new weight, from above.
                "sum_in": In(32),  # From above, one cycle after its activation.
                "activations_out": Out(Operand).array(1),  # To the right, one cycle later.
                "mode_out": Out(Mode),  # To the right, one cycle later.
                "load_out": Out(Load),  # A weight for a cell further down, one cycle later.
                "sum_out": Out(32),  # Downward, two cycles after sum_in.
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 40 lines.
        return m
