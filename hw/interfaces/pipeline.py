"""What the stages of a core hand to each other."""

from typing import Protocol

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.address_map import WINDOW_SHIFT
from warploom.arch.config import GRANULES, WARP_SIZE
from warploom.arch.isa import REGISTERS
from warploom.arch.operations import AtomicOp, Rounding, Unit
from warploom.arch.registers import Fault
from warploom.hw.parts.ports import Port, flow

WARP_BITS = 6  # Enough for the number of a warp slot in the largest core.
OP_BITS = 6
MAX_RESULTS = 4
READ_PORTS = 3
MAX_SOURCES = 2 * READ_PORTS
FRAGMENT_READS = 4  # A matrix product reads its three fragments side by side, a register at a time.
MATRIX_ROWS = 8  # The threads that name the rows of one matrix in an ``ldmatrix``.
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
        "op": OP_BITS,  # Of the unit's own enum.
        "register": RegisterNumber,  # The first that it writes; 0 for none.
        "results": range(MAX_RESULTS + 1),  # How many it writes.
        "long": 1,  # It has the long form, of 8 bytes.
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
        "word": 64,  # The upper half is zero in the short form.
        "instruction": Instruction,
        "sources": data.ArrayLayout(RegisterNumber, MAX_SOURCES),
        "two_reads": 1,  # It has more sources than the register file has ports.
        "synthetic": 1,  # Made by the fetch stage, and not in the program.
    }
)

#: What an instruction waits for before it can issue.
Needs = data.StructLayout(
    {
        "registers": REGISTERS,  # A mask of all that it reads or writes.
        "results": REGISTERS,  # A mask of those that it writes. x0 is never among them.
        "unit": Unit,
        "settled": 1,  # The warp's memory instructions must have left the load/store queue.
    }
)

#: An instruction of this warp issues, and takes a place in the queue of this unit.
Booking = data.StructLayout({"warp": WARP_BITS, "unit": Unit})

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

#: What went wrong, and in which thread. ``kind`` is NONE while nothing has.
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


#: The first granule and the size of a block's shared and accumulator memory.
Windows = data.StructLayout(
    dict.fromkeys(["shared_base", "accumulator_base"], range(GRANULES))
    | dict.fromkeys(["shared_bytes", "accumulator_bytes"], WINDOW_SHIFT)
)


def memory_operands(lanes: int) -> data.StructLayout:
    """A beat for the load/store unit. Operand 0 is the address that it decodes first."""
    return data.StructLayout({**operands(lanes, MAX_SOURCES).members, "windows": Windows})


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


#: A decoded instruction, on its way to its warp's buffer.
Fetched = data.StructLayout({"needs": Needs, "buffered": Buffered})

#: The registers to read for one beat of a warp.
Read = data.StructLayout(
    {"registers": data.ArrayLayout(RegisterNumber, READ_PORTS), "warp": WARP_BITS, "beat": Beat}
)


Releases = wiring.Signature({"fast": Out(flow(Release)), "slow": Out(flow(Release))})


class ReleasesPort(Port, Protocol):
    """A release for each write port of the register file."""

    fast: stream.Interface  # By the units of fixed latency.
    slow: stream.Interface  # By all others, the load/store unit among them.


def products_port(lanes: int) -> wiring.Signature:
    """The engine of warp-level products, as the execute stage sees it."""
    return wiring.Signature(
        {
            "book": Out(flow(0)),
            "has_room": In(1),
            "beats": Out(flow(operands(lanes, READ_PORTS))),
            "results": In(stream.Signature(result(lanes))),
        }
    )


class ProductsPort(Port, Protocol):
    """The members of a `products_port`."""

    book: stream.Interface  # A product issues.
    has_room: Signal  # Another one may.
    beats: stream.Interface  # Their operands. Each beat comes FRAGMENT_READS times.
    results: stream.Interface  # The registers of D.


def next_pc(instruction: data.View) -> Value:
    """The address of the instruction that follows."""
    return (instruction.pc + Mux(instruction.long, 8, 4))[:32]


def register_after(register: Value, offset: Value | int, long: Value) -> Value:
    """The register ``offset`` places on. In the short form, a group wraps within its 32."""
    after = register + offset
    return Cat(after[:5], Mux(long, after[5:8], register[5:]))
