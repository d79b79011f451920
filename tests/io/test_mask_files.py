import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps
from scipy import ndimage

from varseg.io import Picture, mask_suffix, read_image, read_mask, write_mask

ROWS, COLS = np.mgrid[:90, :120]
RADIUS = np.hypot((ROWS - 40) / 25, (COLS - 55) / 38)
DISC = RADIUS < 1
WHITE = 255 * DISC.astype(np.uint8)
SMOOTH = ndimage.gaussian_filter(WHITE, 0.8)
NESTED = DISC.astype(np.uint8) + (RADIUS < 0.6)


def painted(paint, ground=(0, 0, 0), cover=WHITE):
    share = cover[..., None] / 255
    return np.rint(share * paint + (1 - share) * ground).astype(np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def saved(path, pixels, **options):
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(path, **options)
    return path


CRISP = {
    "one bit.png": DISC,
    "one bit.tif": DISC,
    "zero and one.png": DISC.astype(np.uint8),
    "zero and one.gif": DISC.astype(np.uint8),
    "white.png": WHITE,
    "white.gif": WHITE,
    "white.bmp": WHITE,
    "deep.png": DISC * np.uint16(65535),
    "float.tif": DISC.astype(np.float32),
    "red.png": painted((128, 0, 0)),
    "red on white.png": painted((255, 0, 0), (255, 255, 255)),
    "viridis.png": painted((253, 231, 36), (68, 1, 84)),
    "opaque.png": np.dstack([WHITE, WHITE, WHITE, np.full_like(WHITE, 255)]),
    "black on a clear layer.png": np.dstack([painted((0, 0, 0), (255, 255, 255)), WHITE // 2]),
    "palette.png": paletted(DISC, [(0, 0, 0), (128, 0, 0)]),
    "reordered palette.png": paletted(~DISC, [(255, 255, 255), (0, 0, 0)]),
    "inverting palette.png": paletted(WHITE, [(255 - level,) * 3 for level in range(256)]),
}
BLURRED = {
    "white.jpg": WHITE,
    "white.webp": WHITE,
    "red.jpg": painted((255, 0, 0)),
    "smooth.png": SMOOTH,
    "smooth.gif": SMOOTH,
    "smooth and deep.png": SMOOTH * np.uint16(257),
    "smooth float.tif": SMOOTH / np.float32(255),
    "smooth green.png": painted((0, 200, 0), cover=SMOOTH),
    "smooth layer.png": np.dstack([painted((255, 0, 0), (255, 0, 0)), SMOOTH]),
}


@pytest.mark.parametrize("name", CRISP)
def test_two_valued_masks(tmp_path, name):
    np.testing.assert_array_equal(read_mask(saved(tmp_path / name, CRISP[name])), DISC, strict=True)


@pytest.mark.parametrize("name", BLURRED)
def test_blurred_masks(tmp_path, name):
    mask = read_mask(saved(tmp_path / name, BLURRED[name], quality=40))
    assert mask.dtype == bool
    assert (mask != DISC).sum() < 0.01 * DISC.sum()


def test_a_jpeg_saved_again_as_png(tmp_path):
    with Image.open(saved(tmp_path / "a.jpg", WHITE)) as image:
        path = saved(tmp_path / "a.png", image)
    np.testing.assert_array_equal(read_mask(path), DISC, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif"])
@pytest.mark.parametrize("value", [0, 255])
def test_empty_and_full_masks(tmp_path, suffix, value):
    mask = read_mask(saved(tmp_path / f"a{suffix}", np.full_like(WHITE, value)))
    np.testing.assert_array_equal(mask, np.full(DISC.shape, value > 0), strict=True)


def specks():
    labels = np.zeros((64, 64), np.uint8)
    labels[::4, ::4] = np.arange(256).reshape(16, 16)
    return labels


@pytest.mark.parametrize(
    "labels",
    [
        NESTED,
        np.array([0, 128, 255], np.uint8)[NESTED],
        np.where(DISC ^ ndimage.binary_erosion(DISC), 255, NESTED).astype(np.uint8),
        NESTED * np.uint16(1000),
        DISC + np.uint8(1),
        specks(),
    ],
    ids=["nested", "greys", "void outline", "deep", "one and two", "specks"],
)
def test_labels_keep_their_values(tmp_path, labels):
    np.testing.assert_array_equal(read_mask(saved(tmp_path / "a.png", labels)), labels, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_palette_indices_are_kept(tmp_path, suffix):
    colours = [(0, 0, 0), *np.random.default_rng(0).integers(1, 256, (9, 3))]
    path = saved(tmp_path / f"a{suffix}", paletted(3 * NESTED, colours))
    np.testing.assert_array_equal(read_mask(path), 3 * NESTED)
    saved(path, paletted(3 * DISC, colours))
    assert read_mask(path).dtype == bool
    np.testing.assert_array_equal(read_mask(path, keep_labels=True), 3 * DISC)


@pytest.mark.parametrize("ground", [0, 255])
def test_colours_are_labels(tmp_path, ground):
    colours = np.array([(ground,) * 3, (0, 0, 200), (200, 0, 0)], np.uint8)
    np.testing.assert_array_equal(read_mask(saved(tmp_path / "a.png", colours[NESTED])), NESTED)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a.jpg", NESTED * np.uint8(127), "more than two levels"),
        ("a.jpg", np.eye(3, dtype=np.uint8)[NESTED] * 255, "more than two levels"),
        ("a.png", ndimage.gaussian_filter(NESTED * np.uint8(127), 0.8), "more than two levels"),
        ("a.png", np.random.default_rng(0).integers(0, 256, (40, 40), "u1"), "If it is a mask"),
        ("a.jpg", NESTED, "JPEG cannot keep"),
        ("a.png", 255 - WHITE, "white along most of its edge"),
        ("a.tif", np.where(DISC, np.nan, 0).astype(np.float32), "NaN"),
    ],
)
def test_unclear_masks_are_refused(tmp_path, name, pixels, cause):
    with pytest.raises(ValueError, match=rf"{name} .*{cause}"):
        read_mask(saved(tmp_path / name, pixels))


def test_a_stack_of_masks(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([0 * WHITE, WHITE]))
    np.testing.assert_array_equal(read_mask(tmp_path / "a.tif"), [DISC & False, DISC])


@pytest.mark.parametrize("suffix", [None, ".tif", ".ome.tif", ".nii.gz"])
@given(data=st.data())
def test_round_trip(tmp_path_factory, suffix, data):
    if suffix == ".nii.gz":
        pytest.importorskip("nibabel")
    shape = data.draw(array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=6))
    mask = data.draw(arrays(st.sampled_from([bool, "u1", "u2", "u4"]), shape))
    name = "mask" + (suffix or mask_suffix(Picture(mask), mask))
    file = tmp_path_factory.mktemp("masks") / name
    write_mask(file, mask)
    np.testing.assert_array_equal(read_mask(file, keep_labels=mask.dtype != bool), mask)


def test_masks_of_a_turned_photograph(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    picture = read_image(saved(tmp_path / "a.jpg", WHITE, exif=exif))
    write_mask(tmp_path / "mask.png", picture.pixels > 127, picture)
    with Image.open(tmp_path / "a.jpg") as image, Image.open(tmp_path / "mask.png") as mask:
        shown = [np.array(ImageOps.exif_transpose(each)) > 127 for each in (image, mask)]
    np.testing.assert_array_equal(*shown)
    np.testing.assert_array_equal(read_mask(saved(tmp_path / "b.png", WHITE), picture), shown[0])


def test_a_mask_of_another_size_names_both_files(tmp_path):
    picture = read_image(saved(tmp_path / "a.png", WHITE[1:]))
    with pytest.raises(ValueError, match=r"b\.png has shape \(90, 120\), but its image .*a\.png"):
        read_mask(saved(tmp_path / "b.png", WHITE), picture)


@pytest.mark.parametrize(
    ("name", "mask", "cause"),
    [
        ("a.jpg", DISC, "without loss"),
        ("a.png", np.stack([DISC] * 3), "without loss"),
        ("a.png", DISC * 70_000, "without loss"),
        ("a.tif", DISC * -1, "integers from 0"),
        ("a.tif", DISC * 0.5, "booleans"),
        ("a.tif", DISC[0], "shape"),
        ("a.png", DISC.T, "would not line up"),
    ],
)
def test_a_write_that_would_lose_something_is_refused(tmp_path, name, mask, cause):
    with pytest.raises(ValueError, match=rf"{name} .*{cause}"):
        write_mask(tmp_path / name, mask, Picture(DISC))
    assert not (tmp_path / name).exists()
