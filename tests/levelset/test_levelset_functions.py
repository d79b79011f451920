"""The two level-set functions, as a user meets them."""

import pickle
from functools import cache, partial

import numba
import numpy as np
import pytest
from naive_levelset import similarity
from numpy.testing import assert_array_equal
from scipy import ndimage as ndi

import varseg
from varseg import strong_shape_levelset, weak_shape_levelset
from varseg._core.scene import Scene
from varseg._levelset.appearance.description import Description, num_planes
from varseg._levelset.canvas import Framing
from varseg._levelset.flow import curvature
from varseg.metrics import dice
from varseg.synthetic import cluttered, silhouette

SHAPE = 96, 96
ROWS, COLS = np.indices(SHAPE)
both = pytest.mark.parametrize("segment", [weak_shape_levelset, strong_shape_levelset])
METHODS = {
    "learned": weak_shape_levelset,
    "likelihood_ratio": partial(weak_shape_levelset, data_term="likelihood_ratio"),
    "bhattacharyya": partial(weak_shape_levelset, data_term="bhattacharyya"),
    "exemplar": strong_shape_levelset,
    "pca": partial(strong_shape_levelset, model="pca"),
}
every_method = pytest.mark.parametrize("segment", METHODS.values(), ids=METHODS)


def noisy(clean, seed=0, noise=0.2):
    return clean + np.random.default_rng(seed).normal(0, noise, np.shape(clean))


def bears(count=5, **clutter):
    masks = [silhouette(SHAPE, seed) for seed in range(count)]
    return [cluttered(mask, rng=seed, **clutter) for seed, mask in enumerate(masks)], masks


def disc(row, col, radius):
    return np.hypot(ROWS - row, COLS - col) < radius


TRUTH = silhouette(SHAPE, 10)
IMAGE = cluttered(TRUTH, rng=10)


@cache
def bear_priors():
    return varseg.learn_priors(*bears(), methods="strong")


@pytest.fixture
def priors():
    return bear_priors()


@every_method
def test_a_cluttered_silhouette_is_found(segment, priors):
    result = segment(IMAGE, priors)
    assert result.status == "converged"
    assert dice(result.mask, TRUTH) > 0.95
    assert 0.7 < result.confidence <= 1
    assert_array_equal(result.mask, result.level_set < 0)
    assert result.measurements.area == pytest.approx(result.mask.sum(), rel=0.02)
    on_outline = ndi.map_coordinates(result.level_set, result.contours[0].T, order=1)
    assert abs(on_outline).max() < 0.01
    assert_array_equal(pickle.loads(pickle.dumps(result)), result.mask)


@every_method
def test_a_turned_and_shifted_object_is_found(segment, priors):
    truth = ndi.shift(ndi.rotate(TRUTH * 1.0, 115, reshape=False, order=1), (5, -6)) > 0.5
    assert dice(segment(cluttered(truth, rng=3), priors).mask, truth) > 0.93


def test_the_strong_prior_beats_the_weak_one_in_heavy_clutter():
    heavy = {"num_bars": 2, "bar_width": 0.05, "noise": 0.5}
    priors = varseg.learn_priors(*bears(**heavy), methods="strong")
    truths = [np.rot90(silhouette(SHAPE, seed), seed) for seed in range(10, 18)]
    images = [cluttered(truth, rng=seed, **heavy) for seed, truth in enumerate(truths, 10)]
    weak, strong = (
        np.mean(
            [dice(r.mask, t) for r, t in zip(f(images, priors, batch_axis=0), truths, strict=True)]
        )
        for f in (weak_shape_levelset, strong_shape_levelset)
    )
    assert strong > weak > 0.88


def test_the_curvature_prior_raises_the_similarity_and_is_stable(priors):
    similarities = []
    for weight in (0, 4, 1e6):
        result = METHODS["likelihood_ratio"](
            IMAGE, priors, curvature_weight=weight, tol=0, max_num_iter=60
        )
        assert dice(result.mask, TRUTH) > 0.95
        curves = curvature.curves_of(result.level_set)
        similarities.append(similarity(priors.levelset.in_place.curvature, curves))
    assert similarities[0] < min(similarities[1:])


