"""The two ways to use a banked memory.

The lanes name a row in each bank. An engine reads or writes a *window*: consecutive words from any
address. Those lie in different banks, but start at any of them, so the words are rotated::

    window of 4 at word 6      bank     0    1    2    3
                               row      2    2    1    1
                               word    (8)  (9)  (6)  (7)
"""

from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.hw.interfaces.commands import WORD_ADDRESS_BITS
from warploom.hw.memory.banked_memory import Geometry
from warploom.hw.parts.bits import tree


def read_window(words: int) -> wiring.Signature:
    """As the engine sees it. ``data`` holds the words in the cycle after the handshake."""
    request = {"valid": Out(1), "ready": In(1), "address": Out(WORD_ADDRESS_BITS)}
    return wiring.Signature({**request, "data": In(32).array(words)})


def write_window(words: int) -> wiring.Signature:
    """As the engine sees it. Only the bytes whose ``strobes`` bit is set are written."""
    request = {"valid": Out(1), "ready": In(1), "address": Out(WORD_ADDRESS_BITS)}
    payload = {"data": Out(32).array(words), "strobes": Out(4).array(words)}
    return wiring.Signature({**request, **payload})


def _rotate(items: Sequence[Value], places: Value, direction: int) -> Sequence[Value]:
    """Item n of the result is item ``n + direction * places``."""
    count = len(items)
    bits = list(range(len(places)))
    for bit in bits[::-direction]:  # In this order a short window needs the fewest multiplexers.
        step = direction << bit
        items = [Mux(places[bit], items[(n + step) % count], items[n]) for n in range(count)]
    return items


def _address_window(m: Module, shape: Geometry, window: Any, port: Any) -> Signal:  # noqa: ANN401
    """Point each bank at its word of the window. Returns the bank of the first word."""
    bank_bits = exact_log2(shape.banks)
    first, row, next_row = Signal(bank_bits), Signal(shape.row_bits), Signal(shape.row_bits)
    wraps = first > shape.banks - len(window.data)
    m.d.comb += [
        Cat(first, row).eq(window.address),
        next_row.eq(row + 1),
        port.valid.eq(window.valid),
        window.ready.eq(port.ready),
        port.claims.eq(shape.claim(row) | shape.claim(next_row, wraps)),
    ]
    m.d.comb += [port.rows[n].eq(Mux(first > n, next_row, row)) for n in range(shape.banks)]
    return first


def connect_reader(m: Module, shape: Geometry, window: Any, port: Any) -> None:  # noqa: ANN401
    """Serve a `read_window` from one of a memory's readers."""
    first = _address_window(m, shape, window, port)
    was_first = Signal.like(first, reset_less=True)
    m.d.sync += was_first.eq(first)
    rotated = _rotate(port.data, was_first, 1)
    m.d.comb += [word.eq(rotated[n]) for n, word in enumerate(window.data)]


def connect_writer(m: Module, shape: Geometry, window: Any, port: Any) -> None:  # noqa: ANN401
    """Serve a `write_window` from one of a memory's writers."""
    first = _address_window(m, shape, window, port)
    words = [Cat(pair) for pair in zip(window.data, window.strobes, strict=True)]
    rotated = _rotate(words + [Const(0, 36)] * (shape.banks - len(words)), first, -1)
    m.d.comb += [Cat(port.data[n], port.strobes[n]).eq(word) for n, word in enumerate(rotated)]


def connect_lanes(m: Module, shape: Geometry, lanes: Any, reader: Any, writer: Any) -> None:  # noqa: ANN401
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
