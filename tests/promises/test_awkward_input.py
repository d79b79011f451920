"""Arrays on which similar tools fail their users, for every solver."""

import numpy as np
import pytest
from solver_table import BOX, SHAPE, TRUTH, bits, measured, solvers

from varseg.metrics import dice

RNG = np.random.default_rng(0)
BLANKS = {
    "black": np.zeros(SHAPE, np.uint8),
    "constant": np.full((300, 200), 0.37),
    "missing": np.full(SHAPE, np.nan),
    "normal": RNG.normal(size=SHAPE),
    "uniform": RNG.integers(256, size=SHAPE),
}


@solvers()
@pytest.mark.parametrize("box", [None, BOX], ids=["frame", "box"])
@pytest.mark.parametrize("image", BLANKS.values(), ids=BLANKS)
def test_a_frame_with_no_object(solver, image, box):
    result = solver(image, box=box)
    assert (result.status, result.confidence) == ("not_found", 0)
    assert not any(getattr(result, name, None) for name in ("ellipse", "contours"))
    assert result.mask.shape == image.shape
    assert not result.mask.any()


@solvers()
def test_bad_input_names_its_cause(solver):
    image = solver.picture()
    for given, keywords, message in [
        (np.zeros((0, 0)), {}, "`image` is too small"),
        (np.zeros((1, 1)), {}, "`image` is too small"),
        (np.zeros((1, 50)), {}, "`image` is too small"),
        (np.zeros((20, 20, 3)), {}, "channel_axis=-1"),
        (np.zeros((9, 20, 20)), {}, "track_ellipse"),
        (image, {"box": (10, 10, 10, 50)}, "`box` .* empty or inverted"),
        (image, {"box": (50, 50, 10, 10)}, "`box` .* empty or inverted"),
        (image, {"box": (500, 500, 600, 600)}, "`box`"),
        (image, {"mask": TRUTH.T}, "`mask`"),
        (image, {"spacing": (1, 0)}, "`spacing`"),
        (image, {"points": [(500, 5)]} if solver.has("many") else {"point": (500, 5)}, "`point"),
    ]:
        with pytest.raises(ValueError, match=message):
            solver(given, **keywords)
    with pytest.raises((TypeError, ValueError), match="`image`"):
        solver(None)


@solvers()
@pytest.mark.parametrize("shape", [(4, 4), (4, 3000), (3000, 4), (7, 5)], ids=str)
def test_the_smallest_and_thinnest_frames_give_a_result(solver, shape):
    image = (np.indices(shape)[1] > shape[1] / 2) + np.random.default_rng(0).normal(0, 0.2, shape)
    for box in None, (0, 0, 2, 2):
        assert solver(image, box=box).mask.shape == shape


@solvers()
def test_layout_changes_no_bit(solver):
    image = solver.picture()
    read_only = image.copy()
    read_only.flags.writeable = False
    strided, reversed_ = image.repeat(2, axis=1)[:, ::2], image[::-1].copy()[::-1]
    expected = bits(solver(image))
    for same in strided, reversed_, np.asfortranarray(image), read_only, image.astype(">f8"):
        assert bits(solver(same)) == expected
    assert bits(solver(image.tolist())) == expected


@solvers()
def test_every_dtype_gives_the_same_result(solver):
    counts = solver.counts()
    expected = solver(counts)
    variants = [counts.astype(code) for code in [*"bhHiIqQefdg", ">u2", ">f4"]]
    variants += [counts * 1e-12, counts * 1e12, counts + 1e12, counts.astype("i8") - 2**40]
    for image in variants:
        result = solver(image)
        assert dice(result, expected) > 0.9995, (image.dtype, image.max())
        assert measured(result).center == pytest.approx(measured(expected).center, abs=0.01)


@solvers()
def test_inputs_are_not_modified(solver):
    image, known = solver.picture().astype(np.float32), np.indices(SHAPE)[0] % 9 > 0
    image[5, 5] = np.nan
    before = image.tobytes(), known.tobytes()
    solver(image), solver(image, box=BOX, mask=known)
    assert (image.tobytes(), known.tobytes()) == before


@solvers()
def test_nan_and_infinite_pixels_are_masked_out(solver):
    image = solver.picture()
    image[::9, ::7], image[50:53, 50:53], image[3] = np.nan, np.inf, -np.inf
    known, result = np.isfinite(image), solver(image)
    assert dice(result, TRUTH) > 0.98
    filled = np.where(known, image, 99)
    for same in solver(filled, mask=known), solver(np.ma.masked_equal(filled, 99)):
        np.testing.assert_array_equal(same.mask, result.mask)


@solvers()
@pytest.mark.parametrize("place", [(5, 5), (46, 63), tuple(np.argwhere(TRUTH)[0])], ids=str)
def test_a_hot_pixel_changes_nothing(solver, place):
    dim = solver.counts().astype(np.uint16)
    hot = dim.copy()
    hot[place] = 65535
    assert dice(solver(hot), solver(dim)) > 0.997


@solvers("maps")
@pytest.mark.parametrize("scale", [1e6, 1e300, np.inf])
def test_vast_logits_give_finite_probabilities(solver, scale):
    result = solver.function(None, scale * solver.logits())
    assert dice(result, TRUTH) > 0.98
    assert 0 <= result.confidence <= 1
    for level in () if solver.has("many") else getattr(result, "levels", [result]):
        assert ((level.probability >= 0) & (level.probability <= 1)).all()


@solvers("iterates", without=["level_set"])
@pytest.mark.parametrize("eps", [1e-12, 1e-300])
def test_a_tiny_eps_gives_finite_probabilities(solver, eps):
    result = solver(solver.picture(), eps=eps, max_num_iter=30)
    assert dice(result, TRUTH) > 0.98
    assert ((result.probability >= 0) & (result.probability <= 1)).all()


@solvers("maps")
def test_ambiguous_features_ask_for_their_kind(solver):
    scaled = np.rint(127 + 100 * solver.logits() + np.indices(SHAPE)[1] % 9).astype(np.uint8)
    labels = TRUTH * (1 + (np.indices(SHAPE)[1] > 60))
    for features in scaled, labels:
        with pytest.raises(ValueError, match="`kind`"):
            solver.function(None, features)
    with pytest.raises(ValueError, match="same pixels"):
        solver.function(solver.picture().T, solver.logits())


@solvers("maps", without=["nested"])
def test_bad_choices_are_named(solver):
    image = solver.picture()
    with pytest.raises(ValueError, match="`ellipse_class`"):
        solver.function(image, np.stack([image] * 3))
    with pytest.raises(ValueError, match="`polarity`"):
        solver(image, polarity="light")


@solvers("iterates", without=["level_set"])
def test_eps_must_be_positive(solver):
    with pytest.raises(ValueError, match="`eps`"):
        solver(solver.picture(), eps=0)
