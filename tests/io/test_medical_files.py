import pickle

import numpy as np
import pytest

from varseg.io import find_images, mask_suffix, read_frames, read_image, read_mask, write_mask

nibabel = pytest.importorskip("nibabel")
pydicom = pytest.importorskip("pydicom")

rng = np.random.default_rng(0)
PLANE = rng.integers(0, 4096, (12, 20), dtype=np.uint16)
RGB = rng.integers(0, 256, (12, 20, 3), dtype=np.uint8)
AFFINE = np.array([[0, 0, 3, -20], [-0.5, 0, 0, 14], [0, 0.25, 0, 7], [0, 0, 0, 1]])


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def dicom(path, pixels=PLANE, model="MONOCHROME2", syntax=None, **attributes):
    dataset = item(SOPClassUID=pydicom.uid.SecondaryCaptureImageStorage)
    dataset.set_pixel_data(pixels, model, 8 if pixels.itemsize == 1 else 12)
    dataset.update(attributes)
    if syntax == pydicom.uid.RLELossless:
        dataset.compress(syntax)
    elif syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


def region(delta, unit=3, right=19, bottom=11):
    return item(
        PhysicalUnitsXDirection=unit,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=delta,
        PhysicalDeltaY=delta / 2,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=bottom,
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.dcm"


def test_rescale(path):
    picture = read_image(dicom(path, RescaleSlope=2, RescaleIntercept=-1024))
    np.testing.assert_array_equal(picture.pixels, 2.0 * PLANE - 1024)


def test_monochrome1_is_inverted(path):
    np.testing.assert_array_equal(read_image(dicom(path, model="MONOCHROME1")).pixels, 4095 - PLANE)
    signed = PLANE.astype(np.int16) - 2048
    picture = read_image(dicom(path, signed, "MONOCHROME1", RescaleSlope=2, RescaleIntercept=5))
    np.testing.assert_array_equal(picture.pixels, 2 * (-1 - signed) + 5)


@pytest.mark.parametrize(
    ("attributes", "spacing"),
    [
        ({}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({"PixelSpacing": None, "ImagerPixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.4]}, (0.1, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region(0.5, unit=4), region(0.02)]}, (0.1, 0.2)),
        ({"SequenceOfUltrasoundRegions": [region(0.04), region(0.02)]}, None),
        ({"SequenceOfUltrasoundRegions": [region(0.02, right=39, bottom=23)]}, None),
    ],
)
def test_dicom_spacing(path, attributes, spacing):
    picture = read_image(dicom(path, **attributes))
    assert (picture.spacing, picture.unit) == (spacing, spacing and "mm")


def test_ybr_is_rgb(path):
    ybr = pydicom.pixels.convert_color_space(RGB, "RGB", "YBR_FULL")
    np.testing.assert_allclose(read_image(dicom(path, ybr, "YBR_FULL")).pixels, RGB, atol=2)


def test_palette_colour(path):
    table = rng.integers(0, 2**16, (3, 256)).astype("<u2")
    attributes = {}
    for name, column in zip(("Red", "Green", "Blue"), table, strict=True):
        attributes[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        attributes[f"{name}PaletteColorLookupTableData"] = column.tobytes()
    picture = read_image(dicom(path, RGB[..., 0], "PALETTE COLOR", **attributes))
    np.testing.assert_array_equal(picture.pixels, table.T[RGB[..., 0]])


@pytest.mark.parametrize("syntax", ["RLELossless", "DeflatedExplicitVRLittleEndian"])
def test_three_frames_are_not_colour(path, syntax):
    film = np.stack([PLANE, PLANE // 2, PLANE // 3])
    picture = read_image(dicom(path, film, syntax=getattr(pydicom.uid, syntax), FrameTime=40))
    np.testing.assert_array_equal(picture.pixels, film)
    assert (picture.is_stack, picture.channel_axis, picture.frame_interval) == (True, None, 0.04)


def test_enhanced_frames_and_their_mask_in_the_patient(path, tmp_path):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.25, 0.5])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[0, 1, 0, 0, 0, 1])],
    )
    own = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[20 - 3 * index, -14, 7])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=index)],
        )
        for index in range(2)
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": own}
    picture = read_image(dicom(path, np.stack([PLANE, PLANE]), **groups))
    np.testing.assert_array_equal(picture.pixels, [PLANE, PLANE + 1])
    assert (picture.spacing, picture.slice_spacing) == ((0.25, 0.5), 3)
    mask = picture.pixels > 2000
    file = tmp_path / f"mask{mask_suffix(picture, mask)}"
    write_mask(file, mask, picture)
    np.testing.assert_allclose(nibabel.load(file).affine, AFFINE)
    np.testing.assert_array_equal(nibabel.load(file).get_fdata().T, mask)


