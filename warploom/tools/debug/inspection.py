"""What the debugger shows of a stopped thread. Each function gives lines of text."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from warploom.arch import isa
from warploom.arch.disassembly import REGISTER_NAMES, disassemble
from warploom.arch.errors import InputError
from warploom.refmodels.emulator.warps import AT_BARRIER, AT_RENDEZVOUS, EXITED, as_bits
from warploom.tools.common.sources import source_lines
from warploom.tools.debug.expressions import Evaluator, Value
from warploom.tools.debug.threads import Thread
from warploom.tools.debug.types import number

_UNITS = {"b": 1, "h": 2, "w": 4, "g": 8}
_WAITS = {AT_BARRIER: "at a barrier", AT_RENDEZVOUS: "at a shuffle or vote", EXITED: "exited"}


def frame(thread: Thread, pc: int) -> str:
    """A function, and a place in it."""
    module, function = thread.grid.launch.kernel.module, thread.grid.symbols.function_at(pc)
    file, line = module.source_line(pc) or ("?", 0)
    return (
        f"{function.name if function else thread.grid.launch.kernel.name} at"
        f" {Path(file).name}:{line}"
    )


def source(thread: Thread, around: int | None = None, radius: int = 0) -> Iterator[str]:
    """The thread's line, or another of its file, and those near it."""
    module = thread.grid.launch.kernel.module
    file, line = module.source_line(thread.pc) or ("?", 0)
    for n, text in enumerate(source_lines(module, file), 1):
        if abs(n - (around or line)) <= radius:
            yield f"{n}\t{text}"


def assembly(thread: Thread, pc: int, count: int) -> Iterator[str]:
    """Instructions from ``pc`` on, with a mark at the thread's next."""
    for _ in range(count):
        word = int.from_bytes(thread.read(pc, isa.length(thread.read(pc, 1)[0])), "little")
        yield f"{'=>' if pc == thread.pc else '  '} {pc:#x}:\t{disassemble(word, pc)}"
        pc += isa.length(word)


def backtrace(thread: Thread) -> Iterator[str]:
    """The open calls."""
    grid = thread.grid
    callers = grid.returns[1 : grid.depth[thread.number], thread.number].tolist()
    return (f"#{n}  {frame(thread, pc)}" for n, pc in enumerate([thread.pc, *callers[::-1]]))


def variables(thread: Thread, *, arguments: bool) -> Iterator[str]:
    """The arguments, or the locals."""
    for variable in thread.grid.symbols.variables(thread.pc):
        # Names with two underscores are the compiler's own.
        if variable.is_argument == arguments and not variable.name.startswith("__"):
            try:
                yield f"{variable.name} = {Evaluator(thread).show(thread.value_of(variable))}"
            except InputError as error:
                yield f"{variable.name} = <{error}>"


def registers(thread: Thread, names: list[str]) -> Iterator[str]:
    """Those named, or all."""
    evaluator = Evaluator(thread)
    for name in names or REGISTER_NAMES[: len(thread.grid.executor.registers)]:
        value = thread.look_up("$" + name.lstrip("$"))
        yield f"{name.lstrip('$'):<6}{evaluator.show(value, 'x'):<14}{evaluator.show(value)}"


def warps(thread: Thread) -> Iterator[str]:
    """Each warp of the thread's block: its active mask, and where its threads stand."""
    grid = thread.grid
    first = thread.row - thread.row % grid.per_block
    for row in range(first, first + grid.per_block):
        pcs, states = grid.pcs(row), grid.warps.state[row]
        yield (
            f"{'*' if row == thread.row else ' '} warp {row - first}: active mask"
            f" {int(as_bits(grid.warps.group[row])):#010x}"
        )
        stands = np.array(
            [
                _WAITS[s]
                if s == EXITED
                else f"{_WAITS.get(s, 'ready')}, in {frame(thread, pc - 4 * (s == AT_BARRIER))}"
                for pc, s in zip(pcs.tolist(), states.tolist(), strict=True)
            ]
        )
        for stand in dict.fromkeys(stands.tolist()):
            yield f"    {int(as_bits(stands == stand)):#010x} {stand}"


def examine(thread: Thread, form: str, expression: str) -> Iterator[str]:
    """Memory, as gdb's ``x/4fw`` shows it."""
    if not (found := re.fullmatch(r"(\d{0,4})([xdufibhwg]*)", form)):
        raise InputError(
            f"Invalid format /{form}: it is a count, one of x d u f i, and one of b h w g."
        )
    evaluator, count, letters = Evaluator(thread), int(found[1] or 1), found[2]
    if not isinstance(address := evaluator.number(evaluator.evaluate(expression)), int):
        raise InputError(f"{expression} is not an address.")
    if "i" in letters:
        yield from assembly(thread, address, count)
        return
    size = next((_UNITS[letter] for letter in letters if letter in _UNITS), 4)
    style = next((letter for letter in letters if letter not in _UNITS), "x")
    kind = number("", f"f{max(size, 2)}" if style == "f" else f"u{size}")
    for start in range(0, count, 4):
        places = [address + n * kind.size for n in range(start, min(start + 4, count))]
        yield "\t".join(
            [f"{places[0]:#x}:", *(evaluator.show(Value(kind, at), style) for at in places)]
        )
