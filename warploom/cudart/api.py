"""A context with the whole runtime API: importing each part registers its functions."""

from warploom.cudart import api_device, api_kernels, api_limits, api_memory, api_streams
from warploom.cudart.context import Context

__all__ = ["Context", "api_device", "api_kernels", "api_limits", "api_memory", "api_streams"]
