"""Names what makes a kernel slow, and the line to change.

Each rule estimates the core cycles that its cause costs, from counts alone. Causes overlap, so the
estimates need not add up; they only rank the findings.
"""

import re
from collections.abc import Iterator

from warploom.arch import isa
from warploom.arch.config import LINE_BYTES, WARP_SIZE
from warploom.arch.operations import ConvertOp, MemoryOp
from warploom.tools.profile.report import Data

#: A cause that costs less than this part of a kernel's cycles is not reported.
_WORTH_TELLING = 0.10
_SATURATED = 0.70
_FEW_WARPS = 6
_SPREAD_OVER_LINES = 1.5
_LOADS = {MemoryOp.LOAD, MemoryOp.LOAD_SIGNED, MemoryOp.LOAD_BOXED}
_CONVERSIONS = {op for op in ConvertOp if op.value >= ConvertOp.MOVE_TO_INT.value}


def _finding(kernel: Data, kind: str, place: object, cycles: float, message: str) -> Data:
    file, line = (place["file"], place["line"]) if isinstance(place, dict) else place or ("?", 0)  # pyright: ignore[reportGeneralTypeIssues]
    return {
        "kind": kind,
        "kernel": kernel["name"],
        "file": file,
        "line": line,
        "cycles": round(cycles),
        "message": message,
    }


def _by_line(kernel: Data, config: Data) -> Iterator[Data]:
    cores, array = config["cores"], config["array_depth"] * config["array_columns"]
    for line in kernel["lines"]:
        counts = line["counts"]
        if waste := counts["array_slots"] - counts["array_macs"]:
            used, depth, columns = (
                counts["array_macs"] / counts["array_slots"],
                config["array_depth"],
                config["array_columns"],
            )
            advice = f"make n a multiple of {columns}, k of {depth}, and m at least {depth}"
            yield _finding(
                kernel,
                "tiles that do not fit the array",
                line,
                waste / array / cores,
                f"they fill {used:.0%} of it: {advice}",
            )

    strided: dict[tuple[str, int], list[float]] = {}
    for row in kernel["instructions"]:
        counts = row["counts"]
        # A broadcast, or a store by one thread, uses little of its line but cannot do with less.
        needed = max(
            counts["global_bytes"] / LINE_BYTES, counts["issued"] * WARP_SIZE / config["lanes"]
        )
        if (
            counts["global_requests"] > _SPREAD_OVER_LINES * needed
            and not counts["stack_requests"]
            and "amo" not in row["text"]
        ):
            strided.setdefault((row["file"], row["line"]), []).append(
                counts["global_requests"] - needed
            )
    for place, excess in strided.items():
        message = (
            f"{sum(excess):,.0f} more requests than its bytes need: let neighbouring threads use"
            " neighbouring addresses"
        )
        yield _finding(kernel, "strided access", place, sum(excess) / cores, message)


