"""A graph after its passes, with its memory planned: ready to run, and to be profiled."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from warploom.arch.config import LINE_BYTES
from warploom.arch.errors import InputError
from warploom.graph import arena, fusion, lowering
from warploom.graph.builder import Tensor
from warploom.graph.conversions import conversions
from warploom.graph.nodes import PRODUCTS, Buffer, Node
from warploom.graph.rewriting import Rewriter
from warploom.ops.gemm.launch import fewest_steps
from warploom.ops.library import run
from warploom.runtime import Array

PASSES = ("attention", "bias", "residual", "activation", "norm", "conversions")


def check_passes(passes: Collection[str]) -> None:
    """Refuse a name that is none."""
    if unknown := [name for name in passes if name not in PASSES]:
        raise InputError(f"graph: the passes are {', '.join(PASSES)}; not {unknown[0]!r}")


def apart(outputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Each as all of a buffer of its own, which may take a copy."""
    if not all(isinstance(x, Tensor) for x in outputs) or len({x._graph for x in outputs}) != 1:
        raise InputError("graph: a program computes one or more tensors of one graph")
    own: list[Tensor] = []
    for x in outputs:
        buffer = x._ref.buffer
        fresh = buffer.array is None and all(buffer is not y._ref.buffer for y in own)
        own.append(x if fresh and x._ref.whole else x._copy(x.dtype))
    return tuple(own)


def _optimise(nodes: Rewriter, passes: Collection[str]) -> None:
    check_passes(passes)
    if "attention" in passes:  # First, or the factor of its scores would go into their matmul.
        fusion.attention(nodes)
    nodes.merge(*(getattr(fusion, x) for x in ("bias", "residual", "activation") if x in passes))
    if "norm" in passes:
        fusion.norm(nodes)
    if "conversions" in passes:
        conversions(nodes)


@dataclass(frozen=True)
class NodeProfile:
    """One node on the roofline. ``roof`` is the lower one: "DRAM", "array" or "lanes"."""

    layer: str
    name: str
    shape: tuple[int, ...]
    cycles: int
    macs: int
    least_bytes: int
    dram_bytes: int
    roof: str
    least_cycles: float  # Under that roof.
    counters: dict[str, int]


class Program:
    """What it takes to compute some tensors of a graph, and to write the inputs that it writes.

    Args:
        outputs: The tensors.
        passes: The names of those to apply.
        tune: Whether each matmul gets its ``"tuned"`` schedule.

    Attributes:
        cycles: Of each layer in the last `run`, with its launches and the gap before it.
        arena_bytes: The memory that all intermediate results share.
    """

    def __init__(
        self, *outputs: Tensor, passes: Collection[str] = PASSES, tune: bool = False
    ) -> None:
        outputs, passes = apart(outputs), [passes] if isinstance(passes, str) else passes
        graph, refs = outputs[0]._graph, [x._ref for x in outputs]
        self._device = device = graph.device
        nodes = Rewriter(graph._nodes, {ref.buffer for ref in refs})
        _optimise(nodes, passes)
        self._nodes: Sequence[Node] = list(nodes)

        self._arrays = {ref.buffer: device.empty(ref.shape, ref.dtype) for ref in refs}
        self._offsets, self.arena_bytes = arena.plan(arena.lifetimes(self._nodes, self._arrays))
        self._arena = device.empty(self.arena_bytes, "uint8")
        scheduler = partial(fewest_steps, device.config) if device.backend == "emu" else None
        if tune:
            from warploom.ops.gemm.tuner import Tuner

            scheduler = Tuner(device.config).best
        self._launches = {
            node: lowering.launches(device, node, self._address, scheduler) for node in self._nodes
        }
        self.cycles: dict[str, int] = {}

    def run(self) -> list[Array]:
        """Gives an array for each output. The next run writes the same ones again."""
        driver, self.cycles = self._device._memory.driver, {}
        before = driver.cycles()
        for layer, nodes in groupby(self._nodes, lambda node: node.layer):
            run(*(launch for node in nodes for launch in self._launches[node]))
            now = driver.cycles()
            self.cycles[layer], before = self.cycles.get(layer, 0) + now - before, now
        return list(self._arrays.values())

    def profile(self) -> list[NodeProfile]:
        """Run node by node, and read the counters after each."""
        driver, info, rows = self._device._memory.driver, self._device.info, []
        before = driver.counters()
        for node in self._nodes:
            run(*self._launches[node])
            now = driver.counters()
            counted, before = {name: now[name] - before[name] for name in now}, now
            macs, moved = lowering.multiply_adds(node), lowering.least_bytes(node)
            unit = "array" if node.op in (*PRODUCTS, "attention") else "lanes"
            peak = info.fp16_macs_per_cycle if unit == "array" else info.fp32_fmas_per_cycle
            peak *= 4 if node.op == "matvec" else 1  # Products in a dp4a.
            least, roof = max((macs / peak, unit), (moved / info.dram_bytes_per_cycle, "DRAM"))
            dram = LINE_BYTES * (counted["dram_reads"] + counted["dram_writes"])
            what = node.layer, node.label, node.output.shape, counted["busy_cycles"]
            rows.append(NodeProfile(*what, macs, moved, dram, roof, least, counted))
        return rows

    def _address(self, buffer: Buffer) -> int:
        array = self._arrays.get(buffer, buffer.array)
        return self._arena.ptr + self._offsets[buffer] if array is None else array.ptr
