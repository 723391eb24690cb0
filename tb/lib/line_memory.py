"""Global memory for block tests: the model of what it answers, and its stand-in on the line bus."""

import itertools
import random
from collections import deque
from collections.abc import Iterable, Sequence

import cocotb
import numpy as np
from numpy.typing import NDArray

from warploom.arch.config import LINE_BYTES
from warploom.arch.operations import AtomicOp
from warploom.hw.memory.bus import LINE_WORDS, BusOp, Request
from warploom.refmodels.emulator.memory import _apply_in_turn
from warploom.tb.lib.fields import Codec, Fields, Payload
from warploom.tb.lib.pins import Ports

ALL_BYTES = (1 << LINE_BYTES) - 1
FENCE = {"op": BusOp.FENCE}

_REQUEST = Codec(Request)


def read(line: int) -> dict[str, Payload]:
    """A request that reads a line."""
    return {"op": BusOp.READ, "line": line}


def write(line: int, strobes: int = ALL_BYTES) -> dict[str, Payload]:
    """A request that writes random words."""
    words = [random.getrandbits(32) for _ in range(LINE_WORDS)]
    return {"op": BusOp.WRITE, "line": line, "data": words, "strobes": strobes}


def atomic(line: int, op: AtomicOp, word: int, data: int) -> dict[str, Payload]:
    """An atomic request. ``data`` has the operand, and from bit 64 on the value to compare."""
    return {"op": BusOp.ATOMIC, "line": line, "atomic": op, "word": word, "data": data}


def random_request(lines: Sequence[int]) -> dict[str, Payload]:
    """A read, a whole or partial write, or an atomic, on one of these lines."""
    line, hint = random.choice(lines), {"streaming": random.random() < 0.2}
    match random.choices(["read", "whole", "partial", "atomic"], [5, 1, 2, 2]):
        case ["read"]:
            return read(line) | hint
        case ["whole"]:
            return write(line) | hint
        case ["partial"]:
            return write(line, random.getrandbits(LINE_BYTES)) | hint
        case _:
            op = random.choice(list(AtomicOp))
            word = random.randrange(0, LINE_WORDS, 2 if op is AtomicOp.CAS64 else 1)
            return atomic(line, op, word, random.getrandbits(64))


def is_answered(request: dict[str, Payload]) -> bool:
    """Whether a response belongs to this request."""
    return request["op"] in (BusOp.READ, BusOp.ATOMIC)


async def exchange(bus: Ports, requests: Sequence[dict[str, Payload]]) -> list[list[int]]:
    """Be a client on a block's bus: send all the requests, and give the responses."""
    sending = bus.request.feed(requests)
    responses = await bus.response.receive_many(sum(map(is_answered, requests)))
    await sending
    return responses


class LineMemory:
    """A memory that acts on one request at a time.

    ``contents`` is a size, for a memory of zeros, or the bytes to start with.
    """

    def __init__(self, contents: int | bytes | NDArray[np.uint8]) -> None:
        self.bytes = np.frombuffer(bytearray(contents), np.uint8)
        self.lines = self.bytes.reshape(-1, LINE_BYTES)
        self.requests: list[Fields] = []  # Those that came over a bus.

    def apply(self, request: Fields | dict[str, Payload]) -> list[int] | None:
        """Act on a request. Gives the words of its response, if it has one."""
        fields = _REQUEST.unpack(_REQUEST.pack(request))
        if fields.op is BusOp.FENCE:
            return None
        line = self.lines[fields.line]
        if fields.op is BusOp.WRITE:
            strobes = np.frombuffer(fields.strobes.to_bytes(LINE_BYTES // 8, "little"), np.uint8)
            chosen = np.unpackbits(strobes, bitorder="little").view(bool)
            np.copyto(line, np.array(fields.data, np.uint32).view(np.uint8), where=chosen)
            return None
        before = line.view(np.uint32).tolist()
        if fields.op is BusOp.ATOMIC:
            _apply_atomic(line, fields)
        return before

    def apply_all(self, requests: Iterable[dict[str, Payload]]) -> list[list[int]]:
        """Act on each request in turn. Gives the responses."""
        return [words for words in map(self.apply, requests) if words is not None]

    def serve(self, bus: Ports, latency: int = 1) -> None:
        """Stand in for memory on a block's bus, stalling as that bus's drivers do."""
        cocotb.start_soon(self._serve(bus, latency))

    async def _serve(self, bus: Ports, latency: int) -> None:
        requests, responses = bus.request, bus.response
        answers: deque[tuple[int, list[int]]] = deque()  # With the cycle in which each is due.
        answering = False
        for cycle in itertools.count():
            requests.accept()
            if not answering and answers and answers[0][0] <= cycle and not responses.pauses():
                answering = True
                responses.offer(answers.popleft()[1])
            await requests.edge
            if answering and responses.ready:
                answering = False
                responses.offer(None)
            if (request := requests.transfer) is not None:
                self.requests.append(request)
                if (words := self.apply(request)) is not None:
                    answers.append((cycle + latency, words))


def _apply_atomic(line: NDArray[np.uint8], request: Fields) -> None:
    kind = np.dtype(np.uint64 if request.atomic is AtomicOp.CAS64 else np.uint32)
    words = np.array(request.data, np.uint32)
    operands: list[Payload] = [words[:2].view(kind)[:1]]
    if request.atomic in (AtomicOp.CAS, AtomicOp.CAS64):
        operands.append(words[2:4].view(kind)[:1])
    place = line[4 * request.word :][: kind.itemsize].view(kind)
    _apply_in_turn(place, np.zeros(1, np.intp), request.atomic, operands)
