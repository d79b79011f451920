"""`ellipse_instances` as its users meet it."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage as ndi
from skimage import data, measure, transform

import varseg
from varseg import Ellipse, ellipse_instances
from varseg.metrics import instance_f1
from varseg.synthetic import ellipse_field

IMAGE, TRUTH = ellipse_field((160, 200), 22, rng=1)


def photograph(ellipses, shape, noise=0.03):
    seen = np.any([ellipse.to_mask(shape) for ellipse in ellipses], axis=0)
    return ndi.gaussian_filter(1.0 * seen, 0.7) + np.random.default_rng(0).normal(0, noise, shape)


def assert_close(found, truth, pixels):
    gaps = np.linalg.norm(found.outline(720)[:, None] - truth.outline(720), axis=-1)
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < pixels


def labels_of(image):
    return ellipse_instances(image).labels


@pytest.fixture(scope="module")
def result():
    return ellipse_instances(IMAGE)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"count": 120},
        {"count": 400, "rng": 4},
        {"noise": 0.2},
        {"radius": 5, "count": 200},
        {"count": 1},
    ],
)
def test_fields(options):
    image, truth = ellipse_field(**options)
    assert instance_f1(labels_of(image), truth) > 0.92


def test_coins():
    assert len(ellipse_instances(data.coins()).ellipses) == 24


def test_the_parts_of_a_result_agree(result):
    regions = measure.regionprops(result.labels)
    frame = pd.DataFrame(result.measurements)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(result.table))
    assert frame.label.tolist() == [region.label for region in regions]
    assert frame.visible_area.tolist() == [region.area for region in regions]
    assert frame.confidence.between(0, 1).all()
    assert_allclose(frame.area, [ellipse.area for ellipse in result.ellipses])
    for region, ellipse, cut in zip(regions, result.ellipses, frame.touches_border, strict=True):
        assert cut == (0 in region.bbox or region.bbox[2] == 160 or region.bbox[3] == 200)
        assert ellipse.to_mask(IMAGE.shape)[tuple(region.coords.T)].mean() > 0.8
    assert_array_equal(np.asarray(result), result.labels > 0)
    assert pickle.loads(pickle.dumps(result)).ellipses == result.ellipses


@pytest.mark.parametrize("degrees", range(0, 360, 15))
def test_geometry_at_every_angle(degrees):
    truth = Ellipse((50.3, 70.6), (30, 16), np.radians(degrees))
    found = ellipse_instances(photograph([truth], (100, 150)))
    (ellipse,), (region,) = found.ellipses, measure.regionprops(found.labels)
    assert_close(ellipse, truth, 0.6)
    assert abs(np.sin(ellipse.orientation - region.orientation)) < 0.02
    assert region.area == pytest.approx(truth.area, rel=0.03)


@pytest.mark.parametrize("turn", [0, 0.5, np.pi / 4])
@pytest.mark.parametrize(
    "layout",
    [
        [(0, -15, 0), (0, 0, 0), (0, 15, 0)],
        [(-60, 0, 0), (0, 0, 0), (60, 0, 0)],
        [(-38, 0, np.pi / 2), (0, 0, 0), (38, 0, np.pi / 2)],
        [(0, 0, 0), (-12, 32, -1.0), (8, -32, 1.4)],
    ],
    ids=["abreast", "in line", "H", "askew"],
)
def test_three_touching_long_ellipses(layout, turn):
    cos, sin = np.cos(turn), np.sin(turn)
    truths = [
        Ellipse((110 + y * cos - x * sin, 110 + y * sin + x * cos), (32, 8), angle + turn)
        for y, x, angle in layout
    ]
    image = photograph(truths, (220, 220))
    assert measure.label(image > 0.5).max() == 1
    found = ellipse_instances(image)
    assert len(found.ellipses) == 3
    for truth in truths:
        assert_close(found.ellipses[found.labels[tuple(map(round, truth.center))] - 1], truth, 2)


def test_overlapping_ellipses_are_restored_and_less_certain():
    truths = [Ellipse((50, col), (24, 18), 0.3) for col in (40, 67, 140)]
    found = sorted(
        ellipse_instances(photograph(truths, (100, 180))).ellipses, key=lambda e: e.center[1]
    )
    for ellipse, truth in zip(found, truths, strict=True):
        assert_close(ellipse, truth, 1)
    assert found[2].confidence > max(found[0].confidence, found[1].confidence, 0.9)


@pytest.mark.parametrize("center", [(6, 60), (113, 60), (60, 6), (60, 113)])
def test_an_ellipse_cut_by_the_frame_is_whole(center):
    truth = Ellipse(center, (24, 17), np.pi / 4)
    found = ellipse_instances(photograph([truth], (120, 120)))
    assert found.measurements["touches_border"].tolist() == [True]
    assert_close(found.ellipses[0], truth, 1.5)


def test_polarity(result):
    assert_array_equal(labels_of(1 - IMAGE), result.labels)
    both = photograph([Ellipse((40, 30), (14, 11))], (80, 120))
    both -= both[:, ::-1]
    for polarity, col in (("bright", 30), ("dark", 89)):
        (ellipse,) = ellipse_instances(both, polarity=polarity).ellipses
        assert ellipse.center == pytest.approx((40, col), abs=0.5)


@pytest.mark.parametrize("shape", [(4, 4), (5, 60), (64, 48), (400, 300)])
@pytest.mark.parametrize(
    "make",
    [
        lambda rng, shape: np.zeros(shape, np.uint8),
        lambda rng, shape: np.full(shape, 0.7),
        lambda rng, shape: np.full(shape, np.nan),
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.random(shape),
        lambda rng, shape: rng.poisson(0.5, shape),
        lambda rng, shape: np.indices(shape).sum(axis=0),
    ],
    ids=["black", "constant", "nan", "normal", "uniform", "photons", "ramp"],
)
def test_empty_frames(make, shape):
    found = ellipse_instances(make(np.random.default_rng(0), shape))
    assert (found.status, found.confidence, found.ellipses) == ("not_found", 0, ())
    assert not found.labels.any()
    assert pd.DataFrame(found.table).shape == (0, len(found.measurements))


def test_lighting_is_no_object():
    lamp = np.outer(np.hanning(320)[80:-80], np.hanning(400)[100:-100])
    grain = np.random.default_rng(0).normal(0, 0.02, lamp.shape)
    assert ellipse_instances(lamp + grain).status == "not_found"
    assert instance_f1(labels_of(IMAGE + lamp), TRUTH) > 0.92


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i4", "u8", "f2", "f4", ">f8"])
def test_dtype_and_layout(dtype):
    clean = np.round(100 * IMAGE.clip(0))
    awkward = np.asfortranarray(clean.repeat(2, axis=1).astype(dtype))[:, ::2]
    awkward.flags.writeable = False
    assert_array_equal(labels_of(awkward), labels_of(clean))


@pytest.mark.parametrize(("gain", "offset"), [(1e-20, 0), (1e20, 0), (3, 1e9)])
def test_gain_and_offset(result, gain, offset):
    assert_array_equal(labels_of(gain * IMAGE.astype(float) + offset), result.labels)


def test_a_hot_pixel_changes_nothing():
    dim = (200 + 300 * IMAGE).astype(np.uint16)
    hot = dim.copy()
    hot.flat[ndi.distance_transform_edt(TRUTH == 0).argmax()] = 65535
    assert (labels_of(hot) != labels_of(dim)).sum() <= 2


def test_unknown_pixels_neither_cut_nor_make_objects():
    truth = Ellipse((50, 60), (28, 20), 0.5)
    image = photograph([truth], (100, 160))
    known = np.ones(image.shape, bool)
    known[:, 57:63] = known[20:50, 110:140] = False
    for found in (
        ellipse_instances(np.where(known, image, 5), mask=known),
        ellipse_instances(np.where(known, image, np.nan)),
    ):
        (ellipse,) = found.ellipses
        assert_close(ellipse, truth, 1)


def test_colours():
    grain = np.random.default_rng(0).normal(0, 0.02, (*TRUTH.shape, 3))
    hues = np.where(TRUTH[..., None] > 0, (0.6, 0.4, 0.5), (0.4, 0.6, 0.5)) + grain
    two_dyes = np.eye(3)[TRUTH % 2] * (TRUTH[..., None] > 0) + grain
    for image in (hues, two_dyes):
        found = ellipse_instances(image, channel_axis=-1).labels
        assert instance_f1(found, TRUTH) > 0.92
        assert_array_equal(
            ellipse_instances(np.moveaxis(image, -1, 0), channel_axis=0).labels, found
        )


def test_spacing():
    image = photograph([Ellipse((30, 120), (60, 15), np.pi / 2)], (60, 240))
    (row,) = ellipse_instances(image, spacing=(2, 0.5)).table
    assert [row["semi_major"], row["semi_minor"]] == pytest.approx([30, 30], rel=0.03)
    assert [row["area"], row["visible_area"]] == pytest.approx([900 * np.pi] * 2, rel=0.04)
    assert [row["center_row"], row["center_col"]] == pytest.approx([60, 60], abs=0.3)


@pytest.mark.parametrize("unit", [1e-9, 0.37, 1e6])
def test_the_unit_of_spacing_is_immaterial(result, unit):
    assert_array_equal(ellipse_instances(IMAGE, spacing=unit).labels, result.labels)


@pytest.mark.parametrize("scale", [0.5, 2, 4])
def test_scale(scale):
    truth = transform.rescale(TRUTH, scale, order=0, anti_aliasing=False)
    assert instance_f1(labels_of(transform.rescale(IMAGE, scale)), truth) > 0.92


def test_a_box_in_a_large_frame_is_a_crop():
    crop = photograph([Ellipse((13, 13), (4, 4))], (28, 28)).astype(np.float32)
    frame = np.zeros((2048, 2048), np.float32)
    frame[1530:1558, 1240:1268] = crop
    (near,) = ellipse_instances(crop).ellipses
    boxed = ellipse_instances(frame, box=(1530, 1240, 1558, 1268))
    assert_close(boxed.ellipses[0], near.transformed((1, 1), (1530, 1240)), 0.02)
    assert_close(near, Ellipse((13, 13), (4, 4)), 0.5)
    assert boxed.labels[1543, 1253] == 1


def test_maps():
    inside = TRUTH > 0
    noisy = np.where(inside, 3, -3) + np.random.default_rng(0).normal(0, 1.5, inside.shape)
    for found in (
        ellipse_instances(None, inside),
        ellipse_instances(IMAGE, noisy),
        ellipse_instances(None, np.where(inside, 1e6, -1e6)),
        ellipse_instances(None, 1 / (1 + np.exp(-noisy))[None]),
        ellipse_instances(None, np.stack([-noisy, 0 * noisy, noisy]), ellipse_class=2),
    ):
        assert instance_f1(found.labels, TRUTH) > 0.92
        assert varseg.metrics.dice(found.mask, inside) > 0.97
    for flat in (np.zeros((20, 20), bool), np.full((20, 20), 0.2)):
        assert ellipse_instances(None, flat).status == "not_found"


def test_points_choose_order_and_part_objects():
    truths = [Ellipse((40, col), (15, 15)) for col in (30, 38, 90, 130)]
    image, points = photograph(truths, (80, 160)), [(40, 130), (5, 60), (40, 43), (40, 25)]
    assert len(ellipse_instances(image).ellipses) == 3
    found = ellipse_instances(image, points=points)
    assert [found.labels[point] for point in [*points, (40, 90)]] == [1, 0, 2, 3, 0]
    assert ellipse_instances(image, points=[]).status == "not_found"


def test_size_limits():
    image = photograph([Ellipse((50, 25 + 5 * r), (r, r)) for r in (3, 12, 24)], (100, 200))
    for limits, radii in (
        ({"min_area": 10}, [3, 12, 24]),
        ({"min_area": 600}, [24]),
        ({"min_area": 10 / 4, "max_area": 600 / 4, "radius": 12 / 2, "spacing": 0.5}, [3, 12]),
    ):
        found = sorted(
            ellipse.semi_axes[0] for ellipse in ellipse_instances(image, **limits).ellipses
        )
        assert found == pytest.approx(radii, abs=1)


def test_batches(result):
    stack = np.stack([IMAGE, 0 * IMAGE, IMAGE[::-1]], axis=-1)
    first, second, third = ellipse_instances(stack, batch_axis=-1)
    assert first.ellipses == result.ellipses
    assert second.status == "not_found"
    assert instance_f1(third.labels[::-1], result.labels) == 1
    centers = [region.centroid for region in measure.regionprops(TRUTH)]
    found = ellipse_instances(
        np.stack([IMAGE] * 2), points=[centers[:3], centers[:1]], batch_axis=0
    )
    assert [len(each.ellipses) for each in found] == [3, 1]


def test_threads_give_the_same_bits(result):
    with ThreadPoolExecutor(8) as pool:
        for other in pool.map(ellipse_instances, [IMAGE] * 8):
            assert other.ellipses == result.ellipses
            assert_array_equal(other.labels, result.labels)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gives_the_same_bits(result):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(ellipse_instances, [IMAGE]).get(60).ellipses == result.ellipses


def test_memory_is_linear(result):
    peaks = []
    for tiles in (2, 6):
        image = np.tile(IMAGE, (tiles, tiles))
        tracemalloc.start()
        ellipse_instances(image)
        peaks.append(tracemalloc.get_traced_memory()[1] / image.size)
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": np.zeros((0, 0))}, "too small"),
        ({"image": np.zeros((1, 50))}, "too small"),
        ({"image": np.zeros((20, 20, 3))}, "channel_axis"),
        ({"image": np.zeros((9, 20, 20))}, "track_ellipse"),
        ({"image": None}, "`image`"),
        ({"box": (50, 50, 20, 80)}, "`box`"),
        ({"polarity": "ring"}, "`polarity`"),
        ({"radius": 0}, "`radius`"),
        ({"min_area": 9, "max_area": 4}, "`min_area`"),
        ({"points": (5, 5)}, "`points`"),
        ({"points": 5, "image": IMAGE[None], "batch_axis": 0}, "`points`"),
        ({"points": [(5, 500)]}, "`points`"),
        ({"points": [(5, np.nan)]}, "`points`"),
        ({"kind": "mask"}, "`kind`"),
        ({"features": TRUTH}, "`kind`"),
        ({"features": TRUTH > 0, "polarity": "dark"}, "`polarity`"),
        ({"features": np.stack([IMAGE, -IMAGE, IMAGE])}, "`ellipse_class`"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ellipse_instances(**({"image": IMAGE} | options))


@pytest.mark.parametrize(
    "options", [{"radius": 1e-6}, {"radius": 1e9}, {"box": (7, 7, 9, 9)}, {"spacing": (1, 100)}]
)
def test_extreme_settings_give_a_consistent_result(options):
    found = ellipse_instances(IMAGE, **options)
    assert np.unique(found.labels).tolist() == list(range(len(found.ellipses) + 1))
