"""The syntax tree of a PTX module."""

from dataclasses import dataclass, field

from warploom.arch.errors import CompileError

Place = tuple[str, int]
"""A file and a line in it."""

#: The bits of each fundamental type.
BITS = {f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)}
BITS |= {"pred": 1, "f16": 16, "bf16": 16, "f64": 64}
BITS |= dict.fromkeys(["f32", "tf32", "f16x2", "bf16x2"], 32)


def refusal(place: Place, cause: str) -> CompileError:
    """An error at a line, in the form that compilers use."""
    return CompileError(f"{place[0]}:{place[1]}: error: {cause}")


@dataclass(frozen=True, slots=True)
class Real:
    """A floating-point literal, as the bits of a float (``width`` 32) or of a double (64)."""

    bits: int
    width: int


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, function or label, plus ``offset``. ``!p`` is ``negated``."""

    text: str
    offset: int = 0
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Address:
    """``[base + offset]``."""

    base: Name | None
    offset: int


@dataclass(frozen=True, slots=True)
class Group:
    """Operands in braces or parentheses, or the two results of ``a|b``."""

    items: tuple["Operand", ...]


@dataclass(frozen=True, slots=True)
class ByteOf:
    """In an initialiser, byte ``index`` of the address of ``name``."""

    name: Name
    index: int


Operand = int | Real | Name | Address | Group
Initial = int | Real | Name | ByteOf


@dataclass(eq=False, slots=True)
class Variable:
    """``count`` elements of ``type`` in a state space: ``reg``, ``param``, ``shared`` and so on."""

    name: str
    space: str
    type: str
    place: Place
    count: int = 1
    alignment: int = 1
    is_array: bool = False
    is_external: bool = False
    is_pointer: bool = False
    initial: list[Initial] = field(default_factory=list)

    @property
    def size(self) -> int:
        """In bytes."""
        return self.count * max(1, BITS[self.type] // 8)


@dataclass(eq=False, slots=True)
class Label:
    """A place to jump to; or, with ``targets``, the name of a table of such places."""

    name: str
    targets: list[str] | None = None


@dataclass(eq=False, slots=True)
class Scope:
    """What is declared between a pair of braces."""

    outer: "Scope | None"
    names: "dict[str, Variable | Label | Function | Group]" = field(default_factory=dict)
    ranges: dict[str, Variable] = field(default_factory=dict)  # ``%r<9>`` declares %r0 to %r8.

    def find(self, text: str) -> "Variable | Label | Function | Group | None":
        """The innermost declaration of a name. A vector register is a group of its elements."""
        if found := self.names.get(text):
            return found
        stem = text.rstrip("0123456789")
        for cut in range(len(stem), len(text)):
            family = self.ranges.get(text[:cut])
            if family and int(text[cut:]) < family.count:
                self.names[text] = Variable(text, "reg", family.type, family.place)
                return self.names[text]
        return self.outer.find(text) if self.outer else None


@dataclass(slots=True)
class Statement:
    """An instruction, such as ``@p add.s32 a, b, 1;``. Its ``opcode`` has all the modifiers."""

    opcode: str
    operands: list[Operand]
    guard: Name | None
    scope: Scope
    place: Place
    line: int  # In the PTX.


@dataclass(eq=False, slots=True)
class Function:
    """A kernel (``.entry``) or a ``.func``. One that is only declared has no ``body``."""

    name: str
    is_kernel: bool
    place: Place
    parameters: list[Variable] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    tuning: dict[str, list[int]] = field(default_factory=dict)  # ``maxntid``, ``maxnreg``, ...
    body: list[Statement | Label] | None = None
    lines: range = range(0)  # Of the PTX that defines it.


@dataclass
class Module:
    """A whole file. A debug section is a list of labels, and of data with its size in bytes."""

    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    # Clang declares a shared array in the one function that uses it. A table may point at it.
    inner_shared: dict[str, Variable] = field(default_factory=dict)
    sections: dict[str, list[Label | tuple[int, str]]] = field(default_factory=dict)