@pytest.mark.parametrize(
    "segment", [METHODS[name] for name in ("learned", "likelihood_ratio", "exemplar")]
)
@pytest.mark.parametrize(
    "start",
    [
        disc(52, 48, 8),
        disc(48, 48, 46),
        disc(30, 30, 22),
        disc(5, 5, 4),
        np.hypot(ROWS - 50, COLS - 50) - 9,
    ],
    ids=["inside", "around", "across", "apart", "distance"],
)
def test_no_start_stalls_in_clutter(segment, priors, start):
    result = segment(IMAGE, priors, init_level_set=start)
    assert result.status == "converged"
    assert dice(result.mask, segment(IMAGE, priors).mask) > 0.99


def test_iterations_are_counted_reported_and_stoppable(priors):
    run, seen = partial(weak_shape_levelset, IMAGE, priors, init_level_set=disc(52, 48, 8)), []
    result = run(tol=0, max_num_iter=7, iter_callback=seen.append)
    assert (result.status, result.num_iter) == ("max_num_iter", 7)
    assert [each.num_iter for each in seen] == [1, 2, 3, 4, 5, 6, 7]
    assert (np.diff([each.mask.sum() for each in seen]) > 0).all()
    stopped = run(iter_callback=lambda so_far: so_far.num_iter == 3)
    assert (stopped.status, stopped.num_iter) == ("stopped", 3)
    assert_array_equal(run(max_num_iter=0).mask, disc(52, 48, 8))


@every_method
def test_masked_and_missing_pixels_give_no_evidence(segment, priors):
    known = ~(disc(50, 48, 6) | disc(10, 80, 9))
    expected = segment(IMAGE, priors, mask=known)
    assert dice(expected.mask, TRUTH) > 0.95
    for image, mask in (
        (np.where(known, IMAGE, 50), known),
        (np.where(known, IMAGE, np.nan), None),
    ):
        assert_array_equal(segment(image, priors, mask=mask).mask, expected.mask)


def test_the_strong_prior_completes_what_is_masked(priors):
    known = abs(ROWS - 52) > 7
    result = strong_shape_levelset(IMAGE, priors, mask=known)
    assert dice(result.mask & ~known, TRUTH & ~known) > 0.85


@both
def test_confidence_falls_as_the_object_is_covered(segment, priors):
    results = [segment(noisy(TRUTH & (lid <= ROWS), noise=0.3), priors) for lid in (0, 60, 96)]
    assert results[0].confidence > results[1].confidence >= results[2].confidence
    assert results[2].status == "not_found"


@both
def test_a_small_object_in_a_wide_frame_gets_a_closer_look(segment, priors):
    truth = np.pad(TRUTH, ((20, 170), (150, 40)))
    assert dice(segment(noisy(truth, noise=0.3), priors).mask, truth) > 0.96


def test_examples_of_differing_spacing_and_either_polarity():
    steps = 1, 2, 1, 2
    masks = [silhouette(SHAPE, seed)[::step] for seed, step in enumerate(steps)]
    images = [
        noisy(mask * sign, seed)
        for seed, (mask, sign) in enumerate(zip(masks * 2, [1] * 4 + [-1] * 4, strict=True))
    ]
    spacing = [(0.1 * step, 0.1) for step in steps] * 2
    priors = varseg.learn_priors(images, masks * 2, methods="weak", spacing=spacing)
    for sign in (1, -1):
        assert (
            dice(weak_shape_levelset(sign * noisy(TRUTH, 9), priors, spacing=0.1).mask, TRUTH)
            > 0.95
        )


def test_two_parts_with_a_hole_in_hues_of_equal_brightness_and_a_further_channel():
    def case(seed):
        row, col = np.random.default_rng(seed).uniform(-4, 4, 2)
        truth = disc(48 + row, 28, 20) & ~disc(48 + row, 28, 9) | disc(48, 74 + col, 13)
        return noisy(
            np.where(truth[..., None], (0.6, 0.4, 0.5, 0), (0.4, 0.6, 0.5, 0)), seed, 0.05
        ), truth

    priors = varseg.learn_priors(
        *zip(*map(case, range(3)), strict=True), methods="strong", channel_axis=-1
    )
    image, truth = case(7)
    for segment in METHODS.values():
        result = segment(np.moveaxis(image, -1, 0), priors, channel_axis=0)
        assert dice(result.mask, truth) > 0.95
        assert len(result.contours) == 3
    with pytest.raises(ValueError, match="channel_axis"):
        weak_shape_levelset(image, priors)


def test_position_tells_twins_apart():
    def case(seed):
        rows = np.random.default_rng(seed).uniform(44, 52, 2)
        return noisy(disc(rows[0], 25, 16) | disc(rows[1], 71, 16), seed), disc(rows[0], 25, 16)

    priors = varseg.learn_priors(*zip(*map(case, range(4)), strict=True), methods="weak")
    image, truth = case(9)
    assert dice(weak_shape_levelset(image, priors).mask, truth) > 0.95


