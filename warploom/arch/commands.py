"""The six registers of a tensor or copy command, as one record with the first register lowest.

A command with an empty shape (m, n, k, rows or row_bytes of 0) is dropped. Otherwise each tile must
lie within its window (OUTSIDE_MEMORY) and be aligned as stated (MISALIGNED). A pitch is the
distance in bytes from one row to the next. A command sees every earlier store of its core.
"""

from warploom.arch.records import Record

#: D = A @ B, or D + A @ B with ``accumulate``. A (m x k) and B (k x n) are in shared memory and
#: D (m x n) in accumulator memory, all row-major; a transposed operand is stored k x m, or n x k.
#: Addresses and pitches are multiples of 4. ``format`` is an MmaFormat that the array has (else
#: ILLEGAL_INSTRUCTION), and only INT8 can be unsigned (likewise).
MMA = Record(
    a=32,
    b=32,
    d=32,
    a_pitch=16,
    b_pitch=16,
    d_pitch=16,
    accumulate=1,
    transpose_a=1,
    transpose_b=1,
    format=2,
    unsigned_a=1,
    unsigned_b=1,
    reserved=9,
    m=10,
    n=10,
    k=12,
)

#: Moves ``rows`` rows of ``row_bytes`` between global memory and shared or accumulator memory.
#: ``local`` and ``local_pitch`` are multiples of 4; for accumulators, so is ``row_bytes``. The
#: global side may have any alignment. ``local_pitch``, ``rows`` and ``row_bytes`` are below
#: COPY_LIMIT (else OUTSIDE_MEMORY). With ``streaming`` its lines take no new place in the L2.
COPY = Record(
    remote=32, local=32, remote_pitch=32, local_pitch=31, streaming=1, rows=32, row_bytes=32
)
COPY_LIMIT = 1 << 16
