"""Merge neighbouring loads, and neighbouring stores, into accesses of 8 or 16 bytes.

A wide access must be aligned to its size. Clang merges those whose types promise that. This pass
finds more from the known low bits of the address: it knows where each shared variable lies.
"""

from collections import defaultdict

from warploom.arch.isa import BY_NAME
from warploom.compiler.backend.aliasing import conflict, location
from warploom.compiler.backend.ir import ONES, Block, Effect, Function, Instruction
from warploom.compiler.backend.known_bits import KnownBits

_TWICE_AS_WIDE = [{"lw": "ld", "sw": "sd"}, {"ld": "lq", "sd": "sq"}]

#: A merged value is live from the first load on, or until the last store. That costs a register.
_REACH = 96


def merge_accesses(function: Function) -> None:
    """Words become pairs, and then pairs become quads."""
    bits = KnownBits(function)
    for block in function.blocks:
        for wider in _TWICE_AS_WIDE:
            _merge_pairs(block, wider, bits)


def _merge_pairs(block: Block, wider: dict[str, str], bits: KnownBits) -> None:
    slots: list[Instruction | None] = list(block.instructions)
    waiting: dict[tuple[object, ...], dict[int, int]] = defaultdict(dict)  # Positions by offset.
    for position, access in enumerate(block.instructions):
        if access.op not in wider or access.effect is Effect.ORDERED:
            continue
        (base, symbol), offset = location(access)
        size, (zeros, ones) = BY_NAME[access.op].size, bits.of(base)
        if symbol or ~(zeros | ones) & 2 * size - 1 or (ones + offset) % size:
            continue
        is_upper = (ones + offset) % (2 * size) != 0
        seen = waiting[access.op, access.name, base]
        earlier = seen.pop(offset + (-size if is_upper else size) & ONES, None)
        partner = None if earlier is None else slots[earlier]
        if earlier is None or not partner or position - earlier > _REACH:
            seen[offset] = position
            continue
        # A load joins the earlier one, and a store the later one.
        moved, stays, leaves = (access, earlier, position)
        if access.effect is Effect.STORE:
            moved, stays, leaves = (partner, position, earlier)
        between = (each for each in slots[earlier + 1 : position] if each)
        passed = (each for each in between if each.effect is not Effect.NONE)
        if moved.effect is not Effect.NONE and any(conflict(moved, each) for each in passed):
            seen[offset] = position
            continue
        lower, upper = (partner, access) if is_upper else (access, partner)
        slots[stays], slots[leaves] = _joined(wider[access.op], lower, upper), None
    block.instructions = [each for each in slots if each]


def _joined(op: str, lower: Instruction, upper: Instruction) -> Instruction:
    results, operands = lower.results + upper.results, lower.operands + upper.operands[1:]
    return Instruction(op, results, operands, lower.place, lower.constant, name=lower.name)
