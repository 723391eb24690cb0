"""What can be exported: the chip, the GPU as an IP core, or any block inside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from amaranth.hdl import Fragment
from amaranth.lib import wiring

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.arch.serial_line import MOST_FPGA_BYTES
from warploom.hw.chip import Chip
from warploom.hw.fpga.top import FpgaTop
from warploom.hw.gpu import Gpu
from warploom.hw.ip_core import IpCore
from warploom.hw.parts.clock_gate import WRAPPED
from warploom.hw.parts.sharing import Target
from warploom.hw.tensor.systolic_array import SystolicArray
from warploom.verilog.descriptions import kind_of, snake_case
from warploom.verilog.elaboration import Renamer, children_of, component_of, quick_elaboration

WHOLE_GPUS = ("chip", "gpu")
"""The tops that can run a kernel, and so come with a bench and a driver."""


@dataclass(frozen=True)
class Top:
    """A block, to become the module ``warploom_<name>``. ``path`` is where it was found."""

    name: str
    block: wiring.Component
    path: str = ""
    dissolved: tuple[str, ...] = ()


class _Search:
    """Elaborates each shared block once, however many designs it is asked about."""

    def __init__(self) -> None:
        self._shared: dict[str, Fragment] = {}
        self._target = Target(self._define, gate_clocks=True, renamer=Renamer)

    def _define(self, block: wiring.Component) -> tuple[str, list[str]]:
        if (name := f"block{id(block)}") not in self._shared:
            self._shared[name] = Fragment.get(block, self._target)
        return name, []

    def blocks(self, design: wiring.Component) -> list[tuple[str, wiring.Component]]:
        with quick_elaboration():
            return list(self._walk(Fragment.get(design, self._target), ()))

    def _walk(
        self, fragment: Fragment, path: tuple[str, ...]
    ) -> Iterator[tuple[str, wiring.Component]]:
        fragment = self._shared.get(getattr(fragment, "type", ""), fragment)
        if type(fragment) is Fragment and (block := component_of(fragment)) is not None:
            yield ".".join(path), block
        for name, child in children_of(fragment):
            yield from self._walk(child, path if name in (None, WRAPPED) else (*path, name))


def blocks_of(config: Config) -> Iterator[tuple[str, wiring.Component]]:
    """Every block that this configuration has, with its path, and the chip's first."""
    search = _Search()
    yield from search.blocks(Chip(config))
    yield from search.blocks(IpCore(config))
    if config.serial and config.dram_bytes <= MOST_FPGA_BYTES:
        yield from search.blocks(FpgaTop(Gpu(config)))


def find_top(config: Config, name: str) -> Top:
    """By the block's class, as ``l2_cache`` or ``L2Cache``, or by the end of its path.

    Of several that fit, this is the first.
    """
    wanted = snake_case(name)
    if wanted == "chip":
        return Top(wanted, Chip(config))
    if wanted == "gpu":
        return Top(wanted, IpCore(config), dissolved=("gpu",))
    if wanted == "array":
        sizes = config.array_depth, config.array_columns
        return Top(wanted, SystolicArray(*sizes, config.numerics, config.bf16))
    seen = []
    for path, block in blocks_of(config):
        if kind_of(block) == wanted or ("." in name and f".{path}".endswith(f".{name}")):
            return Top(kind_of(block), block, path)
        seen.append((path, block))
    for path, block in seen:
        if name and path.rpartition(".")[2] == name:
            return Top(kind_of(block), block, path)
    kinds = sorted({kind_of(block) for _, block in seen} | {"array"})
    close = get_close_matches(wanted, kinds, 1)
    advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(kinds)}"
    raise InputError(f"--top: this GPU has no block '{name}'; {advice}")
