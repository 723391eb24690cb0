"""The calling convention.

A call puts its return address in ``ra``, and the words of its arguments in ARGUMENTS, where the
results come back. If they are too many, they lie in the caller's frame and an address is passed.
A module is a whole program, so no function saves registers for its caller. Instead callees are
compiled first, and a caller keeps its values out of the registers that they really change.
"""

from warploom.compiler.backend.ir import Function, Instruction, Operand

RETURN_ADDRESS, STACK_POINTER = 1, 2
CALLEE_ADDRESS = 5
STACK_GROWTH = 6  # The bytes that the caller has allocated at run time, below its frame.
ARGUMENTS = range(10, 22)

#: The fewest registers that a function can be compiled for.
FEWEST_REGISTERS = 24


def fixed_registers(function: Function, instruction: Instruction) -> dict[Operand, int]:
    """The results and operands of an instruction that have to be in particular registers."""
    results, operands = instruction.results, instruction.operands
    if instruction.op in ("enter", "return"):
        return dict(zip(results + operands, [RETURN_ADDRESS, *ARGUMENTS], strict=False))
    if instruction.op != "call":
        return {}
    fixed: dict[Operand, int] = dict(zip(results, ARGUMENTS, strict=False))
    if not instruction.name:
        fixed[operands[0]], operands = CALLEE_ADDRESS, operands[1:]
    if function.grows_stack:
        fixed[operands[-1]], operands = STACK_GROWTH, operands[:-1]
    return fixed | dict(zip(operands, ARGUMENTS, strict=False))
