"""``warploom tune``."""

import re
from pathlib import Path
from typing import Annotated

import typer

from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.cli.console import ConfigOption, config_file, note, print_table, showing_progress
from warploom.files.overwriting import check_apart


def tune(
    size: Annotated[str | None, typer.Argument(help="Of a matmul, as MxNxK.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="In place of FP16.")] = False,
    config: ConfigOption = "default",
    study: Annotated[
        Path | None, typer.Option(help="Judge the tuner, into tuning.json and .png in this folder.")
    ] = None,
) -> None:
    """Find the fastest schedule of a matmul, and keep it for schedule="tuned"."""
    from warploom.ops.gemm.schedule import Schedule, Tiling
    from warploom.ops.gemm.tuner import Tuner, example

    if (size is None) == (study is None):
        raise InputError("give either a size, such as 256x256x256, or --study")
    if study:
        _study(config, study)
        return
    if not (sizes := re.fullmatch("x".join([r"([1-9][0-9]{0,8})"] * 3), str(size).lower())):
        raise InputError(f"a size is MxNxK, each from 1 up; got {size!r}")
    m, n, k = map(int, sizes.groups())
    with showing_progress() as progress:
        tuner = Tuner(Config.load(config), progress)
        trials = tuner.trials(example(m, n, k, "int8" if int8 else "float16"))
    rows = [[*map(str, x.tiling), f"{x.predicted:,.0f}", f"{x.cycles:,}"] for x in trials]
    print_table([f">{title}" for title in (*Tiling._fields, "predicted", "measured")], rows)
    share = m * n * k / tuner.config.macs_per_cycle / trials[0].cycles
    print(f"\n{Schedule(**trials[0].tiling._asdict())} reaches {share:.1%} of peak")


def _study(config: str, folder: Path) -> None:
    from warploom.bench import tuning_study
    from warploom.files.figures import require_matplotlib
    from warploom.files.saving import check_writable
    from warploom.ops.gemm.tuner import Tuner

    require_matplotlib()
    machine, record, plot = Config.load(config), folder / "tuning.json", folder / "tuning.png"
    check_apart({"--study": [record, plot]}, config_file(config))
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(record)
    with showing_progress() as progress:
        searches = tuning_study.study(Tuner(machine, progress))
    tuning_study.save(searches, record)
    tuning_study.draw(searches, plot)
    print_table(*tuning_study.table(searches))
    note(f"wrote {record} and {plot}")
