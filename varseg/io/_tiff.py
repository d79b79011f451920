"""TIFF, with the axes of ImageJ's and OME's stacks."""

import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from varseg._core.types import Array
from varseg.io._picture import Format, Geometry
from varseg.io._source import SOFTWARE, FileFault, Frame, Source
from varseg.io._tiff_scale import read_scale

CHANNEL_AXES = "CS"  # Channels on pages of their own, and the samples of one pixel.
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
PREVIEWS = ("label", "macro", "overview", "thumbnail")
COLOUR_MODELS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


@contextmanager
def open_source(path: Path, format: Format) -> Iterator[Source]:
    with tifffile.TiffFile(path) as file:
        _check_whole(file)
        images = _images(file)
        first, page = images[0], images[0].keyframe
        axes = list(zip(first.axes, first.shape, strict=True))
        stack = [("Q", len(images)), *(axis for axis in axes if axis[0] not in "YX" + CHANNEL_AXES)]
        stack = [(name, size) for name, size in stack if size > 1]
        count = math.prod(size for _, size in stack)
        is_named = all(name in "TZ" for name, _ in stack)
        alphas = sum(sample in ALPHAS for sample in page.extrasamples)
        samples = page.samplesperpixel
        is_colour = samples >= 3 and page.photometric in COLOUR_MODELS
        yield Source(
            Geometry(
                format="ome-tiff" if file.is_ome else "tiff",
                stack_axes=dict(stack) if is_named else {"Z": count},
                orientation=int(page.tags.valueof("Orientation", 1)),
                **read_scale(file, page),
            ),
            (_shown(values, page, file) for image in images for values in _planes(image)),
            frame_size=first.size * len(images) // count // samples * (samples - alphas),
            count=count,
            is_rgb=_is_paletted(page, file) or (is_colour and "C" not in first.axes),
            is_lossy=page.compression in JPEGS,
            is_own_mask=page.software == SOFTWARE,
        )


def _check_whole(file: Any) -> None:
    """tifffile only logs a broken chain of pages, and a JPEG decoder pads what is missing."""
    if len(file.pages) == 0:
        raise FileFault("is truncated or damaged: it has no pages.")
    file.filehandle.seek(file.pages.next_page_offset)
    (link,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    promised = (file.imagej_metadata or {}).get("images", 1)
    found = sum(image.size // image.keyframe.size for image in file.series)
    last = file.pages[-1]
    end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False)), default=0)
    if link >= file.filehandle.size or end > file.filehandle.size or found < promised:
        raise FileFault("is truncated: some of its pixels are missing.")


def _images(file: Any) -> list[Any]:
    """The series that are not previews. Several must be alike, and are then a stack."""
    largest = max(file.series, key=_area)
    images = [
        image
        for image in file.series
        if image is largest
        or not (
            image.keyframe.is_reduced
            or image.name.lower().startswith(PREVIEWS)
            or (image.kind == "generic" and len(image) == 1 and 4 * _area(image) <= _area(largest))
        )
    ]
    if len({(image.shape, image.axes, image.dtype) for image in images}) > 1:
        shapes = ", ".join(str(image.shape) for image in images[:3])
        raise FileFault(f"holds images that differ in size or type: {shapes}. Save each alone.")
    return images


def _area(image: Any) -> int:
    return int(image.keyframe.imagelength * image.keyframe.imagewidth)


def _planes(image: Any) -> Iterator[Array]:
    """Each (M, N, C) plane of a series, from only the pages that hold it."""
    page = image.keyframe
    order = np.argsort([2 if a in CHANNEL_AXES else a in "YX" for a in image.axes], kind="stable")
    plane_shape = (*(image.shape[image.axes.index(axis)] for axis in "YX"), -1)
    outer = image.ndim - page.ndim
    is_paged = image.shape[outer:] == page.shape and image.axes[outer:] in ("YX", "YXS", "SYX")
    if outer <= 0 or not is_paged:
        whole = image.asarray().transpose(order)
        for index in np.ndindex(whole.shape[: sum(a not in "YXCS" for a in image.axes)]):
            yield whole[index].reshape(plane_shape)
        return
    numbers = np.arange(image.size // page.size).reshape(image.shape[:outer])
    numbers = numbers.transpose([axis for axis in order if axis < outer])
    channels = math.prod(image.shape[a] for a in range(outer) if image.axes[a] in CHANNEL_AXES)
    for group in numbers.reshape(-1, channels).tolist():
        pages = [_page(image, number) for number in group]
        if page.axes.startswith("S"):
            pages = [np.moveaxis(values, 0, -1) for values in pages]
        yield np.dstack(pages) if channels > 1 else np.atleast_3d(pages[0])


def _page(image: Any, number: int) -> Array:
    page, file = image.keyframe, image.parent
    if image.is_truncated:  # As ImageJ saves large stacks: one header, then all the pixels.
        file.filehandle.seek(image.dataoffset + number * page.nbytes)
        flat = file.filehandle.read_array(file.byteorder + page.dtype.char, page.size)
        return np.reshape(flat, page.shape)
    if (found := image[number]) is None:
        raise FileFault("is incomplete: some planes lie in other files that are missing.")
    with ExitStack() as cleanup:
        if (handle := found.parent.filehandle).closed:  # Another file of the same OME image.
            handle.open()
            cleanup.callback(handle.close)
        return np.reshape(found.asarray(), page.shape)


def _is_paletted(page: Any, file: Any) -> bool:
    """A microscope's palette, like ImageJ's inverted one, only tints the measured values."""
    is_measured = file.is_imagej or file.is_ome or file.is_lsm or page.bitspersample > 8
    return page.photometric == PHOTOMETRIC.PALETTE and not is_measured


def _shown(values: Array, page: Any, file: Any) -> Frame:
    """Stored samples as grey, RGB or channels, and alpha."""
    alpha = None
    if page.extrasamples and page.extrasamples[-1] in ALPHAS and values.shape[2] > 1:
        values, alpha = values[..., :-1], values[..., -1]
    white = np.array(2**page.bitspersample - 1 if values.dtype.kind == "u" else 0, values.dtype)
    model = page.photometric
    if _is_paletted(page, file):
        indices = values[..., 0].astype(np.uint8)
        palette = page.colormap >> 8 if page.colormap.max() > 255 else page.colormap
        return Frame(palette.T.astype(np.uint8)[indices], alpha, indices)
    if model == PHOTOMETRIC.MINISWHITE and not file.is_imagej:
        values = ~values if values.dtype == bool else white - values
    elif model == PHOTOMETRIC.SEPARATED and values.shape[2] == 4:
        light = (white - values).astype(np.float32)
        values = np.rint(light[..., :3] * light[..., 3:] / white).astype(values.dtype)
    return Frame(values, alpha)
