"""Running Yosys on exported Verilog."""

import os
from pathlib import Path

from warploom.arch.errors import SimulatorError
from warploom.external import processes, toolchain
from warploom.external.toolchain import Progress, quiet


def run_yosys(verilog: str, script: str, folder: Path, progress: Progress = quiet) -> str:
    """Read the Verilog and run the script in ``folder``, which keeps all three. Gives the log."""
    program = toolchain.yosys(progress)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "design.v").write_text(verilog)
    (folder / "script.ys").write_text(f"read_verilog design.v\n{script}")
    progress("running Yosys")
    env = os.environ | {"TMPDIR": "."}  # ABC cannot bear a space in the path of its files.
    status, log = processes.logged([program, "-s", "script.ys"], folder, "yosys.log", env)
    if status:
        errors = [line for line in log.splitlines() if "ERROR" in line] or [f"status {status}"]
        raise SimulatorError(f"Yosys failed: {errors[0]}; see {folder / 'yosys.log'}")
    return log


def run_abc(script: str, folder: Path) -> None:
    """Run commands in the ABC that comes with Yosys."""
    program = toolchain.yosys().with_name("yosys-abc")
    status, log = processes.logged([program, "-s", "-q", script], folder, "abc.log")
    if status or "rror" in log:
        raise SimulatorError(f"ABC failed; see {folder / 'abc.log'}")
