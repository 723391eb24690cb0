"""Turns terms into the nodes of a graph. A term stays a formula until something needs it stored.

Where the graph has an operation of its own, such as the bias after a product or a softmax, that is
what is built, so that the graph's passes can fuse it.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

from warploom.graph import Graph, Program, Tensor
from warploom.graph.nodes import HALF, Buffer, Ref
from warploom.ops import layout as layouts
from warploom.ops.gemm.problem import is_matrix
from warploom.ops.general import terms
from warploom.ops.general.functions import call
from warploom.ops.general.source import Store, work_of
from warploom.ops.general.terms import LOAD, SINGLE, Call, Place, Term, Total, cast
from warploom.ops.layout import Layout
from warploom.runtime import Array, Device

#: For each precision, what the FP32 operands of matrix products and of convolutions become. On the
#: array an FP32 is a TF32, and None stands for the lanes.
PRECISIONS = {
    "mixed": (SINGLE, HALF),
    "tf32": (SINGLE, SINGLE),
    "float16": (HALF, HALF),
    "bfloat16": (np.dtype(bfloat16),) * 2,
    "float32": (None, None),
}
#: What the epilogue of each product can do, in its order.
_EPILOGUES = {
    "matmul": ("scale", "bias", "residual", "activate"),
    "convolution": ("multiply", "bias", "residual", "activate"),
}


def address_of(ref: Ref) -> Term:
    """Of each element."""
    size, layout = ref.dtype.itemsize, ref.layout
    steps = [size * n for n in layout.strides]
    return terms.linear(ref.shape, steps, size * layout.offset, ref.buffer)


def read(ref: Ref) -> Term:
    """Its elements."""
    return terms.load(address_of(ref), ref.dtype)


def _where(term: Term) -> Ref | None:
    """The tensor that a term merely reads, if it does."""
    match term.formula:
        case Call(code, dtype, (Place(memory=Buffer() as buffer) as place,)) if code == LOAD:
            numbers = [n // dtype.itemsize for n in (*place.padded(term.ndim), place.origin)]
            if min(numbers) >= 0:
                return Ref(buffer, Layout(term.shape, tuple(numbers[:-1]), numbers[-1]))
    return None


def _places(term: Term) -> Iterator[tuple[object, Sequence[int]]]:
    """The memory of each place, and its steps along the term's axes."""
    for part in term.parts():
        if isinstance(part, Place):
            yield part.memory, part.padded(term.ndim)
        elif isinstance(part, Total):
            yield from ((memory, steps[: term.ndim]) for memory, steps in _places(part.term))


def falling(steps: Sequence[int]) -> list[int]:
    """The axes from the slowest to the fastest. Those without a step keep their places."""
    moving = iter(sorted((n for n, s in enumerate(steps) if s), key=lambda n: -abs(steps[n])))
    return [next(moving) if step else n for n, step in enumerate(steps)]


def _natural_layout(term: Term, favoured: Container[object]) -> Layout:
    """In the order of the term's largest operand, so that both are walked through line by line."""

    def rank(place: tuple[object, Sequence[int]]) -> tuple[int, bool]:
        memory, steps = place
        sizes = (size for size, step in zip(term.shape, steps, strict=True) if step)
        return math.prod(sizes), memory in favoured

    operands = [place for place in _places(term) if place[0]]
    order = falling(max(operands, key=rank, default=(None, [0] * term.ndim))[1])
    packed = Layout(tuple(term.shape[axis] for axis in order))
    return layouts.permuted(packed, np.argsort(order).tolist())


def _unrepeated(term: Term) -> Term:
    """With the size 1 along each axis on which it does not depend."""
    moves = [steps for _, steps in _places(term)]
    shape = (size if any(x[n] for x in moves) else 1 for n, size in enumerate(term.shape))
    is_total = any(isinstance(part, Total) for part in term.parts())
    return term if is_total else Term(tuple(shape), term.formula)


