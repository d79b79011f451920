"""What holds for any ellipse, and every solver."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from solver_table import bits, measured, solvers

import varseg
from varseg.metrics import dice

quick = settings(max_examples=8)
ellipses = st.builds(
    varseg.Ellipse,
    center=st.tuples(st.floats(40, 56), st.floats(45, 75)),
    semi_axes=st.tuples(st.floats(22, 30), st.floats(16, 22)),
    orientation=st.floats(-1.57, 1.57),
)
seeds = st.integers(0, 2**16)
MOVES = [np.flipud, np.fliplr, np.transpose, np.rot90]


@solvers()
@quick
@given(ellipses, seeds)
def test_flips_and_transposes_move_the_result(solver, ellipse, seed):
    image = solver.picture(ellipse, seed=seed)
    mask = solver(image).mask
    assert mask.any()
    for move in MOVES:
        assert dice(solver(move(image)), move(mask)) > 0.99, move.__name__


@solvers()
@quick
@given(ellipses, seeds, st.tuples(st.integers(-8, 8), st.integers(-12, 12)))
def test_shifts_move_the_result(solver, ellipse, seed, shift):
    image = solver.picture(ellipse, seed=seed)
    still, shifted = solver(image), solver(np.roll(image, shift, (0, 1)))
    assert dice(shifted, np.roll(still.mask, shift, (0, 1))) > 0.99
    assert np.abs(np.subtract(measured(shifted).center, measured(still).center) - shift).max() < 0.2


@solvers()
@quick
@given(ellipses, seeds, st.floats(-200, 200), st.floats(-1e6, 1e6))
def test_gain_and_offset_change_nothing(solver, ellipse, seed, log_gain, offset):
    image = solver.picture(ellipse, seed=seed)
    assert dice(solver(10**log_gain * (image + offset)), solver(image)) > 0.999


def assert_in_unit_range(result):
    for level in getattr(result, "levels", [result]):
        assert 0 <= level.confidence <= 1
        for name in "probability", "class_probabilities":
            if (planes := getattr(level, name, None)) is not None:
                assert ((planes >= 0) & (planes <= 1)).all()
    assert result.mask.any() == (result.status != "not_found")


def blocks(*planes):
    """Any floats at all, in blocks that are large enough to be taken for objects."""
    values = st.floats() | st.floats(-3, 3)
    return arrays(float, (*planes, 5, 6), elements=values).map(
        lambda few: few.repeat(7, -2).repeat(7, -1)
    )


@solvers()
@given(blocks())
def test_any_image_gives_probabilities(solver, image):
    assert_in_unit_range(solver(image))


@solvers("maps")
@given(blocks(3))
def test_any_logits_give_probabilities(solver, scores):
    chosen = {} if solver.structure == "nested" else {"ellipse_class": 1}
    assert_in_unit_range(solver.function(None, scores, kind="logits", **chosen))
    if chosen:
        assert_in_unit_range(solver.function(None, scores[0], kind="logits"))


@cache
def reloaded(priors):
    with TemporaryDirectory() as folder:
        priors.save(Path(folder, "priors.npz"))
        return varseg.load_priors(Path(folder, "priors.npz"))


@solvers("priors")
@quick
@given(ellipses, seeds, st.booleans())
def test_saved_priors_give_the_same_bits(solver, ellipse, seed, boxed):
    image, box = solver.picture(ellipse, seed=seed), ellipse.bbox(1.4) if boxed else None
    loaded = reloaded(solver.priors())
    assert bits(solver.function(image, loaded, box=box)) == bits(solver(image, box=box))
    assert loaded.scores == solver.priors().scores
