"""The wires between the dispatcher and a core."""

from typing import Protocol

from amaranth.hdl import Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.registers import THROTTLE_BITS
from warploom.hw.interfaces.blocks import MAX_QUEUES, Block
from warploom.hw.interfaces.pipeline import FaultReport
from warploom.hw.parts.ports import Port

#: As the dispatcher sees them.
CoreControl = wiring.Signature(
    {
        "index": Out(8),
        "block": Out(Block),
        "fits": In(1),
        "place": Out(1),
        "queues": In(MAX_QUEUES),
        "launching": Out(1),
        "invalidate": Out(1),
        "memory_end": Out(32),
        "clock": Out(32),
        "throttle": Out(THROTTLE_BITS),
        "halt": Out(1),
        "fault": In(FaultReport),
        "idle": In(1),
    }
)


class CoreControlPort(Port, Protocol):
    """Blocks and settings go to the core, and its status comes back."""

    index: Signal  # The number of the core.
    block: data.View  # The block that is on offer to all cores.
    fits: Signal  # This core has room for it.
    place: Signal  # This core takes it.
    queues: Signal  # The command queues with a block here, or stores short of the ordering point.
    launching: Signal  # A launch begins, so the L1 may be stale.
    invalidate: Signal  # The host has written memory, so the instruction cache may be stale.
    memory_end: Signal  # The first address beyond global memory.
    clock: Signal  # The cycle count that a kernel reads.
    throttle: Signal  # The rate of work that the host allows; 0 is any.
    halt: Signal  # Some core or queue has faulted.
    fault: data.View  # The first fault of this core.
    idle: Signal  # Nothing is on its way to or from memory.
