"""Reads a file whole, or a frame at a time."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from varseg._core.types import Array, Mask
from varseg.io._formats import naming, opened
from varseg.io._picture import Geometry, Picture
from varseg.io._source import FileFault, Frame, Source, check_size, is_grey, upright

TOO_LONG = "Read it a frame at a time, with `varseg track` or `read_frames`."


def read_image(path: str | PathLike[str]) -> Picture:
    """Read an image, a stack or a video whole.

    Parameters
    ----------
    path : path
        PNG, JPEG, GIF, BMP, WebP, TIFF, DICOM, NIfTI or video.

    Returns
    -------
    Picture

    Raises
    ------
    ValueError
        If the file is damaged, not an image, too large, or needs ``varseg[medical]``.
    OSError
        If it cannot be opened.

    Examples
    --------
    >>> import imageio.v3 as iio, numpy as np, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "scan.png")
    ...     _ = iio.imwrite(file, np.zeros((48, 64, 3), np.uint8), dpi=(72, 72))
    ...     picture = read_image(file)
    >>> picture.pixels.shape, picture.channel_axis, picture.spacing
    ((48, 64), None, None)
    """
    path = Path(path)
    with naming(path), opened(path) as source:
        (values, alpha, _), geometry = read_whole(source)
    if source.is_rgb and is_grey(values):
        values = values[..., 1]
    return _picture(values, alpha, geometry, path)


def read_frames(path: str | PathLike[str]) -> Iterator[Picture]:
    """Read the frames of a video or the slices of a stack, decoding each when it is asked for.

    Parameters
    ----------
    path : path
        Any file that `read_image` takes, however long. A single image gives one frame.

    Yields
    ------
    Picture
        Never a stack. All have the same channels.

    Examples
    --------
    >>> import numpy as np, pathlib, tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "film.tif")
    ...     _ = tifffile.imwrite(file, np.zeros((2, 48, 64), np.uint8))
    ...     [frame.pixels.shape for frame in read_frames(file)]
    [(48, 64), (48, 64)]
    """
    path = Path(path)
    with naming(path), opened(path) as source:
        geometry = _upright_geometry(source.geometry)
        is_film = bool(geometry.stack_axes)
        is_grey_film = is_film and source.is_rgb and _is_grey_throughout(path)
        for index, (values, alpha, _) in enumerate(_upright_frames(source)):
            if is_grey_film or (source.is_rgb and not is_film and is_grey(values)):
                values = values[..., 1]
            yield _picture(values, alpha, _of_frame(geometry, index), path)


def read_whole(source: Source) -> tuple[Frame, Geometry]:
    """The one upright frame of a file, or all of them stacked."""
    geometry = _upright_geometry(source.geometry)
    frames = _upright_frames(source)
    if not geometry.stack_axes:
        return next(frames), geometry
    check_size(source.count * source.frame_size, TOO_LONG)
    kept = []
    for frame in frames:
        kept.append(frame)
        check_size(len(kept) * source.frame_size, TOO_LONG)
    if geometry.format == "video":
        geometry = replace(geometry, stack_axes={"T": len(kept)})
    parts = [list(part) for part in zip(*kept, strict=True)]
    kept.clear()
    values, alpha, indices = (None if part[0] is None else _stack(part) for part in parts)
    assert values is not None
    return Frame(values, alpha, indices), geometry


def _stack(planes: list[Array]) -> Array:
    """As `np.stack`, but lets go of each plane once it is copied, to halve the memory."""
    stack = np.empty((len(planes), *planes[0].shape), np.result_type(*{p.dtype for p in planes}))
    while planes:
        plane = planes.pop()
        stack[len(planes)] = plane
    return stack


def _upright_frames(source: Source) -> Iterator[Frame]:
    orientation = source.geometry.orientation
    for values, *rest in source.frames:
        assert values is not None
        if values.dtype.kind not in "buif":
            raise FileFault(f"holds {values.dtype} values. Save their magnitude instead.")
        if values.shape[2:] == (1,):
            values = values[..., 0]
        others = (None if plane is None else upright(plane, orientation) for plane in rest)
        yield Frame(upright(values, orientation), *others)


def _upright_geometry(geometry: Geometry) -> Geometry:
    if geometry.spacing and geometry.orientation in (5, 6, 7, 8):
        return replace(geometry, spacing=geometry.spacing[::-1])
    return geometry


def _is_grey_throughout(path: Path) -> bool:
    with opened(path) as source:
        return all(is_grey(frame.values) for frame in source.glimpses or source.frames)


def _of_frame(geometry: Geometry, index: int) -> Geometry:
    affine = geometry.affine
    if affine is not None:
        affine = affine.copy()
        affine[:, 3] += index % geometry.stack_axes.get("Z", 1) * affine[:, 2]
    return replace(geometry, stack_axes={}, affine=affine)


def _picture(values: Array, alpha: Array | None, geometry: Geometry, path: Path) -> Picture:
    is_stack = bool(geometry.stack_axes)
    return Picture(
        np.require(values, values.dtype.newbyteorder("="), ["C", "W"]),
        channel_axis=-1 if values.ndim == 3 + is_stack else None,
        is_stack=is_stack,
        mask=_visible(alpha),
        path=path,
        **vars(geometry),
    )


def _visible(alpha: Array | None) -> Mask | None:
    # Alpha that is zero throughout is a fourth byte that nobody filled in.
    return None if alpha is None or alpha.all() or not alpha.any() else alpha != 0
