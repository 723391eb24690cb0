"""The child process of a host program, and this end of its line. ``client.cpp`` is the other."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.errors import HostError
from warploom.arch.finalizers import finalizer
from warploom.compiler.host import Executable

_HEADER, _ORDER = struct.Struct("48sQQ"), struct.Struct("5Q")
_RETURN, _READ, _WRITE, _CALL, _PROTECT, _TRACE = range(6)
_CAUSES = {
    signal.SIGSEGV: "segmentation fault",
    signal.SIGBUS: "bus error",
    signal.SIGFPE: "integer division by zero or overflow",
    signal.SIGILL: "illegal instruction",
    signal.SIGTRAP: "trap",
    signal.SIGABRT: "abort",
}


@dataclass(frozen=True)
class Request:
    """A message from one of the program's threads."""

    name: str
    thread: int
    payload: bytes

    @property
    def words(self) -> tuple[int, ...]:
        """The payload as unsigned numbers."""
        return struct.unpack(f"{len(self.payload) // 8}Q", self.payload)


class HostProcess:
    """A running program, with this process's standard streams. It never outlives this process."""

    def __init__(
        self, executable: Executable, argv: Sequence[str], dram: int, dram_bytes: int
    ) -> None:
        self._executable = executable
        self.serving = ""  # The function that it called last, for a message.
        self._line, theirs = socket.socketpair()
        print(end="", flush=True)
        with theirs:
            setting = f"{theirs.fileno()} {dram} {GLOBAL_BASE} {dram_bytes}"
            self._child = subprocess.Popen(
                argv,
                executable=executable.path.absolute(),
                env=os.environ | {"WARPLOOM_HOST": setting},
                pass_fds=[theirs.fileno(), dram],
            )
        self._release = finalizer(self, partial(_stop, self._child, self._line))

    def end(self) -> None:
        """Kill the program, if it still runs."""
        self._release()

    def receive(self) -> Request:
        """The next message. Raises HostError when the program ends instead."""
        name, thread, size = _HEADER.unpack(self._take(_HEADER.size))
        request = Request(name.rstrip(b"\0").decode(errors="replace"), thread, self._take(size))
        if request.name == "crashed":
            raise self._crash(*request.words)
        return request

    def answer(self, result: int) -> None:
        """Let the program go on."""
        self._order(_RETURN, result % 2**64)

    def read(self, address: int, size: int) -> np.ndarray:
        """Bytes of the program's own memory."""
        self._order(_READ, address, size)
        data = bytearray()
        while len(data) < size:
            data += self.receive().payload
        return np.frombuffer(data, np.uint8)

    def write(self, address: int, data: bytes | np.ndarray) -> None:
        """Change the program's own memory."""
        self._order(_WRITE, address, len(data))
        self._send(data if isinstance(data, bytes) else data.tobytes())

    def start_call(self, function: int, *arguments: int) -> None:
        """Have a function of up to three words called. The message ``returned`` will follow."""
        self._order(_CALL, function, *arguments)

    def protect(self, pages: range, *, accessible: bool) -> None:
        """Open or close global memory to the program."""
        self._order(_PROTECT, pages.start, len(pages), accessible)

    def place(self) -> str | None:
        """The ``file:line`` from which the present request came."""
        self._order(_TRACE)
        return self._executable.source_line(self.receive().words)

    def mapped_at(self, lower_half: int) -> int | None:
        """An address with these lower 32 bits at which the program has data, if there is one."""
        try:
            maps = Path(f"/proc/{self._child.pid}/maps").read_text(errors="replace")
        except OSError:
            return None
        for first, last in re.findall(r"^(\w+)-(\w+) r.-p", maps, re.M):
            if (address := int(first, 16) + (lower_half - int(first, 16)) % 2**32) < int(last, 16):
                return address
        return None

    def _order(self, *words: int) -> None:
        self._send(_ORDER.pack(*words, *[0] * (5 - len(words))))

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # The next ``receive`` finds out why.
            self._line.sendall(data, socket.MSG_NOSIGNAL)

    def _take(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            try:
                more = self._line.recv(size - len(data))
            except ConnectionError:
                more = b""
            if not more:
                raise self._ending(self._child.wait())
            data += more
        return data

    def _ending(self, status: int) -> HostError:
        if status >= 0:
            return HostError(f"the host code exited with status {status}", status, crashed=False)
        cause = signal.strsignal(-status) or f"signal {-status}"
        quiet = -status in (signal.SIGPIPE, signal.SIGINT)  # As a shell is.
        return HostError(f"the host code was killed: {cause}", 128 - status, crashed=not quiet)

    def _crash(self, number: int, address: int, copying: int, *frames: int) -> HostError:
        cause = _CAUSES[signal.Signals(number)]
        if number in (signal.SIGSEGV, signal.SIGBUS):
            cause += f" at address {address:#x}"
        if copying and self.serving:
            cause += f", a bad pointer passed to {self.serving}"
        place = self._executable.source_line(frames)
        return HostError(
            f"the host code crashed: {cause}" + f", {place}" * bool(place), 128 + number
        )


def _stop(child: subprocess.Popen[bytes], line: socket.socket) -> None:
    child.kill()
    child.wait()
    line.close()
