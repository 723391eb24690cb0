"""Workloads over many configurations, on Dask, into CSV and plots."""
