"""The counters of a whole run, which its resets would otherwise cut into pieces."""

from typing import Any

from warploom.arch.config import Config
from warploom.arch.counters import COUNTERS
from warploom.arch.errors import InputError
from warploom.arch.registers import Control, Register
from warploom.external.toolchain import Progress
from warploom.runtime.driver import read_counter
from warploom.runtime.machine import open_port
from warploom.tools.captures.file import STACK_ROOM


class CountedPort:
    """Reads the counters before each reset, where the time that this takes has no effect."""

    def __init__(self, backend: str, config: Config, progress: Progress | None) -> None:
        if not config.total_stack_bytes <= STACK_ROOM < config.dram_bytes:
            raise InputError(
                f"captures need a config whose stacks take at most {STACK_ROOM >> 20} MiB,"
                " and with more DRAM than that"
            )
        self.port: Any = open_port(backend, config, progress)
        self._totals = {counter.name: 0 for counter in COUNTERS}

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        if address == Register.CONTROL and value & Control.RESET:
            self._totals = self.totals()
        self.port.write(address, value)

    def totals(self) -> dict[str, int]:
        """At the end of the run."""
        return {
            name: count + read_counter(self.port, n)
            for n, (name, count) in enumerate(self._totals.items())
        }
