import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage as ndi

from varseg.features import laws_texture, local_moments, multiscale, srad, whiten

IMAGE = np.random.default_rng(0).rayleigh(size=(40, 50))


def blurred(plane, sigma):
    return ndi.gaussian_filter(plane, sigma, mode="nearest")


def test_multiscale_lists_blur_and_gradient_by_channel_and_scale():
    features = multiscale(np.array([IMAGE, 2 * IMAGE]), (1, 3), channel_axis=0)
    assert_allclose(features[..., 2], blurred(IMAGE, 3), atol=1e-5)
    gradient = 3 * np.hypot(*np.gradient(blurred(IMAGE, 3)))
    assert_allclose(features[1:-1, 1:-1, 3], gradient[1:-1, 1:-1], atol=1e-5)
    assert_allclose(features[..., 4:], 2 * features[..., :4], atol=1e-5)


def test_laws_energy_follows_its_definition_and_ignores_offset():
    mask = np.outer([1, 4, 6, 4, 1], [-1, -2, 0, 2, 1]) / 96
    responses = [abs(ndi.correlate(IMAGE, each, mode="nearest")) for each in (mask, mask.T)]
    energies = laws_texture(IMAGE + 1e6, 2)
    assert_allclose(energies[..., 0], blurred(np.mean(responses, axis=0), 2), atol=1e-5)


def test_local_moments_of_a_known_distribution():
    moments = local_moments(1000 + np.random.default_rng(0).exponential(3, (200, 200)), 20)
    assert_allclose(moments[100, 100], (1003, 3, 2), atol=0.3)


def test_srad_smooths_speckle_and_keeps_the_edge_and_the_mean():
    clean = np.where(np.arange(60) < 30, 1.0, 4.0) * np.ones((60, 1))
    speckled = clean * np.random.default_rng(0).gamma(16, 1 / 16, clean.shape)
    smooth = srad(speckled)
    assert abs(smooth - clean).mean() < abs(speckled - clean).mean() / 2
    assert (smooth[:, 31] - smooth[:, 28]).mean() > 2.5
    assert smooth.mean() == pytest.approx(speckled.mean(), rel=1e-4)
    assert_allclose(srad(speckled * 1e6), smooth * 1e6, rtol=1e-3)


def test_whiten_decorrelates_along_any_axis():
    white = whiten(np.array([IMAGE, IMAGE + IMAGE[::-1], 5 + IMAGE[:, ::-1]]), channel_axis=0)
    assert_allclose(np.cov(white.reshape(3, -1)), np.eye(3), atol=1e-3)


@pytest.mark.parametrize("function", [laws_texture, local_moments, multiscale, srad])
def test_blank_images_pass_and_missing_values_are_refused(function):
    assert not function(np.zeros((8, 8))).any()
    with pytest.raises(ValueError, match="`image` holds NaN"):
        function(np.where(IMAGE > 2, np.nan, IMAGE))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: srad(IMAGE - 1), "image"),
        (lambda: srad(IMAGE, speckle=0), "speckle"),
        (lambda: laws_texture(IMAGE, -1), "sigma"),
        (lambda: local_moments(IMAGE, 1e9), "sigma"),
        (lambda: multiscale(IMAGE, ()), "sigmas"),
    ],
)
def test_bad_arguments_are_named(call, name):
    with pytest.raises(ValueError, match=f"`{name}`"):
        call()
