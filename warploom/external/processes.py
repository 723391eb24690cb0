"""Child processes that do not outlive their use.

Each gets a process group of its own. Ctrl-C then reaches only this process, which ends them in
order: a compiler with all its passes, a simulator after it has completed its waveform.
"""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from warploom.arch.errors import SimulatorError

Command = Sequence[str | Path]

_SECONDS_TO_END = 30
_POLL_SECONDS = 0.02


def start(
    command: Command,
    env: Mapping[str, str],
    output: IO[bytes] | None = None,
    folder: Path | None = None,
    inherited: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a child. Without ``output`` it writes where this process does."""
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=inherited,
            start_new_session=True,
        )
    except OSError as error:
        raise SimulatorError(f"cannot run {command[0]}: {error.strerror}") from None


def end(process: subprocess.Popen[bytes]) -> None:
    """Ask a child and its own children to end, and insist if it does not."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:  # Always false in a fork of this process, which must not kill.
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, request)
                process.wait(_SECONDS_TO_END)


def logged(
    command: Command, folder: Path, log: str, env: Mapping[str, str] = os.environ
) -> tuple[int, str]:
    """Run a long command in ``folder``, writing to a file there. Gives its status and output."""
    with (folder / log).open("wb") as output:
        process = start(command, env, output, folder)
        try:
            status = process.wait()
        finally:
            end(process)
    return status, (folder / log).read_text(errors="replace")


def _failure(command: Command, status: int, output: str) -> SimulatorError:
    lines = output.splitlines() or [f"exit status {status}"]
    errors = [line for line in lines if "error" in line.lower()] or lines
    return SimulatorError(f"{Path(command[0]).name} failed: {errors[0]}")


def run_all(
    commands: Sequence[Command],
    folder: Path,
    env: Mapping[str, str],
    jobs: int,
    cancelled: threading.Event,
    finished: Callable[[int], None] = lambda _count: None,
) -> str:
    """Run commands, ``jobs`` at a time, and give their output. The first to fail ends the rest."""
    waiting, outputs = list(commands), []
    running: dict[subprocess.Popen[bytes], tuple[Command, IO[bytes]]] = {}
    with contextlib.ExitStack() as stack:
        while waiting or running:
            while waiting and len(running) < jobs:
                command, log = waiting.pop(0), stack.enter_context(tempfile.TemporaryFile())
                process = start(command, env, log, folder)
                stack.callback(end, process)
                running[process] = command, log
            if cancelled.wait(_POLL_SECONDS):
                raise SimulatorError("the build was cancelled")
            for process in [process for process in running if process.poll() is not None]:
                command, log = running.pop(process)
                log.seek(0)
                outputs.append(log.read().decode(errors="replace"))
                if process.returncode:
                    raise _failure(command, process.returncode, outputs[-1])
                finished(len(outputs))
    return "".join(outputs)
