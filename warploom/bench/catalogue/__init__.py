"""The kernels that ``warploom sim`` runs by name, each with its data, its model and its check."""

from dataclasses import dataclass

from warploom.bench.catalogue import lanes, tensor
from warploom.bench.catalogue.entry import Entry, RandomData
from warploom.bench.workloads import Outcome
from warploom.runtime import Device

__all__ = ["ENTRIES", "Entry", "Kernel", "RandomData"]

ENTRIES = {entry.name: entry for entry in (*lanes.ENTRIES, *tensor.ENTRIES)}


@dataclass(frozen=True)
class Kernel:
    """An entry and its inputs, as a workload. It holds just the name, so that it can be pickled."""

    name: str
    sides: tuple[int, ...]
    inputs: tuple[object, ...]

    def run(self, gpu: Device) -> Outcome:
        """Run and check."""
        return ENTRIES[self.name].run(gpu, self.sides, self.inputs)
