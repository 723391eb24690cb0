"""A GPU that you can read, run and see into.

The packages are these. Imports point one way, with no cycle, which ``make lint`` checks.

    arch       the facts that all share: instructions, registers, counters, `Config`
    files      reading and writing users' files
    external   finding and running outside programs, and the cache of their builds
    verilog    Amaranth to Verilog, the export, synthesis and the bitstream
    sim        building and running a simulator, waveforms, lock step
    compiler   CUDA to ELF, through PTX
    runtime    devices and launches
    cudart     the CUDA runtime API, above the runtime
    kernels    the ``.cu`` files
    ops        their entry points in Python
    triton     Triton's back end, from its IR to CUDA C++
    graph      the tensor graph, its passes, and the models
    torch      PyTorch's back end, from ATen to the graph
    tools      trace, profile, sanitize, debug and capture
    bench      problems with their checks, benchmark records, sweeps
    cli        the command

``hw``, ``refmodels`` and ``tb`` lie beside this folder, and install inside it. The links of those
names here are for editors and the type checker.
"""

import importlib
from typing import TYPE_CHECKING

from warploom.arch.config import Config
from warploom.arch.errors import (
    CompileError,
    ConfigError,
    Error,
    HostError,
    InputError,
    KernelFault,
    LaunchError,
    OutOfMemory,
    SimulatorError,
    Timeout,
)

if TYPE_CHECKING:
    from warploom import ops
    from warploom.runtime import Array, Device

__all__ = [
    "Array",
    "CompileError",
    "Config",
    "ConfigError",
    "Device",
    "Error",
    "HostError",
    "InputError",
    "KernelFault",
    "LaunchError",
    "OutOfMemory",
    "SimulatorError",
    "Timeout",
    "ops",
]


def __getattr__(name: str) -> object:
    """Import the upper layers on first use: every subpackage passes through this file."""
    if name == "ops":
        return importlib.import_module("warploom.ops")
    if name in ("Array", "Device"):
        return getattr(importlib.import_module("warploom.runtime"), name)
    raise AttributeError(f"module 'warploom' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
