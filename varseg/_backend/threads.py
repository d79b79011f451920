"""One pool of threads, on which serial kernels run side by side."""

import contextlib
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class _Thread(threading.local):
    in_pool = False
    abandoned = threading.Event()
    """Set when nobody waits any longer for what this thread is working on."""


_thread = _Thread()
_blas_lock, _blas_limit = threading.Lock(), contextlib.ExitStack()
_blas_users: set[object] = set()


def num_threads() -> int:
    """How many threads this caller may use: `NUMBA_NUM_THREADS`, or one inside the pool."""
    return 1 if _thread.in_pool else int(vars(numba.config)["NUMBA_NUM_THREADS"])


def checkpoint() -> None:
    """End work whose caller has left. Long loops call this, as only the main thread gets Ctrl-C."""
    if _thread.abandoned.is_set():
        raise CancelledError


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C out as itself: Numba wraps it in `SystemError` if a kernel returns an array."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's own threads spin, and on a busy machine make small products many times as slow.

    The limit holds for the whole process, so it lasts until the last of its users has left.
    """
    from threadpoolctl import threadpool_limits

    own = object()
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(threadpool_limits(1, "blas"))
        _blas_users.add(own)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.remove(own)
            if not _blas_users:
                _blas_limit.close()


def thread_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Apply `function` to independent items, in order, on the pool.

    After an error or Ctrl-C, no more items start, and those under way end at a `checkpoint`.
    """
    items = list(items)
    answers: dict[int, Answer] = {}
    if len(items) < 2 or num_threads() < 2:
        for index, item in enumerate(items):
            checkpoint()
            answers[index] = function(item)
        return list(answers.values())

    waiting, abandoned = deque(enumerate(items)), threading.Event()
    errors: dict[int, BaseException] = {}

    def work() -> None:
        outer, _thread.abandoned = _thread.abandoned, abandoned
        with contextlib.suppress(IndexError):  # No item is left.
            while not abandoned.is_set():
                index, item = waiting.popleft()
                try:
                    answers[index] = function(item)
                except BaseException as error:
                    if not (abandoned.is_set() and isinstance(error, CancelledError)):
                        errors[index] = error
                    abandoned.set()
        _thread.abandoned = outer

    # A task for each thread, not each item: Ctrl-C within `submit` can leave the pool locked.
    try:
        pool = _pool(os.getpid())
        for worker in [pool.submit(work) for _ in range(min(num_threads(), len(items)))]:
            worker.result()
    finally:
        abandoned.set()
    if errors:
        raise errors[min(errors)]
    return [answers[index] for index in range(len(items))]


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(num_threads(), "varseg", setattr, (_thread, "in_pool", True))


def in_bands(function: Callable[[int, int], None], rows: int, count: int) -> None:
    """Call `function(first, stop)` on `count` bands of rows; this thread takes the last."""
    checkpoint()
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

    checkpoint()
    others = [_pool(os.getpid()).submit(persist, number) for number in range(1, count)]
    persist(0)
    for other in others:
        if not other.cancel():
            other.result()
