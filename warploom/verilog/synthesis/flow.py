"""The whole flow: map every module quickly, and then map the slowest paths again, in rounds."""

import gzip
import json
import os
import pickle
import re
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from warploom.arch.hashing import digest, sources_hash
from warploom.external.build_cache import cached
from warploom.external.toolchain import Progress, quiet
from warploom.hw.parts.clock_gate import GATE_MODULE
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.mapping import LOG, NAME, NETLIST, children_of, map_module
from warploom.verilog.synthesis.module_timing import Timed, time_module
from warploom.verilog.synthesis.netlist import Netlist, read_netlist
from warploom.verilog.synthesis.paths import Paths
from warploom.verilog.synthesis.refining import SCRIPTS, refine

#: A round works on the paths that are longer than this share of the longest.
_NEARLY_CRITICAL = 0.9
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


def _netlist(mapped: Path, library: Library) -> Netlist:
    def make(folder: Path) -> None:
        written = json.loads(gzip.decompress((mapped / NETLIST).read_bytes()))["modules"][NAME]
        (folder / "netlist").write_bytes(pickle.dumps(read_netlist(written, library)))

    own = sources_hash(*(f"verilog/synthesis/{name}.py" for name in ("library", "netlist", "rams")))
    folder = cached(f"netlist-{digest(mapped.name, own)}", make)
    return pickle.loads((folder / "netlist").read_bytes())


def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def _refined(
    netlists: dict[str, Netlist], paths: Paths, period: float, library: Library, progress: Progress
) -> Paths:
    """The fastest design that the rounds reach. Each module is refined as if no other changed."""
    best, netlists = paths, dict(netlists)
    timed = {instance.module: instance.timed for instance in paths.instances}
    for script in 2 * SCRIPTS:
        if paths.has_loop or paths.longest <= period:
            break
        progress(f"mapping the slowest paths again, from {paths.longest:,.0f} ps")
        limit, boundaries = max(period, _NEARLY_CRITICAL * paths.longest), paths.boundaries()
        with _workers() as pool:
            again = partial(refine, period=limit, library=library, script=script)
            results = list(pool.map(again, netlists.values(), map(boundaries.get, netlists)))
        for name, module in zip(list(netlists), results, strict=True):
            if module is not netlists[name]:
                netlists[name], timed[name] = module, time_module(module, library)
        paths = Paths(dict(timed), paths.instances[0].module)
        best = min(best, paths, key=lambda each: each.longest)
    return best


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
    """``modules`` has the Verilog of each. ``period``, in ps, says which paths are too slow."""
    names = [top]
    for name in names:
        names += [
            each
            for each in children_of(modules[name], modules)
            if each not in [*names, GATE_MODULE]
        ]
    with _workers() as pool:
        mapped = pool.map(lambda name: map_module(name, modules, library, progress), names)
        folders = dict(zip(names, mapped, strict=True))
    progress("timing the paths between modules")
    netlists = {name: _netlist(folder, library) for name, folder in folders.items()}
    timed = {name: time_module(module, library) for name, module in netlists.items()}
    paths = _refined(netlists, Paths(timed, top), period, library, progress)

    faults = Counter({"loops": int(paths.has_loop)})
    for name, module in timed.items():
        log = (folders[name] / LOG).read_text("utf-8", "replace")
        faults.update({kind: log.count(warning) for kind, warning in _WARNINGS.items()})
        faults["unmapped cells"] += module.size["unmapped"]
        faults["RAMs not inferred"] += _lost_rams(modules[name], module)
    return Synthesised(paths, +faults)
