"""`LockStep` is a simulator port, and is also offered here beside the tools."""

from warploom.sim.lockstep import LockStep

__all__ = ["LockStep"]
