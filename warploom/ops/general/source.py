"""From terms that are to be stored to the CUDA of one kernel, and the values of its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warploom.ops.general.functions import call
from warploom.ops.general.terms import (
    BOOL,
    GUARD,
    INT,
    NARROW,
    Call,
    Formula,
    Place,
    Scalar,
    Shape,
    Term,
    Total,
    is_float,
    runs,
    scalar,
)

_USUAL_AXES = 6  # More of them than this, after neighbours have merged, need a kernel of their own.
_JOINS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}
_NARROW_TYPES = {
    "float16": "#include <cuda_fp16.h>\nusing float16 = half;\n",
    "bfloat16": "#include <cuda_bf16.h>\nusing bfloat16 = __nv_bfloat16;\n",
}


class Store(NamedTuple):
    """``value`` goes to ``address``, or is atomically added there, wherever ``when`` holds."""

    address: Term
    value: Term
    adds: bool = False
    when: Term | None = None


@dataclass(frozen=True)
class Work:
    """All of one launch but the addresses of its memories.

    ``kept`` and ``reduced`` are axes: the size of each, and each place's step along it.
    """

    text: str
    scalars: bytes
    origins: tuple[tuple[object, int], ...]  # The memory of each place, and how far into it.
    kept: tuple[tuple[int, Shape], ...]
    reduced: tuple[tuple[int, Shape], ...] | None
    most_axes: int


class _Writer:
    """Writes formulas as statements, and collects the places and scalars that they use."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.scalars: list[Scalar] = []
        self.total: Total | None = None
        self.types: set[str] = set()
        self._lines: list[str] = []
        self._names: dict[Formula, str] = {}
        self._moving: dict[tuple[int, Shape], int] = {}
        self._variables = 0

    def line(self, text: str) -> None:
        self._lines.append(f"        {text}\n")

    def body(self) -> str:
        """The statements so far. The next ones belong to another function."""
        text, self._lines, self._names = "".join(self._lines), [], {}
        self._moving = {}
        return text

    def name(self, part: Formula) -> str:
        if part not in self._names:
            self.types.add(part.dtype.name)
            self._names[part] = self._define(part)
        return self._names[part]

    def _define(self, part: Formula) -> str:
        match part:
            case Place():
                return self._place(part)
            case Scalar():
                self.scalars.append(part)
                return f"s{len(self.scalars) - 1}"
            case Total():
                assert self.total is None
                self.total = part
                return "int(total.index)" if part.name.startswith("arg") else "total.value"
            case Call():
                self._variables += 1
                name = f"v{self._variables}"
                (self._branch if part.code == GUARD else self._call)(name, part)
                return name

    def _place(self, part: Place) -> str:
        """Places that move together, such as the taps of a window, share one running number."""
        number = self._moving.setdefault((id(part.memory), part.steps), len(self.places))
        if number == len(self.places):
            self.places.append(part)
            return f"int(at.of[{number}])"
        distance = scalar(part.origin - self.places[number].origin, INT).formula
        return f"int(at.of[{number}] + {self.name(distance)})"

    def _call(self, name: str, part: Call) -> None:
        args = [f"float({self.name(x)})" if x.dtype in NARROW else self.name(x) for x in part.args]
        self.line(f"const auto {name} = {_expression(part, args)};")

    def _branch(self, name: str, part: Call) -> None:
        condition, chosen, other = part.args
        self.line(f"{part.dtype.name} {name} = {self.name(other)};")
        self.line(f"if ({self.name(condition)}) {{")
        outside = dict(self._names)
        self.line(f"{name} = {self.name(chosen)};")
        self.line("}")
        self._names = outside


def _expression(part: Call, args: Sequence[str]) -> str:
    unsigned = "uint64" if part.dtype.itemsize == 8 else "uint32"
    return f"{part.dtype.name}({part.code.format(*args, T=part.dtype.name, U=unsigned)})"


