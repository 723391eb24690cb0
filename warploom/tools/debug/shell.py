"""The debugger's commands. Each ``do_`` method is one, and its docstring is its help."""
# ruff: noqa: D403, D415

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TextIO

import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.arch.errors import Error, InputError
from warploom.tools.debug import inspection
from warploom.tools.debug.control import Control
from warploom.tools.debug.expressions import Evaluator, parse
from warploom.tools.debug.stops import Breakpoint, Stepper, Stop, Watchpoint
from warploom.tools.debug.symbols import Symbols
from warploom.tools.debug.threads import Index, Thread

_ALIASES = {"b": "break", "c": "continue", "d": "delete", "i": "info", "l": "list", "n": "next"}
_ALIASES |= {
    "p": "print",
    "q": "quit",
    "r": "run",
    "s": "step",
    "bt": "backtrace",
    "where": "backtrace",
}
_ALIASES |= {"si": "stepi", "ni": "nexti", "rc": "reverse-continue", "rs": "reverse-step"}
_ALIASES |= {"rn": "reverse-next", "rsi": "reverse-stepi"}
_INDEX = r"\(?(\d+(?:\s*,\s*\d+){0,2})\)?"
_BREAK = re.compile(
    rf"((?:(?!\sif\b).)+?:\d+|\S+)(?:\s+block\s+{_INDEX})?(?:\s+thread\s+{_INDEX})?(?:\s+if\b\s*(.+))?"
)


class Quit(BaseException):
    """The user has had enough. It passes through a script's own handlers."""


def parse_index(text: str) -> tuple[int, int, int]:
    """``3``, ``3,1`` or ``(3,1,0)``."""
    if not (found := re.fullmatch(_INDEX, text.strip())):
        raise InputError(f"an index is X, X,Y or X,Y,Z, got {text!r}")
    x, y, z = [*map(int, found[1].split(",")), 0, 0][:3]
    return x, y, z


