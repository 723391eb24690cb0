"""Walking a graph of millions of edges in topological order, a level at a time."""

from collections.abc import Iterator

import numpy as np

NEVER = -np.inf
"""The arrival time of a node that does not switch."""


def in_levels(source: np.ndarray, sink: np.ndarray, nodes: int) -> Iterator[np.ndarray]:
    """The numbers of edges, each after all that lead to its source. Those in loops are left out."""
    order = np.argsort(source, kind="stable")
    first = np.searchsorted(source[order], np.arange(nodes + 1))
    awaited = np.bincount(sink, minlength=nodes)
    known = np.flatnonzero(awaited == 0)
    while known.size:
        counts = first[known + 1] - first[known]
        starts = first[known] - (np.cumsum(counts) - counts)
        edges = order[np.repeat(starts, counts) + np.arange(counts.sum())]
        yield edges
        reached, arrived = np.unique(sink[edges], return_counts=True)
        awaited[reached] -= arrived
        known = reached[awaited[reached] == 0]


def relax(arrival: np.ndarray, sinks: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Let each sink arrive no earlier than its time. Returns which of the times decided."""
    np.maximum.at(arrival, sinks, times)
    return (arrival[sinks] == times) & (times > NEVER)
