"""Predicts the cycles of a product under each of many tilings.

It plays the kernel's pipeline through, step by step: when the producer asks for operands, when they
have arrived, when the barrier opens and when the array is free. The prices are a `CostModel`, which
`calibrated` fits to measured runs.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from warploom.arch.config import Config
from warploom.ops.gemm.problem import Problem
from warploom.ops.gemm.schedule import Tiling
from warploom.ops.gemm.steps import Work, count


@dataclass(frozen=True)
class CostModel:
    """Prices in cycles. The defaults come from calibrations on the ``default`` preset."""

    launch: float = 393.0  # Before the first step, and after the last store.
    producer: float = 127.0  # Its instructions for a step.
    consumer: float = 127.0
    bystanders: float = 110.0  # What an epilogue's warps add to it, to pass the barrier.
    command: float = 75.0  # From a barrier until the array has its command.
    latency: float = 7.0  # Of a fetch.
    line: float = 1.05
    dram_line: float = 0.35
    dram_row: float = 3.75  # A quarter of tFAW. Few runs of a calibration are bound by it.
    stored_line: float = 1.01
    tile: float = 91.0  # The consumer's instructions to store one.
    epilogue: float = 1592.0  # Its cold code, and a last patch's way to memory.
    patch: float = 316.0  # A warp's way through one, but for its rows.
    alone: float = 2.61  # No price: how much slower a row is for a warp alone on its core.
    finish: float = 1.9  # For 32 results.
    activate: float = 19.2

    def predict(self, work: Work) -> np.ndarray:
        """The cycles of each tiling."""
        demands = self.line * work.lines, self.dram_line * work.missed, self.dram_row * work.opened
        transfers = np.maximum(np.linalg.norm(demands, 4, axis=0), work.engine)
        stores, has_epilogue = self.stored_line * work.stored, work.has_epilogue
        row = self.finish + self.activate * work.activated
        lanes, patch = work.passes * row, self.patch + self.alone * row * work.patch_rows
        consumer = self.consumer + self.bystanders * has_epilogue
        queued, fetching = work.stages > 2, np.maximum(1, work.stages - 2)

        each, zero = np.arange(len(work.total)), np.zeros(len(work.total))
        barriers = np.zeros((len(transfers) + 1, len(each)))
        asked = memory = free = done = ready = pending = to_store = end = tail = early = zero
        for step, array in enumerate(work.array):
            if not array.any():
                break
            released = np.where(
                work.stages > 1, barriers[np.maximum(0, step + 1 - fetching), each], done
            )
            asked = np.maximum(asked, released) + self.producer
            memory = np.maximum(memory, asked + self.latency) + transfers[step]
            busy = np.maximum(
                ready, (barriers[step] if step else asked) + self.producer * (fetching > 1)
            )
            barriers[step + 1] = barrier = np.maximum(memory, busy)
            free = np.maximum(free, barrier + self.command) + array
            before, done, ends = done, free + work.drain, work.stored[step] > 0

            drains = ~queued | (ends & has_epilogue & ~work.late)
            waits = np.maximum(barrier + self.command, np.where(drains, done, before))
            due = pending * work.share[step]
            finished = np.hypot(due, patch * (due > 0))
            ready = np.maximum(
                waits + consumer + self.tile * (ends & ~has_epilogue), barrier + finished
            )
            memory = memory + to_store  # The tile before leaves during this step.
            to_store, pending = stores[step], np.where(ends, lanes[step], pending)
            end = np.where(array > 0, np.maximum(done, np.maximum(memory, barrier + finished)), end)
            tail = np.where(
                ends, np.maximum(stores[step], np.hypot(lanes[step], patch * has_epilogue)), tail
            )
            early = end if step == len(transfers) // 4 else early

        seen, later = work.array.sum(axis=0), work.array[len(transfers) // 4 + 1 :].sum(axis=0)
        block = end + (work.total - seen) * (end - early) / np.maximum(1, later) + tail
        block = np.maximum(block, work.steps * consumer)  # Later tiles may have shorter steps.
        block += self.launch + self.epilogue * has_epilogue
        # Blocks that share a core hide each other's waits, but not each other's work.
        own = np.maximum(work.total, (transfers + stores).sum(axis=0) * work.total / seen)
        rounds = np.ceil(work.blocks / work.resident)
        return np.maximum(rounds * block, block + (work.blocks - 1) * own)

    def cycles(self, config: Config, problem: Problem, tilings: Sequence[Tiling]) -> np.ndarray:
        """The cycles of a problem under each tiling."""
        return self.predict(count(config, problem, tilings))


def calibrated(work: Work, cycles: np.ndarray) -> CostModel:
    """The prices that explain measured ``cycles`` best, by damped Gauss-Newton steps."""
    usual = np.log(astuple(CostModel()))

    def misfit(prices: np.ndarray) -> np.ndarray:
        """A weak pull keeps a price that the runs say nothing about at its default."""
        predicted = CostModel(*np.exp(prices)).predict(work)
        return np.concatenate([np.log(predicted / cycles), 0.03 * (prices - usual)])

    prices, nudge = usual.copy(), 0.02
    for _ in range(16):
        errors = misfit(prices)
        slopes = [(misfit(prices + nudge * way) - errors) / nudge for way in np.eye(len(usual))]
        prices -= np.clip(0.6 * np.linalg.lstsq(np.transpose(slopes), errors)[0], -0.4, 0.4)
    return CostModel(*(round(float(price), 2) for price in np.exp(prices)))
