"""Outside judges: cocotbext-axi on the buses, MPFR on the arithmetic, QEMU on whole programs.

The compiler is judged by the host's, on random sources.

- cocotbext-axi's master drives the registers, and its RAM is the memory. Every channel stalls in
  0, 20, 50 or 90% of the cycles.
- MPFR sees all FP16 inputs of square root, conversions, class, moves and sign operations. It also
  sees FP32 near ties, cancellation, subnormals and overflow, in five roundings.
- QEMU runs the programs that ``tiny`` runs, in RV32IMF with Zfh, Zba, Zbb and Zicond. Each of 32
  threads saves 53 registers at six points.
- Hypothesis gives GEMM, attention, Life and arrays any shape, stride and byte order, and gives
  every parser valid files with random edits.
"""

from contextlib import closing
from importlib import metadata

import gmpy2

from warploom.arch.config import PRESETS
from warploom.external.toolchain import version_of
from warploom.sim.rtl import RtlPort
from warploom.tb.random import other_emulator, qemu
from warploom.tb.signoff.part import Findings, Run, run_counting

FP32_CASES, PROGRAMS = 1_000_000, 100

_TESTS = ["tb/test_gpu.py", "tb/arith/test_many_cases.py", "tests/test_properties.py"]
_TESTS += ["tests/compiler/test_against_the_host.py"]
_QUICK_PART = 100


def check(run: Run) -> Findings:
    """The quick slice has a hundredth of the cases."""
    findings, part = Findings(), _QUICK_PART if run.quick else 1
    findings.tools = {name: metadata.version(name) for name in ("cocotbext-axi", "hypothesis")}
    findings.tools["qemu"] = version_of(qemu.find(run.progress), "--version")
    findings.tools["mpfr"] = gmpy2.mpfr_version().split()[1]  # pyright: ignore
    counts = run_counting(run, _TESTS, findings)
    workloads, cycles = counts["workloads over AXI"], counts["cycles over AXI"]
    findings.figure("workloads right under cocotbext-axi", f"{workloads}, in {cycles:,} cycles")
    modes, inputs = counts["FP16 operations and roundings"], 2**16 // part
    each = counts["FP16 cases"] // max(modes, 1)
    name = f"inputs to each of {modes} unary FP16 operations and roundings"
    findings.figure(name, each, f"{inputs:,}", met=each == inputs)
    cases, wanted = counts["FP32 cases"], FP32_CASES // part
    findings.figure("hard FP32 cases that equal MPFR's", cases, f"{wanted:,}", met=cases >= wanted)

    findings.figure("shapes and strides from Hypothesis", counts["shapes"])
    findings.figure("files from Hypothesis, read or refused", counts["files"])
    findings.figure("random CUDA sources that agree with the host", counts["random CUDA sources"])

    config, programs, values = PRESETS["tiny"], -(-PROGRAMS // part), 0
    with closing(RtlPort(config, progress=run.progress, random_start=run.seed)) as port:
        for n in range(programs):
            run.progress(f"program {n + 1} of {programs} on QEMU")
            values += other_emulator.compare(port, config, run.seed * PROGRAMS + n)
    kinds = len(other_emulator.ROWS)
    findings.figure("programs that agree with QEMU", f"{programs}, drawn from {kinds} instructions")
    findings.figure("register values compared in them", values)
    return findings
