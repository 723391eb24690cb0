"""Many runs of pytest in one folder, each a fork of a process that has the libraries loaded."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from select import select

import psutil

Test = tuple[str, str]
"""A file, and what pytest's ``-k`` picks from it."""

_POLL_SECONDS = 0.25
_SERVER = """
import json, os, sys
import pytest, warploom.cli.main, warploom.ops, warploom.sim.lockstep, warploom.tb.harness

for line in sys.stdin:
    arguments, variables, log = json.loads(line)
    if (child := os.fork()) == 0:
        os.environ.update(variables)
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
        status = pytest.main(["-xq", "--tb=line", "-p", "no:cacheprovider", *arguments])
        sys.stdout.flush()
        os._exit(status)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


class PytestServer:
    """``log`` has the output of the last run."""

    def __init__(self, folder: Path) -> None:
        self.log = folder / "pytest.log"
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each run would compile the copy again.
        pipe = subprocess.PIPE
        self._process = psutil.Popen(
            [sys.executable, "-c", _SERVER], cwd=folder, env=env, stdin=pipe, stdout=pipe, bufsize=0
        )

    def run(
        self, test: Test, variables: dict[str, str], most_seconds: float
    ) -> tuple[int | None, float]:
        """The status, or None after a hang. The seconds are the CPU's, so load does not count."""
        self.log.write_text("")
        request = [[test[0], "-k", test[1]], variables, str(self.log)]
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        seconds, hung = 0.0, False
        while not select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
            with suppress(psutil.Error):
                tree = self._process.children(recursive=True)
                seconds = max(seconds, sum(sum(each.cpu_times()[:4]) for each in tree))
            if seconds > most_seconds:
                hung = True
                self._end_run()
        status = int(self._process.stdout.readline() or -1)
        return None if hung else status, seconds

    def _end_run(self) -> None:
        with suppress(psutil.Error):
            for each in self._process.children(recursive=True):
                with suppress(psutil.Error):
                    each.send_signal(signal.SIGKILL)

    def close(self) -> None:
        """End it, and the run in progress."""
        self._end_run()
        self._process.kill()
        self._process.communicate()
