import numpy as np
import pytest
from scipy.spatial.distance import cdist

from varseg import features, metrics, synthetic


def test_given_classes_give_the_papers_terms():
    rng = np.random.default_rng(0)
    image, means, root = rng.random((6, 5, 3)), rng.random((2, 3)), rng.random((3, 3))
    covariance, pixels = root @ root.T + np.eye(3), image.reshape(-1, 3)
    plain = features.squared_distance(image, means, channel_axis=-1)
    np.testing.assert_allclose(-plain.reshape(2, -1), cdist(means, pixels) ** 2, atol=1e-5)
    scaled = features.mahalanobis(image, means, [covariance] * 2, channel_axis=-1)
    expected = cdist(means, pixels, "mahalanobis", VI=np.linalg.inv(covariance)) ** 2
    np.testing.assert_allclose(-scaled.reshape(2, -1), expected, atol=1e-5)


@pytest.mark.parametrize("term", [features.squared_distance, features.mahalanobis])
@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (4000, 1e6), (-1, 0)])
def test_estimated_scores_ignore_the_intensity_range(term, gain, offset):
    image, truth = synthetic.ellipse_image(noise=0.2)
    scores = term(gain * image.astype(float) + offset)
    assert metrics.dice(scores.argmax(axis=0), truth) > 0.98
    assert np.abs(scores - term(image)).mean() < 0.01


def test_bad_classes_are_named():
    image = np.zeros((5, 5))
    with pytest.raises(ValueError, match="means"):
        features.squared_distance(image, [[0, 1]])
    with pytest.raises(ValueError, match="positive definite"):
        features.mahalanobis(image, [0, 1], [1, 0])
