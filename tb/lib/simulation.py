"""Building one hardware block and running its cocotb tests, from pytest."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from amaranth.lib import wiring

from warploom.arch.hashing import digest
from warploom.external.build_cache import cached
from warploom.hw.parts.sharing import Replacements
from warploom.sim.build import PROGRAM, Builder
from warploom.sim.dram import DramContents, device_sources
from warploom.sim.hierarchy import Hierarchy
from warploom.sim.launch import TOP, importable, run_tests
from warploom.tb.lib.coverage import HITS_VARIABLE, Covergroup
from warploom.verilog.design import convert
from warploom.verilog.emitter import Style

_STAND_IN_VARIABLE = "WARPLOOM_STAND_IN"
STAND_IN = _STAND_IN_VARIABLE in os.environ
"""Whether another design is under test. What is true only of ours is then skipped."""


@dataclass(frozen=True)
class Attempt:
    """A lab's run of a block test, with ``replacements`` for our design, or with none.

    It stops at the first failure, and leaves its ``output``, its ``results``, and the ``waves`` of
    a stand-in.
    """

    replacements: Replacements
    output: IO[bytes]
    results: Path
    waves: Path


def simulate(
    component: wiring.Component,
    module: str,
    *,
    tests: str | None = None,
    parameters: Mapping[str, object] | None = None,
    dram_bytes: int = 0,
    style: Style = Style.FAST,
    inside: bool | Sequence[str] = False,
    covers: Covergroup | None = None,
    attempt: Attempt | None = None,
) -> None:
    """Build ``component`` and run the cocotb tests of ``module`` (pass ``__name__``) on it.

    ``tests`` is a regular expression that picks some of them by name. They can get ``parameters``,
    which must fit JSON, from ``parameter``. A component that holds the DRAM model gives its size
    as ``dram_bytes``. With ``WAVES=file.vcd`` in the environment the run is recorded there.
    ``inside`` names the inner blocks whose signals the tests can read; ``True`` is all of them.
    Raises if a test fails, if none runs, if an ``Assert`` in the block fires, or if the tests leave
    a case of ``covers`` unhit.
    """
    __tracebackhide__ = True
    replacements = attempt.replacements if attempt else {}
    waves = str(attempt.waves) if attempt and replacements else os.environ.get("WAVES", "")
    kind = waves[-3:] if waves.endswith((".vcd", ".fst")) else None
    style = Style.TRACED if kind or inside else style
    design = convert(component, TOP, style, checks=True, replacements=replacements)
    builder = Builder(kind, optimised=False)
    files = design.verilator_files() | (device_sources() if dram_bytes else {})
    files |= Hierarchy(design.signals()).visible(inside) if inside else {}
    name = f"block-{digest(builder.key, files)}"
    folder = cached(name, lambda draft: builder.build(draft, TOP, files))

    module, variables = importable(module)
    variables["WARPLOOM_TEST_PARAMETERS"] = json.dumps(dict(parameters or {}))
    variables |= {"COCOTB_TEST_FILTER": tests} if tests else {}
    variables |= {"WARPLOOM_WAVES_FILE": waves, "WARPLOOM_WAVES_FIRST": "0"} if kind else {}
    variables |= {_STAND_IN_VARIABLE: "1"} if replacements else {}
    kept = (attempt.results, attempt.output) if attempt else (None, None)
    if attempt:  # Its messages are written for a student, and need no help from pytest.
        variables |= {"COCOTB_MAX_FAILURES": "1", "COCOTB_REWRITE_ASSERTION_FILES": ""}
    with closing(DramContents(dram_bytes)) as dram, tempfile.TemporaryDirectory() as scratch:
        hits = Path(scratch) / "hits"
        variables |= dram.variables | {HITS_VARIABLE: str(hits)}
        run_tests(folder / PROGRAM, module, variables, 1, [dram.descriptor], *kept)
        if covers and not os.environ.get("COCOTB_TEST_FILTER"):  # One test cannot hit them all.
            covers.check(hits)


def parameter(name: str, default: object = None) -> Any:  # noqa: ANN401
    """One of the ``parameters`` given to ``simulate``; ``default`` outside a simulator."""
    return json.loads(os.environ.get("WARPLOOM_TEST_PARAMETERS", "{}")).get(name, default)
