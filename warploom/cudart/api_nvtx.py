"""NVTX: the ranges that a program names, for the profiler's timeline."""

from warploom.cudart.context import Context, handles

_ANY_THREAD = 0


def _begin(cuda: Context, owner: int, text: int, length: int) -> int:
    del cuda.handles[number := cuda.new_handle(None)]
    cuda.ranges.setdefault(owner, []).append(number)
    for observer in cuda.device._observers:
        observer.annotated(
            number, cuda.process.read(text, length).tobytes().decode(errors="replace")
        )
    return number


def _end(cuda: Context, owner: int, number: int) -> None:
    cuda.ranges[owner].remove(number)
    for observer in cuda.device._observers:
        observer.annotated(number, None)


@handles("nvtxRangePushA")
def _push(cuda: Context, text: int, length: int) -> int:
    """Like a pop, it returns the depth of its range."""
    _begin(cuda, cuda.thread, text, length)
    return len(cuda.ranges[cuda.thread]) - 1


@handles("nvtxRangePop")
def _pop(cuda: Context) -> int:
    if not (pushed := cuda.ranges.get(cuda.thread)):
        return -1
    _end(cuda, cuda.thread, pushed[-1])
    return len(pushed)


@handles("nvtxRangeStartA")
def _start(cuda: Context, text: int, length: int) -> int:
    return _begin(cuda, _ANY_THREAD, text, length)


@handles("nvtxRangeEnd")
def _finish(cuda: Context, number: int) -> None:
    if number in cuda.ranges.get(_ANY_THREAD, []):
        _end(cuda, _ANY_THREAD, number)
