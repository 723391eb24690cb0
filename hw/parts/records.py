"""The hardware's view of the records that it shares with software."""

from amaranth.lib import data

from warploom.arch.records import Record


def layout_of(record: Record) -> data.StructLayout:
    """The same fields, as a layout."""
    return data.StructLayout(dict(record.widths))
