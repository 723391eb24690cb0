"""Run a whole CUDA program on a device."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from warploom.arch.errors import CompileError, Error, HostError, InputError
from warploom.compiler import compile_cuda
from warploom.compiler.host import Executable, compile_host
from warploom.compiler.macros import ARCH, USUAL_ARCH
from warploom.compiler.projects import is_linked, link_device_code, units_of
from warploom.cudart.api import Context
from warploom.cudart.context import PER_THREAD_STREAM
from warploom.runtime.device import Device
from warploom.runtime.module import Module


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


def check_linked(path: Path) -> Executable:
    """Refuse machine code that is no program of ``warploom cc``."""
    if not os.access(path, os.X_OK) or b"WARPLOOM_HOST" not in path.read_bytes():
        raise InputError(f"{path} is no program that `warploom cc` has linked")
    return Executable(path, [])


def load_linked(device: Device, path: Path) -> Module:
    """The kernels of a program that ``warploom cc`` has linked."""
    units = units_of(path)
    binary = link_device_code(
        units, debug=device._debug, sanitized=device._sanitized, config=device.config
    )
    arches = [int(str(unit.options.defines.get(ARCH, USUAL_ARCH))) for unit in units]
    return Module(device, binary, program_arch=max(arches, default=USUAL_ARCH))


def run_program(
    device: Device,
    path: str | os.PathLike[str],
    args: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    maxrregcount: int | None = None,
) -> int:
    """Run the ``main`` of a CUDA file or of a linked program, and return its exit status.

    The program has this process's standard streams. A kernel's fault is told on standard error,
    and so is a crash, whose status is 128 plus the signal.
    """
    source, include_dirs = Path(path), list(include_dirs)
    if is_linked(source):
        executable, argv = check_linked(source), [os.path.join(os.curdir, source), *args]
        per_thread = any(unit.options.per_thread_stream for unit in units_of(source))
        return _serve(load_linked(device, source), executable, argv, per_thread_stream=per_thread)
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
    return _serve(module, executable, [source.stem, *args])


def _serve(
    module: Module, executable: Executable, argv: Sequence[str], *, per_thread_stream: bool = False
) -> int:
    with module.device._memory.lock, closing(Context(module, executable, argv, _tell)) as cuda:
        if per_thread_stream:
            cuda.default_stream = PER_THREAD_STREAM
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
