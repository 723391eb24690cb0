"""The numbers of the runtime API, as ``driver_types.h`` has them."""

import re
from functools import cache

from warploom.compiler.toolchain import INCLUDE


@cache
def _numbers() -> dict[str, int]:
    text = (INCLUDE / "driver_types.h").read_text()
    return {name: int(n) for name, n in re.findall(r"\b((?:cuda|wl)\w+)(?:,| =)? (\d+)\b", text)}


def number(name: str) -> int:
    """The value of a constant, such as ``cudaStreamNonBlocking``."""
    return _numbers()[name]


def signed(word: int) -> int:
    """An ``int`` argument, which arrives as 64 unsigned bits."""
    return word - (word >> 63 << 64)


class Refusal(Exception):
    """A call returns ``cudaError`` + ``name``. ``why``, if given, is told on standard error."""

    def __init__(self, name: str, why: str = "") -> None:
        super().__init__(why or name)
        self.code, self.why = number(f"cudaError{name}"), why


def require(holds: object, name: str = "InvalidValue", why: str = "") -> None:
    """Refuse the call unless ``holds``."""
    if not holds:
        raise Refusal(name, why)
