"""Tools built on the runtime. Each gives a ``with`` block a device, and watches what runs on it."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from warploom.tools.captures.recorder import capture
    from warploom.tools.captures.replayer import replay
    from warploom.tools.debug.debugger import debugger
    from warploom.tools.profile.profiler import Profiler
    from warploom.tools.sanitize.sanitizer import Sanitizer
    from warploom.tools.trace.tracer import Tracer

__all__ = ["Profiler", "Sanitizer", "Tracer", "capture", "debugger", "replay"]

_HOMES = {
    "Profiler": "profile.profiler",
    "Sanitizer": "sanitize.sanitizer",
    "Tracer": "trace.tracer",
    "capture": "captures.recorder",
    "debugger": "debug.debugger",
    "replay": "captures.replayer",
}


def __getattr__(name: str) -> object:
    """Load a tool on first use."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
