"""NIfTI. Its axes (i, j, k, t) are read in reverse, as (t, slice, row, col), the way ITK does."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from varseg._core.types import Array, Doubles
from varseg.io._picture import Format, Geometry
from varseg.io._source import SOFTWARE, FileFault, Frame, Source, calibration, length

SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
UNITS = {"mm": "mm", "µm": "micron", None: "unknown"}
CHANNELS = 4  # The format keeps its fifth axis for the values of one voxel.


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    # Reopening a compressed file for each slice would unpack it from the start each time.
    image: Any = nibabel.load(path, mmap=False, keep_file_open=True)
    is_grid = isinstance(image.header, nibabel.Nifti1Header)  # CIFTI shares the suffix.
    if not is_grid or not 2 <= image.ndim <= 5:
        raise FileFault(f"has shape {image.shape}, which is neither an image nor a stack.")
    cols, rows, slices, times, channels = (*image.shape, 1, 1, 1)[:5]
    # The shortest decimals that give the header's float32 values: 0.3, not 0.30000001.
    col, row, depth, interval = (float(str(size)) for size in image.header["pixdim"][1:5])
    named, time_unit = image.header.get_xyzt_units()
    if named == "unknown" and (col, row, depth) != (1, 1, 1):
        named = "mm"  # As the viewers assume. With sizes of 1 as well, nobody set any.
    spacing, unit = calibration(row, col, named)
    is_rgb = image.get_data_dtype().names is not None
    yield Source(
        Geometry(
            format=format,
            spacing=spacing,
            unit=unit,
            slice_spacing=length(depth, named, unit) if slices > 1 else None,
            frame_interval=(interval * SECONDS.get(time_unit, 0) or None) if times > 1 else None,
            stack_axes={name: size for name, size in (("T", times), ("Z", slices)) if size > 1},
            affine=image.affine,
            header=image.header,
        ),
        (_frame(image, z, t) for t in range(times) for z in range(slices)),
        frame_size=cols * rows * (3 if is_rgb else channels),
        count=slices * times,
        is_rgb=is_rgb,
        is_own_mask=image.header["descrip"].item() == SOFTWARE.encode(),
    )


def _frame(image: Any, z: int, t: int) -> Frame:
    where = (slice(None), slice(None), z, t)[: image.ndim]
    values = np.swapaxes(image.dataobj[where], 0, 1)
    if values.dtype.names is None:
        return Frame(values)
    colours = structured_to_unstructured(values)
    return Frame(colours[..., :3], colours[..., 3] if "A" in values.dtype.names else None)


def write_nifti(path: Path, labels: Array, like: Geometry) -> None:
    """With the source's own header where it has one, so that both of its transforms are kept."""
    if list(like.stack_axes) == ["Z", "T"]:
        labels = labels.reshape(*like.stack_axes.values(), *labels.shape[-2:]).swapaxes(0, 1)
    voxels, header = _voxels(labels, like), like.header
    is_second = isinstance(header, nibabel.Nifti2Header)
    image_type: Any = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    shape = header.get_data_shape()[:CHANNELS] if header is not None else ()
    if header is not None and math.prod(shape) == voxels.size:
        image = image_type(voxels.reshape(shape, order="F"), like.affine, header)
        image.header.extensions.clear()
        image.header["cal_min"] = image.header["cal_max"] = 0
    else:
        image = image_type(voxels if voxels.shape[3] > 1 else voxels[..., 0], _affine(like))
        unit = UNITS.get(like.unit) if header is None else header.get_xyzt_units()[0]
        image.header.set_xyzt_units(unit, "sec")
        image.header["pixdim"][4] = like.frame_interval or 0
    image.set_data_dtype(labels.dtype)
    image.header.set_intent("label")
    image.header["descrip"] = SOFTWARE
    image.to_filename(path)


def _voxels(planes: Array, geometry: Geometry) -> Array:
    """Planes of (row, col) as an (i, j, k, t) array."""
    times, slices = (geometry.stack_axes.get(axis, 1) for axis in "TZ")
    return planes.reshape(times, slices, *planes.shape[-2:]).T


def _affine(like: Geometry) -> Doubles:
    if like.affine is not None:
        return like.affine
    row, col = like.spacing or (1.0, 1.0)
    # ITK lays an image that has no position along the patient's left and back.
    return np.diag([-col, -row, like.slice_spacing or 1.0, 1.0])


def reoriented(mask: Array, geometry: Geometry, like: Geometry) -> Array:
    """A mask with its axes in the order and direction of its image's."""
    header = geometry.header
    is_placed = header["sform_code"] or header["qform_code"]
    # An identity is what a script writes when it saves an array with no thought of position.
    if not is_placed or np.array_equal(header.get_best_affine(), np.eye(4)):
        return mask
    axes: Any = nibabel.orientations
    turn = axes.ornt_transform(*(axes.io_orientation(each.affine) for each in (geometry, like)))
    turned: Array = axes.apply_orientation(_voxels(mask, geometry), turn).T
    planes = turned.reshape(-1, *turned.shape[2:])
    return planes if len(planes) > 1 else planes[0]
