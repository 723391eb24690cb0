"""The bus on which the GPU's blocks reach global memory, a 64-byte line at a time.

Everything on it is in order, so nothing carries a tag. Reads and atomics are answered in the order
of their requests. Writes are not answered: once the arbiter has accepted one, every later request
from anywhere sees it.
"""

from typing import Protocol

from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import LINE_BYTES
from warploom.arch.operations import AtomicOp
from warploom.hw.parts.ports import Port

LINE_WORDS = LINE_BYTES // 4
LINE_SHIFT = 6
LINE_ADDRESS_BITS = 24  # Lines of the largest DRAM, counted from its first byte.

Line = data.ArrayLayout(32, LINE_WORDS)


class BusOp(enum.Enum, shape=2):
    """What a request asks for."""

    READ = 0
    WRITE = 1
    ATOMIC = 2
    FENCE = 3  # For the L1 alone, which forgets its lines.


#: One access to one line. A write changes the bytes whose ``strobes`` bit is set. An atomic acts on
#: word ``word`` of the line (CAS64: and on the next), with its operand in ``data[0:2]`` and its
#: compare value in ``data[2:4]``; the response has the old value in its place in the line.
Request = data.StructLayout(
    {
        "data": Line,
        "strobes": LINE_BYTES,
        "line": LINE_ADDRESS_BITS,
        "op": BusOp,
        "bypass": 1,  # A read that must not be served by the L1.
        "streaming": 1,  # A read or write whose line is not worth a place in the L2.
        "hold": 1,  # More of the same instruction follows: serve no other client in between.
        "last": 1,  # Shown on the trace port when the arbiter accepts it.
        "atomic": AtomicOp,
        "word": range(LINE_WORDS),
    }
)

#: As a client sees it.
Bus = wiring.Signature(
    {"request": Out(stream.Signature(Request)), "response": In(stream.Signature(Line))}
)


class BusPort(Port, Protocol):
    """The members of a `Bus`."""

    request: stream.Interface  # From the client: one access to one line.
    response: stream.Interface  # To the client: a line for each read or atomic, in order.
