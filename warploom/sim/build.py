"""From Verilog to a simulator program: Verilator, then the C++ compiler.

The compiler is called directly. Verilator's makefiles cannot work in a path with a space, and
would compile its runtime library again for every design.
"""

import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from warploom.arch.errors import SimulatorError
from warploom.arch.hashing import digest, sources_hash
from warploom.external import toolchain
from warploom.external.build_cache import cached
from warploom.external.processes import Command, run_all
from warploom.external.toolchain import Progress, quiet

NATIVE = Path(__file__).parent / "native"
PROGRAM = "simulator"
VERILATING = "running Verilator"
"""The step of a build that keeps only one core busy."""

_VERILATOR_FLAGS = (
    "--cc --vpi --prefix Vtop --Mdir model --timescale 1ps/1ps --no-timing -O3 -fno-dfg "
    "--x-assign fast --x-initial unique --output-split-cfuncs 3000 --output-groups 0 "
    "-Wno-fatal -Wno-lint -Wno-style -Wno-SYMRSVDWORD --quiet-stats --no-decoration"
)
_TRACE_FLAGS = "--no-trace-top --trace-max-width 4096"
_CXX_FLAGS = (
    "-std=gnu++17 -w -pipe -fno-pie -DVM_VPI=1 -DVL_TIME_CONTEXT -DVL_USER_FINISH "
    # Or else GCC spends a quarter of its time on comparing each load with the stores before it.
    "--param=sccvn-max-alias-queries-per-access=50"
)
# Each file of Verilator's library, and its optimisation. Beside Python, VPI's time does not count.
_LIBRARY = {"verilated": "-O1", **{f"verilated_{p}": "-O0" for p in ("vpi", "dpi", "threads")}}
# Code that runs once, or only beside the much slower waveform writer.
_UNOPTIMISED = re.compile("__(Slow|Syms|Trace)")
_SMALL_DESIGN_BYTES = 300_000
# A precompiled header only serves the level of optimisation at which it was made.
_HEADERS = {"-O0": "unoptimised.h", "-O1": "optimised.h"}


def _jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, 8)


