"""What the stages of a core hand to each other."""

from amaranth.lib import data

from warploom.arch.config import WARP_SIZE
from warploom.arch.isa import REGISTERS
from warploom.arch.operations import AtomicOp, Rounding, Unit
from warploom.arch.registers import Fault
from warploom.hw.interfaces.commands import WARP_BITS

READ_PORTS = 3
MAX_SOURCES = 2 * READ_PORTS
RegisterNumber = range(REGISTERS)
Beat = range(WARP_SIZE)


def vector(lanes: int) -> data.ArrayLayout:
    """A word for each lane."""
    return data.ArrayLayout(32, lanes)


#: A decoded instruction, as it travels to its unit.
Instruction = data.StructLayout(
    {
        "pc": 32,
        "threads": WARP_SIZE,  # The group that runs it.
        "immediate": 32,
        "warp": WARP_BITS,
        "unit": Unit,
        "op": 6,  # Of the unit's own enum.
        "register": RegisterNumber,  # The first that it writes; 0 for none.
        "results": range(5),  # How many it writes.
        "has_immediate": 1,
        "half": 1,
        "rounding": Rounding,
        "size": range(5),  # log2 of the bytes that it accesses.
        "atomic": AtomicOp,
    }
)

#: The same, until its registers have been read.
Buffered = data.StructLayout(
    {
        "word": 32,
        "instruction": Instruction,
        "sources": data.ArrayLayout(RegisterNumber, MAX_SOURCES),
        "two_reads": 1,  # It has more sources than the register file has ports.
        "synthetic": 1,  # Made by the fetch stage, and not in the program.
    }
)

#: What an instruction waits for before it can issue.
Needs = data.StructLayout(
    {
        "registers": REGISTERS,
        "unit": Unit,
        "settled": 1,  # The warp's memory instructions must have left the load/store queue.
    }
)

#: The threads of a warp that run next, and what fetch must know about the others.
Group = data.StructLayout(
    {
        "pc": 32,
        "threads": WARP_SIZE,
        "join_pc": 32,
        "joinable": 1,  # Other threads are ready at join_pc.
        "diverged": 1,  # Other threads are ready anywhere.
        "restart_polls": 1,
        "warp": WARP_BITS,
    }
)

FaultReport = data.StructLayout(
    {"pc": 32, "address": 32, "kind": Fault, "warp": WARP_BITS, "lane": range(WARP_SIZE)}
)


def operands(lanes: int, count: int) -> data.StructLayout:
    """One beat of an instruction: ``count`` operands for each of ``lanes`` of its threads."""
    return data.StructLayout(
        {
            "values": data.ArrayLayout(vector(lanes), count),
            "instruction": Instruction,
            "mask": lanes,
            "beat": Beat,
            "last": 1,
        }
    )


def result(lanes: int) -> data.StructLayout:
    """One beat of one register. ``last`` says that the register is now complete."""
    return data.StructLayout(
        {
            "values": vector(lanes),
            "mask": lanes,
            "warp": WARP_BITS,
            "register": RegisterNumber,
            "beat": Beat,
            "last": 1,
        }
    )


#: A register is complete, and instructions that use it may issue.
Release = data.StructLayout({"warp": WARP_BITS, "register": RegisterNumber})
