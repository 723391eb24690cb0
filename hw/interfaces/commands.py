"""How a core talks to its tensor core.

The core has checked every command: no tile is empty, misaligned or out of bounds. Local addresses
and pitches count 32-bit words from the start of the physical memory; global ones count bytes from
the start of DRAM. ``warploom.arch.commands`` says what the commands do.
"""

from typing import Protocol

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MmaFormat
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.ports import Port, flow

WORD_ADDRESS_BITS = 16
PITCH_BITS = 14

MmaCommand = data.StructLayout(
    {
        **dict.fromkeys(["a", "b", "d"], WORD_ADDRESS_BITS),
        **dict.fromkeys(["a_pitch", "b_pitch", "d_pitch"], PITCH_BITS),
        "m": 10,
        "n": 10,
        "k": 12,
        "format": MmaFormat,
        "accumulate": 1,
        "transpose_a": 1,
        "transpose_b": 1,
        "unsigned_a": 1,
        "unsigned_b": 1,
        "warp": WARP_BITS,
    }
)

CopyCommand = data.StructLayout(
    {
        "remote": 30,
        "remote_pitch": 30,
        "local": WORD_ADDRESS_BITS,
        "local_pitch": PITCH_BITS,
        "rows": 16,
        "row_bytes": 16,
        "accumulators": 1,  # Else shared memory.
        "streaming": 1,
        "warp": WARP_BITS,
    }
)

#: A command has finished: the lanes can see its results, or the arbiter has accepted its last
#: write, and its sources may be overwritten.
Done = flow(WARP_BITS)


def lane_access(banks: int) -> data.StructLayout:
    """The lanes read or write one word in each enabled bank: word ``row * banks + bank``."""
    return data.StructLayout(
        {
            "data": data.ArrayLayout(32, banks),
            "rows": data.ArrayLayout(WORD_ADDRESS_BITS, banks),
            "strobes": data.ArrayLayout(4, banks),  # Bytes to write; all four for accumulators.
            "enable": banks,
            "write": 1,
            "accumulators": 1,  # Else shared memory.
        }
    )


def lane_port(banks: int) -> wiring.Signature:
    """The lanes' way into shared and accumulator memory, as they see it.

    An access is taken whole or not at all, and soon, whatever the engines do. ``data`` holds the
    words of a read in the cycle after it was taken, and only then. A read sees all earlier writes.
    """
    access = stream.Signature(lane_access(banks))
    return wiring.Signature({"access": Out(access), "data": In(data.ArrayLayout(32, banks))})


class LanePort(Port, Protocol):
    """The members of a `lane_port`."""

    access: stream.Interface  # A row number for each bank, and the data of a write.
    data: data.View  # A word from each bank, in the cycle after a read.
