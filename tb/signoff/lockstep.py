"""Random programs on random GPUs, with every instruction held against the emulator.

The programs are machine code with random registers. They have every instruction that does not
fault, nested branches and loops, computed jumps, early exits, shuffles and barriers met from both
arms of a branch, accesses whose lanes go to different windows, races in shared and global memory,
and commands on tiles of any shape, pitch and alignment. Warp-level products, ``ldmatrix`` and
``cp.async`` run among those commands, if the GPU has them. The programs run in up to three launches
on random queues, a fifth of them under the throttle. Registers and RAMs start from random bits, and
each AXI channel to DRAM stalls at random.

They run on every preset, and on GPUs that draw every field of `Config`, DRAM's timings included.
Four of those six have several DRAM channels. ``tiny`` runs twice: with gated clocks, as all other
simulations do, and as the exported Verilog. Each PC, mask and written value must agree, and in the
end all of memory. A program that fails is shrunk, and left as a listing.
"""

import gc
import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count

from warploom.arch import isa
from warploom.arch.config import PRESETS, Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import Error
from warploom.arch.operations import ControlOp, MatrixOp, MemoryOp
from warploom.files.saving import replacing_text
from warploom.runtime.driver import read_counter
from warploom.sim.lockstep import LockStep
from warploom.sim.trace_file import TraceEvent
from warploom.tb.random.cases import Case
from warploom.tb.random.code import assemble, shrink
from warploom.tb.random.configs import random_config
from warploom.tb.signoff.part import Findings, Run

INSTRUCTIONS, QUICK_INSTRUCTIONS = 10_000_000, 20_000
RANDOM_CONFIGS, SHARE = 6, 250_000
FOLDED_SHARE = 100_000  # One lane takes 32 cycles for an instruction.

_CASES_PER_START = 10
_EXPORTED = "tiny, exported"  # The Verilog that users get, and not the build with gated clocks.
_COUNTED = {"cycles": "cycles", "divergent_branches": "branches that split a warp"}
_KINDS = {
    "barriers": {ControlOp.BARRIER},
    "atomics": {MemoryOp.ATOMIC},
    "tensor commands": {MemoryOp.MMA},
    "copy commands": {MemoryOp.COPY_IN, MemoryOp.COPY_OUT},
    "warp-level products": set(MatrixOp),
    "loads of matrices": set(isa.MATRIX_LOADS),
    "asynchronous copies": {MemoryOp.COPY_ASYNC},
}
_NEVER_RUN = (ControlOp.TRAP, ControlOp.ASSERT)
_SHOWN = ["cores", "queues", "warps", "lanes", "numerics", "bf16", "l1_bytes", "l2_bytes"]
_SHOWN += ["dram_channels"]


class Tallying(LockStep):
    """Starts from random bits, meets random delays, and counts each instruction by its name."""

    def __init__(self, config: Config, seed: int, exported: bool = False) -> None:
        super().__init__(config, random_start=seed, random_delays=True, exported=exported)
        self.tally: Counter[str] = Counter()

    def events(self) -> list[TraceEvent]:
        """The trace, of which the issued instructions are counted."""
        events = super().events()
        words = Counter(event.fields["word"] for event in events if event.channel == "issue")
        for word, times in words.items():
            self.tally[row.name if (row := isa.decode(word)) else "illegal"] += times
        return events


def failure_of(case: Case, config: Config, seed: int, exported: bool = False) -> Error | None:
    """What goes wrong with the case on a fresh simulator, if anything."""
    try:
        with Tallying(config, seed, exported) as port:
            case.run(port, config)
    except Error as error:
        return error
    return None


def smallest(
    case: Case, config: Config, seed: int, exported: bool = False
) -> tuple[Case, Error] | None:
    """A short case that fails in the same way, unless this one passes when it is run alone."""
    if (error := failure_of(case, config, seed, exported)) is None:
        return None

    def fails(other: Case) -> bool:
        nonlocal error
        if same := type(found := failure_of(other, config, seed, exported)) is type(error):
            error = found
        return same

    while (simpler := next(filter(fails, case.simpler()), None)) is not None:
        case = simpler
    whole = case
    return replace(
        case, body=shrink(case.body, lambda less: fails(replace(whole, body=less)))
    ), error


