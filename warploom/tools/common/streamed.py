"""A device on the RTL whose trace port a thread reads while it runs, so that nothing piles up."""

import os
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import BinaryIO

from warploom.arch.config import Config
from warploom.arch.errors import SimulatorError
from warploom.external.toolchain import Progress
from warploom.runtime import Device
from warploom.sim.rtl import RtlPort
from warploom.tools.common.host_log import HostLog

_DRAIN_BYTES = 1 << 20


class StreamedRtl(ABC):
    """A context manager that gives the device. When it ends, all of the stream has been read."""

    def __init__(
        self, config: Config | str | Path, max_cycles: int | None, progress: Progress | None
    ) -> None:
        self._config, self._max_cycles, self._progress = Config.load(config), max_cycles, progress
        self._log, self._finished = HostLog(), False
        self._failure: Exception | None = None

    @abstractmethod
    def _open(self, descriptor: int) -> RtlPort:
        """A simulator that writes to ``descriptor``."""

    @abstractmethod
    def _read(self, stream: BinaryIO) -> None:
        """Runs in a thread of its own."""

    def _drain(self, descriptor: int) -> None:
        with open(descriptor, "rb") as stream:
            try:
                self._read(stream)
            except Exception as error:
                self._failure = error  # As when the reader of a trace has had enough.
                if port := getattr(self, "_port", None):
                    port.interrupt()
            while stream.read(_DRAIN_BYTES):  # Or the simulator would wait for ever.
                pass

    def __enter__(self) -> Device:
        ours, theirs = os.pipe()
        self._reader = threading.Thread(target=self._drain, args=[ours], daemon=True)
        self._reader.start()
        try:
            self._port = self._open(theirs)
        finally:
            os.close(theirs)
        self._device = Device(self._port, self._config, self._max_cycles)
        self._device._observers.append(self._log)
        return self._device

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._port.is_open:
                self._port.flush_trace()
        except SimulatorError:
            if self._failure is None:
                raise
        finally:
            self._device.close()
            self._port.close()
        self._reader.join()
        self._finished = self._failure is None
        if self._failure and kind in (None, SimulatorError):
            raise self._failure from None
