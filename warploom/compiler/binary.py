"""A compiled module: a RISC-V ELF file, linked at address 0, that keeps its relocations.

It is a 32-bit file with a DWARF table of lines. Its section ``.warploom`` is JSON, with ``version``
(2), the listings ``ir`` and ``ptx``, and for each of ``kernels`` the fields of `KernelInfo`:

- ``name`` is the name in the source, and ``symbol`` the mangled one.
- ``entry`` is the symbol at which threads start. They read the arguments' address from a CSR.
- ``arguments`` has the fields of `Argument` for each. They are laid out like a struct.
- ``shared_bytes`` is where ``extern __shared__`` memory starts. Kernels that share such an array
  share that offset.
- ``leaner`` has ``entry``, ``registers``, ``stack_bytes`` and ``spills`` of the kernel's versions
  with fewer registers.
- ``uses_wmma`` says that a launch must add WMMA's scratch space, as in version 1 and on a folded
  GPU.

A binary of version 1 has only short instructions, and runs with 64 registers.
"""

import bisect
import io
import json
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from warploom.arch import isa
from warploom.arch.config import Config
from warploom.arch.errors import InputError
from warploom.arch.occupancy import occupancy
from warploom.files.documents import check_version

FORMAT_VERSION = 2
METADATA_SECTION = ".warploom"

_ALLOCATED = 2
_WORD, _HIGH_20, _LOW_12_I, _LOW_12_S = 1, 26, 27, 28  # The absolute relocations of RISC-V.


@dataclass(frozen=True)
class Argument:
    """A kernel's parameter. ``kind`` is ``pointer``, ``int``, ``float``, ``bool`` or ``struct``.

    In a PTX file it may be ``bits``, which stands for any number or pointer of its size.
    """

    name: str
    kind: str
    offset: int
    size: int
    alignment: int
    element: str | None = None  # The dtype that it points at, if that is a number.


@dataclass(frozen=True)
class KernelInfo:
    """What a kernel needs. ``stack_bytes`` is None if recursion or a pointer leaves it open."""

    name: str
    symbol: str
    entry: int
    arguments: tuple[Argument, ...]
    shared_bytes: int
    stack_bytes: int | None
    uses_wmma: bool = False
    spills: int = 0  # Instructions that put a register on the stack, here and in callees.
    max_threads: int | None = None  # In a block, by its ``__launch_bounds__``.
    required_block: tuple[int, ...] = ()  # Its only size of block, by PTX's ``.reqntid``.
    registers: int = isa.SHORT_REGISTERS  # That each thread is allotted.
    leaner: tuple["KernelInfo", ...] = ()  # The same kernel in fewer and fewer registers.
    shared_arrays: tuple[tuple[str, int, int], ...] = ()  # Name, offset and size; 0 if dynamic.
    shared_gap_bytes: int = 0  # Between them, for the sanitizer; ``shared_bytes`` leaves these out.

    def fitting(self, config: Config, threads: int) -> "KernelInfo":
        """The version with the most registers of which a core can hold a block of that size."""
        versions = self, *self.leaner
        fits = (v for v in versions if occupancy(config, threads, 0, 0, v.registers).blocks)
        return next(fits, versions[-1])


