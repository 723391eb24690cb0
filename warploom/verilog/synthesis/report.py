"""What ``warploom synth`` tells: the area and the longest path of each block, and of the chip."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from warploom.arch.config import Config
from warploom.arch.errors import SimulatorError
from warploom.external.toolchain import Progress, quiet
from warploom.hw.chip import Chip
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style
from warploom.verilog.synthesis.flow import Synthesised, synthesise
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.paths import Instance, Paths, Step

FORMAT, VERSION = "warploom synthesis", 1
TARGET_MHZ = 1000
COLUMNS = ["block", ">logic mm²", ">RAM mm²", ">gates", ">flip-flops", ">path ps"]

#: The parts of these instances are reported one by one. Any other counts as a whole.
_OPENED = ("gpu", "core", "execute", "tensor", "memory")
_SQUARE_MICRONS_PER_MM2, _PS_PER_MICROSECOND = 1e6, 1e6


@dataclass(frozen=True)
class Point:
    """A register, RAM or port on a path, and when the path reaches it."""

    signal: str
    time_ps: int


@dataclass(frozen=True)
class Block:
    """All copies of a block together. Its path is the longest, from anywhere, that ends in it."""

    name: str
    logic_mm2: float
    ram_mm2: float
    gates: int
    flip_flops: int
    ram_bits: int
    path: list[Point]

    @property
    def path_ps(self) -> int:
        """The shortest clock period that it allows."""
        return self.path[-1].time_ps if self.path else 0

    @property
    def row(self) -> list[str]:
        """Under ``COLUMNS``."""
        counts = (f"{count:,}" for count in (self.gates, self.flip_flops, self.path_ps))
        return [self.name, f"{self.logic_mm2:.4f}", f"{self.ram_mm2:.4f}", *counts]


@dataclass(frozen=True)
class Report:
    """The whole chip. ``faults`` counts latches, loops and the like, by kind."""

    clock_mhz: float
    logic_mm2: float
    ram_mm2: float
    macs_per_second_per_mm2: float
    critical_path: list[Point]
    blocks: list[Block]
    faults: dict[str, int]

    @property
    def area_mm2(self) -> float:
        """Of cells and RAMs, with no space between them."""
        return self.logic_mm2 + self.ram_mm2


def _block_name(instance: Instance) -> str:
    """``gpu.core1.issue.scheduler`` counts as ``core.issue``."""
    names = []
    for name in instance.path:
        names.append(re.sub(r"_?(?<!^l)\d+$", "", name))
        if names[-1] not in _OPENED or names[-1] in names[:-1]:
            break
    return ".".join(names).removeprefix("gpu.") or "chip"


def _points(path: list[Step]) -> list[Point]:
    return [Point(step.name.removeprefix("gpu."), round(step.time)) for step in path]


def _block(name: str, instances: Sequence[Instance], paths: Paths, library: Library) -> Block:
    modules = [instance.timed for instance in instances]
    rams = [ram for module in modules for ram in module.rams]
    longest = filter(None, map(paths.longest_into, instances))
    return Block(
        name=name,
        logic_mm2=sum(module.area for module in modules) / _SQUARE_MICRONS_PER_MM2,
        ram_mm2=sum(ram.area(library) for ram in rams) / _SQUARE_MICRONS_PER_MM2,
        gates=sum(module.size["gates"] for module in modules),
        flip_flops=sum(module.size["flip_flops"] for module in modules),
        ram_bits=sum(ram.bits for ram in rams),
        path=_points(max(longest, key=lambda path: path[-1].time, default=[])),
    )


def report_on(design: Synthesised, library: Library, macs_per_cycle: int = 0) -> Report:
    """Sum up a design that is in gates."""
    members: dict[str, list[Instance]] = defaultdict(list)
    for instance in design.paths.instances:
        members[_block_name(instance)].append(instance)
    blocks = [_block(name, each, design.paths, library) for name, each in members.items()]
    slowest = max(blocks, key=lambda block: block.path_ps)
    logic, ram = sum(block.logic_mm2 for block in blocks), sum(block.ram_mm2 for block in blocks)
    if not (slowest.path_ps > 0 and logic > 0):
        raise SimulatorError("the Liberty files give their cells no area, or no delay")
    clock_mhz = _PS_PER_MICROSECOND / slowest.path_ps
    return Report(
        clock_mhz=round(clock_mhz, 1),
        logic_mm2=logic,
        ram_mm2=ram,
        macs_per_second_per_mm2=macs_per_cycle * clock_mhz * 1e6 / (logic + ram),
        critical_path=slowest.path,
        blocks=[block for block in blocks if block.logic_mm2 or block.ram_bits],
        faults=dict(design.faults),
    )


def synthesise_chip(
    config: Config, library: Library, target_mhz: float | None, progress: Progress = quiet
) -> Report:
    """Paths that are too long for the target are mapped again. Without a target, none is."""
    progress("elaborating the chip")
    design = convert(Chip(config), "chip", Style.EXPORT, gate_clocks=True)
    period = _PS_PER_MICROSECOND / target_mhz if target_mhz else float("inf")
    in_gates = synthesise(design.modules, design.top, library, period, progress)
    return report_on(in_gates, library, config.macs_per_cycle)
