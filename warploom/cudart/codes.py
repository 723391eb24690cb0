"""The numbers of the runtime API, as its headers have them."""

import re
from functools import cache

from warploom.compiler.toolchain import INCLUDE

_HEADERS = ("driver_types.h", "library_types.h", "cublas_v2.h")
_HEADERS += ("warploom/texture_types.h", "warploom/graph_api.h")
_BLAS_STATUSES = {
    "InvalidValue": "INVALID_VALUE",
    "InvalidResourceHandle": "NOT_INITIALIZED",
    "MemoryAllocation": "ALLOC_FAILED",
    "NotSupported": "NOT_SUPPORTED",
}


@cache
def _numbers() -> dict[str, int]:
    text = "".join((INCLUDE / header).read_text() for header in _HEADERS)
    found = re.findall(r"\b((?:cuda|wl|CUDA_|CUBLAS_)\w+)(?:,| =)? (\d+)\b", text)
    return {name: int(value) for name, value in found}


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
        self.blas_status = number(f"CUBLAS_STATUS_{_BLAS_STATUSES.get(name, 'EXECUTION_FAILED')}")


def require(holds: object, name: str = "InvalidValue", why: str = "") -> None:
    """Refuse the call unless ``holds``."""
    if not holds:
        raise Refusal(name, why)
