"""Places all intermediate results in one arena, where those that never live at once share room."""

from collections.abc import Collection, Sequence

from warploom.arch.config import LINE_BYTES
from warploom.graph.nodes import Buffer, Node


def lifetimes(nodes: Sequence[Node], outside: Collection[Buffer]) -> dict[Buffer, range]:
    """For each buffer of the arena, the nodes from its writer to its last reader."""
    lives: dict[Buffer, range] = {}
    for n, node in enumerate(nodes):
        for buffer, _ in (*node.inputs.values(), *node.outputs):
            if buffer.array is None and buffer not in outside:
                lives[buffer] = range(lives.get(buffer, range(n, n)).start, n + 1)
    return lives


def plan(lives: dict[Buffer, range]) -> tuple[dict[Buffer, int], int]:
    """Offsets and the arena's size. The largest goes first, each into the lowest gap that fits."""
    places: dict[Buffer, range] = {}
    for buffer in sorted(lives, key=lambda buffer: -buffer.nbytes):
        life, size, start = lives[buffer], -(-buffer.nbytes // LINE_BYTES) * LINE_BYTES, 0
        meets = (b for b in places if lives[b].start < life.stop and life.start < lives[b].stop)
        for taken in sorted((places[other] for other in meets), key=lambda place: place.start):
            if start + size <= taken.start:
                break
            start = max(start, taken.stop)
        places[buffer] = range(start, start + size)
    total = max((place.stop for place in places.values()), default=0)
    return {buffer: place.start for buffer, place in places.items()}, total
