"""Everything between the cores and the GPU's AXI port.

clients --> arbiter --> L2, atomics --AXI4-->
"""

from amaranth.hdl import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.memory.arbiter import Arbiter
from warploom.hw.memory.axi import Axi4, Axi4Port
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.l2_cache import L2Cache, L2Events
from warploom.hw.parts.bits import one_hot
from warploom.hw.parts.clock_gate import sleeps_when_idle


def outstanding_lines(config: Config) -> int:
    """How many reads, and how many writes, may be on their way to DRAM."""
    wanted = config.cores * config.loads_in_flight
    return 32 if wanted <= 32 else 64 if wanted <= 64 else 128


class MemorySystem(wiring.Component):
    """Serves ``clients`` buses from one AXI4 master port.

    Latency: 5 cycles for a hit in the L2.
    Throughput: 1 request per cycle.
    ``invalidate`` is a pulse, and has emptied the L2 in the next cycle. ``idle`` is high when every
    accepted write has reached DRAM and every response has been taken.
    """

    clients: list[BusPort]  # The caches, copy engines and command queues.
    axi: Axi4Port  # To the DRAM controller.
    invalidate: Signal  # Empties the L2.
    idle: Signal  # All is answered, and has reached DRAM.
    events: data.View  # What to add to the counters in this cycle.
    ordered: Signal  # A bit for each client: a traced request of it reaches the ordering point.

    def __init__(self, config: Config, clients: int, sizing: Sizing = FULL_SIZE) -> None:
        self.config, self.sizing = config, sizing
        status = {"idle": Out(1), "events": Out(L2Events), "ordered": Out(clients)}
        buses = {"clients": In(Bus).array(clients), "axi": Out(Axi4)}
        super().__init__({**buses, "invalidate": In(1), **status})

    def elaborate(self, platform: object) -> Module:
        m, clients, sizing = Module(), len(self.clients), self.sizing
        arbiter = Arbiter(clients, sizing.merged_requests, sizing.client_responses)
        m.submodules.arbiter = arbiter
        outstanding = min(outstanding_lines(self.config), sizing.outstanding_limit)
        l2 = L2Cache(self.config.l2_bytes, outstanding, clients)
        m.submodules.l2 = sleeps_when_idle(l2, l2.request.valid | ~l2.idle | self.invalidate)
        for outer, inner in zip(self.clients, arbiter.clients, strict=True):
            connect(m, flipped(outer), inner)
        connect(m, arbiter.request, l2.request)
        connect(m, l2.response, arbiter.response)
        connect(m, l2.axi, flipped(self.axi))
        m.d.comb += [
            self.ordered.eq(one_hot(arbiter.ordered.payload, clients, arbiter.ordered.valid)),
            l2.invalidate.eq(self.invalidate),
            self.idle.eq(arbiter.idle & l2.idle),
            self.events.eq(l2.events),
        ]
        return m
