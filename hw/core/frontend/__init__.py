"""Fetch, decode and the instruction buffer."""
