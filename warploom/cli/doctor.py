"""``warploom doctor``: does this machine have all that warploom needs?"""

import os
import platform
import shutil
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from warploom.arch.cache import cache_folder
from warploom.arch.errors import Error
from warploom.cli.console import note, print_table, showing_progress, verdict

_BYTES_FOR_BUILDS = 1 << 30
_KERNEL = "__global__ void check(float* x) { x[threadIdx.x] += 1; }"
_PROGRAM = "#include <iostream>\nint main() { std::cout << 1; }"


def _python() -> str:
    import find_libpython

    if not (os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()):
        raise Error("cocotb needs a Python with a shared libpython (Debian: libpython3-dev)")
    return platform.python_version()


def _packages() -> str:
    names = ["warploom", "amaranth", "cocotb", "numpy", "ziglang"]
    return ", ".join(f"{name} {metadata.version(name)}" for name in names)


def _cache() -> str:
    folder = cache_folder("builds").parent
    free = shutil.disk_usage(folder).free
    if not os.access(folder, os.W_OK) or free < _BYTES_FOR_BUILDS:
        raise Error(f"{folder} must be writable and have 1 GiB free; WARPLOOM_CACHE moves it")
    return f"{folder}, {free >> 30} GiB free"


def _cuda_compiler() -> str:
    from warploom.compiler import compile_cuda

    return f"compiles {len(compile_cuda(_KERNEL).kernels)} test kernel"


def _host_compiler() -> str:
    from warploom.compiler.host import compile_host

    compile_host(_PROGRAM)
    return "links a test program"


def doctor(
    path: Annotated[
        bool, typer.Option("--path", help="Print only a folder for PATH, with both simulators.")
    ] = False,
) -> None:
    """Check the tools, install those that are missing, and say where they are."""
    from warploom.external import toolchain

    if path:
        print(toolchain.folder_for_path(note))
        return

    def verilator() -> str:
        found = toolchain.verilator(progress)
        return f"{found.version.partition(' rev')[0]} in {found.program}"

    with showing_progress() as progress:
        checks: dict[str, Callable[[], object]] = {
            "Python": _python,
            "packages": _packages,
            "cache": _cache,
            "C++ compiler": lambda: toolchain.compiler(progress),
            "Verilator": verilator,
            "Icarus": lambda: toolchain.icarus(progress) / "iverilog",
            "both, for PATH": lambda: toolchain.folder_for_path(progress),
            "CUDA compiler": _cuda_compiler,
            "host code": _host_compiler,
            "GTKWave": lambda: (
                toolchain.found_gtkwave() or "installed by the first `warploom waves`"
            ),
        }
        findings = []
        for name, check in checks.items():
            try:
                findings.append((name, True, str(check())))
            except (Error, OSError, ImportError) as error:
                findings.append((name, False, str(error).partition("\n")[0]))
    print_table(["check", "verdict", "found"], [(n, verdict(ok), text) for n, ok, text in findings])
    if not all(ok for _, ok, _ in findings):
        raise typer.Exit(1)
