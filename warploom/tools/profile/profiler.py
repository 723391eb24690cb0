"""Profiling from Python."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from warploom.arch.config import Config
from warploom.arch.errors import Error
from warploom.external.toolchain import Progress
from warploom.files.saving import replacing
from warploom.sim.profile_stream import read_chunks
from warploom.sim.rtl import RtlPort
from warploom.tools.common.streamed import StreamedRtl
from warploom.tools.profile import page
from warploom.tools.profile.collector import Collector
from warploom.tools.profile.findings import add_findings
from warploom.tools.profile.host_model import HostModel
from warploom.tools.profile.report import Data, build_report
from warploom.tools.profile.schedule import schedule
from warploom.tools.profile.timeline import Timeline


class Profiler(StreamedRtl):
    """``with Profiler() as gpu:`` gives a device on the RTL. Afterwards, the results are here.

    ``host`` changes costs of the host model, as in ``{"launch_us": 2}``.
    """

    def __init__(
        self,
        config: Config | str | Path = "default",
        *,
        host: Mapping[str, float] | None = None,
        max_cycles: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(config, max_cycles, progress)
        self._model = HostModel().changed(
            [f"{name}={value}" for name, value in (host or {}).items()]
        )
        self._collector = Collector(self._config, self._log)
        self._report: Data | None = None

    def _open(self, descriptor: int) -> RtlPort:
        return RtlPort(self._config, progress=self._progress, profile=descriptor)

    def _read(self, stream: BinaryIO) -> None:
        for chunk in read_chunks(stream):
            self._collector.add(chunk)
        self._collector.finish()

    @property
    def report(self) -> Data:
        """What the JSON file holds."""
        if not self._finished:
            raise Error("a profile has no result before its with block has ended")
        if self._report is None:
            self._plan = schedule(self._log, self._collector, self._model)
            self._report = build_report(
                self._config, self._log, self._collector, self._plan, self._model
            )
            add_findings(self._report)
        return self._report

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write the report."""
        _save(path, json.dumps(self.report))

    def save_html(self, path: str | os.PathLike[str], compare: Data | None = None) -> None:
        """Write one page that works offline; with an earlier report, that stands beside this."""
        _save(path, page.render(self.report, compare))

    def save_timeline(self, path: str | os.PathLike[str]) -> None:
        """Write the timeline of host and GPU, for Perfetto."""
        _ = self.report
        _save(
            path,
            json.dumps(Timeline(self._config, self._log, self._collector, self._plan).document()),
        )


def _save(path: str | os.PathLike[str], text: str) -> None:
    with replacing(Path(path)) as file:
        file.write(text.encode(errors="replace"))
