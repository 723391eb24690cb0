"""ATen's operators as terms, by name. PyTorch decomposes others into these.

Each takes the builder, a term with the shape and dtype of its result, and ATen's arguments.
"""

from warploom.torch.operators import (  # noqa: F401
    convolution,
    indexing,
    layers,
    ordering,
    pointwise,
    pooling,
    random_numbers,
    reductions,
    views,
)
from warploom.torch.operators.table import OPERATORS

__all__ = ["OPERATORS"]
