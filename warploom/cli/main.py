"""The ``warploom`` command. Its subcommands load the heavy parts only when they run."""

import signal
import sys

import typer

from warploom.arch.errors import Error
from warploom.cli import (
    bench,
    captures,
    cc,
    debug,
    doctor,
    hardware,
    kernels,
    lab,
    models,
    run,
    see,
    signoff,
    sim,
    sweep,
    synth,
    tune,
)

app = typer.Typer(
    help="A GPU that you can read, run and see into.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(sim.sim)
app.command(context_settings={"ignore_unknown_options": True})(run.run)
app.command(context_settings=cc.SETTINGS)(cc.cc)
for command in [see.trace, see.profile, see.sanitize, debug.debug, captures.capture]:
    app.command()(command)
app.command()(captures.replay)
app.command()(hardware.waves)
app.command()(hardware.verilog)
app.command()(synth.synth)
app.command()(hardware.fpga)
app.command("compile")(kernels.compile_file)
app.command()(bench.bench)
for command in [models.embed, models.generate, tune.tune, sweep.sweep]:
    app.command()(command)
app.command()(lab.lab)
app.command()(signoff.signoff)
app.command()(doctor.doctor)

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    """Run the command line. What goes wrong is told in a line, not in a traceback."""
    # Unwinding, as for Ctrl-C, ends the simulator and removes half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        status = app(sys.argv[1:] or ["--help"], "warploom", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except typer.TyperException as error:
        status = _fail(" ".join(error.format_message().split()), 2)
    except Error as error:
        status = _fail(str(error), 1)
    except OSError as error:
        status = _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        status = _fail("the host is out of memory", 1)
    if status == _INTERRUPTED:
        _fail("interrupted", status)
    sys.exit(status)


def _fail(message: str, status: int) -> int:
    print(f"warploom: {message}", file=sys.stderr)
    return status
