"""Starts an asynchronous copy. It has two addresses, and there is one address decoder.

So a beat takes two steps. The first has its destination checked, and keeps it. The second has its
source checked, and then sends the read to the coalescer and the landing to its queue, together.
A lane that is to copy no bytes reads nothing, so its source may be any number.
"""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from warploom.arch.operations import MemoryOp
from warploom.hw.core.load_store.async_copies import LENGTH, landing
from warploom.hw.interfaces.pipeline import MAX_SOURCES, WARP_BITS, operands, vector
from warploom.hw.parts.ports import flow, moves


class CopyStarter(wiring.Component):
    """Takes a beat of a copy in 2 cycles, and a beat of a commit in 1."""

    beats: stream.Interface  # Copies and commits.
    at_source: Signal  # This is the second step.
    bases: data.View  # The addresses to decode in this step.
    mask: Signal  # The lanes that have one.
    addresses: data.View  # What the decoder has made of them.
    faults: Signal  # The decoder finds a fault in them.
    void: Signal  # It has found one in either step, so that nothing is to be read or written.
    may_read: Signal  # The coalescer can take a beat.
    reads: Signal  # It is to take these lanes and addresses.
    landings: stream.Interface  # Where the data will go.
    opened: stream.Interface  # This warp commits a group.

    def __init__(self, lanes: int) -> None:
        super().__init__(
            {
                "beats": In(stream.Signature(operands(lanes, MAX_SOURCES))),
                "at_source": Out(1),
                "bases": Out(vector(lanes)),
                "mask": Out(lanes),
                "addresses": In(vector(lanes)),
                "faults": In(1),
                "void": Out(1),
                "may_read": In(1),
                "reads": Out(1),
                "landings": Out(stream.Signature(landing(lanes))),
                "opened": Out(flow(WARP_BITS)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, beat, out = Module(), self.beats.payload, self.landings.payload
        destinations, sources, lengths = (beat.values[n] for n in range(3))
        commits = beat.instruction.op == MemoryOp.COMMIT

        kept_words, kept_lengths = Signal.like(out.words), Signal.like(out.lengths)
        bad_destination = Signal()
        with m.If(self.beats.valid & ~commits & ~self.at_source):
            m.d.sync += [self.at_source.eq(1), bad_destination.eq(self.faults)]
            for n, length in enumerate(lengths):
                m.d.sync += kept_words[n].eq(self.addresses[n][2:])
                m.d.sync += kept_lengths[n].eq(Mux(length > max(LENGTH), max(LENGTH), length))
        with m.Elif(moves(self.landings)):
            m.d.sync += self.at_source.eq(0)

        readers = beat.mask & Cat(length != 0 for length in kept_lengths)
        has_reads = self.at_source & readers.any()
        m.d.comb += [
            self.bases.eq(Mux(self.at_source, sources, destinations)),
            self.mask.eq(Mux(self.at_source, readers, beat.mask)),
            out.words.eq(kept_words),
            out.lengths.eq(kept_lengths),
            self.void.eq(self.faults | self.at_source & bad_destination),
            out.mask.eq(Mux(self.void, 0, beat.mask)),
            *(out[name].eq(beat.instruction[name]) for name in ["pc", "size", "warp"]),
            out.reads.eq(has_reads & ~self.void),
            out.commits.eq(commits),
        ]

        # A commit counts once for its warp, at its last beat.
        is_complete = Mux(commits, beat.last, self.at_source & (self.may_read | ~has_reads))
        m.d.comb += [
            self.landings.valid.eq(self.beats.valid & is_complete),
            self.beats.ready.eq(moves(self.landings) | commits & ~beat.last),
            self.reads.eq(moves(self.landings) & has_reads),
            self.opened.valid.eq(moves(self.landings) & commits),
            self.opened.payload.eq(beat.instruction.warp),
        ]
        return m
