"""The host's way in: an AXI4-Lite port, turned into plain register reads and writes."""

from typing import Protocol

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.registers import ADDRESS_BITS
from warploom.hw.memory.axi_rules import assert_axi_rules
from warploom.hw.parts.ports import Port

OKAY, SLVERR = 0, 2

#: As the host sees it.
AxiLite = wiring.Signature(
    {
        **{"awvalid": Out(1), "awready": In(1), "awaddr": Out(ADDRESS_BITS)},
        **{"wvalid": Out(1), "wready": In(1), "wdata": Out(32), "wstrb": Out(4)},
        **{"bvalid": In(1), "bready": Out(1), "bresp": In(2)},
        **{"arvalid": Out(1), "arready": In(1), "araddr": Out(ADDRESS_BITS)},
        **{"rvalid": In(1), "rready": Out(1), "rdata": In(32), "rresp": In(2)},
    }
)

#: ``read_data`` follows ``read_address`` combinationally.
RegisterBus = wiring.Signature(
    {
        **{"write": Out(1), "write_address": Out(ADDRESS_BITS), "write_data": Out(32)},
        **{"read_address": Out(ADDRESS_BITS), "read_data": In(32)},
    }
)


class AxiLitePort(Port, Protocol):
    """The members of `AxiLite`."""

    awvalid: Signal  # The address of a write is offered.
    awready: Signal  # It is taken.
    awaddr: Signal  # The register to write.
    wvalid: Signal  # The data of a write is offered.
    wready: Signal  # It is taken.
    wdata: Signal  # The value.
    wstrb: Signal  # Its bytes; all four must be set.
    bvalid: Signal  # The answer to a write is offered.
    bready: Signal  # It is taken.
    bresp: Signal  # OKAY or SLVERR.
    arvalid: Signal  # The address of a read is offered.
    arready: Signal  # It is taken.
    araddr: Signal  # The register to read.
    rvalid: Signal  # The answer to a read is offered.
    rready: Signal  # It is taken.
    rdata: Signal  # The value.
    rresp: Signal  # Always OKAY.


class RegisterPort(Port, Protocol):
    """The members of a `RegisterBus`."""

    write: Signal  # A register is written in this cycle.
    write_address: Signal  # Which one.
    write_data: Signal  # With what.
    read_address: Signal  # The register to show.
    read_data: Signal  # Its value.


class HostPort(wiring.Component):
    """One read and one write at a time. A write of less than a word is refused with SLVERR.

    Latency: 2 cycles to either answer; a write has then taken effect.
    No output depends combinationally on an input, as AXI demands.
    """

    host: AxiLitePort  # From the host.
    registers: RegisterPort  # To the registers.

    def __init__(self) -> None:
        super().__init__({"host": In(AxiLite), "registers": Out(RegisterBus)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        host, registers = self.host, self.registers

        # Address and data may come in either order: both are taken once both are there.
        whole_word = host.wstrb.all()
        arrived = host.awvalid & host.wvalid & ~host.awready & ~host.bvalid
        m.d.sync += [host.awready.eq(arrived), registers.write.eq(arrived & whole_word)]
        m.d.comb += host.wready.eq(host.awready)
        with m.If(arrived):
            m.d.sync += [
                registers.write_address.eq(host.awaddr),
                registers.write_data.eq(host.wdata),
            ]
            m.d.sync += host.bresp.eq(Mux(whole_word, OKAY, SLVERR))
        m.d.sync += host.bvalid.eq(host.awready | host.bvalid & ~host.bready)

        asked = host.arvalid & ~host.arready & ~host.rvalid
        m.d.sync += [
            host.arready.eq(asked),
            host.rvalid.eq(host.arready | host.rvalid & ~host.rready),
        ]
        with m.If(asked):
            m.d.sync += registers.read_address.eq(host.araddr)
        with m.If(host.arready):
            m.d.sync += host.rdata.eq(registers.read_data)
        assert_axi_rules(m, host)
        return m
