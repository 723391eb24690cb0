"""Arbiter is fair, honours ``hold`` and hands each response to its client."""

import random

import cocotb

from warploom.hw.memory.arbiter import WAITING_RESPONSES, Arbiter
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.scoreboard import Scoreboard
from warploom.tb.lib.simulation import simulate
from warploom.tb.lib.stimulus import (
    random_words,
)

CLIENTS, COUNT = 3, 60
BLOCK = Arbiter(CLIENTS)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.5], group=[1, 4])
async def groups_take_turns(dut, stall, group):
    tb = await Bench.start(dut, BLOCK, stall)
    for number, client in enumerate(tb.clients):
        mine = [{"line": n, "word": number, "hold": (n + 1) % group > 0} for n in range(COUNT)]
        client.request.feed(mine)

    merged = await tb.request.receive_many(CLIENTS * COUNT)

    order = [each.client for each in merged]
    assert order == [each.request.word for each in merged]
    for client in range(CLIENTS):
        assert [each.request.line for each in merged if each.client == client] == [*range(COUNT)]
    assert all(order[n] == order[n - n % group] for n in range(len(order)))
    if not stall:
        assert order == [n // group % CLIENTS for n in range(len(order))]
        assert tb.cycle == len(order)


@cocotb.test(timeout_time=100, timeout_unit="us")
@cocotb.parametrize(stall=[0.0, 0.8])
async def a_slow_client_does_not_hold_up_the_rest(dut, stall):
    tb = await Bench.start(dut, BLOCK, stall)
    tb.response.stall = 0
    clients = [0] * WAITING_RESPONSES + random.choices([1, 2], k=200) + [0] * 20
    responses = [{"client": client, "data": random_words(16)} for client in clients]
    tb.response.feed(responses)

    def listen(client):
        expected = [each["data"] for each in responses if each["client"] == client]
        return Scoreboard(tb.clients[client].response, expected)

    for scoreboard in [listen(1), listen(2)]:
        await scoreboard.drained()
    assert not tb.idle
    await listen(0).drained()


def test_arbiter():
    simulate(BLOCK, __name__)
