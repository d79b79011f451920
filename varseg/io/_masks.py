"""Reads masks, and writes them so that they line up with their images."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks
from varseg._core.types import Array
from varseg.io._formats import NIFTI_SUFFIXES, TIFF_SUFFIXES, naming, opened
from varseg.io._labels import interpret
from varseg.io._picture import Geometry, Picture
from varseg.io._reading import read_whole
from varseg.io._source import FileFault, upright

MAX_PNG_LABEL = 2**16 - 1


def read_mask(
    path: str | PathLike[str], like: Picture | None = None, *, keep_labels: bool = False
) -> Array:
    """Read a mask or a label image, however it was saved.

    Parameters
    ----------
    path : path
        Any file that `read_image` takes.
    like : Picture, optional
        The mask's image. The mask is turned to match it where the two files say how, and one that
        does not fit is an error.
    keep_labels : bool
        Give integers even for a mask of two values, so that one which holds only label 3 says so.

    Returns
    -------
    (M, N) or (K, M, N) ndarray
        Boolean for one region, even if its edge is smoothed or compressed. Otherwise integers: the
        stored values or palette indices, or a number for each colour.

    Examples
    --------
    >>> import imageio.v3 as iio, numpy as np, pathlib, tempfile
    >>> painted = np.zeros((48, 64, 3), np.uint8)
    >>> painted[10:30, 20:40] = 255
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = iio.imwrite(pathlib.Path(folder, "mask.jpg"), painted)
    ...     mask = read_mask(pathlib.Path(folder, "mask.jpg"))
    >>> mask.dtype, int(mask.sum())
    (dtype('bool'), 400)
    """
    path = Path(path)
    with naming(path):
        with opened(path) as source:
            frame, geometry = read_whole(source)
        has_channels = frame.values.ndim == 3 + bool(geometry.stack_axes)
        if source.is_own_mask and not has_channels and frame.values.dtype.kind == "u":
            labels = frame.values
            region = labels != 0 if ((labels == 0) | (labels == labels.max())).all() else None
        else:
            labels, region = interpret(frame, has_channels, source.is_lossy)
        mask = _as_integers(labels) if region is None or keep_labels else region
        return np.ascontiguousarray(mask if like is None else _aligned(mask, geometry, like))


def mask_suffix(like: Picture, mask: ArrayLike) -> str:
    """The suffix of the plainest format that holds `mask` and lines up with `like`.

    Parameters
    ----------
    like : Picture
        The image that the mask outlines.
    mask : (M, N) or (K, M, N) array of bool or int

    Returns
    -------
    ".png", ".tif" or ".nii.gz"

    Examples
    --------
    >>> import numpy as np
    >>> mask_suffix(Picture(np.zeros((48, 64))), np.zeros((48, 64), bool))
    '.png'
    """
    mask = np.asarray(mask)
    if like.format == "nifti" or (mask.ndim == 3 and like.affine is not None):
        return ".nii.gz"
    is_placed = like.format in ("tiff", "ome-tiff") and (like.spacing or like.orientation != 1)
    return ".tif" if is_placed or not _fits_png(mask) else ".png"


def write_mask(file: str | PathLike[str], mask: ArrayLike, like: Picture | None = None) -> None:
    """Write a mask or labels, without loss.

    Parameters
    ----------
    file : path
        Ends in ``.png``, ``.tif``, ``.ome.tif``, ``.nii`` or ``.nii.gz``; see `mask_suffix`.
    mask : (M, N) or (K, M, N) array of bool or int
        True is written as 255, or as 1 in NIfTI. Labels keep their values.
    like : Picture, optional
        The image, or the first of the frames, whose scale and position the mask is given.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile
    >>> labels = np.arange(2 * 48 * 64).reshape(2, 48, 64)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_mask(pathlib.Path(folder, "labels.tif"), labels)
    ...     np.array_equal(read_mask(pathlib.Path(folder, "labels.tif")), labels)
    True
    """
    path, mask = Path(file), checks.numeric(mask, "mask")
    name = path.name.lower()
    with naming(path):
        labels = _storable(mask, true=1 if name.endswith(NIFTI_SUFFIXES) else 255)
        geometry = _geometry_for(labels.shape, like)
        if name.endswith(NIFTI_SUFFIXES):
            from varseg.io._nifti import write_nifti

            write_nifti(path, labels, geometry)
        elif name.endswith(TIFF_SUFFIXES):
            from varseg.io._tiff_scale import write_tiff

            write_tiff(path, labels, geometry)
        elif name.endswith(".png") and _fits_png(labels):
            from varseg.io._bitmap import write_png

            write_png(path, labels)
        else:
            raise FileFault(
                "cannot hold this mask without loss. Use .tif or .nii.gz, "
                f"or .png for one image with labels up to {MAX_PNG_LABEL:,}."
            )


def _fits_png(mask: Array) -> bool:
    return mask.ndim == 2 and int(mask.max(initial=0)) <= MAX_PNG_LABEL


def _storable(mask: Array, true: int) -> Array:
    if mask.ndim not in (2, 3) or mask.size == 0:
        raise FileFault(f"takes a mask of shape (M, N) or (K, M, N), not {mask.shape}.")
    if mask.dtype == bool:
        return mask * np.uint8(true)
    if mask.dtype.kind == "f" or mask.min() < 0 or mask.max() >= 2**32:
        raise FileFault("takes a mask of booleans, or of integers from 0 to 2^32 - 1.")
    return mask.astype(np.min_scalar_type(mask.max()), copy=False)


def _as_integers(labels: Array) -> Array:
    if labels.dtype.kind in "iu":
        return labels.astype(labels.dtype.newbyteorder("="), copy=False)
    return np.ceil(labels).astype(np.int64) if labels.dtype.kind == "f" else labels.astype(np.uint8)


def _geometry_for(shape: tuple[int, ...], like: Picture | None) -> Geometry:
    """That of `like`, with stack axes that fit a mask of this shape."""
    if like is not None and shape[-2:] != like.shape[-2:]:
        raise FileFault(f"would not line up: the mask is {shape}, and its image {like.shape}.")
    geometry = like or Geometry()
    count = math.prod(shape[:-2])
    if math.prod(geometry.stack_axes.values()) == count:
        return geometry
    axis = "T" if geometry.frame_interval and not geometry.slice_spacing else "Z"
    return replace(geometry, stack_axes={axis: count} if count > 1 else {})


def _aligned(mask: Array, geometry: Geometry, like: Picture) -> Array:
    if geometry.format == "nifti" and like.affine is not None:
        from varseg.io._nifti import reoriented

        mask = reoriented(mask, geometry, like)
    elif mask.ndim == 2 and mask.shape != like.shape and geometry.orientation == 1:
        mask = upright(mask, like.orientation)  # It was drawn in a program that ignores EXIF.
    if mask.shape != like.shape:
        raise FileFault(f"has shape {mask.shape}, but its image {like.path} has {like.shape}.")
    return mask
