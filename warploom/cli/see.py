"""``warploom trace``, ``profile`` and ``sanitize``."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.cli.console import ConfigOption, config_file, note, print_table
from warploom.cli.programs import (
    Arch,
    Arguments,
    Defines,
    File,
    Includes,
    MaxCycles,
    MaxRegisters,
    Program,
    build_step,
)

if TYPE_CHECKING:
    from warploom.tools.profile.report import Data

_DETAILED_KERNELS = 8


def line_waves(program: Program, config: str, where: str, path: Path) -> str:
    """Record the cycles of ``LINE`` or ``FILE:LINE``, and say what was recorded."""
    from warploom.files.saving import check_writable
    from warploom.sim.waves import Waves
    from warploom.tools.trace.line_waves import record_line

    file, _, line = where.rpartition(":")
    if not line.isdecimal():
        raise InputError(f"a line is LINE or FILE:LINE, got {where!r}")
    check_writable(path)
    program = replace(program, outputs={"--waves": Waves(path).files()})
    window = record_line(
        program.run, Config.load(config), file or program.file.name, int(line), path, build_step
    )
    return f"wrote cycles {window[0]} to {window[1]} to {path}; open it with: warploom waves"


def trace(
    file: File,
    args: Arguments = None,
    config: ConfigOption = "default",
    kernel: Annotated[str | None, typer.Option(help="Only this kernel.")] = None,
    block: Annotated[str | None, typer.Option(help="Only this block, as X or X,Y,Z.")] = None,
    warp: Annotated[int | None, typer.Option(min=0, help="Only this warp of each block.")] = None,
    line: Annotated[int | None, typer.Option(min=1, help="Only this source line.")] = None,
    all_lanes: Annotated[bool, typer.Option("--all-lanes", help="Show every value.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write the trace here.")] = None,
    waves: Annotated[Path | None, typer.Option(help="Instead, the waveform of --line.")] = None,
    max_cycles: MaxCycles = None,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
) -> None:
    """Show every instruction that the RTL runs, and the values that it writes."""
    from warploom.files.saving import replacing_text
    from warploom.tools import Tracer
    from warploom.tools.debug.shell import parse_index

    program = Program(file, args, define, include, {"--out": out}, config_file(config), arch=arch)
    if waves:
        if line is None:
            raise InputError("--waves goes with --line")
        if out or max_cycles or kernel or block or warp is not None:
            raise InputError("--waves takes no --out, --max-cycles, --kernel, --block or --warp")
        note(line_waves(program, config, str(line), waves))
        return
    index = parse_index(block) if block else None
    with ExitStack() as stack:
        text = stack.enter_context(replacing_text(out)) if out else sys.stdout
        tracer = Tracer(
            config,
            out=text,
            kernel=kernel,
            block=index,
            warp=warp,
            line=line,
            all_lanes=all_lanes,
            max_cycles=max_cycles,
            progress=build_step,
        )
        status = program.run(stack.enter_context(tracer))
    raise typer.Exit(status)


def profile(
    file: File,
    args: Arguments = None,
    config: ConfigOption = "default",
    json: Annotated[Path | None, typer.Option(help="Write the profile as JSON.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write it as one page.")] = None,
    timeline: Annotated[Path | None, typer.Option(help="Write a timeline for Perfetto.")] = None,
    compare: Annotated[Path | None, typer.Option(help="Show it beside an earlier --json.")] = None,
    host: Annotated[list[str] | None, typer.Option(help="A host cost, as launch_us=2.")] = None,
    max_cycles: MaxCycles = None,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
    maxrregcount: MaxRegisters = None,
) -> None:
    """Run a program on the RTL, and say where its cycles went and what to change."""
    from warploom.files.saving import check_writable
    from warploom.tools import Profiler
    from warploom.tools.profile.host_model import HostModel
    from warploom.tools.profile.summary import load_report

    for target in filter(None, [json, html, timeline]):
        check_writable(target)
    earlier, costs = (
        load_report(compare) if compare else None,
        vars(HostModel().changed(host or [])),
    )
    outputs = {"--json": json, "--html": html, "--timeline": timeline}
    inputs = {"--compare": compare, **config_file(config)}
    program = Program(
        file,
        args,
        define,
        include,
        outputs,
        inputs,
        (("--json", "--compare"),),
        maxrregcount,
        arch=arch,
    )
    profiler = Profiler(config, host=costs, max_cycles=max_cycles, progress=build_step)
    with profiler as gpu:
        status = program.run(gpu)
    if json:
        profiler.save_json(json)
    if html:
        profiler.save_html(html, earlier)
    if timeline:
        profiler.save_timeline(timeline)
    _summarise(profiler.report, earlier)
    for target in filter(None, [json, html, timeline]):
        note(f"wrote {target}")
    raise typer.Exit(status)


def _summarise(report: "Data", earlier: "Data | None") -> None:
    from warploom.tools.profile import summary

    tables = (
        summary.comparison(earlier, report)
        if earlier
        else [(["run", ">"], [*map(list, summary.run_figures(report).items())])]
    )
    for kernel in [] if earlier else report["kernels"][:_DETAILED_KERNELS]:
        figures = summary.kernel_figures(kernel, report["config"])
        tables += [
            ([f"kernel {kernel['name']}", ">"], [*map(list, figures.items())]),
            summary.hot_lines(kernel),
            *([summary.conversions(kernel)] if "triton" in kernel else []),
        ]
    for table in tables:
        print()
        print_table(*table)
    print()
    for kernel in report["kernels"]:
        print(f"{kernel['name']}: {kernel['bound']}")
    for finding in report["findings"]:
        print(
            "{file}:{line}: {kind}, about {cycles:,} cycles of {kernel}: {message}".format(
                **finding
            )
        )


def sanitize(
    file: File,
    args: Arguments = None,
    config: ConfigOption = "default",
    nan: Annotated[bool, typer.Option("--nan", help="Also find what makes the first NaN.")] = False,
    max_cycles: MaxCycles = None,
    define: Defines = None,
    include: Includes = None,
    arch: Arch = None,
) -> None:
    """Run a program on the emulator, and find bad accesses, races and missing waits."""
    from warploom.tools import Sanitizer

    program, status = Program(file, args, define, include, arch=arch), 1
    sanitizer = Sanitizer(config, nan=nan, max_cycles=max_cycles)
    with sanitizer as gpu:
        status = program.run(gpu)
    for finding in sanitizer.findings:
        print(finding)
    note(f"findings: {len(sanitizer.findings)}")
    raise typer.Exit(1 if sanitizer.findings else status)
