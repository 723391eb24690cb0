"""One user of a device at a time."""

import os
import threading

from warploom.arch.errors import Error


class DeviceLock:
    """Makes threads take turns, and refuses a forked child. Its holder may take it again.

    A child shares the simulator's pipe and the DRAM with its parent, but not the state of the
    allocator or of the queues, so whatever it did would spoil the parent's work.
    """

    def __init__(self) -> None:
        self._lock, self._process = threading.RLock(), os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork of the one that opened the device."""
        return os.getpid() != self._process

    def __enter__(self) -> None:
        if self.is_inherited:
            raise Error("a forked process cannot use its parent's device: open a Device of its own")
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
