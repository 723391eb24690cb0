"""What ``torch.compile`` calls: it has PyTorch decompose the graph, and derive the backward one."""

# PyTorch is optional, and without it the type checker takes this package for it.
# pyright: reportMissingImports=false, reportAttributeAccessIssue=false

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch.fx.passes.fake_tensor_prop import FakeTensorProp
from torch.nn.attention import SDPBackend, sdpa_kernel

from warploom.arch.errors import InputError
from warploom.graph.program import NodeProfile
from warploom.runtime.device import DEVICES
from warploom.torch.builder import PRECISIONS
from warploom.torch.operators import OPERATORS
from warploom.torch.plan import Plan, resident

# Operators of core ATen that PyTorch can also say in simpler ones.
_COMPOUND = """_softmax _log_softmax native_layer_norm native_layer_norm_backward native_group_norm
    _native_batch_norm_legit_no_training _native_batch_norm_legit_functional gelu hardtanh
    leaky_relu elu _adaptive_avg_pool2d native_batch_norm _native_batch_norm_legit"""

_profiles: list[list[NodeProfile]] = []


@contextmanager
def profiling() -> Iterator[list[NodeProfile]]:
    """Compiled modules run node by node in here, and add a row for each to the list."""
    _profiles.append(rows := [])
    try:
        yield rows
    finally:
        _profiles.pop()


@cache
def _decompositions() -> dict[Any, Any]:
    compound = get_decompositions([getattr(torch.ops.aten, name) for name in _COMPOUND.split()])
    table = {**dict(core_aten_decompositions().items()), **compound}
    return {op: how for op, how in table.items() if op.overloadpacket.__name__ not in OPERATORS}


def _runner(module: Any, precision: str | None) -> Any:  # noqa: ANN401
    """A function that runs the graph. It keeps its plan until shapes, weights or device change."""
    plans: dict[object, Plan] = {}

    def run(*args: Any) -> list[Any]:  # noqa: ANN401
        if (device := DEVICES.current) is None:
            raise InputError("no device is open: call the module inside `with wl.Device():`")
        chosen = precision or ("tf32" if device.config.bf16 else "float16")
        if chosen in ("tf32", "bfloat16") and not device.config.bf16:
            raise InputError(
                f"the precision {chosen} needs an array that has it: set bf16 in the config"
            )
        key = device, *(resident(device, x) or (x.shape if torch.is_tensor(x) else x) for x in args)
        with device._memory.lock:
            if key not in plans:
                plans.clear()
                FakeTensorProp(
                    module, torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)
                ).propagate(*args)
                plans[key] = Plan(device, module, args, chosen)
            return plans[key].run(args, _profiles[-1] if _profiles else None)

    return make_boxed_func(run)


def backend(module: Any, inputs: Sequence[Any], options: Mapping[str, Any] | None = None) -> Any:  # noqa: ANN401
    """The back end named ``"warploom"``. Its one option is ``precision``."""
    others = dict(options or {})
    precision = others.pop("precision", None)
    if others or precision not in (None, *PRECISIONS):
        known = ", ".join(PRECISIONS)
        raise InputError(f"warploom's one option is precision, one of {known}; got {options}")
    why = getattr(module, "compile_subgraph_reason", None)
    if why and why.graph_break:
        cause = why.reason.splitlines()[0]
        warnings.warn(
            f"PyTorch runs a part of this on the CPU, between two graphs: {cause}", stacklevel=1
        )
    lower = aot_autograd(
        fw_compiler=lambda graph, _: _runner(graph, precision), decompositions=_decompositions()
    )
    with sdpa_kernel(SDPBackend.MATH):  # Not the CPU's own attention.
        return lower(module, inputs)
