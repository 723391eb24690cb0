"""The passes of the back end, in their order.

    dead code > simplify > addresses > merging > combining > immediates > hoisting      (optimise)
    scheduling > out of SSA > coalescing, spilling, allocation > layout > assembling    (generate)

A kernel goes through the second line once for each number of registers that it is compiled for.
"""

from dataclasses import dataclass

from warploom.arch.isa import SHORT_REGISTERS
from warploom.compiler.backend.addresses import fold_offsets
from warploom.compiler.backend.allocation import RESERVED, Clobbers, allocate
from warploom.compiler.backend.assembling import Code, assemble
from warploom.compiler.backend.combining import combine
from warploom.compiler.backend.dead_code import remove_dead_code, simplify_branches
from warploom.compiler.backend.flow import frequencies
from warploom.compiler.backend.hoisting import hoist_invariants
from warploom.compiler.backend.immediates import place_constants
from warploom.compiler.backend.ir import Function
from warploom.compiler.backend.known_bits import STACK_ALIGNMENT
from warploom.compiler.backend.layout import lay_out
from warploom.compiler.backend.lowering import lower
from warploom.compiler.backend.merging import merge_accesses
from warploom.compiler.backend.scheduling import peak_pressure, schedule
from warploom.compiler.backend.simplify import simplify
from warploom.compiler.backend.spilling import LOAD_COST, STORE_COST

#: Registers that scheduling leaves to the allocator, which cannot fill every gap.
_ALLOCATORS_SHARE = 6
#: How many more registers scheduling may take in a kernel that needs over 64 anyway.
_LOOK_AHEAD = 16


@dataclass
class Routine:
    """A finished function."""

    name: str
    code: Code
    changes: frozenset[int]  # The registers that it or its callees use.
    frame: int | None  # None if it calls through a pointer or allocates at run time.
    spills: int  # Instructions that put a register on the stack.
    cost: float  # A guess at the instructions that it runs.
    was_cramped: bool  # More registers would have made it better.


def optimise(function: Function, *, debug: bool = False) -> None:
    """With ``debug``, every instruction stays at the line that it belongs to."""
    remove_dead_code(function)
    if not debug:
        simplify_branches(function)
        simplify(function)
        simplify_branches(function)
        fold_offsets(function)
        remove_dead_code(function)
        merge_accesses(function)
    combine(function)
    place_constants(function)
    remove_dead_code(function)
    if not debug:
        hoist_invariants(function)


def generate(function: Function, limit: int, clobbers: Clobbers, *, debug: bool = False) -> Routine:
    """Finish an optimised function in ``limit`` registers. It is used up by that."""
    if not debug:
        needed = peak_pressure(function) + len(RESERVED) + _ALLOCATORS_SHARE
        tier = -(-needed // SHORT_REGISTERS) * SHORT_REGISTERS
        wanted = min(limit, tier, max(needed + _LOOK_AHEAD, SHORT_REGISTERS))
        schedule(function, wanted - len(RESERVED) - _ALLOCATORS_SHARE)
    registers, spiller = allocate(function, limit, clobbers)
    function.reserve(0, STACK_ALIGNMENT)

    changes, cost, spills = set(registers.values()), 0.0, 0
    is_open = function.grows_stack
    for block, frequency in frequencies(function).items():
        block.instructions = [
            each
            for each in block.instructions
            if each.op != "copy" or registers[each.results[0]] != registers.get(each.operands[0])
        ]
        for each in block.instructions:
            if each in spiller.accesses:
                spills += each.op == "sw"
                cost += frequency * (STORE_COST if each.op == "sw" else LOAD_COST)
            else:
                cost += frequency
            if each.op == "call":
                changes.update(clobbers(each))
                is_open |= not each.name
    if debug:  # Debug information knows a scope by the labels at its ends.
        function.blocks.sort(key=lambda block: block.number)
    else:
        lay_out(function)
    code, frame = assemble(lower(function, registers)), None if is_open else function.frame
    following = len(code.text)
    for label in reversed(function.labels):  # One in code that cannot run stands for the next.
        following = code.labels.setdefault(label, following)
    return Routine(
        function.name, code, frozenset(changes), frame, spills, cost, spiller.has_spilled
    )
