"""The ``rtl`` back end: the chip under Verilator and cocotb, in a process of its own."""

import operator
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from warploom.arch.config import Config
from warploom.arch.errors import InputError, SimulatorError
from warploom.arch.finalizers import finalizer
from warploom.arch.progress import LISTENER
from warploom.arch.registers import ADDRESS_BITS
from warploom.external import processes
from warploom.external.toolchain import Progress, quiet
from warploom.sim.chip_build import build_chip
from warploom.sim.dram import DramContents, map_contents
from warploom.sim.launch import cocotb_environment, run_tests
from warploom.sim.waves import Waves, recording

_CAUSES = ("assertion failed", "DRAM rule broken", "cannot ", "Error")


class Simulator(NamedTuple):
    """A program, its variables and the descriptors that it inherits, the DRAM's first."""

    program: Path
    variables: dict[str, str]
    descriptors: list[int]

    def run(
        self,
        module: str,
        variables: Mapping[str, str],
        random_start: int | None = None,
        results: Path | None = None,
    ) -> None:
        """Run the cocotb tests of ``module``; raise unless all pass."""
        variables = self.variables | dict(variables)
        run_tests(self.program, module, variables, random_start, self.descriptors, results)


@contextmanager
def chip_simulator(
    config: Config,
    progress: Progress = quiet,
    waves: Waves | None = None,
    trace: Path | None = None,
    *,
    random_delays: bool = False,
    inside: bool | Sequence[str] = False,
    exported: bool = False,
    program: Path | None = None,
) -> Iterator[Simulator]:
    """Build the chip's simulator, unless given a ``program``, and open the files it writes."""
    with ExitStack() as stack:
        variables = stack.enter_context(recording(waves, config, progress)) if waves else {}
        kind = waves.format if waves else None
        program = program or build_chip(
            config, kind, progress, random_delays=random_delays, inside=inside, exported=exported
        )
        dram = stack.enter_context(closing(DramContents(config.dram_bytes)))
        descriptors = [dram.descriptor]
        if trace is not None:
            try:
                descriptors.append(stack.enter_context(open(trace, "wb")).fileno())
            except OSError as error:
                raise InputError(f"cannot write the trace to {trace}: {error.strerror}") from None
            variables["WARPLOOM_TRACE_FD"] = str(descriptors[-1])
        yield Simulator(program, variables | dram.variables, descriptors)


def run_on_chip(
    module: str,
    config: Config,
    *,
    variables: Mapping[str, str] | None = None,
    progress: Progress = quiet,
    waves: Waves | None = None,
    trace: Path | None = None,
    random_start: int | None = None,
) -> None:
    """Run the cocotb tests of the importable ``module`` on the chip; raise unless all pass.

    They reach it through ``driver.ChipDriver``, and find ``variables`` in their environment.
    The other arguments are those of ``RtlPort``.
    """
    with chip_simulator(config, progress, waves, trace) as simulator:
        simulator.run(module, variables or {}, random_start)


