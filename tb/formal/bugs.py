"""Bugs that a proof must notice, or else its claims might be too weak to mean anything.

A bug is planted around the real block, at its ports or in its parameters. So it holds for as long
as the block's interface does, however the logic inside is written.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any
from unittest import mock

from amaranth.hdl import Module
from amaranth.lib import wiring

from warploom.hw.parts.sharing import ports_of

Fault = Callable[[Any, Any], Any]
"""Takes a block as its neighbours see it, ``outside``, and as its own logic does, ``inside``.

Each port of one is wired to that of the other. A fault returns assignments that override some of
those wires, or it changes a parameter of ``inside`` and returns None.
"""


@dataclass(frozen=True)
class Bug:
    """A ``block`` that ``does`` something wrong, through ``fault``. It must refute ``claim``."""

    block: type[Any]
    does: str
    claim: str
    fault: Fault

    def __str__(self) -> str:
        return f"the bug that {self.block.__name__} {self.does}"

    @contextmanager
    def planted(self) -> Iterator[None]:
        """Every block of this kind that is elaborated meanwhile has the bug."""
        real_logic = self.block.elaborate

        def elaborate(outside: wiring.Component, platform: object) -> Module:
            m, inside = Module(), copy(outside)
            vars(inside).update(outside.signature.members.create(path=("inside",)))
            inner_ports = ports_of(inside)
            for name, (outer, flow) in ports_of(outside).items():
                inner, _ = inner_ports[name]
                m.d.comb += inner.eq(outer) if flow == wiring.In else outer.eq(inner)
            if (overrides := self.fault(outside, inside)) is not None:
                m.d.comb += overrides  # The last assignment wins.
            m.submodules.real = real_logic(inside, platform)
            return m

        with mock.patch.object(self.block, "elaborate", elaborate):
            yield
