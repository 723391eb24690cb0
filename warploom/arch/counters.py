"""The counter dictionary. Counters of the cores are summed over all cores.

Counting starts at the first doorbell after a reset, and is exact while the GPU is DONE.
"""

from dataclasses import dataclass

COUNTER_BITS = 48


@dataclass(frozen=True)
class Counter:
    """A hardware counter: its name, what one count is, and when it counts."""

    name: str
    unit: str
    definition: str


def _group(unit: str, **definitions: str) -> list[Counter]:
    return [Counter(name, unit, definition) for name, definition in definitions.items()]


#: Each cycle of each core, while the GPU is busy, goes to the first of these that applies.
ISSUE_SLOTS = _group(
    "core cycles",
    issued="A warp instruction was issued, or a warp was sent to regroup.",
    stall_passes="The instruction before needed another beat, or another register read.",
    stall_unit="A warp could have issued, but its unit's queue was full or the throttle on.",
    stall_memory="A warp waited for the load/store unit, or a register that it owed.",
    stall_dependency="A warp waited for any other register.",
    stall_fetch="A warp waited for an instruction, or for a branch to resolve.",
    stall_engine="A warp waited for a tensor or copy command.",
    stall_drain="The resident warps had exited, or stood at a barrier.",
    stall_no_warps="No block was resident.",
)

COUNTERS = [
    Counter("cycles", "cycles", "From the first doorbell until the last write has reached DRAM."),
    Counter("busy_cycles", "cycles", "Those of them in which the GPU was not DONE."),
    Counter("launches", "launches", "A launch finished."),
    Counter("blocks", "blocks", "A block was placed on a core."),
    *ISSUE_SLOTS,
    Counter("thread_instructions", "instructions", "A thread's instruction was issued."),
    Counter("divergent_branches", "instructions", "A branch split its group."),
    Counter("icache_misses", "lines", "The instruction cache fetched a line."),
    *_group(
        "accesses",
        shared_accesses="The lanes accessed the banks of shared or accumulator memory.",
        bank_conflicts="Such an access left lanes over, because they needed the same bank.",
    ),
    *_group(
        "lines",
        global_requests="The coalescer made a request: a load, store or atomic.",
        l1_hits="A read found its line in the L1.",
        l1_misses="A read missed in the L1. Volatile reads bypass it and are not counted.",
        l2_hits="A read or atomic found its line in the L2.",
        l2_misses="A read or atomic missed in the L2.",
        copy_lines="A copy engine made a request.",
        dram_reads="The DRAM read a burst.",
        dram_writes="The DRAM wrote a burst.",
    ),
    *_group(
        "commands",
        dram_activates="The DRAM opened a row.",
        dram_refreshes="The DRAM refreshed.",
        tensor_commands="The tensor engine finished a command.",
    ),
    Counter("array_cycles", "core cycles", "A row of activations entered the systolic array."),
]
