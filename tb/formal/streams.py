"""Queues lose and reorder nothing, and arbiters starve no one."""

from functools import partial

from amaranth.hdl import Cat, Mux, Signal, Value

from warploom.hw.memory.arbiter import Arbiter
from warploom.hw.memory.banked_memory import PortArbiter
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.round_robin import RoundRobin
from warploom.tb.formal.bugs import Bug
from warploom.tb.formal.proof import Monitor, Proof


def _at_most_one(mask: Value) -> Value:
    return (mask & (mask - 1)) == 0


def queue(depth: int, monitor: Monitor) -> None:
    """The solver marks any one item, which must come out intact after just those before it."""
    m, block = monitor.m, monitor.examine(Queue(2, depth))
    pushed, popped = block.put.valid & block.put.ready, block.get.valid & block.get.ready
    inside, ahead = Signal(range(depth + 1)), Signal(range(depth))
    following, item = Signal(), Signal(2)
    m.d.sync += inside.eq(inside + pushed - popped)
    with m.If(following & popped):
        m.d.sync += [following.eq(ahead != 0), ahead.eq(ahead - 1)]
    with m.Elif(~following & pushed & monitor.free(1)):
        m.d.sync += [following.eq(1), item.eq(block.put.payload), ahead.eq(inside - popped)]

    due = following & (ahead == 0)
    monitor.claim("in_order_and_intact", block.get.valid & (block.get.payload == item), when=due)
    monitor.claim("gives_what_it_took", block.get.valid == (inside != 0))
    monitor.claim("takes_until_full", block.put.ready == (inside != depth))
    monitor.cover("fills_behind_the_marked_item", due & popped & (inside == depth) & item.all())
    monitor.cover("puts_and_gets_at_once", due & popped & pushed)


def round_robin(count: int, monitor: Monitor) -> None:
    """Whoever keeps asking sees each of the others served at most once."""
    m, block, watched = monitor.m, monitor.examine(RoundRobin(count)), monitor.fixed(count)
    waits = block.requests.bit_select(watched, 1) & ~block.grant.bit_select(watched, 1)
    other, served_before = monitor.fixed(count), Signal()
    overtakes = waits & block.served & block.grant.bit_select(other, 1)
    with m.If(overtakes):
        m.d.sync += served_before.eq(1)
    with m.Elif(~block.requests.bit_select(watched, 1) | block.served & ~waits):
        m.d.sync += served_before.eq(0)

    granted = (block.grant & block.requests).any()
    monitor.claim("no_one_overtakes_twice", ~served_before, when=overtakes)
    monitor.claim("grants_one_who_asks", granted & _at_most_one(block.grant), when=block.requests)
    monitor.claim("index_is_the_grant", block.grant.bit_select(block.index, 1), when=block.valid)
    monitor.cover("served_after_waiting", served_before & block.grant.bit_select(watched, 1))


def memory_arbiter(clients: int, monitor: Monitor) -> None:
    """The same of whole instructions, whose requests no other client's may come between."""
    m, block = monitor.m, monitor.examine(Arbiter(clients))
    requests = [client.request for client in block.clients]
    asking, holds = Cat(r.valid for r in requests), Cat(r.payload.hold for r in requests)
    served = Cat(request.valid & request.ready for request in requests)
    watched, other = monitor.fixed(clients), monitor.fixed(clients)
    holder, served_before = Signal(clients), Signal()
    waits = (asking & ~served).bit_select(watched, 1)
    overtakes = waits & (served & ~holds).bit_select(other, 1)
    m.d.sync += served_before.eq(waits & (served_before | overtakes))
    with m.If(served.any()):
        m.d.sync += holder.eq(served & holds)

    may_ask = Mux(holder.any(), asking & holder, asking)
    monitor.claim("no_one_overtakes_twice", ~served_before, when=overtakes)
    monitor.claim("serves_one_at_a_time", _at_most_one(served))
    monitor.claim("a_hold_shuts_others_out", (served & ~may_ask) == 0)
    monitor.claim("never_idles", served.any(), when=may_ask.any() & block.idle)
    monitor.cover("served_after_waiting", served_before & served.bit_select(watched, 1))
    monitor.cover("waits_for_a_hold", waits & (served & holder).any())


def port_arbiter(clients: int, sections: int, monitor: Monitor) -> None:
    """The ports of shared and accumulator memory."""
    m, block = monitor.m, monitor.examine(PortArbiter(clients, sections))
    for n, granted in enumerate(block.granted):
        refused = Signal(range(clients + 1), name=f"refused{n}")
        m.d.sync += refused.eq(Mux(granted, 0, refused + 1))
        monitor.claim(f"client{n}_waits_less_than_a_round", refused < clients)
        monitor.cover(f"client{n}_waits_longest", refused == clients - 1)
    monitor.claim("a_section_has_one_owner", Cat(map(_at_most_one, block.owners)).all())


_LOSES_ONE = Bug(
    Queue,
    "loses an item that comes while another leaves",
    "in_order_and_intact",
    lambda outside, inside: inside.put.valid.eq(
        outside.put.valid & ~(outside.get.valid & outside.get.ready)
    ),
)
_OVERFLOWS = Bug(
    Queue, "is never full", "takes_until_full", lambda outside, _: outside.put.ready.eq(1)
)
_KEEPS_TURN = Bug(
    RoundRobin,
    "never passes the turn on",
    "no_one_overtakes_twice",
    lambda _, inside: inside.served.eq(0),
)
_IGNORES_HOLD = Bug(
    Arbiter,
    "ignores a hold",
    "a_hold_shuts_others_out",
    lambda _, inside: [client.request.payload.hold.eq(0) for client in inside.clients],
)
_FIXED_ORDER = Bug(
    PortArbiter,
    "always puts client 0 before client 2",
    "client2_waits_less_than_a_round",
    lambda outside, inside: outside.granted[2].eq(
        inside.granted[2] & ~(outside.claims[0] & outside.claims[2]).any()
    ),
)

PROOFS = [
    Proof("queue5", "`Queue` of 5", partial(queue, 5), (_LOSES_ONE, _OVERFLOWS), quick=True),
    *(Proof(f"queue{n}", f"`Queue` of {n}", partial(queue, n), (_LOSES_ONE,)) for n in (2, 8)),
    Proof("turns5", "`RoundRobin` of 5", partial(round_robin, 5), (_KEEPS_TURN,), quick=True),
    Proof("turns32", "`RoundRobin` of 32", partial(round_robin, 32), (_KEEPS_TURN,)),
    Proof(
        "arbiter10",
        "memory `Arbiter`, 10 clients",
        partial(memory_arbiter, 10),
        (_KEEPS_TURN, _IGNORES_HOLD),
    ),
    Proof(
        "ports",
        "`PortArbiter`, 3 clients, 4 sections",
        partial(port_arbiter, 3, 4),
        (_FIXED_ORDER,),
    ),
]
