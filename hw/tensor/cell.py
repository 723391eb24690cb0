"""One cell of the systolic array.

A cell keeps a few weights, multiplies them by the activations that come from its left, adds the
products to the sum that comes from above, and passes both on. It talks to its neighbours only,
which is why an array of thousands can run at full speed.

::

                  sum_in, load_in
                        v
    activations_in  > [cell] >  activations_out
                        v
                 sum_out, load_out

    stage 1: multiply  >  stage 2: align, add  >  stage 3: normalise
"""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch.config import PRODUCTS_PER_CELL
from warploom.arch.operations import MmaFormat
from warploom.hw.parts.replacing import replaceable
from warploom.hw.parts.wires import register
from warploom.hw.tensor.dot_product import (
    as_number,
    block_sum,
    ieee_sum,
    largest_exponent,
    multiply,
)
from warploom.hw.tensor.operand import Operands

#: Travels with the activations: which of the two sets of weights they meet, and their format.
#: ``unsigned`` is for INT8, and need not be the same for activations and weights.
Mode = data.StructLayout({"weight_set": 1, "format": MmaFormat, "unsigned": 1})


def weight_load(operands: Operands) -> data.StructLayout:
    """A weight on its way down a column. ``slot`` counts the weights that it has yet to pass.

    In a ``pair``, the slot is even and ``next_weight`` is for the one after it.
    """
    weights = dict.fromkeys(["weight", "next_weight"], operands.layout)
    return data.StructLayout(weights | {"slot": 5, "pair": 1, "weight_set": 1, "valid": 1})


class Cell(wiring.Component):
    """Holds two sets of weights, so that one can be loaded while the other is in use.

    Latency: 2 cycles for a sum, and 1 from every other input to its output. A weight can be used
    a cycle after it came, and a sum comes a cycle after its activations.
    Throughput: one block of products per cycle.
    """

    activations_in: list[data.View]  # Values of A, from the left.
    activations_out: list[data.View]  # The same, to the right.
    mode_in: data.View  # Their format, and the set of weights that they meet.
    mode_out: data.View  # The same, to the right.
    load_in: data.View  # A new weight, from above.
    load_out: data.View  # The same, downward, unless it is this cell's.
    sum_in: Signal  # The partial sum, from above.
    sum_out: Signal  # With this cell's products added, downward.

    def __init__(self, numerics: str, bf16: bool = False) -> None:
        self.numerics, self.products = numerics, PRODUCTS_PER_CELL[numerics]
        self.operands = Operands(bf16)
        super().__init__(
            {
                "activations_in": In(self.operands.layout).array(self.products),
                "activations_out": Out(self.operands.layout).array(self.products),
                "mode_in": In(Mode),
                "mode_out": Out(Mode),
                "load_in": In(weight_load(self.operands)),
                "load_out": Out(weight_load(self.operands)),
                "sum_in": In(32),
                "sum_out": Out(32),
            }
        )

    @replaceable
    def elaborate(self, platform: object) -> Module:
        m = Module()
        mode = self.mode_in
        layout, integer = self.operands.layout, self.mode_out.format == MmaFormat.INT8
        m.submodules.weights = weights = memory.Memory(
            shape=layout, depth=2 * self.products, init=[]
        )
        onward = self._take_weights(m, weights)

        products = []
        for n, activation in enumerate(self.activations_in):
            weight = weights.read_port(domain="comb")
            m.d.comb += weight.addr.eq(mode.weight_set | 2 * n)
            products.append(multiply(m, activation, layout(weight.data)))
            m.d.comb += self.activations_out[n].eq(register(m, "activation", activation))

        # All that needs no sum is done a cycle ahead of it.
        held, c = [product.held(m) for product in products], self.sum_in
        if self.numerics == "classic":
            x = as_number(m, products[0], self.operands).held(m, "s2_x", "sync")
            total = ieee_sum(m, held[0], x, c, integer)
        else:
            largest = register(m, "s2_largest", largest_exponent(m, products))
            total = block_sum(m, held, largest, c, integer, self.operands, self.numerics)
        m.d.comb += [
            self.sum_out.eq(register(m, "sum", total)),
            self.mode_out.eq(register(m, "mode", mode)),
            self.load_out.eq(register(m, "load", onward)),
        ]
        return m

    def _take_weights(self, m: Module, weights: memory.Memory) -> data.View:
        """Keeps the weights that are this cell's. Returns what goes on downward."""
        load, count, write = self.load_in, self.products, weights.write_port()
        onward = Signal(weight_load(self.operands))
        m.d.comb += [
            write.en.eq(load.valid & (load.slot < count)),
            write.addr.eq(Cat(load.weight_set, load.slot[: exact_log2(count)])),
            write.data.eq(load.weight),
            onward.eq(load),
            onward.slot.eq(load.slot - count),
            onward.valid.eq(load.valid & ~write.en),
        ]
        if count > 1:
            second = weights.write_port()
            m.d.comb += [second.en.eq(write.en & load.pair), second.addr.eq(write.addr | 2)]
            m.d.comb += second.data.eq(load.next_weight)
        else:
            with m.If(write.en & load.pair):  # The other half of the pair is the next cell's.
                m.d.comb += [onward.weight.eq(load.next_weight), onward.slot.eq(0)]
                m.d.comb += [onward.pair.eq(0), onward.valid.eq(1)]
        return onward
