"""Run a Python script, such as one with Triton kernels, on a given device."""

import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from warploom.arch.errors import NO_TRITON, CompileError, Error
from warploom.runtime.device import DEVICES, Device


def check_script(path: Path) -> None:
    """Refuse a file that is no Python."""
    try:
        compile(path.read_bytes(), path, "exec")
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise CompileError(f"{path}:{line}: error: {cause}") from None


def run_script(device: Device, path: Path, args: Sequence[str] = ()) -> int:
    """Run it as ``__main__``, and return its exit status. Every ``Device`` in it is ``device``."""
    file, saved = str(path.absolute()), (sys.argv, sys.path)
    sys.argv, sys.path = [file, *args], [str(path.resolve().parent), *sys.path]
    try:
        with DEVICES.lending(device):
            runpy.run_path(file, run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
        return 1
    except (Error, BrokenPipeError):
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != file:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        if isinstance(error, ModuleNotFoundError) and error.name == "triton":
            raise Error(NO_TRITON) from None
        return 1
    finally:
        sys.argv, sys.path = saved
    return 0
