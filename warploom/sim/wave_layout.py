"""The GTKWave layouts of a waveform.

Beside ``x.fst`` go ``x.gtkw``, with an overview and a group of signals for each block, a layout
such as ``x.array.gtkw`` for each view, and a folder ``x.filters``, whose files turn numbers into
the names of states and into assembly.

Markers stand at the first launch, at the first row that enters an array, and at the end of the last
launch.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vcd.gtkw import GTKWSave

from warploom.arch.disassembly import disassemble
from warploom.arch.hashing import digest
from warploom.sim.hierarchy import Block, Hierarchy
from warploom.sim.launch import CYCLE_PS
from warploom.verilog import TOP

#: For each view: the moment at which it opens, and how far it is zoomed out.
VIEWS = {
    "scheduler": ("instruction", -11.5),
    "array": ("product", -12.7),
    "mma": ("product", -13),
    "dram": ("launch", -12.8),
}
BLANK = "?black?."
"""What a signal shows while it means nothing."""
REAL = 0
"""The width of a signal that is a real number."""

_MARKERS = {"launch": "launch", "product": "first product", "end": "end"}
_ORDER = ("dispatcher", "core", "memory", "dram_controller")
_TELLING = re.compile(r"(.*_)?(valid|ready|active|idle|hit|pc|word|warp|threads|line|address)")
_HOLDS_INSTRUCTIONS = re.compile(r"core\d+\.(fetch(\.decoder)?|issue(\..*)?|monitor)")
_DOMAIN_PINS = re.compile(r"(.*\d_)?(clk|rst)")
_WIDEST = 64


def layout_file(waveform: Path, view: str | None = None) -> Path:
    """The layout of a view, or else the main one."""
    return waveform.with_suffix(f".{view}.gtkw" if view else ".gtkw")


class Layout:
    """The layouts for ``waveform``, given the traced modules and the blocks that were asked for."""

    def __init__(self, modules: dict[str, Any], waveform: Path, wanted: tuple[str, ...]) -> None:
        self._waveform, self._filters = waveform, waveform.with_suffix(".filters")
        hierarchy = Hierarchy(modules)
        self._blocks = hierarchy.blocks
        self._wanted = [block for name in wanted for block in hierarchy.find(name)]
        self._views = {  # Those that are recorded.
            block.name.removeprefix("views."): block
            for block in self._blocks
            if block.name.startswith("views.")
            and (
                not wanted or "views" in wanted or block in self._wanted or "overview" in block.name
            )
        }
        self._moments: dict[str, int] = {}
        self._words: list[int] = []
        self._used_banks: set[str] = set()
        self.instructions = self._filters / "instructions.txt"
        """Where the simulator lists the instruction words and the moments that it has seen."""

    def recorded(self) -> list[str]:
        """The scopes and signals to record; none means all."""
        scopes = [block.scope for block in [*self._views.values(), *self._wanted]]
        return [f"{TOP}.clk", f"{TOP}.irq", *scopes] if self._wanted else []

    def write(self) -> None:
        """Write the layouts and the names of states, before the run."""
        self._filters.mkdir(exist_ok=True)
        self.instructions.write_text("")
        self._write_layouts()

    def complete(self, window: tuple[int, int]) -> None:
        """Add what the simulator has listed: the instructions, and the moments in ``window``."""
        if not self.instructions.exists():
            return
        for what, time in re.findall(r"(@?\w+) (\d+)\n", self.instructions.read_text()):
            name = what[1:] if what.startswith("@") else "instruction"
            if name == "instruction":
                self._words.append(int(what, 16))
            if name == "end" or name not in self._moments:
                self._moments[name] = int(time) - CYCLE_PS  # It was seen at the end of its cycle.
        first, last = (self._moments.get("launch", 0) + n * CYCLE_PS for n in window)
        so_far = {name: time for name, time in self._moments.items() if time <= last}
        self._used_banks = {name for name in so_far if name.startswith("bank")}
        self._moments = {name: time for name, time in so_far.items() if time >= first}
        self.instructions.unlink()
        self._write_layouts()

    def _write_layouts(self) -> None:
        with self._layout(None, "instruction", VIEWS["scheduler"][1]) as save:
            for name in ("overview", *VIEWS):
                with save.group(name, closed=name != "overview"):
                    self._add_view(save, name)
            outer = [block for block in self._blocks if block.name.count(".") < 2]
            main = [block for part in _ORDER for block in outer if block.name.startswith(part)]
            for block in self._wanted or main:
                if not block.name.startswith("views"):
                    self._add_block(save, block)
        for view, (moment, zoom) in VIEWS.items():
            layout_file(self._waveform, view).unlink(missing_ok=True)
            if view in self._views:
                with self._layout(view, moment, zoom) as save:
                    self._add_view(save, view)

    @contextmanager
    def _layout(self, view: str | None, moment: str, zoom: float) -> Iterator[GTKWSave]:
        with layout_file(self._waveform, view).open("w", encoding="utf-8") as file:
            save = GTKWSave(file)
            save.dumpfile(str(self._waveform))
            save.savefile(file.name)
            save.size(1400, 850)
            marks = list(zip("abc", _MARKERS, strict=True))
            times: dict[str, Any] = {key: self._moments.get(name, -1) for key, name in marks}
            save.zoom_markers(zoom, **times)
            file.writelines(f"[markername] {key.upper()}{_MARKERS[name]}\n" for key, name in marks)
            save.timestart(max(self._moments.get(moment, 0) - 2 * CYCLE_PS, 0))
            save.signals_width(180 if view else 330)
            save.sst_expanded(not view)
            save.trace(f"{TOP}.clk")
            save.trace(f"{TOP}.irq")
            yield save

    def _add_view(self, save: GTKWSave, name: str) -> None:
        for wire in self._views[name].wires if name in self._views else ():
            bank = re.match(r"bank\d+", wire)
            if not bank or bank[0] in self._used_banks:
                self._add(save, self._views[name], wire)

    def _add_block(self, save: GTKWSave, block: Block) -> None:
        with save.group(block.name, closed=not self._wanted):
            for wire, (width, names) in sorted(block.wires.items()):
                telling = self._wanted or names or _TELLING.fullmatch(wire)
                if telling and width <= _WIDEST and not _DOMAIN_PINS.fullmatch(wire):
                    self._add(save, block, wire)

    def _add(self, save: GTKWSave, block: Block, wire: str) -> None:
        width, given = block.wires[wire]
        names = {int(value): name for value, name in given.items()}
        is_word = wire.endswith("word") and _HOLDS_INSTRUCTIONS.fullmatch(block.name)
        if width >= 32 and (is_word or (wire.endswith("instruction") and "views" in block.name)):
            names = {word: disassemble(word) for word in self._words} | names
        is_count = re.search(r"(cycles|warp|bank|_row)$", wire)
        style = "real" if width == REAL else "dec" if is_count else "hex"
        style = "bin" if wire == "ready_warps" else style
        translation = None
        if names and width > 1:
            spelling = "d" if is_count else f"0{-(-width // 4)}X"
            text = "".join(f"{value:{spelling}} {name}\n" for value, name in names.items())
            translation = self._filters / f"{digest(text)[:8]}.txt"
            translation.write_text(text)
        path = f"{block.scope}.{wire}" + (f"[{width - 1}:0]" if width > 1 else "")
        save.trace(
            path, wire, datafmt=style, translate_filter_file=translation and str(translation)
        )
