"""Running one hardware block under cocotb.

``simulate`` is called by pytest; everything else by cocotb tests, inside the simulator. The clock
runs by itself with a period of 2 ns. Inputs start at zero, and registers and memories from random
bits, so a test of anything with state begins with ``reset``. Just after ``await tick(dut)`` a test
reads the values from before the edge, and what it writes is seen at the next one.
"""

import json
import os
import random
import sys
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from amaranth.lib import wiring
from cocotb.triggers import RisingEdge, Timer
from cocotb.types import LogicArray

from warploom.arch.hashing import digest
from warploom.external.build_cache import cached
from warploom.sim.build import PROGRAM, Builder
from warploom.sim.dram import DramContents, device_sources
from warploom.sim.launch import TOP, run_tests
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

Dut = Any
"""cocotb's handle of the block. Its attributes are the ports, as in ``dut.req__valid``."""


def simulate(
    component: wiring.Component,
    module: str,
    *,
    tests: str | None = None,
    parameters: Mapping[str, object] | None = None,
    dram_bytes: int = 0,
    style: Style = Style.FAST,
) -> None:
    """Build ``component`` and run the cocotb tests of ``module`` (pass ``__name__``) on it.

    ``tests`` is a regular expression that picks some of them by name. They can get ``parameters``,
    which must fit JSON, from ``parameter``. A component that holds the DRAM model gives its size
    as ``dram_bytes``. With ``WAVES=file.vcd`` in the environment the run is recorded there.
    Raises if a test fails, if none runs or if an ``Assert`` in the block fires.
    """
    __tracebackhide__ = True
    waves = os.environ.get("WAVES", "")
    kind = waves[-3:] if waves.endswith((".vcd", ".fst")) else None
    design, builder = convert(component, TOP, Style.TRACED if kind else style), Builder(kind)
    files = design.verilator_files() | (device_sources() if dram_bytes else {})
    name = f"block-{digest(builder.key, files)}"
    folder = cached(name, lambda draft: builder.build(draft, TOP, files))

    source = Path(sys.modules[module].__file__ or "")
    # By its full name if it has one: tests/ may hold a file of the same name.
    module = f"warploom.{module}" if module.startswith("tb.") else source.stem
    beside = [] if "." in module else [str(source.parent)]  # tb/random would hide Python's own.
    variables = {
        "PYTHONPATH": os.pathsep.join([*beside, *filter(None, sys.path)]),
        "WARPLOOM_TEST_PARAMETERS": json.dumps(dict(parameters or {})),
    }
    variables |= {"COCOTB_TEST_FILTER": tests} if tests else {}
    variables |= {"WARPLOOM_WAVES_FILE": waves, "WARPLOOM_WAVES_FIRST": "0"} if kind else {}
    with closing(DramContents(dram_bytes)) as dram:
        run_tests(folder / PROGRAM, module, variables | dram.variables, 1, [dram.descriptor])


def parameter(name: str, default: object = None) -> Any:  # noqa: ANN401
    """One of the ``parameters`` given to ``simulate``; ``default`` outside a simulator."""
    return json.loads(os.environ.get("WARPLOOM_TEST_PARAMETERS", "{}")).get(name, default)


def port(dut: Dut, *path: str | int) -> Dut:
    """A member of nested interfaces: ``port(dut, "clients", 0, "request.valid")``."""
    return dut["__".join(map(str, path)).replace(".", "__")]


async def tick(dut: Dut, cycles: int = 1) -> None:
    """Wait for rising edges of the clock."""
    for _ in range(cycles):
        await RisingEdge(dut.clk)


async def settle() -> None:
    """Let combinational logic follow the inputs just written."""
    await Timer(1, "ps")


async def reset(dut: Dut) -> None:
    """Hold the block in reset for a few cycles."""
    dut.rst.value = 1
    await tick(dut, 3)
    dut.rst.value = 0
    await tick(dut)


def _optional(dut: Dut, stream: str, member: str) -> Dut:
    return dut._get(f"{stream}.{member}".replace(".", "__"))


async def send(dut: Dut, stream: str, payloads: Iterable[int], stall: float = 0.0) -> None:
    """Feed a stream, pausing before each payload with probability ``stall`` in every cycle."""
    valid, payload = port(dut, stream, "valid"), port(dut, stream, "payload")
    ready = _optional(dut, stream, "ready")
    for bits in payloads:
        while random.random() < stall:
            valid.value = 0
            await tick(dut)
        valid.value, payload.value = 1, bits
        await tick(dut)
        while ready is not None and not ready.value:
            await tick(dut)
    valid.value = 0


async def receive(
    dut: Dut, stream: str, count: int, stall: float = 0.0
) -> tuple[list[LogicArray], int]:
    """Take ``count`` payloads from a stream; also gives the number of cycles that this took."""
    valid, payload = port(dut, stream, "valid"), port(dut, stream, "payload")
    ready = _optional(dut, stream, "ready")
    payloads, cycles = [], 0
    while len(payloads) < count:
        taking = ready is None or random.random() >= stall
        if ready is not None:
            ready.value = int(taking)
        await tick(dut)
        cycles += 1
        if taking and valid.value:
            value = payload.value
            payloads.append(value if isinstance(value, LogicArray) else LogicArray([value]))
    if ready is not None:
        ready.value = 0
    return payloads, cycles
