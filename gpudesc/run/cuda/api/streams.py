"""Streams and events. All work is done before its call returns, so there is never anything to wait for."""

import itertools
import time

from gpudesc.run.cuda.calls import Error, Pointer, covers, refusal
from gpudesc.run.cuda.context import Context

# The default stream, cudaStreamLegacy and cudaStreamPerThread.
_BUILT_IN_STREAMS = (0, 1, 2)
_HANDLES = itertools.count(0x1000, 0x10)


def _no_handle(what: str) -> Exception:
    return refusal(Error.InvalidResourceHandle, f"its {what} was never created, or has been destroyed")


@covers("cudaStreamSynchronize cudaStreamQuery")
def check_stream(context: Context, stream: Pointer) -> None:
    if stream not in _BUILT_IN_STREAMS and stream not in context.streams:
        raise _no_handle("stream")


@covers("cudaEventSynchronize cudaEventQuery")
def _check_event(context: Context, event: Pointer) -> None:
    if event not in context.events:
        raise _no_handle("event")


@covers("cudaDeviceSynchronize cuCtxSynchronize")
def _synchronize(_: Context) -> None:
    pass


@covers("cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority")
def _create_stream(context: Context, result: Pointer) -> None:
    context.streams.add(stream := next(_HANDLES))
    context.store(result, "Q", stream)


@covers("cudaStreamDestroy")
def _destroy_stream(context: Context, stream: Pointer) -> None:
    if stream not in context.streams:
        raise _no_handle("stream")
    context.streams.remove(stream)


@covers("cudaStreamWaitEvent")
def _wait_for_event(context: Context, stream: Pointer, event: Pointer) -> None:
    check_stream(context, stream)
    _check_event(context, event)


@covers("cudaStreamIsCapturing")
def _is_capturing(context: Context, stream: Pointer, result: Pointer) -> None:
    check_stream(context, stream)
    context.store(result, "i", False)


@covers("cudaDeviceGetStreamPriorityRange")
def _get_priorities(context: Context, least: Pointer, greatest: Pointer) -> None:
    for result in filter(None, (least, greatest)):
        context.store(result, "i", 0)


@covers("cudaEventCreate cudaEventCreateWithFlags")
def _create_event(context: Context, result: Pointer) -> None:
    context.events[event := next(_HANDLES)] = None
    context.store(result, "Q", event)


@covers("cudaEventDestroy")
def _destroy_event(context: Context, event: Pointer) -> None:
    _check_event(context, event)
    del context.events[event]


@covers("cudaEventRecord cudaEventRecordWithFlags")
def _record(context: Context, event: Pointer, stream: Pointer) -> None:
    _wait_for_event(context, stream, event)
    context.events[event] = time.perf_counter()


@covers("cudaEventElapsedTime")
def _elapsed_time(context: Context, result: Pointer, first: Pointer, second: Pointer) -> None:
    start, end = context.events.get(first), context.events.get(second)
    if start is None or end is None:
        raise refusal(Error.InvalidResourceHandle, "one of its events has not been recorded")
    context.store(result, "f", 1000 * (end - start))
