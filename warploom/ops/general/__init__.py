"""Kernels that are written from a formula: elementwise chains, reductions, gather and scatter."""
