"""``warploom sweep``."""

from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.errors import InputError
from warploom.cli.console import note, print_table, showing_progress
from warploom.files.overwriting import check_apart, watching_files


def sweep(
    file: Annotated[Path, typer.Argument(help="A TOML file of workloads and configurations.")],
    out: Annotated[
        Path | None, typer.Option(help="The folder of the results; by default NAME-results.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Local processes.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler, to use its cluster.")
    ] = None,
    cells: Annotated[
        Path | None, typer.Option(help="A folder of Liberty files, to plot cycles against area.")
    ] = None,
) -> None:
    """Run workloads over many configurations. Run it again, and it resumes."""
    from warploom.bench.sweep.areas import with_areas
    from warploom.bench.sweep.plan import read_plan
    from warploom.bench.sweep.results import busy, write_csv, write_plots
    from warploom.bench.sweep.runner import run_sweep
    from warploom.files.figures import require_matplotlib
    from warploom.verilog.synthesis.library import Library

    if workers and scheduler:
        raise InputError("--workers is for local processes; a cluster has its own")
    with watching_files() as opened:
        points, folder = read_plan(file), out or Path(f"{file.stem}-results")
    written = [folder / "results.csv", *folder.glob("*.png"), *folder.glob("points/*.json")]
    check_apart({"--out": written}, {"the sweep": file, "a file that the sweep uses": opened})
    require_matplotlib()
    with showing_progress() as progress:
        library = Library(cells, progress=progress) if cells else None
        outcomes = run_sweep(
            points, folder, scheduler=scheduler, workers=workers, progress=progress
        )
        if library:
            outcomes = with_areas(points, outcomes, library, progress)
            write_csv(points, outcomes, folder / "results.csv")

    rows = []
    for point, x in zip(points, outcomes, strict=True):
        if x.error:
            note(f"failed: {point.workload.key} on {point.label}: {x.error}")
        figures = (
            [] if x.error else [f"{x.cycles:,}", *(f"{s:.0%}" for s in busy(point, x).values())]
        )
        rows.append([point.workload.key, point.label, *(figures or ["failed"])])
    print_table(["workload", "config", ">cycles", ">array", ">lanes", ">DRAM"], rows)
    for path in [folder / "results.csv", *write_plots(points, outcomes, folder)]:
        note(f"wrote {path}")
    raise typer.Exit(int(any(outcome.error for outcome in outcomes)))
