"""Debugging from Python."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from warploom.arch.config import Config
from warploom.refmodels.emulator import Emulator
from warploom.refmodels.emulator.grid import Grid
from warploom.runtime import Device
from warploom.runtime.code import Code
from warploom.runtime.launch import Launch
from warploom.runtime.observer import Observer
from warploom.tools.debug.shell import Quit, Shell
from warploom.tools.debug.stoppable_grid import StoppableGrid
from warploom.tools.debug.symbols import Symbols


class _StoppableEmulator(Emulator, Observer):
    def __init__(self, config: Config, shell: Shell) -> None:
        super().__init__(config)
        self._shell = shell
        self._launches: dict[int, Launch] = {}
        self._symbols: dict[Code, Symbols] = {}

    def queued(self, launch: Launch, queue: int, arguments_address: int) -> None:
        self._launches[arguments_address] = launch

    def _make_grid(self, memory_end: int, packet: dict[str, int]) -> Grid:
        launch = self._launches.pop(packet["arguments"])
        if (module := launch.kernel.module) not in self._symbols:
            self._symbols[module] = Symbols(module)
        watched = launch, self._symbols[module], self._shell.control
        return StoppableGrid(self._config, self.dram, memory_end, packet, *watched)


def typed_commands() -> Iterator[str]:
    """Lines from standard input. At a terminal there is a prompt, and Enter repeats a command."""
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    import readline  # noqa: F401

    line = ""
    while True:
        try:
            yield (line := input("(warploom) ") or line)
        except KeyboardInterrupt:
            print()
        except EOFError:
            return


@contextmanager
def debugged_device(config: Config, shell: Shell) -> Iterator[Device]:
    """An emulated device that compiles without optimisation, and stops where ``shell`` says."""
    emulator = _StoppableEmulator(config, shell)
    try:
        with Device(emulator, config) as device:
            device.backend, device._debug = "emu", True
            device._observers.append(emulator)
            yield device
    finally:
        emulator.close()


@contextmanager
def debugger(
    config: Config | str | Path = "default",
    *,
    commands: Iterable[str] | None = None,
    out: TextIO | None = None,
) -> Iterator[Device]:
    """Takes commands up to ``run``, and then gives the ``with`` block an emulated device.

    They are typed, or come from ``commands``. At ``quit``, or after the last, the block is left.
    """
    shell = Shell(typed_commands() if commands is None else commands, out or sys.stdout)
    with debugged_device(Config.load(config), shell) as device:
        try:
            shell.interact()
        except Quit:
            shell.control.points.clear()
        with suppress(Quit):
            yield device