def test_dicom_without_a_suffix_is_found_by_content(tmp_path):
    for name in ("IM0001", "1.2.840.10", "DICOMDIR"):
        dicom(tmp_path / name)
    (tmp_path / "README").write_text("Scans from May." * 20)
    assert [path.name for path in find_images(tmp_path)] == ["1.2.840.10", "IM0001"]
    np.testing.assert_array_equal(read_image(tmp_path / "IM0001").pixels, PLANE)


def test_dicom_without_a_preamble(path):
    dataset = pydicom.Dataset(pydicom.dcmread(dicom(path)))
    pydicom.dcmwrite(path, dataset, implicit_vr=True)
    assert b"DICM" not in path.read_bytes()
    np.testing.assert_array_equal(read_image(path).pixels, PLANE)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "A.NII.GZ"])
@pytest.mark.parametrize("shape", [(20, 12), (20, 12, 1), (20, 12, 3), (20, 12, 3, 2)])
def test_nifti_and_its_mask(tmp_path, name, shape):
    voxels = rng.normal(size=shape)
    image = nibabel.Nifti1Image(voxels, AFFINE, dtype="int16")  # Stored with a slope.
    image.set_qform(AFFINE, "scanner")
    image.to_filename(tmp_path / name)
    picture = pickle.loads(pickle.dumps(read_image(tmp_path / name)))
    np.testing.assert_allclose(picture.pixels, voxels.T.reshape(-1, 12, 20).squeeze(), atol=1e-3)
    assert (picture.spacing, picture.unit, picture.channel_axis) == ((0.25, 0.5), "mm", None)
    frames = list(read_frames(tmp_path / name))
    np.testing.assert_array_equal(np.squeeze([frame.pixels for frame in frames]), picture.pixels)

    mask = picture.pixels > 0
    file = tmp_path / f"mask{mask_suffix(picture, mask)}"
    for like in (picture, frames[0]):
        write_mask(file, mask, like)
        written = nibabel.load(file)
        np.testing.assert_array_equal(written.get_fdata(), voxels > 0)
        np.testing.assert_allclose(written.get_sform(), AFFINE)
        assert written.header["qform_code"] == 1
        np.testing.assert_array_equal(read_mask(file, picture), mask, strict=True)


def test_the_mask_of_one_slice_lies_at_that_slice(tmp_path):
    nibabel.Nifti1Image(np.ones((20, 12, 3), "u1"), AFFINE).to_filename(tmp_path / "a.nii")
    write_mask(tmp_path / "mask.nii", PLANE > 99, list(read_frames(tmp_path / "a.nii"))[2])
    corner = nibabel.load(tmp_path / "mask.nii").affine[:, 3]
    np.testing.assert_allclose(corner, AFFINE @ (0, 0, 2, 1))


@pytest.mark.parametrize(
    ("size", "stated", "spacing", "unit"),
    [
        (0.3, "micron", (0.3, 0.3), "µm"),
        (0.002, "meter", (2, 2), "mm"),
        (1, "mm", (1, 1), "mm"),
        (1, "unknown", None, None),
    ],
)
def test_nifti_units(tmp_path, size, stated, spacing, unit):
    image = nibabel.Nifti1Image(PLANE, np.diag([size, size, size, 1]))
    image.header.set_xyzt_units(stated)
    image.to_filename(tmp_path / "a.nii")
    picture = read_image(tmp_path / "a.nii")
    assert (picture.spacing, picture.unit) == (spacing, unit)


def test_nifti_colour(tmp_path):
    rgb = np.ascontiguousarray(RGB.swapaxes(0, 1))
    for voxels in (rgb.view([(name, "u1") for name in "RGB"]), rgb[:, :, None, None]):
        nibabel.Nifti1Image(voxels, AFFINE).to_filename(tmp_path / "a.nii")
        np.testing.assert_array_equal(read_image(tmp_path / "a.nii").pixels, RGB)


def test_a_mask_saved_along_other_axes_is_turned_to_its_image(tmp_path):
    labels = rng.integers(0, 3, (20, 12, 5), dtype=np.uint8)
    image = nibabel.Nifti1Image(labels, AFFINE)
    image.to_filename(tmp_path / "a.nii")
    nibabel.as_closest_canonical(image).to_filename(tmp_path / "mask.nii")
    mask = read_mask(tmp_path / "mask.nii", read_image(tmp_path / "a.nii"))
    np.testing.assert_array_equal(mask, labels.T)


@pytest.mark.parametrize("name", ["a.dcm", "a.nii", "a.nii.gz"])
def test_a_truncated_file_is_named(tmp_path, name):
    path, stack = tmp_path / name, np.stack([PLANE, PLANE // 2, PLANE // 3])
    dicom(path, stack) if name == "a.dcm" else nibabel.Nifti1Image(stack, AFFINE).to_filename(path)
    data = path.read_bytes()
    for size in (150, len(data) // 2, len(data) - 100):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match=rf"{name} .*truncated"):
            read_image(path)