def _neutral(total: Total) -> Formula:
    """The value that changes no total."""
    dtype, largest = total.term.dtype, total.name.endswith("max")
    if total.name in ("sum", "prod"):
        value = int(total.name == "prod")
    elif is_float(dtype):
        value = -np.inf if largest else np.inf
    elif dtype == BOOL:
        value = not largest
    else:
        value = np.iinfo(dtype).min if largest else np.iinfo(dtype).max
    return scalar(value, dtype).formula


def _reduction(writer: _Writer, total: Total) -> str:
    kind = total.term.dtype.name
    if total.name in _JOINS:
        joined = call(_JOINS[total.name], total.term, total.term).formula
        assert isinstance(joined, Call)
        join = f"{{{_expression(joined, ['a.value', 'b.value'])}, 0}}"
    else:
        join = f"winner<{int(total.name == 'argmax')}>(a, b)"
    neutral = writer.name(_neutral(total))
    writer.line(f"return {writer.name(total.term.formula)};")
    return (
        f"    using Total = Partial<{kind}>;\n"
        f"    GENERAL Total start() const {{ return {{{neutral}, ~0u}}; }}\n"
        f"    GENERAL Total join(Total a, Total b) const {{ return {join}; }}\n"
        f"    GENERAL {kind} element(const Places& at) const {{\n{writer.body()}    }}\n"
    )


def work_of(*stores: Store) -> Work:
    """The addresses have one shape, to which the rest broadcasts. One part may be a `Total`."""
    writer, shape = _Writer(), stores[0].address.shape
    statements = []  # They come last, so that all loads of an element precede its stores.
    for address, value, adds, when in stores:
        at, what, kind = writer.name(address.formula), writer.name(value.formula), value.dtype.name
        condition = "" if when is None else f"if ({writer.name(when.formula)}) "
        action = f"add_at({at}, {what});" if adds else f"element_at<{kind}>({at}) = {what};"
        statements.append(condition + action)
    for statement in statements:
        writer.line(statement)
    finish, steps = writer.body(), [place.padded(len(shape)) for place in writer.places]

    if (total := writer.total) is None:
        loop, members, extra, reduced = "map", "", "", None
    else:
        assert total.term.shape[: total.term.ndim - total.axes] == shape
        loop, members, extra = "reduce", _reduction(writer, total), ", Total total"
        inner = [place.padded(total.term.ndim) for place in writer.places[len(steps) :]]
        steps = [each + (0,) * total.axes for each in steps] + inner
        reduced = tuple(runs(total.term.shape[len(shape) :], [x[len(shape) :] for x in steps]))

    # The first result is written in the order of its addresses.
    order = sorted(range(len(shape)), key=lambda axis: -abs(steps[0][axis]))
    kept = runs([shape[n] for n in order], [tuple(each[n] for n in order) for each in steps])
    most_axes = max(_USUAL_AXES, len(kept), len(reduced or ()))
    fields = [f"    alignas(8) {x.dtype.name} s{n};\n" for n, x in enumerate(writer.scalars)]
    text = (
        "".join(lines for name, lines in _NARROW_TYPES.items() if name in writer.types)
        + "#include <activations.cuh>\n" * ("activation::" in finish)
        + f"constexpr int PLACES = {len(writer.places)}, AXES = {most_axes};\n"
        "#include <general.cuh>\nusing namespace general;\n\n"
        f"struct Formula {{\n{''.join(fields)}{members}"
        f"    GENERAL void finish(const Places& at{extra}) const {{\n{finish}    }}\n}};\n\n"
        f'extern "C" __global__ void general_{loop}({loop.title()}Plan plan, Formula formula) {{\n'
        f"    {loop}(plan, formula);\n}}\n"
    )
    scalars = b"".join(x.value.ljust(8, b"\0") for x in writer.scalars) or b"\0"
    origins = tuple((place.memory, place.origin) for place in writer.places)
    return Work(text, scalars, origins, tuple(kept), reduced, most_axes)
