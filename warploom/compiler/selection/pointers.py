"""Find the 64-bit registers that hold addresses of this GPU's memory.

Such addresses have 32 bits, so two of them are compared by their low halves. Otherwise a loop that
steps a pointer up to another would carry and compare the upper halves in every round. A pointer
that is only carried, such as one of the host's, is never converted to a state space, so it is safe.
"""

from collections import defaultdict

from warploom.compiler.ptx.syntax import Function, Name, Operand, Statement, Variable

_STEPS = ("add.s64", "add.u64")
_COPIES = ("mov.b64", "mov.u64")


def address_registers(function: Function) -> set[Variable]:
    """Those that are only ever set to a variable's address or a converted pointer, plus offsets."""
    settings: dict[Variable, list[Statement]] = defaultdict(list)
    for each in function.body or []:
        if isinstance(each, Statement) and each.operands:
            first = each.operands[0]
            for result in getattr(first, "items", [first]):
                if register := _variable(each, result):
                    settings[register].append(each)

    def is_address(statement: Statement, operand: Operand) -> bool:
        named = _variable(statement, operand)
        return named is not None and (
            named in found or named.space in ("shared", "global", "const")
        )

    def sets_address(statement: Statement) -> bool:
        if statement.opcode in _STEPS + _COPIES:
            return any(is_address(statement, operand) for operand in statement.operands[1:])
        return statement.opcode == "cvta.to.global.u64"

    # Every register is taken for one until it is shown not to be, so that loops are seen through.
    found = set(settings)
    while doubtful := {each for each in found if not all(map(sets_address, settings[each]))}:
        found -= doubtful
    return found


def _variable(statement: Statement, operand: Operand) -> Variable | None:
    named = statement.scope.find(operand.text) if isinstance(operand, Name) else None
    return named if isinstance(named, Variable) else None