@pytest.mark.parametrize("fault", ["misplaced", "misshapen"])
def test_a_bad_mask_is_named_and_does_little_harm(fault, priors):
    images, masks = bears()
    if fault == "misplaced":
        masks[2] = np.roll(masks[2], (20, 25), (0, 1))
    else:
        masks[2] = disc(48, 48, 26)
        images[2] = cluttered(masks[2])
    with pytest.warns(UserWarning, match="example 2"):
        harmed = varseg.learn_priors(images, masks, methods="strong")
    assert (harmed.outliers, priors.outliers) == ((2,), ())
    for segment in (weak_shape_levelset, strong_shape_levelset):
        assert (
            dice(segment(IMAGE, harmed).mask, TRUTH)
            > dice(segment(IMAGE, priors).mask, TRUTH) - 0.01
        )


def test_one_example_is_enough(priors):
    single = varseg.learn_priors(*bears(1), methods="strong")
    assert single.scores == {}
    assert min(priors.scores["weak"], priors.scores["strong"]) > 0.95
    for segment in METHODS.values():
        assert dice(segment(IMAGE, single).mask, TRUTH) > 0.93


def test_a_one_pixel_mask_on_a_blank_image_can_be_learned():
    priors = varseg.learn_priors(
        [np.zeros((300, 300))], [np.pad([[True]], (0, 299))], methods="strong"
    )
    for segment in METHODS.values():
        assert segment(IMAGE, priors).mask.shape == SHAPE


def test_weak_priors_hold_no_pixels_and_do_not_depend_on_threads(priors, monkeypatch):
    threads = 1 if numba.config.NUMBA_NUM_THREADS > 1 else 2
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        weak = varseg.learn_priors(*bears(), methods="weak")
    model = weak.levelset
    assert model.anywhere.shapes is model.in_place.shapes is model.in_box.shapes is None
    assert_array_equal(*(weak_shape_levelset(IMAGE, each).level_set for each in (weak, priors)))
    with pytest.raises(ValueError, match='methods="strong"'):
        strong_shape_levelset(IMAGE, weak)


@pytest.mark.parametrize("channels", [1, 2, 5])
@pytest.mark.parametrize("box", [None, (5, 5, 90, 90)])
def test_the_number_of_planes_that_a_forest_may_ask_about(channels, box):
    framing = Framing(np.eye(channels, dtype=np.float32), 48**2, None)
    canvas = framing.canvas(Scene(np.dstack([IMAGE] * channels), box=box))
    assert len(Description(canvas).given(canvas.known).levels) == num_planes(channels, canvas.boxed)


def test_learned_densities_are_named_curves(priors):
    values, curves = priors.levelset.densities()["brightness"]
    assert values @ curves["object"] > values @ curves["background"]
    assert curves["object"].sum() == pytest.approx(1)


@both
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("priors", None),
        ("init_level_set", np.ones((5, 5))),
        ("init_level_set", np.ones(SHAPE, bool)),
        ("init_level_set", TRUTH.astype(int)),
        ("curvature_weight", -1),
        ("max_num_iter", 2.5),
        ("tol", np.nan),
        ("iter_callback", 3),
    ],
)
def test_bad_arguments_are_named(segment, priors, name, value):
    with pytest.raises((TypeError, ValueError), match=f"`{name}`"):
        segment(**{"image": IMAGE, "priors": priors, name: value})


def test_unknown_methods_are_refused(priors):
    with pytest.raises(ValueError, match="`data_term`"):
        weak_shape_levelset(IMAGE, priors, data_term="pca")
    with pytest.raises(ValueError, match="`model`"):
        strong_shape_levelset(IMAGE, priors, model="learned")


def test_a_sharp_scrap_of_the_object_is_doubted():
    disc = varseg.Ellipse((40, 50), (22, 20), 0).to_mask((80, 100))
    images = [disc + np.random.default_rng(seed).normal(0, 0.05, disc.shape) for seed in range(3)]
    priors = varseg.learn_priors(images[:2], [disc] * 2, methods="weak")
    covered = images[2] - (disc & (np.indices(disc.shape)[0] < 48))
    assert varseg.weak_shape_levelset(images[2], priors).confidence > 0.9
    assert varseg.weak_shape_levelset(covered, priors).confidence < 0.7
