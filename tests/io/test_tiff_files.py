import numpy as np
import pytest
import tifffile
from PIL import Image

from varseg._core import checks
from varseg.io import mask_suffix, read_frames, read_image, read_mask, write_mask

rng = np.random.default_rng(0)
PLANE = rng.integers(0, 256, (12, 20), dtype=np.uint8)
RGB = rng.integers(0, 256, (12, 20, 3), dtype=np.uint8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "f4"])
def test_values_are_kept(path, compression, dtype):
    tifffile.imwrite(path, PLANE.astype(dtype), compression=compression, tile=(16, 16))
    pixels = read_image(path).pixels
    np.testing.assert_array_equal(pixels, PLANE)
    assert pixels.dtype.isnative


def test_jpeg_compression_gives_rgb(path):
    tifffile.imwrite(path, np.full((32, 32, 3), (200, 40, 90), np.uint8), compression="jpeg")
    np.testing.assert_allclose(read_image(path).pixels[5, 5], (200, 40, 90), atol=3)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK"])
def test_colour_models_agree_with_pillow(path, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(path, compression="tiff_lzw")
    shown = image if mode in "1L" else image.convert("RGB")
    np.testing.assert_array_equal(read_image(path).pixels, shown)


def test_white_is_zero(path):
    tifffile.imwrite(path, PLANE, photometric="miniswhite")
    np.testing.assert_array_equal(read_image(path).pixels, 255 - PLANE)


def test_imagej_lookup_table_leaves_the_values_alone(path):
    tifffile.imwrite(path, PLANE, imagej=True, colormap=rng.integers(0, 2**16, (3, 256), "u2"))
    np.testing.assert_array_equal(read_image(path).pixels, PLANE)


def test_alpha_is_told_from_a_fourth_channel(path):
    four = np.dstack([RGB, PLANE // 100])
    tifffile.imwrite(path, np.moveaxis(four, -1, 0), photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(read_image(path).pixels, RGB)
    np.testing.assert_array_equal(read_image(path).mask, PLANE >= 100)
    tifffile.imwrite(path, four, photometric="minisblack", planarconfig="contig")
    np.testing.assert_array_equal(read_image(path).pixels, four)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        *((axes, {"imagej": True}) for axes in ["ZYX", "CYX", "TZYX", "TZCYX", "TYXS"]),
        *((axes, {"ome": True}) for axes in ["CYX", "CZYX", "ZCTYX", "ZYXS", "CYXS"]),
        *((axes, {}) for axes in ["ZYX", "YXC", "TYXC", "CTYX"]),
        ("TZCYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
    ],
)
def test_axes_come_from_the_metadata(path, axes, options):
    sizes = {"T": 2, "Z": 3, "C": 4, "Y": 12, "X": 20, "S": 3}
    stored = rng.integers(0, 256, [sizes[axis] for axis in axes], "u1" if "S" in axes else "u2")
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(path, stored, photometric=photometric, metadata={"axes": axes}, **options)
    stack = [axis for axis in axes if axis in "TZ"]
    expected = stored.transpose([axes.index(axis) for axis in [*stack, *"YXCS"] if axis in axes])
    expected = expected.reshape(np.prod([1, *map(sizes.get, stack)]), 12, 20, -1).squeeze()
    picture = read_image(path)
    np.testing.assert_array_equal(picture.pixels, expected)
    assert picture.stack_axes == {axis: sizes[axis] for axis in stack}
    assert picture.is_stack == bool(stack)
    assert picture.channel_axis == (-1 if {"C", "S"} & set(axes) else None)
    frames = [frame.pixels for frame in read_frames(path)]
    np.testing.assert_array_equal(np.squeeze(frames), expected)

    labels = rng.integers(0, 5, picture.shape)
    write_mask(path, labels, picture)
    np.testing.assert_array_equal(read_mask(path, picture), labels)
    assert read_image(path).stack_axes == picture.stack_axes


def test_pages_appended_one_by_one_are_a_stack(path):
    for shift in range(3):
        tifffile.imwrite(path, np.roll(PLANE, shift), append=True)
    np.testing.assert_array_equal(read_image(path).pixels[2], np.roll(PLANE, 2))


def test_a_thumbnail_is_skipped_but_another_image_is_not(path):
    tifffile.imwrite(path, RGB[:4, :6], metadata=None)
    tifffile.imwrite(path, PLANE, metadata=None, append=True)
    np.testing.assert_array_equal(read_image(path).pixels, PLANE)
    tifffile.imwrite(path, PLANE[:10], metadata=None, append=True)
    with pytest.raises(ValueError, match=r"a\.tif holds images that differ in size"):
        read_image(path)


def test_a_pyramid_gives_its_full_size(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(PLANE, subifds=1)
        writer.write(PLANE[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(read_image(path).pixels, PLANE)


def imagej(unit, per_unit):
    return {"imagej": True, "resolution": per_unit, "metadata": {"unit": unit}}


def tags(unit, per_unit):
    return {"resolution": (per_unit, per_unit), "resolutionunit": unit}


def ome(col, row, unit=None):
    sizes = {"PhysicalSizeX": col, "PhysicalSizeY": row}
    units = {f"{key}Unit": unit for key in sizes if unit}
    return {"ome": True, "metadata": sizes | units}


@pytest.mark.parametrize(
    ("options", "spacing", "unit"),
    [
        *((imagej(unit, (2, 4)), (0.25, 0.5), "µm") for unit in ["microns", "um", r"\u00B5m"]),
        (imagej("nm", (0.01, 0.01)), (0.1, 0.1), "µm"),
        (imagej("mm", (1, 1)), (1, 1), "mm"),
        (ome(0.5, 0.25), (0.25, 0.5), "µm"),
        (ome(500, 250, "nm"), (0.25, 0.5), "µm"),
        (ome(0.5, 0.25, "mm"), (0.25, 0.5), "mm"),
        (tags("centimeter", 15_384.6), (0.00065, 0.00065), "mm"),
        (tags("centimeter", 100), (0.1, 0.1), "mm"),
    ],
)
def test_spacing_is_read_and_given_to_the_mask(path, options, spacing, unit):
    tifffile.imwrite(path, PLANE, **options)
    picture = read_image(path)
    assert mask_suffix(picture, PLANE > 99) == ".tif"
    write_mask(path, PLANE > 99, picture)
    for each in (picture, read_image(path)):
        assert (each.spacing, each.unit) == (pytest.approx(spacing, rel=1e-5), unit)


@pytest.mark.parametrize(
    "options",
    [
        {},
        *(tags("inch", dpi) for dpi in (72, 300, 1234)),
        *(tags("centimeter", n) for n in (1, 28, 72 / 2.54, 37.79, 118.11, 118, 220 / 2.54)),
        tags("none", 5),
        imagej("inch", (72, 72)),
        imagej("pixel", (1, 1)),
        imagej("cm", (28.346, 28.346)),
        ome(352.77777, 352.77777),
    ],
)
def test_print_resolution_is_not_spacing(path, options):
    tifffile.imwrite(path, PLANE, **options)
    picture = read_image(path)
    assert (picture.spacing, picture.unit) == (None, None)
    assert mask_suffix(picture, PLANE > 99) == ".png"


def test_a_hyperstacks_mask_has_its_calibration(path):
    metadata = {"axes": "TZYX", "unit": "micron", "spacing": 2.5, "finterval": 0.5}
    stack = np.tile(PLANE, (2, 3, 1, 1))
    tifffile.imwrite(path, stack, imagej=True, resolution=(2, 4), metadata=metadata)
    picture = read_image(path)
    assert (picture.slice_spacing, picture.frame_interval) == (2.5, 0.5)
    write_mask(path, picture.pixels > 99, picture)
    with tifffile.TiffFile(path) as file:
        assert (file.series[0].axes, file.pages[0].resolution) == ("TZYX", (2, 4))
        assert file.imagej_metadata["spacing"] == 2.5
        np.testing.assert_array_equal(file.asarray(), 255 * (stack > 99))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiffs_mask_lines_up_whether_or_not_a_viewer_turns_them(path, orientation):
    tag = (274, "H", 1, orientation, False)
    tifffile.imwrite(path, PLANE, compression="zlib", extratags=[tag], **imagej("mm", (2, 4)))
    picture = read_image(path)
    with Image.open(path) as image:
        np.testing.assert_array_equal(picture.pixels, image)
    assert picture.spacing == ((0.5, 0.25) if orientation > 4 else (0.25, 0.5))
    write_mask(path, picture.pixels > 99, picture)
    np.testing.assert_array_equal(tifffile.imread(path) > 0, PLANE > 99)
    np.testing.assert_array_equal(read_mask(path), picture.pixels > 99)
    assert read_image(path).spacing == picture.spacing


def test_a_stack_over_the_limit_is_still_read_by_frames(path, monkeypatch):
    tifffile.imwrite(path, np.tile(PLANE, (5, 1, 1)))
    monkeypatch.setattr(checks, "MAX_PIXELS", 2 * PLANE.size)
    with pytest.raises(ValueError, match="a frame at a time"):
        read_image(path)
    assert len(list(read_frames(path))) == 5


def test_an_ome_image_spread_over_files(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint8" '
            f'SizeX="20" SizeY="12" SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", RGB[..., c], description=xml, metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "0.ome.tif").pixels, RGB[..., :2])
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(ValueError, match=r"0\.ome\.tif is incomplete"):
        read_image(tmp_path / "0.ome.tif")
