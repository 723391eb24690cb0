"""Run a whole CUDA program on a device."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from warploom.arch.errors import CompileError, Error, HostError
from warploom.compiler import compile_cuda
from warploom.compiler.host import Executable, compile_host
from warploom.cudart.api import Context
from warploom.runtime.device import Device


def compile_program(
    source: Path,
    defines: Mapping[str, object] | None,
    include_dirs: Sequence[str | os.PathLike[str]],
    *,
    debug: bool = False,
    sanitized: bool = False,
    maxrregcount: int | None = None,
) -> Executable:
    """Compile both sides at once. The kernels are left in the cache."""
    with ThreadPoolExecutor(1) as pool:
        host_side = pool.submit(compile_host, source, defines, include_dirs)
        compile_cuda(
            source,
            defines=defines,
            include_dirs=include_dirs,
            debug=debug,
            sanitized=sanitized,
            maxrregcount=maxrregcount,
        )
        executable = host_side.result()
    if executable.offset_of("main") is None:
        raise CompileError(f"{source} has no main; module.function calls its functions from Python")
    return executable


def run_program(
    device: Device,
    path: str | os.PathLike[str],
    args: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    maxrregcount: int | None = None,
) -> int:
    """Compile the file at ``path``, run its ``main``, and return its exit status.

    The program has this process's standard streams. A kernel's fault is told on standard error,
    and so is a crash, whose status is 128 plus the signal.
    """
    source, include_dirs = Path(path), list(include_dirs)
    executable = compile_program(
        source,
        defines,
        include_dirs,
        debug=device._debug,
        sanitized=device._sanitized,
        maxrregcount=maxrregcount,
    )
    module = device.compile(
        source, defines=defines, include_dirs=include_dirs, maxrregcount=maxrregcount
    )
    with (
        device._memory.lock,
        closing(Context(module, executable, [source.stem, *args], _tell)) as cuda,
    ):
        try:
            while True:
                cuda.serve()
        except HostError as ending:
            if ending.crashed:
                _tell(ending)
            return ending.status


def _tell(error: Error) -> None:
    print(end="", flush=True)
    print(f"warploom: {error}", file=sys.stderr, flush=True)
