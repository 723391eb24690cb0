"""What has changed in DRAM since it was last looked at."""

import numpy as np

from warploom.arch.address_map import GLOBAL_BASE
from warploom.arch.errors import InputError
from warploom.arch.hashing import bytes_hash
from warploom.tools.captures.file import STACK_ROOM

_PAGE = 4096
#: A blob of writes is an array of these: a page's number, a bit for each byte written, and bytes.
_WRITES = np.dtype([("page", "<u4"), ("mask", "u1", _PAGE // 8), ("data", "u1", _PAGE)])


class Changes:
    """Watches DRAM from above the stacks up to the highest end that it has been told of."""

    def __init__(self, dram: np.ndarray) -> None:
        self._pages = dram[STACK_ROOM:].reshape(-1, _PAGE)
        self._known = np.zeros((0, _PAGE), np.uint8)

    def reach(self, end: int) -> None:
        """The GPU may use addresses up to ``end``."""
        pages = min(-(-(end - GLOBAL_BASE - STACK_ROOM) // _PAGE), len(self._pages))
        if (more := pages - len(self._known)) > 0:
            self._known = np.pad(self._known, ((0, more), (0, 0)))

    def take(self) -> bytes:
        """The changes, as a blob of writes; empty if there are none."""
        now = self._pages[: len(self._known)]
        changed = np.flatnonzero((now.view(np.uint64) != self._known.view(np.uint64)).any(axis=1))
        writes, mask = np.zeros(changed.size, _WRITES), now[changed] != self._known[changed]
        writes["page"], writes["mask"], writes["data"] = (
            changed,
            np.packbits(mask, axis=1),
            now[changed] * mask,
        )
        self._known[changed] = now[changed]
        return writes.tobytes()

    def take_digest(self) -> str:
        """The same, as a hash."""
        return bytes_hash(self.take())[:32]

    def will_write(self, address: int, data: np.ndarray) -> None:
        """Count these bytes as changed even where they are the same: another GPU's may differ."""
        self.reach(address + data.size)
        self._known.reshape(-1)[address - GLOBAL_BASE - STACK_ROOM :][: data.size] = ~data

    def apply(self, blob: bytes) -> None:
        """Make the writes of a blob."""
        if len(blob) % _WRITES.itemsize:
            raise InputError("the capture is damaged: an input has the wrong size")
        writes = np.frombuffer(blob, _WRITES)
        if (top := int(writes["page"].max(initial=0))) >= len(self._pages):
            raise InputError("the capture needs more dram_bytes than this config has")
        self.reach(GLOBAL_BASE + STACK_ROOM + (top + 1) * _PAGE)
        merged = np.where(
            np.unpackbits(writes["mask"], axis=1), writes["data"], self._pages[writes["page"]]
        )
        self._pages[writes["page"]] = self._known[writes["page"]] = merged
