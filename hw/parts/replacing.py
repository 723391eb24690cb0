"""Another design in the place of a block, which is how a lab's block gets into the GPU.

Amaranth hands a ``platform`` to every ``elaborate``. Ours, a `Target`, may name ``replacements``:
for a kind of block, a function that makes a stand-in with the same ports.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import TypeVar

from amaranth.hdl import Fragment, Module
from amaranth.lib import wiring

from warploom.arch.errors import InputError
from warploom.hw.parts.sharing import Target, ports_of

Block = TypeVar("Block", bound=wiring.Component)


def replaceable(elaborate: Callable[[Block, object], Module]) -> Callable[..., Module]:
    """Marks an ``elaborate`` that gives way to the platform's stand-in, if there is one."""

    @wraps(elaborate)
    def choose(block: Block, platform: object) -> Module:
        if not isinstance(platform, Target) or type(block) not in platform.replacements:
            return elaborate(block, platform)
        stand_in = platform.replacements[type(block)](block)
        m = _connected(block, stand_in)
        m.submodules.stand_in = Fragment.get(stand_in, replace(platform, replacements={}))
        return m

    return choose


def _connected(block: wiring.Component, stand_in: wiring.Component) -> Module:
    """Joins the ports of the two. A stand-in without ``active`` always gets its clock."""
    m, outer, inner = Module(), ports_of(block), ports_of(stand_in)
    if "active" in outer and "active" not in inner:
        m.d.comb += outer.pop("active")[0].eq(1)
    for name in sorted(outer.keys() | inner.keys()):
        found = [(len(side[name][0]), side[name][1]) for side in (outer, inner) if name in side]
        if len(found) < 2 or found[0] != found[1]:
            port, kind = name.replace("__", "."), type(block).__name__
            raise InputError(f"the port {port} is not as the GPU's own {kind} has it")
        (ours, flow), (theirs, _) = outer[name], inner[name]
        m.d.comb += theirs.eq(ours) if flow == wiring.In else ours.eq(theirs)
    return m
