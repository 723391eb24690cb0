"""The kernels that ``warploom sim`` runs by name, each with its data, its model and its check."""

from warploom.bench.catalogue import lanes, tensor

ENTRIES = dict([*lanes.ENTRIES, *tensor.ENTRIES])
