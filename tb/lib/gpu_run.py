"""Running testbenches on the whole GPU, from pytest or from ``warploom sim``."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from warploom.arch import errors
from warploom.arch.config import Config
from warploom.bench.problem import Outcome
from warploom.files.saving import replacing
from warploom.sim.launch import FailedTests, importable, read_results
from warploom.sim.rtl import Simulator, chip_simulator
from warploom.sim.waves import Waves
from warploom.tb.lib import gpu_settings

_WORKLOADS = Path(__file__).parents[1] / "workloads"


def simulate_gpu(
    module: str,
    config: Config | str = "tiny",
    *,
    tests: str | None = None,
    settings: Mapping[str, object] | None = None,
    inside: bool | Sequence[str] = False,
    waves: Waves | None = None,
) -> None:
    """Run the cocotb tests of ``module`` (pass ``__name__``) on the GPU; raise unless all pass.

    ``tests`` is a regular expression that picks some of them by name, and ``settings`` are for
    their calls of ``setting``. ``inside`` names the blocks whose signals they can read, such as
    ``["core0.issue"]`` for ``dut.core0.issue.scheduler.ready``; ``True`` is all blocks.
    """
    __tracebackhide__ = True
    config, (module, variables) = Config.load(config), importable(module)
    variables |= {"COCOTB_TEST_FILTER": tests} if tests else {}
    with tempfile.TemporaryDirectory(prefix="warploom-") as folder:
        variables |= gpu_settings.store(Path(folder), config, settings or {})
        with chip_simulator(config, waves=waves, inside=inside) as simulator:
            simulator.run(module, variables)


def run_for_table(
    simulator: Simulator,
    config: Config,
    modules: Sequence[str],
    settings: Mapping[str, object],
    results: Path | None,
) -> list[Outcome]:
    """Run ``modules`` of ``tb/workloads``, copy cocotb's ``results``, and give what they report.

    A wrong answer shows in its outcome. A failure that no outcome shows is raised.
    """
    with tempfile.TemporaryDirectory(prefix="warploom-") as name:
        folder, failure = Path(name), None
        variables = gpu_settings.store(folder, config, {"brief_errors": True, **settings})
        variables["COCOTB_REWRITE_ASSERTION_FILES"] = ""  # Or it runs the user's conftest.py.
        variables["COCOTB_LOG_PREFIX"] = "{record.levelname:<7} "  # So that its table fits.
        variables["PYTHONPATH"] = os.pathsep.join([str(_WORKLOADS), *filter(None, sys.path)])
        written = folder / "results.xml"
        try:
            simulator.run(",".join(modules), variables, results=written)
        except FailedTests as error:
            failure = error
        finally:
            if results and written.exists():
                with written.open("rb") as source, replacing(results) as target:
                    shutil.copyfileobj(source, target)
        cases, reports = read_results(written), gpu_settings.reports(folder)

    outcomes = []
    for case in cases:
        own = [outcome for time, outcome in reports if case.start < time <= case.stop]
        if issubclass(kind := getattr(errors, case.error_type, Exception), errors.Error):
            raise kind(re.sub(r"(?s)\n.*", "", case.message))
        if failure and case.failed and not own:
            raise failure
        outcomes += [replace(outcome, passed=not case.failed) for outcome in own]
    return outcomes
