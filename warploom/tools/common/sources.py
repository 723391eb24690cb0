"""The text of the source files that a module was compiled from."""

import re
from pathlib import Path

from warploom.arch.errors import InputError
from warploom.compiler.dialect import TEXT_NAME
from warploom.files.text import read_text
from warploom.runtime.code import Code


def source_lines(module: Code, file: str) -> list[str]:
    """The lines of ``file``, as the compiler counts them; none if it cannot be read any more."""
    try:
        text = module.text if file == TEXT_NAME else read_text(Path(file))
    except InputError:
        text = None
    return re.split(r"\r\n|\r|\n", text.rstrip()) if text else []
