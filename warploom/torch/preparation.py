"""What depends on weights alone is computed once, and again only when those weights change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from weakref import WeakValueDictionary

from warploom.arch.hashing import digest
from warploom.graph import Graph, Program, Tensor
from warploom.graph.nodes import Buffer, Node, Ref
from warploom.graph.rewriting import Rewriter
from warploom.ops.layout import Layout
from warploom.torch.tensors import Copy


class Prepared:
    """One such tensor, for example a matrix rounded for the tensor core."""

    def __init__(self, graph: Graph, buffer: Buffer, weights: Iterable[Copy]) -> None:
        self._program = Program(Tensor(graph, Ref(buffer, Layout((buffer.size,)))), passes=())
        self._weights, self._digests = list(weights), None
        self.array = self._program._arrays[buffer]

    def refresh(self) -> None:
        """Compute it, unless its weights are as they were."""
        digests = [copy.digest for copy in self._weights]
        if digests != self._digests:
            self._digests = None  # If this fails, it is half done.
            self._program.run()
            self._digests = digests


#: By recipe, so that the plans for other shapes, and for the backward pass, find them too.
_PREPARED: WeakValueDictionary[str, Prepared] = WeakValueDictionary()


def _recipe(node: Node, recipes: Mapping[object, str]) -> str:
    """A name for what the node leaves in its buffer, from the names of what it reads."""
    how = node.settings.get("work", node.settings)
    if node.op == "general":
        how = replace(how, origins=[(recipes.get(memory), at) for memory, at in how.origins])
    refs = [(recipes.get(ref.buffer), ref.dtype, ref.layout) for ref in node.outputs]
    refs += [(recipes[ref.buffer], role, ref.layout) for role, ref in node.inputs.items()]
    return digest(node.op, how, refs)


def take_preparation(
    graph: Graph, results: Collection[Buffer], weights: Mapping[Buffer, Copy]
) -> list[Prepared]:
    """Takes the nodes that depend on weights alone out of the graph, and makes inputs of them."""
    nodes, varying = list(Rewriter(graph._nodes, results)), set(results)
    recipes: dict[object, str] = {buffer: str(id(copy)) for buffer, copy in weights.items()}
    sources = {buffer: {copy} for buffer, copy in weights.items()}
    for node in nodes:
        made, read = node.output.buffer, [ref.buffer for ref in node.inputs.values()]
        if made in varying or any(x in varying or x not in recipes for x in read):
            varying.add(made)
        else:
            recipes[made] = _recipe(node, recipes)
            sources.setdefault(made, set()).update(*(sources[x] for x in read))

    rest = [node for node in nodes if node.output.buffer in varying]
    wanted = {ref.buffer: None for node in rest for ref in node.inputs.values()}
    found: dict[Buffer, Prepared] = {}
    for buffer in (x for x in wanted if x.array is None and x not in varying):
        key = f"{id(graph.device)} {recipes[buffer]}"
        found[buffer] = _PREPARED.get(key) or Prepared(graph, buffer, sources[buffer])
        _PREPARED[key] = found[buffer]
    for buffer, prepared in found.items():
        buffer.array = prepared.array
    graph._nodes = rest
    return list(found.values())
