"""What the pipeline shows to ``observe/``, and what that shows to the host."""

from typing import Protocol

from amaranth.hdl import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.config import WARP_SIZE
from warploom.arch.records import Record
from warploom.arch.registers import PLACE, WarpState
from warploom.hw.interfaces.pipeline import WARP_BITS
from warploom.hw.parts.ports import Port, flow
from warploom.hw.parts.records import layout_of

#: One row of a memory is being accessed: by which instruction, and how much of it is wanted.
RowAccess = data.StructLayout({"pc": 32, "bytes": 10, "stack": 1})


def issue_masks(warps: int) -> data.StructLayout:
    """How far each warp has come toward issuing. Each of the first four narrows the last."""
    return data.StructLayout(
        {
            "unheld": warps,  # It is live, and at neither a barrier nor a wait.
            "buffered": warps,  # It also has an instruction in its buffer.
            "eligible": warps,  # That instruction also has no hazard.
            "issuing": warps,  # It issues in this cycle.
            "unsettled": warps,  # Its instruction must wait for its queued memory instructions.
        }
    )


Probe = wiring.Signature(
    {"warp": Out(WARP_BITS), "lane": Out(range(WARP_SIZE)), "pc": In(32), "live": In(WARP_SIZE)}
)


class ProbePort(Port, Protocol):
    """A spare read port of the threads' state, for a debugger."""

    warp: Signal  # The warp slot to show.
    lane: Signal  # The thread of it to show.
    pc: Signal  # Where that thread stands.
    live: Signal  # The threads of the warp that have not exited.


#: The WARP registers, each field named after its register.
WarpReport = data.StructLayout(
    {
        **dict.fromkeys(["pc", "active", "live", "thread_pc", "arguments", "block_x"], 32),
        **{"block_y": 16, "block_z": 16, "index": 8, "state": WarpState},
    }
)


def trace_port(records: dict[str, Record]) -> wiring.Signature:
    """A channel for each record."""
    return wiring.Signature({n: Out(flow(layout_of(record))) for n, record in records.items()})


class TracePort(Port, Protocol):
    """A core's trace port. ``arch.trace`` defines the record of each channel."""

    start: stream.Interface  # A warp starts.
    issue: stream.Interface  # An instruction of the program issues.
    fast_write: stream.Interface  # The fast port of the register file is written.
    slow_write: stream.Interface  # The slow port is.
    ordered: stream.Interface  # A store, atomic or volatile load reaches the ordering point.
    tensor_done: stream.Interface  # A tensor command has finished.
    load_done: stream.Interface  # A copy from global memory has.
    store_done: stream.Interface  # A copy to global memory has.
    sample: stream.Interface  # What became of this cycle.
    command: stream.Interface  # An engine takes a command.


Debug = wiring.Signature({"selected": Out(layout_of(PLACE)), "report": In(WarpReport)})


class DebugPort(Port, Protocol):
    """Lets the host's WARP registers look into a core."""

    selected: data.View  # The warp and thread that the host has asked for.
    report: data.View  # Where they stand.
