"""PyTorch's back end: ``torch.compile(module, backend="warploom")``."""

from warploom.torch.compiling import backend, profiling

__all__ = ["backend", "profiling"]
