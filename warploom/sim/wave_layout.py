"""The GTKWave layout of a waveform: an overview, then a group of signals for each block.

Beside ``x.fst`` go ``x.gtkw`` and a folder ``x.filters``, whose files turn numbers into the names
of states and into assembly.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from vcd.gtkw import GTKWSave

from warploom.arch.disassembly import disassemble
from warploom.arch.errors import InputError
from warploom.arch.hashing import digest
from warploom.sim.launch import CYCLE_PS
from warploom.verilog import TOP

_ISSUE = ("valid", "payload_warp", "payload_pc", "payload_word", "payload_mask")
_OVERVIEW = {
    r"dispatcher\.counters": ["cycles"],
    r"core\d+\.monitor": [f"trace_issue_{name}" for name in _ISSUE],
    r"dram_controller": ["dram_row_command", "dram_row_bank", "dram_column_command"],
}
_ORDER = ("dispatcher", "core", "memory", "dram_controller")
_TELLING = re.compile(r"(.*_)?(valid|ready|active|idle|hit|pc|word|warp|threads|line|address)")
_HOLDS_INSTRUCTIONS = re.compile(r"core\d+\.(fetch(\.decoder)?|issue(\..*)?|monitor)")
_DOMAIN_PINS = re.compile(r"(.*\d_)?(clk|rst)")
_WIDEST = 64
#: Blocks also answer to the names that they had in version 0.1: a part of a path, and what it was.
_FORMERLY = {".simt.warp_slots": ".residents", ".simt.": ".", ".address_decoder": ".windows"}


@dataclass
class _Block:
    name: str
    """As a person would say it: ``core0.issue``."""
    scope: str
    wires: dict[str, tuple[int, dict[str, str]]]

    def answers_to(self, name: str) -> bool:
        """Whether ``name`` is the end of its path."""
        path = former = f".{self.name}"
        for part, was in _FORMERLY.items():
            former = former.replace(part, was)
        return path.endswith(f".{name}") or former.endswith(f".{name}")

    def trace(self, wire: str) -> str:
        width, _ = self.wires[wire]
        return f"{self.scope}.{wire}" + (f"[{width - 1}:0]" if width > 1 else "")


def _blocks(modules: dict[str, Any], module: str, scope: str) -> Iterator[_Block]:
    for instance, inner in sorted(modules[module]["instances"].items()):
        if inner in modules:
            path = f"{scope}.{instance}"
            name = re.sub(rf"^{TOP}\.(chip\.)?(gpu\.)?", "", path)
            yield _Block(name, path, modules[inner]["wires"])
            yield from _blocks(modules, inner, path)


class Layout:
    """The layout for ``waveform``, given the traced modules and the blocks that were asked for."""

    def __init__(self, modules: dict[str, Any], waveform: Path, wanted: tuple[str, ...]) -> None:
        self._waveform, self._filters = waveform, waveform.with_suffix(".filters")
        self._blocks = list(_blocks(modules, TOP, TOP))
        self._wanted = [block for name in wanted for block in self._find(name)]
        self.instructions = self._filters / "instructions.txt"
        """Where the simulator lists the instruction words that it has seen."""

    def _find(self, name: str) -> list[_Block]:
        found = [block for block in self._blocks if block.answers_to(name)]
        if not found:
            known = {block.name.rpartition(".")[2] for block in self._blocks}
            main = {b.name.rpartition(".")[2] for b in self._blocks if b.name.count(".") < 2}
            hints = get_close_matches(name.rpartition(".")[2], known) or sorted(main)
            raise InputError(f"the GPU has no block '{name}' (try {', '.join(hints)})")
        return found

    def _overview(self) -> list[tuple[_Block, str]]:
        return [
            (block, wire)
            for pattern, wires in _OVERVIEW.items()
            for block in self._blocks
            if re.fullmatch(pattern, block.name)
            for wire in wires
        ]

    def recorded(self) -> list[str]:
        """The scopes and signals to record; none means all."""
        overview = [f"{TOP}.clk", f"{TOP}.irq", *(f"{b.scope}.{w}" for b, w in self._overview())]
        return [*overview, *(block.scope for block in self._wanted)] if self._wanted else []

    def _filter(self, block: _Block, wire: str) -> Path | None:
        width, names = block.wires[wire]
        if width == 32 and wire.endswith("word") and _HOLDS_INSTRUCTIONS.fullmatch(block.name):
            return self.instructions
        if not names or width == 1:
            return None
        file, digits = self._filters / f"{digest(width, names)[:8]}.txt", -(-width // 4)
        file.write_text("".join(f"{int(n):0{digits}X} {name}\n" for n, name in names.items()))
        return file

    def _add(self, save: GTKWSave, block: _Block, wire: str, alias: str) -> None:
        names = self._filter(block, wire)
        style = "dec" if re.search(r"(cycles|warp|bank)$", wire) and not names else "hex"
        translation = str(names) if names else None
        save.trace(block.trace(wire), alias, datafmt=style, translate_filter_file=translation)

    def write(self) -> None:
        """Write the layout and the names of states, before the run."""
        self._filters.mkdir(exist_ok=True)
        self.instructions.write_text("")
        self._write(0)

    def complete(self) -> None:
        """Disassemble the words that the simulator has listed, and scroll to the first of them."""
        if self.instructions.exists():
            seen = re.findall(r"(\w{8}) (\d+)\n", self.instructions.read_text())
            lines = (f"{word} {disassemble(int(word, 16))}\n" for word, _ in seen)
            self.instructions.write_text("".join(lines))
            self._write(int(seen[0][1]) - 2 * CYCLE_PS if seen else 0)

    def _write(self, start: int) -> None:
        with self._waveform.with_suffix(".gtkw").open("w", encoding="utf-8") as file:
            save = GTKWSave(file)
            save.dumpfile(str(self._waveform))
            save.savefile(file.name)
            save.size(1400, 850)
            save.zoom_markers(-11.5)  # An instruction fits in a cycle.
            save.timestart(start)
            save.signals_width(330)
            save.sst_expanded(True)
            with save.group("overview"):
                save.trace(f"{TOP}.clk")
                save.trace(f"{TOP}.irq")
                for block, wire in self._overview():
                    core = re.match(r"core\d+", block.name)
                    alias = wire.replace("trace_", "").replace("payload_", "")
                    self._add(save, block, wire, f"{core[0]} {alias}" if core else alias)
            outer = [block for block in self._blocks if block.name.count(".") < 2]
            main = [block for part in _ORDER for block in outer if block.name.startswith(part)]
            for block in self._wanted or main:
                with save.group(block.name, closed=not self._wanted):
                    for wire, (width, names) in sorted(block.wires.items()):
                        telling = self._wanted or names or _TELLING.fullmatch(wire)
                        if telling and width <= _WIDEST and not _DOMAIN_PINS.fullmatch(wire):
                            self._add(save, block, wire, wire)
