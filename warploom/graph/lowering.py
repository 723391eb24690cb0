"""From a node to the launches that compute it."""

import math
from collections import Counter
from collections.abc import Callable

from warploom.graph.nodes import ELEMENTWISE, Buffer, Node, Ref
from warploom.ops import block_weights, convolution, embeddings, fused_attention, layers
from warploom.ops.gemm.launch import gemm
from warploom.ops.gemm.problem import Product
from warploom.ops.gemm.schedule import Schedule
from warploom.ops.general.launch import launches as general_launches
from warploom.ops.general.source import Work
from warploom.ops.layout import View
from warploom.runtime import Device
from warploom.runtime.launch import Launch

Scheduler = Callable[[Product], Schedule]


def launches(
    device: Device, node: Node, address: Callable[[Buffer], int], scheduler: Scheduler | None
) -> list[Launch]:
    """``address`` says where each buffer lies."""

    def view(ref: Ref) -> View:
        return View(address(ref.buffer), ref.dtype, ref.layout)

    given, settings = {role: view(ref) for role, ref in node.inputs.items()}, node.settings
    results = [view(ref) for ref in node.outputs]
    out, factor = results[0], settings.get("factor", 1.0)
    match node.op:
        case op if op in ELEMENTWISE:
            operands = "copy" if op == "activate" else op, out, given["a"], given.get("b")
            activation = settings.get("function", "none")
            return layers.elementwise(device, *operands, factor=factor, activation=activation)
        case "general":
            return general_launches(device, settings["work"], address)
        case "matmul":
            product = Product(
                a=given["a"],
                b=given["b"],
                c=given.get("c"),
                d=out,
                bias=given.get("bias"),
                alpha=factor,
                activation=settings.get("function"),
            )
            return gemm(device, product, scheduler(product) if scheduler else None)
        case "convolution":
            rest = settings["windows"], settings.get("function")
            return convolution.launches(device, results, given, *rest)
        case "attention":
            views = [given["q"], given["k"], given["v"], out]
            return fused_attention.launches(device, views, factor, settings["causal"])
        case "softmax":
            height, width = (1, *out.shape)[-2:]
            visible = width - height + 1 if settings["causal"] else width
            return layers.by_rows(device, node.op, results, given["x"], height, visible)
        case "normalise":
            rest = settings["epsilon"], given.get("gain"), given.get("bias")
            name = "normalise" if settings.get("centred", True) else "rms_norm"
            return layers.by_rows(device, name, results, given["x"], *rest)
        case "unit_length":
            return layers.by_rows(device, node.op, results, given["x"])
        case "mean":
            return layers.mean(device, out, given["x"])
        case "argmax":
            return layers.argmax(device, out, given["x"])
        case "rotate":
            return embeddings.rotate(device, out, **given, **settings)
        case "gather" if given["table"].dtype in block_weights.TILES:
            return block_weights.expand(device, out, given["table"], given.get("ids"))
        case "gather":
            return embeddings.gather(device, out, *given.values())
        case _:
            assert node.op == "matvec"
            return block_weights.matvec(device, out, **given, **settings)


def multiply_adds(node: Node) -> int:
    """Of the operation as stated; one for each element where there is no product."""
    shapes, results = (
        {role: x.shape for role, x in node.inputs.items()},
        math.prod(node.output.shape),
    )
    if node.op == "attention":
        hidden = (shapes["q"][-2] - 1) / 2 if node.settings["causal"] else 0
        return int(2 * results * (shapes["k"][-2] - hidden))
    if node.op == "convolution":
        return results * node.settings["depth"]
    if node.op == "general":
        work = node.settings["work"]
        return math.prod(size for size, _ in (*work.kept, *(work.reduced or ())))
    if node.op in ("matmul", "matvec"):
        return results * shapes["a" if node.op == "matmul" else "x"][-1]
    return max(results, math.prod(shapes.get("x", ())))


def _least_general_bytes(work: Work) -> int:
    """What its places walk over. That leaves out the axes along which it gathers."""
    axes, most = (*work.kept, *(work.reduced or ())), Counter[Buffer]()
    for n, (memory, _) in enumerate(work.origins):
        if isinstance(memory, Buffer):
            count = math.prod(size for size, steps in axes if steps[n])
            most[memory] = max(most[memory], min(count, memory.size))
    return sum(buffer.dtype.itemsize * count for buffer, count in most.items())


def least_bytes(node: Node) -> int:
    """That it must read and write: each element of each operand once."""
    if node.op == "general":
        return _least_general_bytes(node.settings["work"])

    def size(role: str, ref: Ref) -> int:
        shape, strides = ref.shape, ref.layout.strides
        if role == "table":
            shape = (math.prod(node.output.shape[:-1]), shape[1])
        count = math.prod(n for n, s in zip(shape, strides, strict=True) if s)
        return ref.dtype.itemsize * min(count, ref.buffer.size)  # Windows may overlap.

    return sum(size(*x) for x in node.inputs.items()) + sum(size("", x) for x in node.outputs)
