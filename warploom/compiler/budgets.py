"""How many registers each kernel is compiled for.

A core has 64 registers for every thread that it can hold. A kernel that takes more leaves room for
fewer threads, and a large block of it may not fit at all. A binary does not know its GPU or its
launches, so such a kernel is compiled several times, and a launch takes the best version that fits.

A version is kept only if the compiler expects it to save 4% of the work.
"""

import math

from warploom.arch.config import WARP_SIZE
from warploom.arch.errors import CompileError
from warploom.arch.isa import REGISTER_STEP, REGISTERS, SHORT_REGISTERS
from warploom.compiler.backend.allocation import RESERVED, Clobbers
from warploom.compiler.backend.calling import FEWEST_REGISTERS
from warploom.compiler.backend.ir import Function
from warploom.compiler.backend.passes import Routine, generate
from warploom.compiler.backend.scheduling import peak_pressure
from warploom.compiler.ptx import syntax

#: The registers of a core that ``__launch_bounds__`` reckons with: those of ``default``.
CORE_REGISTERS = 65536

#: A version with more registers has to spare this share of the work to be worth its occupancy.
_WORTHWHILE = 0.04


def limit_for(most: int | None) -> int:
    """The limit of the allocator for a thread with at most that many registers."""
    if most is not None and (type(most) is not int or most < FEWEST_REGISTERS):
        raise CompileError(f"a thread needs at least {FEWEST_REGISTERS} registers, not {most!r}")
    return REGISTERS if most is None or most >= REGISTERS - 1 else most - most % REGISTER_STEP


def most_threads(kernel: syntax.Function) -> int | None:
    """In a block, by the kernel's ``__launch_bounds__``."""
    sides = kernel.tuning.get("maxntid") or kernel.tuning.get("reqntid")
    return math.prod(sides) if sides else None


def kernel_limit(kernel: syntax.Function, limit: int) -> int:
    """The module's ``limit``, or less, so that the blocks which the kernel asks for fit a core."""
    if threads := most_threads(kernel):
        blocks = max(1, *kernel.tuning.get("minnctapersm", [1]))
        share = CORE_REGISTERS // (-(-threads // WARP_SIZE) * WARP_SIZE * blocks)
        limit = min(limit, limit_for(max(share, SHORT_REGISTERS)))
    return min(limit, limit_for(kernel.tuning.get("maxnreg", [None])[0]))


def registers_of(routine: Routine) -> int:
    """How many a thread has to be allotted."""
    return -(-(max(routine.changes) + 1) // REGISTER_STEP) * REGISTER_STEP


def versions(kernel: Function, limit: int, clobbers: Clobbers) -> list[Routine]:
    """An optimised kernel in falling numbers of registers. The last version fits every block."""
    found: list[Routine] = []
    if peak_pressure(kernel) + len(RESERVED) <= SHORT_REGISTERS * 3 // 4:
        limit = min(limit, SHORT_REGISTERS)
    tiers = [tier for tier in (SHORT_REGISTERS, 2 * SHORT_REGISTERS) if tier < limit]
    for tier in [*tiers, limit]:
        routine = generate(kernel if tier == limit else kernel.clone(), tier, clobbers)
        if not found or routine.cost < found[0].cost * (1 - _WORTHWHILE):
            found.insert(0, routine)
        if not routine.was_cramped:
            break
    return found
