"""The blocks of a design in ``Style.TRACED``, found by the names that they have in ``hw/``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from warploom.arch.errors import InputError
from warploom.verilog import TOP

#: Blocks also answer to the names that they had in version 0.1: a part of a path, and what it was.
_FORMERLY = {".simt.warp_slots": ".residents", ".simt.": ".", ".address_decoder": ".windows"}


@dataclass
class Block:
    """An instance, with the width of each of its wires and the names of that wire's values."""

    name: str
    """Its path below the top: ``core0.issue``."""
    module: str
    wires: dict[str, tuple[int, dict[Any, str]]]

    @property
    def scope(self) -> str:
        """Its path in the simulator."""
        return f"{TOP}.{self.name}"

    def answers_to(self, name: str) -> bool:
        """Whether ``name`` is the end of its path."""
        path = former = f".{self.name}"
        for part, was in _FORMERLY.items():
            former = former.replace(part, was)
        return path.endswith(f".{name}") or former.endswith(f".{name}")


class Hierarchy:
    """All blocks, parents first. ``modules`` is what ``Design.signals`` gives."""

    def __init__(self, modules: dict[str, Any]) -> None:
        self._modules = modules
        self.blocks = list(self._below(TOP, ""))

    def _below(self, module: str, path: str) -> Iterator[Block]:
        for instance, inner in sorted(self._modules[module]["instances"].items()):
            if inner in self._modules:
                yield Block(path + instance, inner, self._modules[inner]["wires"])
                yield from self._below(inner, f"{path}{instance}.")

    def find(self, name: str) -> list[Block]:
        """The blocks whose path ends in ``name``. There must be one."""
        if name in ("chip", "gpu", "chip.gpu"):  # They are dissolved into the top.
            outside = ("views", *["dram_controller"] * (name != "chip"))
            return [b for b in self.blocks if "." not in b.name and not b.name.startswith(outside)]
        found = [block for block in self.blocks if block.answers_to(name)]
        if not found:
            known = {block.name.rpartition(".")[2] for block in self.blocks}
            main = {b.name.rpartition(".")[2] for b in self.blocks if b.name.count(".") < 2}
            hints = get_close_matches(name.rpartition(".")[2], known) or sorted(main)
            raise InputError(f"the design has no block '{name}' (try {', '.join(hints)})")
        return found

    def visible(self, wanted: bool | Sequence[str]) -> dict[str, str]:
        """Verilator's control file that lets cocotb read some blocks and all that is in them."""
        if isinstance(wanted, bool):
            modules = set(self._modules)
        else:
            names = [wanted] if isinstance(wanted, str) else wanted
            paths = tuple(f"{block.name}." for name in names for block in self.find(name))
            modules = {block.module for block in self.blocks if f"{block.name}.".startswith(paths)}
        lines = [
            f'public_flat_rd -module "{module}" -var "{wire}"'
            for module in sorted(modules)
            for wire in self._modules[module]["wires"]
        ]
        return {"visible.vlt": "\n".join(["`verilator_config", *lines, ""])}
