"""Tensors whose operations are noted in a graph, to be run later."""

import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.errors import InputError
from warploom.graph.nodes import HALF, SINGLE, Buffer, Node, Ref
from warploom.ops.block_weights import TILE, TILES, fits_matvec, tiled
from warploom.ops.gemm.problem import is_matrix
from warploom.ops.gguf_blocks import BLOCKS
from warploom.ops.layout import Layout, broadcast, permuted, reshaped, sliced, transposed
from warploom.ops.library import ACTIVATIONS
from warploom.runtime import Array, Device

_INDEX = np.dtype(np.int32)
_MOST_MATVEC_ROWS = 16  # Beyond them it is cheaper to expand quantised weights for the array.


class Graph:
    """The operations on some arrays of one device. A `Program` runs them."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._nodes: list[Node] = []
        self._layer = ""
        self._given: dict[Array, Buffer] = {}
        self._narrowed: dict[Buffer, Buffer] = {}

    def input(self, array: Array) -> "Tensor":
        """A device array of FP32, FP16 or INT32, as it will be when the graph runs.

        Quantised blocks are rearranged for the GPU at once, so later changes to them are not seen.
        """
        if not isinstance(array, Array) or array.device is not self.device:
            raise InputError("graph: an input must be an array of the graph's device (asarray)")
        if array.dtype in BLOCKS and array.ndim == 2 and array.size:
            array = tiled(self.device, array.get())
        if array.dtype not in (SINGLE, HALF, _INDEX, *TILES) or not array.size:
            got = array._summary
            raise InputError(f"graph: an input holds some float32, float16 or int32, got {got}")
        owner = array._owner  # Views of one array are one buffer, so that writes keep their order.
        if owner.dtype != array.dtype or min(array.strides, default=0) < 0:
            raise InputError(
                "graph: a view that runs backwards or changes the dtype needs a copy()"
            )
        buffer = self._given.setdefault(owner, Buffer(owner.size, owner.dtype, owner))
        *strides, offset = (n // array.itemsize for n in (*array.strides, array.ptr - owner.ptr))
        return Tensor(self, Ref(buffer, Layout(array.shape, tuple(strides), offset)))

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Count the cycles of what is built in here under ``name``."""
        outer, self._layer = self._layer, str(name)
        try:
            yield
        finally:
            self._layer = outer

    def _add(self, op: str, output: Ref, inputs: dict[str, Ref], **settings: Any) -> "Tensor":  # noqa: ANN401
        node = Node(op, inputs, (output,), settings, self._layer, len(self._nodes))
        self._nodes.append(node)
        return Tensor(self, output)


