"""From Triton IR to CUDA C++.

A tensor is not laid out over registers. It is either a *formula* for the element at any index, or,
where there is none, a *buffer*. Broadcasts, reshapes and transposes only change the index. The
threads of a block go through elements in *sweeps*, and each does all that it can in registers.

    parser > rewrites > schedule > buffers > hazards > kernel

A buffer lies in shared memory, or in global memory when that is full. Analysis finds these cases:

- Accesses that are whole, aligned rectangles in this block go 16 bytes at a time, without masks.
- An operand of ``tl.dot`` that is a rectangle, masked or not, becomes a copy command. In a loop it
  goes into two buffers in turn. Rows that wrap, as with ``offsets % n`` in a block at the edge, and
  pointers that a branch sets are loaded by the lanes instead.
- Sums that a loop carries stay in the accumulators, and the lanes scale them there.
- A loop of products so small that their commands take longer is left to one warp.
- A tensor of pointers that a loop moves along becomes a formula and one offset.
- A product that does not fit the memories becomes several, through global memory.
"""

from warploom.triton.lowering.kernel import Lowered, lower

__all__ = ["Lowered", "lower"]
