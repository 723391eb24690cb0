"""Walks through a graph of ATen's, and gives each tensor a term.

Beside each value goes an example: a tensor without data, from which PyTorch tells the shape, the
dtype and the strides of each result.
"""

from collections.abc import Sequence
from operator import getitem
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import FakeTensorMode
from torch.fx import Node
from torch.fx.node import map_arg

from warploom.arch.errors import InputError
from warploom.ops.general import terms
from warploom.ops.general.terms import Term
from warploom.ops.layout import Layout
from warploom.torch.builder import Builder
from warploom.torch.operators import OPERATORS
from warploom.torch.operators.indexing import is_mask
from warploom.torch.operators.pointwise import PREDICATES
from warploom.torch.operators.table import filled
from warploom.torch.tensors import dtype_of, torch_dtype

_LONGEST_FORMULA = 80  # In parts. A longer chain is cut, or its kernel would run out of registers.
#: They touch no elements, so the examples can answer them.
_ABOUT_SHAPES = {
    *("sym_size", "sym_numel", "sym_stride", "sym_storage_offset", "sym_is_contiguous"),
    *("sym_constrain_range", "sym_constrain_range_for_size", "is_same_size"),
    *("_assert_scalar", "_assert_tensor_metadata"),
}
#: The host is told the one element of their operand.
_ABOUT_A_VALUE = {"_local_scalar_dense", "_assert_async"}
KNOWN = {*_ABOUT_SHAPES, *_ABOUT_A_VALUE, *OPERATORS}


def _name(node: Node) -> str | None:
    """Of an operator on tensors. The other nodes count sizes, or pick from a list."""
    if not isinstance(node.target, OpOverload):
        return str(node.target) if isinstance(node.target, HigherOrderOperator) else None
    name = node.target.overloadpacket.__name__
    return name if node.target.namespace in ("aten", "prims") else str(node.target)


def refuse_missing(nodes: Sequence[Node]) -> None:
    """By name, and all at once."""
    if missing := {str(node.target) for node in nodes if _name(node) not in {None, *KNOWN}}:
        raise InputError(f"warploom has no lowering for {', '.join(sorted(missing))}")


def base_of(node: Any) -> Node:  # noqa: ANN401
    """The node whose storage this one views, or else itself."""
    while getattr(node.target, "is_view", False) or (
        node.target is getitem and getattr(node.args[0].target, "is_view", False)
    ):
        node = node.args[0]
    return node


def _layout(example: torch.Tensor) -> Layout:
    return Layout(tuple(example.shape), example.stride(), int(example.storage_offset()))


class Lowering:
    """``values`` has a term for each tensor, and ``examples`` its example."""

    def __init__(self, builder: Builder) -> None:
        self.values: dict[Node, Any] = {}
        self.examples: dict[Node, Any] = {}
        self._b, self._fakes = builder, FakeTensorMode()

    def give(self, node: Node, given: object, value: object) -> None:
        """An input or a constant."""
        is_tensor = isinstance(given, torch.Tensor)
        self.examples[node] = self._fakes.from_tensor(given.detach()) if is_tensor else given
        self.values[node] = self._checked(value, self.examples[node]) if is_tensor else value

    def lower(self, node: Node) -> None:
        """A call, whose arguments have been lowered."""
        name = _name(node)
        path, _ = [("", None), *node.meta.get("nn_module_stack", {}).values()][-1]
        self._b.label = name or self._b.label
        try:
            with self._b.graph.layer(path.removeprefix("L['self']").lstrip(".")):
                self.values[node], self.examples[node] = self._results(node, name)
        except (InputError, TypeError) as error:  # The second is an overload with other arguments.
            raise InputError(f"warploom cannot lower this {node.target}: {error}") from error

    def _example(self, node: Any) -> Any:  # noqa: ANN401
        args, options = map_arg((node.args, node.kwargs), self.examples.get)
        with self._fakes:
            return node.target(*args, **options)

    def _results(self, node: Any, name: str | None) -> tuple[Any, Any]:  # noqa: ANN401
        b, (args, options) = self._b, map_arg((node.args, node.kwargs), self.values.get)
        if name is None:
            value = node.target(*args, **options)
            if value is None and node.target is getitem and node.users:
                raise InputError(f"the GPU does not compute this result of {node.args[0].target}")
            return self._shared(node, value), self._example(node)
        if name in _ABOUT_SHAPES:
            return (example := self._example(node)), example
        if name in _ABOUT_A_VALUE:
            value = node.target(torch.from_numpy(b.look(_widest(args[0]))), *args[1:], **options)
            return value, value
        if name in ("nonzero", "masked_select") or (name == "index" and any(map(is_mask, args[1]))):
            term = OPERATORS[name](b, None, *args)  # Only the data tell its shape.
            with self._fakes:
                example = torch.empty(term.shape, dtype=torch_dtype(term.dtype))
            return self._shared(node, self._checked(term, example)), example

        example = self._example(node)
        several = isinstance(example, list | tuple)
        examples = example if several else [example]
        outs = [x if x is None else filled(tuple(x.shape), 0, dtype_of(x)) for x in examples]
        if not any(out and out.size for out in outs):
            return outs if several else outs[0], example
        if name in PREDICATES:
            given = map_arg(node.args, self.examples.get)
            options = {
                "common": dtype_of(torch.empty(0, dtype=torch.result_type(given[0], given[-1])))
            }
        elif name.startswith("as_strided"):
            args = self._in_storage(node, example)
        results = OPERATORS[name](b, outs[0], *args, **options)
        made = list(map(self._checked, results if several else [results], examples))
        return made if several else self._shared(node, made[0]), example

    def _in_storage(self, node: Any, example: torch.Tensor) -> tuple[Any, ...]:  # noqa: ANN401
        """The arguments of ``as_strided`` and its scatter, which speak of a storage."""
        base = base_of(node.args[0])
        storage = self.values[base], _layout(self.examples[base])
        if _name(node) == "as_strided":
            return *storage, _layout(example)
        own, _, *where = map_arg(node.args, self.examples.get)
        return *storage, _layout(own.as_strided(*where)), self.values[node.args[1]], _layout(own)

    def _checked(self, term: Any, example: torch.Tensor | None) -> Term | None:  # noqa: ANN401
        """With the shape and the dtype that PyTorch says."""
        if example is None or term is None:
            return None
        shape, dtype = tuple(example.shape), dtype_of(example)
        if not example.numel():
            return filled(shape, 0, dtype)
        return terms.broadcast(terms.cast(term, dtype), shape)

    def _shared(self, node: Node, value: Any) -> Any:  # noqa: ANN401
        """Stored, if that is cheaper than to repeat its formula."""
        if not isinstance(value, Term) or not value.size:
            return value
        if len([*value.parts()]) > _LONGEST_FORMULA:
            return self._b.stored(value)
        return self._b.settled(value) if len(node.users) > 1 else value


def _widest(term: Term) -> Term:
    return terms.cast(term, terms.widened(term.dtype))
