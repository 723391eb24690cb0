"""``warploom doctor``: does this machine have all that warploom needs?"""

import os
import platform
import shutil
from collections.abc import Callable
from importlib import metadata

import typer

from warploom.arch.cache import cache_folder
from warploom.arch.errors import Error
from warploom.cli.console import print_table, showing_progress, verdict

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


def doctor() -> None:
    """Check the tools, and install those that are missing."""
    from warploom.external import toolchain

    with showing_progress() as progress:
        checks: dict[str, Callable[[], object]] = {
            "Python": _python,
            "packages": _packages,
            "cache": _cache,
            "C++ compiler": lambda: toolchain.compiler(progress),
            "Verilator": lambda: toolchain.verilator(progress).version,
            "Icarus": lambda: toolchain.icarus(progress) / "iverilog",
            "CUDA compiler": _cuda_compiler,
            "host code": _host_compiler,
            "GTKWave": lambda: shutil.which("gtkwave") or "installed by the first `warploom waves`",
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