class Tensor:
    """A value in a `Graph`. Operations take FP32 or FP16, and give FP32."""

    def __init__(self, graph: Graph, ref: Ref) -> None:
        self._graph, self._ref = graph, ref
        self.shape, self.dtype = ref.shape, ref.dtype

    def __repr__(self) -> str:
        return f"<warploom.graph.Tensor {self.shape} of {self.dtype}>"

    def __getitem__(self, index: int | slice | tuple[int | slice, ...]) -> "Tensor":
        return self._view(sliced(self._ref.layout, index if isinstance(index, tuple) else (index,)))

    def __setitem__(self, index: int | slice | tuple[int | slice, ...], value: "Tensor") -> None:
        """Write into an input, such as a cache. Operations built later see the new values."""
        place, source = self[index]._floats("assignment"), self._other("assignment", value)
        if place.buffer.array is None or place.shape != source.shape:
            raise InputError(f"graph: {value} needs a part of an input of its shape, got {self}")
        if source.buffer is place.buffer:
            source = value._copy(value.dtype)._ref
        self._graph._add("copy", place, {"a": source})

    def transpose(self, *axes: int) -> "Tensor":
        """With the axes in this order; without any, with the last two swapped."""
        if not axes and len(self.shape) > 1:
            return self._view(transposed(self._ref.layout))
        if sorted(axes) != list(range(len(self.shape))):
            raise InputError(f"graph: {axes} is no order of the axes of {self}")
        return self._view(permuted(self._ref.layout, axes))

    def reshape(self, *shape: int) -> "Tensor":
        """The same elements in row-major order. They are copied if strides cannot say that."""
        if math.prod(Layout(shape).shape) != math.prod(self.shape):
            raise InputError(f"graph: cannot reshape {self} to {shape}")
        layout = reshaped(self._ref.layout, shape)
        return self._view(layout) if layout else self._packed(self.dtype).reshape(*shape)

    def astype(self, dtype: DTypeLike) -> "Tensor":
        """A row-major copy in FP32 or FP16."""
        if dtype not in (np.float32, np.float16, "float32", "float16"):
            raise InputError(f"graph: astype gives float32 or float16, not {dtype!r}")
        self._floats("astype")
        return self._copy(np.dtype(dtype))

    def __add__(self, other: "Tensor") -> "Tensor":
        return self._pairwise("add", other)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        if isinstance(other, int | float | np.floating):
            inputs = {"a": self._floats("*")}
            return self._graph._add("scale", Ref.new(self.shape), inputs, factor=float(other))
        return self._pairwise("multiply", other)

    __rmul__ = __mul__

    def __matmul__(self, other: "Tensor") -> "Tensor":
        """On the tensor core, so both are rounded to FP16. Leading dimensions broadcast."""
        a, b = self._floats("@"), self._other("@", other)
        if min(len(a.shape), len(b.shape)) < 2 or a.shape[-1] != b.shape[-2]:
            raise InputError(f"graph: @ takes m x k and k x n, got {a.shape} and {b.shape}")
        batch = _common(a.shape[:-2], b.shape[:-2])
        inputs = {"a": self._operand(batch), "b": other._operand(batch)}
        return self._graph._add("matmul", Ref.new((*batch, a.shape[-2], b.shape[-1])), inputs)

    def linear(self, weights: "Tensor") -> "Tensor":
        """``self @ weights.transpose()``, where the weights may also be quantised blocks."""
        if self._beside("linear", weights).dtype not in TILES:
            return self @ weights.transpose()
        k = weights._table()
        if self.shape[-1:] != (k,):
            raise InputError(f"graph: linear needs rows of {k} values for {weights}, got {self}")
        batch, config = self.shape[:-1], self._graph.device.config
        if math.prod(batch) > _MOST_MATVEC_ROWS or not fits_matvec(config, weights.dtype, k):
            return self @ weights._gather(None, HALF).transpose()
        inputs = {"x": self._packed(SINGLE)._ref, "w": weights._ref}
        return self._graph._add("matvec", Ref.new((*batch, weights.shape[0])), inputs)

    def take(self, ids: "Tensor") -> "Tensor":
        """The rows of a matrix that the INT32 ``ids`` name. One that it lacks is a fault."""
        if self._beside("take", ids).dtype != _INDEX:
            raise InputError(f"graph: take needs a tensor of int32, got {ids}")
        if self.dtype not in TILES:
            self._floats("take")
        table = self if self.dtype in TILES else self._packed(self.dtype)
        return table._gather(ids._packed(_INDEX)._ref, SINGLE)

    def activate(self, function: str) -> "Tensor":
        """One of the activations of ``ops.matmul``, by name."""
        if function not in ACTIVATIONS:
            raise InputError(f"graph: the activations are {', '.join(ACTIVATIONS)}; not {function}")
        inputs = {"a": self._floats(function)}
        return self._graph._add("activate", Ref.new(self.shape), inputs, function=function)

    def softmax(self, causal: bool = False) -> "Tensor":
        """Of each row. With ``causal`` the last row sees all columns, each before it one less."""
        if causal and (1, 1, *self.shape)[-2] > self.shape[-1]:
            raise InputError(f"graph: a causal softmax has no more rows than columns, got {self}")
        return self._by_rows("softmax", self.shape, causal=bool(causal))

    def normalise(self, epsilon: float = 1e-5, *, centred: bool = True) -> "Tensor":
        """Each row to mean 0 and variance 1: layer norm before its gain and bias.

        Unless ``centred``, each row is only divided by its root mean square: RMS norm.
        """
        return self._by_rows("normalise", self.shape, epsilon=float(epsilon), centred=bool(centred))

    def unit_length(self) -> "Tensor":
        """Each row divided by its length."""
        return self._by_rows("unit_length", self.shape)

    def mean(self) -> "Tensor":
        """Along the first axis."""
        return self._by_rows("mean", self.shape[1:])

    def argmax(self) -> "Tensor":
        """The first place of each row's largest value, as INT32."""
        return self._by_rows("argmax", self.shape[:-1], _INDEX)

    def _rotate(self, frequencies: "Tensor", start: int, neighbours: bool) -> "Tensor":
        """Rotary positions, as `ops.embeddings.rotate` describes them."""
        inputs = {"x": self._ref, "frequencies": frequencies._ref}
        settings = {"start": start, "neighbours": neighbours}
        return self._graph._add("rotate", Ref.new(self.shape), inputs, **settings)

    def _view(self, layout: Layout) -> "Tensor":
        return Tensor(self._graph, Ref(self._ref.buffer, layout))

    def _floats(self, operation: str) -> Ref:
        if self.dtype not in (SINGLE, HALF):
            raise InputError(f"graph: {operation} takes float32 or float16, got {self}")
        return self._ref

    def _other(self, operation: str, other: object) -> Ref:
        return self._beside(operation, other)._floats(operation)

    def _beside(self, operation: str, other: object) -> "Tensor":
        if not isinstance(other, Tensor) or other._graph is not self._graph:
            raise InputError(f"graph: {operation} takes tensors of one graph, got {other!r}")
        return other

    def _copy(self, dtype: np.dtype) -> "Tensor":
        source = self._ref if self.dtype == dtype == _INDEX else self._floats("this operation")
        return self._graph._add("copy", Ref.new(self.shape, dtype), {"a": source})

    def _packed(self, dtype: np.dtype) -> "Tensor":
        """Row-major and of that dtype, with a copy only if it is not."""
        return self if self._ref.row_major and self.dtype == dtype else self._copy(dtype)

    def _pairwise(self, op: str, other: object) -> "Tensor":
        a, b = self._floats(op), self._other(op, other)
        return self._graph._add(op, Ref.new(_common(a.shape, b.shape)), {"a": a, "b": b})

    def _by_rows(
        self, op: str, shape: tuple, dtype: np.dtype = SINGLE, **settings: float
    ) -> "Tensor":
        if not self.shape:
            raise InputError(f"graph: {op} needs at least one axis")
        inputs = {"x": self._packed(SINGLE)._ref}
        return self._graph._add(op, Ref.new(shape, dtype), inputs, **settings)

    def _operand(self, batch: tuple[int, ...]) -> Ref:
        """As the array takes it. A result is narrowed as a whole, once for all its views."""
        (buffer, layout), narrowed = self._ref, self._graph._narrowed
        if not is_matrix(layout) or (buffer.dtype != HALF and buffer.array is not None):
            turned = layout.strides[-2] == 1 != layout.strides[-1]  # Then it stays so.
            narrow = self.transpose()._copy(HALF).transpose() if turned else self._copy(HALF)
            buffer, layout = narrow._ref
        elif buffer.dtype != HALF:
            if buffer not in narrowed:
                narrowed[buffer] = self._view(Layout((buffer.size,)))._copy(HALF)._ref.buffer
            buffer = narrowed[buffer]
        return Ref(buffer, broadcast(layout, (*batch, *self.shape[-2:])))

    def _table(self) -> int:
        """The length of its rows, in numbers."""
        if len(self.shape) != 2 or not self._ref.row_major:
            raise InputError(f"graph: a table or quantised weights are a whole matrix, got {self}")
        if self.dtype not in TILES:
            return self.shape[1]
        if self._ref.layout.offset % (TILE * self.shape[1]):
            raise InputError(
                f"graph: a part of quantised weights starts at a multiple of {TILE} rows"
            )
        return self.shape[1] * TILE

    def _gather(self, ids: Ref | None, dtype: np.dtype) -> "Tensor":
        shape = (*(ids.shape if ids else self.shape[:1]), self._table())
        inputs = {"table": self._ref} | ({"ids": ids} if ids else {})
        return self._graph._add("gather", Ref.new(shape, dtype), inputs)


def _common(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, np.broadcast_shapes(first, second)))
    except ValueError:
        raise InputError(f"graph: the shapes {first} and {second} do not broadcast") from None
