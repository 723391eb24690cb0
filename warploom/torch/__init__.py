"""PyTorch's back end: ``torch.compile(module, backend="warploom")``."""

from warploom.torch.compiling import backend, bisecting, profiling

__all__ = ["backend", "bisecting", "profiling"]
