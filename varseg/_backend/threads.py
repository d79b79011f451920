"""One pool of threads, on which serial kernels run side by side."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_thread = threading.local()


def num_threads() -> int:
    """How many threads this caller may use: `NUMBA_NUM_THREADS`, or one inside the pool."""
    return 1 if getattr(_thread, "in_pool", False) else int(vars(numba.config)["NUMBA_NUM_THREADS"])


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Apply `function` to independent items, in order, on the pool."""
    items = list(items)
    if len(items) < 2 or num_threads() < 2:
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(num_threads(), "varseg", setattr, (_thread, "in_pool", True))


def in_bands(function: Callable[[int, int], None], rows: int, count: int) -> None:
    """Call `function(first, stop)` on `count` bands of rows; this thread takes the last."""
    edges = [rows * band // count for band in range(count + 1)]
    others = [_pool(os.getpid()).submit(function, *band) for band in pairwise(edges[:-1])]
    function(edges[-2], rows)
    for other in others:
        other.result()


def together(work: Callable[[int], bool], count: int) -> None:
    """Have up to `count` threads each call `work(own_number)` until it returns True."""

    def persist(number: int) -> None:
        while not work(number):
            time.sleep(1e-4)

    others = [_pool(os.getpid()).submit(persist, number) for number in range(1, count)]
    persist(0)
    for other in others:
        if not other.cancel():
            other.result()