class Binary:
    """A module in its ELF form, ``elf``. Offsets count from the start of its image."""

    def __init__(self, elf: bytes, warnings: str = "") -> None:
        self.elf = elf
        self.warnings = warnings  # What the compiler said of the source. The file does not keep it.
        try:
            self._read()
        except InputError:
            raise
        except Exception as error:  # The ELF parser lets many kinds through.
            raise InputError(f"not a warploom binary, or a damaged one: {error!r}") from None

    def _read(self) -> None:
        self._file = ELFFile(io.BytesIO(self.elf))
        if (section := self._file.get_section_by_name(METADATA_SECTION)) is None:
            raise InputError(f"not a warploom binary: it has no section {METADATA_SECTION}")
        self._metadata: dict[str, Any] = json.loads(section.data())
        check_version(self._metadata.get("version"), FORMAT_VERSION, "the binary")
        self.kernels = tuple(map(self._kernel, self._metadata["kernels"]))
        sections = [s for s in self._file.iter_sections() if s["sh_flags"] & _ALLOCATED]
        self._sections = sections
        self.size = max((s["sh_addr"] + s["sh_size"] for s in sections), default=0)

    def _kernel(self, described: dict[str, Any]) -> KernelInfo:
        """Version 1 lacks the fields that have a default."""
        leaner = [described | {"leaner": []} | each for each in described.get("leaner", [])]
        linked = {
            "entry": self.symbols[described["entry"]],
            "arguments": tuple(Argument(**argument) for argument in described["arguments"]),
            "leaner": tuple(map(self._kernel, leaner)),
            "required_block": tuple(described.get("required_block", [])),
            "shared_arrays": tuple(map(tuple, described.get("shared_arrays", []))),
        }
        return KernelInfo(**described | linked)

    @cached_property
    def symbols(self) -> dict[str, int]:
        """The offset of each function and variable; for ``__shared__`` ones, the address."""
        return {s.name: s["st_value"] for s in self._symbol_table.iter_symbols() if s.name}

    @cached_property
    def ir(self) -> list[tuple[str, tuple[str, int] | None]]:
        """The optimised IR of the functions: each line, with the file and line it came from."""
        return _rows(self._metadata["ir"])

    @cached_property
    def ptx(self) -> dict[str, list[tuple[str, tuple[str, int] | None]]]:
        """Likewise the PTX, by the linker's name of each function. Version 1 has none."""
        listing = self._metadata.get("ptx", {"lines": [], "functions": {}})
        rows = _rows(listing)
        return {name: rows[first:stop] for name, (first, stop) in listing["functions"].items()}

    def image(self, base: int) -> bytearray:
        """The ``size`` bytes of code and data as they must be at address ``base``."""
        image = bytearray(self.size)
        for section in self._sections:
            image[section["sh_addr"] : section["sh_addr"] + section["sh_size"]] = section.data()
        for offset, kind, target in self._relocations:
            word = int.from_bytes(image[offset : offset + 4], "little")
            word = _patch(word, kind, (base + target) % 2**32)
            image[offset : offset + 4] = word.to_bytes(4, "little")
        return image

    def source_line(self, offset: int) -> tuple[str, int] | None:
        """The file and line that the instruction at ``offset`` came from."""
        row = bisect.bisect_right(self._lines, offset, key=lambda entry: entry[0]) - 1
        return self._lines[row][1] if row >= 0 else None

    def function_at(self, offset: int) -> str | None:
        """The linker's name of the function that holds ``offset``."""
        for symbol in self._symbol_table.iter_symbols():
            inside = 0 <= offset - symbol["st_value"] < symbol["st_size"]
            if inside and symbol["st_info"]["type"] == "STT_FUNC":
                return symbol.name
        return None

    def function_offsets(self, name: str) -> list[int]:
        """The offset of each instruction of the function with that linker's name."""
        symbol = (self._symbol_table.get_symbol_by_name(name) or [])[0]
        offsets, offset = [], symbol["st_value"]
        while offset < symbol["st_value"] + symbol["st_size"]:
            offsets.append(offset)
            offset += isa.length(self.word_at(offset))
        return offsets

    def word_at(self, offset: int) -> int:
        """The instruction at ``offset``, as it would be at address 0."""
        return isa.word_at(self._code, offset)

    @cached_property
    def _code(self) -> bytes:
        section = self._file.get_section_by_name(".text")
        return section.data() if section else b""

    @cached_property
    def _symbol_table(self) -> SymbolTableSection:
        table = self._file.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return table

    @cached_property
    def _relocations(self) -> list[tuple[int, int, int]]:
        found = []
        for section in self._file.iter_sections():
            if isinstance(section, RelocationSection) and ".debug" not in section.name:
                for entry in section.iter_relocations():
                    if entry["r_info_type"] in (_WORD, _HIGH_20, _LOW_12_I, _LOW_12_S):
                        symbol = self._symbol_table.get_symbol(entry["r_info_sym"])
                        if symbol["st_shndx"] not in ("SHN_ABS", "SHN_UNDEF"):
                            target = symbol["st_value"] + entry["r_addend"]
                            found.append((entry["r_offset"], entry["r_info_type"], target))
        return found

    @cached_property
    def _lines(self) -> list[tuple[int, tuple[str, int] | None]]:
        rows: list[tuple[int, tuple[str, int] | None]] = []
        dwarf = self._file.get_dwarf_info(relocate_dwarf_sections=False)
        # Version 2 lists its lines in the first unit. A later one has variables, for the debugger.
        for unit in islice(dwarf.iter_CUs(), None if self._metadata["version"] == 1 else 1):
            program = dwarf.line_program_for_CU(unit)
            if program is None:
                continue
            folders = [b"", *program["include_directory"]]
            files = [
                os.fsdecode(os.path.join(folders[file.dir_index], file.name)).removeprefix("./")
                for file in program["file_entry"]
            ]
            for state in (entry.state for entry in program.get_entries() if entry.state):
                place = None if state.end_sequence else (files[state.file - 1], state.line)
                rows.append((state.address, place))
        return sorted(rows, key=lambda row: (row[0], row[1] is not None))


def _rows(listing: dict[str, Any]) -> list[tuple[str, tuple[str, int] | None]]:
    return [
        (text, (listing["files"][file], line) if line else None)
        for text, file, line in listing["lines"]
    ]


def _patch(word: int, kind: int, address: int) -> int:
    if kind == _HIGH_20:  # The low part is signed, and may borrow from this one.
        return word & 0xFFF | (address + 0x800) & 0xFFFF_F000
    if kind == _LOW_12_I:
        return word & 0xF_FFFF | (address & 0xFFF) << 20
    if kind == _LOW_12_S:
        return word & 0x1FF_F07F | (address & 0x1F) << 7 | (address & 0xFE0) << 20
    return address
