import pickle

import numpy as np
import pytest
from matplotlib.path import Path
from scipy.special import ellipe
from skimage import measure

from varseg import Ellipse

SHAPE = 150, 220
ANGLES = np.radians(np.arange(-82.5, 91, 7.5))


def turned(angle):
    return Ellipse((70.3, 120.6), (50, 24), angle)


@pytest.mark.parametrize("angle", ANGLES)
def test_agrees_with_regionprops(angle):
    ellipse = turned(angle)
    mask = ellipse.to_mask(SHAPE)
    (region,) = measure.regionprops(mask.astype(int))
    assert np.sin(region.orientation - ellipse.orientation) == pytest.approx(0, abs=0.01)
    assert region.centroid == pytest.approx(ellipse.center, abs=0.1)
    assert region.axis_major_length / 2 == pytest.approx(50, abs=0.15)
    assert region.bbox == pytest.approx(ellipse.bbox(), abs=1)
    assert Ellipse.from_mask(mask).moments == pytest.approx(ellipse.moments, abs=3)


@pytest.mark.parametrize("angle", ANGLES)
def test_conversions_redraw_the_same_ellipse(angle):
    ellipse = turned(angle)
    assert ellipse.to_skimage().residuals(ellipse.outline(20)).max() < 1e-3

    patch = ellipse.to_matplotlib()
    xy = patch.get_patch_transform().transform(Path.unit_regular_polygon(30).vertices)
    assert ellipse.to_skimage().residuals(xy[:, ::-1]).max() < 1e-3

    # OpenCV turns the width from the x axis towards the y axis.
    (x, y), (width, _), degrees = ellipse.to_opencv()
    tip = y + width / 2 * np.sin(np.radians(degrees)), x + width / 2 * np.cos(np.radians(degrees))
    assert tip == pytest.approx(ellipse.outline()[0])


def test_axes_and_angle_are_normalised():
    assert Ellipse((0, 0), (2, 5), np.pi) == Ellipse((0, 0), (5, 2), np.pi / 2)
    assert pickle.loads(pickle.dumps(turned(1))) == turned(1)
    with pytest.raises(ValueError, match="semi_axes"):
        Ellipse((0, 0), (0, 1))


def test_perimeter_matches_the_elliptic_integral():
    assert Ellipse((0, 0), (5, 1)).perimeter == pytest.approx(20 * ellipe(1 - 1 / 25), rel=3e-6)


def test_a_mask_may_lie_partly_or_wholly_outside():
    whole = Ellipse((20, 20), (15, 9), 0.4).to_mask((40, 40))
    np.testing.assert_array_equal(Ellipse((0, 0), (15, 9), 0.4).to_mask((20, 20)), whole[20:, 20:])
    assert not Ellipse((-50, 90), (15, 9)).to_mask((20, 20)).any()
