"""The exported Verilog of ``tiny`` under Icarus, against the simulator that all else uses.

A workload runs under Verilator while every call of the port is noted. The exported bench then makes
the same calls under Icarus, and must read the same registers and find the same DRAM.
"""

import re
from pathlib import Path

import numpy as np
from amaranth.lib.wiring import Out

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.config import LINE_BYTES, Config
from warploom.arch.errors import SimulatorError
from warploom.arch.registers import QUEUE_BASE, QUEUE_STRIDE, QueueRegister, Register
from warploom.bench.problem import Problem
from warploom.bench.workloads import attention, gemm, life
from warploom.external import processes, toolchain
from warploom.hw.chip import Chip
from warploom.hw.parts.sharing import ports_of
from warploom.runtime import Device
from warploom.sim.rtl import RtlPort
from warploom.tb.signoff.part import Findings, Run
from warploom.verilog.export import bench_script, expect_line, export, store_line

_SPARE_CYCLES = 5000
_CHECKS = """
task expect_register(input [11:0] register, input [31:0] expected);
  reg [31:0] found;
  begin
    read_register(register, found);
    if (found !== expected) $fatal(1, "FAIL: register %h is %h, not %h", register, found, expected);
  end
endtask
"""


class _Session(RtlPort):
    """Notes each call as a statement of the bench, and each changed line of DRAM."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.steps: list[str] = []
        self._lines, self._end = self.dram.reshape(-1, LINE_BYTES), 0
        self._known = np.zeros(self._lines.shape, np.uint8)

    def _changes(self) -> list[tuple[int, np.ndarray]]:
        now, before = self._lines[: self._end], self._known[: self._end]
        changed = np.flatnonzero((now != before).any(axis=1))
        before[changed] = now[changed]
        return [(int(n), now[n]) for n in changed]

    def read(self, address: int) -> int:
        value = super().read(address)
        self.steps.append(f"expect_register('h{address:x}, 'h{value:x});")
        return value

    def write(self, address: int, value: int) -> None:
        if address == Register.MEMORY_END:
            self._end = max(self._end, -((GLOBAL_BASE - value) // LINE_BYTES))
        if address >= QUEUE_BASE and address % QUEUE_STRIDE == QueueRegister.TAIL:
            self.steps += [store_line(*change) for change in self._changes()]
        super().write(address, value)
        self.steps.append(f"write_register('h{address:x}, 'h{value:x});")

    def wait_for_interrupt(self) -> None:
        super().wait_for_interrupt()
        self.steps.append("while (irq !== 1'b1) @(posedge clk);")
        self.steps += [expect_line(*change) for change in self._changes()]

    def idle(self, cycles: int) -> None:
        super().idle(cycles)
        self.steps.append(f"repeat ({cycles}) @(posedge clk);")


def _no_unknowns(config: Config) -> str:
    """Verilog that ends the run if any bit of any output is X or Z at a clock edge."""
    chip = Chip(config)
    for block in (chip, *vars(chip).values()):
        if hasattr(block, "elaborate"):  # Only its ports are wanted.
            vars(block)["_MustUse__used"] = True
    outputs = [name for name, (_, flow) in ports_of(chip).items() if flow == Out]
    return "".join(
        f"always @(posedge clk) if (!rst && ^chip.{name} === 1'bx) "
        f'$fatal(1, "FAIL: {name} is unknown");\n'
        for name in outputs
    )


def replay(folder: Path, name: str, script: str) -> str:
    """Run the bench exported to ``folder`` with another script. Gives its PASS or FAIL line."""
    tools, bench = toolchain.icarus(), ["bench/dram_device.v", "bench/bench.v"]
    (folder / name).mkdir(exist_ok=True)
    (folder / name / "launch.vh").write_text(script)
    build = [tools / "iverilog", "-g2005", "-I", name, "-c", "files.f", "-o", f"{name}/bench.vvp"]
    if processes.logged([*build, *bench], folder, f"{name}/iverilog.log")[0]:
        raise SimulatorError(f"Icarus refused the Verilog; see {folder / name / 'iverilog.log'}")
    _, log = processes.logged([tools / "vvp", "-N", "bench.vvp"], folder / name, "vvp.log")
    verdict = re.search("(PASS|FAIL|DRAM rule).*", log)
    return verdict[0] if verdict else f"FAIL: no verdict in {folder / name / 'vvp.log'}"


def record(config: Config, workload: Problem) -> tuple[list[object], str]:
    """Run under Verilator. Gives a row of the table, and the script that repeats the run."""
    session = _Session(config)
    try:
        with Device(session, config) as gpu:
            outcome = workload.run(gpu)
    finally:
        session.close()
    if not outcome.passed:
        raise SimulatorError(f"{outcome.name} is wrong under Verilator")
    most, steps = outcome.cycles + _SPARE_CYCLES, session.steps
    script = bench_script(config, outcome.name, most, load_dram=[], launch=steps, check_answer=[])
    counts = [sum(s.startswith(f"expect_{what}") for s in steps) for what in ("line", "register")]
    row = [outcome.name, outcome.size, outcome.cycles, *counts]
    return row, script + _CHECKS + _no_unknowns(config)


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
    export(config, run.folder, "", run.progress)  # Each run brings its own script.
    for number, workload in enumerate(workloads(run.seed, run.quick)):
        row, script = record(config, workload)
        run.progress(f"running {row[0]} under Icarus")
        verdict = replay(run.folder, f"run{number}", script)
        rows.append([*row, "same" if verdict.startswith("PASS") else verdict])
    same = sum(row[-1] == "same" for row in rows)
    name = "workloads with the same bits and cycles, and no X on an output"
    findings.figure(name, same, f"all {len(rows)}", met=same == len(rows))
    header = ["workload", "size", ">cycles", ">lines compared", ">registers compared", "Icarus"]
    findings.table("runs", header, rows)
    return findings
