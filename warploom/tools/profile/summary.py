"""A profile, or two side by side, as tables. A title that starts with ``>`` heads numbers."""

from pathlib import Path

from warploom.arch.errors import InputError
from warploom.arch.isa import SHORT_REGISTERS
from warploom.files.documents import read_document
from warploom.tools.profile.report import FORMAT, VERSION, Data, elapsed

Table = tuple[list[str], list[list[str]]]

METRICS = {
    "idle_cores": "cores without a block",
    "active_threads": "threads active (divergence)",
    "coalescing": "requested bytes used (coalescing)",
    "bank_conflicts": "bank accesses that conflict",
    "l1_hits": "L1 hits",
    "l2_hits": "L2 hits",
    "dram_row_hits": "DRAM row hits",
    "dram": "DRAM bandwidth",
    "array": "array utilisation",
}
#: What a core with a block does in a cycle, by the name of its counter.
ACTIVITIES = {
    "issued": "issuing an instruction",
    "stall_passes": "further passes of an instruction",
    "stall_unit": "waiting for a busy unit",
    "stall_memory": "waiting for memory",
    "stall_dependency": "waiting for a result",
    "stall_fetch": "waiting for an instruction",
    "stall_engine": "waiting for a command",
    "stall_drain": "waiting for other warps",
}
_HOT_LINES = 6


def percent(share: float | None) -> str:
    """A dash where there was nothing to count."""
    return "-" if share is None else f"{share:.0%}"


def cycles(kernel: Data, core_cycles: float) -> str:
    """A count of all cores, as the cycles of the kernel that it stands for."""
    return f"{elapsed(kernel, core_cycles):,.0f}"


def activities(part: Data) -> list[tuple[str, str, int]]:
    """The slot, words and core cycles of all that a kernel or a line did, the longest first."""
    rows = [(slot, ACTIVITIES[slot], part["counts"][slot]) for slot in ["issued", "stall_passes"]]
    rows += [(wait["slot"], f"waiting for {wait['for']}", wait["count"]) for wait in part["waits"]]
    return sorted(rows, key=lambda row: -row[2])


def run_figures(report: Data) -> dict[str, str]:
    """Of the whole run."""
    host = report["host"]
    parts = {
        "kernels": "kernels",
        "launch": "launching",
        "wake": "waking",
        "copy": "copies",
        "call": "API calls",
    }
    return {
        "cycles with the GPU busy": f"{report['busy_cycles']:,}",
        "- with a kernel running": f"{report['kernel_cycles']:,}",
        "launches": f"{report['launches']:,}",
        "end to end with a modelled host, us": f"{host['end_to_end_us']:,.1f}",
        **{f"- {title}": f"{host[f'{kind}_us']:,.1f}" for kind, title in parts.items()},
    }


def kernel_figures(kernel: Data, config: Data) -> dict[str, str]:
    """Of one kernel."""
    fit, shape = (
        kernel["occupancy"],
        ["x".join(map(str, kernel[name])) for name in ["grid", "block"]],
    )
    issuing = kernel["counts"]["issued"] + kernel["counts"]["stall_passes"]
    return {
        "cycles": f"{kernel['cycles']:,}",
        "launches": f"{kernel['launches']:,}",
        "grid, block": ", ".join(shape),
        "warps on a core (occupancy)": f"{fit['achieved']:.1f} of {config['warps']}",
        "registers a thread": str(kernel.get("registers", SHORT_REGISTERS)),
        "blocks that fit a core": f"{fit['blocks']}, limited by {fit['limit']}",
        "cycles that issue": percent(elapsed(kernel, issuing) / kernel["cycles"]),
        **{title: percent(kernel["metrics"].get(name)) for name, title in METRICS.items()},
    }


def hot_lines(kernel: Data) -> Table:
    """The lines that most cycles went to."""
    total, rows = sum(line["cycles"] for line in kernel["lines"]), []
    for line in sorted(kernel["lines"], key=lambda line: -line["cycles"])[:_HOT_LINES]:
        text = kernel["sources"][line["file"]][line["line"] - 1 :][:1] or [""]
        place = f"{Path(line['file']).name}:{line['line']}"
        rows.append(
            [
                place,
                cycles(kernel, line["cycles"]),
                percent(line["cycles"] / total),
                activities(line)[0][1],
                text[0].strip()[:70],
            ]
        )
    return ["line", ">cycles", ">share", "mostly", "source"], rows


def conversions(kernel: Data) -> Table:
    """The dearest layout conversions of a Triton kernel, and all of them together."""
    total = sum(line["cycles"] for line in kernel["lines"])
    found = sorted(kernel["triton"]["conversions"], key=lambda line: -line["cycles"])
    named = [
        (f"{Path(line['file']).name}:{line['line']}", line["cycles"], ", ".join(line["tensors"]))
        for line in found[:_HOT_LINES]
    ]
    named.append(("all", sum(line["cycles"] for line in found), ""))
    rows = [[place, cycles(kernel, n), percent(n / total), tensors] for place, n, tensors in named]
    return ["layout conversions", ">cycles", ">share", "tensors left in memory"], rows


def comparison(old: Data, new: Data) -> list[Table]:
    """The runs, then kernels of the same name; the others are paired in order of their cycles."""

    def table(titles: list[str], before: dict[str, str], after: dict[str, str]) -> Table:
        return titles, [
            [name, before.get(name, "-"), after.get(name, "-")] for name in before | after
        ]

    def figures(report: Data, kernel: Data | None) -> dict[str, str]:
        if kernel is None:
            return {}
        slots = {
            words: cycles(kernel, kernel["counts"][slot]) for slot, words in ACTIVITIES.items()
        }
        return kernel_figures(kernel, report["config"]) | slots

    tables = [table(["run", ">before", ">now"], run_figures(old), run_figures(new))]
    tables[0][1].insert(
        2, ["speed-up", "", f"{old['busy_cycles'] / max(new['busy_cycles'], 1):.2f}x"]
    )
    unpaired, names = list(old["kernels"]), [kernel["name"] for kernel in new["kernels"]]
    for kernel in [*new["kernels"], *[None] * (len(unpaired) - len(names))]:
        same = [k for k in unpaired if kernel and k["name"] == kernel["name"]]
        partner = next(
            iter(same or [k for k in unpaired if not kernel or k["name"] not in names]), None
        )
        unpaired = [k for k in unpaired if k is not partner]
        titles = ["kernel", *(f">{k['name'] if k else '-'}" for k in (partner, kernel))]
        tables.append(table(titles, figures(old, partner), figures(new, kernel)))
    return tables


def load_report(path: Path) -> Data:
    """A profile that was saved as JSON."""
    report = read_document(path, FORMAT, VERSION)
    try:
        comparison(report, report)
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    return report
