"""``warploom signoff``."""

from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.errors import InputError
from warploom.cli.console import note, print_table, showing_progress
from warploom.files.overwriting import check_apart


def signoff(
    parts: Annotated[
        list[str] | None,
        typer.Argument(help="Without any: all that have not passed on these sources yet."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run a small slice of each.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="For all that is random.")] = 1,
    out: Annotated[Path, typer.Option(help="The folder of results.")] = Path("build/signoff"),
    only_report: Annotated[
        bool, typer.Option("--report", help="Run nothing; judge the results that are kept.")
    ] = False,
    bench_record: Annotated[
        Path | None, typer.Option(help="For `performance`: a fresh record, in place of a run.")
    ] = None,
    cells: Annotated[
        Path | None, typer.Option(help="For `synthesis`: Liberty files, to measure clock and area.")
    ] = None,
    show_list: Annotated[bool, typer.Option("--list", help="Show the parts.")] = False,
) -> None:
    """Gather the evidence that the hardware is right into one report. It takes hours."""
    from warploom.bench.record import Record
    from warploom.files.saving import replacing_text
    from warploom.tb.signoff.part import Run
    from warploom.tb.signoff.report import Report
    from warploom.tb.signoff.runner import PARTS, check_names, present_sources, run_part
    from warploom.verilog.synthesis.library import Library

    if show_list:
        print_table(["part", "evidence"], PARTS.items())
        return
    check_names(parts or [])
    if bench_record:  # Now, and not hours later.
        Record.load(bench_record)
    if cells:
        Library(cells)
    if only_report and not out.is_dir():
        raise InputError(f"there are no results to report: {out} is not a folder")
    folder = out / "quick" if quick else out  # A slice never takes the place of hours of work.
    written = [folder / "report.md", *(folder / f"{name}.json" for name in PARTS)]
    check_apart({"--out": written}, {"--bench-record": bench_record})
    folder.mkdir(parents=True, exist_ok=True)
    sources, kept, chosen = present_sources(), Report.load(folder), parts or list(PARTS)

    with showing_progress() as progress:
        for name in [] if only_report else chosen:
            result = kept.results[name]
            passed = kept.verdict(name, sources, quick=quick) == "PASS"
            is_kept = passed and result and result.seed == seed
            if parts or not is_kept or (cells and name == "synthesis"):
                progress(f"checking {name}")
                run = Run(
                    folder=folder,
                    seed=seed,
                    quick=quick,
                    progress=progress,
                    bench_record=bench_record,
                    cells=cells,
                )
                run_part(name, run)

    report = Report.load(folder)
    with replacing_text(folder / "report.md") as file:
        file.write(report.markdown(sources, quick=quick))
    verdicts = {name: report.verdict(name, sources, quick=quick) for name in chosen}
    rows = []
    for name, verdict in verdicts.items():
        rows.append([name, "", "", "", verdict])
        if name in report.damaged:
            note(f"{report.damaged[name]}; `warploom signoff {name}` makes it anew")
        if result := report.results[name]:
            found = result.findings
            rows += [["", f.name, f.value, f.target, "missed" * (not f.met)] for f in found.figures]
            for failure in found.failures:
                note(f"{name}: {failure}")
    print_table(["part", "figure", "measured", "target", "verdict"], rows)
    note(f"wrote {folder / 'report.md'}")
    if set(verdicts.values()) != {"PASS"}:
        raise typer.Exit(1)
