"""A stretch of one core's cycles in a kernel's hottest loop, picked while the stream passes."""

from collections import Counter
from typing import Any

import numpy as np

from warploom.arch import isa
from warploom.arch.counters import ISSUE_SLOTS
from warploom.arch.disassembly import disassemble
from warploom.arch.operations import Unit
from warploom.runtime.code import Code
from warploom.sim.profile_stream import Records
from warploom.tools.profile.loops import innermost, loops_in

_CYCLES = 240
_HOT = 0.2  # A loop with less of the cycles does not stand for its kernel.


class Pipeline:
    """``loop`` is None where no loop is hot. The stretch then lies in the middle of the run."""

    def __init__(self, module: Code) -> None:
        self._module, self._image = module, module.binary.image(module.address)
        self._cycles: Counter[int] = Counter()  # By offset in the module.
        self._loops: list[range] = []
        self._kept: list[dict[str, int]] = []
        self._issues = self.first_cycle = self.launch = 0
        self.loop: range | None = None

    def add(self, samples: Records, launches: np.ndarray, everything: Records) -> None:
        """Look at the next ``samples`` of this kernel, of ``launches``, among ``everything``."""
        offsets = np.maximum(samples["pc"] - self._module.address, -1)
        loop = self._hottest(offsets, samples["cycles"])
        inside = (offsets >= loop.start) & (offsets < loop.stop) if loop else True
        issues = np.flatnonzero((samples["slot"] == 0) & inside)
        if not issues.size or (loop == self.loop and issues.size <= self._issues):
            return
        self.loop, self._issues = loop, issues.size
        core = np.bincount(samples["core"][issues]).argmax()
        issues = issues[samples["core"][issues] == core]
        middle, cycles = issues[issues.size // 2], samples["cycle"]
        self.launch = int(launches[middle])
        earliest = cycles[issues[launches[issues] == self.launch][0]]
        self.first_cycle = first = int(max(earliest, cycles[middle] - _CYCLES // 2))
        starts = everything["cycle"]
        near = (starts + everything["cycles"] > first) & (starts < first + _CYCLES)
        self._kept = list(everything.where(near & (everything["core"] == core)).rows())

    def _hottest(self, offsets: np.ndarray, cycles: np.ndarray) -> range | None:
        """By the cycles of its own instructions, without those of the loops inside it."""
        known, totals = len(self._cycles), np.bincount(offsets + 1, cycles)
        self._cycles.update({n - 1: int(totals[n]) for n in np.flatnonzero(totals).tolist()})
        if len(self._cycles) > known:
            self._loops = loops_in({offset: self._word(offset) for offset in self._cycles})
        spent: Counter[range] = Counter()
        for offset, count in self._cycles.items():
            if loop := innermost(self._loops, offset):
                spent[loop] += count
        hot = (loop for loop, n in spent.most_common(1) if n >= _HOT * self._cycles.total())
        return next(hot, None)

    def _word(self, offset: int) -> int:
        return isa.word_at(self._image, offset) if offset >= 0 else 0

    def view(self) -> dict[str, Any]:
        """What became of each cycle, and each instruction from its issue to its result."""
        slots, issued, pending = [""] * _CYCLES, [], {}
        for row in self._kept:
            start = row["cycle"] - self.first_cycle
            for cycle in range(max(start, 0), min(start + row["cycles"], _CYCLES)):
                slots[cycle] = ISSUE_SLOTS[row["slot"]].name
            for port in ["fast", "slow"]:
                if mark := pending.pop((row[f"{port}_warp"], row[f"{port}_register"]), None):
                    mark["done"] = min(start + (port == "fast"), _CYCLES)
            word = self._word(offset := row["pc"] - self._module.address)
            if not row["slot"] and start >= 0 and (decoded := isa.decode(word)):
                written = {register.number(word) for register in decoded.results} - {0}
                awaited = written and decoded.unit is Unit.MEMORY  # Perhaps until past the end.
                mark = {"cycle": start, "done": _CYCLES if awaited else start, "warp": row["warp"]}
                mark |= {"unit": decoded.unit.name.lower(), "text": disassemble(word, offset)}
                issued.append(mark)
                pending |= {(row["warp"], register): mark for register in written}
        return {"slots": slots, "issued": issued}
