"""The two ways to use a banked memory.

The lanes name a row in each bank. An engine reads or writes a *vector*: consecutive words from any
address. Those lie in different banks, but start at any of them, so the words are rotated::

    vector of 4 at word 6      bank     0    1    2    3
                               row      2    2    1    1
                               word    (8)  (9)  (6)  (7)
"""

from collections.abc import Sequence
from typing import Protocol

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS, LanePort
from warploom.hw.memory.banked_memory import BanksPort, Geometry
from warploom.hw.parts.bits import tree
from warploom.hw.parts.ports import Port


def vector_reader(words: int) -> wiring.Signature:
    """As the engine sees it. ``data`` holds the words in the cycle after the handshake."""
    request = {"valid": Out(1), "ready": In(1), "address": Out(WORD_ADDRESS_BITS)}
    return wiring.Signature({**request, "data": In(32).array(words)})


def vector_writer(words: int) -> wiring.Signature:
    """As the engine sees it. Only the bytes whose ``strobes`` bit is set are written."""
    request = {"valid": Out(1), "ready": In(1), "address": Out(WORD_ADDRESS_BITS)}
    payload = {"data": Out(32).array(words), "strobes": Out(4).array(words)}
    return wiring.Signature({**request, **payload})


class VectorPort(Port, Protocol):
    """The members of a `vector_reader` or a `vector_writer`."""

    valid: Signal  # The engine asks for an access.
    ready: Signal  # It is served in this cycle.
    address: Signal  # The first word.
    data: list[Signal]  # The words: written now, or read in the cycle before.
    strobes: list[Signal]  # The bytes of each word to write. A reader has none.


def _rotate(items: Sequence[Value], places: Value, direction: int) -> Sequence[Value]:
    """Item n of the result is item ``n + direction * places``."""
    count = len(items)
    bits = list(range(len(places)))
    for bit in bits[::-direction]:  # In this order a short vector needs the fewest multiplexers.
        step = direction << bit
        items = [Mux(places[bit], items[(n + step) % count], items[n]) for n in range(count)]
    return items


def _address_vector(m: Module, shape: Geometry, vector: VectorPort, port: BanksPort) -> Signal:
    """Point each bank at its word of the vector. Returns the bank of the first word."""
    bank_bits = exact_log2(shape.banks)
    first, row, next_row = Signal(bank_bits), Signal(shape.row_bits), Signal(shape.row_bits)
    wraps = first > shape.banks - len(vector.data)
    m.d.comb += [
        Cat(first, row).eq(vector.address),
        next_row.eq(row + 1),
        port.valid.eq(vector.valid),
        vector.ready.eq(port.ready),
        port.claims.eq(shape.claim(row) | shape.claim(next_row, wraps)),
    ]
    m.d.comb += [port.rows[n].eq(Mux(first > n, next_row, row)) for n in range(shape.banks)]
    return first


def connect_reader(m: Module, shape: Geometry, vector: VectorPort, port: BanksPort) -> None:
    """Serve a `vector_reader` from one of a memory's readers."""
    first = _address_vector(m, shape, vector, port)
    was_first = Signal.like(first, reset_less=True)
    m.d.sync += was_first.eq(first)
    rotated = _rotate(port.data, was_first, 1)
    m.d.comb += [word.eq(rotated[n]) for n, word in enumerate(vector.data)]


def connect_writer(m: Module, shape: Geometry, vector: VectorPort, port: BanksPort) -> None:
    """Serve a `vector_writer` from one of a memory's writers."""
    first = _address_vector(m, shape, vector, port)
    words = [Cat(pair) for pair in zip(vector.data, vector.strobes, strict=True)]
    rotated = _rotate(words + [Const(0, 36)] * (shape.banks - len(words)), first, -1)
    m.d.comb += [Cat(port.data[n], port.strobes[n]).eq(word) for n, word in enumerate(rotated)]


def connect_lanes(
    m: Module, shape: Geometry, lanes: LanePort, reader: BanksPort, writer: BanksPort
) -> None:
    """Serve the lanes' port from one of a memory's readers and one of its writers."""
    access, banks = lanes.access.payload, range(shape.banks)
    claims = Signal(shape.sections, init=1)
    if shape.sections > 1:
        each = (shape.claim(access.rows[n], access.enable[n]) for n in banks)
        m.d.comb += claims.eq(tree(lambda x, y: x | y, each))
    m.d.comb += [
        reader.valid.eq(lanes.access.valid & ~access.write),
        writer.valid.eq(lanes.access.valid & access.write),
        lanes.access.ready.eq(reader.ready & writer.ready),
    ]
    for port in (reader, writer):
        m.d.comb += [port.claims.eq(claims), *(port.rows[n].eq(access.rows[n]) for n in banks)]
    for n in banks:
        m.d.comb += [
            writer.data[n].eq(access.data[n]),
            writer.strobes[n].eq(Mux(access.enable[n], access.strobes[n], 0)),
            lanes.data[n].eq(reader.data[n]),
        ]
