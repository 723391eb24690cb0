"""Recording waveforms, and opening them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from warploom.arch.cache import cache_folder
from warploom.arch.config import Config
from warploom.arch.errors import InputError, SimulatorError
from warploom.external import toolchain
from warploom.external.toolchain import Progress, quiet
from warploom.sim.chip_build import traced_modules
from warploom.sim.wave_layout import VIEWS, Layout, layout_file

_FORMATS = (".fst", ".vcd")
_FOREVER = 2**62
_PROBE_BYTES = 1 << 16


@dataclass(frozen=True)
class Waves:
    """What to record, from the first doorbell on.

    Attributes:
        path: The file, ``.fst`` or ``.vcd``. Its GTKWave layouts are written beside it.
        window: The first and last cycle to record, counted from that doorbell.
        blocks: Record only these blocks and the overview. A block is named by the end of its path:
            ``"l2"``, ``"issue"`` (of every core) or ``"core0.issue"``.
    """

    path: Path
    window: tuple[int, int] | None = None
    blocks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).absolute())
        if self.path.suffix.lower() not in _FORMATS:
            raise InputError(f"a waveform's name must end in .fst or .vcd, got {self.path.name}")
        if self.window is not None and not 0 <= self.window[0] <= self.window[1]:
            first, last = self.window
            raise InputError(f"a window of cycles cannot run from {first} to {last}")

    @property
    def format(self) -> str:
        """``"fst"`` or ``"vcd"``."""
        return self.path.suffix[1:].lower()

    def files(self) -> list[Path]:
        """All that a recording may write over: itself, its layouts, and their filters."""
        filters = self.path.with_suffix(".filters")
        layouts = [layout_file(self.path, view) for view in (None, *VIEWS)]
        return [self.path, *layouts, filters, *filters.glob("*.txt")]


def _last_recording() -> Path:
    return cache_folder("waves") / "last"


def remember(path: Path) -> None:
    """Make this the waveform that is shown when none is named."""
    _last_recording().write_bytes(bytes(path))


def _check_room(path: Path) -> None:
    """Verilator does not say why a waveform ends early, so see whether it could have grown."""
    if not path.exists() or path.is_fifo():
        return
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise InputError(f"cannot write all of {path}: {error.strerror}") from None
    finally:
        if path.is_file():
            os.truncate(path, size)


@contextmanager
def recording(waves: Waves, config: Config, progress: Progress) -> Iterator[dict[str, str]]:
    """The variables that make a simulator record. Once it has ended, the layout is completed."""
    layout = Layout(traced_modules(config, waves.format, progress), waves.path, waves.blocks)
    try:
        waves.path.parent.mkdir(parents=True, exist_ok=True)
        waves.path.write_bytes(b"")
        layout.write()
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    first, last = waves.window or (0, _FOREVER)
    try:
        yield {
            "WARPLOOM_WAVES_FILE": str(waves.path),
            "WARPLOOM_WAVES_WINDOW": f"{first} {last}",
            "WARPLOOM_WAVES_SCOPES": " ".join(layout.recorded()),
            "WARPLOOM_INSTRUCTIONS_FILE": str(layout.instructions),
        }
    finally:
        _check_room(waves.path)
        layout.complete((first, last))
        remember(waves.path)


def open_in_gtkwave(
    path: Path | None = None, progress: Progress = quiet, view: str | None = None
) -> None:
    """Show a waveform, by default the last one recorded, until the viewer is closed."""
    if path is None:
        if not _last_recording().exists():
            raise InputError("no waveform has been recorded yet: run a simulation with --waves")
        path = Path(os.fsdecode(_last_recording().read_bytes()))
    if not path.is_file():
        raise InputError(f"there is no waveform {path}")
    if view and view not in VIEWS:
        raise InputError(f"there is no view '{view}' (try {', '.join(VIEWS)})")
    layout = layout_file(path, view)
    if view and not layout.is_file():
        raise InputError(f"{path} was recorded without the view '{view}': add it to --blocks")
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise SimulatorError(f"GTKWave needs a display to show {path}, and DISPLAY is not set")
    command = [toolchain.gtkwave(progress), "--dump", path]
    if layout.is_file():
        command += ["--save", layout]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        cause = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        if "Could not initialize" in cause:
            cause = "it is damaged or empty (did the run end before the window began?)"
        raise SimulatorError(f"GTKWave could not show {path}: {cause}")
