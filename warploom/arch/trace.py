"""The records of the trace port.

The GPU's port has one channel for each kind below and core: ``trace[core].issue`` and so on, each
with ``valid`` and a ``payload`` that is the record's bits. Nothing is held back and nothing stalls.
Within a cycle, a reader takes a core's channels in the order of ``channels``.
"""

from warploom.arch.records import Record

#: A warp slot receives warp ``index`` of a block.
START = Record(warp=8, index=8, block_y=16, block_x=32, block_z=16, arguments=32)

#: An instruction is issued, in each warp's program order. Memory instructions act in the order of
#: their issue. A rendezvous shows each time that it is tried.
ISSUE = Record(pc=32, word=64, mask=32, warp=8)

#: A beat of a store, atomic or volatile load with lanes in global memory has reached the ordering
#: point. These come in each core's order of issue; their order over all cores is that of memory.
#: A store to several lines shows at its last one, and other cores may have come between them.
ORDERED = Record(reserved=8)

#: An engine has finished a command of a warp; one channel for each Engine.
ENGINE_DONE = Record(warp=8)


def write(lanes: int) -> Record:
    """A register is written: lane ``n`` is thread ``beat * lanes + n``, if its ``mask`` bit is set.

    One instruction's result may come in several parts. Writes to x0 do not show.
    """
    return Record(values=32 * lanes, mask=32, warp=8, register=8, beat=8)


def channels(lanes: int) -> dict[str, Record]:
    """The channels that tell what one core executes."""
    return {
        "start": START,
        "fast_write": write(lanes),
        "slow_write": write(lanes),
        "issue": ISSUE,
        "ordered": ORDERED,
        "tensor_done": ENGINE_DONE,
        "load_done": ENGINE_DONE,
        "store_done": ENGINE_DONE,
    }


#: The counters whose step in this cycle is part of a SAMPLE, with its width.
SAMPLED_COUNTERS = {
    **{"thread_instructions": 6, "copy_lines": 2, "divergent_branches": 1, "icache_misses": 1},
    **{"global_requests": 1, "shared_accesses": 1, "bank_conflicts": 1, "array_cycles": 1},
    **{"l1_hits": 1, "l1_misses": 1},
}

#: A core in one cycle. ``slot`` is the place in ISSUE_SLOTS of what became of it, and ``pc`` the
#: instruction of ``warp`` that issued or is waited for; 0 if the warp has yet to issue. ``far`` is
#: a request to global memory, and ``near`` an access to the banks: each with its instruction, the
#: bytes that lanes want of it, and whether it is for a stack. ``fast`` and ``slow`` are registers
#: that are complete. No field crosses a multiple of 64 bits.
SAMPLE = Record(
    **{"pc": 32, "far_pc": 32, "near_pc": 32, "slot": 4, "warp": 6},
    **{"far_bytes": 10, "far_stack": 1, "near_bytes": 10, "near_stack": 1},
    **{"fast_warp": 6, "fast_register": 8, "slow_warp": 6, "slow_register": 8},
    **SAMPLED_COUNTERS,
)

#: An engine takes a command. For a copy, ``m`` is its rows and ``n`` the bytes in each.
COMMAND = Record(pc=32, m=16, n=16, k=16, warp=8, engine=8)

#: What lies outside the cores, in one cycle: these counters' steps.
CHIP_SAMPLE = Record(
    busy_cycles=1,
    **dict.fromkeys(["l2_hits", "l2_misses", "dram_reads", "dram_writes"], 3),
    **dict.fromkeys(["dram_activates", "dram_refreshes"], 3),
)

#: What a profiler reads of each core. Channel ``len(PROFILE_CHANNELS)`` of core 0 is CHIP_SAMPLE.
PROFILE_CHANNELS = {
    "start": START,
    "sample": SAMPLE,
    "command": COMMAND,
    **dict.fromkeys(["tensor_done", "load_done", "store_done"], ENGINE_DONE),
}


def all_channels(lanes: int) -> dict[str, Record]:
    """Every channel that a core has."""
    return channels(lanes) | PROFILE_CHANNELS
