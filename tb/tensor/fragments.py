"""Issues warp-level products to a block's port ``products``, as a core would, and checks them."""

import random
from collections.abc import Iterable, Iterator

import cocotb
import numpy as np

from warploom.arch.config import WARP_SIZE
from warploom.arch.fragments import PRODUCTS, Product
from warploom.arch.operations import MatrixOp, MmaFormat
from warploom.hw.interfaces.pipeline import FRAGMENT_READS
from warploom.refmodels.emulator.fragments import multiply
from warploom.tb.lib.bench import Bench
from warploom.tb.lib.fields import Payload
from warploom.tb.lib.stimulus import halves, random_words


def _registers(product: Product) -> np.ndarray:
    """Four for each of A, B and C. Those that the product does not have are noise."""
    shape = 3, FRAGMENT_READS, WARP_SIZE
    if product.format is MmaFormat.INT8:
        return np.array(random_words(np.prod(shape).item()), np.uint32).reshape(shape)
    singles, pairs = halves(shape).astype(np.float32), halves((*shape[:2], 2 * WARP_SIZE))
    operands = pairs if product.format is MmaFormat.FP16 else singles
    sums = pairs if product.half_sums else singles
    return np.concatenate([operands[:2].view(np.uint32), sums[2:].view(np.uint32)])


def _beats(registers: np.ndarray, instruction: Payload, lanes: int) -> Iterator[Payload]:
    beats = WARP_SIZE // lanes
    for beat, read in np.ndindex(beats, FRAGMENT_READS):
        values = registers[:, read, beat * lanes :][:, :lanes].tolist()
        last = (beat, read) == (beats - 1, FRAGMENT_READS - 1)
        yield {"values": values, "instruction": instruction, "beat": beat, "last": last}


async def run_products(tb: Bench, ops: Iterable[MatrixOp], lanes: int, numerics: str) -> int:
    """Returns the cycles that they took."""
    port, began, expected = tb.products, tb.cycle, []
    jobs = [
        (op, _registers(PRODUCTS[op]), random.randrange(64), random.randrange(1, 250)) for op in ops
    ]
    for op, registers, warp, first in jobs:
        counted = zip(registers, PRODUCTS[op].registers, strict=True)
        sources = [words[None] for fragment, count in counted for words in fragment[:count]]
        for n, words in enumerate(multiply(PRODUCTS[op], sources, numerics)):
            parts = words.reshape(-1, lanes).tolist()
            expected += [(warp, first + n, beat, part) for beat, part in enumerate(parts)]
    results = cocotb.start_soon(port.results.receive_many(len(expected)))

    for op, registers, warp, first in jobs:
        await tb.settle()
        while not port.has_room:
            await tb.tick()
            await tb.settle()
        port.book.offer(0)
        await tb.tick()
        port.book.offer(None)
        instruction = {"op": op.value, "warp": warp, "register": first, "long": 1}
        await port.beats.send_all(_beats(registers, instruction, lanes))
    assert [got.pick("warp", "register", "beat", "values") for got in await results] == expected
    return tb.cycle - began
