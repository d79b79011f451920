"""Running a batch on this computer's cores."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")

# A forked worker starts with the libraries imported. Forking is unsafe on macOS.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_TASKS_PER_WORKER = 3  # Enough that none waits while the parent saves results.


def num_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_cores(
    work: Callable[[Task], Answer], tasks: Iterable[Task], jobs: int
) -> Generator[tuple[Task, Answer | ChildProcessError]]:
    """Answers as they finish. A task whose process dies gets an error, and the rest carry on.

    The standard library's pools cannot tell which task that was: they hang, or fail them all.
    """
    if jobs == 1:
        yield from ((task, work(task)) for task in tasks)
        return
    waiting = deque(tasks)
    workers: list[_Worker[Task]] = []
    try:
        while waiting or any(worker.tasks for worker in workers):
            while waiting and len(workers) < jobs:
                workers.append(_Worker(work, [worker.pipe for worker in workers]))
            for depth in range(_TASKS_PER_WORKER if len(waiting) > 4 * jobs else 1):
                for worker in workers:
                    if waiting and len(worker.tasks) == depth:
                        worker.give(waiting.popleft())
            ready = wait([worker.pipe for worker in workers if worker.tasks])
            for worker in [worker for worker in workers if worker.pipe in ready]:
                task = worker.tasks.popleft()
                try:
                    answer = worker.pipe.recv()
                except (EOFError, OSError):
                    workers.remove(worker)
                    waiting.extendleft(worker.tasks)
                    answer = ChildProcessError(
                        f"Its worker process died (exit code {worker.stop()}). "
                        "If memory ran out, use fewer --jobs."
                    )
                yield task, answer
    finally:
        for worker in workers:
            worker.stop()


class _Worker(Generic[Task]):
    def __init__(self, work: Callable[[Task], Any], other_pipes: list[Connection]) -> None:
        self.tasks: deque[Task] = deque()
        self.pipe, far_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(
            target=_serve, args=(work, far_end, [self.pipe, *other_pipes]), daemon=True
        )
        self._process.start()
        far_end.close()

    def give(self, task: Task) -> None:
        self.tasks.append(task)
        with suppress(OSError):  # A death shows when the answer is read.
            self.pipe.send(task)

    def stop(self) -> int:
        self._process.kill()
        self._process.join()
        self.pipe.close()
        return int(self._process.exitcode)


def _serve(work: Callable[[Any], Any], pipe: Connection, parents_ends: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    for end in parents_ends:  # With these closed, the parent's death ends the loop below.
        end.close()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work(pipe.recv()))
