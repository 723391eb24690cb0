"""Every instruction that the RTL issues, as a line of text."""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from warploom.arch import isa
from warploom.arch.config import Config
from warploom.arch.disassembly import REGISTER_NAMES, disassemble
from warploom.compiler import Binary
from warploom.external.toolchain import Progress
from warploom.runtime.launch import Launch
from warploom.sim.rtl import RtlPort
from warploom.sim.trace_file import TraceEvent, read_events
from warploom.tools.common.streamed import StreamedRtl

HEADER = f"{'cycle':>8} core {'block':>9} warp mask     {'line':<18} {'instruction':<30} values"
_LOAD = re.compile(r"= load (?:volatile )?(?:<\d+ x )?(\w+)")
_SHOWN_VALUES = 4
_MOST_WAITING = 4096  # Lines that may wait for a result which a fault has kept from coming.


@dataclass(frozen=True)
class Filter:
    """Which instructions to show. None is all."""

    kernel: str | None = None
    block: tuple[int, int, int] | None = None
    warp: int | None = None
    line: int | None = None


@dataclass
class _Issued:
    text: str
    float_type: type | None
    mask: int
    values: dict[int, dict[int, int]] = field(default_factory=dict)  # By register, then by thread.
    abandoned: bool = False

    @property
    def complete(self) -> bool:
        return self.abandoned or all(len(v) == self.mask.bit_count() for v in self.values.values())


