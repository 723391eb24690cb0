"""The engine that runs warp-level products, PTX's ``mma.sync``: from registers to registers.

To the scheduler it is one more unit with a queue, and to the scoreboard its result is four pending
registers. So a warp runs on until it reads that result, and many products are in flight at once.

::

    registers > fragment buffer > sequencer <> the array
                                      v
    registers <---------------- result buffer
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.hw.interfaces.pipeline import ProductsPort, products_port
from warploom.hw.tensor.fragment_buffer import FragmentBuffer
from warploom.hw.tensor.fragment_sequencer import FragmentSequencer
from warploom.hw.tensor.result_buffer import ResultBuffer
from warploom.hw.tensor.shared_array import ArrayPort, array_port


class WarpEngine(wiring.Component):
    """Runs products in the order of their issue, on an array with that ``latency``.

    Latency: on an array of 16 x 16, ``latency`` + 18 cycles from the last read to the first result.
    Throughput: there, a product in 8 cycles.
    """

    products: ProductsPort  # Products come from the execute stage, and their results go back.
    array: ArrayPort  # The systolic array.
    owns_array: Signal  # The array listens to this engine.
    needs_array: Signal  # A product has issued, and has not left the array.
    column_starts: Signal  # A column of B enters the array.
    pause: Signal  # The throttle lets none enter.
    active: Signal  # It needs its clock in this cycle.

    def __init__(self, lanes: int, depth: int, columns: int, latency: int) -> None:
        self.lanes, self.depth, self.columns, self.latency = lanes, depth, columns, latency
        super().__init__(
            {
                "products": In(products_port(lanes)),
                "array": Out(array_port(depth, columns)),
                "owns_array": In(1),
                "needs_array": Out(1),
                "column_starts": Out(1),
                "pause": In(1),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, products = Module(), self.products
        sequencer = FragmentSequencer(self.depth, self.columns, self.latency)
        m.submodules.fragments = fragments = FragmentBuffer(self.lanes)
        m.submodules.sequencer = sequencer
        m.submodules.results = results = ResultBuffer(self.lanes, self.columns)

        connect(m, flipped(products.book), fragments.book)
        connect(m, flipped(products.beats), fragments.beats)
        connect(m, fragments.stationary, sequencer.stationary)
        connect(m, fragments.streamed, sequencer.streamed)
        connect(m, sequencer.array, flipped(self.array))
        connect(m, sequencer.finished, results.finished)
        connect(m, results.results, flipped(products.results))
        m.d.comb += [
            products.has_room.eq(fragments.has_room),
            sequencer.owns_array.eq(self.owns_array),
            sequencer.pause.eq(self.pause),
            self.column_starts.eq(sequencer.column_starts),
            self.needs_array.eq(fragments.busy | sequencer.busy),
            self.active.eq(products.book.valid | self.needs_array | results.busy),
        ]
        return m
