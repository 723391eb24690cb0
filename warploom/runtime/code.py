"""Code in a device's memory, as launches and tools see it."""

from dataclasses import dataclass

from warploom.arch import isa
from warploom.compiler import Binary, KernelInfo


@dataclass(frozen=True)
class Origin:
    """Of a module that was made from a Triton kernel: texts, each with its file and line."""

    ir: list[tuple[str, tuple[str, int]]]
    buffers: list[tuple[str, tuple[str, int]]]  # The tensors that pass through memory.


class Code:
    """``binary``, placed at ``address``. ``text`` is its source, if that came from no file."""

    def __init__(self, binary: Binary, text: str | None, origin: Origin | None) -> None:
        self.binary, self.text, self.origin = binary, text, origin
        self.address, self._image = 0, bytearray()

    def _relocate(self, address: int) -> bytearray:
        self.address, self._image = address, self.binary.image(address)
        return self._image

    def source_line(self, pc: int) -> tuple[str, int] | None:
        """The file and line of the instruction at address ``pc``."""
        return self.binary.source_line(pc - self.address)

    def describe(self, pc: int) -> str:
        """Where ``pc`` is, for a message."""
        if place := self.source_line(pc):
            return f"{place[0]}:{place[1]}"
        function = self.binary.function_at(pc - self.address)
        return f"pc {pc:#010x}" + (f" in {function}" if function else "")

    def before(self, pc: int) -> int:
        """The address of the instruction before ``pc``. One always starts at a multiple of 8."""
        offset = pc - self.address - 8
        return pc - 8 if offset >= 0 and isa.is_long(isa.word_at(self._image, offset)) else pc - 4

    def mnemonic(self, pc: int) -> str | None:
        """The name of the instruction at ``pc``, if this module has one there."""
        offset = pc - self.address
        instruction = isa.decode(isa.word_at(self._image, offset)) if offset >= 0 else None
        return instruction.name if instruction else None


class Entry:
    """A kernel in such code."""

    def __init__(self, module: Code, info: KernelInfo) -> None:
        self._code, self.info, self.name = module, info, info.name

    @property
    def module(self) -> Code:
        """The code that holds it."""
        return self._code
