"""Names what makes a kernel slow, and the line to change.

Each rule estimates the cycles that its advice would gain: the stalls that the cause is to blame
for, but no more than leaves time for the work that remains. Causes overlap, so the estimates need
not add up.

A finding names the access or the product that is at fault, or of several spills the one with most
requests. Low occupancy names the largest ``__shared__`` array, or else the longest launch. A
finding in a kernel of ``wl.ops`` names the user's call of it.
"""

import re
from collections.abc import Callable, Iterator

from warploom.arch import isa
from warploom.arch.config import LINE_BYTES, WARP_SIZE
from warploom.arch.operations import ConvertOp, MemoryOp, Unit
from warploom.tools.common.host_log import Place
from warploom.tools.profile import places
from warploom.tools.profile.dataflow import Dataflow, registers
from warploom.tools.profile.host_model import CYCLES_PER_US
from warploom.tools.profile.report import Data, elapsed
from warploom.tools.profile.waits import GLOBAL_LOADS

#: A cause that costs less than this part of a kernel's cycles is not reported.
_WORTH_TELLING = 0.10
_SATURATED = 0.70
_FEW_WARPS = 6
_SPREAD_OVER_LINES = 1.5
_FOLLOWED = 16  # Accesses of a line whose addresses are traced back.
_LOADS = {MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED}
_CONVERSIONS = {op for op in ConvertOp if op.value >= ConvertOp.MOVE_TO_INT.value}
_WMMA_CALL = re.compile(r"\b(load_matrix_sync|store_matrix_sync|mma_sync)\b")


def _finding(kernel: Data, kind: str, place: Place, cycles: float, message: str) -> Data:
    (file, line), inside = places.for_user(kernel, place)
    return {
        "kind": kind,
        "kernel": kernel["name"],
        "file": file,
        "line": line,
        "cycles": round(cycles),
        "message": message + inside,
    }


def _place(row: Data) -> Place:
    return row["file"], row["line"]


def _issuing(counts: Data) -> int:
    return counts["issued"] + counts["stall_passes"]


def _gain(kernel: Data, stalls: float, *, issues: float = 0, accesses: float = 0) -> float:
    """Of removing some ``stalls``, and with them some ``issues`` and ``accesses``."""
    counts = kernel["counts"]
    remaining = [
        _issuing(counts) - issues,
        counts["global_requests"] + counts["shared_accesses"] - accesses,
        counts["array_cycles"],
    ]
    return min(elapsed(kernel, stalls + issues), kernel["cycles"] - elapsed(kernel, max(remaining)))


def _excess(
    kernel: Data, count: str, needed: Callable[[Data], float | None]
) -> Iterator[tuple[Place, list[Data], float, float]]:
    """Each line with more of a ``count`` than ``needed``, its accesses, the excess and its cost."""
    by_line: dict[Place, list[tuple[Data, float]]] = {}
    for row in kernel["instructions"]:
        least = needed(row)
        if least is not None and row["counts"][count] > least:
            by_line.setdefault(_place(row), []).append((row, row["counts"][count] - least))
    for place, rows in by_line.items():
        excess = sum(more for _, more in rows)
        stalls = sum(row["caused"] * more / row["counts"][count] for row, more in rows)
        yield place, [row for row, _ in rows], excess, _gain(kernel, stalls, accesses=excess)


def _small_tiles(kernel: Data, config: Data) -> Iterator[Data]:
    depth, columns = config["array_depth"], config["array_columns"]
    for line in kernel["lines"]:
        counts = line["counts"]
        if waste := (counts["array_slots"] - counts["array_macs"]) / depth / columns:
            message = (
                f"they fill {counts['array_macs'] / counts['array_slots']:.0%} of it: cut the work"
                f" so that n is a multiple of {columns}, k of {depth}, and m at least {depth}"
            )
            cycles = elapsed(kernel, min(waste, _stalls(kernel)))
            yield _finding(kernel, "tiles that do not fit the array", _place(line), cycles, message)


def _stalls(kernel: Data) -> int:
    return sum(wait["count"] for wait in kernel["waits"])


def _strided(kernel: Data, config: Data) -> Iterator[Data]:
    def needed(row: Data) -> float | None:
        counts, decoded = row["counts"], isa.decode(row["word"])
        # A broadcast, or a store by one thread, uses little of its line but cannot do with less.
        least = max(
            counts["global_bytes"] / LINE_BYTES, counts["issued"] * WARP_SIZE / config["lanes"]
        )
        exempt = counts["stack_requests"] or (decoded and decoded.op is MemoryOp.ATOMIC)
        return None if exempt or counts["global_requests"] <= _SPREAD_OVER_LINES * least else least

    for place, _, excess, gain in _excess(kernel, "global_requests", needed):
        advice = "let neighbouring threads use neighbouring addresses"
        if _WMMA_CALL.search(places.text_at(kernel, place)):  # It chooses its threads' addresses.
            advice = "pass the tile through shared memory, and move whole rows of it at a time"
        message = f"{excess:,.0f} more requests than its bytes need: {advice}"
        yield _finding(kernel, "strided access", place, gain, message)