def _bank_conflicts(kernel: Data, config: Data) -> Iterator[Data]:
    by_line: dict[tuple[str, int], list[tuple[int, int, int]]] = {}
    for row in kernel["instructions"]:
        passes, decoded = row["counts"]["shared_accesses"], isa.decode(row["word"])
        count = passes - row["counts"]["bank_conflicts"]
        # A bank gives a word in each pass, so a float4 needs four at the best of times.
        needed = count * max(decoded.size // 4 if decoded else 1, 1)
        if passes > needed:
            by_line.setdefault((row["file"], row["line"]), []).append((count, passes, needed))
    for place, accesses in by_line.items():
        count, passes, needed = map(sum, zip(*accesses, strict=True))
        advice = (
            "pad each row of the array by one element, or let neighbouring threads use"
            " neighbouring words"
        )
        if "triton" in kernel:  # Its author has no say in layouts.
            advice = "a tile is read across its rows, as for a transpose; try one with shorter rows"
        message = f"an access takes {passes / count:.1f} passes: {advice}"
        yield _finding(
            kernel, "bank conflicts", place, (passes - needed) / config["cores"], message
        )


def _spills(kernel: Data, config: Data) -> Iterator[Data]:
    if requests := kernel["counts"]["stack_requests"]:
        line = max(kernel["lines"], key=lambda line: line["counts"]["stack_requests"])
        advice = "keep fewer values alive, or index local arrays by constants only"
        yield _finding(
            kernel,
            "spills",
            line,
            requests / config["cores"],
            f"{requests:,} requests go to the stack: {advice}",
        )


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
    place = _search(kernel, r"__shared__") if limit == "shared memory" else _launch_place(kernel)
    exposed = sum(counts[f"stall_{name}"] for name in ["memory", "dependency", "fetch", "no_warps"])
    message = f"{fit['achieved']:.1f} warps on a core cannot hide latency; the limit is {limit}"
    if limit == "registers":
        message += f" ({kernel['registers']} a thread): bound them with __launch_bounds__"
    yield _finding(
        kernel, "low occupancy", place or kernel["place"], exposed / config["cores"], message
    )


def _search(kernel: Data, pattern: str) -> tuple[str, int] | None:
    """The first line of the kernel's file that matches, from the kernel on if there is one."""
    file, start = kernel["place"] or ("", 0)
    found = [
        n for n, text in enumerate(kernel["sources"].get(file, []), 1) if re.search(pattern, text)
    ]
    return (file, min(found, key=lambda n: (n < start, n))) if found else None


def _launch_place(kernel: Data) -> tuple[str, int] | None:
    name = re.escape(kernel["name"].partition("<")[0].rpartition(":")[2])
    return _search(kernel, rf"\b{name}\s*(<.*>\s*)?<<<") or kernel["launched_at"]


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
        for registers, holds in [
            (arguments, of_arguments and not decoded.size),
            (loaded, loads or (moves and sources[0] in loaded)),
            (derived, loads or derived.intersection(sources)),
        ]:
            (registers.update if holds else registers.difference_update)(results)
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
            yield _finding(kernel, "layout conversion", store, kernel["cycles"], message)
    overhead = host["launch_us"] + host["wake_us"]
    if report["launches"] > len(kernels) and overhead > host["kernels_us"]:
        kernel = max(kernels, key=lambda kernel: kernel["launches"])
        message = (
            f"{report['launches']:,} launches and their waits take the host {overhead:,.0f}"
            " us (a model),"
            f" and the kernels {host['kernels_us']:,.0f} us: do more in each launch"
        )
        cycles = overhead / host["kernels_us"] * report["kernel_cycles"]
        yield _finding(
            kernel, "launch overhead", _launch_place(kernel) or kernel["place"], cycles, message
        )


def _bound(kernel: Data) -> str:
    metrics = kernel["metrics"]
    busiest = {
        "the array": metrics["array"],
        "DRAM bandwidth": metrics["dram"] or 0,
        "instruction issue": metrics["issue"],
    }
    name = max(busiest, key=lambda name: busiest[name])
    if busiest[name] >= _SATURATED:
        return f"bound by {name}, at {busiest[name]:.0%} of its peak"
    stall = max((n for n in kernel["counts"] if n.startswith("stall_")), key=kernel["counts"].get)
    return f"nothing is at its peak; most cycles go to {stall}"


def add_findings(report: Data) -> None:
    """Give each kernel its ``bound``, and the report its ``findings``, the dearest first."""
    findings = list(_of_the_run(report))
    for kernel in report["kernels"]:
        kernel["bound"] = _bound(kernel)
        for rule in (_by_line, _bank_conflicts, _spills, _occupancy):
            findings += [
                f
                for f in rule(kernel, report["config"])
                if f["cycles"] >= _WORTH_TELLING * kernel["cycles"]
            ]
    report["findings"] = sorted(findings, key=lambda finding: -finding["cycles"])
