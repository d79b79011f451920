import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from varseg._core import checks
from varseg.io import read_frames, read_image

RGB = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def saved(path, pixels, **options):
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(path, **options)
    return path


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".ppm", ".PNG"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_plain_images(tmp_path, suffix, pixels):
    path = saved(tmp_path / f"a{suffix}", pixels, dpi=(72, 72))
    for picture in (read_image(str(path)), *read_frames(path)):
        np.testing.assert_array_equal(picture.pixels, pixels, strict=True)
        assert picture.channel_axis == (-1 if pixels.ndim == 3 else None)
        assert (picture.spacing, picture.unit, picture.mask) == (None, None, None)
        assert (picture.is_stack, picture.path, picture.shape) == (False, path, (12, 20))
        assert picture.pixels.flags.writeable


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "CMYK"])
def test_grey_saved_as_colour_is_grey(tmp_path, mode):
    name = "a.tif" if mode == "CMYK" else "a.png"
    picture = read_image(saved(tmp_path / name, Image.fromarray(GREY).convert(mode)))
    np.testing.assert_array_equal(picture.pixels, GREY)
    assert picture.mask is None


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_all_16_bits(tmp_path, channels):
    stored = np.random.default_rng(1).integers(1, 4096, (12, 20, channels), dtype=np.uint16)
    stored[0, 0, -1] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(stored.squeeze()))
    picture = read_image(tmp_path / "a.png")
    expected = stored[..., :3] if channels > 2 else stored[..., 0]
    np.testing.assert_array_equal(picture.pixels, expected, strict=True)
    assert (picture.mask is None) == (channels % 2 == 1)


def test_only_full_transparency_masks_a_pixel(tmp_path):
    picture = read_image(saved(tmp_path / "a.png", np.dstack([RGB, GREY // 100])))
    np.testing.assert_array_equal(picture.pixels, RGB)
    np.testing.assert_array_equal(picture.mask, GREY >= 100)


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_palette_with_a_transparent_entry(tmp_path, suffix):
    image = Image.fromarray(RGB).quantize(8)
    picture = read_image(saved(tmp_path / f"a{suffix}", image, transparency=2))
    np.testing.assert_array_equal(picture.pixels, image.convert("RGB"))
    np.testing.assert_array_equal(picture.mask, np.array(image) != 2)
    assert not picture.is_stack


def test_cmyk_jpeg_is_rgb_and_not_alpha(tmp_path):
    image = Image.new("RGB", (20, 12), (200, 40, 90)).convert("CMYK")
    picture = read_image(saved(tmp_path / "a.jpg", image))
    np.testing.assert_allclose(picture.pixels[5, 5], (200, 40, 90), atol=2)
    assert picture.mask is None


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_exif_orientation_agrees_with_pillow(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = saved(tmp_path / f"a{suffix}", RGB, exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read_image(path).pixels, ImageOps.exif_transpose(image))


def test_a_phone_photograph_with_a_preview_is_one_image(tmp_path):
    preview = [Image.fromarray(RGB[:8, :8])]
    path = saved(tmp_path / "a.jpg", RGB, format="MPO", save_all=True, append_images=preview)
    assert read_image(path).pixels.shape == RGB.shape


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_animation_that_starts_grey_keeps_its_colour(tmp_path, suffix):
    film = np.stack([np.dstack([np.roll(GREY, shift)] * 3) for shift in range(5)] + [RGB])
    first, *rest = map(Image.fromarray, film)
    options = {"save_all": True, "append_images": rest, "duration": 40, "lossless": True}
    path = saved(tmp_path / f"a{suffix}", first, **options)
    picture = read_image(path)
    np.testing.assert_array_equal(picture.pixels, film)
    np.testing.assert_array_equal([frame.pixels for frame in read_frames(path)], film)
    assert picture.is_stack
    assert picture.frame_interval == (None if suffix == ".webp" else 0.04)


def test_content_decides_over_the_suffix(tmp_path):
    path = saved(tmp_path / "a.tif", RGB, format="PNG")
    np.testing.assert_array_equal(read_image(path).pixels, RGB)


def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.png", GREY)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    np.testing.assert_array_equal(read_image(path).pixels, GREY)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_too_large_is_refused_from_the_header(tmp_path):
    data = bytearray(saved(tmp_path / "a.png", GREY).read_bytes())
    data[16:24] = struct.pack(">II", 40_000, 40_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ValueError, match=rf"a\.png holds 1,600,000,000 .* {checks.MAX_PIXELS:,}"):
        read_image(tmp_path / "a.png")
