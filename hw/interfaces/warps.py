"""What the rest of a core knows about its warps."""

from typing import Protocol

from amaranth.hdl import Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import GRANULES, MAX_BLOCK_THREADS, MOST_WARP_REGISTERS, WARP_SIZE
from warploom.arch.isa import REGISTERS
from warploom.hw.interfaces.blocks import Block
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.ports import Port

WarpIndex = range(MAX_BLOCK_THREADS // WARP_SIZE)
RegisterCount = range(REGISTERS + 1)
RegisterPlace = range(MOST_WARP_REGISTERS)  # In the register file of the largest core.

#: A warp slot receives warp ``index`` of a block, and its share of the register file.
Start = data.StructLayout(
    {
        "pc": 32,
        "threads": WARP_SIZE,
        "warp": WARP_BITS,
        "index": WarpIndex,
        "registers": RegisterCount,
        "first_register": RegisterPlace,
    }
)

#: A resident block, and the first granule of each of its memories.
Context = data.StructLayout(
    {"block": Block, "shared_base": range(GRANULES), "accumulator_base": range(GRANULES)}
)


def warp_states(warps: int) -> data.StructLayout:
    """Four masks, with a bit for each warp slot."""
    return data.StructLayout(
        {
            "resident": warps,  # The slot belongs to a block.
            "live": warps,  # Some of its threads have not exited.
            "at_barrier": warps,  # It waits for the other warps of its block.
            "at_wait": warps,  # It waits for a tensor or copy command.
        }
    )


Lookup = wiring.Signature({"warp": Out(WARP_BITS), "context": In(Context), "index": In(WarpIndex)})


class LookupPort(Port, Protocol):
    """Asks whose a warp slot is. The answer is combinational."""

    warp: Signal  # The slot in question.
    context: data.View  # Its block, and where that block's memory lies.
    index: Signal  # Which warp of the block it holds.
