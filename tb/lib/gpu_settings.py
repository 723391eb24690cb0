"""What passes between a command and its testbenches, which run in the simulator's process.

They share a folder. Settings and the user's arrays go in, and a report of each run comes out.
"""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cocotb import Param
from cocotb.simtime import get_sim_time

from warploom.arch.config import Config, DramTiming
from warploom.arch.errors import Error, InputError
from warploom.bench.problem import Outcome, size_text

_FOLDER = "WARPLOOM_BENCH_FOLDER"


def store(folder: Path, config: Config, settings: Mapping[str, object]) -> dict[str, str]:
    """Before the simulator starts: save the settings, and give the variables that lead to them."""
    plain = {"config": asdict(config)} | dict(settings)
    for name, value in settings.items():
        if isinstance(value, np.ndarray):
            np.save(folder / f"input {name}.npy", value)
            del plain[name]
    (folder / "settings.json").write_text(json.dumps(plain))
    return {_FOLDER: str(folder)}


def reports(folder: Path) -> list[tuple[float, Outcome]]:
    """After it has ended: each report, with the time in ns at which it was made."""
    files = sorted(folder.glob("report *.json"))
    fields = [json.loads(file.read_text()) for file in files]
    outputs = [np.load(file.with_suffix(".npy")) for file in files]
    return [(f.pop("time"), Outcome(**f, output=x)) for f, x in zip(fields, outputs, strict=True)]


@cache
def _settings() -> dict[str, Any]:
    if _FOLDER not in os.environ:
        return {}
    settings = json.loads(Path(os.environ[_FOLDER], "settings.json").read_text())
    if settings.get("brief_errors"):
        logging.getLogger("cocotb.regression").addFilter(_without_traceback)
    return settings


def _without_traceback(record: logging.LogRecord) -> bool:
    """One of warploom's errors names its cause, and the command will print it."""
    if record.exc_info and isinstance(record.exc_info[1], Error):
        record.exc_info = None
    return True


def setting(name: str, default: object) -> Any:  # noqa: ANN401
    """What the command that runs this testbench asks for, or else ``default``."""
    return _settings().get(name, default)


def sizes(name: str, default: Sequence[Sequence[int]]) -> list[Param]:
    """A setting for ``cocotb.parametrize``, which then has a name such as ``9x7x3`` for each."""
    return [Param(tuple(size), size_text(*size) or "1") for size in setting(name, default)]


def config() -> Config:
    """That of the simulated GPU."""
    if (fields := setting("config", None)) is None:
        raise InputError("outside simulate_gpu, GpuBench.start needs the chip's config")
    return Config(**fields | {"dram": DramTiming(**fields["dram"])})


def array(name: str) -> np.ndarray | None:
    """An array among the settings."""
    file = Path(os.environ.get(_FOLDER, os.devnull), f"input {name}.npy")
    return np.load(file) if file.exists() else None


def report(outcome: Outcome) -> None:
    """Leave a report, if a command is there to read it."""
    if _FOLDER in os.environ:
        folder = Path(os.environ[_FOLDER])
        file = folder / f"report {len(list(folder.glob('report *.json'))):06}.json"
        fields = vars(outcome) | {"time": get_sim_time("ns")}
        np.save(file.with_suffix(".npy"), fields.pop("output"))
        file.write_text(json.dumps(fields, default=float))
