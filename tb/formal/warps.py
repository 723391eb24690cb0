"""The scheduler starves no warp, the scoreboard lets no hazard through, barriers open when due."""

from functools import partial

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import data

from warploom.arch.isa import REGISTERS
from warploom.hw.core.frontend.decoder import Decoder
from warploom.hw.core.issue.issue import Issue
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.hw.core.issue.warp_scheduler import PATIENCE, WarpScheduler
from warploom.hw.core.simt.barriers import Barriers
from warploom.hw.interfaces.pipeline import MAX_RESULTS, MAX_SOURCES, Needs
from warploom.hw.parts.bits import lowest_bit, one_hot
from warploom.tb.formal.bugs import Bug
from warploom.tb.formal.proof import Monitor, Proof


def scheduler(warps: int, policy: str, monitor: Monitor) -> None:
    """Issues are counted in rounds of ``PATIENCE``. A round is fair if every unit had room once.

    While an eligible warp waits, no other warp is put first twice; so it waits for at most
    ``warps + 1`` fair rounds, as counted here.
    """
    m, block = monitor.m, monitor.examine(WarpScheduler(warps, policy))
    monitor.assume("ready_warps_are_eligible", (block.ready & ~block.eligible) == 0)
    monitor.assume("only_an_offer_is_taken", block.valid | ~block.take)

    watched, issues, fair = monitor.fixed(warps), Signal(range(PATIENCE)), Signal()
    rounds = Signal(warps + 2)  # A one for each.
    waits = block.eligible.bit_select(watched, 1) & ~(block.take & (block.warp == watched))
    with m.If(block.take):
        m.d.sync += [issues.eq(issues + 1), fair.eq(fair | (block.ready == block.eligible))]
        with m.If(issues == 0):
            m.d.sync += [fair.eq(0), rounds.eq(Mux(fair, Cat(1, rounds), rounds))]
    with m.If(~waits):
        m.d.sync += [fair.eq(0), rounds.eq(0)]

    monitor.claim("no_warp_starves", ~rounds[-1])
    monitor.claim("picks_a_ready_warp", block.ready.bit_select(block.warp, 1), when=block.ready)
    monitor.claim("offers_if_any_is_ready", block.valid == block.ready.any())
    monitor.cover("issues_after_a_round", rounds[0] & block.take & (block.warp == watched))


def _writes(instruction: data.View, register: Value) -> Value:
    """Results go to consecutive registers, which in the short form wrap within their 32."""
    distance, same_32 = register - instruction.register, register[5:] == instruction.register[5:]
    wrapping = same_32 & (distance[:5] < instruction.results)
    return Mux(instruction.long, distance[:8] < instruction.results, wrapping)


def decoder(monitor: Monitor) -> None:
    """For every word, the masks of an instruction have all that it uses, and all that it writes."""
    block, register = monitor.examine(Decoder()), monitor.fixed(REGISTERS)
    instruction, needed = block.decoded.instruction, block.needs.registers.bit_select(register, 1)
    reads = Cat(block.decoded.sources[n] == register for n in range(MAX_SOURCES)).any()
    is_word = monitor.past(1, "is_word")  # In the first cycle, its registers hold any bits.
    monitor.claim("needs_its_sources", needed, when=is_word & reads & register.any())
    claimed = block.needs.results.bit_select(register, 1)
    writes = _writes(instruction, register) & register.any()  # Nothing waits for x0.
    monitor.claim("needs_its_results", needed, when=is_word & writes)
    monitor.claim("claims_its_results", claimed == writes, when=is_word)
    monitor.claim("has_few_results", instruction.results <= MAX_RESULTS, when=is_word)
    monitor.cover("four_results", _writes(instruction, register) & (instruction.results == 4))
    monitor.cover("six_sources", reads & block.decoded.two_reads & (register != 0))


def hazards(warps: int, policy: str, monitor: Monitor) -> None:
    """No instruction issues that needs a register whose result is still owed.

    Each warp's instructions carry a count in their words, and must issue in that order. A buffer
    holds one, so the instruction that issues has the masks that came last.
    """
    m, block = monitor.m, monitor.examine(Issue(warps, 1, policy))
    fetched, issued = block.fetched.payload, block.issued.payload
    arriving = fetched.buffered.instruction.warp
    has_space = (arriving < warps) & block.has_space.bit_select(arriving, 1)
    m.d.comb += block.fetched.valid.eq(monitor.free(1) & has_space)

    for warp in range(warps):
        arrives = block.fetched.valid & (arriving == warp)
        issues = block.issued.valid & (issued.instruction.warp == warp)
        next_in, next_out, last = Signal(2), Signal(2), Signal(Needs)
        m.d.sync += [next_in.eq(next_in + arrives), next_out.eq(next_out + issues)]
        with m.If(arrives):
            m.d.comb += fetched.buffered.word[:2].eq(next_in)
            m.d.sync += last.eq(fetched.needs)

        fast, slow = (
            one_hot(r.payload.register, REGISTERS, r.valid & (r.payload.warp % warps == warp))
            for r in (block.releases.fast, block.releases.slow)
        )
        owed = Signal(REGISTERS)
        m.d.sync += owed.eq(owed & ~(fast | slow) | Mux(issues, last.results, 0))
        waits = (owed & last.registers).any()
        monitor.claim(f"no_hazard{warp}", ~waits, when=issues)
        monitor.claim(f"in_program_order{warp}", issued.word[:2] == next_out, when=issues)
        monitor.cover(f"issues_once_released{warp}", issues & monitor.past(waits & ~arrives))
        monitor.cover(f"runs_on_meanwhile{warp}", issues & owed.any())


