"""The test plan: the cases that the block tests must bring about.

``docs/verification.md`` lists these groups. Each is sampled by the test that `PLAN` names for it,
and that test fails if one of the cases never happens. pytest ends with the hits of each case.

To add a case, describe it in its group, sample it in the group's test, and run
``python -m warploom.cli.reference_tables``.
"""

from warploom.arch.counters import ISSUE_SLOTS
from warploom.tb.lib.coverage import Covergroup

CORE = Covergroup(
    "Stall causes and barriers, in a core that runs programs",
    {
        **{counter.name: counter.definition for counter in ISSUE_SLOTS},
        "divergent_branch": "A branch splits a warp.",
        "whole_warp_at_barrier": "All threads of a warp issue a barrier together.",
        "diverged_warp_at_barrier": "A barrier issues for only some of a warp's threads.",
    },
)

DIVERGENCE = Covergroup(
    "Divergence at a barrier",
    {
        "part_waits": "Some threads stop at a barrier, and the rest of their warp runs on.",
        "rest_arrives": "The other threads reach a barrier too, and so the warp arrives.",
        "rest_exits": "The other threads exit instead, and so the warp arrives.",
        "deadlock": "The other threads wait for these at a vote, which is a fault.",
    },
)

QUEUE = Covergroup(
    "The FIFO that most blocks are built with",
    {
        "full": "An item is on offer, and the queue has no room.",
        "empty": "The consumer is ready, and the queue has nothing.",
        "in_and_out": "One item enters while another leaves.",
        "leaves_when_full": "An item leaves a full queue while the next is waiting to enter.",
    },
)

INSTRUCTION_BUFFER = Covergroup(
    "Instruction buffers",
    {
        "all_empty": "No warp has an instruction.",
        "all_full": "No warp has room for another.",
    },
)

UNIT_QUEUE = Covergroup(
    "The queue in front of an execution unit",
    {
        "empty": "No instruction has booked a place.",
        "booked_out": "Every place is booked, so that nothing may issue to the unit.",
    },
)

REGISTER_BANKS = Covergroup(
    "Bank conflicts in the register file",
    {
        "both_written": "The two write ports go to different banks in one cycle.",
        "write_conflict": "They want the same bank, and the slow port waits.",
    },
)

SHARED_BANKS = Covergroup(
    "Bank conflicts in shared memory",
    {
        "broadcast": "All lanes read one word, in one pass.",
        "conflict_free": "Each lane reads a bank of its own, in one pass.",
        "two_way": "An access takes two passes.",
        "all_one_bank": "An access takes a pass for each lane.",
        "conflict_while_stalled": "The banks are busy while lanes still wait for their pass.",
    },
)

COALESCER = Covergroup(
    "Coalescing",
    {
        "one_line": "All lanes share one request.",
        "some_lines": "The lanes need several requests, but fewer than one each.",
        "line_per_lane": "Each lane needs a request of its own.",
    },
)

L1 = Covergroup(
    "The L1 cache",
    {
        "hit": "A read finds its line.",
        "miss": "A read does not find it.",
        "miss_queue_full": "A read must wait, although the next level would take a request.",
        "core_stalls": "The core leaves a response waiting.",
    },
)

DRAM_QUEUE = Covergroup(
    "The DRAM controller's request queue",
    {
        "full": "A request is on offer, and the queue has no room.",
        "empty": "The queue holds nothing.",
        "row_conflict": "A bank has requests, but none for its open row.",
    },
)

REFRESH = Covergroup(
    "DRAM refresh",
    {
        "between_bursts": "A refresh comes while no AXI burst is under way.",
        "in_read_burst": "A refresh comes between the first and last lines of a read burst.",
        "in_write_burst": "The same happens to a write burst.",
    },
)

TILES = Covergroup(
    "Ragged tiles in the matrix engine",
    {
        "whole": "K and N are multiples of the array's depth and width.",
        "ragged_k": "The last pass over K fills only some of the array's rows.",
        "ragged_n": "The last pass over N fills only some of its columns.",
        "ragged_both": "Both happen in one product of several passes each way.",
        "one_element": "M, N and K are all 1.",
        "ragged_a_transposed": "A ragged product reads A transposed.",
        "ragged_b_transposed": "A ragged product reads B transposed.",
        "ragged_accumulates": "A ragged product adds to the sums that are there.",
    },
)

WARP_PRODUCTS = Covergroup(
    "Warp-level products",
    {
        "buffer_full": "Every place for fragments is booked, so no product can issue.",
        "result_waits": "The register file does not take a result.",
        "array_stands_still": "Both places for results are full, and the array has another.",
        "throttled": "The throttle holds a column back.",
    },
)

ASYNC_COPIES = Covergroup(
    "Asynchronous copies",
    {
        "queue_full": "A copy is on offer, and there is no room for its landing.",
        "only_zeros": "No lane of a copy reads anything.",
        "banks_busy": "A copy has its data, and waits for shared memory.",
    },
)

#: Each group, by the test that must hit all of its cases.
PLAN = {
    "tb/core/test_core.py": CORE,
    "tb/core/simt/test_control_unit.py": DIVERGENCE,
    "tb/parts/test_queue.py": QUEUE,
    "tb/core/frontend/test_instruction_buffer.py": INSTRUCTION_BUFFER,
    "tb/core/execute/test_unit_queue.py": UNIT_QUEUE,
    "tb/core/execute/test_register_file.py": REGISTER_BANKS,
    "tb/core/load_store/test_bank_scheduler.py": SHARED_BANKS,
    "tb/core/load_store/test_coalescer.py": COALESCER,
    "tb/memory/test_l1_cache.py": L1,
    "tb/memory/test_dram_queue.py": DRAM_QUEUE,
    "tb/memory/test_dram_controller.py": REFRESH,
    "tb/tensor/test_matrix_engine.py": TILES,
    "tb/tensor/test_warp_engine.py": WARP_PRODUCTS,
    "tb/core/load_store/test_async_copies.py": ASYNC_COPIES,
}
