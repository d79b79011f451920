"""Launching kernels on the caller's CUDA stream: singly, as a graph, or for several images."""

import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import cupy
import numpy as np
from cupy._core.core import compile_with_cache

from varseg._backend.threads import Answer, Item, thread_map
from varseg._backend.translation import WARPS_PER_BLOCK, Signature, translate
from varseg._backend.warps import WARP

_MAX_BLOCKS = 8192  # Enough to fill any GPU. Past that, each warp takes several turns.

_thread = threading.local()
_compiling = threading.Lock()


def launch(kernel: Callable[..., None], num_warps: int, *arguments: Any) -> None:
    """Run a kernel, whose shared loops give the same result on any number of warps.

    NumPy's arrays among the arguments are uploaded, so the kernel can only read them.
    """
    if num_warps == 0:
        return
    values = tuple(map(_as_argument, arguments))
    signature = tuple(
        (value.dtype, value.ndim, value._c_contiguous, value._index_32_bits)
        if isinstance(value, cupy.ndarray)
        else value.dtype
        for value in values
    )
    blocks = min(-(-num_warps // WARPS_PER_BLOCK), _MAX_BLOCKS)
    with _compiling:  # Or each thread of a batch would compile its own copy.
        compiled = _compiled(kernel, signature, cupy.cuda.get_device_id())
    compiled((blocks, 1, 1), (WARP, WARPS_PER_BLOCK, 1), values)


def recorded(launches: Callable[[], None]) -> Callable[[], None]:
    """A function that repeats these launches as one CUDA graph. They must allocate nothing."""
    with cupy.cuda.Stream(non_blocking=True) as recorder:  # The default stream cannot record.
        recorder.begin_capture()
        try:
            launches()
        finally:
            graph = recorder.end_capture()
    replay: Callable[[], None] = graph.launch
    return replay


def stream_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """As `thread_map`, with a stream for each thread, so that the items share the GPU."""
    device = cupy.cuda.get_device_id()
    inputs_ready = cupy.cuda.get_current_stream().record()

    def on_own_stream(item: Item) -> Answer:
        with cupy.cuda.Device(device), _own_stream(device) as stream:
            stream.wait_event(inputs_ready)
            answer = function(item)
            stream.synchronize()
        return answer

    return thread_map(on_own_stream, items)


def _own_stream(device: int) -> Any:
    """Kept for the thread's life, since CuPy reuses memory only on the stream that freed it."""
    streams = vars(_thread).setdefault("streams", {})
    if device not in streams:
        streams[device] = cupy.cuda.Stream(non_blocking=True)
    return streams[device]


def _as_argument(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        return value
    return cupy.asarray(value) if isinstance(value, np.ndarray) else np.asarray(value)[()]


@functools.cache
def _compiled(kernel: Callable[..., None], signature: Signature, device: int) -> Any:
    source = translate(kernel, signature)
    return compile_with_cache(source.code, source.options).get_function(source.func_name)
