"""A GPU that you can read, run and see into."""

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
