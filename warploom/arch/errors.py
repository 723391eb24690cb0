"""The errors that warploom raises on purpose. Each names its cause in its first line."""


def how_to_install(extra: str) -> str:
    """The advice for a package that only an extra brings."""
    return f"in a clone of warploom, run `make setup` or pip install '.[{extra}]'"


NO_TRITON = f"Triton is not installed: {how_to_install('triton')}"


class Error(Exception):
    """Base of every warploom error."""


class ConfigError(Error, ValueError):
    """A configuration is unknown, unreadable or impossible."""


class InputError(Error, ValueError):
    """An array, file or option is not what the operation takes."""


class IndexingError(InputError, IndexError):
    """An index does not fit its array."""


class CompileError(Error):
    """A CUDA source or a Triton kernel does not compile or link."""


class LaunchError(Error):
    """A launch was refused before it reached the GPU."""


class KernelFault(Error):
    """A thread did something illegal, and the GPU stopped the launch."""

    kind: str = ""  # The name of a ``Fault``, in lower case.
    kernel: str = ""
    file: str | None = None
    line: int | None = None
    block: tuple[int, int, int] = (0, 0, 0)
    thread: tuple[int, int, int] = (0, 0, 0)
    address: int | None = None


class OutOfMemory(Error, MemoryError):
    """The GPU's memory has no room for an array or a module."""


class Timeout(Error):
    """A launch ran for longer than ``max_cycles``."""


class HostError(Error):
    """Host code has crashed or exited. ``status`` is what a shell would show."""

    def __init__(self, message: str, status: int = 1, *, crashed: bool = True) -> None:
        super().__init__(message)
        self.status, self.crashed = status, crashed


class SimulatorError(Error):
    """A simulator could not be installed, built or kept running."""
