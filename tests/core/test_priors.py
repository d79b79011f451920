"""Learning from bad examples, and the file format."""

import dataclasses
import json
import pickle
import zipfile

import numpy as np
import pytest

import varseg
from varseg._api import archive

IMAGE, MASK = varseg.synthetic.ellipse_image((96, 96))


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros_like(MASK), "empty"),
        (np.ones_like(MASK), "full"),
        (MASK[1:], "shape"),
        (MASK * (1 + (np.arange(96) > 48)), "`labels`.*`structure`"),
        (np.where(MASK, np.nan, 0), "NaN"),
    ],
)
def test_a_bad_mask_names_its_example(mask, message):
    with pytest.raises(ValueError, match=f"Example 1: .*{message}"):
        varseg.learn_priors([IMAGE, IMAGE], [MASK, mask])


def test_bad_lists_of_examples():
    with pytest.raises(ValueError, match="no examples"):
        varseg.learn_priors([], [])
    with pytest.raises(ValueError, match="2 `images` but 1"):
        varseg.learn_priors([IMAGE, IMAGE], [MASK])
    with pytest.raises(TypeError, match="in a list"):
        varseg.learn_priors(IMAGE, MASK)
    with pytest.raises(ValueError, match="methods"):
        varseg.learn_priors([IMAGE], [MASK], methods=["oval"])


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


@pytest.fixture
def saved(ellipse_priors, tmp_path):
    ellipse_priors.save(tmp_path / "priors")
    return tmp_path / "priors"


def test_saved_and_pickled_priors_give_the_same_result(ellipse_priors, saved):
    image, _ = varseg.synthetic.ellipse_image((160, 160))
    expected = varseg.ellipse_prior_segment(image, ellipse_priors).ellipse
    assert expected is not None
    for priors in varseg.load_priors(saved), pickle.loads(pickle.dumps(ellipse_priors)):
        assert varseg.ellipse_prior_segment(image, priors).ellipse == expected
        assert priors.scores == ellipse_priors.scores


def test_a_failed_save_keeps_the_old_file(ellipse_priors, saved, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez_compressed", fail)
    with pytest.raises(OSError, match="disk full"):
        ellipse_priors.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def rewrite(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays["varseg_priors"].tobytes())
    change(header, arrays)
    arrays["varseg_priors"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with path.open("wb") as file:
        np.savez(file, **arrays)


WEIGHTS = "priors.ellipses.0.profile.fine.weights"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(version=archive.VERSION + 1), "upgrade"),
        (lambda header, arrays: header["priors"].update(num_channels="one"), "damaged"),
        (lambda header, arrays: arrays.pop(WEIGHTS), "damaged"),
        (lambda header, arrays: arrays.update({WEIGHTS: arrays[WEIGHTS][..., 1:]}), "weights"),
        (lambda header, arrays: arrays.update({WEIGHTS: arrays[WEIGHTS] * np.nan}), "finite"),
        (lambda header, arrays: arrays.update({WEIGHTS: np.array([print])}), "pickle"),
    ],
)
def test_an_altered_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=message):
        varseg.load_priors(saved)


def test_foreign_and_oversized_files_are_refused(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="unpacks to over"):
        varseg.load_priors(saved)
    with zipfile.ZipFile(saved, "w") as file:
        file.writestr("notes.txt", "hello")
    with pytest.raises(ValueError, match="not written by"):
        varseg.load_priors(saved)


def test_truncated_and_corrupted_files_load_whole_or_not_at_all(ellipse_priors, saved):
    rng, whole = np.random.default_rng(0), np.frombuffer(saved.read_bytes(), np.uint8)
    for length in rng.integers(len(whole) - 1, size=20):
        saved.write_bytes(whole[:length].tobytes())
        with pytest.raises(ValueError, match="Cannot load"):
            varseg.load_priors(saved)
    expected = ellipse_priors.ellipses[0].profile.fine.weights
    for place in rng.integers(len(whole), size=300):
        damaged = whole.copy()
        damaged[place] ^= rng.integers(1, 256, dtype=np.uint8)
        saved.write_bytes(damaged.tobytes())
        try:
            priors = varseg.load_priors(saved)
        except ValueError:
            continue
        np.testing.assert_array_equal(priors.ellipses[0].profile.fine.weights, expected)
