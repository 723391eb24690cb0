"""The pass that removes copies: kernels take strides, and can round their own results."""

from itertools import permutations

from warploom.graph.nodes import BY_ROWS, ELEMENTWISE, HALF, SINGLE, Node, Ref
from warploom.graph.rewriting import Rewriter
from warploom.ops.gemm.problem import is_matrix
from warploom.ops.layout import Layout, permuted, reshaped

_MOST_AXES = 6  # That are tried in every order.


def _same_elements(tensor: Ref, source: Ref, target: Ref) -> Ref | None:
    """Where ``tensor`` is in ``target``, which matches ``source`` element by element."""
    if source.whole and target.row_major:
        layout = Layout(
            tensor.shape, tensor.layout.strides, target.layout.offset + tensor.layout.offset
        )
    elif source.whole and tensor.whole:
        layout = reshaped(target.layout, tensor.shape)
    else:
        orders = permutations(range(len(source.shape))) if len(source.shape) <= _MOST_AXES else []
        order = next((x for x in orders if permuted(source.layout, x) == tensor.layout), None)
        layout = None if order is None else permuted(target.layout, order)
    return layout and Ref(target.buffer, layout)


def _can_use(node: Node, ref: Ref, role: str) -> bool:
    """Whether the node's kernel takes such an input, or with no ``role`` such a result."""
    if node.op in (*ELEMENTWISE, "rotate"):
        return True
    if node.op == "general":  # Its formula holds the addresses.
        return False
    if node.op == "matmul" and role in ("a", "b", ""):
        return is_matrix(ref.layout)
    return ref.layout.strides[-1] == 1 if node.op == "attention" else ref.row_major


def _write_directly(first: Node, then: Node, role: str) -> Node | None:
    """The producer puts its result where the copy would, and in that type."""
    if then.op != "copy":
        return None
    rounds = first.output.dtype == SINGLE and first.op != "mean"
    target = _same_elements(first.output, then.inputs[role], then.output)
    if target and (rounds or first.output.dtype == target.dtype) and _can_use(first, target, ""):
        return first.absorbing(then, outputs=(target,))
    return None


def _write_both(nodes: Rewriter, copy: Node) -> bool:
    """A kernel whose FP32 result is needed anyway writes the FP16 one beside it."""
    source, first = copy.inputs["a"], nodes.producer(copy.inputs["a"])
    writes_two = first and first.op in (*BY_ROWS, "convolution")
    if not first or not writes_two or [x.dtype for x in first.outputs] != [SINGLE]:
        return False
    in_order = source.whole and copy.output.whole
    if not (in_order and copy.output.dtype == HALF and copy.output.buffer.array is None):
        return False
    second = Ref(copy.output.buffer, first.output.layout)
    nodes.replace(first, first.absorbing(copy, outputs=(first.output, second)), copy)
    return True


def _read_directly(nodes: Rewriter, copy: Node) -> None:
    """The readers of a copy that only moves elements take them from where they were."""
    source, target = copy.inputs["a"], copy.output
    if source.dtype != target.dtype or target.buffer.array is not None or copy.parts:
        return
    changed = {}
    for node in nodes.readers(target.buffer):
        inputs = dict(node.inputs)
        for role in (role for role, ref in node.inputs.items() if ref.buffer is target.buffer):
            moved = _same_elements(inputs[role], target, source)
            if not (moved and _can_use(node, moved, role) and nodes.can_wait(copy, node)):
                return
            inputs[role] = moved
        changed[node] = node.absorbing(copy, inputs=inputs)
    if target.buffer not in nodes.results:
        for old, new in changed.items():
            nodes.replace(old, new)
        nodes.replace(copy, None)


def conversions(nodes: Rewriter) -> None:
    """Fold each copy into the node before it, or else into those after it."""
    nodes.merge(_write_directly)
    for copy in (node for node in nodes if node.op == "copy"):
        if not _write_both(nodes, copy):
            _read_directly(nodes, copy)
