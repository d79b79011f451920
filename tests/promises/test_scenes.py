"""Scenes on which similar tools fail their users, for every solver."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage.measure import regionprops
from solver_table import BOX, ELLIPSE, SHAPE, TRUTH, cover, gap, measured, noisy, solvers

import varseg
from varseg import Ellipse
from varseg.metrics import dice
from varseg.synthetic import render


@solvers()
def test_bright_on_dark_and_dark_on_bright_give_the_same_mask(solver):
    image = solver.picture()
    bright, dark = solver(image), solver(1 - image, "dark")
    assert dice(bright, TRUTH) > 0.985
    assert dice(bright, dark) > (0.99 if solver.has("priors") else 0.999)
    assert min(bright.confidence, dark.confidence) > 0.8


@solvers()
def test_orientation_agrees_with_regionprops(solver):
    for degrees in np.arange(-82.5, 91, 7.5):
        truth = replace(ELLIPSE, orientation=np.radians(degrees))
        result = solver(solver.picture(truth))
        (region,) = regionprops(truth.to_mask(SHAPE).astype(int))
        turn = measured(result).orientation - region.orientation
        assert abs(np.sin(turn)) < np.radians(2), degrees
        assert gap(result, truth) < 0.6, degrees


@solvers()
@pytest.mark.parametrize("slack", [1, 1.1, 2])
def test_a_box_may_be_tight_or_twice_the_size(solver, slack):
    assert dice(solver(solver.picture(), box=ELLIPSE.bbox(slack)), TRUTH) > 0.97


@solvers()
def test_a_tiny_object_far_into_a_large_frame_equals_a_crop(solver):
    small = Ellipse((23.3, 23.4), (4.4, 3.7), 0.5)
    crop = solver.picture(small, (50, 50), noise=0.01).astype(np.float32)
    frame = np.full((2048, 2048), 0.3, np.float32)
    frame[1520:1570, 1230:1280] = crop
    near, far = solver(crop, box=(16, 16, 30, 30)), solver(frame, box=(1536, 1246, 1550, 1260))
    assert gap(near, small) < 0.6
    np.testing.assert_array_equal(far.mask[1520:1570, 1230:1280], near.mask)
    assert measured(far).center == pytest.approx(
        np.add(measured(near).center, (1520, 1230)), abs=0.01
    )
    assert measured(far).semi_axes == pytest.approx(measured(near).semi_axes, abs=0.01)


@solvers()
def test_a_box_reads_nothing_far_from_it(solver):
    """Work that grew with the frame would allocate with it, or meet the frame's NaN."""

    def scratch_memory(side):
        frame = np.full((side, side), np.nan, np.float32)
        frame[:256, :256] = solver.picture(ELLIPSE.transformed((1, 1), (60, 60)), (256, 256))
        tracemalloc.start()
        result = solver(frame, box=np.add(BOX, 60))
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert result.status != "not_found"
        return peak - kept

    scratch_memory(256)
    assert scratch_memory(2048) < scratch_memory(256) + 2048**2 / 4


CUT = Ellipse((8.5, 48), (27, 22), 0.3)  # 30% of it lies above the frame.


@solvers("restores")
@pytest.mark.parametrize("turns", range(4))
def test_an_ellipse_cut_by_any_edge_is_whole(solver, turns):
    truth = CUT
    for _ in range(turns):
        row, col = truth.center
        truth = Ellipse((95 - col, row), truth.semi_axes, truth.orientation + np.pi / 2)
    assert gap(solver(solver.picture(truth, (96, 96))), truth) < 0.8


@solvers(without=["restores"])
@pytest.mark.parametrize("turns", range(4))
def test_a_region_cut_by_any_edge_is_what_shows(solver, turns):
    image, truth = solver.picture(CUT, (96, 96)), CUT.to_mask((96, 96))
    assert dice(solver(np.rot90(image, turns)), np.rot90(truth, turns)) > 0.94


@solvers()
@pytest.mark.parametrize("box", [None, BOX], ids=["frame", "box"])
def test_two_hues_of_equal_brightness(solver, box):
    image = solver.picture(look="hues", noise=0.02)
    assert dice(solver(np.moveaxis(image, -1, 0), "hues", box=box, channel_axis=0), TRUTH) > 0.985
    with pytest.raises(ValueError, match="channel_axis"):
        solver(image, "hues", box=box)


