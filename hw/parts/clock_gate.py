"""Stopping a block's clock, for one of two reasons.

``sleeps_when_idle`` is clock gating. Most of a GPU is idle at any moment: the tensor core during a
copy, the divider during a GEMM. A chip saves power by not clocking those parts, and a simulator
saves time in the same way, since it only recomputes logic whose registers were clocked.

``stalls_unless`` is flow control. It freezes a pipeline that has work, but nowhere to put it.
"""

from dataclasses import replace
from typing import Any, Protocol, TypeVar, cast

from amaranth.hdl import (
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Elaboratable,
    EnableInserter,
    Fragment,
    Instance,
    ResetSignal,
    Signal,
    Value,
    ValueLike,
)

from warploom.hw.parts.sharing import Target

Block = TypeVar("Block", bound=Elaboratable)

WRAPPED = "wrapped"
"""The name of a block whose parent is there only to give it a clock, a reset or an enable."""
GATE_MODULE = "clock_gate"
GATE_VERILOG = f"""\
// The latch holds the enable while the clock is high, so that no pulse is cut short.
module {GATE_MODULE} (input wire clk, input wire enable, output wire gated);
  reg held;
  always @* if (!clk) held = enable;
  assign gated = clk & held;
endmodule
"""


class _Sleeper(Protocol):
    active: Signal


def _depth(platform: object) -> int:
    return platform.depth if isinstance(platform, Target) else 0


def _wrap(block: Fragment) -> Any:  # noqa: ANN401
    wrapper: Any = Fragment()
    wrapper.add_subfragment(block, WRAPPED)
    return wrapper


def _move_to(name: str, block: Elaboratable, platform: object) -> Any:  # noqa: ANN401
    """The fragment of ``block``, with a new clock domain in place of ``sync``."""
    renamer, exported = DomainRenamer, False
    if isinstance(platform, Target):
        renamer, exported = platform.renamer, not platform.gate_clocks
        platform = replace(platform, depth=platform.depth + 1)
    fragment: Any = Fragment.get(block, platform)
    fragment = renamer(name)(fragment)
    # An instance or a memory has no room for a domain, and an exported block is to stay as it is.
    if exported or type(fragment) is not Fragment:
        fragment = _wrap(fragment)
    fragment.add_domains(ClockDomain(name, local=True))
    return fragment


class _Gated(Elaboratable):
    def __init__(self, block: Elaboratable, enable: ValueLike) -> None:
        self._block, self._control = block, Value.cast(enable).bool()

    def __getattr__(self, name: str) -> object:
        return getattr(self._block, name)

    def elaborate(self, platform: object) -> Fragment:
        enable = self._control | ResetSignal()
        if not isinstance(platform, Target):
            block: Any = Fragment.get(self._block, platform)
            return cast(Fragment, EnableInserter(enable)(block))
        return (self._stop_clock if platform.gate_clocks else self._hold)(platform, enable)

    def _hold(self, target: Target, enable: Value) -> Fragment:
        """The enable is computed outside the block, which gets it as one more port."""
        clk_en = Signal(name="clk_en")
        inner = replace(target, enable=clk_en if target.enable is None else clk_en & target.enable)
        block: Any = Fragment.get(self._block, inner)
        wrapper = _wrap(cast(Fragment, EnableInserter(clk_en)(block)))
        wrapper.add_statements("comb", clk_en.eq(enable))
        return wrapper

    def _stop_clock(self, target: Target, enable: Value) -> Fragment:
        domain = f"gated{target.depth}"
        fragment = _move_to(domain, self._block, target)
        gate = Instance(
            GATE_MODULE, i_clk=ClockSignal(), i_enable=enable, o_gated=ClockSignal(domain)
        )
        fragment.add_subfragment(gate, GATE_MODULE)
        fragment.add_statements("comb", ResetSignal(domain).eq(ResetSignal()))
        return fragment


def gated(block: Block, enable: ValueLike) -> Block:
    """``block``, with its ``sync`` domain ticking only in cycles with ``enable`` or reset high.

    Blocks use it as `sleeps_when_idle` or `stalls_unless`, which say why the clock stops.
    It covers its memories and all its children. In simulation the clock really stops; in
    exported Verilog ``enable`` becomes the enable of every register.
    """
    return cast(Block, _Gated(block, enable))


def sleeps_when_idle(block: Block, active: ValueLike | None = None) -> Block:
    """``block``, clocked only while it has work: while ``active``, by default its own, is high.

    With its clock left running, the block would compute the same results in the same cycles.
    """
    return gated(block, cast(_Sleeper, block).active if active is None else active)


def stalls_unless(block: Block, advance: ValueLike) -> Block:
    """``block``, holding all of its state in each cycle in which ``advance`` is low."""
    return gated(block, advance)


class _Resettable(_Gated):
    def elaborate(self, platform: object) -> Fragment:
        domain = f"resettable{_depth(platform)}"
        fragment = _move_to(domain, self._block, platform)
        fragment.add_statements("comb", ClockSignal(domain).eq(ClockSignal()))
        fragment.add_statements("comb", ResetSignal(domain).eq(ResetSignal() | self._control))
        return fragment


def resettable(block: Block, reset: ValueLike) -> Block:
    """``block``, also reset by ``reset``. Unlike ``ResetInserter``, this reaches all children.

    It may enclose ``gated`` blocks, but not lie inside one.
    """
    return cast(Block, _Resettable(block, reset))
