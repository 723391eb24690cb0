"""One graph of ATen's, for one device and one set of shapes: lowered once, and run many times."""

# PyTorch is optional, and without it the type checker takes this package for it.
# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx.node import map_arg
from torch.utils.weak import WeakIdKeyDictionary

from warploom.arch.errors import InputError
from warploom.graph import Program
from warploom.graph.program import NodeProfile
from warploom.ops.general import terms
from warploom.ops.general.terms import Term
from warploom.ops.library import run
from warploom.runtime import Array, Device
from warploom.runtime.host_data import as_numpy
from warploom.torch.builder import Builder, read
from warploom.torch.operators import OPERATORS, PREDICATES

_LONGEST_FORMULA = 80  # In parts. A longer chain is cut, or its kernel would run out of registers.
_WEIGHTS = WeakIdKeyDictionary()  # The copy of each parameter, which all plans share.


def _dtype(dtype: Any) -> np.dtype:  # noqa: ANN401
    found = [each for each in terms.DTYPES if f"torch.{each.name}" == str(dtype)]
    if not found:
        raise InputError(f"the GPU does not compute with {dtype}")
    return found[0]


class Copy:
    """A tensor of the host's on the device."""

    def __init__(self, device: Device, tensor: Any) -> None:  # noqa: ANN401
        self.array, self.digest = device.empty(tuple(tensor.shape), _dtype(tensor.dtype)), b""

    def update(self, tensor: Any, *, always: bool) -> None:  # noqa: ANN401
        """Contents are compared, since a write through ``.data`` leaves no other trace."""
        raw = np.ascontiguousarray(as_numpy(tensor, None)).reshape(-1).view(np.uint8)
        digest = b"" if always else hashlib.sha256(raw.data).digest()
        if always or digest != self.digest:
            self.array._memory.upload(self.array.ptr, raw)
            self.digest = digest


def resident(device: Device, value: Any) -> Copy | None:  # noqa: ANN401
    """The lasting copy of a parameter; None for anything else."""
    if not isinstance(value, torch.nn.Parameter):
        return None
    copy, wanted = _WEIGHTS.get(value), (device, tuple(value.shape), _dtype(value.dtype))
    if copy is None or (copy.array.device, copy.array.shape, copy.array.dtype) != wanted:
        copy = _WEIGHTS[value] = Copy(device, value)
    return copy


def _name(node: Any) -> str | None:  # noqa: ANN401
    """Of an operator on tensors. The other nodes count sizes, or pick from a list."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return None
    name = node.target.overloadpacket.__name__
    return name if node.target.namespace in ("aten", "prims") else str(node.target)


def _refuse_missing(nodes: Sequence[Any]) -> None:
    known = {None, "sym_size", "sym_numel", *OPERATORS}
    missing = {str(node.target) for node in nodes if _name(node) not in known}
    missing |= {
        str(n.target) for n in nodes if isinstance(n.target, torch._ops.HigherOrderOperator)
    }
    if missing:
        raise InputError(f"warploom has no lowering for {', '.join(sorted(missing))}")


def _lower(b: Builder, node: Any, args: Any, options: Any) -> Any:  # noqa: ANN401
    name, example = _name(node), node.meta.get("val")
    if name is None:
        return node.target(*args, **options)
    if name in ("sym_size", "sym_numel"):
        return args[0].shape[args[1]] if name == "sym_size" else args[0].size
    several = isinstance(example, list | tuple)
    outs = [
        Term(tuple(x.shape), terms.scalar(0, _dtype(x.dtype)).formula)
        for x in (example if several else [example])
    ]
    if name in PREDICATES:
        given = map_arg(node.args, lambda each: each.meta["val"])
        options = {"common": _dtype(torch.result_type(given[0], given[-1]))}
    try:
        results = OPERATORS[name](b, outs[0], *args, **options)
    except (InputError, TypeError) as error:  # The second is an overload with other arguments.
        raise InputError(f"warploom cannot lower this {node.target}: {error}") from error
    made = []
    for term, out in zip(results if several else [results], outs, strict=True):
        term = terms.broadcast(terms.cast(term, out.dtype), out.shape)
        is_shared = len(node.users) > 1 and not several
        made.append(
            b.settled(term) if is_shared or len([*term.parts()]) > _LONGEST_FORMULA else term
        )
    return made if several else made[0]


class Plan:
    """``module`` has an example of the right shape for each node, and ``args`` are its inputs."""

    def __init__(self, device: Device, module: Any, args: Sequence[Any], precision: str) -> None:  # noqa: ANN401
        *nodes, last = module.graph.nodes
        _refuse_missing(nodes)
        b, values = Builder(device, precision), {}
        self._copies: dict[int, tuple[Copy, bool]] = {}  # And whether it is a weight.
        self._given: dict[Any, int] = {}
        for n, node in enumerate(node for node in nodes if node.op == "placeholder"):
            self._given[node], values[node] = n, args[n]
            if isinstance(args[n], torch.Tensor):
                weight = resident(device, args[n])
                self._copies[n] = copy, is_weight = weight or Copy(device, args[n]), bool(weight)
                values[node] = read(b.input(copy.array, constant=is_weight))
        for node in nodes:
            if node.op == "get_attr":
                values[node] = read(
                    b.input(device.asarray(getattr(module, node.target)), constant=True)
                )
            elif node.op == "call_function":
                path, _ = [("", None), *node.meta.get("nn_module_stack", {}).values()][-1]
                b.label = _name(node) or b.label
                with b.graph.layer(path):
                    values[node] = _lower(b, node, *map_arg((node.args, node.kwargs), values.get))

        self._returned, self._numbers, self._examples, results = last.args[0], {}, {}, []
        b.label = "result"
        for node in dict.fromkeys(x for x in self._returned if isinstance(x, torch.fx.Node)):
            if not isinstance(values[node], Term):
                self._numbers[node] = values[node]
            elif node not in self._given:
                example = node.meta["val"]  # Its order in memory is what PyTorch counts on.
                order = sorted(range(example.ndim), key=lambda axis: -example.stride(axis))
                self._examples[node] = example.dtype, np.argsort(order).tolist()
                results.append(b.result(terms.permuted(values[node], order)))
        self._program = Program(*results) if results else None
        self._preparation, self._prepared_for = b.preparation, None
        self._constants = b._constant  # Launches hold only the addresses of these arrays.

    def run(self, args: Sequence[Any], profile: list[NodeProfile] | None) -> list[Any]:
        """Copy in what has changed, launch, and copy the results out."""
        for n, (copy, is_weight) in self._copies.items():
            copy.update(args[n], always=not is_weight)
        if (digests := [copy.digest for copy, _ in self._copies.values()]) != self._prepared_for:
            run(*self._preparation)
            self._prepared_for = digests
        found = {node: args[n] for node, n in self._given.items()} | self._numbers
        if self._program:
            if profile is None:
                self._program.run()
            else:
                profile += self._program.profile()
            arrays = self._program._arrays.values()
            for (node, (dtype, order)), array in zip(self._examples.items(), arrays, strict=True):
                found[node] = _tensor(array, dtype).permute(order)
        return [found[x] if isinstance(x, torch.fx.Node) else x for x in self._returned]


def _tensor(array: Array, dtype: Any) -> Any:  # noqa: ANN401
    return torch.from_numpy(array.get().view(f"i{array.itemsize}")).view(dtype)
