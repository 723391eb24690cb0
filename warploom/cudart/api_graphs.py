"""The runtime API: graphs. A node holds the work that the same call would have queued."""

from collections.abc import Callable
from dataclasses import dataclass
from graphlib import CycleError

from warploom.cudart import api_arrays, api_copies, api_kernels, api_memory, api_streams
from warploom.cudart.address_space import Allocation
from warploom.cudart.codes import Refusal, number, require
from warploom.cudart.context import Context, handles
from warploom.cudart.graphs import Capture, Graph, Node
from warploom.cudart.streams import Stream, Work


@dataclass(eq=False)
class Instance:
    """A cudaGraphExec_t: a copy of a graph as it was."""

    graph: Graph


def _graph(cuda: Context, handle: int) -> Graph:
    return cuda.find(handle, Graph, "a graph")


def _instance(cuda: Context, handle: int) -> Instance:
    return cuda.find(handle, Instance, "an executable graph")


def _handle_of(cuda: Context, node: Node) -> int:
    node.handle = node.handle or cuda.new_handle(node)
    return node.handle


def _nodes(cuda: Context, graph: Graph, listed: int, count: int) -> list[Node]:
    nodes = [cuda.find(n, Node, "a node") for n in (cuda.get(listed, f"{count}Q") if count else ())]
    require(all(node in graph.nodes for node in nodes), why="a node belongs to another graph")
    return nodes


# Capture


@handles("cudaStreamBeginCapture")
def _begin(cuda: Context, handle: int, mode: int) -> None:
    stream, relaxed = cuda.stream(handle), number("cudaStreamCaptureModeRelaxed")
    why = "the default stream cannot be captured"
    require(stream is not cuda.streams.legacy, "StreamCaptureUnsupported", why)
    require(not cuda.capture_of(stream), "IllegalState", "the stream is being captured already")
    require(mode <= relaxed)
    cuda.captures.append(Capture(stream, mode == relaxed, cuda.thread, {stream: []}))


@handles("cudaStreamEndCapture")
def _end(cuda: Context, handle: int, result: int) -> None:
    cuda.put(result, "Q", 0)
    if (capture := cuda.capture_of(stream := cuda.stream(handle))) is None:
        raise Refusal("IllegalState", "the stream is not being captured")
    if stream is not capture.origin:
        raise capture.spoil("StreamCaptureUnmatched", "the capture began in another stream")
    cuda.captures.remove(capture)
    require(not capture.is_spoilt, "StreamCaptureInvalidated")
    require(capture.is_joined, "StreamCaptureUnjoined", "the stream does not wait for another one")
    cuda.put(result, "Q", cuda.new_handle(capture.graph))


@handles("cudaStreamIsCapturing")
def _status(cuda: Context, handle: int, result: int) -> None:
    stream = cuda.stream(handle)
    capture = next((each for each in cuda.captures if stream in each.latest), None)
    status = "None" if capture is None else "Invalidated" if capture.is_spoilt else "Active"
    cuda.put(result, "i", number(f"cudaStreamCaptureStatus{status}"))


# Building

Submit = Callable[..., None]
"""Queues the work of a node. It gets the context, a stream's handle, and the node's own words."""


def _work_of(cuda: Context, submit: Submit, *words: int) -> Work:
    """Capture one call, from a stream that nothing else knows."""
    stream = Stream(blocking=False)
    handle, capture = cuda.new_handle(stream), Capture(stream, True, cuda.thread, {stream: []})
    cuda.captures.append(capture)
    try:
        submit(cuda, handle, *words)
    finally:
        cuda.captures.remove(capture)
        del cuda.handles[handle]
    work = capture.graph.nodes[0].content if capture.graph.nodes else Work(stream)
    assert isinstance(work, Work)
    return work


