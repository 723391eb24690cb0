"""The exported Verilog of ``tiny`` under Icarus, against the simulator that all else uses.

A workload runs under Verilator while every call of the port is noted. The exported bench then makes
the same calls under Icarus, and must read the same registers and find the same DRAM.

Every output of the chip is checked for X and Z in every cycle after reset. Exported registers and
RAMs have initial values; the random starts under Verilator test that nothing leans on them.
"""

import re
from pathlib import Path

import numpy as np

from warploom.arch.config import Config
from warploom.arch.errors import SimulatorError
from warploom.bench.exported_bench import record
from warploom.bench.problem import Problem
from warploom.bench.workloads import attention, gemm, life
from warploom.external import processes, toolchain
from warploom.sim.rtl import RtlPort
from warploom.tb.signoff.part import Findings, Run
from warploom.verilog.bench import BENCH_FILES, CYCLES, Script
from warploom.verilog.export import export

_SPARE_CYCLES = 5000


def no_unknowns(folder: Path) -> str:
    """Verilog that ends the run if any bit of any output is X or Z at a clock edge."""
    top = (folder / "warploom_chip.v").read_text()
    outputs = re.findall(r"^ +output \w+ (?:\S+ )?(\w+)", top, re.M)
    checks = "".join(
        f"  always @(posedge bench.clk) if (!bench.rst && ^bench.{name} === 1'bx) "
        f'$fatal(1, "FAIL: {name} is unknown");\n'
        for name in outputs
    )
    return f"module no_unknowns;\n{checks}endmodule\n"


def build(folder: Path, more_verilog: str) -> None:
    """Compile the bench that was exported to ``folder``, with some more modules beside it."""
    (folder / "more.v").write_text(more_verilog)
    command = [toolchain.icarus() / "iverilog", "-g2005", "-c", "files.f", "-o", "bench.vvp"]
    if processes.logged([*command, *BENCH_FILES, "more.v"], folder, "iverilog.log")[0]:
        raise SimulatorError(f"Icarus refused the Verilog; see {folder / 'iverilog.log'}")


def replay(folder: Path, name: str, script: Script) -> str:
    """Run the compiled bench with a script. Gives its PASS or FAIL line."""
    (folder / f"{name}.txt").write_text(script.text())
    command = [toolchain.icarus() / "vvp", "-N", "bench.vvp", f"+script={name}.txt"]
    verdict = re.search(
        "(PASS|FAIL|DRAM rule).*", processes.logged(command, folder, f"{name}.log")[1]
    )
    return verdict[0] if verdict else f"FAIL: no verdict in {folder / name}.log"


def workloads(seed: int, quick: bool) -> list[Problem]:
    """GEMM, attention and Life, at ragged sizes. The quick slice is one small GEMM."""
    rng = np.random.default_rng(seed)

    def floats(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape).astype(np.float16)

    if quick:
        return [gemm(floats(3, 5), floats(5, 2))]
    return [
        gemm(floats(13, 18), floats(18, 11)),
        gemm(*rng.integers(-128, 128, (2, 9, 9), np.int8)),
        attention(floats(7, 6), floats(7, 6), floats(7, 6), causal=True),
        life(rng.integers(0, 2, (5, 37), np.uint8), 2),
    ]


def check(run: Run) -> Findings:
    """Run each workload under both simulators."""
    config, rows = Config.load("tiny"), []
    findings = Findings(tools={"icarus": toolchain.version_of(toolchain.icarus() / "iverilog")})
    export(config, run.folder, progress=run.progress)  # Each run brings its own script.
    build(run.folder, no_unknowns(run.folder))
    for number, workload in enumerate(workloads(run.seed, run.quick)):
        script = record(workload, RtlPort(config), config, exact=True)
        cycles = next(
            value for step, at, value in script.steps[::-1] if (step, at) == ("read", CYCLES)
        )
        script.steps = [
            (s, cycles + _SPARE_CYCLES if s == "wait" else n, v) for s, n, v in script.steps
        ]
        run.progress(f"running {workload.name} under Icarus")
        verdict = replay(run.folder, f"run{number}", script)
        row = [workload.name, workload.size, cycles, script.count("expect"), script.count("read")]
        rows.append([*row, "same" if verdict.startswith("PASS") else verdict])
    same = sum(row[-1] == "same" for row in rows)
    name = "workloads with the same bits and cycles, and no X on an output"
    findings.figure(name, same, f"all {len(rows)}", met=same == len(rows))
    header = ["workload", "size", ">cycles", ">lines compared", ">registers compared", "Icarus"]
    findings.table("runs", header, rows)
    return findings
