"""Turns terms into the nodes of a graph. A term stays a formula until something needs it stored."""

import math

import numpy as np
from ml_dtypes import bfloat16

from warploom.graph import Graph, Tensor
from warploom.graph.nodes import HALF, Buffer, Ref
from warploom.ops.general import terms
from warploom.ops.general.launch import launches
from warploom.ops.general.source import Store, work_of
from warploom.ops.general.terms import LOAD, SINGLE, Call, Place, Term, Total, cast
from warploom.ops.layout import Layout, broadcast
from warploom.runtime import Array, Device
from warploom.runtime.launch import Launch

PRECISIONS = {"tf32": SINGLE, "float16": HALF, "bfloat16": np.dtype(bfloat16), "float32": None}


def address_of(ref: Ref) -> Term:
    """Of each element."""
    size, layout = ref.dtype.itemsize, ref.layout
    return terms.linear(
        ref.shape, [size * n for n in layout.strides], size * layout.offset, ref.buffer
    )


def read(ref: Ref) -> Term:
    """Its elements."""
    return terms.load(address_of(ref), ref.dtype)


def _memories(term: Term) -> list[Buffer]:
    found = [
        x.memory for x in term.parts() if isinstance(x, Place) and isinstance(x.memory, Buffer)
    ]
    return found + [m for x in term.parts() if isinstance(x, Total) for m in _memories(x.term)]


class Builder:
    """A graph under construction. ``preparation`` computes all that depends on weights alone."""

    def __init__(self, device: Device, precision: str) -> None:
        self.graph, self.precision, self.label = Graph(device), precision, ""
        self.preparation: list[Launch] = []
        self._constant: set[Buffer] = set()
        self._stored: dict[object, Ref] = {}

    def input(self, array: Array, *, constant: bool) -> Ref:
        """An array that the graph reads."""
        buffer = Buffer(array.size, array.dtype, array)
        self._constant.update([buffer] * constant)
        return Ref(buffer, Layout(array.shape))

    def write(self, target: Ref, store: Store) -> Tensor:
        """A node that writes into ``target``."""
        work = work_of(store)
        read_from = {m: None for m, _ in work.origins[1:] if isinstance(m, Buffer)}
        inputs = {str(n): Ref(m, Layout((m.size,))) for n, m in enumerate(read_from)}
        return self.graph._add("general", target, inputs, work=work, function=self.label)

    def result(self, term: Term) -> Tensor:
        """The term in a new buffer."""
        ref = Ref.new(term.shape, term.dtype)
        return self.write(ref, Store(address_of(ref), term))

    def store(self, term: Term) -> Ref:
        """The term in a row-major buffer that equal terms share."""
        key = (
            term.shape,
            work_of(Store(terms.linear(term.shape, terms.row_major(term.shape)), term)),
        )
        if key in self._stored:
            return self._stored[key]
        if self._constant.issuperset(_memories(term)):
            ref = self.input(self.graph.device.empty(term.shape, term.dtype), constant=True)
            work = work_of(Store(address_of(ref), term))
            self.preparation += launches(self.graph.device, work, lambda x: x.array.ptr)
        else:
            ref = self.result(term)._ref
        self._stored[key] = ref
        return ref

    def settled(self, term: Term) -> Term:
        """The term, stored if it is computed from memory, so that it is cheap to read often."""
        formula = term.formula
        plain = (
            isinstance(formula, Call)
            and formula.code == LOAD
            and isinstance(formula.args[0], Place)
        )
        return term if plain or not _memories(term) else read(self.store(term))

    def on_the_array(self, dtype: np.dtype) -> bool:
        """Whether products of that dtype go to the tensor core."""
        if dtype == SINGLE:
            return self.precision != "float32"
        return dtype == HALF or (dtype == bfloat16 and self.graph.device.config.bf16)

    def operand(self, term: Term) -> Ref:
        """Rounded as the tensor core takes it."""
        if term.dtype == SINGLE:
            is_tf32 = self.precision == "tf32"
            term = terms.apply(
                "to_tf32({0})" if is_tf32 else "{0}", PRECISIONS[self.precision], term
            )
        return self.store(term)

    def gemm(self, d: Ref, **inputs: Ref) -> None:
        """``d = a @ b``, plus ``bias`` and ``c`` if they are given."""
        for role in "ab":
            buffer, layout = inputs[role]
            inputs[role] = Ref(buffer, broadcast(layout, (*d.shape[:-2], *layout.shape[-2:])))
        self.graph._add("matmul", d, inputs)

    def product(self, a: Term, b: Term, bias: Term | None = None) -> Term:
        """``a @ b + bias`` of matrices or equal batches of them, before it is rounded."""
        if self.on_the_array(a.dtype) and math.prod((*a.shape, *b.shape)):
            d = Ref.new((*a.shape[:-1], b.shape[-1]))
            row = {"bias": self.store(cast(bias, SINGLE))} if bias else {}
            self.gemm(d, a=self.operand(a), b=self.operand(b), **row)
            return read(d)
        sums = terms.product(self.settled(a), self.settled(b))
        return read(
            self.store(
                terms.apply("{0} + {1}", sums.dtype, sums, cast(bias, sums.dtype)) if bias else sums
            )
        )
