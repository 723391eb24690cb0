"""Turns each lane's address into a place in one of the memories, or into a fault.

The top bits of an address name a window; ``arch.address_map`` has the map. Every block sees its
shared memory at the same address, and every thread its stack, so this is where they are told apart.
"""

from dataclasses import dataclass

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from warploom.arch import address_map as at
from warploom.arch.config import GRANULES, WARP_SIZE, Config
from warploom.arch.operations import MemoryOp
from warploom.arch.registers import Fault
from warploom.hw.interfaces.pipeline import Beat, Instruction, Windows, vector
from warploom.hw.parts.bits import first_set, lowest_bit


@dataclass(frozen=True)
class MemoryMap:
    """The sizes that decide where an address lands."""

    warps: int
    cores: int
    stack_bytes: int
    shared_granule: int
    accumulator_granule: int
    global_start: int

    @staticmethod
    def of(config: Config) -> "MemoryMap":
        granules = config.shared_bytes // GRANULES, config.accumulator_bytes // GRANULES
        start = at.GLOBAL_BASE + config.total_stack_bytes
        return MemoryMap(config.warps, config.cores, config.stack_bytes, *granules, start)


def in_window(address: Value, base: int) -> Value:
    """Whether ``address`` is in the shared, accumulator or stack window that starts at ``base``."""
    return address[at.WINDOW_SHIFT :] == base >> at.WINDOW_SHIFT


class AddressDecoder(wiring.Component):
    """Translates and checks one beat, combinationally. Masks cover only the lanes in ``mask``."""

    virtual: data.View  # Each lane's address, as the program sees it.
    mask: Signal  # The lanes that are active.
    instruction: data.View  # Has the size and the operation.
    beat: Signal  # Which of the warp's threads are on the lanes.
    word: Signal  # Which word, of a wide access that is made a word at a time.
    only_shared: Signal  # An address in any other memory is a fault.
    only_global: Signal  # Likewise.
    windows: data.View  # Where the memory of the warp's block lies.
    core: Signal  # The number of this core, which places its stacks.
    memory_end: Signal  # The first address beyond global memory.
    addresses: data.View  # Each lane's, in bytes from the start of its memory.
    shared: Signal  # The lanes that point into shared memory.
    accumulators: Signal  # Those that point into accumulator memory.
    stack: Signal  # Those that point into their stack.
    faults: Signal  # Some lane is faulty. This is known sooner than which, and why.
    fault: Signal  # What is wrong with the first faulty lane, if any.
    fault_lane: Signal  # That lane.
    fault_address: Signal  # Its address, as the program sees it.

    def __init__(self, lanes: int, sizes: MemoryMap) -> None:
        self.lanes, self.sizes = lanes, sizes
        inputs = {"virtual": vector(lanes), "mask": lanes, "instruction": Instruction, "beat": Beat}
        inputs |= {"word": 2, "only_shared": 1, "only_global": 1}
        inputs |= {"windows": Windows, "core": 8, "memory_end": 32}
        outputs = {"addresses": vector(lanes), "shared": lanes, "accumulators": lanes}
        outputs |= {"stack": lanes, "faults": 1, "fault": Fault}
        outputs |= {"fault_lane": range(lanes), "fault_address": 32}
        ports = {name: In(shape) for name, shape in inputs.items()}
        super().__init__(ports | {name: Out(shape) for name, shape in outputs.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes, instruction, block = self.sizes, self.instruction, self.windows
        virtual, lanes = self.virtual, range(self.lanes)

        def where(test: list[Value]) -> Value:
            return Cat(test) & self.mask

        # Which window does each lane's address fall in? One in none of the three is global.
        windows = [at.SHARED_BASE, at.ACCUMULATOR_BASE, at.STACK_BASE]
        for mask, base in zip([self.shared, self.accumulators, self.stack], windows, strict=True):
            m.d.comb += mask.eq(where([in_window(virtual[n], base) for n in lanes]))

        # Stacks interleave by word: word w of all resident threads, then word w + 1 of all.
        stack_bottom = at.STACK_TOP - sizes.stack_bytes
        stack_row = 4 * sizes.cores * sizes.warps * WARP_SIZE
        first_thread = (self.core * sizes.warps + instruction.warp) * WARP_SIZE
        stack_column = 4 * (first_thread + self.beat * self.lanes)
        inside = []
        for n in lanes:
            address, offset = virtual[n] | self.word << 2, virtual[n][: at.WINDOW_SHIFT]
            within = address[: at.WINDOW_SHIFT]
            shared = within + block.shared_base * sizes.shared_granule
            accumulator = within + block.accumulator_base * sizes.accumulator_granule
            stack_word = address[2 : exact_log2(sizes.stack_bytes)]
            stack = stack_word * stack_row + (stack_column | Const(4 * n) | address[:2])
            in_stack = (virtual[n] >= stack_bottom) & (virtual[n] < at.STACK_TOP)
            in_global = (virtual[n] >= sizes.global_start) & (virtual[n] < self.memory_end)

            physical, fits = address - at.GLOBAL_BASE, in_global
            for mask, place, ok in [  # Unless the lane is in one of these windows.
                (self.stack, stack, in_stack & (instruction.op != MemoryOp.ATOMIC)),
                (self.accumulators, accumulator, offset < block.accumulator_bytes),
                (self.shared, shared, offset < block.shared_bytes),
            ]:
                physical, fits = Mux(mask[n], place, physical), Mux(mask[n], ok, fits)
            m.d.comb += self.addresses[n].eq(physical)
            inside.append(fits)

        # The lowest faulty lane is the one that is reported.
        low_bits = ((Const(1) << instruction.size) - 1)[:4]
        narrow_store = (instruction.op == MemoryOp.STORE) & (instruction.size < 2)
        misaligned = where([(virtual[n][:4] & low_bits).any() for n in lanes])
        misaligned |= Mux(narrow_store, self.accumulators, 0)
        local = self.shared | self.accumulators | self.stack
        astray = Mux(self.only_shared, ~self.shared, Mux(self.only_global, local, 0))
        faulty = Signal(self.lanes)
        m.d.comb += faulty.eq(misaligned | (astray | ~Cat(inside)) & self.mask)

        m.d.comb += [
            self.faults.eq(faulty.any()),
            self.fault_lane.eq(first_set(faulty)),
            self.fault_address.eq(virtual[self.fault_lane]),
        ]
        overflowing = self.stack & Cat(virtual[n] < stack_bottom for n in lanes)
        with m.If((lowest_bit(faulty) & misaligned).any()):
            m.d.comb += self.fault.eq(Fault.MISALIGNED)
        with m.Elif((lowest_bit(faulty) & overflowing).any()):
            m.d.comb += self.fault.eq(Fault.STACK_OVERFLOW)
        with m.Elif(self.faults):
            m.d.comb += self.fault.eq(Fault.OUTSIDE_MEMORY)
        return m