def _report(run: Run, name: str, case: Case, config: Config, seed: int, error: Error) -> str:
    run.progress(f"shrinking a program that fails on {name}")
    case, error = smallest(case, config, seed, name == _EXPORTED) or (case, error)
    path = run.folder / f"failure-{case.seed}.txt"
    path.write_text(f"{error}\n\n{case.listing()}\n\nrandom start {seed}, {asdict(config)}\n")
    size, cause = len(assemble(case.body)), str(error).partition("\n")[0]
    return f"on {name}, {cause}; {path} has a program of {size} instructions"


def _campaign(run: Run, name: str, config: Config, wanted: int) -> tuple[Counter[str], list[str]]:
    """Run cases until enough are checked, or one fails. The totals are kept after each start."""
    kept, totals = run.folder / f"{name}.json", Counter()
    with suppress(OSError, ValueError):
        totals.update(json.loads(kept.read_text()))
    for first in count(totals["programs"], _CASES_PER_START):
        if totals["checked"] >= wanted:
            break
        start = hash((run.seed, *name.encode(), first)) % 2**31
        with Tallying(config, start, name == _EXPORTED) as port:
            for seed in range(start, start + _CASES_PER_START):
                case = Case.draw(seed, config, min(wanted // 8, 1000 * config.lanes))
                try:
                    case.run(port, config)
                except Error as error:
                    return totals, [_report(run, name, case, config, start, error)]
                totals.update(
                    {
                        c.name: read_counter(port, n)
                        for n, c in enumerate(COUNTERS)
                        if c.name in _COUNTED
                    }
                )
                totals["programs"] += 1
                gc.collect()
                run.progress(f"lock step on {name}: {totals['checked'] + port.checked:,}")
                if totals["checked"] + port.checked >= wanted:
                    break
            totals.update(port.tally, checked=port.checked)
        with replacing_text(kept) as file:
            json.dump(totals, file)
    return totals, []


def gpus(seed: int) -> dict[str, Config]:
    """Those of the whole part, in the order in which they run."""
    seeds = range(seed * RANDOM_CONFIGS, (seed + 1) * RANDOM_CONFIGS)
    configs = {"tiny": PRESETS["tiny"], _EXPORTED: PRESETS["tiny"], "fpga": PRESETS["fpga"]}
    configs |= {f"random {n}": random_config(n) for n in seeds}
    return configs | {name: PRESETS[name] for name in ("large", "default")}


def check(run: Run) -> Findings:
    """Each GPU gets a share, and ``default``, on which an instruction costs least, the rest."""
    configs = {"tiny": PRESETS["tiny"]} if run.quick else gpus(run.seed)
    target = QUICK_INSTRUCTIONS if run.quick else INSTRUCTIONS
    findings, totals, rows = Findings(), Counter(), []
    gc.disable()  # It would search each trace again and again while that is being read.
    try:
        for name, config in configs.items():
            share = FOLDED_SHARE if config.serial else SHARE
            share = target - totals["checked"] if name == [*configs][-1] else share
            done, failures = _campaign(run, name, config, share)
            totals += done
            findings.failures += failures
            array = f"{config.array_depth}x{config.array_columns}"
            rows.append([name, *(getattr(config, f) for f in _SHOWN), array, done["checked"]])
    finally:
        gc.enable()

    checked = totals["checked"]
    findings.figure("warp instructions that agree", checked, f"{target:,}", met=checked >= target)
    findings.figure("programs", totals["programs"])
    for name, meaning in _COUNTED.items():
        findings.figure(meaning, totals[name], "some", met=totals[name] > 0)
    for kind, ops in _KINDS.items():
        times = sum(totals[row.name] for row in isa.INSTRUCTIONS if row.op in ops)
        findings.figure(kind, times, "some", met=times > 0)
    names = [row.name for row in isa.INSTRUCTIONS if row.op not in _NEVER_RUN]
    ran = sum(totals[name] > 0 for name in names)
    goal = "" if run.quick else f"all {len(names)} that do not fault"
    findings.figure("different instructions", ran, goal, met=run.quick or ran == len(names))
    header = ["GPU", *(f">`{field}`" for field in _SHOWN), ">array", ">warp instructions"]
    findings.table("configs", header, rows)
    return findings
