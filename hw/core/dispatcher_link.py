"""A core's end of the wires to the dispatcher: settings for its stages, and their status."""

from amaranth.hdl import Module, Mux, Signal

from warploom.arch.operations import Engine
from warploom.arch.registers import Fault
from warploom.hw.core.execute.execute import Execute
from warploom.hw.core.frontend.fetch import Fetch
from warploom.hw.core.issue.issue import Issue
from warploom.hw.core.load_store.load_store import LoadStore
from warploom.hw.core.simt.simt import Simt
from warploom.hw.interfaces.blocks import MAX_QUEUES
from warploom.hw.interfaces.core_control import CoreControlPort
from warploom.hw.memory.l1_cache import L1Cache
from warploom.hw.tensor.tensor_core import TensorCore


def connect_dispatcher(
    m: Module,
    dispatch: CoreControlPort,
    simt: Simt,
    fetch: Fetch,
    issue: Issue,
    execute: Execute,
    load_store: LoadStore,
    l1: L1Cache,
    tensor: TensorCore,
) -> None:
    """Hands each stage its part of ``dispatch``, and drives the core's answers."""
    m.d.comb += [
        simt.block.eq(dispatch.block),
        simt.place.eq(dispatch.place),
        dispatch.fits.eq(simt.fits),
        fetch.memory_end.eq(dispatch.memory_end),
        fetch.invalidate.eq(dispatch.invalidate),
        execute.core.eq(dispatch.index),
        execute.clock.eq(dispatch.clock),
        load_store.core.eq(dispatch.index),
        load_store.memory_end.eq(dispatch.memory_end),
    ]

    # The L1 sees neither the writes of earlier launches nor those of the store engine.
    m.d.comb += l1.invalidate.eq(dispatch.launching | tensor.done[Engine.STORE.value].valid)

    # A launch has not ended when its last block leaves: its stores must be ordered as well.
    undrained = Signal(MAX_QUEUES)
    m.d.sync += undrained.eq(Mux(load_store.ordered, simt.queues, dispatch.queues))
    m.d.comb += dispatch.queues.eq(simt.queues | undrained)

    # The first fault is kept until a reset, and stops this core before the others hear of it.
    has_faulted = dispatch.fault.kind != Fault.NONE
    m.d.comb += issue.halt.eq(dispatch.halt | has_faulted)
    with m.If(~has_faulted):
        m.d.sync += dispatch.fault.eq(
            Mux(simt.fault.kind != Fault.NONE, simt.fault, load_store.fault)
        )

    accessing = execute.in_memory_queue.any() | ~load_store.idle | ~l1.idle
    m.d.sync += dispatch.idle.eq(~accessing & tensor.idle & ~fetch.active)
