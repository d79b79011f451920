"""Maps as networks and resizing really leave them, and prompts that must keep their meaning."""

import numpy as np
import pytest
from scipy import ndimage

import varseg
from varseg.metrics import dice

SHAPE = 80, 120
LEFT, RIGHT = (varseg.Ellipse((40, col), (22, 16), 0.5).to_mask(SHAPE) for col in (30, 90))
SEGMENTERS = varseg.ellipse_prior_segment, varseg.std_segment, varseg.ellipse_instances


def test_the_ellipse_of_a_mask_of_bytes():
    assert varseg.Ellipse.from_mask(LEFT * np.uint8(255)) == varseg.Ellipse.from_mask(LEFT)


@pytest.mark.parametrize("segment", SEGMENTERS)
def test_a_resized_probability_is_still_one(segment):
    resized = ndimage.zoom(0.02 + 0.96 * LEFT, 2)
    assert resized.min() < 0
    assert dice(segment(None, resized).mask, resized > 0.5) > 0.97


@pytest.mark.parametrize("segment", SEGMENTERS)
@pytest.mark.parametrize("fill", [-9999, 255])
def test_masked_values_do_not_decide_the_kind(segment, fill):
    probability = 0.1 + 0.8 * LEFT
    probability[:5, -5:] = fill
    assert dice(segment(None, probability, mask=probability != fill).mask, LEFT) > 0.97
    assert dice(segment(None, np.ma.masked_equal(probability, fill)).mask, LEFT) > 0.97


def test_a_point_chooses_among_class_scores():
    logits = np.where(LEFT | RIGHT, 3.0, -3.0)
    result = varseg.std_segment(None, np.stack([0 * logits, logits]), point=(40, 90))
    assert dice(result, RIGHT) > 0.97


def test_a_batch_keeps_the_masks_of_masked_arrays():
    image = np.ma.masked_array(LEFT + 5.0 * RIGHT, ndimage.binary_dilation(RIGHT, iterations=3))
    for result in varseg.std_segment([image, image], batch_axis=0):
        assert dice(result, LEFT) > 0.97


def test_the_first_box_does_not_bind_a_tracker_that_starts_afresh():
    frames = [1.0 * LEFT, *[np.zeros(SHAPE)] * 55, 1.0 * RIGHT]
    *_, last = varseg.track_ellipse(frames, box=(10, 5, 70, 55))
    assert dice(last, RIGHT) > 0.97


def test_a_box_does_not_count_against_a_small_inner_ellipse():
    cup = varseg.Ellipse((40, 30), (6, 5), 0).to_mask(SHAPE)
    scores = np.stack([~LEFT, LEFT & ~cup, cup])
    result = varseg.nested_ellipses(None, scores, method="dual", box=(10, 3, 70, 57))
    assert result.confidence > 0.8


def test_without_a_spacing_instances_are_measured_in_pixels():
    image, labels = varseg.synthetic.ellipse_field()
    priors = varseg.learn_priors([image], [labels], structure="instances", spacing=0.5)
    found = varseg.ellipse_instances(image, priors)
    assert found.table["area"][0] == pytest.approx(found.ellipses[0].area)


def test_a_frame_zoomed_onto_a_larger_object():
    cases = [varseg.synthetic.ellipse_image(noise=0.6, rng=seed) for seed in range(5)]
    priors = varseg.learn_priors(*zip(*cases[:4], strict=True), methods="ellipse", spacing=0.1)
    image, truth = cases[4]
    assert dice(varseg.ellipse_prior_segment(image, priors, spacing=0.3), truth) > 0.95
