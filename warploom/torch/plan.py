"""One graph of ATen's, for one device and one set of shapes: lowered once, and run many times."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Node

from warploom.graph import Program, Tensor
from warploom.graph.nodes import Buffer, Ref
from warploom.ops.general import terms
from warploom.runtime import Device
from warploom.torch.builder import Builder, falling, read
from warploom.torch.lowering import Lowering, base_of, refuse_missing
from warploom.torch.preparation import take_preparation
from warploom.torch.tensors import Copy, fetched, layout_of, resident

Runner = Callable[[Program, Sequence[Tensor]], object]


def _new_seed() -> np.ndarray:
    """From PyTorch's generator, so that ``torch.manual_seed`` makes a run repeatable."""
    return torch.randint(2**32, (2,)).numpy().astype(np.uint32)


class Plan:
    """It starts with ``args`` on the device.

    Attributes:
        is_reusable: False if the data decided some of its shapes.
    """

    def __init__(
        self, device: Device, module: GraphModule, args: Sequence[Any], precision: str
    ) -> None:
        *nodes, last = module.graph.nodes
        refuse_missing(nodes)
        b = Builder(device, precision, _new_seed)
        lowering, weights = Lowering(b), {}
        self._places = {node: n for n, node in enumerate(x for x in nodes if x.op == "placeholder")}
        self._copies: dict[int, Copy] = {}
        for node in nodes:
            if node.op == "call_function":
                lowering.lower(node)
                continue
            is_input = node in self._places
            value = given = args[self._places[node]] if is_input else getattr(module, node.target)
            if isinstance(given, torch.Tensor):
                copy = resident(device, given) or Copy(device, given, is_weight=not is_input)
                copy.update(given)
                buffer = Buffer(copy.array.size, copy.array.dtype, copy.array)
                value = read(Ref(buffer, layout_of(given)))
                weights |= {buffer: copy} if copy.is_weight else {}
                self._copies |= {self._places[node]: copy} if is_input else {}
            lowering.give(node, given, value)

        self._returned, self._examples = last.args[0], lowering.examples
        self._results: dict[Node, Tensor] = {}
        b.label = "result"
        for node in dict.fromkeys(x for x in self._returned if isinstance(x, Node)):
            value = lowering.values[node]
            if isinstance(value, terms.Term) and value.size and base_of(node) not in self._places:
                # Its order in memory is what PyTorch counts on.
                ordered = terms.permuted(value, falling(self._examples[node].stride()))
                ref, taken = b.packed(ordered), {x._ref.buffer for x in self._results.values()}
                is_own = ref.whole and ref.buffer.array is None and ref.buffer not in taken
                self._results[node] = Tensor(b.graph, ref if is_own else b.copy(ordered))
        buffers = {x._ref.buffer for x in self._results.values()}
        self._prepared = take_preparation(b.graph, buffers, weights)
        self._program = Program(*self._results.values()) if buffers else None
        self._seed, self.is_reusable = b.seed, not b.has_looked

    def load(self, args: Sequence[Any]) -> None:
        """Copy in what has changed."""
        for n, copy in self._copies.items():
            copy.update(args[n])
        if self._seed is not None:
            self._seed._memory.upload(self._seed.ptr, _new_seed().view(np.uint8))

    def run(self, args: Sequence[Any], runner: Runner) -> list[Any]:
        """Launch, and copy the results out."""
        for prepared in self._prepared:
            prepared.refresh()
        found = {}
        if self._program:
            runner(self._program, list(self._results.values()))
            pairs = zip(self._results, self._program._arrays.values(), strict=True)
            found = {node: fetched(array, self._examples[node]) for node, array in pairs}
        return [found[x] if x in found else self._without_work(x, args) for x in self._returned]

    def _without_work(self, node: object, args: Sequence[Any]) -> object:
        """A number, an empty tensor, or a view of an input."""
        if not isinstance(node, Node):
            return node
        example, base = self._examples[node], base_of(node)
        if not isinstance(example, torch.Tensor):
            return example
        if base not in self._places:
            return torch.empty(example.shape, dtype=example.dtype)
        given = args[self._places[base]]
        offset = example.storage_offset() - self._examples[base].storage_offset()
        view = example.shape, example.stride(), given.storage_offset() + offset
        return given if node is base else given.as_strided(*view)
