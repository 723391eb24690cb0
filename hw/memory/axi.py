"""AXI4, the standard bus between the GPU and its DRAM controller.

It has five channels, each with a handshake of its own: write address (aw), write data (w), write
response (b), read address (ar) and read data (r). The signature is the master's view.
"""

from typing import Protocol

from amaranth.hdl import Signal, Value
from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import LINE_BYTES
from warploom.hw.parts.ports import Port

ID_BITS = 1
PAGE_BITS = 12  # No burst crosses a boundary of 4 KiB.

#: AxCACHE: normal memory, not cacheable and not bufferable. An interconnect may resize a
#: transaction, but only the memory itself acknowledges a write.
NORMAL_UNBUFFERED = 0b0010
#: AxPROT: an unprivileged, non-secure access to data. Kernels are users' programs.
UNPRIVILEGED_DATA = 0b010


class BurstKind(enum.Enum, shape=2):
    """AxBURST: how the address steps from beat to beat."""

    FIXED = 0
    INCREMENTING = 1
    WRAPPING = 2


def is_error(response: Value) -> Value:
    """Whether an RRESP or BRESP is SLVERR or DECERR."""
    return response[1]


def _channels(**channels: dict[str, int]) -> wiring.Signature:
    members = {}
    for channel, fields in channels.items():
        forward, back = (In, Out) if channel in ("b", "r") else (Out, In)
        members |= {channel + name: forward(width) for name, width in fields.items()}
        members |= {f"{channel}valid": forward(1), f"{channel}ready": back(1)}
    return wiring.Signature(members)


_BURST = {"id": ID_BITS, "addr": 32, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3}

#: AXI4, a line wide.
Axi4 = _channels(
    aw=_BURST,
    w={"data": 8 * LINE_BYTES, "strb": LINE_BYTES, "last": 1},
    b={"id": ID_BITS, "resp": 2},
    ar=_BURST,
    r={"id": ID_BITS, "data": 8 * LINE_BYTES, "resp": 2, "last": 1},
)


class Axi4Port(Port, Protocol):
    """The members of `Axi4`."""

    awvalid: Signal  # The address of a write is offered.
    awready: Signal  # It is taken.
    awid: Signal  # The transaction's ID.
    awaddr: Signal  # The first byte.
    awlen: Signal  # The number of beats, less one.
    awsize: Signal  # log2 of the bytes in a beat.
    awburst: Signal  # How the address steps.
    awcache: Signal  # The type of memory.
    awprot: Signal  # The privilege of the access.
    wvalid: Signal  # A beat of write data is offered.
    wready: Signal  # It is taken.
    wdata: Signal  # A line.
    wstrb: Signal  # The bytes of it to write.
    wlast: Signal  # It ends its burst.
    bvalid: Signal  # The acknowledgement of a write is offered.
    bready: Signal  # It is taken.
    bid: Signal  # That write's ID.
    bresp: Signal  # Its status; 0 is OKAY.
    arvalid: Signal  # The address of a read is offered.
    arready: Signal  # It is taken.
    arid: Signal  # The transaction's ID.
    araddr: Signal  # The first byte.
    arlen: Signal  # The number of beats, less one.
    arsize: Signal  # log2 of the bytes in a beat.
    arburst: Signal  # How the address steps.
    arcache: Signal  # The type of memory.
    arprot: Signal  # The privilege of the access.
    rvalid: Signal  # A beat of read data is offered.
    rready: Signal  # It is taken.
    rid: Signal  # That read's ID.
    rdata: Signal  # A line.
    rresp: Signal  # Its status; 0 is OKAY.
    rlast: Signal  # It ends its burst.
