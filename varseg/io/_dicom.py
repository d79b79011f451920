"""DICOM: one file, of one frame or many."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import iter_pixels, pixel_array

from varseg._core.types import Array, Doubles
from varseg.io._picture import Format, Geometry
from varseg.io._source import FileFault, Frame, Source, calibration, length

CENTIMETRES = 3  # The code for an ultrasound region's unit.
TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # DICOM's axes point left, back and up.


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    dataset = pydicom.dcmread(path, defer_size="64 KB", force=True)
    if not any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
        raise FileFault("is a DICOM file with no pixels: a report, an index, or truncated.")
    count = int(dataset.get("NumberOfFrames") or 1)
    spacing, unit = calibration(*_pixel_size(dataset))
    measures = _group(dataset, "PixelMeasuresSequence")
    affine = _affine(dataset, count, spacing) if spacing else None
    interval = float(dataset.get("FrameTime") or 0) / 1000
    depth: Any = (
        measures.get("SpacingBetweenSlices") if affine is None else np.linalg.norm(affine[:, 2])
    )
    is_rgb = not dataset.PhotometricInterpretation.startswith("MONOCHROME")
    yield Source(
        Geometry(
            format=format,
            spacing=spacing,
            unit=unit,
            slice_spacing=length(depth, "mm", unit) if count > 1 else None,
            frame_interval=interval or None,
            stack_axes={"T" if interval else "Z": count} if count > 1 else {},
            affine=affine,
        ),
        _frames(path, dataset, count),
        frame_size=dataset.Rows * dataset.Columns * (3 if is_rgb else 1),
        count=count,
        is_rgb=is_rgb,
        is_lossy=dataset.get("LossyImageCompression") == "01",
    )


def _frames(path: Path, dataset: Any, count: int) -> Iterator[Frame]:
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax is None:  # Old files have no preamble, and are little-endian and uncompressed.
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    elif not get_decoder(syntax).is_available:
        raise FileFault(f"is compressed as {syntax.name}, which needs: pip install python-gdcm")
    # Given a path, pydicom reads one frame at a time. It turns YBR into RGB either way.
    is_seekable = syntax is not None and not syntax.is_deflated
    source = path if is_seekable else dataset
    frames = iter_pixels(source) if count > 1 else iter([pixel_array(dataset, index=0)])
    for index in range(count):
        if (stored := next(frames, None)) is None:
            raise FileFault(f"is truncated: it has {index} of its {count} frames.")
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            yield Frame(apply_color_lut(stored, dataset)[..., :3], indices=stored)
        else:
            yield Frame(stored if stored.ndim == 3 else _grey(stored, dataset, index))


def _grey(stored: Array, dataset: Any, index: int) -> Array:
    """Values in the modality's unit, such as Hounsfield's, with the brighter ones higher."""
    scale = _group(dataset, "PixelValueTransformationSequence", index)
    values = apply_modality_lut(stored, scale)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        levels = 2 ** dataset.get("BitsStored", 0)
        ends = np.array([0, levels - 1]) - (levels // 2 if stored.dtype.kind == "i" else 0)
        values = apply_modality_lut(ends, scale).sum().item() - values.astype(np.float64)
    return values


def _group(dataset: Any, name: str, index: int = 0) -> Any:
    """What holds some attributes: a frame's own group, the shared group, or the data set."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    groups = [*own[index : index + 1], *shared]
    return next((group.get(name)[0] for group in groups if group.get(name)), dataset)


def _pixel_size(dataset: Any) -> tuple[float | None, float | None, str]:
    """Sizes in the patient come before those at the detector."""
    regions = {
        (abs(region.PhysicalDeltaY), abs(region.PhysicalDeltaX))
        for region in dataset.get("SequenceOfUltrasoundRegions") or []
        if region.get("PhysicalUnitsXDirection") == CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == CENTIMETRES
        # A region that overshoots both ways was measured before the picture was shrunk.
        and (
            region.get("RegionLocationMaxX1", 0) <= dataset.Columns
            or region.get("RegionLocationMaxY1", 0) <= dataset.Rows
        )
    }
    candidates: list[tuple[Any, str]] = [
        (_group(dataset, "PixelMeasuresSequence").get("PixelSpacing"), "mm"),
        # Panes at different zooms have no one size.
        (regions.pop() if len(regions) == 1 else None, "cm"),
        (_group(dataset, "FramePixelDataPropertiesSequence").get("ImagerPixelSpacing"), "mm"),
    ]
    for size, unit in candidates:
        if np.size(size) == 2 and all(size):
            return size[0], size[1], unit
    return None, None, "mm"


def _affine(dataset: Any, count: int, spacing: tuple[float, float]) -> Doubles | None:
    """Where the frames lie in the patient, if the file says so and they form a regular grid."""
    cosines = _group(dataset, "PlaneOrientationSequence").get("ImageOrientationPatient")
    corners = [
        _group(dataset, "PlanePositionSequence", index).get("ImagePositionPatient")
        for index in range(count)
    ]
    if np.size(cosines) != 6 or any(np.size(corner) != 3 for corner in corners):
        return None
    across, down = np.array(cosines, float).reshape(2, 3)
    steps = np.diff(np.array(corners, float), axis=0)
    if count == 1:
        step = np.cross(across, down) * float(dataset.get("SliceThickness") or 1)
    elif steps.any() and np.allclose(steps, steps[0], atol=0.01):
        step = steps.mean(axis=0)
    else:
        return None
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * spacing[1], down * spacing[0], step, corners[0]])
    return TO_RAS @ affine
