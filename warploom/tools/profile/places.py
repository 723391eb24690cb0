"""The line of the user's that a finding names."""

import re
from pathlib import Path

from warploom.tools.common.host_log import Place, is_ours
from warploom.tools.profile.report import Data


def text_at(kernel: Data, place: Place) -> str:
    """A line of the kernel's source, or nothing if that cannot be read."""
    return "".join(kernel["sources"].get(place[0], [])[place[1] - 1 : place[1]])


def of_launch(kernel: Data) -> Place:
    """That of the longest launch, or else the kernel's own."""
    return kernel["launched_at"] or kernel["place"] or ("?", 0)


def of_shared_memory(kernel: Data) -> Place:
    """Where most of it is asked for: at the largest array, or at the launch if it is dynamic."""
    arrays = kernel["shared_arrays"]
    name = max(arrays, key=arrays.get, default=None)
    if name is None or arrays[name] < kernel["shared_bytes"] - sum(arrays.values()):
        return of_launch(kernel)
    declaration, entry = re.compile(rf"__shared__.*\b{re.escape(name)}\b"), kernel["place"]
    found = [
        (file, number)
        for file, lines in kernel["sources"].items()
        for number, text in enumerate(lines, 1)
        if declaration.search(text) and entry
    ]
    # Other kernels may have an array of that name. This one's is the first after its own start.
    return min(
        found,
        key=lambda place: (place[0] != entry[0], place[1] < entry[1], abs(place[1] - entry[1])),
        default=of_launch(kernel),
    )


def for_user(kernel: Data, place: Place) -> tuple[Place, str]:
    """A line in one of warploom's kernels gives way to the call, and is kept for the message."""
    if is_ours(place[0]) and kernel["launched_at"] and not is_ours(kernel["launched_at"][0]):
        return kernel["launched_at"], f" (at {Path(place[0]).name}:{place[1]} of warploom's kernel)"
    return place, ""
