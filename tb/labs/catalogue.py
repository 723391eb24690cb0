"""The labs: for each, the student's file, what checks it, and what is then measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from amaranth.hdl import Value

from warploom.bench.problem import Problem, Size
from warploom.hw.core.issue.scoreboard import Scoreboard
from warploom.hw.core.issue.warp_scheduler import WarpScheduler
from warploom.hw.core.load_store.line_splitter import LineSplitter
from warploom.hw.core.simt.divergence import Divergence
from warploom.hw.dispatch.block_dispatcher import BlockDispatcher
from warploom.hw.memory.dram_bank import DramBank
from warploom.hw.memory.tag_array import TagArray
from warploom.hw.parts.queue import Queue
from warploom.hw.parts.round_robin import RoundRobin
from warploom.hw.tensor.cell import Cell
from warploom.hw.tensor.systolic_array import SystolicArray
from warploom.tb.labs import problems

PRESET = "tiny"
KERNEL_PRESET = "default"  # The 8 lanes of `tiny` are so slow that its memory always keeps up.


@dataclass(frozen=True, kw_only=True)
class BlockLab:
    """A lab whose file has a class of the same name and ports as a block of ``hw/``.

    Attributes:
        title: What the student builds.
        file: The student's file, in the lab's folder.
        block: Ours, which is the solution.
        arguments: Those of the student's class, from the block of ours that it stands in for.
        test: The block's test in ``tb/``, whose pytest function is named as its file is.
        may_follow: For outputs that begin with a key, the inputs that may reach them within a
            cycle. Any other such path could close a loop in the chip.
        workloads: Benchmark cases or entries of the catalogue, each with a size.
    """

    title: str
    file: str
    block: type
    arguments: Callable[[Any], tuple[Any, ...]]
    test: str
    may_follow: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    workloads: Mapping[str, Size]


@dataclass(frozen=True, kw_only=True)
class KernelLab:
    """A lab whose file has a slow kernel.

    Attributes:
        title: What the student does.
        file: The student's file, in the lab's folder.
        kernel: The name of the kernel there.
        solution: A file of ``warploom/kernels``, and the kernel in it.
        pose: Makes the problem from a kernel and the sides of a size.
        size: The size that is timed.
        ragged: A size that must only come out right.
        to_beat: A number of cycles, which the lab's page states.
        counters: Those that tell why the kernel is slow.
    """

    title: str
    file: str
    kernel: str
    solution: tuple[str, str]
    pose: Callable[..., Problem]
    size: Size
    ragged: Size
    to_beat: int
    counters: tuple[str, ...]


_PRODUCTS = {"matmul_fp16": (24, 20, 28), "matmul_int8": (24, 20, 28)}

LABS: dict[str, BlockLab | KernelLab] = {
    "01-fifo": BlockLab(
        title="a first-in, first-out queue",
        file="fifo.py",
        block=Queue,
        arguments=lambda ours: (len(Value.cast(ours.put.payload)), ours.depth),
        test="parts/test_queue.py",
        workloads={"matmul_fp16": (24, 20, 28), "add": (2000,)},
    ),
    "02-arbiter": BlockLab(
        title="a round-robin arbiter",
        file="arbiter.py",
        block=RoundRobin,
        arguments=lambda ours: (len(ours.requests),),
        test="parts/test_round_robin.py",
        may_follow={"": ("requests",)},
        workloads={"gemm/shared_tiles": (32, 32, 32)},
    ),
    "03-mac-cell": BlockLab(
        title="a cell that multiplies and adds INT8 and FP16",
        file="cell.py",
        block=Cell,
        arguments=lambda _: (),
        test="tensor/test_cell_timing.py",
        workloads=_PRODUCTS,
    ),
    "04-systolic-array": BlockLab(
        title="the systolic array",
        file="systolic_array.py",
        block=SystolicArray,
        arguments=lambda ours: (ours.rows, len(ours.sums)),
        test="tensor/test_array_timing.py",
        workloads=_PRODUCTS,
    ),
    "05-block-dispatcher": BlockLab(
        title="the block dispatcher",
        file="block_dispatcher.py",
        block=BlockDispatcher,
        arguments=lambda ours: (len(ours.queues), len(ours.fits)),
        test="dispatch/test_block_dispatcher.py",
        may_follow={
            "block": ("queues",),
            "place": ("queues", "fits"),
            "queues": ("queues", "fits"),
        },
        workloads={"transpose/naive": (96, 96)},
    ),
    "06-scoreboard": BlockLab(
        title="the scoreboard",
        file="scoreboard.py",
        block=Scoreboard,
        arguments=lambda ours: (ours.warps,),
        test="core/issue/test_scoreboard.py",
        may_follow={"blocked": ("needs",)},
        workloads={"gemm/naive": (2, 16, 64), "sum": (500,)},
    ),
    "07-warp-scheduler": BlockLab(
        title="a warp scheduler",
        file="warp_scheduler.py",
        block=WarpScheduler,
        arguments=lambda ours: (ours.warps,),
        test="core/issue/test_warp_scheduler.py",
        may_follow={"": ("ready", "eligible")},
        workloads={"gemm/shared_tiles": (32, 32, 32), "transpose/tiled": (64, 64)},
    ),
    "08-divergence": BlockLab(
        title="divergence and reconvergence",
        file="divergence.py",
        block=Divergence,
        arguments=lambda _: (),
        test="core/simt/test_divergence.py",
        workloads={"sort": (77,)},
    ),
    "09-coalescer": BlockLab(
        title="the coalescer",
        file="line_splitter.py",
        block=LineSplitter,
        arguments=lambda ours: (ours.lanes,),
        test="core/load_store/test_line_splitter.py",
        may_follow={"groups": ("addresses", "sharing")},
        workloads={"transpose/naive": (37, 35), "histogram": (1031, 19)},
    ),
    "10-cache-tags": BlockLab(
        title="the tags of a cache",
        file="tag_array.py",
        block=TagArray,
        arguments=lambda ours: (ours.sets, ours.ways),
        test="memory/test_tag_array.py",
        workloads={"gemm/naive": (16, 1, 256)},
    ),
    "11-dram-bank": BlockLab(
        title="the state machine of a DRAM bank",
        file="dram_bank.py",
        block=DramBank,
        arguments=lambda ours: (ours.timing,),
        test="memory/test_dram_bank.py",
        workloads={"add": (10001,)},
    ),
    "12-coalescing": KernelLab(
        title="a transpose whose accesses coalesce",
        file="transpose.cu",
        kernel="transpose",
        solution=("ladders/transpose.cu", "tiled<1>"),
        pose=problems.transpose,
        size=(128, 128),
        ragged=(37, 70),
        to_beat=10_500,
        counters=("global_requests", "bank_conflicts", "issued"),
    ),
    "13-tiling": KernelLab(
        title="a matrix product in tiles",
        file="gemm.cu",
        kernel="gemm",
        solution=("ladders/gemm_register_tiles.cu", "gemm"),
        pose=problems.gemm,
        size=(128, 64, 64),
        ragged=(67, 69, 19),
        to_beat=20_000,
        counters=("global_requests", "shared_accesses", "issued"),
    ),
    "14-bit-sliced-life": KernelLab(
        title="Life, 64 cells at a time",
        file="life.cu",
        kernel="step",
        solution=("ladders/life_words.cu", "step"),
        pose=problems.life,
        size=(256, 64),
        ragged=(64, 5),
        to_beat=1_200,
        counters=("issued", "global_requests"),
    ),
}
