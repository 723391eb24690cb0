"""The waveform of just the cycles in which a source line runs."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.external.toolchain import Progress, quiet
from warploom.runtime import Device
from warploom.sim.profile_stream import read_chunks
from warploom.sim.rtl import RtlPort
from warploom.sim.waves import Waves
from warploom.tools.common.streamed import StreamedRtl

_BEFORE, _AFTER, MOST_CYCLES = 16, 96, 2000  # After: long enough for a load to come back.


class _Finder(StreamedRtl):
    """Finds the cycles in which instructions of a line issue, counted from the first doorbell."""

    def __init__(self, config: Config, file: str, line: int, progress: Progress) -> None:
        super().__init__(config, None, progress)
        self._file, self._line = file, line
        self.cycles: list[int] = []
        self.doorbell: int | None = None

    def _open(self, descriptor: int) -> RtlPort:
        return RtlPort(self._config, progress=self._progress, profile=descriptor)

    def _is_wanted(self, pc: int) -> bool:
        for module in {queued.launch.kernel.module for queued in list(self._log.launches)}:
            if 0 <= pc - module.address < module.binary.size and (place := module.source_line(pc)):
                return place[1] == self._line and place[0].endswith(self._file)
        return False

    def _read(self, stream: BinaryIO) -> None:
        for chunk in read_chunks(stream):
            busy = chunk["chip"]["cycle"][chunk["chip"]["busy_cycles"] == 1]
            self.doorbell = int(busy[0]) if self.doorbell is None and busy.size else self.doorbell
            issued = chunk["sample"].where(chunk["sample"]["slot"] == 0)
            wanted = [pc for pc in np.unique(issued["pc"]).tolist() if self._is_wanted(pc)]
            found = issued["cycle"][np.isin(issued["pc"], wanted)].tolist()
            self.cycles = sorted(self.cycles + found)[:MOST_CYCLES]


def record_line(
    program: Callable[[Device], object],
    config: Config,
    file: str,
    line: int,
    path: Path,
    progress: Progress = quiet,
) -> tuple[int, int]:
    """Run ``program`` twice: to find the cycles, and to record up to MOST_CYCLES. Returns them."""
    Waves(path)
    finder = _Finder(config, file, line, progress)
    with finder as gpu:
        program(gpu)
    if not finder.cycles or finder.doorbell is None:
        raise InputError(f"no instruction of line {line} ran: it may have been optimised away")
    cycles = [cycle - finder.doorbell for cycle in finder.cycles]
    window = max(cycles[0] - _BEFORE, 0), min(cycles[-1] + _AFTER, cycles[0] + MOST_CYCLES)
    with (
        closing(RtlPort(config, progress=progress, waves=Waves(path, window))) as port,
        Device(port, config) as gpu,
    ):
        program(gpu)
    return window
