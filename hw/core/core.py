"""A core runs the warps of the blocks that live on it. CUDA calls it an SM.

    simt --> fetch --> issue --> collector <-> registers <-- results --.
     ^                               '--> execute ---------------------'
     '------ branches, barriers, shuffles --'  '--> load/store, tensor core --> L1

``docs/core.svg`` draws this, and ``observe/observed_core.py`` adds the trace port and counters.
"""

from amaranth.hdl import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from warploom.arch.config import Config
from warploom.arch.isa import lacking
from warploom.arch.occupancy import most_registers
from warploom.arch.operations import COPY_GROUPS, Engine
from warploom.hw.core.dispatcher_link import connect_dispatcher
from warploom.hw.core.execute.execute import Execute
from warploom.hw.core.execute.operand_collector import OperandCollector
from warploom.hw.core.execute.register_file import RegisterFile
from warploom.hw.core.frontend.fetch import Fetch
from warploom.hw.core.issue.issue import Issue
from warploom.hw.core.issue.throttle import Throttle
from warploom.hw.core.load_store.address_decoder import MemoryMap
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.hw.core.simt.control_unit import ControlUnit
from warploom.hw.core.simt.simt import Simt
from warploom.hw.interfaces.core_control import CoreControl, CoreControlPort
from warploom.hw.interfaces.sizing import FULL_SIZE, Sizing
from warploom.hw.memory.bus import Bus, BusPort
from warploom.hw.memory.l1_cache import L1Cache
from warploom.hw.parts.clock_gate import sleeps_when_idle
from warploom.hw.parts.ports import listen
from warploom.hw.tensor.tensor_core import TensorCore


class Core(wiring.Component):
    """Issues at most one instruction a cycle, for the 32 threads of a warp."""

    dispatch: CoreControlPort  # Blocks and settings come in, and the core's status goes out.
    code_bus: BusPort  # Misses of the instruction cache.
    data_bus: BusPort  # The lanes' loads, stores and atomics, behind the L1.
    load_bus: BusPort  # Reads of the engine that copies tiles in.
    store_bus: BusPort  # Writes of the engine that copies tiles out.

    def __init__(
        self, config: Config, sizing: Sizing = FULL_SIZE, control: type[ControlUnit] = ControlUnit
    ) -> None:
        self.config, self.sizing, self.control = config, sizing, control
        super().__init__(self.ports())

    def ports(self) -> dict[str, wiring.Member]:
        buses = ["code_bus", "data_bus", "load_bus", "store_bus"]
        return {"dispatch": In(CoreControl)} | dict.fromkeys(buses, Out(Bus))

    def elaborate(self, platform: object) -> Module:
        m, config, dispatch = Module(), self.config, self.dispatch
        warps, lanes, memory_map = config.warps, config.lanes, MemoryMap.of(config)
        fetch = Fetch(
            warps,
            config.icache_bytes,
            memory_map.global_start,
            lacking(config),
            most_registers(config),
        )
        registers = RegisterFile(warps, config.registers, lanes, config.register_banks)
        load_store = LoadStore(lanes, config.loads_in_flight, memory_map, config.bf16, self.sizing)
        m.submodules.simt = simt = Simt(warps, config.blocks, lanes, config.registers, self.control)
        m.submodules.fetch = sleeps_when_idle(fetch)
        m.submodules.issue = issue = Issue(warps, config.instruction_buffer, config.scheduler)
        m.submodules.collector = collector = sleeps_when_idle(OperandCollector(lanes))
        m.submodules.registers = sleeps_when_idle(registers)
        m.submodules.execute = execute = Execute(config, self.sizing)
        m.submodules.load_store = sleeps_when_idle(load_store)
        m.submodules.l1 = l1 = sleeps_when_idle(L1Cache(config))
        m.submodules.tensor = tensor = TensorCore(config, self.sizing)
        m.submodules.throttle = throttle = Throttle()

        # The way of an instruction, from its PC to its result.
        connect(m, simt.group, fetch.resume)
        connect(m, fetch.fetched, issue.fetched)
        connect(m, issue.issued, collector.issued)
        connect(m, issue.booked, execute.issued)
        connect(m, collector.read, registers.read)
        m.d.comb += Cat(collector.values).eq(Cat(registers.values))
        connect(m, collector.beats, execute.beats)
        connect(m, execute.fast, registers.fast)
        connect(m, execute.slow, registers.slow)
        connect(m, execute.releases, issue.releases)

        # Branches, barriers and shuffles go round through the SIMT control.
        connect(m, execute.control, simt.beats)
        connect(m, simt.results, execute.control_results)
        connect(m, simt.started, issue.started)
        listen(m, simt.started, fetch.started)
        listen(m, simt.started, registers.started)
        connect(m, execute.lookup, simt.index_lookup)

        # Loads and stores go to the L1 or to the banks of shared memory.
        connect(m, execute.memory, load_store.beats)
        connect(m, execute.address_lookup, simt.address_lookup)
        connect(m, load_store.bus, l1.core)
        connect(m, load_store.banks, tensor.lanes)
        connect(m, load_store.global_results, execute.global_results)
        connect(m, load_store.bank_results, execute.bank_results)
        connect(m, load_store.group_opened, simt.opened[COPY_GROUPS])
        connect(m, load_store.group_closed, simt.closed[COPY_GROUPS])

        # Products of fragments in registers go to the tensor core, and come back like any result.
        connect(m, execute.products, tensor.products)

        # Commands go to the tensor core's engines, which work in the background.
        connect(m, load_store.mma, tensor.mma)
        connect(m, load_store.copy_in, tensor.copy_in)
        connect(m, load_store.copy_out, tensor.copy_out)
        for engine in Engine:
            connect(m, tensor.accepted[engine.value], simt.opened[engine.value])
            connect(m, tensor.done[engine.value], simt.closed[engine.value])

        connect(m, fetch.bus, flipped(self.code_bus))
        connect(m, l1.memory, flipped(self.data_bus))
        connect(m, tensor.load_bus, flipped(self.load_bus))
        connect(m, tensor.store_bus, flipped(self.store_bus))

        # What holds a warp back.
        m.d.comb += [
            fetch.has_space.eq(issue.has_space),
            issue.states.eq(simt.states),
            issue.has_room.eq(execute.has_room),
            issue.in_memory_queue.eq(execute.in_memory_queue),
            simt.copying.eq(load_store.copying),
            load_store.bus_drained.eq(l1.idle),
            throttle.rate.eq(dispatch.throttle),
            throttle.issued.eq(issue.issued.valid),
            throttle.row_started.eq(tensor.array_active),
            issue.pause.eq(throttle.pause),
            tensor.pause.eq(throttle.pause),
        ]
        connect_dispatcher(m, dispatch, simt, fetch, issue, execute, load_store, l1, tensor)
        return m
