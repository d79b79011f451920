"""Running jobs off the interface thread, one after another, with progress and a way to cancel."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from napari.utils.notifications import show_error
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

_STEP = 0.2  # Seconds of work between updates of the layers.
_POLL = 10  # Milliseconds.
_COMPILING = "The first use of each method compiles it, for 15 to 30 seconds."


@dataclass(eq=False)
class Job:
    title: str
    results: Iterator[Any]
    """Advanced on the worker thread."""
    show: Callable[[list[Any]], str]
    """Given the newest results on the interface thread, it says what has been achieved so far."""
    total: int = 1
    done: int = 0
    fresh: list[Any] = field(default_factory=list)

    def advance(self) -> None:
        deadline = time.monotonic() + _STEP
        for result in self.results:
            self.fresh.append(result)
            if time.monotonic() > deadline:
                break


class JobPanel(QWidget):
    """The worker waits while its results are shown, so it cannot flood the interface."""

    def __init__(self) -> None:
        super().__init__()
        self.status, self.progress = QLabel(_COMPILING), QProgressBar()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.cancel = QPushButton("Cancel")
        self.cancel.clicked.connect(self._cancel)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.progress, 0, 0)
        layout.addWidget(self.cancel, 0, 1)
        layout.addWidget(self.status, 1, 0, 1, 2)

        self._jobs: deque[Job] = deque()
        self._worker = ThreadPoolExecutor(1, "varseg-napari")
        self._step: Future[None] | None = None
        # A timer dies with the panel, so a late result never reaches a closed viewer.
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._next()

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    def start(self, job: Job) -> None:
        self._jobs.append(job)
        if self._step is None:
            self._next()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn any failure into a notification of one line."""
        try:
            yield
        except Exception as error:
            message = " ".join(str(error).split()) or type(error).__name__
            self.status.setText(message)
            show_error(message)

    def _next(self) -> None:
        self.cancel.setEnabled(self.is_busy)
        if not self._jobs:
            self._step = None
            self._timer.stop()
            self.progress.setRange(0, 1)
            self.progress.reset()
            return
        job = self._jobs[0]
        self.status.setText(f"{job.title}… {'' if job.done else _COMPILING}")
        self.progress.setRange(0, job.total if job.done else 0)
        self.progress.setValue(job.done)
        self._step = self._worker.submit(job.advance)
        self._timer.start(_POLL)

    def _poll(self) -> None:
        if self._step is None or not self._step.done():
            return
        self._timer.stop()  # A notification runs the event loop.
        job = self._jobs.popleft()
        with self.reporting():
            results, job.fresh = job.fresh, []
            job.done += len(results)
            if results:
                self.status.setText(job.show(results))
            self._step.result()
            if job.done < job.total:
                self._jobs.appendleft(job)
        self._next()

    def _cancel(self) -> None:
        """A step cannot be interrupted, so it ends unseen."""
        self._jobs.clear()
        self._next()
        self.status.setText("Cancelled. The slices that were done are kept.")
