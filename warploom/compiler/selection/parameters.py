"""Parameters and results: the ``.param`` state space, on entry, at a call and on return.

A kernel's arguments lie in memory one after the other, each at its own alignment, as the fields of
a struct would. A function's are words in registers, as ``backend/calling.py`` says.
"""

from collections.abc import Sequence

from warploom.arch.isa import Csr
from warploom.compiler.backend.calling import ARGUMENTS
from warploom.compiler.backend.ir import ONES, STACK, Operand
from warploom.compiler.backend.known_bits import STACK_ALIGNMENT
from warploom.compiler.ptx import syntax
from warploom.compiler.ptx.syntax import Address, Group, Name, Statement, Variable
from warploom.compiler.selection.builder import Words
from warploom.compiler.selection.context import Selection, selects

_RETURN_ADDRESS = "return address"


def kernel_layout(parameters: Sequence[Variable]) -> list[int]:
    """The offset of each of a kernel's arguments."""
    offsets, end = [], 0
    for parameter in parameters:
        offsets.append(-(-end // parameter.alignment) * parameter.alignment)
        end = offsets[-1] + parameter.size
    return offsets


def _words(variable: Variable) -> int:
    return -(-variable.size // 4)


def _block_layout(counts: Sequence[int]) -> list[int]:
    """For what is passed in memory, from the words of each: the offsets, and then the size."""
    offsets = [0]
    for count in counts:
        offsets.append(offsets[-1] + -(-4 * count // STACK_ALIGNMENT) * STACK_ALIGNMENT)
    return offsets


def _in_memory(results: Sequence[int], arguments: Sequence[int]) -> tuple[bool, bool]:
    """Whether the results, and whether the arguments, are too many words for the registers."""
    far_results = sum(results) > len(ARGUMENTS)
    return far_results, sum(arguments) + far_results > len(ARGUMENTS)


def enter(s: Selection) -> None:
    """The first instructions of a function."""
    source = s.source
    if source.is_kernel:
        base = s.op("csrr", constant=Csr.ARGUMENTS)
        offsets = kernel_layout(source.parameters)
        s.addresses |= {p: (base, at) for p, at in zip(source.parameters, offsets, strict=True)}
        return
    results, counts = [*map(_words, source.results)], [*map(_words, source.parameters)]
    far_results, far_arguments = _in_memory(results, counts)
    incoming = iter(s.emit("enter", 1 + far_results + (1 if far_arguments else sum(counts))))
    s.set(_RETURN_ADDRESS, next(incoming))
    for is_far, variables in [(far_results, source.results), (far_arguments, source.parameters)]:
        if is_far:
            base, offsets = next(incoming), _block_layout([*map(_words, variables)])
            s.addresses |= {v: (base, at) for v, at in zip(variables, offsets, strict=False)}
    pointed_at = _pointed_at(source)
    for parameter in source.parameters:
        if parameter.space == "reg" and far_arguments:
            _set_words(s, parameter, _load_words(s, s.address_of(parameter), _words(parameter)))
        elif not far_arguments:
            words = [next(incoming) for _ in range(_words(parameter))]
            _set_words(s, parameter, words)
            if parameter in pointed_at and parameter.space == "param":
                s.addresses[parameter] = STACK, s.reserve(4 * len(words), STACK_ALIGNMENT)
                _store_words(s, s.address_of(parameter), words)


def _pointed_at(function: syntax.Function) -> set[object]:
    """All whose address the function takes."""
    moves = (each for each in function.body or [] if isinstance(each, Statement))
    return {
        each.scope.find(operand.text)
        for each in moves
        if each.opcode.startswith(("mov", "cvta"))
        for operand in each.operands[1:]
        if isinstance(operand, Name)
    }


def _set_words(s: Selection, variable: Variable, words: Sequence[Operand]) -> None:
    for n, word in enumerate(words):
        s.set((variable, n), word)


def _get_words(s: Selection, variable: Variable) -> Words:
    return tuple(s.get((variable, n)) for n in range(_words(variable)))


def _load_words(s: Selection, address: Operand, count: int) -> Words:
    return tuple(s.emit("lw", 1, [address], 4 * n)[0] for n in range(count))


def _store_words(s: Selection, address: Operand, words: Sequence[Operand]) -> None:
    for n, word in enumerate(words):
        s.emit("sw", 0, [address, word], 4 * n)


def held_in_registers(s: Selection, address: syntax.Operand) -> tuple[Variable, int] | None:
    """The parameter and the offset in it, unless the address is one of memory."""
    named = s.declared(address.base) if isinstance(address, Address) and address.base else None
    if not isinstance(named, Variable) or named.space != "param" or named in s.addresses:
        return None
    assert isinstance(address, Address)
    if not 0 <= address.offset < named.size:
        raise s.refuse(f"{named.name} has only {named.size} bytes")
    return named, address.offset


def read_held(s: Selection, parameter: Variable, offset: int, size: int) -> Words:
    """``ld.param`` from registers."""
    words = tuple(s.get((parameter, offset // 4 + n)) for n in range(-(-size // 4)))
    return (s.op("srl", words[0], offset % 4 * 8),) if offset % 4 else words


def write_held(s: Selection, parameter: Variable, offset: int, size: int, words: Words) -> None:
    """``st.param`` to registers."""
    if size < min(4, parameter.size):
        mask, shift = (1 << 8 * size) - 1, offset % 4 * 8
        others = s.op("and", s.get((parameter, offset // 4)), ONES ^ mask << shift)
        words = (s.op("or", others, s.op("sll", s.op("and", words[0], mask), shift)),)
    for n, word in enumerate(words):
        s.set((parameter, offset // 4 + n), word)


@selects("ret")
def leave(s: Selection) -> None:
    """Return from a function, or end a kernel's thread."""
    s.has("uni")
    if s.source.is_kernel:
        return s.end_block("exit")
    words: list[Operand] = []
    for result in s.source.results:
        if result not in s.addresses:
            words += _get_words(s, result)
        elif result.space == "reg":
            _store_words(s, s.address_of(result), _get_words(s, result))
    return s.end_block("return", [s.get(_RETURN_ADDRESS), *words])


@selects("call")
def _call(s: Selection) -> None:
    s.has("uni")
    rest = list(s.operands(1, 2, 3, 4))
    targets = s.items(rest.pop(0)) if isinstance(rest[0], Group) and len(rest) > 1 else []
    callee = s.declared(rest[0])
    given = s.items(rest[1]) if len(rest) > 1 and isinstance(rest[1], Group) else []
    known = callee if isinstance(callee, syntax.Function) and callee.body is not None else None
    if known and (known.is_kernel or len(known.parameters) != len(given)):
        raise s.refuse(f"{known.name} cannot be called with these arguments")

    results = [_variable(s, target) for target in targets]
    arguments = [
        s.read(each, known.parameters[n].type) if known and not isinstance(each, Name) else
        _get_words(s, _variable(s, each))
        for n, each in enumerate(given)
    ]  # fmt: skip
    counts = [*map(_words, known.results if known else results)]
    far_results, far_arguments = _in_memory(counts, [*map(len, arguments)])
    passed = [word for argument in arguments for word in argument]
    if far_arguments:
        passed, addresses = _reserve(s, [*map(len, arguments)])
        for address, argument in zip(addresses, arguments, strict=True):
            _store_words(s, address, argument)
    pointer, addresses = _reserve(s, counts) if far_results else ([], [])

    is_direct = isinstance(callee, syntax.Function)
    name = s.linker.symbol(callee, s.place) if is_direct else ""
    passed = [*([] if is_direct else [s.word(rest[0])]), *pointer, *passed]
    returned = iter(s.call(name, passed, 0 if far_results else sum(counts)))
    for n, (result, count) in enumerate(zip(results, counts, strict=False)):
        words = _load_words(s, addresses[n], count) if far_results else returned
        _set_words(s, result, [word for _, word in zip(range(count), words, strict=False)])


def _variable(s: Selection, operand: syntax.Operand) -> Variable:
    variable = s.declared(operand)
    if not isinstance(variable, Variable) or variable.space not in ("reg", "param"):
        raise s.refuse("what is passed has to be a register or a parameter")
    return variable


def _reserve(s: Selection, counts: Sequence[int]) -> tuple[list[Operand], list[Operand]]:
    """Room in the frame: its address alone in a list, and the address of each part."""
    *offsets, size = _block_layout(counts)
    start = s.reserve(size, STACK_ALIGNMENT)
    addresses: list[Operand] = [s.op("add", STACK, start + offset) for offset in offsets]
    return addresses[:1], addresses
