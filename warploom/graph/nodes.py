"""What a graph is made of: nodes, in the order in which they run, that read and write buffers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from warploom.ops.layout import Layout
from warploom.runtime import Array

SINGLE, HALF = np.dtype(np.float32), np.dtype(np.float16)
ELEMENTWISE = ("add", "multiply", "scale", "activate", "copy")
PRODUCTS = ("matmul", "convolution")  # They run on the array, and have an epilogue.
BY_ROWS = ("softmax", "normalise", "unit_length")


@dataclass(eq=False)
class Buffer:
    """Room for ``size`` elements: the user's ``array``, or else written once and placed by us."""

    size: int
    dtype: np.dtype
    array: Array | None = None

    @property
    def nbytes(self) -> int:
        """Its size in bytes."""
        return self.size * self.dtype.itemsize


class Ref(NamedTuple):
    """A tensor in a buffer. Slices, transposes and most reshapes change only this."""

    buffer: Buffer
    layout: Layout

    @staticmethod
    def new(shape: tuple[int, ...], dtype: np.dtype = SINGLE) -> "Ref":
        """A row-major tensor in a buffer of its own."""
        return Ref(Buffer(math.prod(shape), dtype), Layout(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """Its sizes."""
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype:
        """Its buffer's."""
        return self.buffer.dtype

    @property
    def row_major(self) -> bool:
        """Whether its elements follow each other."""
        return self.layout.strides == Layout(self.shape).strides

    @property
    def whole(self) -> bool:
        """Whether it is all of its buffer, in order."""
        return self.row_major and math.prod(self.shape) == self.buffer.size


@dataclass(frozen=True, eq=False)
class Node:
    """One operation. A pass that makes a node out of others keeps those as its ``parts``."""

    op: str
    inputs: Mapping[str, Ref]
    outputs: tuple[Ref, ...]  # The same values in each.
    settings: Mapping[str, Any] = field(default_factory=dict)
    layer: str = ""
    number: int = 0  # Its place among the nodes as they were built.
    parts: tuple["Node", ...] = ()

    @property
    def output(self) -> Ref:
        """The first output, and usually the only one."""
        return self.outputs[0]

    @property
    def originals(self) -> tuple["Node", ...]:
        """The nodes as they were built that do what this one does, in order."""
        return self.parts or (self,)

    @property
    def label(self) -> str:
        """What it does, such as ``matmul+add+gelu``."""
        if self.op == "attention":
            return self.op
        return "+".join(part.settings.get("function", part.op) for part in self.originals)

    def absorbing(self, *others: "Node", **changes: Any) -> "Node":  # noqa: ANN401
        """This node, changed to do the work of others too."""
        parts = {part.number: part for node in (self, *others) for part in node.originals}
        return replace(self, parts=tuple(parts[n] for n in sorted(parts)), **changes)
