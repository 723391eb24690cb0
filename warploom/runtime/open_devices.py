"""Which device is meant where none is named: by a Triton kernel, or by a script under a tool."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

D = TypeVar("D")


class OpenDevices(Generic[D]):
    """The devices that are open, in the order in which they were made or entered."""

    def __init__(self) -> None:
        self._open: weakref.WeakKeyDictionary[D, None] = weakref.WeakKeyDictionary()
        self._lent: list[D] = []

    def opened(self, device: D) -> None:
        """It is now the current one."""
        self.closed(device)
        self._open[device] = None

    def closed(self, device: D) -> None:
        """The one before it is current again."""
        self._open.pop(device, None)

    @property
    def current(self) -> D | None:
        """The one that was made or entered last."""
        devices = (reference() for reference in reversed(self._open.keyrefs()))
        return next((device for device in devices if device is not None), None)

    @property
    def lent(self) -> D | None:
        """The device that stands in for every new one."""
        return self._lent[-1] if self._lent else None

    @contextmanager
    def lending(self, device: D) -> Iterator[None]:
        """Whoever makes a device in here gets this one, and cannot close it."""
        self._lent.append(device)
        try:
            yield
        finally:
            self._lent.pop()