def _adds(name: str) -> Callable[[Submit], Submit]:
    """Makes ``cudaGraphAdd<name>`` of a function that queues such work."""

    def register(submit: Submit) -> Submit:
        @handles(f"cudaGraphAdd{name}")
        def add(cuda: Context, result: int, handle: int, after: int, count: int, *own: int) -> None:
            graph = _graph(cuda, handle)
            earlier = _nodes(cuda, graph, after, count)
            cuda.put(
                result, "Q", _handle_of(cuda, graph.add(_work_of(cuda, submit, *own), earlier))
            )

        return submit

    return register


@_adds("EmptyNode")
def _nothing(_cuda: Context, _stream: int) -> None:
    pass


@_adds("KernelNode")
def _kernel(cuda: Context, stream: int, described: int) -> None:
    stub, *sizes, shared, arguments, extra = cuda.get(described, "Q7I2Q")
    require(not extra, "NotSupported", "arguments go in kernelParams, not in extra")
    api_kernels.launch(cuda, stub, arguments, shared, stream, *sizes)


@_adds("MemcpyNode")
def _copy(cuda: Context, stream: int, described: int) -> None:
    api_arrays.copy_3d(cuda, described, stream)


@_adds("MemcpyNode1D")
def _copy_row(cuda: Context, stream: int, *words: int) -> None:
    api_copies.copy(cuda, *words, stream)


@_adds("MemsetNode")
def _fill(cuda: Context, stream: int, described: int) -> None:
    to, pitch, value, unit, width, height = cuda.get(described, "2Q2I2Q")
    require(unit in (1, 2, 4), why="an element has 1, 2 or 4 bytes")
    box = api_copies.Box(to, pitch if height > 1 else unit * width)
    api_copies.fill_box(
        cuda, box, value.to_bytes(4, "little")[:unit], (unit * width, height, 1), stream
    )


@_adds("HostNode")
def _host(cuda: Context, stream: int, described: int) -> None:
    api_streams.launch_host_function(cuda, stream, *cuda.get(described, "2Q"))


@_adds("MemAllocNode")
def _allocate(cuda: Context, stream: int, result: int, size: int) -> None:
    api_memory.malloc_async(cuda, result, size, stream)


@_adds("MemFreeNode")
def _free(cuda: Context, stream: int, pointer: int) -> None:
    api_memory.free_async(cuda, pointer, stream)


@handles("cudaGraphAddChildGraphNode")
def _add_child(cuda: Context, result: int, handle: int, after: int, count: int, child: int) -> None:
    graph = _graph(cuda, handle)
    node = graph.add(_runnable(cuda, child), _nodes(cuda, graph, after, count))
    cuda.put(result, "Q", _handle_of(cuda, node))


@handles("cudaGraphAddDependencies")
def _add_edges(cuda: Context, handle: int, sources: int, targets: int, count: int) -> None:
    graph = _graph(cuda, handle)
    for earlier, later in zip(
        *(_nodes(cuda, graph, x, count) for x in (sources, targets)), strict=True
    ):
        require(earlier not in later.after, why="the graph has that dependency already")
        later.after.append(earlier)


@handles("cudaGraphCreate")
def _create(cuda: Context, result: int, flags: int) -> None:
    require(not flags)
    cuda.put(result, "Q", cuda.new_handle(Graph()))


@handles("cudaGraphClone")
def _clone(cuda: Context, result: int, handle: int) -> None:
    cuda.put(result, "Q", cuda.new_handle(_graph(cuda, handle).copy()))


@handles("cudaGraphDestroy")
def _destroy(cuda: Context, handle: int) -> None:
    for node in _graph(cuda, handle).nodes:
        cuda.handles.pop(node.handle, None)
    del cuda.handles[handle]


@handles("cudaGraphGetNodes")
def _list(cuda: Context, handle: int, result: int, count: int) -> None:
    nodes = _graph(cuda, handle).nodes
    if result:
        (room,) = cuda.get(count, "Q")
        listed = [_handle_of(cuda, node) for node in nodes[:room]]
        cuda.put(result, f"{room}Q", *listed, *[0] * (room - len(listed)))
        nodes = nodes[:room]
    cuda.put(count, "Q", len(nodes))


