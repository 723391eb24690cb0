"""Lab 9: the heart of the coalescer. README.md in this folder says what it must do."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.core.load_store.line_splitter import Sharing, lane_group
from warploom.hw.parts.ports import flow


class LineSplitter(wiring.Component):
    """Splits ``lanes`` lanes into groups, each of which needs one memory request."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(
            {
                # With beat.valid, beat.payload has a bit for each lane that makes an access.
                "beat": In(flow(lanes)),
                # addresses[n] is the byte address of lane n, from the cycle after the beat.
                "addresses": In(data.ArrayLayout(32, lanes)),
                # Sharing.BY_LINE, Sharing.NONE or Sharing.ALL, also from the cycle after the beat.
                "sharing": In(Sharing),
                # You drive groups.valid, and leader, address, lanes and last of groups.payload.
                # You read groups.ready.
                "groups": Out(stream.Signature(lane_group(lanes))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Your design goes here: about 25 lines.
        return m
