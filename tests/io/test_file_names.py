from pathlib import Path

import pytest

from varseg.io import find_images, pair_masks, stem


def pairs(images, masks):
    return [(str(image), str(mask)) for image, mask in pair_masks(images, masks)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.b.PNG", "a.b"), ("a.Nii.Gz", "a"), ("a.ome.tiff", "a"), ("1.2.3", "1.2.3"), ("a", "a")],
)
def test_stem(name, expected):
    assert stem(Path("folder", name)) == expected


def test_find_images(tmp_path):
    wanted = ["2.tif", "10.nii.gz", "a.png", "a1.mp4", "B2.JPEG", "b10.jpg", "b².png"]
    for name in [*wanted, ".a.png", "._a.png", "Thumbs.db", "notes.txt", "a.png.bak", "IM1"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in find_images(tmp_path)] == wanted


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        *(("a1.jpg", f"a1{end}.png") for end in ["", "_mask", "-gt", "_Annotation", " Labels"]),
        ("A1.JPG", "a1_seg.nii.gz"),
        ("a1.ome.tif", "mask_a1.tif"),
        ("a1.jpg", "a1.jpg.png"),
        ("image01.png", "mask01.png"),
        ("21_training.tif", "21_manual1.gif"),
        ("liver_3_0000.nii.gz", "liver_3.nii.gz"),
        ("caf\u00e9.png", "cafe\u0301_mask.png"),
        ("a1_mask.png", "a1.png"),
    ],
)
def test_names_that_pair(image, mask):
    found = pairs(["i/a10.png", f"i/{image}"], [f"m/{mask}", "m/a11_mask.png"])
    assert found == [(f"i/{image}", f"m/{mask}")]


def test_one_folder():
    files = ["a.png", "a_mask.png", "b.jpg", "B_seg.png", "c.png"]
    assert pairs(files, files) == [("a.png", "a_mask.png"), ("b.jpg", "B_seg.png")]


def test_the_closer_name_wins():
    found = pairs(["i/1.png", "i/img_1.png"], ["m/img_1.png", "m/1.png"])
    assert found == [("i/1.png", "m/1.png"), ("i/img_1.png", "m/img_1.png")]


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["a.png"], ["a_mask.png", "a_seg.png"]),
        (["a.png", "A.jpg"], ["a_mask.png"]),
        (["a.png"], ["b_mask.png"]),
        (["a.jpg", "a.png"], ["a.jpg", "a.png"]),
    ],
)
def test_doubt_is_an_error_that_names_the_files(images, masks):
    with pytest.raises(ValueError, match="mask") as error:
        pair_masks(images, masks)
    assert all(name in str(error.value) for name in images + masks)