@handles("cudaGraphNodeGetType")
def _type(cuda: Context, node: int, result: int) -> None:
    cuda.put(result, "i", number(f"cudaGraphNodeType{cuda.find(node, Node, 'a node').kind}"))


def _set_kernel(cuda: Context, node: Node | None, described: int) -> None:
    if node is None or node.kind != "Kernel":
        raise Refusal("InvalidValue", "that is no kernel node of this graph")
    node.content = _work_of(cuda, _kernel, described)


@handles("cudaGraphKernelNodeSetParams")
def _set_in_graph(cuda: Context, node: int, described: int) -> None:
    _set_kernel(cuda, cuda.find(node, Node, "a node"), described)


# Running


def _runnable(cuda: Context, handle: int) -> Graph:
    graph = _graph(cuda, handle).copy()
    try:
        graph.in_order()
    except CycleError:
        raise Refusal("InvalidValue", "the graph has a cycle") from None
    return graph


@handles("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def _instantiate(cuda: Context, result: int, handle: int, flags: int) -> None:
    require(flags <= number("cudaGraphInstantiateFlagAutoFreeOnLaunch"), "NotSupported")
    cuda.put(result, "Q", cuda.new_handle(Instance(_runnable(cuda, handle))))


@handles("cudaGraphExecKernelNodeSetParams")
def _set_in_instance(cuda: Context, handle: int, node: int, described: int) -> None:
    copies = _instance(cuda, handle).graph.copy_of
    _set_kernel(cuda, copies.get(cuda.find(node, Node, "a node")), described)


def _edges(graph: Graph) -> list[set[int]]:
    places = {node: n for n, node in enumerate(graph.nodes)}
    return [{places[earlier] for earlier in node.after} for node in graph.nodes]


@handles("cudaGraphExecUpdate")
def _update(cuda: Context, handle: int, graph: int, culprit: int, result: int) -> None:
    old, new, outcome = _instance(cuda, handle).graph, _graph(cuda, graph), "Success"
    if _edges(old) != _edges(new):
        outcome = "ErrorTopologyChanged"
    elif [node.kind for node in old.nodes] != [node.kind for node in new.nodes]:
        outcome = "ErrorNodeTypeChanged"
    cuda.put(result, "i", number(f"cudaGraphExecUpdate{outcome}"))
    if culprit:
        cuda.put(culprit, "Q", 0)
    require(outcome == "Success", "GraphExecUpdateFailure")
    for node, newer in zip(old.nodes, new.nodes, strict=True):
        node.content = newer.content


@handles("cudaGraphLaunch")
def _launch(cuda: Context, handle: int, stream: int) -> None:
    graph, queue = _instance(cuda, handle).graph, cuda.stream(stream)
    if capture := cuda.capture_of(queue):
        raise capture.spoil("StreamCaptureUnsupported", "the launch of a graph cannot be captured")
    for work in graph.works(queue):
        if isinstance(work.holds, Allocation):
            cuda.space.allocations[work.holds.address] = work.holds
        cuda.queue(work)


@handles("cudaGraphUpload")
def _upload(cuda: Context, handle: int, stream: int) -> None:
    """A graph is ready as soon as it is instantiated."""
    _instance(cuda, handle)
    cuda.stream(stream)


@handles("cudaGraphExecDestroy")
def _destroy_instance(cuda: Context, handle: int) -> None:
    """A launch that is still queued may use memory that only this graph keeps."""
    _instance(cuda, handle)
    cuda.drain()
    del cuda.handles[handle]


@handles("cudaDeviceGetGraphMemAttribute")
def _memory(cuda: Context, device: int, _which: int, result: int) -> None:
    require(device == 0, "InvalidDevice")
    cuda.put(result, "Q", sum(memory.size for memory in cuda.graph_memory))


@handles("cudaDeviceGraphMemTrim")
def _trim(_: Context, device: int) -> None:
    """The memory of a graph is freed with it, so none is ever left over."""
    require(device == 0, "InvalidDevice")
