"""Between arrays and terms: reading an array in a formula, and storing what a formula gives."""

import numpy as np
from numpy.typing import DTypeLike

from warploom.arch.errors import IndexingError, InputError, KernelFault
from warploom.ops.general import terms
from warploom.ops.general.launch import launches
from warploom.ops.general.source import Store, work_of
from warploom.ops.general.terms import Place, Term
from warploom.ops.library import run
from warploom.runtime import Array, Device


def address_of(x: Array) -> Term:
    """Of each element."""
    return terms.linear(x.shape, x.strides, x.ptr - x._owner.ptr, x._owner)


def read(x: Array) -> Term:
    """Its elements."""
    return terms.load(address_of(x), x.dtype)


def bits(x: Array) -> Array:
    """Its elements as unsigned integers, so that one kernel moves all dtypes of a size."""
    return x.view(f"u{terms.computable(x.dtype).itemsize}")


def execute(device: Device, *stores: Store) -> None:
    """One launch."""

    def address(owner: Array) -> int:
        if owner.device is not device:
            raise InputError("the arrays are not on the same device")
        return owner.ptr

    try:
        run(*launches(device, work_of(*stores), address))
    except KernelFault as fault:
        if fault.kind != "trap":
            raise
        raise IndexingError("an array of indices holds one that is out of bounds") from None


def evaluate(device: Device, term: Term) -> Array:
    """A new array that holds it."""
    out = device.empty(term.shape, term.dtype)
    execute(device, Store(address_of(out), term))
    return out


def require_writable(target: Array) -> None:
    """Refuse a view in which elements share their place."""
    axes = zip(target.shape, target.strides, strict=True)
    if target.size and any(size > 1 and not stride for size, stride in axes):
        raise InputError("an array that was broadcast cannot be written: take a copy() of it")


def store(target: Array, term: Term, when: Term | None = None) -> Array:
    """Convert, broadcast and write. As in NumPy, the term may read what it overwrites."""
    require_writable(target)
    address = address_of(target)

    def safe(term: Term) -> Term:
        own = address.formula
        assert isinstance(own, Place)
        places = (x for x in term.parts() if isinstance(x, Place) and x.memory is own.memory)
        if any((x.origin, x.padded(target.ndim)) != (own.origin, own.steps) for x in places):
            return read(evaluate(target.device, term))
        return term

    terms.broadcast(term, target.shape)
    value = safe(terms.cast(term, target.dtype))
    execute(target.device, Store(address, value, when=when and safe(when)))
    return target


def as_source(target: Array, value: object, ndim: int) -> Array:
    """A value that is assigned, on the device, without leading axes of size 1 beyond ``ndim``."""
    source = value if isinstance(value, Array) else target.device.asarray(value, target.dtype)
    while source.ndim > ndim and source.shape[0] == 1:
        source = source[0]
    return source


def is_number(value: object) -> bool:
    """Whether it is one that the host has."""
    is_array = isinstance(value, np.ndarray | np.generic)
    return value.ndim == 0 and not value.dtype.names if is_array else isinstance(value, int | float)


def number_bits(value: object, dtype: np.dtype) -> Term:
    """A number in the form in which `bits` shows the elements of that dtype."""
    with np.errstate(over="ignore"):
        raw = np.array(value, dtype).view(f"u{dtype.itemsize}")
    return terms.scalar(raw, raw.dtype)


def assign(target: Array, value: object) -> Array:
    """``target[...] = value``, for a number, a device array or data on the host."""
    if is_number(value) and target.dtype in terms.DTYPES:
        store(bits(target), number_bits(value, target.dtype))
        return target
    source = as_source(target, value, target.ndim)
    if source.dtype != target.dtype:
        return store(target, read(source))
    same = (source.ptr, source.shape, source.strides) == (target.ptr, target.shape, target.strides)
    if same and source.device is target.device:  # As at the end of `x[i] += 1`.
        return target
    if target.dtype in terms.DTYPES:
        store(bits(target), read(bits(source)))
    else:  # Complex numbers and records move byte by byte.
        store(target[..., None].view(np.uint8), read(source[..., None].view(np.uint8)))
    return target


def astype(x: Array, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    """A row-major array of another dtype."""
    if not copy and x.dtype == dtype:
        return x
    return assign(x.device.empty(x.shape, dtype), x)


def into(out: Array | None, result: Array) -> Array:
    """The result, in ``out`` if that is given."""
    if out is None:
        return result
    if not isinstance(out, Array) or out.shape != result.shape:
        raise InputError(f"out must be a device array of the shape {result.shape}")
    return assign(out, result)
