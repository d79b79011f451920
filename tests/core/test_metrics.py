import numpy as np
import pytest
from scipy import ndimage as ndi

from varseg import Ellipse, metrics, synthetic


def disc(radius, center=(60, 60)):
    return Ellipse(center, (radius, radius)).to_mask((120, 120))


def test_area_scores_follow_their_definitions():
    truth, found = np.zeros((2, 10, 10), bool)
    truth[:4], found[1:7] = True, True
    scores = metrics.summary(found, truth)
    expected = {"Dice": 0.6, "AO": 3 / 7, "SEN": 0.75, "ACC": 0, "MSE": 0.4}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_edge_distances_match_a_distance_transform():
    found, truth, spacing = synthetic.silhouette(rng=1), synthetic.silhouette(rng=2), (0.5, 2)
    first, second = (mask & ~ndi.binary_erosion(mask) for mask in (found, truth))
    there = ndi.distance_transform_edt(~second, spacing)[first]
    back = ndi.distance_transform_edt(~first, spacing)[second]
    assert metrics.boundary_distance(found, truth, spacing) == pytest.approx(there.mean())
    assert metrics.boundary_distance_sd(found, truth, spacing) == pytest.approx(there.std())
    assert metrics.hausdorff(found, truth, spacing) == pytest.approx(max(there.max(), back.max()))


def test_radial_distances():
    assert metrics.mean_distance(disc(30), disc(40)) == pytest.approx(10, abs=0.1)
    assert metrics.mean_distance(disc(40) & ~disc(20), disc(30), 2) == pytest.approx(-20, abs=0.2)
    moved = disc(40, (65, 60))
    assert metrics.mean_absolute_distance(moved, disc(40)) == pytest.approx(10 / np.pi, abs=0.1)
    assert metrics.max_distance(moved, disc(40)) == pytest.approx(5, abs=0.8)


def test_empty_masks():
    empty = np.zeros((120, 120), bool)
    assert metrics.dice(empty, empty) == 1
    assert metrics.mean_distance(empty, disc(30)) == pytest.approx(30, abs=0.1)
    assert np.isnan(metrics.hausdorff(empty, disc(30)))


def test_probabilities_and_other_shapes_are_refused():
    with pytest.raises(ValueError, match="Threshold"):
        metrics.dice(0.3 * disc(9), disc(9))
    with pytest.raises(ValueError, match="shape"):
        metrics.dice(disc(9)[1:], disc(9))