class RtlPort:
    """An ``arch.port.Port`` to a simulated chip, which is reset and ready.

    The simulator ends on ``close``, when a call is interrupted, and when this process ends.
    ``progress`` hears of build steps and of long waits. ``trace`` is a file for the records of the
    trace port, and ``profile`` a descriptor for those of ``profile_stream``.
    With ``random_start``, a seed, registers and RAMs hold random bits before reset.
    What the hardware's ``Print`` statements write goes to ``sys.stdout``.
    With ``random_delays`` the way to DRAM stalls at random; that is another build.
    So is ``exported``, which simulates the Verilog that ``warploom verilog`` writes.
    ``program`` is a simulator that the caller has built, and that runs in place of any of those.
    """

    def __init__(
        self,
        config: Config,
        *,
        progress: Progress | None = None,
        waves: Waves | None = None,
        trace: Path | None = None,
        profile: int | None = None,
        random_start: int | None = None,
        random_delays: bool = False,
        exported: bool = False,
        program: Path | None = None,
    ) -> None:
        self._progress = progress or quiet
        with ExitStack() as stack:
            prepared = chip_simulator(
                config,
                self._progress,
                waves,
                trace,
                random_delays=random_delays,
                exported=exported,
                program=program,
            )
            program, variables, descriptors = stack.enter_context(prepared)
            if profile is not None:
                descriptors.append(profile)
                variables["WARPLOOM_PROFILE_FD"] = str(profile)
            self.dram_descriptor = descriptors[0]
            """The file that holds DRAM, for another process to map."""
            self.dram = map_contents(self.dram_descriptor)
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._relayed = 0  # Bytes of the log.
            self._connection, theirs = Pipe()
            variables |= {"WARPLOOM_PORT_FD": str(theirs.fileno()), "COCOTB_LOG_LEVEL": "WARNING"}
            variables["COCOTB_REWRITE_ASSERTION_FILES"] = ""
            env = cocotb_environment("warploom.sim.server", Path(os.devnull), random_start)
            with theirs:
                inherited = [*descriptors, theirs.fileno()]
                self._process = processes.start(
                    [program], env | variables, self._log, None, inherited
                )
            stack.callback(processes.end, self._process)
            stack.callback(self._connection.close)
            self._release = finalizer(self, stack.pop_all().close)
        self._call("start")

    @property
    def is_open(self) -> bool:
        """Whether the simulator can still be used."""
        return self._release.alive

    def _new_output(self) -> str:
        log = self._log.fileno()
        text = os.pread(log, os.fstat(log).st_size - self._relayed, self._relayed)
        self._relayed += len(text)
        return text.decode(errors="replace")

    def _death(self) -> SimulatorError:
        status = self._process.wait()
        printed, failed, _ = self._new_output().partition(_CAUSES[0])
        sys.stdout.write(printed if failed else "")  # It may show what led to the assertion.
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        causes = [line.strip() for cause in _CAUSES for line in lines if cause in line]
        if status < 0:
            return SimulatorError(f"the simulator was killed by {signal.Signals(-status).name}")
        return SimulatorError(
            f"the simulator stopped: {causes[0] if causes else f'status {status}'}"
        )

    def _call(self, name: str, *arguments: int) -> Any:  # noqa: ANN401
        if not self._release.alive:
            raise SimulatorError("the simulator has been closed")
        try:
            while True:
                try:
                    if name:
                        self._connection.send((name, *arguments))
                    name, (kind, value) = "", self._connection.recv()
                except (EOFError, ConnectionError):
                    raise self._death() from None
                if printed := self._new_output():
                    sys.stdout.write(printed)
                if kind == "error":
                    raise SimulatorError(value)
                if kind == "result":
                    return value
                if kind == "progress":
                    self._progress(value)
                elif listener := LISTENER.get():
                    listener(value, False)
        except BaseException:  # The two sides may no longer agree on whose turn it is.
            self.close()
            raise

    @staticmethod
    def _unsigned(what: str, value: int, bits: int) -> int:
        if not 0 <= operator.index(value) < 1 << bits:
            raise InputError(f"{what} {value:#x} does not fit in {bits} bits")
        return int(value)

    def read(self, address: int) -> int:
        """Read a register."""
        return self._call("read", self._unsigned("register address", address, ADDRESS_BITS))

    def write(self, address: int, value: int) -> None:
        """Write a register."""
        address = self._unsigned("register address", address, ADDRESS_BITS)
        self._call("write", address, self._unsigned("register value", value, 32))

    def wait_for_interrupt(self) -> None:
        """Run until the interrupt is high."""
        self._call("wait_for_interrupt")

    def idle(self, cycles: int) -> None:
        """Let time pass."""
        self._call("idle", int(cycles))

    def flush_trace(self) -> None:
        """Bring the trace file up to date; ``close`` does so too."""
        self._call("flush_trace")

    def interrupt(self) -> None:
        """From any thread: make the simulator stop, so that the call in progress fails."""
        self._process.terminate()

    def close(self) -> None:
        """End the simulator. ``dram`` stays readable."""
        self._release()
