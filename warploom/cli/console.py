"""What the subcommands print with. Results go to standard output, the rest to standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from warploom.arch.config import PRESETS

ConfigOption = Annotated[
    str, typer.Option("--config", help="A preset (tiny, default, large) or a TOML file.")
]

_REPEAT_SECONDS = 10
_UNWRAPPED = 1000


def config_file(config: str) -> dict[str, Path]:
    """The file of ``--config`` as an input of the command, unless it names a preset."""
    return {} if config in PRESETS else {"--config": Path(config)}


def output() -> Console:
    """Standard output. Text is never taken for markup, and lines are wrapped only on a terminal."""
    width = None if sys.stdout.isatty() else _UNWRAPPED
    return Console(markup=False, highlight=False, emoji=False, width=width)


def note(message: str) -> None:
    """Tell the user something on the side."""
    print(message, file=sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A column whose title starts with ``>`` is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in columns:
        justify = "right" if title.startswith(">") else "left"
        table.add_column(title.lstrip(">"), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*row)
    output().print(table)


def verdict(passed: bool) -> Text:
    """PASS or FAIL, in colour."""
    return Text("PASS", "green") if passed else Text("FAIL", "bold red")


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal. In a log, a line for each step, and for its count now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("starting") as status:
            yield lambda step: status.update(Text(step))
        return

    last_kind, last_time = "", 0.0

    def log(step: str) -> None:
        nonlocal last_kind, last_time
        kind = re.sub(r":.*|[\d,]+", "", step)
        if kind != last_kind or time.monotonic() > last_time + _REPEAT_SECONDS:
            last_kind, last_time = kind, time.monotonic()
            note(step)

    yield log