def _bank_conflicts(kernel: Data, config: Data) -> Iterator[Data]:
    def accesses(row: Data) -> int:
        return row["counts"]["shared_accesses"] - row["counts"]["bank_conflicts"]

    def needed(row: Data) -> int:
        # A bank gives a word in each pass, so a float4 needs four at the best of times.
        decoded = isa.decode(row["word"])
        if decoded and decoded.whole_warp:  # A matrix of an ldmatrix has a word for each thread.
            return row["counts"]["issued"] * len(decoded.results) * WARP_SIZE // config["lanes"]
        return accesses(row) * max(decoded.size // 4 if decoded else 1, 1)

    for place, rows, _, gain in _excess(kernel, "shared_accesses", needed):
        advice = (
            "pad each row of the array by one element, or let neighbouring threads use"
            " neighbouring words"
        )
        if "triton" in kernel:  # Its author has no say in layouts.
            advice = "a tile is read across its rows, as for a transpose; try one with shorter rows"
        elif call := _WMMA_CALL.search(places.text_at(kernel, place)):
            if call[1] == "mma_sync":  # On a folded GPU. It takes no memory of the user's.
                continue
            advice = "pad each row of the array by 16 bytes"
        elif any(row["text"].startswith("ldmatrix") for row in rows):
            advice = "pad each row of the array by 16 bytes, or swizzle its pieces of 16 bytes"
        passes = sum(row["counts"]["shared_accesses"] for row in rows) / sum(map(accesses, rows))
        message = f"an access takes {passes:.1f} passes: {advice}"
        yield _finding(kernel, "bank conflicts", place, gain, message)


def _spills(kernel: Data, config: Data) -> Iterator[Data]:
    code = kernel["instructions"]
    if not (accesses := [row for row in code if row["counts"]["stack_requests"]]):
        return
    line = max(kernel["lines"], key=lambda line: line["counts"]["stack_requests"])
    flow, there = Dataflow(code), [row for row in accesses if _place(row) == _place(line)]
    there = there[:: -(-len(there) // _FOLLOWED)]
    indexing = {row["offset"]: row for each in there for row in flow.addressing(each)}.values()
    if any(map(_is_only_known_at_run_time, indexing)):  # The accesses stay, but become cheaper.
        advice = "a local array has a variable index; keep it in shared memory, a column a thread"
        dropped = []
    elif any(map(flow.in_loop, indexing)):
        advice = "unroll the loops that index a local array, so that it can live in registers"
        dropped = [*accesses, *indexing]
    elif kernel["spills"]:
        advice = (
            f"its values do not fit in {kernel['registers']} registers; keep fewer alive, or allow"
            " more with smaller blocks, __launch_bounds__ or --maxrregcount"
        )
        # Short of registers, the compiler also makes constants anew in each round of a loop.
        dropped = [*accesses, *(row for row in code if _is_constant(row) and flow.in_loop(row))]
    else:
        advice = "inline the functions that take the address of a local variable"
        dropped = accesses
    requests, stalls = kernel["counts"]["stack_requests"], sum(row["caused"] for row in accesses)
    issues = sum(_issuing(row["counts"]) for row in dropped)
    message = f"{requests:,} requests go to the stack: {advice}"
    gain = _gain(kernel, stalls, issues=issues, accesses=requests)
    yield _finding(kernel, "spills", _place(line), gain, message)


def _is_only_known_at_run_time(row: Data) -> bool:
    decoded = isa.decode(row["word"])
    return decoded is not None and decoded.unit in (Unit.MEMORY, Unit.INDEX)


def _is_constant(row: Data) -> bool:
    (written, read), decoded = registers(row), isa.decode(row["word"])
    return bool(written and not read and decoded and decoded.unit is not Unit.CONTROL)


def _occupancy(kernel: Data, config: Data) -> Iterator[Data]:
    fit, counts, metrics = kernel["occupancy"], kernel["counts"], kernel["metrics"]
    if (
        fit["achieved"] >= min(_FEW_WARPS, config["warps"] / 2)
        or counts["array_macs"]
        or metrics["issue"] > _SATURATED
    ):
        return
    blocks = kernel["grid"][0] * kernel["grid"][1] * kernel["grid"][2]
    limit = "the size of the grid" if blocks < fit["blocks"] * config["cores"] else fit["limit"]
    advice = {
        "the size of the grid": "spread the work over more threads",
        "shared memory": "take less of it, or share it among more threads",
        "accumulators": "take fewer of them, or share them among more threads",
        "registers": f"a thread has {kernel['registers']}; bound them with __launch_bounds__",
    }.get(limit, "put more threads in a block")
    place = (
        places.of_shared_memory(kernel) if limit == "shared memory" else places.of_launch(kernel)
    )
    # More warps overlap their waits, until the busiest part of the GPU has no cycle to spare.
    busiest = max(*_loads(kernel, config).values(), fit["achieved"] / config["warps"])
    message = (
        f"{fit['achieved']:.1f} warps on a core cannot hide latency; the limit is {limit}: {advice}"
    )
    yield _finding(kernel, "low occupancy", place, kernel["cycles"] * (1 - busiest), message)


def _only_moves_data(kernel: Data) -> Data | None:
    """The busiest store, if each writes what a load has read, and no data decides where to."""
    # The registers that point at the arguments, that hold data as loaded, and that depend on data.
    arguments, loaded, derived, stores = set(), set(), set(), []
    for row in kernel["instructions"]:
        if (decoded := isa.decode(row["word"])) is None:
            return None
        sources = [r.number(row["word"]) for r in decoded.sources]
        results = {r.number(row["word"]) for r in decoded.results} - {0}
        steering = sources[:1] if decoded.size else [] if decoded.results else sources
        if derived.intersection(steering):
            return None
        if decoded.op is MemoryOp.STORE and not row["counts"]["stack_requests"]:
            if not loaded.issuperset(sources[1:]):
                return None
            stores.append(row)
        of_arguments = row["text"].endswith("arguments") or bool(arguments.intersection(sources))
        loads = decoded.op in _LOADS and not of_arguments
        moves = decoded.op in _CONVERSIONS or (
            decoded.op is ConvertOp.SGNJ and len({*sources}) == 1
        )
        for group, holds in [
            (arguments, of_arguments and not decoded.size),
            (loaded, loads or (moves and sources[0] in loaded)),
            (derived, loads or derived.intersection(sources)),
        ]:
            (group.update if holds else group.difference_update)(results)
    return max(stores, key=lambda row: row["counts"]["global_requests"], default=None)


def _of_the_run(report: Data) -> Iterator[Data]:
    kernels, host = report["kernels"], report["host"]
    for kernel in kernels:
        store = _only_moves_data(kernel) if len(kernels) > 1 else None
        if store and kernel["cycles"] > _WORTH_TELLING * report["kernel_cycles"]:
            message = (
                "it computes nothing: let the kernel before it write this layout, or the next"
                " read the old one"
            )
            yield _finding(kernel, "layout conversion", _place(store), kernel["cycles"], message)
    overhead = host["launch_us"] + host["wake_us"]
    if report["launches"] > len(kernels) and overhead > host["kernels_us"]:
        kernel = max(kernels, key=lambda kernel: kernel["launches"])
        message = (
            f"{report['launches']:,} launches and their waits take the host {overhead:,.0f}"
            " us (a model),"
            f" and the kernels {host['kernels_us']:,.0f} us: do more in each launch"
        )
        cycles = overhead * (1 - len(kernels) / report["launches"]) * CYCLES_PER_US
        yield _finding(kernel, "launch overhead", places.of_launch(kernel), cycles, message)


def _loads(kernel: Data, config: Data, working: float = 1) -> dict[str, float]:
    """How near each part is to its peak, in the share of the cores that is ``working``."""
    counts, metrics = kernel["counts"], kernel["metrics"]
    cycles = kernel["cycles"] * config["cores"] * working
    return {
        "the array": metrics["array"] / working,
        "DRAM bandwidth": metrics["dram"] or 0,
        "instruction issue": _issuing(counts) / cycles,
        "the banks of shared memory": counts["shared_accesses"] / cycles,
        "requests to global memory": counts["global_requests"] / cycles,
    }


def _bound(kernel: Data, config: Data) -> str:
    idle = kernel["metrics"]["idle_cores"]
    loads = _loads(kernel, config, 1 - idle if idle < 1 else 1)
    name = max(loads, key=lambda name: loads[name])
    if loads[name] >= _SATURATED or not kernel["waits"]:
        whose = " of the cores with a block" * (idle > _WORTH_TELLING and "DRAM" not in name)
        return f"bound by {name}, at {loads[name]:.0%} of the peak{whose}"
    wait, counts = kernel["waits"][0], kernel["counts"]
    share = elapsed(kernel, wait["count"]) / kernel["cycles"]
    words = f"warps wait most for {wait['for']}, in {share:.0%} of the cycles"
    if wait["for"] == GLOBAL_LOADS:
        served = {"the L1": "l1_hits", "the L2": "l2_hits", "DRAM": "dram_reads"}
        words += f"; most lines come from {max(served, key=lambda name: counts[served[name]])}"
    return words


def add_findings(report: Data) -> None:
    """Give each kernel its ``bound``, and the report its ``findings``, the dearest first."""
    findings = list(_of_the_run(report))
    for kernel in report["kernels"]:
        kernel["bound"] = _bound(kernel, report["config"])
        for rule in (_small_tiles, _strided, _bank_conflicts, _spills, _occupancy):
            findings += [
                f
                for f in rule(kernel, report["config"])
                if f["cycles"] >= _WORTH_TELLING * kernel["cycles"]
            ]
    report["findings"] = sorted(findings, key=lambda finding: -finding["cycles"])
