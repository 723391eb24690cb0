"""``warploom cc``."""

import os
import sys
from importlib.metadata import version

import typer

from warploom.arch.errors import CompileError

#: The command's arguments are nvcc's, so none of them is parsed here.
SETTINGS = {"ignore_unknown_options": True, "allow_extra_args": True, "help_option_names": []}

_USAGE = """\
Usage: warploom cc [OPTIONS] FILES...

  Compile and link .cu, .cpp, .c, .o and .a files, with the options of nvcc.

  -o FILE  -c  -dc  -lib  -dlink  -ptx  -E  -M  -MD  -run  -x LANGUAGE
  -I FOLDER  -D NAME[=VALUE]  -U NAME  -include FILE  -L FOLDER  -l LIBRARY
  -O LEVEL  -G  -std=c++17  -arch=sm_80  -gencode ...  -rdc=true  -maxrregcount N
  --use_fast_math  --fmad=false  --ftz=true  -Xcompiler OPTIONS  -Xlinker OPTIONS

  The program runs by itself, on the back end in WARPLOOM_BACKEND (rtl or emu) and the
  GPU in WARPLOOM_CONFIG. run, profile, sanitize, debug and capture take it too."""


def cc(context: typer.Context) -> None:
    """Compile and link a CUDA project, with the options of nvcc."""
    from warploom.compiler.projects import build, parse_arguments

    call = parse_arguments(context.args or ["--help"])
    if call.phase == "help":
        return print(_USAGE)
    if call.phase == "version":  # Build scripts look for the second line.
        return print(
            f"warploom cc {version('warploom')}\nCuda compilation tools, release 12.0, V12.0.0"
        )
    try:
        output = build(call)
    except CompileError as error:
        for log in getattr(error, "__notes__", []):
            print(log, file=sys.stderr)
        raise
    if call.phase == "run" and output:
        os.execv(output.absolute(), [output.absolute(), *call.run_arguments])
    return None