class Builder:
    """Builds simulators. ``waves`` is ``"fst"`` or ``"vcd"`` for ones that can record them.

    With ``coverage`` they count how often each line and branch of the Verilog runs. A model
    that Python drives in every cycle gains less from being ``optimised`` than it costs.
    """

    def __init__(
        self,
        waves: str | None = None,
        progress: Progress = quiet,
        *,
        coverage: bool = False,
        optimised: bool = True,
    ) -> None:
        self.waves, self.progress = waves, progress
        self.coverage, self.optimised = coverage, optimised
        self._cancelled, self._jobs = threading.Event(), _jobs()
        self.verilator = toolchain.verilator(progress)
        self.compiler = toolchain.compiler(progress)
        include = self.verilator.root / "include"
        self.flags = [*_CXX_FLAGS.split(), f"-I{include}", f"-I{include / 'vltstd'}", f"-I{NATIVE}"]
        self.libraries = ["-pthread", "-ldl", "-rdynamic", *["-no-pie"] * (sys.platform == "linux")]
        main = sources_hash(*(NATIVE / name for name in ("main.cpp", "model.h", "model.cpp")))
        compiler = self.compiler, self.compiler.stat().st_mtime
        self._library_key = digest(self.verilator, compiler, _CXX_FLAGS, _LIBRARY, _HEADERS, main)
        options = waves, coverage, optimised
        self.key = digest(self._library_key, _VERILATOR_FLAGS, _TRACE_FLAGS, *options)
        """Differs whenever the same sources would give another program."""
        if waves == "fst":
            prefix = toolchain.compression_libraries(progress)
            self.flags.append(f"-I{prefix / 'include'}")
            self.libraries += [f"-L{prefix / 'lib'}", "-llz4", "-lz"]
            self.libraries += ["-Xlinker", "-rpath", "-Xlinker", str(prefix / "lib")]

    def _run(self, folder: Path, commands: list[Command], step: str, **variables: str) -> str:
        def finished(count: int) -> None:
            if count < len(commands):
                self.progress(f"{step} ({count} of {len(commands)} parts done)")

        self.progress(step)
        env = os.environ | variables
        return run_all(commands, folder, env, self._jobs, self._cancelled, finished)

    def _verilate(self, folder: Path, arguments: list[str]) -> None:
        variables = {"VERILATOR_ROOT": str(self.verilator.root)}
        if allocator := self.verilator.allocator:  # LD_PRELOAD cannot hold a path with a space.
            variables |= {"LD_PRELOAD": allocator.name, "LD_LIBRARY_PATH": str(allocator.parent)}
        command = [self.verilator.program, *_VERILATOR_FLAGS.split(), *arguments]
        warnings = self._run(folder, [command], VERILATING, **variables)
        (folder / "verilator.log").write_text(warnings)

    def _compile(self, folder: Path, units: list[list[str]], what: str) -> None:
        self._run(folder, [[self.compiler, *self.flags, *u] for u in units], f"compiling {what}")

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Compile the runtime in the background, while the caller keeps one core busy."""
        other = Builder(self.waves)
        other._jobs = max(1, self._jobs - 1)

        def prepare() -> None:
            with suppress(SimulatorError):  # The build that needs it will try again, and report.
                other.runtime()

        thread = threading.Thread(target=prepare, daemon=True)
        thread.start()
        try:
            yield
            thread.join()
        finally:
            other._cancelled.set()
            thread.join(1)

    def runtime(self) -> list[Path]:
        """The folders of what all designs share."""
        folders = [cached(f"runtime-{self._library_key}", self._make_library, self.progress)]
        if self.waves:
            writer = f"{self.waves}-{self._library_key}"
            folders.append(cached(writer, self._make_writer, self.progress))
        return folders

    def _make_writer(self, folder: Path) -> None:
        source = self.verilator.root / "include" / f"verilated_{self.waves}_c.cpp"
        self._compile(folder, [["-O1", "-c", str(source)]], "the waveform writer")

    def _make_library(self, folder: Path) -> None:
        """Verilator's library, our main loop, and its headers precompiled at each level."""
        include = self.verilator.root / "include"
        units = [[level, "-c", str(include / f"{name}.cpp")] for name, level in _LIBRARY.items()]
        units.append(["-O1", "-c", str(NATIVE / "main.cpp")])
        headers = ("verilated.h", "verilated_dpi.h")
        for level, header in _HEADERS.items():
            (folder / header).write_text("".join(f'#include "{name}"\n' for name in headers))
            units.append([level, "-x", "c++-header", header, "-o", f"{header}.gch"])
        self._compile(folder, units, "Verilator's library")

    def _units(self, model: Path, native: list[Path]) -> list[list[Path]]:
        """The C++ files in groups, largest first. Every group pays for the headers again."""
        files = sorted(model.glob("*.cpp"), key=lambda file: -file.stat().st_size)
        if sum(file.stat().st_size for file in files) < _SMALL_DESIGN_BYTES:
            return [files + native]
        slow = [file for file in files if _UNOPTIMISED.search(file.name)]
        jobs = self._jobs
        groups: list[list[Path]] = [[] for _ in range(jobs)]
        for file in (file for file in files + native if file not in slow):
            min(groups, key=lambda group: sum(f.stat().st_size for f in group)).append(file)
        return [group for group in groups if group] + [slow[n::jobs] for n in range(jobs)]

    def build(self, folder: Path, top: str, files: dict[str, str]) -> None:
        """Make ``folder / PROGRAM`` from the named Verilog, Verilator control and C++ texts."""
        runtime = self.runtime()
        for name, text in files.items():
            (folder / name).write_text(text)
        options = ["--top-module", top]
        options += [f"--trace-{self.waves}", *_TRACE_FLAGS.split()] if self.waves else []
        options += ["--coverage-line"] * self.coverage
        sources = [name for end in (".vlt", ".v", ".sv") for name in files if name.endswith(end)]
        self._verilate(folder, options + sources)

        defines = ["-DVM_TRACE=1", f"-DVM_TRACE_{self.waves.upper()}=1"] if self.waves else []
        model, units = folder / "model", []
        native = [NATIVE / "model.cpp", *(folder / name for name in files if name.endswith(".cpp"))]
        if self.coverage:
            defines.append("-DVM_COVERAGE=1")
            native.append(self.verilator.root / "include" / "verilated_cov.cpp")
        for n, group in enumerate(self._units(model, native)):
            (model / f"unit{n}.cc").write_text("".join(f'#include "{file}"\n' for file in group))
            slow = not self.optimised or all(_UNOPTIMISED.search(file.name) for file in group)
            level = "-O0" if slow else "-O1"
            header = str(runtime[0] / _HEADERS[level])
            units.append([level, "-include", header, *defines, "-I.", "-c", f"unit{n}.cc"])
        self._compile(model, units, "the model")
        objects = [file for part in (model, *runtime) for file in part.glob("*.o")]
        self._run(folder, [[self.compiler, *objects, *self.libraries, "-o", PROGRAM]], "linking")
        if not os.environ.get("WARPLOOM_KEEP_CPP"):
            shutil.rmtree(model)
