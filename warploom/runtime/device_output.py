"""What kernels leave for people to read: the records of ``printf``, and a failed ``assert``."""

import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.errors import KernelFault, Timeout
from warploom.compiler.intrinsics import ASSERTION_SLOTS, OUTPUT_MARK, OUTPUT_WORDS
from warploom.runtime.driver import Driver
from warploom.runtime.launch import Launch
from warploom.runtime.print_format import Value, formatted

OUTPUT_PLACE = "__wl_output_place"
"""The variable of ``output.h`` that moves a module's buffer."""

# In binaries of version 0.1, a record has this mark in its upper half, and the bare address of its
# format. A string, of kind ``s``, has a fixed room that holds it only if it was not global.
_OLD_MARK, _OLD_TEXT_WORDS, _OLD_WORDS = 0xFFD5, 16, 1 << 17
_LONGEST_TEXT = 1 << 14


@contextmanager
def device_output(driver: Driver, launches: Sequence[Launch]) -> Iterator[None]:
    """Write to ``sys.stdout`` what ``launches`` print inside the block, however they end."""
    try:
        yield
    except (KernelFault, Timeout) as error:
        _drain(driver, launches)
        if isinstance(error, KernelFault) and error.kind == "assertion":
            _quote_assertion(driver, launches, error)
        raise
    _drain(driver, launches)


def _variables(launches: Sequence[Launch], name: str) -> list[int]:
    modules = dict.fromkeys(launch.kernel.module for launch in launches)
    return [m.address + m.binary.symbols[name] for m in modules if name in m.binary.symbols]


def _text(driver: Driver, address: int) -> bytes:
    if not GLOBAL_BASE <= address < GLOBAL_BASE + driver.port.dram.size:
        return b"(null)"
    return driver.view(address, _LONGEST_TEXT).tobytes().partition(b"\0")[0]


def _quote_assertion(driver: Driver, launches: Sequence[Launch], error: KernelFault) -> None:
    suspects = [launch for launch in launches if launch.kernel.name == error.kernel]
    for table in _variables(suspects, "__wl_assertions"):
        # The fault has the first line of the assertion, and the slot goes by its last.
        slots = np.roll(driver.view(table, 4 * ASSERTION_SLOTS).view("<u4"), -(error.line or 0))
        if slots.any():
            text = _text(driver, int(slots[slots != 0][0])).decode(errors="replace")
            error.args = (f"{error}: {text}",)
            driver.write(table, bytes(slots.nbytes), fresh=False)
            return


def _drain(driver: Driver, launches: Sequence[Launch]) -> None:
    for module in dict.fromkeys(launch.kernel.module for launch in launches):
        symbols = module.binary.symbols
        if "__wl_output" not in symbols:
            continue
        buffer, room = module.address + symbols["__wl_output"], _OLD_WORDS
        if OUTPUT_PLACE in symbols:
            moved, size = _words(driver, module.address + symbols[OUTPUT_PLACE], 2)
            buffer, room = (moved, size) if moved else (buffer, OUTPUT_WORDS)
        (asked,) = _words(driver, buffer, 1)
        if not asked:
            continue
        words = _words(driver, buffer + 4, min(asked, room))
        driver.write(buffer, np.zeros(4 + 4 * len(words), np.uint8), fresh=False)
        sys.stdout.write(b"".join(_lines(driver, words)).decode(errors="replace"))
        sys.stdout.flush()
        if asked > room:
            kept = f"{4 * room / 1024:g} KiB"
            print(f"warploom: printf filled its {kept}; the rest is lost", file=sys.stderr)


def _words(driver: Driver, address: int, count: int) -> list[int]:
    return driver.view(address, 4 * count).view("<u4").tolist()


def _lines(driver: Driver, words: list[int]) -> Iterator[bytes]:
    """A record that a fault cut short has no mark yet, and is passed over word by word."""
    at = 0
    while at < len(words):
        if words[at] >> 24 == OUTPUT_MARK:
            size, first = words[at] % (1 << 24), []
            rest = words[at + 1 : at + size]
        elif words[at] >> 16 == _OLD_MARK:
            size, first = words[at] % (1 << 16), [ord("i"), *words[at + 1 : at + 2], 0]
            rest = words[at + 2 : at + size]
        else:
            size, first, rest = 0, [], []
        if at + size <= len(words) and len(record := first + rest) >= 3 and size >= 2:
            values = _values(driver, record)
            template = next(values)
            copied = record[0] == ord("t")
            yield formatted(template.text if copied else _text(driver, template.bits), values)
            at += size
        else:
            at += 1


def _values(driver: Driver, words: list[int]) -> Iterator[Value]:
    while len(words) >= 3:
        kind, low, high, *words = words
        raw = struct.pack("<2I", low, high)
        if kind == ord("t"):
            length, *words = words or [0]
            count = -(-length // 4)
            yield Value(low, text=np.array(words[:count], "<u4").tobytes()[:length])
            words = words[count:]
        elif kind == ord("s"):
            copied = np.array(words[:_OLD_TEXT_WORDS], "<u4").tobytes().partition(b"\0")[0]
            yield Value(low, text=copied if 0 < low < GLOBAL_BASE else _text(driver, low))
            words = words[_OLD_TEXT_WORDS:]
        elif kind == ord("i"):
            yield Value(high << 32 | low, real=struct.unpack("<d", raw)[0])
        else:
            (real,) = struct.unpack_from("<f" if kind == ord("f") else "<d", raw)
            yield Value(int.from_bytes(struct.pack("<d", real), "little"), real=real)
