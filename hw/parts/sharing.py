# amaranth: UnusedElaboratable=no
"""One module for many copies of a block.

A GPU is mostly repetition: the same lane 32 times, the same core twice. Amaranth would elaborate
and emit every copy, and a simulator would compile each of them. ``shared(Lane, ...)`` stands for
``Lane(...)``, but all its copies are instances of one Verilog module.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from amaranth.hdl import ClockSignal, Const, DomainRenamer, Instance, Module, ResetSignal, Value
from amaranth.lib import wiring

Parameters = ParamSpec("Parameters")
Block = TypeVar("Block", bound=wiring.Component)
Replacements = Mapping[type, Callable[[Any], wiring.Component]]


@dataclass(frozen=True)
class Target:
    """The ``platform`` argument of ``elaborate`` when Verilog is being written.

    With any other platform, ``shared`` makes plain copies and ``gated`` a plain enable.
    """

    define: Callable[[wiring.Component], tuple[str, list[str]]]
    """Emit the module of a block, once; gives its name and the names of its ports."""
    gate_clocks: bool
    """Whether ``gated`` stops the clock, or only holds the registers."""
    enable: Value | None = None
    """What the enclosing ``gated`` blocks enable registers with, where clocks keep running."""
    depth: int = 0
    """How many ``gated`` blocks enclose this point."""
    files: dict[str, str] = field(default_factory=dict)
    """The Verilog that blocks have added, by file name."""
    renamer: type[DomainRenamer] = DomainRenamer
    """What moves a block to another clock domain."""
    replacements: Replacements = field(default_factory=dict)
    """For a kind of block, what makes a stand-in for one; see ``replacing.py``."""

    def add_file(self, filename: str, content: str) -> None:
        """Add the Verilog of a module that an ``Instance`` names, as on Amaranth's platforms."""
        if self.files.setdefault(filename, content) != content:
            raise ValueError(f"two different files are both called {filename}")


def ports_of(block: wiring.Component) -> dict[str, tuple[Value, wiring.Flow]]:
    """The signals of a block's ports, by their Verilog names: ``req.valid`` is ``req__valid``."""
    members = block.signature.flatten(block)
    ports = {"__".join(map(str, path)): (Value.cast(v), m.flow) for path, m, v in members}
    return {name: (v, flow) for name, (v, flow) in ports.items() if len(v) and type(v) is not Const}


class _Copy(wiring.Component):
    def __init__(self, original: wiring.Component, make: Callable[[], wiring.Component]) -> None:
        self._original, self._make = original, make
        super().__init__(original.signature)

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or name in self._original.signature.members:
            raise AttributeError(name)
        return getattr(self._original, name)

    def elaborate(self, platform: object) -> Module | Instance:
        ports = ports_of(self)
        if not isinstance(platform, Target):
            m = Module()
            copy: Any = self._make()
            m.submodules.copy = copy
            for name, (inner, flow) in ports_of(copy).items():
                outer, _ = ports[name]
                m.d.comb += inner.eq(outer) if flow == wiring.In else outer.eq(inner)
            return m

        module, names = platform.define(self._original)
        enable = Const(1) if platform.enable is None else platform.enable
        timing = {"clk": ClockSignal(), "rst": ResetSignal(), "clk_en": enable}
        ports |= {name: (value, wiring.In) for name, value in timing.items()}
        pins: list[Any] = [
            ("i" if ports[n][1] == wiring.In else "o", n, ports[n][0]) for n in names
        ]
        return Instance(module, *pins)


@cache
def _original(kind: Callable[..., Block], *args: Hashable, **kwargs: Hashable) -> Block:
    """With plain copies it is never elaborated, which the first line of this file allows."""
    return kind(*args, **kwargs)


def shared(
    kind: Callable[Parameters, Block], *args: Parameters.args, **kwargs: Parameters.kwargs
) -> Block:
    """Like ``kind(*args, **kwargs)``, with one module for all calls with equal arguments.

    The arguments must be hashable. A copy runs on its parent's ``sync`` clock and reset, so
    ``DomainRenamer`` and ``gated`` reach it, while ``ResetInserter`` and ``EnableInserter`` do not.
    """
    return cast(Block, _Copy(_original(kind, *args, **kwargs), lambda: kind(*args, **kwargs)))
