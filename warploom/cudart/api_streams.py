"""The runtime API: streams and events. A query waits, so it always finds the work complete."""

from functools import partial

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


@handles("cudaStreamGetPriority")
def _stream_priority(cuda: Context, stream: int, result: int) -> None:
    cuda.stream(stream)
    cuda.put(result, "i", 0)


@handles("cudaStreamSetAttribute")
def _set_stream_attribute(cuda: Context, stream: int, which: int, value: int) -> None:
    """The device says that the largest window of an access policy is empty."""
    cuda.stream(stream)
    require(which == number("cudaLaunchAttributeAccessPolicyWindow"))
    require(not cuda.get(value, "2Q")[1], why="the L2 has no access policies")


@handles("cudaStreamDestroy")
def _destroy_stream(cuda: Context, stream: int) -> None:
    cuda.stream(stream)
    require(cuda.handles.pop(stream, None), "InvalidResourceHandle")


@handles("cudaStreamSynchronize", "cudaStreamQuery")
def _await_stream(cuda: Context, stream: int) -> None:
    if capture := cuda.capture_of(cuda.stream(stream)):
        raise capture.spoil("StreamCaptureUnsupported", "the stream is being captured")
    cuda.synchronise()


@handles("cudaStreamWaitEvent")
def _wait_event(cuda: Context, stream: int, handle: int, flags: int) -> None:
    """To wait for an event of a capture is to join that capture."""
    require(not flags)
    queue, event = cuda.stream(stream), _event(cuda, handle)
    own = cuda.capture_of(queue)
    if event.captured:
        capture, nodes = event.captured
        require(capture in cuda.captures, "CapturedEvent", "the event's capture has ended")
        if own not in (None, capture) or queue is cuda.streams.legacy:
            raise capture.spoil("StreamCaptureMerge", "the stream cannot join the event's capture")
        capture.latest[queue] = list(dict.fromkeys([*capture.latest.get(queue, []), *nodes]))
    elif event.mark and own:
        raise own.spoil("StreamCaptureIsolation", "the event was recorded outside the capture")
    elif event.mark:
        cuda.queue(Work(queue, after=[event.mark]))


def _call_back(cuda: Context, function: int, *arguments: int) -> None:
    cuda.space.refresh()
    cuda.call(function, *arguments)
    cuda.space.suspend()


@handles("cudaLaunchHostFunc")
def launch_host_function(cuda: Context, stream: int, function: int, data: int) -> None:
    """The program's ``function`` is called in the order of the stream."""
    require(function)
    action = partial(_call_back, cuda, function, data)
    cuda.queue(Work(cuda.stream(stream), action=action, kind="Host"))


@handles("cudaStreamAddCallback")
def _add_callback(cuda: Context, stream: int, function: int, data: int, flags: int) -> None:
    """Unlike a host function, a callback is also called after a fault, with its code."""

    def call() -> None:
        refusal = cuda.fault_refusal()
        _call_back(cuda, function, stream, refusal.code if refusal else number("cudaSuccess"), data)

    require(function and not flags)
    if capture := cuda.capture_of(cuda.stream(stream)):
        raise capture.spoil("StreamCaptureUnsupported", "a graph takes cudaLaunchHostFunc instead")
    cuda.queue(Work(cuda.stream(stream), action=call, if_dropped=call, kind="Host"))


@handles("silent")
def _run_callbacks(cuda: Context, _: int) -> None:
    """The program's other threads go on meanwhile, so the caches may miss what they write."""
    if any(work.kind == "Host" for work in cuda.streams.pending):
        cuda.drain()
        cuda.device._memory.driver.distrust_caches()


def _event(cuda: Context, handle: int) -> Event:
    return cuda.find(handle, Event, "an event")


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
    event, queue = _event(cuda, handle), cuda.stream(stream)
    if capture := cuda.capture_of(queue):
        event.mark, event.captured = None, (capture, capture.latest[queue])
    else:
        event.mark, event.captured = cuda.queue(Work(queue, timed=event.timed)), None


@handles("cudaEventSynchronize", "cudaEventQuery")
def _await_event(cuda: Context, event: int) -> None:
    require(not _event(cuda, event).captured, "CapturedEvent")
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
