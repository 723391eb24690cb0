"""The TOML file of a sweep, and the points that it asks for."""

import itertools
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from warploom.arch.config import PRESETS, Config
from warploom.arch.errors import InputError
from warploom.arch.hashing import digest
from warploom.bench.cases import CASES
from warploom.bench.suites import Point as Benchmark
from warploom.bench.suites import select
from warploom.files.text import read_text

MOST_POINTS = 10_000
_KEYS = ("workloads", "preset", "base", "variants", "axes")


@dataclass(frozen=True)
class UserProgram:
    """A CUDA file with a ``main``. Its text travels to the worker; what it includes does not."""

    key: str
    text: str
    folder: str
    headers: str  # A hash of those beside it that it includes.


@dataclass(frozen=True)
class Point:
    """A workload on the config that has these ``fields``, which may be impossible."""

    workload: Benchmark | UserProgram
    variant: str
    axes: Mapping[str, Any]
    fields: Mapping[str, Any]  # All of them, DRAM's as ``dram.cl``.

    @property
    def label(self) -> str:
        """Of its config."""
        parts = [self.variant, *(f"{name}={value}".lower() for name, value in self.axes.items())]
        return ", ".join(filter(None, parts)) or "base"

    def config(self) -> Config:
        """Raises if the fields do not go together."""
        dram = {k.removeprefix("dram."): x for k, x in self.fields.items() if "." in k}
        return Config.from_fields(
            {k: x for k, x in self.fields.items() if "." not in k} | {"dram": dram}
        )


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    dram = table.get("dram")
    if not isinstance(dram, dict):
        return dict(table)
    return {k: x for k, x in table.items() if k != "dram"} | {
        f"dram.{k}": x for k, x in dram.items()
    }


_USUAL = _flat(asdict(Config()))


def _fields(where: str, table: object, *, lists: bool = False) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table of config fields, got {table!r}")
    for name, given in (fields := _flat(table)).items():
        if name not in _USUAL:
            raise InputError(f"{where} has the unknown field '{name}' (known: {', '.join(_USUAL)})")
        if lists and not (isinstance(given, list) and given):
            raise InputError(f"{where}: {name} must be a list of values, got {given!r}")
        kind = type(_USUAL[name])
        if wrong := [value for value in (given if lists else [given]) if type(value) is not kind]:
            raise InputError(f"{where}: {name} must be of type {kind.__name__}, got {wrong[0]!r}")
    return fields


def _headers(source: Path) -> str:
    texts, pending = {}, [source]
    while pending:
        if (file := pending.pop().resolve()) not in texts and file.is_file():
            texts[file] = read_text(file)
            names = re.findall(r'#\s*include\s*["<]([^">\n\0]+)', texts[file])
            pending += [folder / name for name in names for folder in (file.parent, source.parent)]
    return digest(*texts.values())


def _workloads(entries: object, folder: Path) -> list[Benchmark | UserProgram]:
    entries = [entries] if isinstance(entries, str) else entries
    if not (isinstance(entries, list) and entries and all(isinstance(x, str) for x in entries)):
        example = f'["{next(iter(CASES))} 128x128x128", "prog.cu"]'
        raise InputError(f"workloads must be a list such as {example}, got {entries!r}")
    found: list[Benchmark | UserProgram] = []
    for entry in map(str.strip, entries):
        if entry.endswith(".cu"):
            file = (folder / entry).absolute()
            found.append(UserProgram(entry, read_text(file), str(file.parent), _headers(file)))
        else:
            name, _, size = entry.partition(" ")
            points = select([name], size.strip() or None)
            if not points or any(point.change for point in points):
                raise InputError(f"the suite {name} cannot be swept: name its cases")
            found += points
    return list(dict.fromkeys(found))


def read_plan(path: Path) -> list[Point]:
    """Every workload on every variant, at every combination of the axes."""
    text = read_text(path)
    try:
        table = tomllib.loads(text)
        if unknown := [key for key in table if key not in _KEYS]:
            raise InputError(f"unknown key '{unknown[0]}' (known: {', '.join(_KEYS)})")
        if (preset := table.get("preset", "default")) not in list(PRESETS):
            raise InputError(f"preset must be one of {', '.join(PRESETS)}, got {preset!r}")
        base = _flat(asdict(PRESETS[preset])) | _fields("[base]", table.get("base", {}))
        if not isinstance(given := table.get("variants", {}), dict):
            raise InputError("variants must be tables with names, such as [variants.wide]")
        variants = {name: _fields(f"[variants.{name}]", x) for name, x in given.items()} or {"": {}}
        axes = _fields("[axes]", table.get("axes", {}), lists=True)
        axes = {name: list(dict.fromkeys(values)) for name, values in axes.items()}
        if both := [name for changes in variants.values() for name in changes if name in axes]:
            raise InputError(f"{both[0]} is both an axis and a field of a variant")
        workloads = _workloads(table.get("workloads"), path.parent)
        if (count := math.prod(map(len, [workloads, variants, *axes.values()]))) > MOST_POINTS:
            raise InputError(f"it has {count:,} points, and the limit is {MOST_POINTS:,}")
    except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    places = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [
        Point(workload, name, place, base | changes | place)
        for workload, (name, changes), place in itertools.product(
            workloads, variants.items(), places
        )
    ]
