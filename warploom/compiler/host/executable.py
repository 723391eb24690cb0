"""A linked host program, and the way from an address in it back to the source."""

import bisect
import io
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from warploom.compiler import toolchain
from warploom.compiler.host.functions import HostFunction


class Executable:
    """The program at ``path``. Offsets count from where it is loaded."""

    def __init__(self, path: Path, functions: Sequence[HostFunction]) -> None:
        self.path, self.functions = path, tuple(functions)

    def offset_of(self, symbol: str) -> int | None:
        """Where the program defines a function, if it does."""
        table = self._file.get_section_by_name(".dynsym")
        assert isinstance(table, SymbolTableSection)
        found = table.get_symbol_by_name(symbol)
        return (found[0]["st_value"] or None) if found else None

    def source_line(self, frames: Iterable[int]) -> str | None:
        """``file:line`` of the innermost of ``frames`` that is in the user's own code."""
        for offset in frames:
            row = bisect.bisect_right(self._lines, offset, key=lambda entry: entry[0]) - 1
            if row >= 0 and (place := self._lines[row][1]):
                return place
        return None

    @cached_property
    def _file(self) -> ELFFile:
        return ELFFile(io.BytesIO(self.path.read_bytes()))

    @cached_property
    def _lines(self) -> list[tuple[int, str | None]]:
        """Code that is inlined from a system header counts as the user's line before it."""
        rows: list[tuple[int, str | None]] = []
        system = toolchain.system_folders()
        dwarf = self._file.get_dwarf_info(relocate_dwarf_sections=False)
        for unit in dwarf.iter_CUs():
            if (program := dwarf.line_program_for_CU(unit)) is None or program["version"] > 4:
                continue  # Version 5 comes from another compiler.
            folders = [b"", *program["include_directory"]]
            files = [
                os.fsdecode(os.path.join(folders[file.dir_index], file.name)).removeprefix("./")
                for file in program["file_entry"]
            ]
            dropped = None  # The linker leaves the lines of unused functions at address 0.
            for state in (entry.state for entry in program.get_entries() if entry.state):
                dropped = state.address == 0 if dropped is None else dropped
                file = files[state.file - 1]
                if state.end_sequence:
                    rows += [] if dropped else [(state.address, None)]
                    dropped = None
                elif state.line and not dropped and not file.startswith(system):
                    rows.append((state.address, f"{file}:{state.line}"))
        return sorted(rows, key=lambda row: (row[0], row[1] is not None))
