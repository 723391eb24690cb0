"""One run of a lab, from the student's file to the table of cycles."""

from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from warploom.arch.config import Config
from warploom.arch.errors import KernelFault, SimulatorError, Timeout
from warploom.bench.cases import CASES
from warploom.bench.catalogue import ENTRIES
from warploom.bench.problem import Outcome, Problem, Size, size_text
from warploom.bench.random_data import RandomData
from warploom.external.toolchain import Progress, quiet
from warploom.ops.library import load
from warploom.runtime import Device
from warploom.sim.chip_build import build_changed_chip
from warploom.sim.rtl import RtlPort
from warploom.tb.labs import student
from warploom.tb.labs.block_test import run_block_test
from warploom.tb.labs.catalogue import KERNEL_PRESET, LABS, PRESET, BlockLab, KernelLab
from warploom.tb.labs.student import LabFailed
from warploom.tools import Sanitizer

_MOST_CYCLES = 300_000  # Several times what the longest workload or slowest kernel takes.

Say = Callable[[str], None]


def run_lab(
    name: str, solution: bool, labs: Path, out: Path, say: Say, progress: Progress = quiet
) -> None:
    """Check the file in ``labs / name``, or our ``solution``; raise `LabFailed` unless it passes.

    Results go to ``say``, and the files of a block test to ``out / name``.
    """
    lab = LABS[name]
    file = None if solution else labs / name / lab.file
    if isinstance(lab, KernelLab):
        _run_kernel(lab, file, say, progress)
    elif file is None:
        _run_block(lab, None, out / name, say, progress)
    else:
        with student.explained(file):
            _run_block(lab, file, out / name, say, progress)


def _run_block(lab: BlockLab, file: Path | None, out: Path, say: Say, progress: Progress) -> None:
    replacements = {lab.block: student.load(lab, file)} if file else {}
    progress("running the block test")
    run_block_test(lab, replacements, out)
    say(f"PASS  the block test, tb/{lab.test}")

    ours, yours = run_workloads(lab.workloads, None, progress), {}
    if replacements:
        program = build_changed_chip(Config.load(PRESET), replacements, progress)
        yours = run_workloads(lab.workloads, program, progress)
    for name, size in lab.workloads.items():
        cycles = f"{ours[name]:,} cycles with the GPU's own block"
        cycles = f"{yours[name]:,} cycles with your block, {cycles}" if yours else cycles
        say(f"PASS  {name} {size_text(*size)} on {PRESET}: {cycles}")


def run_workloads(
    workloads: Mapping[str, Size], program: Path | None, progress: Progress = quiet
) -> dict[str, int]:
    """The cycles of each, on the simulator ``program`` of a changed chip, or on our own chip."""
    config, cycles = Config.load(PRESET), {}
    with closing(RtlPort(config, progress=progress, program=program)) as port:
        for name, size in workloads.items():
            progress(f"running {name} with {'your' if program else 'the original'} block")
            with Device(port, config, _MOST_CYCLES) as gpu:
                if name in CASES:
                    problem = CASES[name].pose(gpu, size)
                else:
                    problem = ENTRIES[name].pose(RandomData(0, config.dram_bytes), *size)
                cycles[name] = _solved(problem, gpu).cycles
    return cycles


def _run_kernel(lab: KernelLab, file: Path | None, say: Say, progress: Progress) -> None:
    def pose(gpu: Device, size: Size) -> Problem:
        module = gpu.compile(file) if file else load(gpu, lab.solution[0])
        return lab.pose(module.kernel(lab.kernel if file else lab.solution[1]), *size)

    # A missing barrier may well give the right answer, and in fewer cycles.
    progress("running the kernel under the sanitizer")
    config = Config.load(KERNEL_PRESET)
    sanitizer = Sanitizer(config, max_cycles=_MOST_CYCLES)
    with suppress(Timeout), sanitizer as gpu:  # A timeout is among the findings.
        pose(gpu, lab.ragged).run(gpu)
    if sanitizer.findings:
        raise LabFailed("\n    ".join(["the sanitizer has found:", *map(str, sanitizer.findings)]))
    say("PASS  the sanitizer finds no race, stray access or uninitialised value")

    with closing(RtlPort(config, progress=progress)) as port:
        with Device(port, config, _MOST_CYCLES) as gpu:
            progress("running the kernel on the RTL")
            _solved(pose(gpu, lab.ragged), gpu)
            outcome = _solved(pose(gpu, lab.size), gpu)
    sizes = f"{size_text(*lab.ragged)} and {outcome.size}"
    say(f"PASS  {outcome.name} {sizes} on {KERNEL_PRESET} equal NumPy's answers")
    say("      " + ", ".join(f"{name} {outcome.counters[name]:,}" for name in lab.counters))
    verdict = f"{outcome.cycles:,} cycles, and the number to beat is {lab.to_beat:,}"
    if outcome.cycles >= lab.to_beat:
        raise LabFailed(f"the kernel is right, but too slow: it takes {verdict}")
    say(f"PASS  {verdict}")


def _solved(problem: Problem, gpu: Device) -> Outcome:
    what = f"{problem.name} {problem.size}"
    try:
        outcome = problem.run(gpu)
    except Timeout:
        raise LabFailed(f"{what} has not ended after {_MOST_CYCLES:,} cycles: it hangs") from None
    except (KernelFault, SimulatorError) as error:
        raise LabFailed(f"{what} was stopped: {error}") from None
    if not outcome.passed:
        settings = {name: getattr(gpu.config, name) for name in problem.model_takes}
        got, answer = outcome.output, np.asarray(problem.model(*problem.inputs, **settings))
        first = tuple(np.argwhere(got != answer)[0].tolist()) if (got != answer).any() else ()
        show = hex if got.dtype == np.uint64 else str
        raise LabFailed(
            f"{what} is wrong in {np.sum(got != answer):,} of {got.size:,} elements. "
            f"Element {list(first)} is {show(got[first])}, but expected {show(answer[first])}."
        )
    return outcome
