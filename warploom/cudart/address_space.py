"""What a program's pointers point at: its own memory, or the GPU's, which it has mapped.

Managed and pinned memory is open to the program, and other allocations open when it touches them.
It writes there behind the runtime's back, so before the GPU runs, what is open is compared with a
snapshot, and each change is passed on as the copy that it amounts to.
"""

import mmap
from dataclasses import dataclass

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.errors import OutOfMemory
from warploom.cudart.codes import Refusal
from warploom.cudart.process import HostProcess
from warploom.runtime.memory import Memory

_GAP_BYTES = 64  # Changes that lie closer together count as one.


@dataclass(eq=False)
class Allocation:
    """Memory of the program's; ``kind`` is Device, Managed or Host. It is freed with this."""

    kind: str
    size: int
    address: int = 0


@dataclass(frozen=True)
class Variable:
    """A ``__device__`` or ``__constant__`` variable at ``address``, and the host's ``copy``."""

    copy: int
    address: int
    size: int


class AddressSpace:
    """The program's allocations by address, and access to whatever it can point at."""

    def __init__(self, memory: Memory, process: HostProcess, dram_bytes: int) -> None:
        self._memory, self._process, self._end = memory, process, GLOBAL_BASE + dram_bytes
        self.allocations: dict[int, Allocation] = {}
        self.registered: list[range] = []  # Memory of its own that the program has pinned.
        self._touched: list[range] = []
        self._open: list[range] = []
        self._managed: list[Variable] = []
        self._snapshots: dict[range | Variable, np.ndarray] = {}
        self._suspended = False

    def on_device(self, address: int, size: int = 1) -> bool:
        """Whether any of these bytes are global memory."""
        return address < self._end and address + size > GLOBAL_BASE

    def is_registered(self, address: int) -> bool:
        """Whether ``cudaHostRegister`` has pinned this byte."""
        return any(address in part for part in self.registered)

    def is_pageable(self, address: int) -> bool:
        """Whether this is plain memory of the program's, which no copy may use after its call."""
        return not self.on_device(address) and not self.is_registered(address)

    def reserve(self, kind: str, size: int) -> Allocation:
        """Memory that stays taken while the result lives. The program cannot free it."""
        new = Allocation(kind, size)
        try:
            new.address = self._memory.allocate(new, size, host_visible=kind != "Device")
        except OutOfMemory as error:
            raise Refusal("MemoryAllocation", str(error)) from None
        return new

    def allocate(self, kind: str, size: int) -> int:
        """The address of new memory."""
        new = self.reserve(kind, size)
        self.allocations[new.address] = new
        if kind != "Device":
            self._reopen()
        return new.address

    def free(self, address: int) -> None:
        """End an allocation."""
        self._collect()
        self._touched.clear()
        self.allocations.pop(address, None)
        self._reopen()

    def clear(self) -> None:
        """Free everything, without a word to the program."""
        self.allocations.clear()

    def extent(self, address: int) -> range | None:
        """The allocation that holds ``address``: the program's own, or an array of Python's."""
        found = self._memory.find(address)
        if found and (own := self.allocations.get(found.start)):
            found = range(own.address, own.address + own.size)
        return found if found and address in found else None

    def kind(self, address: int) -> str:
        """A ``cudaMemoryType``, less that prefix."""
        if (found := self.extent(address)) is None:
            return "Unregistered"
        return own.kind if (own := self.allocations.get(found.start)) else "Device"

    def read(self, address: int, size: int) -> np.ndarray:
        """Bytes from either side. The program's accesses to pinned memory are no copies."""
        if not self.on_device(address, size):
            return self._process.read(address, size)
        if self.kind(address) == "Host":
            return self._memory.driver.view(address, size).copy()
        return self._memory.download(address, size)

    def write(self, address: int, data: np.ndarray) -> None:
        """Change bytes on either side."""
        if not self.on_device(address, data.size):
            return self._process.write(address, data)
        self._memory.upload(address, data, charged=self.kind(address) != "Host")

    def note_source(self, address: int, source: int, size: int) -> None:
        """The bytes just written at ``address`` had been read from ``source``."""
        if self.on_device(address, size) and self.on_device(source, size):
            self._memory.note_source(address, source, size)

    def manage(self, variable: Variable) -> None:
        """Keep the host's copy of a ``__managed__`` variable equal to the device's."""
        self._managed.append(variable)
        self._snapshot(variable)

    def translate(self, pointer: int) -> int:
        """The device's address for a pointer into a managed variable; any other as it is."""
        for variable in self._managed:
            if 0 <= pointer - variable.copy < variable.size:
                return pointer - variable.copy + variable.address
        return pointer

    def touch(self, address: int) -> bool:
        """Open the allocation at ``address`` to the program, if there is one."""
        found = self._memory.find(address)
        if found is None or any(address in pages for pages in self._open):
            return False
        self._touched.append(found)
        self._reopen()
        return True

    def close_touched(self) -> None:
        """Make the program's next access to device memory ask again."""
        if self._touched:
            self._touched.clear()
            self._reopen()

    def refresh(self) -> None:
        """Take the snapshots anew, after the GPU or the runtime has written."""
        self._snapshots.clear()
        self._suspended = False
        for part in [*self._open, *self._managed]:
            self._snapshot(part)

    def suspend(self) -> None:
        """The program stands still until ``refresh``: no change is its own."""
        self._collect()
        self._snapshots.clear()
        self._suspended = True

    def _collect(self) -> None:
        """Pass on what the program has written since the snapshots."""
        for part, before in self._snapshots.items():
            if isinstance(part, range):
                start, now = part.start, self._memory.driver.view(part.start, len(part))
            else:
                start, now = part.address, self._process.read(part.copy, part.size)
            if np.array_equal(now, before):
                continue
            changed = np.flatnonzero(now != before)
            breaks = np.flatnonzero(np.diff(changed) > _GAP_BYTES)
            firsts, lasts = changed[np.r_[0, breaks + 1]], changed[np.r_[breaks, -1]]
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
                before[first : last + 1] = now[first : last + 1]
                self.write(start + first, now[first : last + 1].copy())

    def _snapshot(self, part: range | Variable) -> None:
        if isinstance(part, range):
            self._snapshots[part] = self._memory.driver.view(part.start, len(part)).copy()
        else:
            self._snapshots[part] = self._memory.driver.view(part.address, part.size).copy()
            self._process.write(part.copy, self._snapshots[part])

    def _reopen(self) -> None:
        visible = [each for each in self.allocations.values() if each.kind != "Device"]
        wanted = [*self._touched, *(range(a.address, a.address + a.size) for a in visible)]
        merged: list[range] = []
        for part in sorted(wanted, key=lambda part: part.start):
            start, stop = part.start & -mmap.PAGESIZE, -(-part.stop & -mmap.PAGESIZE)
            if merged and start <= merged[-1].stop:
                start, stop = merged[-1].start, max(stop, merged.pop().stop)
            merged.append(range(start, stop))
        if merged != self._open:
            self._collect()
            for pages in self._open:
                self._process.protect(pages, accessible=False)
            for pages in merged:
                self._process.protect(pages, accessible=True)
            self._open = merged
            if not self._suspended:
                self.refresh()
