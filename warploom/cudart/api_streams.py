"""The runtime API: streams and events. A query waits, so it always finds the work complete."""

from warploom.arch.config import CLOCK_HZ
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.context import Context, Event, handles
from warploom.cudart.streams import Stream, Work


@handles("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def _create_stream(cuda: Context, result: int, flags: int) -> None:
    require(flags <= number("cudaStreamNonBlocking"))
    cuda.put(result, "Q", cuda.new_handle(Stream(blocking=not flags)))


@handles("cudaDeviceGetStreamPriorityRange")
def _priorities(cuda: Context, *results: int) -> None:
    for result in filter(None, results):
        cuda.put(result, "i", 0)


@handles("cudaStreamGetFlags")
def _stream_flags(cuda: Context, stream: int, result: int) -> None:
    cuda.put(result, "I", not cuda.stream(stream).blocking)


@handles("cudaStreamDestroy")
def _destroy_stream(cuda: Context, stream: int) -> None:
    cuda.stream(stream)
    require(cuda.handles.pop(stream, None), "InvalidResourceHandle")


@handles("cudaStreamSynchronize", "cudaStreamQuery")
def _await_stream(cuda: Context, stream: int) -> None:
    cuda.stream(stream)
    cuda.synchronise()


@handles("cudaStreamWaitEvent")
def _wait_event(cuda: Context, stream: int, event: int, flags: int) -> None:
    require(not flags)
    queue, mark = cuda.stream(stream), _event(cuda, event).mark
    if mark:
        cuda.queue(Work(queue, after=[mark]))


def _call_back(cuda: Context, function: int, *arguments: int) -> None:
    cuda.space.refresh()
    cuda.call(function, *arguments)
    cuda.space.suspend()


@handles("cudaLaunchHostFunc")
def _launch_host_function(cuda: Context, stream: int, function: int, data: int) -> None:
    require(function)
    cuda.queue(Work(cuda.stream(stream), action=lambda: _call_back(cuda, function, data)))


@handles("cudaStreamAddCallback")
def _add_callback(cuda: Context, stream: int, function: int, data: int, flags: int) -> None:
    """Unlike a host function, a callback is also called after a fault, with its code."""

    def call() -> None:
        refusal = cuda.fault_refusal()
        _call_back(cuda, function, stream, refusal.code if refusal else number("cudaSuccess"), data)

    require(function and not flags)
    cuda.queue(Work(cuda.stream(stream), action=call, if_dropped=call))


def _event(cuda: Context, handle: int) -> Event:
    if not isinstance(event := cuda.handles.get(handle), Event):
        raise Refusal("InvalidResourceHandle", f"{handle:#x} is not an event")
    return event


@handles("cudaEventCreate", "cudaEventCreateWithFlags")
def _create_event(cuda: Context, result: int, flags: int) -> None:
    untimed = number("cudaEventDisableTiming")
    require(flags < 2 * untimed)
    cuda.put(result, "Q", cuda.new_handle(Event(timed=not flags & untimed)))


@handles("cudaEventDestroy")
def _destroy_event(cuda: Context, event: int) -> None:
    _event(cuda, event)
    del cuda.handles[event]


@handles("cudaEventRecord")
def _record(cuda: Context, handle: int, stream: int) -> None:
    event = _event(cuda, handle)
    event.mark = cuda.queue(Work(cuda.stream(stream), timed=event.timed))


@handles("cudaEventSynchronize", "cudaEventQuery")
def _await_event(cuda: Context, event: int) -> None:
    if (mark := _event(cuda, event).mark) and not mark.done:
        cuda.synchronise()


@handles("cudaEventElapsedTime")
def _elapsed(cuda: Context, result: int, *events: int) -> None:
    start, end = (_event(cuda, handle).mark for handle in events)
    if not (start and end and start.timed and end.timed):
        raise Refusal("InvalidResourceHandle", "both events must have been recorded, with timing")
    if not (start.done and end.done):
        cuda.synchronise()
    cuda.put(result, "f", (end.cycle - start.cycle) / CLOCK_HZ * 1000)
