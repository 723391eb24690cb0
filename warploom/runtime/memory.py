"""A device's global memory as the host uses it: who owns what, and copies in and out."""

import gc
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from warploom.arch.config import PLACEMENT_PERIOD
from warploom.arch.errors import Error, OutOfMemory
from warploom.runtime.allocator import Allocator
from warploom.runtime.driver import Driver

_ROOM_FOR_MODULES = 1 << 20


class Memory:
    """The heap of one device. ``copied_bytes`` counts the data that has crossed to or from it."""

    def __init__(self, driver: Driver, end: int) -> None:
        self._driver: Driver | None = driver
        self._observers, self.lock = driver.observers, driver.lock
        self._allocator = Allocator(driver.heap_start, end)
        self._end, self._floor = end, 0
        self._held: list[int] = []
        self.copied_bytes = 0

    @property
    def driver(self) -> Driver:
        """The driver, while the device is open."""
        if self._driver is None:
            raise Error("the device is closed")
        return self._driver

    @property
    def top(self) -> int:
        """The end of what is allocated."""
        with self.lock:
            return self._allocator.top

    @property
    def free_bytes(self) -> int:
        """What is not allocated."""
        with self.lock:
            return self._allocator.free_bytes

    def find(self, address: int) -> range | None:
        """The allocation that holds ``address``, with its padding."""
        with self.lock:
            found = self._allocator.find(address)
            return None if found and found.start in self._held else found

    def close(self) -> None:
        """Refuse all further use."""
        self._driver = None

    def allocate(
        self, owner: object, size: int, *, code: bool = False, host_visible: bool = False
    ) -> int:
        """The address of ``size`` bytes, which stay taken while ``owner`` lives."""
        with self.lock:
            _ = self.driver
            try:
                address = self._allocator.allocate(size, 0 if code else self._floor)
            except OutOfMemory:
                gc.collect()  # Arrays that only a cycle of references keeps.
                self._release_held()
                address = self._allocator.allocate(size)
            weakref.finalize(owner, self._free, address).atexit = False
            for observer in [] if code else self._observers:
                observer.allocated(address, size, host_visible=host_visible)
            return address

    def upload(self, address: int, data: np.ndarray, *, charged: bool = True) -> None:
        """Copy bytes to the device. Those that stand for host memory are not ``charged``."""
        with self.lock:
            self.driver.write(address, data, fresh=False)
            self.copied_bytes += data.size * charged
            for observer in self._observers:
                observer.copied_in(address, data)

    def download(self, address: int, size: int) -> np.ndarray:
        """Copy bytes from the device."""
        with self.lock:
            self.copied_bytes += size
            for observer in self._observers:
                observer.copied_out(address, size)
            return np.array(self.driver.view(address, size))

    def note_source(self, address: int, source: int, size: int) -> None:
        """The bytes just uploaded to ``address`` had been downloaded from ``source``."""
        for observer in self._observers:
            observer.copied_within(address, source, size)

    def load_code(self, address: int, image: bytearray) -> None:
        """Place a module, in a way that leaves no mark on a measurement."""
        with self.lock:
            self.driver.write(address, image, fresh=address < self._floor)

    @contextmanager
    def repeatable(self) -> Iterator[None]:
        """Place new arrays so that their timing does not depend on what else is allocated.

        They go above everything, from the start of a period. Modules go below them, into memory
        that no launch in here has used, since what is freed there is held back until the end.
        """
        floor = ((self.top + _ROOM_FOR_MODULES) // PLACEMENT_PERIOD + 1) * PLACEMENT_PERIOD
        self._floor = floor if floor < self._end else 0
        try:
            yield
        finally:
            self._release_held()

    def _release_held(self) -> None:
        with self.lock:
            self._floor = 0
            while self._held:
                self._allocator.free(self._held.pop())

    def _free(self, address: int) -> None:
        """The garbage collector calls this in any thread, so it must not wait for the lock."""
        if self.lock.is_inherited:
            return
        for observer in self._observers:
            observer.freed(address)
        if address < self._floor:
            self._held.append(address)
        else:
            self._allocator.free(address)
