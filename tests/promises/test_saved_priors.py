"""Released files keep working, and saving loses nothing."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from released import FOLDER, USERS, scene, unpacked

import varseg
from varseg.metrics import dice, instance_f1


@pytest.mark.parametrize("kind", USERS)
def test_a_released_file_opens_whole(kind, tmp_path):
    varseg.load_priors(FOLDER / f"{kind}.npz").save(tmp_path / "again.npz")
    (header, arrays), (new_header, new_arrays) = map(
        unpacked, (FOLDER / f"{kind}.npz", tmp_path / "again.npz")
    )
    assert header["version"] == 1
    assert new_header["priors"] == header["priors"]
    assert new_arrays.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(new_arrays[name], array, strict=True)


@pytest.mark.parametrize("kind", USERS)
@pytest.mark.parametrize("seed", [5, 6, 7])
def test_a_released_file_still_segments_well(kind, seed):
    priors, (image, labels) = varseg.load_priors(FOLDER / f"{kind}.npz"), scene(kind, seed)
    boxes = (
        [None] if kind == "instances" else [None, varseg.Ellipse.from_mask(labels > 0).bbox(1.3)]
    )
    for segment in USERS[kind]:
        for box in boxes:
            result = segment(image, priors, box=box)
            assert dice(result, labels) > 0.92
            if kind == "nested":
                assert dice(result.labels == 2, labels == 2) > 0.95
            if kind == "instances":
                assert instance_f1(result, labels) > 0.85


@pytest.fixture
def priors():
    return varseg.load_priors(FOLDER / "ellipse.npz")


@pytest.fixture
def saved(priors, tmp_path):
    priors.save(tmp_path / "priors")
    return tmp_path / "priors"


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_keeps_the_old_file(priors, saved, monkeypatch, error):
    def fail(file, **arrays):
        file.write(b"half")
        raise error

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez_compressed", fail)
    with pytest.raises(error):
        priors.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="POSIX files")
def test_readers_see_whole_files_while_others_save(priors, saved):
    def save_and_load(_):
        priors.save(saved)
        return varseg.load_priors(saved).scores

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(save_and_load, range(40))) == [priors.scores] * 40
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="POSIX files")
def test_saving_again_keeps_links_and_privacy(priors, saved):
    link = saved.with_name("link")
    link.symlink_to(saved)
    saved.chmod(0o600)
    priors.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_a_bad_place_to_save_is_named(priors, tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        priors.save(tmp_path / "missing" / "priors.npz")
    with pytest.raises(FileExistsError, match="folder"):
        priors.save(tmp_path)
