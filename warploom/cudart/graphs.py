"""Graphs of work, and their capture from streams."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from warploom.cudart.codes import Refusal
from warploom.cudart.streams import Stream, Work


@dataclass(eq=False)
class Node:
    """The ``kind`` of node that does ``content``. Work in here is a pattern, and never runs."""

    kind: str
    content: "Work | Graph"
    after: list["Node"]
    handle: int = 0  # What the program calls it, once it has asked.


@dataclass(eq=False)
class Graph:
    """Nodes in the order in which they were added. ``copy_of`` has those of its original."""

    nodes: list[Node] = field(default_factory=list)
    copy_of: dict[Node, Node] = field(default_factory=dict)

    def add(self, content: "Work | Graph", after: list[Node]) -> Node:
        """A new node."""
        kind = "Graph" if isinstance(content, Graph) else content.kind
        self.nodes.append(node := Node(kind, content, list(after)))
        return node

    def copy(self) -> "Graph":
        """One that later changes of this one do not reach."""
        copies = {node: Node(node.kind, node.content, []) for node in self.nodes}
        for node, copy in copies.items():
            copy.after = [copies[earlier] for earlier in node.after]
        return Graph(list(copies.values()), copies)

    def in_order(self) -> list[Node]:
        """Each node after those that it waits for. Raises CycleError if there is no such order."""
        return list(TopologicalSorter({node: node.after for node in self.nodes}).static_order())

    def works(self, stream: Stream) -> Iterator[Work]:
        """What one launch queues. A branch gets a stream of its own, so that branches overlap."""
        start, ends, continued = Work(stream), {}, set()
        yield start
        for node in self.in_order():
            before = [ends[earlier] for earlier in node.after] or [start]
            free = [work for work in before if work not in continued]
            branch = free[0].stream if free else Stream(blocking=False)
            continued.update(free[:1])
            others = [work for work in before if work.stream is not branch]
            if isinstance(node.content, Graph):
                yield Work(branch, after=others)
                yield from node.content.works(branch)
                ends[node] = Work(branch)
            else:
                ends[node] = replace(node.content, stream=branch, after=others)
            yield ends[node]
        yield Work(stream, after=[work for work in ends.values() if work.stream is not stream])


@dataclass(eq=False)
class Capture:
    """A graph that grows from ``origin``. ``latest`` has what each stream's next node waits for."""

    origin: Stream
    is_relaxed: bool  # Whether the program may allocate meanwhile.
    thread: int
    latest: dict[Stream, list[Node]]
    graph: Graph = field(default_factory=Graph)
    is_spoilt: bool = False

    def record(self, work: Work) -> None:
        """Take work in place of its stream."""
        if self.is_spoilt:
            raise Refusal("StreamCaptureInvalidated")
        self.latest[work.stream] = [self.graph.add(work, self.latest[work.stream])]

    def spoil(self, name: str, why: str) -> Refusal:
        """A call that cannot be captured fails, and so will the capture."""
        self.is_spoilt = True
        return Refusal(name, why)

    @property
    def is_joined(self) -> bool:
        """Whether the origin waits for all that the other streams were given."""
        awaited = {earlier for node in self.graph.nodes for earlier in node.after}
        return set(self.graph.nodes) <= awaited | set(self.latest[self.origin])
