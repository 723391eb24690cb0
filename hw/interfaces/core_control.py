"""The wires between the dispatcher and a core."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.registers import PLACE, THROTTLE_BITS
from warploom.hw.interfaces.blocks import MAX_QUEUES, Block
from warploom.hw.interfaces.pipeline import FaultReport
from warploom.hw.observe.monitor import WarpReport
from warploom.hw.parts.records import layout_of

#: As the dispatcher sees them.
CoreControl = wiring.Signature(
    {
        "index": Out(8),
        "block": Out(Block),
        "fits": In(1),  # The core has room for the block.
        "place": Out(1),  # It takes it.
        "queues": In(MAX_QUEUES),  # Those with a block here, or stores short of the ordering point.
        "launching": Out(1),  # The L1 may be stale.
        "invalidate": Out(1),  # The code may be.
        "memory_end": Out(32),
        "clock": Out(32),
        "throttle": Out(THROTTLE_BITS),
        "halt": Out(1),
        "fault": In(FaultReport),  # The core's first.
        "idle": In(1),  # Nothing is on its way to or from memory.
        "selected": Out(layout_of(PLACE)),
        "report": In(WarpReport),
    }
)
