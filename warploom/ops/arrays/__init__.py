"""What a device array can do, with NumPy's rules, as launches of the general kernels."""
