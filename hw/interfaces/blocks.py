"""What the dispatcher hands to a core."""

from amaranth.hdl import Mux, Value
from amaranth.lib import data

from warploom.arch.config import GRANULES, MAX_BLOCK_THREADS, WARP_SIZE
from warploom.arch.isa import SHORT_REGISTERS
from warploom.arch.registers import PACKET

MAX_QUEUES = 4

Launch = data.StructLayout({n: bits for n, bits in PACKET.widths.items() if n != "reserved"})

#: A block of threads, with all that it needs to run: cores know nothing of launches.
Block = data.StructLayout(
    {
        "launch": Launch,
        "x": 32,
        "y": 16,
        "z": 16,
        "warps": range(MAX_BLOCK_THREADS // WARP_SIZE + 1),
        "shared_granules": range(GRANULES + 1),
        "accumulator_granules": range(GRANULES + 1),
        "register_granules": range(GRANULES + 1),
        "queue": range(MAX_QUEUES),
    }
)


def registers_of(launch: data.View) -> Value:
    """Of each thread. A packet that does not say means those that the short form reaches."""
    return Mux(launch.registers == 0, SHORT_REGISTERS, launch.registers)
