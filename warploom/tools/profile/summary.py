"""A profile, or two side by side, as tables. A title that starts with ``>`` heads numbers."""

from pathlib import Path

from warploom.arch.errors import InputError
from warploom.arch.isa import SHORT_REGISTERS
from warploom.files.documents import read_document
from warploom.tools.profile.collector import SLOTS
from warploom.tools.profile.report import FORMAT, VERSION, Data

Table = tuple[list[str], list[list[str]]]

METRICS = {
    "issue": "cycles that issue",
    "active_threads": "threads active (divergence)",
    "coalescing": "requested bytes used (coalescing)",
    "bank_conflicts": "bank accesses that conflict",
    "l1_hits": "L1 hits",
    "l2_hits": "L2 hits",
    "dram_row_hits": "DRAM row hits",
    "dram": "DRAM bandwidth",
    "array": "array utilisation",
}
_HOT_LINES = 6


def percent(share: float | None) -> str:
    """A dash where there was nothing to count."""
    return "-" if share is None else f"{share:.0%}"


def main_stall(counts: dict[str, int]) -> str:
    """The slot that most of some cycles went to."""
    return max(SLOTS, key=lambda slot: counts[slot]).removeprefix("stall_")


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
        "GPU busy, cycles": f"{report['busy_cycles']:,}",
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
    return {
        "cycles": f"{kernel['cycles']:,}",
        "launches": f"{kernel['launches']:,}",
        "grid, block": ", ".join(shape),
        "warps on a core (occupancy)": f"{fit['achieved']:.1f} of {config['warps']}",
        "registers a thread": str(kernel.get("registers", SHORT_REGISTERS)),
        "blocks on a core": f"{fit['blocks']}, limited by {fit['limit']}",
        "at most": f"{fit['warps']}, by {fit['limit']}",
        **{title: percent(kernel["metrics"][name]) for name, title in METRICS.items()},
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
                percent(line["cycles"] / total),
                main_stall(line["counts"]),
                text[0].strip()[:70],
            ]
        )
    return ["line", ">cycles", "mostly", "source"], rows


def conversions(kernel: Data) -> Table:
    """The dearest layout conversions of a Triton kernel, and all of them together."""
    total = sum(line["cycles"] for line in kernel["lines"])
    found = sorted(kernel["triton"]["conversions"], key=lambda line: -line["cycles"])
    named = [
        (f"{Path(line['file']).name}:{line['line']}", line["cycles"], ", ".join(line["tensors"]))
        for line in found[:_HOT_LINES]
    ]
    named.append(("all", sum(line["cycles"] for line in found), ""))
    rows = [[place, f"{n:,}", percent(n / total), tensors] for place, n, tensors in named]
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
        slots = {slot: f"{kernel['counts'][slot]:,}" for slot in SLOTS}
        return kernel_figures(kernel, report["config"]) | slots

    tables = [table(["run", ">before", ">now"], run_figures(old), run_figures(new))]
    tables[0][1].insert(
        1, ["speed-up", "", f"{old['busy_cycles'] / max(new['busy_cycles'], 1):.2f}x"]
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
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None
    return report
