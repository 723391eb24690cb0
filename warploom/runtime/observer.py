"""How tools watch a device. With no observer on a device, none of this costs anything."""

import numpy as np

from warploom.runtime.code import Code
from warploom.runtime.launch import Launch


class Observer:
    """Hears what the host does to a device whose ``_observers`` it is in, in order."""

    def allocated(self, address: int, size: int, *, host_visible: bool = False) -> None:
        """Exactly ``size`` bytes were asked for. The host writes ``host_visible`` ones unseen."""

    def freed(self, address: int) -> None:
        """An allocation, or a module, has ended."""

    def loaded(self, module: Code) -> None:
        """A module is in memory."""

    def copied_in(self, address: int, data: np.ndarray) -> None:
        """The host has written these bytes."""

    def copied_within(self, address: int, source: int, size: int) -> None:
        """The bytes that were just copied in came from ``source``, on the device."""

    def copied_out(self, address: int, size: int) -> None:
        """The host has read these bytes."""

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        """A packet is in a ring. The address of its arguments names it on the GPU."""

    def synchronised(self) -> None:
        """All that was queued has finished."""

    def called(self, name: str) -> None:
        """A host program has entered a function of the CUDA runtime API."""

    def annotated(self, number: int, text: str | None) -> None:
        """A host program has begun the NVTX range of that number, or without ``text`` ended it."""
