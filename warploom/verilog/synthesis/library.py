"""A standard-cell library: each cell's area, and its delays as tables. Units are ps, fF and µm²."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from warploom.arch.errors import InputError
from warploom.arch.hashing import digest, file_hash, sources_hash
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.verilog.synthesis.liberty import Group, read_liberty

#: Cells that are too weak to drive a wire, scan flip-flops and clock gates, by their ASAP7 names.
DONT_USE = ("*x1p*", "*xp*", "SDF*", "ICG*")

RISE, FALL = 0, 1
_DELAYS = {RISE: ("cell_rise", "rise_transition"), FALL: ("cell_fall", "fall_transition")}
_SETUPS = ("rise_constraint", "fall_constraint")
_KINDS = {"library", "lu_table_template", "cell", "pin", "ff", "latch", "statetable", "timing"}
_KINDS |= {*_DELAYS[RISE], *_DELAYS[FALL], *_SETUPS}
_SCALES = {"ps": 1, "ns": 1000, "ff": 1, "pf": 1000}
_FILE = "cells.lib"


@dataclass(frozen=True)
class Table:
    """A delay or a slew, by the slew at a cell's input and the load on its output."""

    slews: np.ndarray
    loads: np.ndarray
    values: np.ndarray

    def at(self, slew: np.ndarray | float, load: np.ndarray | float) -> np.ndarray:
        """Interpolated between the table's points, and continued in a line beyond them."""
        (i, u), (j, v) = _place(self.slews, slew), _place(self.loads, load)
        low = self.values[i, j] * (1 - v) + self.values[i, j + 1] * v
        return low * (1 - u) + (self.values[i + 1, j] * (1 - v) + self.values[i + 1, j + 1] * v) * u


