"""A random kernel with its data and launches, and running it on a port."""

import math
import random
from dataclasses import dataclass, replace

import numpy as np

from warploom.arch import registers
from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, WARP_SIZE, Config
from warploom.arch.disassembly import disassemble
from warploom.arch.errors import Error
from warploom.arch.isa import SHORT_REGISTERS, length, word_at
from warploom.arch.port import Port
from warploom.arch.registers import Control, Fault, QueueRegister, Register, Status
from warploom.tb.random.code import Block, as_bytes, assemble, word
from warploom.tb.random.commands import WINDOW_BYTES, matrices
from warploom.tb.random.kernels import COMMON_BYTES, KernelWriter, prologue, registers_for
from warploom.tb.random.threads import operands

Shape = tuple[int, int, int]

_RESET_CYCLES = 10_000
_STATEMENT_INSTRUCTIONS = 5  # On average.
_CYCLES_PER_BEAT, _FEWEST_BEATS = 75, 4  # Only a GPU that hangs takes so many.


class Stopped(Error):
    """The GPU did not run a valid program to its end."""


@dataclass(frozen=True)
class Layout:
    """Where a case lies in memory. ``private`` is that of its last launch."""

    body: int
    table: int
    private: int
    rings: dict[int, int]
    end: int


def _await(port: Port, wanted: Status, most_cycles: int) -> None:
    """Hardware that is wrong may hang where its own watchdog cannot help."""
    waited = 0
    while not port.read(Register.STATUS) & wanted:
        if waited > most_cycles:
            raise Stopped(f"the GPU is not {wanted.name} after {waited:,} cycles")
        port.idle(pause := 200 + waited // 16)
        waited += pause


@dataclass(frozen=True, kw_only=True)
class Case:
    """A launch of ``body`` in each of ``queues``, with ``throttle`` in that register."""

    seed: int
    body: Block
    grid: Shape
    block: Shape
    queues: tuple[int, ...]
    throttle: int = 0
    max_cycles: int
    registers: int = SHORT_REGISTERS
    more_bytes: int = 0  # Of global memory, after that of the last block.

    @staticmethod
    def draw(seed: int, config: Config, size: int) -> "Case":
        """A case of roughly ``size`` warp instructions. The same arguments give the same one."""
        dice = random.Random(seed)
        threads = dice.choice([config.max_block_threads, 40, 64, dice.randint(1, 160)])
        threads = min(threads, config.max_block_threads)
        y, z = dice.choice([(1, 1), (2, 1), (3, 2), (1, 5)] if threads > 6 else [(1, 1)])
        block = (threads // (y * z), y, z)
        wanted = dice.choice([1, 2, 3]) * config.cores * config.warps * 16 // max(threads, 64)
        grids = [(x, y, z) for x in (1, 2, 3, 5) for y in (1, 2, 3) for z in (1, 2)]
        grid = dice.choice([g for g in grids if math.prod(g) <= max(wanted, 2)])
        queues = tuple(dice.choices(range(config.queues), k=dice.choice([1, 1, 2, 3])))
        warps = len(queues) * math.prod(grid) * -(-math.prod(block) // WARP_SIZE)
        to_run = max(size // warps // _STATEMENT_INSTRUCTIONS, 20)
        statements = min(to_run, dice.randint(60, 300))
        beats = to_run * warps * _STATEMENT_INSTRUCTIONS * max(config.beats, _FEWEST_BEATS)
        writer = KernelWriter(seed, config, math.prod(block))
        return Case(
            seed=seed,
            body=writer.body(statements, to_run // statements),
            grid=grid,
            block=block,
            queues=queues,
            registers=registers_for(config, math.prod(block)),
            max_cycles=_CYCLES_PER_BEAT * beats,
            throttle=dice.choice([0, 0, 0, 0, dice.randint(64, 256) // config.beats]),
        )

    @property
    def _prologue(self) -> Block:
        return prologue(self.registers)

    def simpler(self) -> list["Case"]:
        """The same body, with fewer threads."""
        fewer = [
            replace(self, queues=self.queues[:1]),
            replace(self, grid=(1, 1, 1)),
            replace(self, throttle=0),
        ]
        return [case for case in fewer if case != self]

    def listing(self) -> str:
        """The launch and the body's assembly."""
        head = f"seed {self.seed}, grid {self.grid}, block {self.block}, queues {self.queues}"
        start, lines = 4 * len(assemble(self._prologue)), []
        code, at = as_bytes(assemble(self._prologue + self.body)), start
        while at < len(code):
            lines.append(f"{at - start:6x}  {disassemble(word_at(code, at), at - start)}")
            at += length(word_at(code, at))
        return "\n".join([f"{head}, throttle {self.throttle}; after the prologue:", *lines])

    def run(self, port: Port, config: Config) -> Layout:
        """Reset the GPU, and run all launches."""
        port.write(Register.CONTROL, Control.RESET)
        _await(port, Status.READY, _RESET_CYCLES)
        layout = self._load(port, config)
        port.write(Register.MEMORY_END, layout.end)
        port.write(Register.THROTTLE, self.throttle)
        for queue, ring in layout.rings.items():
            base = registers.QUEUE_BASE + registers.QUEUE_STRIDE * queue
            port.write(base + QueueRegister.RING, ring)
            port.write(base + QueueRegister.TAIL, self.queues.count(queue))
        _await(port, Status.DONE | Status.FAULT, self.max_cycles)
        port.wait_for_interrupt()
        if (fault := Fault(port.read(Register.FAULT_KIND))) is not Fault.NONE:
            raise Stopped(f"the GPU faulted with {fault.name} at {port.read(Register.FAULT_PC):#x}")
        return layout

    def _load(self, port: Port, config: Config) -> Layout:
        end, rng = GLOBAL_BASE + config.total_stack_bytes, np.random.default_rng(self.seed)

        def place(data: bytes) -> int:
            nonlocal end
            start, size = end, registers.CODE_BLOCK_BYTES
            port.dram[start - GLOBAL_BASE :][: len(data)] = np.frombuffer(data, np.uint8)
            end += -(-len(data) // size) * size
            return start

        entry = place(as_bytes([*assemble(self._prologue + self.body), word("exit")]))
        place(rng.bytes(COMMON_BYTES))
        table = place(operands(self.seed).tobytes() + matrices(self.seed).tobytes())
        x, y, z = self.block
        fields = dict(zip(["grid_x", "grid_y", "grid_z"], self.grid, strict=True))
        fields |= {"block_x": x, "block_y": y, "block_z": z, "threads": x * y * z, "entry": entry}
        fields |= {"over_x": registers.reciprocal(x), "over_xy": registers.reciprocal(x * y)}
        fields |= {"shared_bytes": WINDOW_BYTES, "accumulator_bytes": WINDOW_BYTES}
        fields |= {"registers": self.registers}
        packets, private = dict.fromkeys(self.queues, b""), 0
        for queue in self.queues:
            private = place(rng.bytes(WINDOW_BYTES * math.prod(self.grid) + self.more_bytes))
            arguments = place(as_bytes([table, private]))
            packet = registers.PACKET.pack(arguments=arguments, **fields)
            packets[queue] += packet.to_bytes(LINE_BYTES, "little")
        rings = {queue: place(ring) for queue, ring in packets.items()}
        return Layout(entry + 4 * len(assemble(self._prologue)), table, private, rings, end)
