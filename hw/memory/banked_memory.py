"""On-chip memory that delivers a whole row of words in a cycle.

One RAM gives one word a cycle, so the memory is many RAMs side by side, called *banks*. Word ``w``
is in bank ``w % banks``, at row ``w // banks``. Each bank takes its own row number, so any words
that lie in different banks can be reached at once.

The rows can also be split into *sections*, each with its own RAMs. Clients that work in different
sections never get in each other's way.

::

                 bank 0   bank 1   bank 2   bank 3
    section 0  |  0  4  |  1  5  |  2  6  |  3  7  |
    section 1  |  8 12  |  9 13  | 10 14  | 11 15  |
"""

from dataclasses import dataclass
from typing import Protocol

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.hw.parts.bits import encode, one_hot, select
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import Port


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The size of a banked memory. All three are powers of two."""

    words: int
    banks: int
    sections: int = 1

    @property
    def row_bits(self) -> int:
        return exact_log2(self.words // self.banks)

    @property
    def section_rows(self) -> int:
        return self.words // self.banks // self.sections

    def section(self, row: Value) -> Value:
        return row[exact_log2(self.section_rows) : self.row_bits]

    def claim(self, row: Value, when: Value | int = 1) -> Value:
        """The mask of the section that `row` is in."""
        return one_hot(self.section(row), self.sections, when)

    def port(self, *, write: bool) -> wiring.Signature:
        """One access to every bank, as its client sees it. ``claims`` marks the sections used."""
        members = {"valid": Out(1), "ready": In(1), "claims": Out(self.sections)}
        members["rows"] = Out(self.row_bits).array(self.banks)
        members["data"] = (Out if write else In)(32).array(self.banks)
        if write:
            members["strobes"] = Out(4).array(self.banks)
        return wiring.Signature(members)


class BanksPort(Port, Protocol):
    """The members of a `Geometry.port`."""

    valid: Signal  # The client asks for an access.
    ready: Signal  # It is served in this cycle.
    claims: Signal  # The sections that it needs.
    rows: list[Signal]  # The row of each bank.
    data: list[Signal]  # The word of each bank: written now, or read in the cycle before.
    strobes: list[Signal]  # The bytes of each word to write. A reader has none.


class PortArbiter(wiring.Component):
    """Shares one port of every section among clients, each of which needs all that it claims.

    ``granted`` and ``owners`` follow ``claims`` combinationally. Priority moves on after every
    clash, so no client waits for more than ``clients - 1`` cycles.
    """

    claims: list[Signal]  # For each client, the sections that it needs.
    granted: list[Signal]  # For each client, whether it gets them all.
    owners: list[Signal]  # For each section, its client, one-hot.

    def __init__(self, clients: int, sections: int) -> None:
        claims, owners = In(sections).array(clients), Out(clients).array(sections)
        super().__init__({"claims": claims, "granted": Out(1).array(clients), "owners": owners})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        clients = len(self.claims)
        first = Signal(range(clients))
        for n, claim in enumerate(self.claims):
            taken = Const(0)
            for other in set(range(clients)) - {n}:
                ahead = [(other - f) % clients < (n - f) % clients for f in range(clients)]
                taken |= Mux(select(first, ahead), self.claims[other], 0)
            m.d.comb += self.granted[n].eq((claim & taken) == 0)
        for section, owner in enumerate(self.owners):
            pairs = zip(self.claims, self.granted, strict=True)
            m.d.comb += owner.eq(Cat(claim[section] & granted for claim, granted in pairs))
        with m.If(~Cat(self.granted).all()):
            m.d.sync += first.eq(Mux(first == clients - 1, 0, first + 1))
        return m


class BankedMemory(wiring.Component):
    """A memory with one write port, which ``writers`` share, and read ports shared by ``readers``.

    ``read_ports`` says how many of the readers, in order, share each read port.

    Latency: a reader's ``data`` holds its words in the cycle after it was served, and only then.
    Throughput: one access per cycle on each port of each section.
    Backpressure: ``ready`` depends combinationally on all requests; see `PortArbiter`.
    """

    readers: list[BanksPort]  # The clients that read.
    writers: list[BanksPort]  # The clients that write.

    def __init__(self, geometry: Geometry, read_ports: tuple[int, ...], writers: int) -> None:
        self.geometry, self.read_ports = geometry, read_ports
        super().__init__(
            {
                "readers": In(geometry.port(write=False)).array(sum(read_ports)),
                "writers": In(geometry.port(write=True)).array(writers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, waiting = self.geometry, iter(self.readers)
        groups = [[next(waiting) for _ in range(count)] for count in self.read_ports]
        write_owners = self._arbitrate(m, "write", self.writers)
        read_owners = [self._arbitrate(m, f"read_{n}", group) for n, group in enumerate(groups)]

        words = []  # By section, bank and read port.
        for section in range(shape.sections):
            rams, owners = Module(), [owner[section] for owner in read_owners]
            words.append([])
            writer = self._index(m, "writer", write_owners[section])
            readers = [self._index(m, "reader", owner) for owner in owners]
            for bank in range(shape.banks):
                ram = memory.Memory(shape=32, depth=shape.section_rows, init=[])
                rams.submodules[f"bank_{bank}"] = ram
                write = ram.write_port(granularity=8)
                row = select(writer, [client.rows[bank] for client in self.writers])
                strobes = select(writer, [client.strobes[bank] for client in self.writers])
                here = write_owners[section].any() & (shape.section(row) == section)
                rams.d.comb += [
                    write.addr.eq(row),
                    write.data.eq(select(writer, [client.data[bank] for client in self.writers])),
                    write.en.eq(Mux(here, strobes, 0)),
                ]
                reads = [ram.read_port() for _ in groups]
                for read, reader, group in zip(reads, readers, groups, strict=True):
                    rams.d.comb += read.addr.eq(select(reader, [c.rows[bank] for c in group]))
                words[-1].append([read.data for read in reads])
            in_use = Cat(write_owners[section], *owners).any()
            m.submodules[f"section_{section}"] = (
                sleeps_when_idle(rams, in_use) if shape.sections > 1 else rams
            )

        for port, group in enumerate(groups):
            for client in group:
                for bank, row in enumerate(client.rows):
                    source = Signal(range(shape.sections), reset_less=True)
                    m.d.sync += source.eq(shape.section(row))
                    choices = [section[bank][port] for section in words]
                    m.d.comb += client.data[bank].eq(select(source, choices))
        return m

    def _arbitrate(self, m: Module, name: str, clients: list[BanksPort]) -> list[Signal]:
        arbiter = PortArbiter(len(clients), self.geometry.sections)
        m.submodules[f"{name}_arbiter"] = arbiter
        for client, claim, granted in zip(clients, arbiter.claims, arbiter.granted, strict=True):
            m.d.comb += [claim.eq(Mux(client.valid, client.claims, 0)), client.ready.eq(granted)]
        return arbiter.owners

    def _index(self, m: Module, name: str, owner: Signal) -> Signal:
        index = Signal(range(len(owner)), name=name)
        m.d.comb += index.eq(encode(owner))
        return index
