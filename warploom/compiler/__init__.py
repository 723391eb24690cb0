"""CUDA C++ to ELF, with a stock clang.

Clang's NVPTX target turns CUDA into PTX, and the rest does what ``ptxas`` does. PTX is the meeting
point because its optimiser knows that threads diverge, every offset in it is in bytes, and real
kernels contain it inline anyway. Each file holds one step, and opens with what that step is for.

- ``front_end`` runs clang, with the help of ``dialect`` and ``semantics``.
- ``ptx/`` builds a syntax tree, and knows no opcode.
- ``linking`` finds what each kernel reaches, and compiles callees first.
- ``selection/`` expands each statement into machine instructions in SSA form. A 64-bit register
  becomes two halves.
- ``backend/`` optimises, schedules, allocates registers, and orders blocks so that divergent
  threads meet early. Its ``passes`` has the order. The allocator does not choose banks: each bank
  of the register file has three read ports, so no read can conflict.
- ``elf`` writes the result, whose format ``binary`` describes.

Doubles, 64-bit division, ``mbarrier`` and the atomics that the hardware lacks are C functions in
``support/``, which take the same route. ``projects/`` joins several files into one module.
"""

from warploom.compiler.binary import Argument, Binary, KernelInfo
from warploom.compiler.driver import compile_cuda

__all__ = ["Argument", "Binary", "KernelInfo", "compile_cuda"]
