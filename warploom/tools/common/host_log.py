"""What the host did, in order, and which launch each warp on the GPU belongs to."""

import os
import site
import sys
import sysconfig
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from warploom.runtime.launch import Launch
from warploom.runtime.observer import Observer

Place = tuple[str, int]
_PACKAGE = str(Path(__file__).parents[2]) + os.sep
_INSTALLED = *site.getsitepackages(), site.getusersitepackages()
_INSTALLED += sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")
_LIBRARIES = (_PACKAGE, "<frozen ", *(folder + os.sep for folder in _INSTALLED))


@dataclass(frozen=True)
class Queued:
    """A launch, less its arguments: holding on to those would keep arrays from being freed."""

    launch: Launch
    queue: int
    place: Place | None  # The user's line that made it.


@dataclass(frozen=True)
class Action:
    """``kind`` is call, launch, copy_in, copy_out or wait, or the begin or end of an NVTX range.

    ``number`` is that of the launch or of the range, or counts bytes.
    """

    kind: str
    name: str = ""
    number: int = 0


def is_ours(file: str) -> bool:
    """Whether a source file is part of warploom."""
    return os.path.abspath(file).startswith(_PACKAGE)


def _caller() -> Place | None:
    """The innermost line of Python that is neither warploom's nor a library's."""
    frame = sys._getframe()
    while frame and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


class HostLog(Observer):
    """Listens to a device. It keeps every module alive, so that a PC means one thing for good."""

    def __init__(self) -> None:
        self.launches: list[Queued] = []
        self.actions: list[Action] = []
        self._not_begun: dict[int, deque[tuple[int, int]]] = defaultdict(deque)
        self._waits = self._current_wait = 0
        self._begun: dict[int, int] = {}

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        """Note a launch."""
        bare = replace(launch, values=())
        self.actions.append(Action("launch", launch.kernel.name, len(self.launches)))
        self._not_begun[arguments_address].append((self._waits, len(self.launches)))
        self.launches.append(Queued(bare, queue, launch.place or _caller()))

    def copied_in(self, address: int, data: np.ndarray) -> None:
        """Note a copy."""
        self.actions.append(Action("copy_in", number=data.size))

    def copied_out(self, address: int, size: int) -> None:
        """Note a copy."""
        self.actions.append(Action("copy_out", number=size))

    def synchronised(self) -> None:
        """Note a wait."""
        self.actions.append(Action("wait"))
        self._waits += 1

    def called(self, name: str) -> None:
        """Note a call."""
        self.actions.append(Action("call", name))

    def annotated(self, number: int, text: str | None) -> None:
        """Note one end of a range."""
        self.actions.append(Action("end" if text is None else "begin", text or "", number))

    def launch_of(self, start: dict[str, int]) -> int:
        """The number of the launch of a START record. Records must come in their order."""
        address = start["arguments"]
        if not any(start[field] for field in ("block_x", "block_y", "block_z", "index")):
            candidates = self._not_begun[address]
            while candidates[0][0] < self._current_wait:  # A fault has kept it from beginning.
                candidates.popleft()
            self._current_wait, self._begun[address] = candidates.popleft()
        return self._begun[address]