@solvers()
def test_a_circle_sampled_at_one_to_four(solver):
    image = solver.picture(Ellipse((24.2, 120.4), (48, 12), np.pi / 2), (48, 240))
    found = measured(solver(image, spacing=(1, 0.25)))
    assert found.semi_axes == pytest.approx((12, 12), rel=0.015)
    assert found.area == pytest.approx(np.pi * 12**2, rel=0.015)
    assert found.center == pytest.approx((24.2, 30.1), abs=0.15)


@solvers()
@pytest.mark.parametrize("zoom", [0.5, 4])
def test_one_scene_at_other_sizes(solver, zoom):
    image, truth = (ndi.zoom(each * 1.0, zoom, order=1) for each in (solver.picture(), TRUTH))
    assert dice(solver(image), truth > 0.5) > 0.97


def blink(solver, shares):
    """Results for a pupil with two glints, as a lid covers these shares of it."""
    eye, rows = 0.7 - 0.3 * cover(ELLIPSE, SHAPE, solver.structure), np.indices(SHAPE)[0]
    for glint in (58, 58), (56, 72):
        eye += render(Ellipse(glint, (2, 2)), SHAPE) * (1 - eye)
    lids = [{0: 0, 1: SHAPE[0]}.get(share, np.quantile(rows[TRUTH], share)) for share in shares]
    frames = [noisy(np.where(rows < lid, 0.7, eye)) for lid in lids]
    keywords = {"box": BOX} if solver.has("priors") else {"box": BOX, "polarity": "dark"}
    if solver.has("film"):
        return list(varseg.track_ellipse(frames, solver.priors("dark"), **keywords))
    return [solver(frame, "dark", **keywords) for frame in frames]


@solvers()
def test_a_pupil_is_found_until_the_lid_is_shut(solver):
    wide_open, shut = blink(solver, [0, 1])
    assert dice(wide_open, TRUTH) > 0.97
    assert shut.status == "not_found"


@solvers()
def test_confidence_falls_as_the_lid_closes(solver):
    wide_open, drooping, nearly_shut = (each.confidence for each in blink(solver, [0, 0.3, 0.9]))
    assert min(wide_open, drooping) > nearly_shut
    assert wide_open > drooping or solver.function is varseg.star_prior_segment  # Still a star.
    assert nearly_shut < 0.8


@solvers("level_set")
@pytest.mark.parametrize(
    "start",
    [
        Ellipse((46, 63), (8, 8)).to_mask(SHAPE),
        Ellipse((48, 60), (46, 46)).to_mask(SHAPE),
        Ellipse((30, 40), (22, 22)).to_mask(SHAPE),
        Ellipse((5, 5), (4, 4)).to_mask(SHAPE),
        np.hypot(*(np.indices(SHAPE) - 55)) - 9,
    ],
    ids=["inside", "around", "across", "apart", "distance"],
)
def test_any_start_gives_the_same_result(solver, start):
    result = solver(solver.picture(), init_level_set=start)
    assert result.status == "converged"
    assert dice(result, solver(solver.picture())) > 0.99


@solvers("many")
def test_three_touching_long_ellipses(solver):
    rods = [Ellipse((48, col), (40, 10)) for col in (40.5, 60, 79.5)]
    result = solver(noisy(0.3 + 0.4 * np.max([render(rod, SHAPE) for rod in rods], axis=0)))
    labels = [result.labels[48, round(rod.center[1])] for rod in rods]
    assert (sorted(labels), len(result.ellipses)) == ([1, 2, 3], 3)
    for label, rod in zip(labels, rods, strict=True):
        assert dice(result.labels == label, rod.to_mask(SHAPE)) > 0.93


@solvers()
@pytest.mark.parametrize("side", [0, 1])
def test_a_box_or_a_point_picks_one_of_two_objects(solver, side):
    pair = np.hstack([solver.picture(), solver.picture(seed=1)])
    wanted = ELLIPSE.transformed((1, 1), (0, side * SHAPE[1]))
    point = {"points": [wanted.center]} if solver.has("many") else {"point": wanted.center}
    for prompt in {"box": wanted.bbox(1.3)}, point:
        assert dice(solver(pair, **prompt), wanted.to_mask(pair.shape)) > 0.98
