"""Everything between the cores and the GPU's AXI ports.

::

    one channel     clients --> arbiter --> L2, atomics --AXI4-->

    two channels    clients --> crossbar --> arbiter --> L2, atomics --AXI4-->
                                         --> arbiter --> L2, atomics --AXI4-->
"""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.memory.arbiter import Arbiter
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.channels import add_up, channel_name, totals_of
from warploom.hw.memory.crossbar import Crossbar
from warploom.hw.memory.l2_cache import L2Cache, L2Events
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.clock_gate import sleeps_when_idle


def outstanding_lines(config: Config) -> int:
    """How many reads, and how many writes, may be on their way to a channel's DRAM."""
    wanted = config.cores * config.loads_in_flight
    return 32 if wanted <= 32 else 64 if wanted <= 64 else 128


class MemorySystem(wiring.Component):
    """Serves ``clients`` buses from an AXI4 master port for each channel.

    Latency: 4 cycles for a hit in the L2.
    Throughput: 1 request per cycle and channel.
    ``invalidate`` is a pulse, and has emptied the L2 in the next cycle. ``idle`` is high when every
    accepted write has reached DRAM and every response has been taken.
    """

    clients: list[BusPort]  # The caches, copy engines and command queues.
    axi: list[Axi4Port]  # To the DRAM controller of each channel.
    invalidate: Signal  # Empties the L2.
    idle: Signal  # All is answered, and has reached DRAM.
    events: data.View  # What to add to the counters in this cycle.
    ordered: Signal  # A bit for each client: a traced request of it reaches the ordering point.

    def __init__(self, config: Config, clients: int, sizing: Sizing = FULL_SIZE) -> None:
        self.config, self.sizing = config, sizing
        self.outstanding = min(outstanding_lines(config), sizing.outstanding_limit)
        super().__init__(
            {
                "clients": In(Bus).array(clients),
                "axi": Out(Axi4).array(config.dram_channels),
                "invalidate": In(1),
                "idle": Out(1),
                "events": Out(totals_of(L2Events, config.dram_channels)),
                "ordered": Out(clients),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, clients, channels = Module(), len(self.clients), len(self.axi)
        buses = [[flipped(client) for client in self.clients]]
        if channels > 1:
            crossbar = Crossbar(clients, channels, channels * self.outstanding)
            m.submodules.crossbar = crossbar
            for outer, inner in zip(self.clients, crossbar.clients, strict=True):
                connect(m, flipped(outer), inner)
            buses = crossbar.channels

        built = [self._channel(m, number, each) for number, each in enumerate(buses)]
        ordered = (one_hot(x.ordered.payload, clients, x.ordered.valid) for x, _ in built)
        m.d.comb += [
            self.ordered.eq(reduce(or_, ordered)),
            self.idle.eq(Cat(arbiter.idle & l2.idle for arbiter, l2 in built).all()),
        ]
        add_up(m, self.events, [l2.events for _, l2 in built])
        return m

    def _channel(self, m: Module, number: int, buses: Sequence[Any]) -> tuple[Arbiter, L2Cache]:
        config, sizing, clients = self.config, self.sizing, len(buses)
        arbiter = Arbiter(clients, sizing.client_responses)
        l2 = L2Cache(config.l2_bytes, config.l2_ways, self.outstanding, clients, len(self.axi))
        awake = l2.request.valid | ~l2.idle | self.invalidate
        m.submodules[channel_name("arbiter", number)] = arbiter
        m.submodules[channel_name("l2", number)] = sleeps_when_idle(l2, awake)
        for bus, client in zip(buses, arbiter.clients, strict=True):
            connect(m, bus, client)
        connect(m, arbiter.request, l2.request)
        connect(m, l2.response, arbiter.response)
        connect(m, l2.axi, flipped(self.axi[number]))
        m.d.comb += l2.invalidate.eq(self.invalidate)
        return arbiter, l2
