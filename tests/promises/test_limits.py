"""Input past a limit is refused before memory is taken for it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from released import FOLDER
from solver_table import SOLVERS

import varseg
from varseg import features, metrics, plot, synthetic

SIDE = 2**15 + 1
VAST = np.broadcast_to(np.float32(1), (SIDE, SIDE))
SMALL = np.eye(8)


class Lazy:
    shape = VAST.shape

    def __array__(self, dtype=None, copy=None):
        return VAST.copy()


def oversized_calls():
    """(function, arguments, keywords)"""
    stack = np.broadcast_to(VAST, (3, SIDE, SIDE))
    files = {"ellipse": "nested", "strong": "strong"}
    for solver in SOLVERS.values():
        kind = "instances" if solver.structure == "instances" else files.get(solver.method)
        priors = solver.method and varseg.load_priors(FOLDER / f"{kind}.npz")
        yield solver.function, (VAST, priors), {}
        yield solver.function, (VAST, priors), {"box": (0, 0, 50, 50), "mask": VAST}
        yield solver.function, (stack, priors), {"channel_axis": 0}
        if not solver.has("film"):
            for batch in stack, [VAST, VAST], np.broadcast_to(SMALL, (2**30, 8, 8)):
                yield solver.function, (batch, priors), {"batch_axis": 0}
        if not solver.has("many"):  # That solver goes through a lazy array tile by tile.
            yield solver.function, (Lazy(), priors), {}
        if solver.has("maps"):
            yield solver.function, (None, stack), {}
    for structure in "single", "nested", "instances":
        yield varseg.learn_priors, ([SMALL, VAST], [SMALL, VAST]), {"structure": structure}
    yield varseg.learn_priors, (stack, stack), {}
    for name in features.__all__:
        yield (
            getattr(features, name),
            (np.moveaxis(stack, 0, -1) if name == "whiten" else VAST,),
            {},
        )
    labels = np.broadcast_to(1, VAST.shape)
    for name in metrics.__all__:
        yield getattr(metrics, name), (labels, labels), {}
    yield plot.overlay, (VAST,), {}
    yield plot.overlay, (SMALL, VAST), {}
    ellipse = varseg.Ellipse((9, 9), (SIDE, SIDE))
    yield synthetic.render, (ellipse, VAST.shape), {}
    yield synthetic.cluttered, (VAST,), {}
    yield next, (synthetic.eye_film(1, VAST.shape),), {}
    for draw in (
        ellipse.to_mask,
        synthetic.ellipse_image,
        synthetic.ellipse_field,
        synthetic.silhouette,
    ):
        yield draw, (VAST.shape,), {}
    for draw in synthetic.cross, synthetic.occluded_fruit:
        yield draw, (SIDE,), {}


def refuse_all_under_a_cap():
    import resource

    calls = list(oversized_calls())
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29,) * 2)
    with pytest.raises(MemoryError):
        np.zeros(VAST.shape, bool)
    for function, arguments, keywords in calls:
        with pytest.raises(ValueError, match="over the limit"):
            function(*arguments, **keywords)


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a cap on the address space")
def test_oversized_input_is_refused_under_a_memory_cap():
    script = "import test_limits; test_limits.refuse_all_under_a_cap()"
    # Each thread would otherwise reserve a heap of its own, against the cap.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1", "NUMBA_NUM_THREADS": "2"}
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=environment, check=True
    )
