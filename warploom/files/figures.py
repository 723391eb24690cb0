"""Plots as PNG files. Matplotlib is an extra, so it is loaded only here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from warploom.arch.errors import InputError, how_to_install
from warploom.files.saving import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ["#4a86e8", "#e69138", "#5a9e5a", "#8e7cc3", "#c9605b", "#45a5b5", "#a68a64", "#d477b8"]
INK = "#46526a"


def require_matplotlib() -> None:
    """Refuse early what would fail after a long run."""
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError(f"plots need Matplotlib: {how_to_install('plots')}") from None


@contextmanager
def drawing(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure of that many inches, saved at the end of the block."""
    require_matplotlib()
    from matplotlib.figure import Figure

    yield (figure := Figure((width, height), layout="constrained"))
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)


def literal(text: str) -> str:
    """A user's text, which Matplotlib must not take for a formula."""
    return text.replace("$", r"\$")
