"""The whole flow: map every module quickly, and then with more effort those that are too slow."""

import gzip
import json
import os
import pickle
import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from warploom.arch.hashing import digest, sources_hash
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.hw.parts.clock_gate import GATE_MODULE
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.mapping import LOG, NAME, NETLIST, Effort, children_of, map_module
from warploom.verilog.synthesis.module_timing import Timed, time_module
from warploom.verilog.synthesis.paths import Paths, Step

#: A module is mapped again if a path that is too long spends this share of its time in it.
_WORTH_THE_EFFORT, _NEARLY_CRITICAL = 0.08, 0.97
#: But not one with more gates than this, for which ABC would need gigabytes and hours.
_MOST_GATES = 100_000
_WARNINGS = {
    "latches": "Latch inferred for signal",
    "undriven nets": "is used but has no driver",
    "nets with two drivers": "multiple conflicting drivers",
}


@dataclass(frozen=True)
class Synthesised:
    """A design in gates. ``faults`` counts what no chip may have, by kind."""

    paths: Paths
    faults: Counter[str]


def _timed(mapped: Path, library: Library) -> Timed:
    def make(folder: Path) -> None:
        netlist = json.loads(gzip.decompress((mapped / NETLIST).read_bytes()))["modules"][NAME]
        (folder / "timed").write_bytes(pickle.dumps(time_module(netlist, library)))

    own = sources_hash(
        *(f"verilog/synthesis/{name}.py" for name in ("library", "module_timing", "rams", "graph"))
    )
    return pickle.loads((cached(f"timing-{digest(mapped.name, own)}", make) / "timed").read_bytes())


def _modules_on(path: list[Step], least: float) -> set[str]:
    """Those in which a path spends at least so many ps."""
    spent: Counter[str] = Counter()
    for start, end in pairwise(path):
        spent[end.through] += round(end.time - start.time)
    return {module for module, time in spent.items() if time >= least}


def _lost_rams(verilog: str, timed: Timed) -> int:
    """Arrays of the Verilog that are written and read, but are no RAM any more."""
    arrays = re.findall(r"reg (?:\[\d+:0\] )?(\w+) \[0:[1-9]", verilog)
    kept = {ram.name for ram in timed.rams}
    return sum(
        bool(re.search(rf"= {name}\[", verilog) and re.search(rf"\b{name}\[.*<=", verilog))
        for name in arrays
        if name not in kept
    )


def synthesise(
    modules: Mapping[str, str],
    top: str,
    library: Library,
    period: float,
    progress: Progress = quiet,
) -> Synthesised:
    """``modules`` has the Verilog of each. ``period``, in ps, says which deserve more effort."""
    names = [top]
    for name in names:
        names += [
            each
            for each in children_of(modules[name], modules)
            if each not in [*names, GATE_MODULE]
        ]
    folders: dict[str, Path] = {}
    timed: dict[str, Timed] = {}

    def map_all(wanted: list[str], effort: Effort) -> Paths:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            done = pool.map(
                lambda name: map_module(name, modules, library, effort, progress), wanted
            )
            for name, folder in zip(wanted, done, strict=True):
                folders[name], timed[name] = folder, _timed(folder, library)
        progress("timing the paths between modules")
        return Paths(timed, top)

    paths, improved = map_all(names, Effort.LOW), set[str]()
    while not paths.has_loop:
        found = [path for path in map(paths.longest_into, paths.instances) if path]
        # While the critical path stays as long as it is, shorter ones are not worth any effort.
        limit = max([period, *(_NEARLY_CRITICAL * path[-1].time for path in found)])
        slow = (path for path in found if path[-1].time > limit)
        wanted = {name for path in slow for name in _modules_on(path, _WORTH_THE_EFFORT * limit)}
        wanted = {name for name in wanted - improved if timed[name].size["gates"] <= _MOST_GATES}
        if not wanted:
            break
        improved |= wanted
        paths = map_all(sorted(wanted), Effort.HIGH)

    faults = Counter({"loops": int(paths.has_loop)})
    for name, module in timed.items():
        log = (folders[name] / LOG).read_text("utf-8", "replace")
        faults.update({kind: log.count(warning) for kind, warning in _WARNINGS.items()})
        faults["unmapped cells"] += module.size["unmapped"]
        faults["RAMs not inferred"] += _lost_rams(modules[name], module)
    return Synthesised(paths, +faults)