def barriers(warps: int, blocks: int, monitor: Monitor) -> None:
    """A warp is held from its arrival until all live warps of its block are, and no longer."""
    block, watched = monitor.examine(Barriers(warps, blocks)), monitor.fixed(warps)
    monitor.assume("the_warp_exists", block.arrived.payload < warps)
    seats = Cat(members.bit_select(watched, 1) for members in block.members)
    monitor.assume("a_warp_has_one_block", (seats & (seats - 1)) == 0)

    missing = 0
    for seat, members in zip(seats, block.members, strict=True):
        for warp in range(warps):
            missing |= seat & members[warp] & block.live[warp] & ~block.held[warp]
    held = block.held.bit_select(watched, 1)
    arrives = block.arrived.valid & (block.arrived.payload == watched)
    arrived, was_held = monitor.past(arrives), monitor.past(held)
    was_due = monitor.past(seats.any() & ~Value.cast(missing)[0])
    monitor.claim("holds_on_arrival", held, when=arrived)
    monitor.claim("holds_no_one_else", ~held, when=~arrived & ~was_held)
    monitor.claim("never_opens_early", held, when=was_held & ~was_due)
    monitor.claim("opens_at_once", ~held, when=was_held & was_due & ~arrived)
    changes = block.held != monitor.past(block.held)
    monitor.claim("has_its_clock", monitor.past(block.active), when=changes)
    monitor.cover("opens_for_all", ~block.held.any() & monitor.past(block.held.all()))
    monitor.cover("opens_for_one_block", was_held & ~held & block.held.any())


_NO_PATIENCE = Bug(
    WarpScheduler,
    "finds no warp overdue",
    "no_warp_starves",
    lambda _, inside: inside.eligible.eq(0),
)
_PICKS_STALLED = Bug(
    WarpScheduler,
    "takes every eligible warp for ready",
    "picks_a_ready_warp",
    lambda outside, inside: inside.ready.eq(outside.eligible),
)
_NO_WRITE_AFTER_WRITE = Bug(
    Decoder,
    "does not wait for the register that it writes",
    "needs_its_results",
    lambda outside, inside: outside.needs.registers.eq(
        inside.needs.registers & ~(1 << inside.decoded.instruction.register)
    ),
)
_ONE_RESULT = Bug(
    Scoreboard,
    "books only the first of several results",
    "no_hazard0",
    lambda outside, inside: inside.needs[0].results.eq(lowest_bit(outside.needs[0].results)),
)
_WRONG_WARP = Bug(
    Scoreboard,
    "blocks the neighbour of the warp that has a hazard",
    "no_hazard0",
    lambda outside, inside: outside.blocked.eq(inside.blocked.rotate_left(1)),
)
_WAITS_FOR_EXITED = Bug(
    Barriers,
    "waits for warps that have exited",
    "opens_at_once",
    lambda _, inside: inside.live.eq(-1),
)
_ONE_BLOCK = Bug(
    Barriers,
    "waits only for the warps of the first block",
    "never_opens_early",
    lambda outside, inside: inside.live.eq(outside.live & outside.members[0]),
)

_GREEDY, _IN_TURN = "greedy_then_oldest", "round_robin"
PROOFS = [
    Proof(
        "in_turn8",
        "`WarpScheduler`, 8 warps, round robin",
        partial(scheduler, 8, _IN_TURN),
        (_PICKS_STALLED,),
    ),
    Proof(
        "greedy4",
        "`WarpScheduler`, 4 warps, greedy",
        partial(scheduler, 4, _GREEDY),
        (_NO_PATIENCE,),
    ),
    Proof("decoder", "`Decoder`", decoder, (_NO_WRITE_AFTER_WRITE,)),
    Proof(
        "hazards1",
        "`Issue` with `Scoreboard`, 2 warps, buffers of 1",
        partial(hazards, 2, _IN_TURN),
        (_ONE_RESULT, _WRONG_WARP),
    ),
    Proof(
        "barriers8",
        "`Barriers`, 8 warps in 4 blocks",
        partial(barriers, 8, 4),
        (_WAITS_FOR_EXITED, _ONE_BLOCK),
        quick=True,
    ),
    Proof(
        "barriers32",
        "`Barriers`, 32 warps in 8 blocks",
        partial(barriers, 32, 8),
        (_ONE_BLOCK,),
    ),
]
