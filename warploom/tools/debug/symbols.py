"""A module's functions, variables and lines. Addresses here are absolute."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from warploom.arch.address_map import SHARED_BASE, STACK_BASE, STACK_TOP
from warploom.compiler.backend.calling import STACK_POINTER
from warploom.compiler.dialect import SCAFFOLD_NAME
from warploom.runtime.code import Code
from warploom.tools.debug.types import Type, attribute, from_dwarf

_PLACES = (["DW_OP_addr"], ["DW_OP_addr", "DW_OP_plus_uconst"])
_SCOPES = ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine")
Place = tuple[str, int]


@dataclass(frozen=True)
class Variable:
    """It lies at ``offset`` from a ``register``, or from 0. One that has no place has no offset."""

    name: str
    type: Type
    is_argument: bool
    register: int = 0
    offset: int | None = None


@dataclass(frozen=True)
class Function:
    """``body`` is its first instruction after the prologue."""

    name: str
    code: list[int]  # The address of each instruction.
    body: int
    die: DIE


class Symbols:
    """Of a module that was compiled with ``debug``."""

    def __init__(self, module: Code) -> None:
        self.module, self._types = module, {}
        self._dwarf = ELFFile(io.BytesIO(module.binary.elf)).get_dwarf_info(
            relocate_dwarf_sections=False
        )
        units = list(self._dwarf.iter_CUs())[1:]  # The first has only the lines.
        dies = [die for unit in units for die in unit.iter_DIEs()]
        self._main_file = PurePath(attribute(dies[0], "name", "") if dies else "").name
        self._globals = [d for d in dies if d.tag == "DW_TAG_variable" and self._is_global(d)]
        described = [
            d for d in dies if d.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in d.attributes
        ]
        self.places: dict[int, Place] = {}
        """The line of each instruction of the user's own functions."""
        self.functions: list[Function] = []
        for die in described:
            if code := self._ranges(die)[0]:  # A function that no kernel calls has none.
                self._add_function(die, code)

    def _add_function(self, die: DIE, code: range) -> None:
        base, binary = self.module.address, self.module.binary
        # The labels of debug information leave out the instruction that makes the frame.
        offsets = binary.function_offsets(binary.function_at(code.start - base) or "")
        pcs = [base + offset for offset in offsets]
        places = {
            pc: place
            for pc in pcs
            if (place := self.module.source_line(pc)) and place[1] and place[0] != SCAFFOLD_NAME
        }
        opening = next(iter(places.values()), None)
        body = next((pc for pc, place in places.items() if place != opening), code.start)
        self.places |= {pc: place for pc, place in places.items() if pc >= body}
        self.functions.append(Function(attribute(die, "name", "?"), pcs, body, die))

    @staticmethod
    def _is_global(die: DIE) -> bool:
        parent = die.get_parent()
        return parent is not None and parent.tag in ("DW_TAG_compile_unit", "DW_TAG_namespace")

    def _ranges(self, die: DIE) -> list[range]:
        base = self.module.address
        if "DW_AT_low_pc" in die.attributes:
            low = base + attribute(die, "low_pc")
            is_address = die.attributes["DW_AT_high_pc"].form == "DW_FORM_addr"
            return [range(low, (base if is_address else low) + attribute(die, "high_pc"))]
        lists = self._dwarf.range_lists()
        if lists is None or "DW_AT_ranges" not in die.attributes:
            return []
        base, spans = base + attribute(die.cu.get_top_DIE(), "low_pc", 0), []
        for entry in lists.get_range_list_at_offset(attribute(die, "ranges")):
            if isinstance(entry, BaseAddressEntry):
                base = self.module.address + entry.base_address
            else:
                spans.append(range(base + entry.begin_offset, base + entry.end_offset))
        return spans

    def function_at(self, pc: int) -> Function | None:
        """None in a support routine."""
        return next((f for f in self.functions if f.code[0] <= pc <= f.code[-1]), None)

    def breakpoint_pcs(self, where: str) -> set[int]:
        """Of ``LINE``, ``FILE:LINE`` or a function. A line without code means the next."""
        file, _, line = where.rpartition(":")
        if not line.isdecimal():
            return {f.body for f in self.functions if line in (f.name, f.name.partition("<")[0])}
        files = {at[0] for at in self.places.values()}
        wanted = PurePath(file or self._main_file).parts
        named = {name for name in files if PurePath(name).parts[-len(wanted) :] == wanted}
        searched = named if named or file else files
        later = {
            pc: at[1] for pc, at in self.places.items() if at[0] in searched and at[1] >= int(line)
        }
        first = min(later.values(), default=0)
        nearest = [pc for pc, number in later.items() if number == first]
        return {min(pcs) for f in self.functions if (pcs := [pc for pc in nearest if pc in f.code])}

    def variables(self, pc: int) -> list[Variable]:
        """Those of the function at ``pc`` that are in scope, the innermost last."""
        function = self.function_at(pc)
        return list(self._in_scope(function.die, pc)) if function else []

    def find(self, name: str, pc: int) -> Variable | None:
        """A local variable, or else one of the module."""
        found = [self._variable(die) for die in self._globals if attribute(die, "name") == name]
        return next((v for v in [*self.variables(pc)[::-1], *found] if v.name == name), None)

    def _in_scope(self, scope: DIE, pc: int) -> Iterator[Variable]:
        children = list(scope.iter_children())
        named = [d for d in children if d.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter")]
        yield from (self._variable(die) for die in named if attribute(die, "name"))
        for die in children:
            if die.tag in _SCOPES and any(pc in span for span in self._ranges(die)):
                yield from self._in_scope(die, pc)

    def _variable(self, die: DIE) -> Variable:
        name, location = attribute(die, "name"), attribute(die, "location")
        known = name, from_dwarf(attribute(die, "type"), self._types), die.tag != "DW_TAG_variable"
        steps = (
            DWARFExprParser(die.cu.structs).parse_expr(location)
            if isinstance(location, list)
            else []
        )
        if [step.op_name for step in steps] not in _PLACES:
            return Variable(*known)
        address = sum(step.args[0] for step in steps)
        if STACK_BASE <= address < STACK_TOP:  # That is how the compiler gives a place in a frame.
            return Variable(*known, STACK_POINTER, address - STACK_BASE)
        return Variable(*known, 0, address + self.module.address * (address < SHARED_BASE))
