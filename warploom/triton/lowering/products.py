"""Decides for each ``tl.dot`` who multiplies, and how its operands get there.

A dot gets the attributes ``on_array`` and ``transposed``. Its third operand, if it has one, is a
buffer in which it works in place.
"""

from warploom.arch.config import Config
from warploom.triton.lowering import rewrites
from warploom.triton.lowering.ir import Block, Op, Place, Value, append, bytes_of
from warploom.triton.lowering.rectangles import tile_axes

_ROW_BYTES = 4  # The array takes rows at multiples of this.
_TF32 = 0  # The value of a dot's ``inputPrecision`` that asks for it.


def prepare_dots(body: Block, config: Config, *, copy_engine: bool) -> None:
    """With ``copy_engine``, operands that are rectangles of global memory become tiles."""
    formats = {"f16", "i8"} | ({"bf16", "tf32"} if config.bf16 else set())
    homes = {value: block for block in body.blocks() for value in block.args}
    staged: dict[tuple[Value, str], Value] = {}

    def stage(value: Value, element: str, place: Place) -> Value:
        """Into a buffer, where it is made: that may be outside a loop."""
        if (value, element) in staged:
            return staged[value, element]
        ops, place = list[Op](), value.op.place if value.op else place
        wide = value if element == value.element else _widened(ops, value, element, place)
        staged[value, element] = append(ops, "keep", [wide], place)
        home = homes.get(value) or next(b for b in body.blocks() if value.op in b.ops)
        at = home.ops.index(value.op) + 1 if value.op else 0
        home.ops[at:at] = ops
        return staged[value, element]

    def operand(value: Value, dot: Op, element: str) -> tuple[Value, bool]:
        source, turned, on_array = value, False, dot.attrs["on_array"]
        if on_array and (trans := value.made_by("trans")) and trans.attrs["order"] == [1, 0]:
            source, turned = trans.operands[0], True
        loaded = source
        while view := loaded.made_by("reshape", "expand_dims"):
            loaded = view.operands[0]
        load = loaded.made_by("load", "tile")
        whole = tuple(n for n in loaded.shape if n > 1) == source.shape
        if copy_engine and load and whole and element == value.element:
            by_columns = tile_axes(load) if len(source.shape) == 2 else None
            if by_columns is not None and (on_array or not by_columns):
                load.name, load.attrs["by_columns"] = "tile", by_columns
                return loaded, turned != by_columns
        return stage(source, element, dot.place), turned

    rewrites.apply(body, _sum_in_place)
    for dot in [op for op in body.walk() if op.name == "dot"]:
        a, b = dot.operands[:2]
        sides = (*a.shape[-2:], b.shape[-1])
        format = "tf32" if a.element == "f32" and dot.attrs["tf32"] else a.element
        on_array = format in formats and min(sides) * bytes_of(a.element) >= _ROW_BYTES
        dot.attrs |= {"on_array": on_array, "sides": sides}
        element = a.element if on_array else dot.results[0].element
        (a, a_turned), (b, b_turned) = operand(a, dot, element), operand(b, dot, element)
        dot.operands[:2], dot.attrs["transposed"] = (a, b), (a_turned, b_turned)


def _widened(ops: list[Op], value: Value, element: str, place: Place) -> Value:
    return append(ops, "extsi" if element[0] == "i" else "extf", [value], place, element)


def _sum_in_place(op: Op, ops: list[Op]) -> list[Value] | None:
    """Sums are made in 32 bits at least, and rounded once."""
    if op.name != "dot":
        return None
    a, b, c = op.operands
    element = "f32" if c.element in ("f16", "bf16") else c.element
    start = (splat := c.made_by("splat")) and splat.operands[0].made_by("constant")
    addend = []
    if not (start and start.attrs["value"] in (0, "0.000000e+00")):
        wide = c if element == c.element else _widened(ops, c, element, op.place)
        addend = [append(ops, "keep", [wide], op.place)]
    tf32 = op.attrs.get("inputPrecision") == _TF32
    sums = append(ops, "dot", [a, b, *addend], op.place, element, c.shape, tf32=tf32)
    return [sums if element == c.element else append(ops, "truncf", [sums], op.place, c.element)]
