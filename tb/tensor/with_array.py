"""An engine together with the array that it feeds, so that a testbench can drive the two as one."""

from amaranth.hdl import Const, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out, connect

from warploom.hw.tensor.matrix_engine import MatrixEngine
from warploom.hw.tensor.sequencer import Sequencer
from warploom.hw.tensor.shared_array import SharedArray
from warploom.hw.tensor.warp_engine import WarpEngine


class WithArray(wiring.Component):
    """Has the ports of ``engine``, but of ``array`` only ``advance``."""

    def __init__(self, engine: Sequencer | MatrixEngine | WarpEngine, numerics: str) -> None:
        self.engine, self.numerics = engine, numerics
        members = engine.signature.members
        super().__init__(
            {name: members[name] for name in members if name != "array"} | {"advance": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        """Passes every port through."""
        m, engine = Module(), self.engine
        m.submodules.engine = engine
        m.submodules.array = array = SharedArray(engine.depth, engine.columns, self.numerics, True)
        connect(m, engine.array, array.commands)
        m.d.comb += array.commands_busy.eq(1)
        inner = {path: value for path, _, value in engine.signature.flatten(engine)}
        inner["advance",] = engine.array.advance
        for path, member, outer in self.signature.flatten(self):
            is_input = member.flow is wiring.In
            target, source = (inner[path], outer) if is_input else (outer, inner[path])
            if not isinstance(target, Const):  # As the `ready` of a flow is.
                m.d.comb += Value.cast(target).eq(source)
        return m
