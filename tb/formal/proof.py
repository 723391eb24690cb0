"""What a proof is made of: a monitor around a real block, and bugs that it must notice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Module, ShapeLike, Signal, Value, ValueLike
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from warploom.hw.parts.sharing import ports_of
from warploom.tb.formal.bugs import Bug


class Monitor(wiring.Component):
    """A design whose inputs the solver chooses, and whose outputs are statements about it.

    It goes through the same Verilog writer as the chip, so the proof is of what is exported.
    """

    def __init__(self, describe: Callable[["Monitor"], None]) -> None:
        self.m = Module()
        self._ports: dict[str, tuple[wiring.Member, Signal]] = {}
        describe(self)
        super().__init__({name: member for name, (member, _) in self._ports.items()})
        for name, (member, inner) in self._ports.items():
            outer = getattr(self, name)
            self.m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

    def elaborate(self, platform: object) -> Module:
        """All was put together by ``describe``."""
        return self.m

    def free(self, shape: ShapeLike) -> Any:  # noqa: ANN401
        """Any value, another in each cycle."""
        signal = Signal(shape, name=f"free{len(self._ports)}")
        bits = Value.cast(signal)
        self._ports[f"any{len(self._ports)}"] = In(len(bits)), bits  # pyright: ignore[reportArgumentType]
        return signal

    def fixed(self, count: int) -> Value:
        """Any number below ``count``, the same for ever: what holds for it holds for each."""
        first, chosen, held = Signal(init=1), self.free(range(count)), Signal(range(count))
        value = Signal.like(held, name="watched")
        self.m.d.comb += value.eq(held)
        with self.m.If(first):
            self.m.d.comb += value.eq(chosen)
        self.m.d.sync += [first.eq(0), held.eq(value)]
        self.assume(f"watched{len(self._ports)}_exists", value < count)
        return value

    def examine(self, block: Any) -> Any:  # noqa: ANN401
        """Add a block, with all its inputs free."""
        self.m.submodules.block = block
        self.leave_open(block)
        return block

    def leave_open(self, block: wiring.Component) -> None:
        """Let the solver drive every input of a block."""
        inputs = [signal for signal, flow in ports_of(block).values() if flow == In]
        self.m.d.comb += [signal.eq(self.free(len(signal))) for signal in inputs]

    def past(self, value: ValueLike, name: str = "past") -> Signal:
        """The value of the cycle before; 0 in the first."""
        before = Signal(Value.cast(value).shape(), name=name)
        self.m.d.sync += before.eq(value)
        return before

    def assume(self, name: str, holds: ValueLike) -> None:
        """What the block's neighbours promise."""
        self._state("assume", name, holds)

    def claim(self, name: str, holds: ValueLike, when: ValueLike = 1) -> None:
        """What is to be proved of every cycle in which ``when`` holds."""
        self._state("claim", name, Value.cast(holds).bool() | ~Value.cast(when).bool())

    def cover(self, name: str, happens: ValueLike) -> None:
        """What must be able to happen, or else the claims might hold for want of any work."""
        self._state("cover", name, happens)

    def _state(self, kind: str, name: str, value: ValueLike) -> None:
        signal = Signal(name=name)
        self.m.d.comb += signal.eq(Value.cast(value).bool())
        self._ports[f"{kind}_{name}"] = Out(1), signal

    def statements(self, kind: str) -> list[str]:
        """The ports of one kind: ``any``, ``assume``, ``claim`` or ``cover``."""
        return [name for name in self._ports if name.startswith(kind)]


@dataclass(frozen=True)
class Proof:
    """``subject`` names the block and its size. Only the ``quick`` ones run in the quick slice."""

    name: str
    subject: str
    describe: Callable[[Monitor], None]
    bugs: tuple[Bug, ...] = ()
    quick: bool = False
    depth: int = 0
    """Within how many cycles covers and bugs are sought; 0 is any number."""
    apart: tuple[str, ...] = ()
    """Claims that begin so are proved by themselves, which is quicker than with the others."""

    thorough: tuple[str, ...] = ()
    """Claims that ABC proves only in its thorough mode. On some others, that mode crashes."""

    bounded: tuple[tuple[str, int], ...] = ()
    """Claims that are only checked for so many cycles from reset."""

    def groups(self, claims: list[str]) -> list[list[str]]:
        """The claims that need no special care, as they go to the solver."""
        special = [*self.thorough, *dict(self.bounded)]
        claims = [c for c in claims if c.removeprefix("claim_") not in special]
        own = [[c for c in claims if c.startswith(f"claim_{start}")] for start in self.apart]
        return [[c for c in claims if not any(c in group for group in own)], *own]
