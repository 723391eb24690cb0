"""What ``torch.compile`` calls: it has PyTorch decompose the graph, and derive the backward one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch.fx import GraphModule

from warploom.arch.errors import InputError
from warploom.graph import Program, Tensor, bisect
from warploom.graph.bisection import Finding
from warploom.graph.program import NodeProfile
from warploom.runtime import Device
from warploom.runtime.device import DEVICES
from warploom.torch.builder import PRECISIONS
from warploom.torch.decompositions import decompositions
from warploom.torch.plan import Plan
from warploom.torch.tensors import Copy, resident
from warploom.torch.watching import runs, watch_calls_of

_profiles: list[list[NodeProfile]] = []
_findings: list[list[Finding]] = []
_rehearsals: list[list[None]] = []


@contextmanager
def _collecting(lists: list[list[Any]]) -> Iterator[list[Any]]:
    lists.append(rows := [])
    try:
        yield rows
    finally:
        lists.pop()


@contextmanager
def profiling() -> Iterator[list[NodeProfile]]:
    """Compiled modules run node by node in here, and add a row for each to the list."""
    with _collecting(_profiles) as rows:
        yield rows


@contextmanager
def bisecting() -> Iterator[list[Finding]]:
    """Each graph that runs in here also goes through `graph.bisect`, which adds to the list."""
    with _collecting(_findings) as findings:
        yield findings


@contextmanager
def rehearsing() -> Iterator[None]:
    """For benchmarks: a call in here only prepares its weights, and its results mean nothing."""
    with _collecting(_rehearsals):
        yield


def _run(program: Program, results: Sequence[Tensor]) -> None:
    if _rehearsals:
        return
    if _findings:
        _findings[-1].append(bisect(*results))
    if _profiles:
        _profiles[-1] += program.profile()
    else:
        program.run()


def _precision(device: Device, asked: str | None, backward: bool) -> str:
    if not device.config.bf16 and asked in ("mixed", "tf32", "bfloat16"):
        raise InputError(
            f"the precision {asked} needs an array that has it: set bf16 in the config"
        )
    chosen = asked or ("mixed" if device.config.bf16 else "float16")
    return "tf32" if backward and chosen == "mixed" else chosen  # Gradients are too small for FP16.


def _form(value: object) -> object:
    if not isinstance(value, torch.Tensor):
        return value
    return value.shape, value.stride(), value.storage_offset()


class _Runner:
    """Runs one graph, which layers of one class may share.

    For each set of weights it keeps the plan of the latest shapes.
    """

    def __init__(self, module: GraphModule, asked: str | None, backward: bool) -> None:
        self._module, self._asked, self._backward = module, asked, backward
        self._device: Device | None = None
        self._plans: dict[tuple[Copy | None, ...], tuple[list[object], Plan]] = {}

    def __call__(self, *args: Any) -> list[Any]:  # noqa: ANN401
        if (device := DEVICES.current) is None:
            raise InputError("no device is open: call the module inside `with wl.Device():`")
        with device._memory.lock, torch.no_grad():
            runs["graphs"] += 1
            return self._plan(device, args).run(args, _run)

    def _plan(self, device: Device, args: Sequence[Any]) -> Plan:
        """With the arguments on the device."""
        if device is not self._device:
            self._device, self._plans = device, {}
        weights, forms = tuple(resident(device, x) for x in args), [*map(_form, args)]
        planned_for, plan = self._plans.get(weights, (None, None))
        if plan and plan.is_reusable and planned_for == forms:
            plan.load(args)
            return plan
        for key in [key for key in self._plans if any(x and x.storage() is None for x in key)]:
            del self._plans[key]
        plan = Plan(device, self._module, args, _precision(device, self._asked, self._backward))
        self._plans[weights] = forms, plan
        return plan


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:  # noqa: ANN401
    """The back end named ``"warploom"``. Its one option is ``precision``."""
    if mode:
        raise InputError(f"warploom has no modes, such as {mode!r}; they are Inductor's")
    others = dict(options or {})
    precision = others.pop("precision", None)
    if others or precision not in (None, *PRECISIONS):
        known = ", ".join(PRECISIONS)
        raise InputError(f"warploom's one option is precision, one of {known}; got {options}")
    lower = aot_autograd(
        fw_compiler=lambda graph, _: make_boxed_func(_Runner(graph, precision, backward=False)),
        bw_compiler=lambda graph, _: make_boxed_func(_Runner(graph, precision, backward=True)),
        decompositions=decompositions(),
    )
    return lower(module, inputs)


watch_calls_of(backend)
