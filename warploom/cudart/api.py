"""A context with the whole runtime API: importing each part registers its functions."""

from warploom.cudart import (  # noqa: F401
    api_arrays,
    api_blas,
    api_copies,
    api_device,
    api_graphs,
    api_kernels,
    api_limits,
    api_memory,
    api_nvtx,
    api_pools,
    api_streams,
    api_textures,
)
from warploom.cudart.context import Context

__all__ = ["Context"]
