"""What a module was compiled from, kept so that its host code can be compiled on demand."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path


class Source:
    """A CUDA file or text, with the options that it was compiled with."""

    def __init__(
        self,
        given: str | os.PathLike[str],
        defines: Mapping[str, object] | None,
        include_dirs: Sequence[Path],
    ) -> None:
        self.given = given if isinstance(given, str) else Path(given).absolute()
        self.defines, self.include_dirs = dict(defines or {}), include_dirs
        self._compiled = self._content()

    @property
    def text(self) -> str | None:
        """The source, if it came from no file."""
        return self.given if isinstance(self.given, str) else None

    @property
    def launches_kernels(self) -> bool:
        """Whether the source, by its looks, has launches of its own."""
        return re.search(r"<\s*<\s*<|cudaLaunch", str(self._compiled)) is not None

    @property
    def has_changed(self) -> bool:
        """Whether the file is no longer the one that the kernels came from."""
        return self._content() != self._compiled

    def _content(self) -> str | bytes | None:
        try:
            return self.given if isinstance(self.given, str) else self.given.read_bytes()
        except OSError:
            return None
