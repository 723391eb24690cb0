"""``warploom bench``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress

if TYPE_CHECKING:
    from warploom.bench.record import Record


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Suites, ladders, cases, or `all`. Without any: targets, ladders, models, host."
        ),
    ] = None,
    config: ConfigOption = "default",
    size: Annotated[str | None, typer.Option(help="For cases and ladders, as 250x250x250.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the record, as JSON.")] = None,
    load: Annotated[Path | None, typer.Option(help="Take a saved record, and run nothing.")] = None,
    compare: Annotated[Path | None, typer.Option(help="Fail if slower than this record.")] = None,
    tolerance: Annotated[float, typer.Option(min=0, help="Percent more cycles that pass.")] = 1.0,
    any_toolchain: Annotated[
        bool, typer.Option("--any-toolchain", help="Compare across tool versions.")
    ] = False,
    plots: Annotated[Path | None, typer.Option(help="A folder for the plots.")] = None,
    show_list: Annotated[bool, typer.Option("--list", help="Show what can be run.")] = False,
) -> None:
    """Measure the GPU and its simulator. Every answer is checked."""
    from warploom.bench import suites
    from warploom.bench.plots import plot_files, write_plots
    from warploom.bench.record import Record, check_comparable
    from warploom.files.figures import require_matplotlib
    from warploom.files.overwriting import check_apart
    from warploom.files.saving import check_writable

    if show_list:
        _list()
        return
    if load and (names or size):
        raise InputError("--load runs nothing, so it takes no names and no --size")
    if plots:
        require_matplotlib()
    pictures = plot_files(plots) if plots else []
    for target in filter(None, [out, *pictures]):
        check_writable(target)
    partial = out and out.with_suffix(".partial.json")
    check_apart(
        {"--out": filter(None, [out, partial]), "--plots": pictures},
        {"--load": load, "--compare": compare, **config_file(config)},
        updates=[("--out", "--load"), ("--out", "--compare")],
    )
    machine, old = Config.load(config), Record.load(compare) if compare else None
    record = Record.load(load) if load else Record.begin(machine)
    if old:
        check_comparable(old, record, any_toolchain=any_toolchain)

    if not load:
        chosen = suites.EVERYTHING if "all" in (names or []) else names or suites.DEFAULT
        try:
            _run(machine, chosen, size, record)
        finally:  # What an interrupted run has measured is kept, but not in the place of a record.
            if partial and record.results and not record.machine:
                record.save(partial)
    if out:
        record.save(out)
    _show(
        record,
        goals=load is not None
        or not names
        or bool({"all", "targets", "models", "triton", suites.HOST} & set(names)),
    )
    for path in [*filter(None, [out]), *(write_plots(record, plots) if plots else [])]:
        note(f"wrote {path}")
    if old and _regressed(old, record, tolerance / 100):
        raise typer.Exit(1)


def _list() -> None:
    from warploom.bench import suites
    from warploom.bench.cases import CASES, LADDERS

    rows = [[n, c.family.form, "x".join(map(str, c.family.usual))] for n, c in CASES.items()]
    print_table(["case", "--size", "usually"], rows)
    print(
        f"\nladders: {', '.join(LADDERS)}\nsuites: {', '.join([*suites.SUITES, suites.HOST])}, all"
    )


def _run(config: Config, names: list[str], size: str | None, record: "Record") -> None:
    from warploom.bench import host, suites
    from warploom.bench.measure import measure_all

    points = suites.select(names, size)
    with showing_progress() as progress:
        if suites.HOST in names:  # First, while this process is still small.
            record.host = host.measure_host(progress)
        measure_all(config, points, record, progress)
    record.machine = host.machine()


def _show(record: "Record", *, goals: bool) -> None:
    from warploom.bench import tables

    titles, rows = tables.results(record)
    rungs = tables.ladders(record)
    others = titles, [row for row in rows if row[0] not in {rung[0] for rung in rungs[1]}]
    shown = [others, rungs, tables.scaling(record), tables.switches(record)]
    for titles, rows in [*shown, *[tables.goals(record)] * goals]:
        if rows:
            print_table(titles, rows)
            print()
    for key, reason in record.skipped.items():
        note(f"skipped {key}: {reason}")


def _regressed(old: "Record", new: "Record", tolerance: float) -> bool:
    from warploom.bench.record import changed_fields, compare

    growth, rows = compare(old, new), []
    for key, change in growth.items():
        before, after = old.results[key], new.results[key]
        verdict = "REGRESSION" if change > tolerance else "faster" if change < -tolerance else ""
        code = "the same" if before.kernel_hash == after.kernel_hash else "changed"
        rows.append(
            [key, f"{before.cycles:,}", f"{after.cycles:,}", f"{change:+.1%}", code, verdict]
        )
    print_table(["benchmark", ">before", ">now", ">change", "code", ""], rows)
    if fields := changed_fields(old, new):
        note(f"the configs differ in {', '.join(fields)}")
    return max(growth.values()) > tolerance
