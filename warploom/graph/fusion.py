"""Passes that give one kernel the work of several, and so save launches and trips to memory."""

from warploom.graph.nodes import HALF, PRODUCTS, SINGLE, Node, Ref
from warploom.graph.rewriting import Rewriter
from warploom.ops.fused_attention import MAX_HEAD_SIZE
from warploom.ops.layout import broadcast, transposed


def _continues(first: Node, op: str, then: Node, role: str) -> bool:
    """Whether ``then`` takes the FP32 result of an ``op`` as it is, and keeps its shape."""
    taken = then.inputs[role] == first.output and then.output.shape == first.output.shape
    return first.op == op and taken and first.output.dtype == SINGLE


def _is_open(first: Node, then: Node, role: str) -> bool:
    """Whether it is a product whose epilogue can take a further step."""
    is_product = first.op in (*PRODUCTS, "matvec") and "function" not in first.settings
    return is_product and _continues(first, first.op, then, role)


def _can_add(first: Node, then: Node, role: str) -> bool:
    """Whether it is such a product, or a lookup in a table of floats."""
    is_lookup = first.op == "gather" and first.inputs["table"].dtype in (SINGLE, HALF)
    return _continues(first, "gather", then, role) if is_lookup else _is_open(first, then, role)


def _other(then: Node, role: str) -> Ref:
    return then.inputs["b" if role == "a" else "a"]


def _is_row(ref: Ref, of: Node) -> bool:
    """Whether it holds one value for each column of a node's result."""
    return ref.row_major and ref.shape[-1:] == of.output.shape[-1:] and set(ref.shape[:-1]) <= {1}


def _with(first: Node, then: Node, **inputs: Ref) -> Node:
    return first.absorbing(then, inputs={**first.inputs, **inputs}, outputs=then.outputs)


def bias(first: Node, then: Node, role: str) -> Node | None:
    """A factor, and a row that is added, go into the product or lookup before them."""
    if not _can_add(first, then, role) or "bias" in first.inputs:
        return None
    is_bare = first.inputs.keys().isdisjoint(("c", "scale")) and "factor" not in first.settings
    if is_bare and first.op in ("matmul", "matvec") and then.op == "scale":
        return first.absorbing(then, outputs=then.outputs, settings=then.settings)
    if is_bare and (first.op, then.op) == ("convolution", "multiply"):
        row = _other(then, role)
        return _with(first, then, scale=row) if _is_row(row, first) else None
    if then.op == "add" and _is_row(_other(then, role), first):
        return _with(first, then, bias=_other(then, role))
    return None


def residual(first: Node, then: Node, role: str) -> Node | None:
    """So does a matrix that is added."""
    if not _can_add(first, then, role) or then.op != "add" or "c" in first.inputs:
        return None
    buffer, layout = _other(then, role)
    layout = broadcast(layout, first.output.shape)
    addend = Ref(buffer, layout)
    fits = addend.row_major if first.op == "matvec" else layout.strides[-1] == 1
    return _with(first, then, c=addend) if fits else None


def activation(first: Node, then: Node, role: str) -> Node | None:
    """And then an activation. One that gates another tensor goes into that multiplication."""
    if _is_open(first, then, role) and then.op == "activate":
        settings = {**first.settings, **then.settings}
        return first.absorbing(then, outputs=then.outputs, settings=settings)
    if _continues(first, "activate", then, role) and then.op == "multiply" and not then.settings:
        inputs = {"a": first.inputs["a"], "b": _other(then, role)}
        return then.absorbing(first, inputs=inputs, settings=first.settings)
    return None


def _step_before(nodes: Rewriter, node: Node, role: str, op: str, last: Node) -> Node | None:
    first = nodes.feeder(node.inputs[role], until=last)
    return first if first and _continues(first, op, node, role) else None


def _is_single_row(ref: Ref, of: Node) -> bool:
    return _is_row(ref, of) and ref.dtype == SINGLE


def _gain(first: Node, then: Node, role: str) -> Node | None:
    if not _continues(first, "normalise", then, role) or len(first.inputs) > 1:
        return None
    if then.op != "multiply" or then.settings or not _is_single_row(_other(then, role), first):
        return None
    return _with(first, then, gain=_other(then, role))


def _shift(first: Node, then: Node, role: str) -> Node | None:
    if not _continues(first, "normalise", then, role) or "bias" in first.inputs:
        return None
    if then.op != "add" or not _is_single_row(_other(then, role), first):
        return None
    return _with(first, then, bias=_other(then, role))


def norm(nodes: Rewriter) -> None:
    """Normalise, multiply by a row and add a row: layer norm. RMS norm lacks the last step."""
    nodes.merge(_gain, _shift)


def attention(nodes: Rewriter) -> None:
    """Scores, their factor, softmax and the product with the values: no scores reach memory."""
    for last in (node for node in nodes if node.op == "matmul"):
        narrowing = nodes.feeder(last.inputs["a"], until=last)
        if not narrowing or narrowing.op != "copy" or not narrowing.inputs["a"].whole:
            continue
        softmax = nodes.feeder(narrowing.inputs["a"], until=last)
        if (
            not softmax
            or softmax.op != "softmax"
            or softmax.output.layout != last.inputs["a"].layout
        ):
            continue
        scale = _step_before(nodes, softmax, "x", "scale", last)
        scores = _step_before(nodes, scale or softmax, "a" if scale else "x", "matmul", last)
        if not scores:
            continue
        keys = Ref(scores.inputs["b"].buffer, transposed(scores.inputs["b"].layout))
        inputs = {"q": scores.inputs["a"], "k": keys, "v": last.inputs["b"]}
        settings = {"factor": scale.settings["factor"] if scale else 1.0, **softmax.settings}
        unbroken = all(ref.layout.strides[-1] == 1 for ref in inputs.values())
        fits = keys.shape == inputs["v"].shape and keys.shape[-1] <= MAX_HEAD_SIZE
        if unbroken and fits and settings["factor"] > 0:
            others = [node for node in (scores, scale, softmax, narrowing) if node]
            fused = last.absorbing(*others, op="attention", inputs=inputs, settings=settings)
            nodes.replace(last, fused, *others)
