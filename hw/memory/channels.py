"""Global memory as several channels, each with its own slice of the L2, arbiter and DRAM.

Neighbouring lines go to different channels, so one stream keeps them all busy. The channel is a
hash of the address, so that a stride of a power of two does as well.
"""

from collections.abc import Sequence
from typing import TypeVar

from amaranth.hdl import Module, Value
from amaranth.lib import data, wiring
from amaranth.utils import exact_log2

from warploom.hw.memory.tag_array import HASHED_BITS, xor_hash

T = TypeVar("T")


def channel_of(line: Value, channels: int) -> Value:
    """Where a line lies. Within its channel, the low bits of its address are then redundant."""
    return xor_hash(line[:HASHED_BITS], exact_log2(channels))


def per_channel(member: wiring.Member, channels: int) -> wiring.Member:
    """A port for each channel. A single one stays a plain port, with no index in its name."""
    return member if channels == 1 else member.array(channels)


def each_channel(ports: T | list[T]) -> list[T]:
    """The ports that ``per_channel`` has made."""
    return ports if isinstance(ports, list) else [ports]


def channel_name(name: str, channel: int) -> str:
    """Of a channel's block: ``l2``, ``l2_1``, ``l2_2`` and so on."""
    return f"{name}_{channel}" if channel else name


def totals_of(events: data.StructLayout, channels: int) -> data.StructLayout:
    """Room for the events of all channels in one cycle."""
    return data.StructLayout({name: range(channels + 1) for name, _ in events})


def add_up(m: Module, totals: data.View, events: Sequence[data.View]) -> None:
    """Drive ``totals`` with the sums of the channels' events."""
    for name, _ in data.Layout.cast(totals.shape()):
        m.d.comb += totals[name].eq(sum((each[name] for each in events[1:]), events[0][name]))
