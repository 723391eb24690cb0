"""Finds the instruction that makes a NaN out of numbers."""

import numpy as np

from warploom.arch.disassembly import disassemble
from warploom.arch.operations import DivideOp, FmaOp, SpecialOp
from warploom.refmodels.emulator.executor import Step
from warploom.refmodels.emulator.memory import POISON
from warploom.tools.sanitize.accesses import Command
from warploom.tools.sanitize.findings import Reporter

ARITHMETIC = {*FmaOp, *SpecialOp, DivideOp.FDIV, DivideOp.FSQRT}
KIND = "NaN"


def check_result(
    reporter: Reporter,
    step: Step,
    threads: np.ndarray,
    operands: list[np.ndarray],
    result: np.ndarray,
) -> bool:
    """Report the first thread whose ``result`` is a NaN. Returns whether there is one."""

    def numbers(words: np.ndarray) -> np.ndarray:
        return (
            words.astype(np.uint16).view(np.float16)
            if step.instruction.half
            else words.view(np.float32)
        )

    if not (made := np.isnan(numbers(result))).any():
        return False
    values = [numbers(operand)[made.argmax()] for operand in operands]
    verb = "finds a NaN from memory" if np.isnan(values).any() else "makes the first NaN"
    what = (
        f"{verb} in `{disassemble(step.word)}`, with operands"
        f" {', '.join(f'{value:g}' for value in values)}"
    )
    reporter.report(KIND, step.pc, threads[made.argmax()], what)
    return True


def check_sums(reporter: Reporter, step: Step, threads: np.ndarray, words: np.ndarray) -> bool:
    """The same for a warp-level product. ``words`` has a row of results for each thread."""
    made = np.isnan(words.view(np.float16 if words.shape[1] == 2 else np.float32)).any(axis=1)
    if made.any():
        what = f"gets the first NaN from `{disassemble(step.word)}`"
        reporter.report(KIND, step.pc, threads[made.argmax()], what)
    return bool(made.any())


def check_product(reporter: Reporter, command: Command) -> bool:
    """The same for a tensor command that has ended."""
    (a, _), (b, _), *_, (sums, _) = command.tiles
    words = sums.store.view(np.uint32)[sums.offsets // 4]
    if not (np.isnan(words.view(np.float32)) & (words != POISON)).any():  # A later one may be open.
        return False
    counts = []
    for name, tile in [("a", a), ("b", b)]:
        values = tile.store.view(np.uint32)[tile.offsets // 4].view(np.float16)
        counts.append(
            f"{name} has {np.isinf(values).sum()} infinities and {np.isnan(values).sum()} NaNs"
        )
    reporter.report(
        KIND, command.pc, command.thread, f"gets the first NaN from `mma`: {', '.join(counts)}"
    )
    return True
