"""Parse operands, constant expressions and initialisers."""

import operator
import struct
from collections.abc import Callable

from warploom.compiler.ptx.syntax import Address, ByteOf, Group, Initial, Name, Operand, Real
from warploom.compiler.ptx.tokens import Tokens, is_name

#: The binary operators of constant expressions, with their precedence.
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, b: a << b % 64),
    ">>": (4, lambda a, b: a >> b % 64),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, operator.mul),
    "/": (6, lambda a, b: abs(a) // abs(b) * (1 if a * b >= 0 else -1)),
    "%": (6, operator.mod),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda a: int(not a),
}
_REAL_WIDTHS = {"0f": 32, "0d": 64}
_WARP_SIZE = "WARP_SZ"


def operand(tokens: Tokens) -> Operand:
    """One operand of an instruction."""
    token = tokens.peek()
    if _is_symbol(token):
        name = Name(tokens.take(), _offset(tokens))
        return Group((name, Name(tokens.name()))) if tokens.accept("|") else name
    if tokens.accept("["):
        base = Name(tokens.take()) if _is_symbol(tokens.peek()) else None
        address = Address(base, _offset(tokens) if base else integer(tokens))
        tokens.expect("]")
        return address
    if token == "{" or (token == "(" and (_is_symbol(tokens.peek(1)) or tokens.peek(1) == ")")):
        return group(tokens)
    if token == "!" and _is_symbol(tokens.peek(1)):
        tokens.take()
        return Name(tokens.take(), negated=True)
    return constant(tokens)


def group(tokens: Tokens) -> Group:
    """Operands between braces or parentheses."""
    closing, items = "}" if tokens.take() == "{" else ")", []
    while not tokens.accept(closing):
        if items:
            tokens.expect(",")
        items.append(operand(tokens))
    return Group(tuple(items))


def initialiser(tokens: Tokens, lengths: list[int]) -> list[Initial]:
    """The elements after a variable's ``=``. ``lengths`` are those of one row, one row of it..."""
    if not tokens.accept("{"):
        return [_initial(tokens)]
    elements: list[Initial] = []
    while not tokens.accept("}"):
        if elements:
            tokens.expect(",")
        if lengths and tokens.peek() == "{":
            row = initialiser(tokens, lengths[1:])
            elements += row + [0] * (lengths[0] - len(row))
        else:
            elements.append(_initial(tokens))
    return elements


def _initial(tokens: Tokens) -> Initial:
    if tokens.peek() == "generic" and tokens.peek(1) == "(":
        tokens.position += 2
        name = tokens.name()
        tokens.expect(")")
        return Name(name, _offset(tokens))
    if _is_symbol(tokens.peek()):
        return Name(tokens.take(), _offset(tokens))
    value = constant(tokens)
    if isinstance(value, int) and value > 0 and tokens.accept("("):  # As in 0xFF00(name).
        masked, index = _initial(tokens), (value.bit_length() - 1) // 8
        tokens.expect(")")
        if isinstance(masked, Name):
            return ByteOf(masked, index)
        if isinstance(masked, int):
            return (masked & value) >> 8 * index
        raise tokens.error("a mask applies to an address or an integer")
    return value


def integer(tokens: Tokens, above: int = 0) -> int:
    """A constant expression that is no float."""
    value = constant(tokens, above)
    if not isinstance(value, int):
        raise tokens.error("expected an integer in PTX, found a floating-point number")
    return value


def constant(tokens: Tokens, above: int = 0) -> int | Real:
    """A constant expression, up to the first operator whose precedence is not ``above`` this."""
    value = _term(tokens)
    while isinstance(value, int) and (found := _BINARY.get(tokens.peek())) and found[0] > above:
        tokens.take()
        try:
            value = found[1](value, integer(tokens, found[0]))
        except ZeroDivisionError:
            raise tokens.error("division by zero in a constant") from None
    return value


def _term(tokens: Tokens) -> int | Real:
    token = tokens.peek()
    if token in _UNARY:
        tokens.take()
        value = _term(tokens)
        if isinstance(value, int):
            return _UNARY[token](value)
        return Real(value.bits ^ (token == "-") << value.width - 1, value.width)
    if tokens.accept("("):
        value = constant(tokens)
        tokens.expect(")")
        return value
    try:
        value = _literal(token)
    except ValueError:
        raise tokens.unexpected("a number") from None
    tokens.take()
    return value


def _literal(token: str) -> int | Real:
    if token.isdigit():
        return int(token, 8 if token[0] == "0" else 10)
    if token == _WARP_SIZE:
        return 32
    if not token.removeprefix(".")[:1].isdigit():
        raise ValueError(token)
    prefix = token[:2].lower()
    if prefix in _REAL_WIDTHS and 4 * len(token[2:]) == _REAL_WIDTHS[prefix]:
        return Real(int(token[2:], 16), _REAL_WIDTHS[prefix])
    if token.endswith("U"):
        return _literal(token[:-1])
    if prefix in ("0x", "0b"):
        return int(token, 0)
    return Real(int.from_bytes(struct.pack("<d", float(token)), "little"), 64)


def _offset(tokens: Tokens) -> int:
    return integer(tokens) if tokens.peek() in ("+", "-") else 0


def _is_symbol(token: str) -> bool:
    return is_name(token) and token != _WARP_SIZE
