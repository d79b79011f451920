"""Inputs on which similar tools fail their users, for every single-object field solver."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import ndimage as ndi

import varseg
from varseg import Ellipse, synthetic
from varseg.metrics import dice

SOLVERS = {
    "direct": varseg.ellipse_prior_segment,
    "dual": partial(varseg.ellipse_prior_segment, method="dual"),
    "std": varseg.std_segment,
    "star": varseg.star_prior_segment,
}
IMAGE, TRUTH = synthetic.ellipse_image((120, 140), noise=0.05)
BYTES = np.rint(100 * IMAGE).clip(0).astype(np.uint8)


@pytest.fixture(params=SOLVERS)
def solve(request):
    return SOLVERS[request.param]


def test_bright_and_dark_give_the_same_mask(solve):
    bright, dark = solve(IMAGE), solve(-IMAGE)
    assert dice(bright, TRUTH) > 0.985
    assert dice(bright, dark) > 0.999
    assert bright.confidence > 0.8


@pytest.mark.parametrize("box", [None, (20, 20, 70, 80)])
@pytest.mark.parametrize("frame", ["black", "constant", "nan", "normal", "uniform"])
def test_a_frame_with_no_object(solve, frame, box):
    rng, shape = np.random.default_rng(0), (100, 110)
    image = {
        "black": np.zeros(shape, np.uint8),
        "constant": np.full(shape, 0.37),
        "nan": np.full(shape, np.nan),
        "normal": rng.normal(size=shape),
        "uniform": rng.integers(256, size=shape),
    }[frame]
    result = solve(image, box=box)
    assert (result.status, result.ellipse, result.confidence) == ("not_found", None, 0)
    assert result.mask.shape == shape
    assert not result.mask.any()


@pytest.mark.parametrize(
    ("image", "keywords", "message"),
    [
        (np.zeros((0, 0)), {}, "too small"),
        (np.zeros((1, 1)), {}, "too small"),
        (np.zeros((1, 50)), {}, "too small"),
        (np.broadcast_to(0, (2**16, 2**16)), {}, "limit"),
        (np.zeros((20, 20, 3)), {}, "channel_axis=-1"),
        (np.zeros((9, 20, 20)), {}, "track_ellipse"),
        (None, {}, "`image`"),
        (IMAGE, {"box": (10, 10, 10, 50)}, "empty or inverted"),
        (IMAGE, {"box": (50, 50, 10, 10)}, "empty or inverted"),
        (IMAGE, {"box": (500, 500, 600, 600)}, "`box`"),
        (IMAGE, {"point": (500, 5)}, "`point`"),
        (IMAGE, {"mask": TRUTH.T}, "`mask`"),
        (IMAGE, {"spacing": (1, 0)}, "`spacing`"),
        (IMAGE, {"polarity": "light"}, "`polarity`"),
        (IMAGE, {"eps": 0}, "`eps`"),
        (IMAGE, {"features": BYTES}, "`kind`"),
        (IMAGE, {"features": BYTES // 30}, "`kind`"),
        (IMAGE, {"features": IMAGE.T}, "same pixels"),
        (IMAGE, {"features": np.stack([IMAGE] * 3)}, "`ellipse_class`"),
    ],
)
def test_bad_input_names_its_cause(solve, image, keywords, message):
    with pytest.raises(ValueError, match=message):
        solve(image, **keywords)


def test_layout_and_dtype_change_nothing(solve):
    expected, read_only = solve(BYTES), BYTES.copy()
    read_only.flags.writeable = False
    variants = [
        np.asfortranarray(BYTES),
        BYTES.repeat(2, axis=1)[:, ::2],
        read_only,
        BYTES.tolist(),
    ]
    variants += [BYTES.astype(kind) for kind in ("i1", ">u2", "i4", "u8", "f2", ">f4", "f8", "g")]
    variants += [BYTES * 1e-12, BYTES * 1e12, BYTES + 1e12, BYTES.astype("i8") - 2**40]
    for image in variants:
        result = solve(image)
        assert dice(result, expected) > 0.9995
        assert result.ellipse.center == pytest.approx(expected.ellipse.center, abs=0.01)


def test_inputs_are_not_modified(solve):
    image, logits = IMAGE.copy(), IMAGE - np.float32(0.5)
    solve(image, box=(5, 5, 115, 135)), solve(None, logits, box=(5, 5, 115, 135), mask=IMAGE > 0.2)
    np.testing.assert_array_equal(image, IMAGE)
    np.testing.assert_array_equal(logits, IMAGE - np.float32(0.5))


def test_nan_and_infinite_pixels_are_masked_out(solve):
    image = IMAGE.copy()
    image[::9, ::7], image[60:63, 60:63], image[3] = np.nan, np.inf, -np.inf
    assert dice(solve(image), TRUTH) > 0.98
    assert (
        dice(solve(np.ma.masked_equal(np.where(np.isfinite(image), image, 99), 99)), TRUTH) > 0.98
    )


@pytest.mark.parametrize("place", [(5, 5), (60, 70), tuple(np.argwhere(TRUTH)[0])])
def test_a_hot_pixel_changes_nothing(solve, place):
    image = BYTES.astype(np.uint16)
    image[place] = 65535
    assert dice(solve(image), solve(BYTES)) > 0.997


@pytest.mark.parametrize("box", [None, Ellipse.from_mask(TRUTH).bbox(1.4)])
def test_two_hues_of_equal_brightness(solve, box):
    noise = np.random.default_rng(0).normal(0, 0.02, (3, *TRUTH.shape))
    planes = np.stack([0.4 + 0.2 * TRUTH, np.full(TRUTH.shape, 0.5), 0.6 - 0.2 * TRUTH]) + noise
    assert dice(solve(planes, box=box, channel_axis=0), TRUTH) > 0.985


def test_a_circle_sampled_at_one_to_four(solve):
    image = synthetic.render(Ellipse((30.2, 120.4), (80, 20), np.pi / 2), (60, 240))
    found = solve(image, spacing=(2, 0.5)).measurements
    assert found.semi_axes == pytest.approx((40, 40), rel=0.015)
    assert found.area == pytest.approx(np.pi * 40**2, rel=0.015)
    assert found.center == pytest.approx((60.4, 60.2), abs=0.3)


@pytest.mark.parametrize("zoom", [0.5, 4])
def test_one_scene_at_other_sizes(solve, zoom):
    truth = ndi.zoom(TRUTH * 1.0, zoom, order=1) > 0.5
    assert dice(solve(ndi.zoom(IMAGE, zoom, order=1)), truth) > 0.97


def test_a_box_or_a_point_picks_one_of_two_objects(solve):
    pair, left = np.hstack([IMAGE, IMAGE]), np.hstack([TRUTH, 0 * TRUTH])
    ellipse = Ellipse.from_mask(TRUTH)
    assert dice(solve(pair, box=ellipse.bbox(1.3)), left) > 0.98
    assert dice(solve(pair, point=ellipse.center), left) > 0.98


def test_a_batch_matches_single_calls(solve):
    images = np.stack([IMAGE, IMAGE[::-1]], axis=-1)
    boxes = [Ellipse.from_mask(truth).bbox(1.3) for truth in (TRUTH, TRUTH[::-1])]
    results = solve(images[None], batch_axis=-1, channel_axis=0, box=boxes, spacing=(1, 1))
    assert [result.ellipse for result in results] == [
        solve(images[..., k], box=boxes[k]).ellipse for k in (0, 1)
    ]
    assert "batch_axis" in inspect.signature(solve).parameters
    with pytest.raises(ValueError, match="3 entries for a batch of 2"):
        solve(images, batch_axis=-1, box=boxes[:1] * 3)


def test_results_pickle_and_convert_to_their_mask(solve):
    result = solve(IMAGE)
    np.testing.assert_array_equal(np.asarray(pickle.loads(pickle.dumps(result))), result.mask)


def probability(name):
    return SOLVERS[name](np.kron(IMAGE, np.ones((4, 4))), max_num_iter=20).probability


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", SOLVERS)
def test_threads_and_forks_give_the_same_bits(name):
    expected = probability(name)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(probability, [name] * 8))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(probability, [name]).get(60))
    assert all((result == expected).all() for result in results)
