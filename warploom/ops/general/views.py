"""Formulas over views, for the operations that are told where their operands lie."""

from warploom.ops.general import terms
from warploom.ops.general.launch import launches
from warploom.ops.general.source import Store, work_of
from warploom.ops.general.terms import Term
from warploom.ops.layout import View
from warploom.runtime import Device
from warploom.runtime.launch import Launch


def addresses(view: View) -> Term:
    """Of each element."""
    steps = [view.dtype.itemsize * stride for stride in view.layout.strides]
    return terms.linear(view.shape, steps, memory=view)


def values(view: View) -> Term:
    """Its elements."""
    return terms.load(addresses(view), view.dtype)


def storing(device: Device, *stores: Store) -> list[Launch]:
    """The launch for stores whose memories are all views."""
    return launches(device, work_of(*stores), lambda view: view.ptr)


def assigning(device: Device, view: View, value: Term) -> list[Launch]:
    """The launch that fills a view, converting to its dtype."""
    return storing(device, Store(addresses(view), terms.cast(value, view.dtype)))
