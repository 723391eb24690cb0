"""Starting a simulator program with cocotb inside it."""

import os
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

import cocotb_tools.config
import find_libpython

from warploom.arch.errors import SimulatorError
from warploom.external import processes
from warploom.verilog import TOP

CYCLE_PS = 2000
"""The period of the clock that the simulator's main loop drives."""


class FailedTests(SimulatorError):
    """The simulator ran to its end, and some cocotb tests failed."""


class Case(NamedTuple):
    """A cocotb test that ran, from ``start`` to ``stop`` in simulated ns."""

    name: str
    start: float
    stop: float
    failed: bool
    error_type: str
    message: str


def importable(module: str) -> tuple[str, dict[str, str]]:
    """The name by which a simulator finds a module that pytest has loaded, and its variables."""
    source = Path(sys.modules[module].__file__ or "")
    # By its full name if it has one: tests/ may hold a file of the same name.
    if module.startswith(("tb.", "warploom.")):
        return f"warploom.{module.removeprefix('warploom.')}", {}
    folders = [str(source.parent), *filter(None, sys.path)]
    return source.stem, {"PYTHONPATH": os.pathsep.join(folders)}


def cocotb_environment(module: str, results: Path, random_start: int | None) -> dict[str, str]:
    """The environment in which a simulator runs the cocotb tests of ``module``.

    With ``random_start``, a seed, registers and memories start from random bits.
    """
    libpython = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
    if libpython is None:
        raise SimulatorError(f"cocotb needs a shared libpython, and {sys.executable} has none")
    inherited = {name: text for name, text in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    # To explain assertions cocotb starts pytest, which runs the current folder's conftest.py.
    is_test = module.rpartition(".")[2].startswith("test_")
    return inherited | {
        "WARPLOOM_COCOTB_LIBRARY": str(cocotb_tools.config.lib_name_path("vpi", "verilator")),
        "WARPLOOM_RANDOM_START": str(0 if random_start is None else random_start % 2**30 + 1),
        "WARPLOOM_PARENT": str(os.getpid()),
        "GPI_USERS": f"{libpython};{cocotb_tools.config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "COCOTB_TOPLEVEL": TOP,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_RESULTS_FILE": str(results),
        "COCOTB_RANDOM_SEED": os.environ.get("COCOTB_RANDOM_SEED", "1"),
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py" * is_test,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GPI_LOG_LEVEL": "WARNING",
        "OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1"),
    }


def read_results(file: Path) -> list[Case]:
    """The tests of a ``results.xml`` that were not skipped."""
    cases = []
    for case in ElementTree.parse(file).iter("testcase") if file.exists() else []:
        if case.find("skipped") is None:
            facts = {each.get("name"): each.get("value", "") for each in case.iter("property")}
            start, stop = (float(facts.get(f"sim_time_{end}", 0)) for end in ("start", "stop"))
            problems = [part.attrib for part in case if part.tag in ("failure", "error")]
            cause = (problems[0].get(key, "") if problems else "" for key in ("type", "message"))
            cases.append(Case(case.get("name", ""), start, stop, bool(problems), *cause))
    return cases


def run_tests(
    program: Path,
    module: str,
    variables: Mapping[str, str],
    random_start: int | None = None,
    inherited: Sequence[int] = (),
    results: Path | None = None,
    output: IO[bytes] | None = None,
) -> None:
    """Run the cocotb tests of ``module``; raise unless some ran and all passed."""
    with tempfile.TemporaryDirectory(prefix="warploom-") as folder:
        results = results or Path(folder) / "results.xml"
        env = cocotb_environment(module, results, random_start) | dict(variables)
        sys.stdout.flush()
        process = processes.start([program], env, output, inherited=inherited)
        try:
            status = process.wait()
        finally:
            processes.end(process)
        if status < 0:
            raise SimulatorError(f"the simulator was killed by {signal.Signals(-status).name}")
        cases = read_results(results)
    if status == 1 and cases:
        raise SimulatorError(
            f"an assertion in the hardware or the DRAM model failed under {module}"
        )
    if failed := [case for case in cases if case.failed]:
        count, cause = f"{len(failed)} of {len(cases)}", failed[0].message.partition("\n")[0]
        raise FailedTests(f"{count} cocotb tests failed, first {failed[0].name}: {cause}")
    if status:
        raise SimulatorError(f"the simulator ended with status {status} under {module}")
    if not cases:
        raise SimulatorError(f"no cocotb test of {module} ran")
