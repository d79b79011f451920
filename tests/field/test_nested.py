import numpy as np
import pytest

import varseg
from varseg import Ellipse, nested_ellipses
from varseg.metrics import dice
from varseg.synthetic import render

SHAPE = 140, 150
LAYERS = (
    Ellipse((70, 75), (58, 50), 1.2),
    Ellipse((62, 84), (32, 25), 0.3),
    Ellipse((58, 88), (12, 10)),
)


def scores_of(layers, seed=0):
    depth = sum(layer.to_mask(SHAPE).astype(int) for layer in layers)
    one_hot = depth == np.arange(len(layers) + 1)[:, None, None]
    return 3 * one_hot + np.random.default_rng(seed).normal(0, 0.7, one_hot.shape)


@pytest.mark.parametrize("method", ["direct", "dual"])
def test_three_ellipses_that_are_not_concentric(method):
    result = nested_ellipses(None, scores_of(LAYERS), method=method, spacing=2)
    for depth, layer in enumerate(LAYERS):
        assert dice(result.labels > depth, layer.to_mask(SHAPE)) > 0.96
    assert result.vertical_ratio == pytest.approx(
        LAYERS[1].extent[0] / LAYERS[0].extent[0], abs=0.01
    )
    assert result.ratios[1]["area"] == pytest.approx(LAYERS[2].area / LAYERS[1].area, abs=0.01)
    assert result.measurements.area == pytest.approx(4 * LAYERS[0].area, rel=0.02)


def test_classes_give_the_order():
    scores = scores_of(LAYERS[:2])
    swapped = nested_ellipses(None, scores[[2, 0, 1]], classes=(1, 2, 0))
    assert swapped.ellipses == nested_ellipses(None, scores).ellipses


def test_the_inner_ellipse_never_leaves_the_outer():
    outer, inner = Ellipse((70, 75), (50, 50)), Ellipse((70, 103), (26, 26))
    masks = outer.to_mask(SHAPE), inner.to_mask(SHAPE)
    result = nested_ellipses(None, np.stack([~masks[0], masks[0] & ~masks[1], masks[0] & masks[1]]))
    found_outer, found_inner = result.ellipses
    assert not (found_inner.to_mask(SHAPE) & ~found_outer.to_mask(SHAPE)).any()
    assert dice(result.labels == 2, masks[0] & masks[1]) > 0.9


def test_a_missing_inner_ellipse():
    scores = scores_of(LAYERS[:1])
    result = nested_ellipses(None, np.concatenate([scores, np.full((1, *SHAPE), -9)]))
    assert [level.status for level in result.levels] == ["converged", "not_found"]
    assert np.isnan(result.vertical_ratio)
    assert result.confidence == 0


def eye(seed):
    rng = np.random.default_rng(seed)
    center = rng.uniform(0.45, 0.55, 2) * SHAPE
    iris = Ellipse(center, rng.uniform(44, 52, 2))
    pupil = Ellipse(center + rng.normal(0, 3, 2), rng.uniform(14, 24) * np.array([1, 0.9]), seed)
    image = 1 - 0.4 * render(iris, SHAPE) - 0.3 * render(pupil, SHAPE) + rng.normal(0, 0.06, SHAPE)
    return image, np.where(pupil.to_mask(SHAPE), 128, 255 * iris.to_mask(SHAPE))


def test_priors_from_multi_label_masks(tmp_path):
    images, masks = zip(*map(eye, range(4)), strict=True)
    keywords = {"structure": "nested", "labels": (255, 128), "methods": "ellipse"}
    varseg.learn_priors(images, masks, **keywords).save(tmp_path / "eye.npz")
    priors, (image, truth) = varseg.load_priors(tmp_path / "eye.npz"), eye(8)
    for prompt in {}, {"box": (5, 5, 135, 145)}:
        result = nested_ellipses(image, priors, **prompt)
        assert dice(result, truth > 0) > 0.98
        assert dice(result.labels == 2, truth == 128) > 0.97
    assert nested_ellipses(np.zeros(SHAPE), priors).status == "not_found"
    with pytest.raises(ValueError, match="Example 1: The mask holds 1 nested"):
        varseg.learn_priors(images[:2], [masks[0], 255 * (masks[1] > 0)], **keywords)


def test_bad_features():
    with pytest.raises(ValueError, match="two layers"):
        nested_ellipses(None, scores_of(LAYERS[:1]))
    with pytest.raises(ValueError, match="`classes`"):
        nested_ellipses(None, scores_of(LAYERS[:2]), classes=(0, 1, 1))
    with pytest.raises(TypeError, match="`features`"):
        nested_ellipses(np.zeros(SHAPE), None)
