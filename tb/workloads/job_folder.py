"""Running workloads inside the simulator, where cocotb drives them.

The two processes talk through a private folder: the workloads go in, and progress and outcomes come
out.
"""

import os
import pickle
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warploom.arch.config import Config
from warploom.arch.errors import Error, SimulatorError
from warploom.bench.problem import Outcome, Problem
from warploom.external.toolchain import Progress, quiet
from warploom.sim.rtl import run_on_chip
from warploom.sim.waves import Waves

COCOTB_MODULE = "warploom.tb.workloads.drive"
_VARIABLE = "WARPLOOM_JOB_FOLDER"
_POLL_SECONDS = 0.2


class JobFolder:
    """One side's view of the folder. Inside the simulator, the environment names it."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path or Path(os.environ[_VARIABLE])

    def put(self, name: str, value: object) -> None:
        """Store a value, all at once."""
        draft = self._path / f"{name}.draft"
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self._path / name)

    def get(self, name: str, default: object = None) -> Any:  # noqa: ANN401
        """The value stored last."""
        file = self._path / name
        return pickle.loads(file.read_bytes()) if file.exists() else default


def run_under_cocotb(
    workloads: Sequence[Problem],
    config: Config,
    max_cycles: int | None = None,
    progress: Progress = quiet,
    waves: Waves | None = None,
) -> list[Outcome]:
    """Run each workload as one cocotb test. A wrong answer shows in its outcome."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as path:
        folder, over = JobFolder(Path(path)), threading.Event()
        folder.put("job", (list(workloads), config, max_cycles))

        def relay() -> None:
            shown = ""
            while not over.wait(_POLL_SECONDS):
                if (step := folder.get("progress", "")) != shown:
                    progress(shown := step)

        relaying = threading.Thread(target=relay, daemon=True)
        relaying.start()
        variables = {_VARIABLE: path, "COCOTB_LOG_LEVEL": "CRITICAL"}
        failure = None
        try:
            run_on_chip(COCOTB_MODULE, config, variables=variables, progress=progress, waves=waves)
        except SimulatorError as error:
            failure = error
        finally:
            over.set()
            relaying.join()
        results = [folder.get(f"result{n}", None) for n in range(len(workloads))]

    for result in results:
        if not isinstance(result, Outcome):
            raise result if isinstance(result, Error) else failure or SimulatorError("no result")
    outcomes = [result for result in results if isinstance(result, Outcome)]
    if failure and all(outcome.passed for outcome in outcomes):
        raise failure
    return outcomes
