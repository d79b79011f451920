"""What `learn_priors` makes of bad and awkward examples."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import ndimage as ndi
from solver_table import SHAPE, SOLVERS, TRUTH, noisy

import varseg
from varseg.metrics import dice

IMAGE = SOLVERS["direct"].picture()
COLS = np.indices(SHAPE)[1]
structures = pytest.mark.parametrize("structure", [None, "single", "nested", "instances"])


@structures
@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (IMAGE, np.zeros_like(TRUTH), "empty"),
        (IMAGE, np.ones_like(TRUTH), "full"),
        (IMAGE, TRUTH[1:], "shape"),
        (IMAGE, np.where(TRUTH, np.nan, 0), "NaN"),
        (np.where(TRUTH, np.nan, IMAGE), TRUTH, "NaN"),
        (np.ma.masked_array(IMAGE, TRUTH), TRUTH, "masked"),
        (IMAGE[:1], TRUTH[:1], "too small"),
        (np.dstack([IMAGE] * 3), TRUTH, "channel_axis"),
    ],
    ids=["empty", "full", "shape", "nan mask", "nan image", "masked", "thin", "colour"],
)
def test_a_bad_example_is_named(image, mask, message, structure):
    with pytest.raises(ValueError, match=f"Example 1: .*{message}"):
        varseg.learn_priors([IMAGE, image], [TRUTH, mask], structure=structure)


def test_a_mask_of_several_values_asks_what_they_mean():
    with pytest.raises(ValueError, match=r"Example 0: .*`labels`.*`structure`"):
        varseg.learn_priors([IMAGE], [TRUTH * (1 + (COLS > 60))])
    with pytest.raises(ValueError, match=r"Example 0: .*full.*`labels`"):
        varseg.learn_priors([IMAGE], [255 - TRUTH * (100 + (COLS > 60))], structure="nested")
    with pytest.raises(ValueError, match=r"Example 0: .*interpolation"):
        varseg.learn_priors([IMAGE], [ndi.gaussian_filter(255 * TRUTH, 1)], structure="nested")


def test_bad_lists_of_examples():
    with pytest.raises(ValueError, match="no examples"):
        varseg.learn_priors([], [])
    with pytest.raises(ValueError, match="2 `images` but 1"):
        varseg.learn_priors([IMAGE, IMAGE], [TRUTH])
    with pytest.raises(TypeError, match="in a list"):
        varseg.learn_priors(IMAGE, TRUTH)
    with pytest.raises(ValueError, match="methods"):
        varseg.learn_priors([IMAGE], [TRUTH], methods=["oval"])


LEARNERS = {
    "ellipse": (varseg.ellipse_prior_segment, {"methods": "ellipse"}),
    "instances": (varseg.ellipse_instances, {"structure": "instances"}),
    "strong": (varseg.strong_shape_levelset, {"methods": "strong"}),
}


@pytest.mark.parametrize(("segment", "keywords"), LEARNERS.values(), ids=LEARNERS)
def test_awkward_examples_teach_the_same(segment, keywords):
    counts = SOLVERS["direct"].counts()
    clean = varseg.learn_priors([counts], [TRUTH], **keywords)
    awkward = np.asfortranarray(counts, ">u2"), np.asfortranarray(255 * TRUTH, ">f4")
    for array in awkward:
        array.flags.writeable = False
    same = varseg.learn_priors(*([array] for array in awkward), **keywords)
    assert pickle.dumps(same) == pickle.dumps(clean)

    spoiled = 1e-9 * (counts + 1e6)
    spoiled[::9, ::7], spoiled[3], spoiled[50, 60] = np.nan, np.inf, 1e-9 * (65535 + 1e6)
    priors = varseg.learn_priors([spoiled], [TRUTH], **keywords)
    assert dice(segment(IMAGE, priors), segment(IMAGE, clean)) > 0.99


def test_scores_foretell_failure_on_new_images():
    """The masks mark one of many like blobs, so a model can only learn them by heart."""

    def case(seed):
        field = ndi.gaussian_filter(noisy(np.zeros((64, 64)), 1, seed), 3)
        blobs, _ = ndi.label(field > np.quantile(field, 0.7))
        return field, blobs == 1 + np.argsort(np.bincount(blobs.ravel())[1:])[-2]

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        priors = varseg.learn_priors(*zip(*map(case, range(5)), strict=True), methods="strong")
    for name, segment in (
        ("weak", varseg.weak_shape_levelset),
        ("strong", varseg.strong_shape_levelset),
    ):
        found = [dice(segment(image, priors), truth) for image, truth in map(case, range(5, 25))]
        assert priors.scores[name] < np.mean(found) + 0.2
