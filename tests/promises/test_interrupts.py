"""Ctrl-C abandons a long call, in every thread. The calls here would last hours, or for ever."""

import itertools
import multiprocessing
import pkgutil
import signal
import threading
from collections import deque

import numpy as np
import pytest
from solver_table import LARGE, SOLVERS, priors_for, solvers

import varseg
from varseg._backend.threads import num_threads, thread_map

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="POSIX"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

ENDLESS = {"tol": 0, "max_num_iter": 10**15}
PATIENCE = 60  # Seconds. Only a failure waits this long.


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def wait_for_an_idle_pool():
    everyone = threading.Barrier(num_threads())
    thread_map(lambda _: everyone.wait(), range(everyone.parties))


def assert_ends(scenario):
    """In a child, which has the compiled kernels, can take a signal, and can be killed."""

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scenario()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join(PATIENCE)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0


def assert_interruptible(call):
    def scenario():
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            threading.Timer(0.2, press_ctrl_c).start()
            call()
        wait_for_an_idle_pool()

    assert_ends(scenario)


@solvers("iterates")
def test_an_endless_run(solver):
    image = solver.picture(*LARGE)
    solver(image, max_num_iter=1)
    assert_interruptible(lambda: solver(image, **ENDLESS))


@solvers("iterates")
def test_a_batch_of_endless_runs(solver):
    images = np.stack([solver.picture()] * 5)
    solver(images[0], max_num_iter=1)
    assert_interruptible(lambda: solver(images, batch_axis=0, **ENDLESS))


@solvers(without=["film"])
def test_a_long_batch(solver):
    image = solver.picture(*LARGE)
    solver(image)
    images = np.broadcast_to(image, (50_000, *image.shape))
    assert_interruptible(lambda: solver(images, batch_axis=0))


def test_an_endless_film():
    image = SOLVERS["track"].picture()
    SOLVERS["track"](image)
    assert_interruptible(lambda: deque(varseg.track_ellipse(itertools.repeat(image)), 0))


@pytest.mark.parametrize(
    ("method", "structure", "step"),
    [
        ("ellipse", "single", "varseg._field.learned.training.ring_summary"),
        ("strong", "single", "varseg._levelset.appearance.cascade._draw_pixels"),
        ("ellipse", "instances", "varseg._field.instances.learning.panoptic_quality"),
    ],
)
def test_learning(method, structure, step, monkeypatch):
    """Ctrl-C comes during a step that is taken many times. Each thread may finish one example."""
    priors_for(method, structure, "bright")
    original, calls, heard = pkgutil.resolve_name(step), itertools.count(), threading.Event()

    def interrupted(*arguments):
        if next(calls) == 0:
            press_ctrl_c()
        heard.wait()
        return original(*arguments)

    def scenario():
        with pytest.raises(KeyboardInterrupt):
            priors_for.__wrapped__(method, structure, "bright")
        heard.set()
        wait_for_an_idle_pool()
        assert 0 < next(calls) <= 2 * num_threads()

    monkeypatch.setattr(step, interrupted)
    assert_ends(scenario)


def test_an_error_in_one_image_abandons_the_batch():
    solver = SOLVERS["dual"]
    solver(solver.picture(), max_num_iter=1)
    images, boxes = np.stack([solver.picture()] * 2), [(9, 9, 0, 0), (0, 0, 96, 120)]

    def scenario():
        with pytest.raises(ValueError, match="inverted"):
            solver(images, batch_axis=0, box=boxes, **ENDLESS)
        wait_for_an_idle_pool()

    assert_ends(scenario)