def _place(axis: np.ndarray, x: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    below = np.clip(np.searchsorted(axis, x) - 1, 0, axis.size - 2)
    return below, (x - axis[below]) / (axis[below + 1] - axis[below])


class Tables:
    """Many tables, to look up in all of them at once."""

    def __init__(self, tables: Sequence[Table]) -> None:
        points = max(max(table.values.shape) for table in tables)

        def continued(axis: np.ndarray) -> np.ndarray:
            return np.append(axis, axis[-1] * np.arange(2, 2 + points - axis.size))

        self._slews = np.array([continued(table.slews) for table in tables])
        self._loads = np.array([continued(table.loads) for table in tables])
        grids = zip(tables, self._slews, self._loads, strict=True)
        self._values = np.array([table.at(slews[:, None], loads) for table, slews, loads in grids])

    def at(self, which: np.ndarray, slew: np.ndarray, load: np.ndarray) -> np.ndarray:
        """As ``Table.at``, with a table's number for each slew and load."""

        def place(axes: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            below = (axes[which, 1:-1] < x[:, None]).sum(axis=1)
            return below, (x - axes[which, below]) / (axes[which, below + 1] - axes[which, below])

        (i, u), (j, v), values = place(self._slews, slew), place(self._loads, load), self._values
        low, high = (
            values[which, n, j] * (1 - v) + values[which, n, j + 1] * v for n in (i, i + 1)
        )
        return low * (1 - u) + high * u


@dataclass(frozen=True)
class Arc:
    """An edge at one pin of a cell makes an edge at another."""

    source: str
    source_edge: int
    sink: str
    sink_edge: int
    delay: Table
    slew: Table


@dataclass(frozen=True)
class Cell:
    """``loads`` are those of its input pins. Only a flip-flop has ``setups``, by pin."""

    name: str
    area: float
    loads: dict[str, float]
    arcs: list[Arc]
    setups: dict[str, Table]
    functions: list[str]


class Library:
    """The cells in the Liberty files of a folder. ``path`` has them all, with only their timing."""

    def __init__(
        self, folder: Path, dont_use: Sequence[str] = DONT_USE, progress: Progress = quiet
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"the folder of Liberty files {folder} does not exist")
        self.files = sorted(p for p in folder.iterdir() if p.name.endswith((".lib", ".lib.gz")))
        if not self.files:
            raise InputError(f"{folder} has no Liberty file (.lib or .lib.gz)")
        own = sources_hash("verilog/synthesis/liberty.py", "verilog/synthesis/library.py")
        key = digest(own, [*dont_use], [file_hash(path) for path in self.files])

        def merge(into: Path) -> None:
            progress("reading the Liberty files")
            (into / _FILE).write_text(str(_merged(self.files, dont_use)), "utf-8")

        self.path = cached(f"cells-{key}", merge, progress) / _FILE
        self.key = file_hash(self.path)
        self._library = read_liberty(self.path, _KINDS)
        try:
            self._time, self._load = _units(self._library)
            self.cells = {cell.name: self._cell(cell) for cell in self._library.all("cell")}
        except (ValueError, KeyError) as error:
            raise InputError(f"the Liberty files in {folder} have a bad entry: {error}") from None
        self.inverter = self._smallest(folder, "inverter", r"!\(?\w+\)?|\w+'")
        self.buffer = self._smallest(folder, "buffer", r"\w+")
        if not (flip_flops := [cell for cell in self.cells.values() if cell.setups and cell.arcs]):
            raise InputError(f"the Liberty files in {folder} have no flip-flop")
        self.flip_flop = min(flip_flops, key=lambda cell: cell.area)

    @cached_property
    def first_arcs(self) -> dict[str, int]:
        """Where each cell's arcs begin in ``arc_tables``."""
        counts = (len(cell.arcs) for cell in self.cells.values())
        return dict(zip(self.cells, accumulate(counts, initial=0), strict=False))

    @cached_property
    def arc_tables(self) -> tuple[Tables, Tables]:
        """The delays and the slews of all arcs."""
        arcs = [arc for cell in self.cells.values() for arc in cell.arcs]
        return Tables([arc.delay for arc in arcs]), Tables([arc.slew for arc in arcs])

    @cached_property
    def unit_load(self) -> float:
        """What a module's port is taken to load its net with: eight small inverters."""
        return 8 * max(self.inverter.loads.values())

    @cached_property
    def fo4(self) -> tuple[float, float]:
        """The delay and the slew in a chain of inverters that each drive four others."""
        load, slew, arcs = self.unit_load / 2, 0.0, self.inverter.arcs
        for _ in range(8):
            slew = float(np.mean([arc.slew.at(slew, load) for arc in arcs]))
        return float(np.mean([arc.delay.at(slew, load) for arc in arcs])), slew

    def _smallest(self, folder: Path, what: str, function: str) -> Cell:
        fitting = [
            cell
            for cell in self.cells.values()
            if len(cell.loads) == len(cell.functions) == 1
            and cell.arcs
            and re.fullmatch(function, cell.functions[0].strip("()"))
        ]
        if not fitting:
            raise InputError(f"the Liberty files in {folder} have no {what} with tables of delay")
        return min(fitting, key=lambda cell: (cell.area, max(cell.loads.values())))

    def _cell(self, cell: Group) -> Cell:
        pins = cell.all("pin")
        inputs = [pin for pin in pins if pin.get("direction") == "input"]
        arcs, setups = [], {}
        for pin, timing in [(each, timing) for each in pins for timing in each.all("timing")]:
            kind = timing.get("timing_type", "combinational")
            if kind == "setup_rising" and cell.all("ff"):
                tables = [
                    self._table(each, of_slews=True)
                    for name in _SETUPS
                    for each in timing.all(name)
                ]
                setups[pin.name] = max(tables, key=lambda table: table.values.mean())
            elif kind.startswith("combinational") or kind == "rising_edge":
                arcs += self._arcs(pin.name, timing)
        return Cell(
            name=cell.name,
            area=float(cell.get("area", "0")),
            loads={pin.name: self._load * float(pin.get("capacitance", "0")) for pin in inputs},
            arcs=_slowest(arcs),
            setups=setups,
            functions=[pin.get("function") for pin in pins if pin.get("direction") == "output"],
        )

    def _arcs(self, sink: str, timing: Group) -> list[Arc]:
        flips = {"positive_unate": [0], "negative_unate": [1]}.get(
            timing.get("timing_sense"), [0, 1]
        )
        return [
            Arc(source, edge ^ flip, sink, edge, self._table(delay), self._table(slew))
            for source in timing.get("related_pin").split()
            for edge, names in _DELAYS.items()
            for delay, slew in zip(*map(timing.all, names), strict=False)
            for flip in flips
        ]

    def _table(self, table: Group, *, of_slews: bool = False) -> Table:
        """Both axes of a constraint's table are slews. An axis that a table lacks is made flat."""
        templates = [t for t in self._library.all("lu_table_template") if t.name == table.name]
        template = templates[0] if templates else table
        axes = [
            table.numbers(f"index_{n}") or template.numbers(f"index_{n}") or [0] for n in (1, 2)
        ]
        values = self._time * np.reshape(table.numbers("values"), [len(axis) for axis in axes])
        if "capacitance" in template.get("variable_1"):
            axes, values = axes[::-1], values.T
        values = np.tile(values, [1 + (len(axis) == 1) for axis in axes])
        slews, loads = (np.array(axis if len(axis) > 1 else [0, 1.0]) for axis in axes)
        return Table(self._time * slews, (self._time if of_slews else self._load) * loads, values)


def _slowest(arcs: list[Arc]) -> list[Arc]:
    """Of arcs that differ only in the state of the other inputs, the slowest stands for all."""
    by_pins: dict[tuple[object, ...], Arc] = {}
    for arc in sorted(arcs, key=lambda arc: arc.delay.values.mean()):
        by_pins[arc.source, arc.source_edge, arc.sink, arc.sink_edge] = arc
    return list(by_pins.values())


def _units(library: Group) -> tuple[float, float]:
    """Its unit of time in ps, and of capacitance in fF."""
    time = re.fullmatch(r"([\d.]+)\s*(\w+)", library.get("time_unit", "1ns"))
    amount, _, unit = library.lists.get("capacitive_load_unit", "1,pf").partition(",")
    if not time:
        raise ValueError(f"time_unit {library.get('time_unit')}")
    return float(time[1]) * _SCALES[time[2]], float(amount) * _SCALES[unit.strip('" ').lower()]


def _merged(files: list[Path], dont_use: Sequence[str]) -> Group:
    """One library with the usable cells of all. The first of each name counts."""
    libraries = [read_liberty(path, _KINDS) for path in files]
    for path, library in zip(files, libraries, strict=True):
        stated = [
            (each.get("time_unit"), each.lists.get("capacitive_load_unit", "").replace(" ", ""))
            for each in (library, libraries[0])
        ]
        if stated[0] != stated[1]:
            raise InputError(f"the Liberty file {path} has other units than {files[0]}")
    groups: dict[tuple[str, str], Group] = {}
    for group in (group for library in libraries for group in library.groups):
        is_banned = group.get("dont_use") == "true" or any(fnmatch(group.name, p) for p in dont_use)
        if group.kind != "cell" or not is_banned:
            groups.setdefault((group.kind, group.name), group)
    ordered = sorted(groups.values(), key=lambda group: group.kind == "cell")
    return Group("library", "cells", libraries[0].attributes, libraries[0].lists, ordered)
