"""What priors hold, and which solvers they serve."""

import dataclasses

import numpy as np
import pytest

import varseg

IMAGE, MASK = varseg.synthetic.ellipse_image((96, 96))


def test_labels_pick_the_object():
    labels = np.where(MASK, 2 + (np.arange(96) > 48), np.arange(96) < 5)
    priors = varseg.learn_priors([IMAGE], [labels], labels=(2, 3), methods="ellipse")
    assert varseg.metrics.dice(varseg.ellipse_prior_segment(IMAGE, priors), MASK) > 0.98


def test_a_solver_says_which_part_is_missing(ellipse_priors):
    with pytest.raises(ValueError, match="weak"):
        varseg.weak_shape_levelset(IMAGE, ellipse_priors)
    with pytest.raises(ValueError, match="nested"):
        varseg.nested_ellipses(IMAGE, ellipse_priors)
    with pytest.raises(ValueError, match="channel"):
        varseg.ellipse_prior_segment(np.dstack([IMAGE] * 3), ellipse_priors, channel_axis=-1)


def test_priors_are_immutable(ellipse_priors):
    with pytest.raises(dataclasses.FrozenInstanceError):
        ellipse_priors.num_channels = 2
    with pytest.raises(ValueError, match="read-only"):
        ellipse_priors.ellipses[0].profile.ring_weights[:] = 0
