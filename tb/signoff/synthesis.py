"""The chip synthesises cleanly and, on a real library, meets its clock."""

from warploom.arch.config import CLOCK_HZ, Config
from warploom.external import toolchain
from warploom.hw.memory.l1_cache import L1Cache
from warploom.tb.signoff.part import Findings, Run
from warploom.tb.signoff.plain_cells import write_plain_cells
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style
from warploom.verilog.synthesis.flow import synthesise
from warploom.verilog.synthesis.library import Library
from warploom.verilog.synthesis.report import (
    COLUMNS,
    TARGET_MHZ,
    Report,
    report_on,
    synthesise_chip,
)


def _one_cache(library: Library) -> Report:
    design = convert(L1Cache(Config.load("tiny")), "l1", Style.EXPORT)
    return report_on(synthesise(design.modules, design.top, library, float("inf")), library)


def _note_faults(findings: Findings, name: str, report: Report) -> None:
    found = ", ".join(f"{count} {fault}" for fault, count in report.faults.items())
    what = f"`{name}`: latches, loops, undriven nets, RAMs not inferred"
    findings.figure(what, found or "none", "none", met=not found)


def _note_figures(findings: Findings, name: str, report: Report) -> None:
    nominal, clock = CLOCK_HZ / 1e6, report.clock_mhz
    target = f"at least the nominal {nominal:.0f} MHz"
    findings.figure(f"`{name}`: clock", f"{clock:,.0f} MHz", target, met=clock >= nominal)
    findings.figure(f"`{name}`: logic", f"{report.logic_mm2:.3f} mm²")
    findings.figure(f"`{name}`: RAM", f"{report.ram_mm2:.3f} mm²")
    density = f"{report.macs_per_second_per_mm2 / 1e9:,.0f} billion"
    findings.figure(f"`{name}`: MACs a second for each mm²", density)
    findings.table(name, COLUMNS, (block.row for block in report.blocks))


def check(run: Run) -> Findings:
    """Synthesise ``tiny`` and ``default``. The quick slice takes one cache."""
    findings = Findings(tools={"yosys": toolchain.version_of(toolchain.yosys(run.progress))})
    library = Library(run.cells or write_plain_cells(run.folder / "cells"), progress=run.progress)
    if run.quick:
        _note_faults(findings, "l1", _one_cache(library))
        return findings
    for name in ("tiny", "default"):
        target = TARGET_MHZ if run.cells else None
        report = synthesise_chip(Config.load(name), library, target, run.progress)
        _note_faults(findings, name, report)
        if run.cells:
            _note_figures(findings, name, report)
        else:
            findings.figure(f"`{name}`: clock and area", "not measured without `--cells`")
    return findings