class Tracer(StreamedRtl):
    """``with Tracer() as gpu:`` gives a device on the RTL, whose instructions go to ``out``.

    A line has the values of the first few active threads, or with ``all_lanes`` of each.
    """

    def __init__(
        self,
        config: Config | str | Path = "default",
        *,
        out: TextIO | None = None,
        kernel: str | None = None,
        block: tuple[int, int, int] | None = None,
        warp: int | None = None,
        line: int | None = None,
        all_lanes: bool = False,
        max_cycles: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(config, max_cycles, progress)
        self._out, self._filter, self._all_lanes = (
            out or sys.stdout,
            Filter(kernel, block, warp, line),
            all_lanes,
        )
        self._warps: dict[tuple[int, int], tuple[Launch, str]] = {}
        self._owed: dict[tuple[int, int, int], _Issued] = {}
        self._waiting: deque[_Issued] = deque()
        self._origin: int | None = None
        self._shown: Launch | None = None

    def _open(self, descriptor: int) -> RtlPort:
        return RtlPort(self._config, progress=self._progress, trace=Path(f"/dev/fd/{descriptor}"))

    def _read(self, stream: BinaryIO) -> None:
        print(HEADER, file=self._out)
        for event in _writes_first(read_events(stream, self._config)):
            if event.channel == "start":
                self._start(event)
            elif event.channel == "issue":
                self._issue(event)
            elif event.channel.endswith("_write"):
                self._write(event)
            while self._waiting and (
                self._waiting[0].complete or len(self._waiting) > _MOST_WAITING
            ):
                self._print(self._waiting.popleft())
        for issued in self._waiting:
            self._print(issued)
        if self._shown is None:
            names = dict.fromkeys(each.launch.kernel.name for each in self._log.launches)
            ran = f"the kernels were {', '.join(names)}" if names else "nothing was launched"
            print(f"-- no instruction to show: {ran}", file=self._out)

    def _start(self, event: TraceEvent) -> None:
        fields, wanted = event.fields, self._filter
        self._origin = event.cycle if self._origin is None else self._origin
        launch = self._log.launches[self._log.launch_of(fields)].launch
        block, name = tuple(fields[f"block_{axis}"] for axis in "xyz"), launch.kernel.name
        self._warps.pop((event.core, fields["warp"]), None)
        if (
            wanted.kernel in (None, name, name.partition("<")[0])
            and wanted.block in (None, block)
            and wanted.warp in (None, fields["index"])
        ):
            self._warps[event.core, fields["warp"]] = (
                launch,
                f"{event.core:>4} {','.join(map(str, block)):>9} {fields['index']:>4}",
            )

    def _issue(self, event: TraceEvent) -> None:
        warp, pc, word, mask = (event.fields[name] for name in ["warp", "pc", "word", "mask"])
        if (event.core, warp) not in self._warps or (decoded := isa.decode(word)) is None:
            return
        (launch, who), registers = (
            self._warps[event.core, warp],
            [r.number(word) for r in decoded.results],
        )
        for register in registers:  # A shuffle that had to wait has left its register alone.
            if earlier := self._owed.pop((event.core, warp, register), None):
                earlier.abandoned = True
        module = launch.kernel.module
        file, line = module.source_line(pc) or ("?", 0)
        if self._filter.line not in (None, line):
            return
        if launch is not self._shown:
            self._waiting.append(
                _Issued(f"-- {launch.kernel.name}<<<{launch.grid}, {launch.block}>>>", None, 0)
            )
            self._shown = launch
        place, text = f"{Path(file).name}:{line}", disassemble(word, pc - module.address)
        issued = _Issued(
            f"{event.cycle - (self._origin or 0):>8} {who} {mask:08x} {place:<18} {text:<30}",
            _float_type(decoded, word, _line_loads_floats(module.binary, (file, line))),
            mask,
        )
        issued.values = {register: {} for register in registers if register}
        self._owed |= {(event.core, warp, register): issued for register in issued.values}
        self._waiting.append(issued)

    def _write(self, event: TraceEvent) -> None:
        fields, lanes = event.fields, self._config.lanes
        issued = self._owed.get((event.core, fields["warp"], fields["register"]))
        for lane in range(lanes if issued and not issued.complete else 0):
            if issued and fields["mask"] >> lane & 1:
                issued.values[fields["register"]][fields["beat"] * lanes + lane] = (
                    fields["values"] >> 32 * lane & 0xFFFF_FFFF
                )

    def _print(self, issued: _Issued) -> None:
        parts = []
        for register, values in issued.values.items():
            texts = [_show(values[thread], issued.float_type) for thread in sorted(values)]
            if len(set(texts)) == 1:
                texts = texts[:1]
            elif len(texts) > _SHOWN_VALUES + 1 and not self._all_lanes:
                texts = [*texts[:_SHOWN_VALUES], "..", texts[-1]]
            parts += [f"{REGISTER_NAMES[register]} = {' '.join(texts)}"] * bool(texts)
        print(f"{issued.text} {'; '.join(parts)}".rstrip(), file=self._out)


def _writes_first(events: Iterable[TraceEvent]) -> Iterator[TraceEvent]:
    """An instruction may issue a cycle before the write that it waited for. This puts it after."""
    issues: deque[TraceEvent] = deque()
    for event in events:
        while issues and issues[0].cycle < event.cycle - 1:
            yield issues.popleft()
        if event.channel == "issue":
            issues.append(event)
        else:
            yield event
    yield from issues


@lru_cache(maxsize=4096)
def _line_loads_floats(binary: Binary, place: tuple[str, int]) -> bool | None:
    """Whether it does by its IR; None if it loads nothing, or integers as well."""
    loads = (_LOAD.search(text) for text, at in binary.ir if at == place)
    kinds = {load[1] in ("float", "half") for load in loads if load}
    return kinds.pop() if len(kinds) == 1 else None


def _float_type(row: isa.Instruction, word: int, loads_floats: bool | None) -> type | None:
    """That of an instruction's result. Where the line does not tell a load's, its register does."""
    result = next(iter(row.results), None)
    if result and row.size and loads_floats is None:
        loads_floats = result.number(word) // 32 == 1
    if result is None or not (loads_floats if row.size else result.is_float):
        return None
    return np.float16 if row.half or row.size == 2 else np.float32


def _show(bits: int, float_type: type | None) -> str:
    if float_type:
        return str(np.array([bits], "<u4").view(float_type)[0])
    signed = bits - (bits >> 31 << 32)
    return str(signed) if abs(signed) < 1 << 24 else f"{bits:#x}"
