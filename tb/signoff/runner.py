"""The parts of the sign-off, and running one."""

import importlib
import traceback
from dataclasses import replace

from filelock import FileLock, Timeout

from warploom.arch.errors import Error, InputError
from warploom.tb.signoff.part import Findings, Run
from warploom.tb.signoff.result import Result, checked_hash, common_tools

PARTS = {
    "lockstep": "Random programs in lock step",
    "judges": "Outside judges",
    "formal": "Formal proofs",
    "coverage": "Line coverage",
    "mutations": "Mutations",
    "icarus": "Another simulator",
    "synthesis": "Synthesis",
    "fpga": "FPGA",
    "soc": "In a SoC",
    "power": "Power and heat",
    "stability": "Stability",
    "limits": "Limits and healing",
    "performance": "Performance",
}
_RUN_TESTS = ("judges", "coverage", "mutations", "stability", "limits", "soc")


def present_sources() -> dict[str, str]:
    """For each part, the hash of all that its result depends on."""
    hashes = {tests: checked_hash(with_tests=tests) for tests in (False, True)}
    return {name: hashes[name in _RUN_TESTS] for name in PARTS}


def check_names(names: list[str]) -> None:
    """Refuse a name that is no part's."""
    if unknown := [name for name in names if name not in PARTS]:
        raise InputError(f"there is no part '{unknown[0]}' (parts: {', '.join(PARTS)})")


def run_part(name: str, run: Run) -> Result:
    """Run a part, and keep its result in ``run.folder``. An error that it meets is its failure."""
    sources = present_sources()[name]
    own = run.folder / "work" / f"{name}-{sources}-{run.seed}{'-quick' * run.quick}"
    own.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(own / "lock", timeout=0):
            findings = _check(name, replace(run, folder=own.resolve()))
    except Timeout:
        raise InputError(f"another process is running {name} in {run.folder}") from None
    findings.tools = common_tools() | findings.tools
    result = Result(part=name, seed=run.seed, quick=run.quick, sources=sources, findings=findings)
    result.save(run.folder)
    return result


def _check(name: str, run: Run) -> Findings:
    try:
        return importlib.import_module(f"warploom.tb.signoff.{name}").check(run)
    except ModuleNotFoundError as error:
        return Findings(failures=[f"{error.name} is not installed: use `make signoff` in a clone"])
    except Error as error:
        return Findings(failures=[str(error)])
    except Exception as error:  # The parts after it, and the report, are still worth their hours.
        (path := run.folder / "traceback.txt").write_text(traceback.format_exc())
        return Findings(failures=[f"the part crashed with {error!r}; see {path}"])
