"""A student's block: loading its file, and the faults that show before any simulation."""

import gc
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from amaranth.hdl import UnusedElaboratable
from amaranth.lib import wiring

from warploom.arch.errors import Error
from warploom.hw.parts.sharing import Target, ports_of
from warploom.tb.labs.catalogue import BlockLab
from warploom.verilog.design import module_of
from warploom.verilog.elaboration import quick_elaboration, same_cycle_inputs

_PATIENCE_SECONDS = 10
#: Slips for which Amaranth's message does not give away the cure, by a piece of that message.
_CURES = {
    "Object None is not an 'Elaboratable'": "`elaborate` must end with `return m`.",
    "has multiple drivers": "You may only read your block's inputs, and another block's outputs.",
    "is not an Amaranth signal": "Drive a port with `m.d.comb += port.eq(...)`, and not with `=`.",
    "to Python boolean": "Use `with m.If(...)`, `&`, `|` and `~` for `if`, `and`, `or` and `not`.",
}


class LabFailed(Error):
    """The student's work is not right yet. The message says why."""


@contextmanager
def explained(file: Path) -> Iterator[None]:
    """Turns an exception into a few lines, which point into the student's file where they can."""
    try:
        yield
    except (Error, OSError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [(frame.lineno, frame.line) for frame in frames if frame.filename == str(file)]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(file):
            lines, cause = [(error.lineno, (error.text or "").strip())], error.msg
        if type(error).__name__ == "CombinationalCycle":
            raise LabFailed(_loop(file, cause)) from None
        where, text = (f"{file}:{lines[-1][0]}", f"\n    {lines[-1][1]}") if lines else (file, "")
        text += "".join(f"\n{cure}" for piece, cure in _CURES.items() if piece in cause)
        cause = " ".join(cause.split())[:300]
        raise LabFailed(f"{where}: {type(error).__name__}: {cause}{text}") from None


def _loop(file: Path, path: str) -> str:
    """From Amaranth's list of every bit on the way."""
    signals = dict.fromkeys(re.findall(r"signal (\S+) bit", path))
    numbers = sorted({int(n) for n in re.findall(rf"{re.escape(str(file))}:(\d+)", path)})
    return (
        f"{file} has a combinational loop through {', '.join(signals).replace('__', '.')} "
        f"(see the lines {', '.join(map(str, numbers))}). A signal that is driven in m.d.comb "
        "cannot depend on itself. One that is to remember something belongs in m.d.sync."
    )


@contextmanager
def _bounded() -> Iterator[None]:
    """Interrupts Python code that never ends. Only this process's own time counts."""

    def give_up(*_: object) -> None:
        raise RuntimeError(f"this has run for {_PATIENCE_SECONDS} s: does a loop never end?")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def load(lab: BlockLab, file: Path) -> Callable[[wiring.Component], wiring.Component]:
    """What makes the student's stand-in for a block of ours, and checks each size once."""
    module, name, checked = ModuleType(f"lab_{file.stem}"), lab.block.__name__, set()
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    with _bounded():  # From the text: cached bytecode could be that of an earlier edit.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    if not hasattr(module, name):
        raise LabFailed(f"{file} must have a class {name}")

    def stand_in(ours: wiring.Component) -> wiring.Component:
        arguments = lab.arguments(ours)
        if arguments not in checked:
            _examine(lab, file, lambda: getattr(module, name)(*arguments), first=not checked)
            checked.add(arguments)
        return getattr(module, name)(*arguments)

    return stand_in


def _examine(lab: BlockLab, file: Path, make: Callable[[], wiring.Component], first: bool) -> None:
    """In the first size, which is no trivial one, no output can be a constant."""
    with warnings.catch_warnings(record=True) as caught, quick_elaboration():
        warnings.simplefilter("always")
        with _bounded():
            # Blocks of ours inside it are boxes, whose outputs all come from registers.
            target = Target(lambda block: ("box", list(ports_of(block))), gate_clocks=True)
            fragment, ports = module_of(make(), target, top=True)
        paths = same_cycle_inputs(fragment, ports)
        gc.collect(0)
    for warning in caught:
        if warning.category is UnusedElaboratable and warning.filename == str(file):
            raise LabFailed(
                f"{file}:{warning.lineno}: what is made here is never added to m.submodules"
            )
    if first and (idle := [_dotted(name) for name, inputs in paths.items() if inputs is None]):
        raise LabFailed(
            f"nothing in {file} drives {', '.join(idle)}, or only a constant does.\n"
            f"{file.with_name('README.md')} says what each output must do."
        )
    for output, inputs in paths.items():
        allowed = [names for start, names in lab.may_follow.items() if output.startswith(start)]
        harmless = sum(allowed, ("clk",))
        if early := sorted(name for name in inputs or () if not name.startswith(harmless)):
            raise LabFailed(
                f"in {file}, {_dotted(output)} depends on {_dotted(early[0])} within the same "
                "cycle. The lab's page forbids that, because in the GPU it could close a "
                "combinational loop."
            )


def _dotted(port: str) -> str:
    return re.sub(r"\.(\d+)", r"[\1]", port.replace("__", "."))