class Builder:
    """A graph under construction.

    Attributes:
        label: The name of the nodes that are made from formulas.
        seed: The array from which random numbers are derived, once any are.
        has_looked: Whether the graph's shape depends on the data.
    """

    def __init__(self, device: Device, precision: str, new_seed: Callable[[], np.ndarray]) -> None:
        self.graph, self.label, self.has_looked = Graph(device), "", False
        self.seed: Array | None = None
        self._formats, self._new_seed, self._streams = PRECISIONS[precision], new_seed, 0
        self._stored: dict[object, Buffer] = {}
        self._made: dict[Buffer, Ref] = {}  # By the graph's own operations.
        self._open: dict[Buffer, Sequence[str]] = {}  # Products, and the steps that may follow.

    # ---- Formulas

    def random_stream(self) -> tuple[Term, int]:
        """Two words that are new in each run, and a number that is new in each call."""
        if self.seed is None:
            self.seed = self.graph.device.asarray(self._new_seed())
        self._streams += 1
        words = Buffer(self.seed.size, self.seed.dtype, self.seed)
        return read(Ref(words, Layout(self.seed.shape))), self._streams

    def write(self, target: Ref, store: Store) -> Ref:
        """A node that writes into ``target``."""
        if store.address.size:
            work = work_of(store)
            sources = {m: None for m, _ in work.origins[1:] if isinstance(m, Buffer)}
            inputs = {str(n): Ref(m, Layout((m.size,))) for n, m in enumerate(sources)}
            self.graph._add("general", target, inputs, work=work, store=store, function=self.label)
        return target

    def copy(self, term: Term) -> Ref:
        """The term in a new row-major buffer."""
        ref = Ref.new(term.shape, term.dtype)
        return self.write(ref, Store(address_of(ref), term))

    def _shared(self, term: Term, layout: Layout) -> Ref:
        """In a buffer that equal terms share."""
        key = work_of(Store(terms.linear(term.shape, layout.strides), term))
        if key not in self._stored:
            ref = Ref(Buffer(term.size, term.dtype), layout)
            self._stored[key] = self.write(ref, Store(address_of(ref), term)).buffer
        return Ref(self._stored[key], layout)

    def store(self, term: Term) -> Ref:
        """The term in memory, in whatever order costs least."""
        if ref := _where(term):
            return ref
        small = _unrepeated(term)
        buffer, layout = self._shared(small, _natural_layout(small, self._made))
        return Ref(buffer, layouts.broadcast(layout, term.shape))

    def packed(self, term: Term) -> Ref:
        """The term in memory, in row-major order."""
        ref = _where(term)
        if ref and ref.row_major:
            return ref
        if ref and ref.buffer in self._made and term.size == ref.buffer.size:
            return self.node("copy", Ref.new(ref.shape, ref.dtype), {"a": ref})  # It may fuse.
        return self._shared(term, Layout(term.shape))

    def stored(self, term: Term) -> Term:
        """The term, as a read of memory."""
        return read(self.store(term))

    def settled(self, term: Term) -> Term:
        """The term, stored if it is computed from memory, so that it is cheap to read often."""
        is_computed = term.size and any(memory for memory, _ in _places(term))
        return self.stored(term) if is_computed else term

    def reshaped(self, term: Term, shape: Sequence[int]) -> Term:
        """The same elements in row-major order. They are stored if steps cannot say that."""
        if same := terms.reshaped(term, shape):
            return same
        buffer, layout = self.packed(term)
        return read(Ref(buffer, Layout(tuple(shape), (), layout.offset)))

    def look(self, term: Term) -> np.ndarray:
        """The term's values, which the GPU computes now, for a size that depends on them."""
        self.has_looked = True
        return Program(Tensor(self.graph, self.copy(term))).run()[0].get()

    # ---- The graph's own operations

    def node(self, op: str, out: Ref, inputs: dict[str, Ref], **settings: Any) -> Ref:  # noqa: ANN401
        """One of them."""
        self._made[out.buffer] = self.graph._add(op, out, inputs, **settings)._ref
        if op in _EPILOGUES:
            self._open[out.buffer] = _EPILOGUES[op]
        return out

    def newest_first(self, *values: Term) -> list[Term]:
        """Of two products that are added, the newer has the better chance to take in the other."""
        ages = {buffer: n for n, buffer in enumerate(self._open)}
        return sorted(values, key=lambda x: -ages.get(ref.buffer, -1) if (ref := _where(x)) else 1)

    def continued(self, op: str, x: Term, y: Term | None = None, **settings: Any) -> Term | None:  # noqa: ANN401
        """An operation on ``x``, if that is all of a product whose epilogue could do it."""
        ref = _where(x)
        if not ref or ref.buffer not in self._open or x.size != ref.buffer.size:
            return None
        order, sums = falling(ref.layout.strides), self._made[ref.buffer]
        if layouts.permuted(ref.layout, order) != Layout(tuple(x.shape[n] for n in order)):
            return None
        step, other = op, None
        if y:
            if np.broadcast_shapes(x.shape, y.shape) != x.shape or y.dtype != SINGLE:
                return None
            other = terms.reshaped(terms.permuted(terms.broadcast(y, x.shape), order), sums.shape)
            other = other and _unrepeated(other)
            if not other or other.shape[-1] != sums.shape[-1]:
                return None
            is_row = other.size == sums.shape[-1]
            if op == "multiply" and not is_row:
                return None
            if op == "add":
                step = "bias" if is_row and "bias" in self._open[ref.buffer] else "residual"
        if step not in (steps := self._open[ref.buffer]):
            return None
        inputs = {"a": sums} | ({"b": self._in_rows(other)} if other else {})
        out = self.node(op, Ref.new(sums.shape), inputs, **settings)
        self._open[out.buffer] = steps[steps.index(step) + 1 :]
        return read(Ref(out.buffer, ref.layout))

    def _in_rows(self, term: Term) -> Ref:
        ref = _where(term)
        return ref if ref and ref.layout.strides[-1] == 1 else self.packed(term)

    def array_format(self, dtype: np.dtype, *, convolution: bool = False) -> np.dtype | None:
        """What the array takes in the place of that dtype. None if its products are the lanes'."""
        if dtype == SINGLE:
            return self._formats[convolution]
        has_it = dtype == HALF or (dtype == bfloat16 and self.graph.device.config.bf16)
        return dtype if has_it else None

    def operand(self, term: Term, dtype: np.dtype, fits: Callable[[Layout], bool]) -> Ref:
        """Rounded to an `array_format`, in a layout that ``fits``, as row-major must."""
        ref = _where(term)
        if ref and ref.buffer in self._made and (term.dtype, dtype) == (SINGLE, HALF):
            if ref.buffer not in self._stored:  # As a whole, which its producer can do.
                whole = self._made[ref.buffer]
                narrow = self.node("copy", Ref.new(whole.shape, HALF), {"a": whole})
                self._stored[ref.buffer] = narrow.buffer
            term = read(Ref(self._stored[ref.buffer], ref.layout))
        term = call("to_tf32", term) if dtype == SINGLE else cast(term, dtype)
        ref = self.store(term)
        return ref if fits(ref.layout) else self.packed(term)

    def product(self, a: Term, b: Term) -> Term:
        """``a @ b`` of matrices or equal batches of them, before it is rounded."""
        dtype = self.array_format(a.dtype)
        if dtype is None or not a.size or not b.size:
            return self.stored(terms.product(self.settled(a), self.settled(b)))
        inputs = {"a": self.operand(a, dtype, is_matrix), "b": self.operand(b, dtype, is_matrix)}
        return read(self.node("matmul", Ref.new((*a.shape[:-1], b.shape[-1])), inputs))

    def by_rows(self, op: str, x: Term, **settings: Any) -> Ref:  # noqa: ANN401
        """Softmax or normalise along the last axis, in FP32."""
        return self.node(op, Ref.new(x.shape), {"x": self.packed(cast(x, SINGLE))}, **settings)