class Shell:
    """Takes ``commands`` whenever the program stands still. A command that resumes returns True."""

    def __init__(self, commands: Iterable[str], out: TextIO) -> None:
        self._commands, self._out = iter(commands), out
        self.control, self._numbers = Control(self._stopped), count(1)
        self._focus: Thread | None = None
        self._by_instruction, self._shown_frame, self._values = False, "", count(1)
        self.symbols: Symbols | None = None  # To check breakpoints against, if known beforehand.
        self.record_waves: Callable[[str, str], str] | None = None
        self.errors = 0

    def say(self, lines: str | Iterable[str]) -> None:
        """Print."""
        for line in [lines] if isinstance(lines, str) else lines:
            print(line, file=self._out, flush=True)

    def interact(self) -> None:
        """Run commands until one resumes the program. Raises Quit when there are no more."""
        for line in self._commands:
            found = re.fullmatch(r"\s*(?:cuda\s+)?([\w-]+)(?:/(\w*))?\s*(.*?)\s*", line, re.DOTALL)
            try:
                if found and self._command(found[1])(*filter(_given, [found[3], found[2]])):
                    self._focus = None
                    return
                if not found and line.strip()[:1] not in ("", "#"):
                    raise InputError(f'Undefined command: "{line.strip()}". Try "help".')
            except Error as error:
                self.errors += 1
                self.say(str(error))
        raise Quit

    def _command(self, word: str) -> Callable[..., bool | None]:
        names = [name[3:].replace("_", "-") for name in dir(self) if name.startswith("do_")]
        word = _ALIASES.get(word, word)
        matches = [word] if word in names else [name for name in names if name.startswith(word)]
        if len(matches) != 1:
            raise InputError(
                f'Ambiguous command "{word}": {", ".join(matches)}.'
                if matches
                else f'Undefined command: "{word}". Try "help".'
            )
        method = getattr(self, "do_" + matches[0].replace("-", "_"))
        takes = len(inspect.signature(method).parameters)
        return lambda *arguments: method(*arguments[:takes])

    @property
    def _thread(self) -> Thread:
        if self._focus is None:
            raise InputError("The program is not being run.")
        return self._focus

    def _stopped(self, stop: Stop) -> None:
        self._focus = thread = stop.thread
        frame = inspection.frame(thread, thread.pc)
        if stop.message:
            headline, *details = stop.message.split("\n")
            self.say(["", f"{headline}, {frame}, {thread}", *details])
        elif frame.partition(" at ")[0] != self._shown_frame:
            self.say(frame)
        self._shown_frame = frame.partition(" at ")[0]
        self.say(inspection.source(thread))
        self.say(inspection.assembly(thread, thread.pc, int(self._by_instruction)))
        self.interact()

    def do_break(self, text: str, _form: str = "", temporary: bool = False) -> None:
        """break LINE|FILE:LINE|FUNCTION [block X,Y,Z] [thread X,Y,Z] [if CONDITION]"""
        if not (found := _BREAK.fullmatch(text)):
            raise InputError(f"Usage: {self.do_break.__doc__}")
        where, block, thread, condition = found.groups()
        where = where.replace('"', "")
        pcs = self.symbols and self.symbols.breakpoint_pcs(where)
        if self.symbols and not pcs:
            raise InputError(f'No device code at "{where}".')
        if condition:
            parse(condition)
        in_block, in_thread = (parse_index(text) if text else None for text in (block, thread))
        number = next(self._numbers)
        point = Breakpoint(number, where, in_block, in_thread, condition or "", temporary)
        self.control.points.append(point)
        place = self.symbols.module.describe(min(pcs)) if self.symbols and pcs else where
        self.say(f"Breakpoint {point.number} at {place}")

    def do_tbreak(self, text: str) -> None:
        """tbreak ...: a breakpoint that stops once"""
        self.do_break(text, temporary=True)

    def do_watch(self, text: str) -> None:
        """watch EXPRESSION: stop when what is at its address changes"""
        evaluator = Evaluator(self._thread)
        evaluator.address(value := evaluator.evaluate(text))
        self.control.points.append(
            point := Watchpoint(
                next(self._numbers), text, value, self._thread, seen=evaluator.bits(value)
            )
        )
        self.say(f"Watchpoint {point.number}: {text}")

    def do_delete(self, text: str) -> None:
        """delete [NUMBER...]"""
        if unknown := set(text.split()) - {str(point.number) for point in self.control.points}:
            raise InputError(f"No breakpoint number {unknown.pop()}.")
        self.control.points = [
            p for p in self.control.points if text and str(p.number) not in text.split()
        ]

    def do_run(self) -> bool:
        """run: start the program"""
        if self._focus:
            raise InputError('The program is running: try "continue".')
        self.control.forward()
        return True

    def _move(
        self,
        text: str,
        *,
        back: bool = False,
        by_line: bool | None = None,
        deeper: int | None = None,
    ) -> bool:
        thread = self._thread
        if not re.fullmatch(r"([1-9]\d*)?", text):
            raise InputError(f"A count is a number from 1 up, not {text!r}.")
        depth = None if deeper is None else int(thread.grid.depth[thread.number]) + deeper
        stepper = None if by_line is None else Stepper(thread, by_line=by_line, depth=depth)
        self._by_instruction = by_line is False
        if back:
            self.control.backward(thread.grid, stepper, int(text or 1))
        self.control.forward(stepper, int(text or 1))
        return True

    def do_continue(self, text: str) -> bool:
        """continue [COUNT]"""
        return self._move(text)

    def do_step(self, text: str) -> bool:
        """step [COUNT]: to the thread's next line, into calls"""
        return self._move(text, by_line=True)

    def do_next(self, text: str) -> bool:
        """next [COUNT]: the same, over calls"""
        return self._move(text, by_line=True, deeper=0)

    def do_stepi(self, text: str) -> bool:
        """stepi [COUNT]: one instruction"""
        return self._move(text, by_line=False)

    def do_nexti(self, text: str) -> bool:
        """nexti [COUNT]: the same, over calls"""
        return self._move(text, by_line=False, deeper=0)

    def do_finish(self) -> bool:
        """finish: until this function returns"""
        return self._move("", by_line=True, deeper=-1)

    def do_reverse_continue(self, text: str) -> bool:
        """reverse-continue [COUNT]: back to a breakpoint or watchpoint, within the launch"""
        return self._move(text, back=True)

    def do_reverse_step(self, text: str) -> bool:
        """reverse-step [COUNT]"""
        return self._move(text, back=True, by_line=True)

    def do_reverse_next(self, text: str) -> bool:
        """reverse-next [COUNT]"""
        return self._move(text, back=True, by_line=True, deeper=0)

    def do_reverse_stepi(self, text: str) -> bool:
        """reverse-stepi [COUNT]"""
        return self._move(text, back=True, by_line=False)

    def _switch(self, block: Index, index: Index) -> None:
        grid = self._thread.grid
        rows = np.flatnonzero(
            np.equal(grid.block_index[:, :, 0].T, block).all(axis=1)
            & grid.occupied.repeat(grid.per_block)
        )
        if not rows.size or any(
            n >= size for n, size in zip(index, grid.launch.block, strict=True)
        ):
            raise InputError(f"No thread {index} of block {block} is resident.")
        self._focus = thread = Thread(
            grid, rows[0] * WARP_SIZE + np.ravel_multi_index(index, grid.launch.block, order="F")
        )
        self.say(
            f"[{thread}] "
            + (inspection.frame(thread, thread.pc) if thread.is_live else "has exited")
        )

    def do_thread(self, text: str) -> None:
        """thread X,Y,Z: look at another thread of the block"""
        self._switch(self._thread.block, parse_index(text) if text else self._thread.index)

    def do_block(self, text: str) -> None:
        """block X,Y,Z [thread X,Y,Z]: look at another block"""
        block, _, thread = text.partition("thread")
        self._switch(
            parse_index(block) if block else self._thread.block,
            parse_index(thread) if thread else self._thread.index,
        )

    def do_print(self, text: str, form: str = "") -> None:
        """print[/x] EXPRESSION: C, with a[0]@4, $a0, $shared and $accumulators"""
        evaluator = Evaluator(self._thread)
        shown = evaluator.show(evaluator.evaluate(text), form)
        self.say(f"${next(self._values)} = {shown}")

    def do_x(self, text: str, form: str = "") -> None:
        """x/4fw ADDRESS: memory"""
        self.say(inspection.examine(self._thread, form, text))

    def do_info(self, text: str) -> None:
        """info locals|args|registers|warps|breakpoints"""
        topic, *names = text.split() or ["?"]
        views: dict[str, Callable[[], Iterator[str]]] = {
            "locals": lambda: inspection.variables(self._thread, arguments=False),
            "args": lambda: inspection.variables(self._thread, arguments=True),
            "registers": lambda: inspection.registers(self._thread, names),
            **dict.fromkeys(["warps", "threads"], lambda: inspection.warps(self._thread)),
            "breakpoints": lambda: map(str, self.control.points),
        }
        if not (
            view := next((view for name, view in views.items() if name.startswith(topic)), None)
        ):
            raise InputError(f"Usage: {self.do_info.__doc__}")
        self.say(view())

    def do_backtrace(self) -> None:
        """backtrace"""
        self.say(inspection.backtrace(self._thread))

    def do_list(self, text: str) -> None:
        """list [LINE]"""
        self.say(inspection.source(self._thread, int(text) if text.isdecimal() else None, 5))

    def do_disassemble(self) -> None:
        """disassemble: this function"""
        thread = self._thread
        function = thread.grid.symbols.function_at(thread.pc)
        code = function.code if function else [thread.pc]
        self.say(inspection.assembly(thread, code[0], len(code)))

    def do_waves(self, text: str) -> None:
        """waves LINE [FILE.fst]: run the optimised program on the RTL, and record that line"""
        if self.record_waves is None or not text:
            raise InputError(f"Usage, from the command line: {self.do_waves.__doc__}")
        where, _, path = text.partition(" ")
        self.say(self.record_waves(where, path.strip() or "line.fst"))

    def do_help(self) -> None:
        """help"""
        self.say(method.__doc__ for name, method in vars(Shell).items() if name.startswith("do_"))

    def do_quit(self) -> None:
        """quit"""
        raise Quit


def _given(argument: str | None) -> bool:
    return argument is not None
