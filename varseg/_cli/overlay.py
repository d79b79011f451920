"""Small JPEGs of images with their outlines, cheap beside solving them."""

import math
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from varseg._core.types import Array, Doubles, Pair

_COLOURS = "#ffe600", "#00f0ff", "#ff7ad9"
_LEAST_SIDE = 256
_MOST_TILES = 16

Outlines = Sequence[Sequence[Doubles]]
"""For each object, closed polygons of (row, col)."""


def draw(pixels: Array, outlines: Outlines, spacing: Pair, longest: int) -> Image.Image:
    """The image with square pixels and at most `longest` of them a side."""
    rows, cols = pixels.shape[:2]
    extent = np.array([cols * spacing[1], rows * spacing[0]])
    image = Image.fromarray(_as_bytes(pixels))
    step = math.ceil(max(rows, cols) / longest)
    image = image.reduce(step) if step > 1 else image
    covered = np.multiply(image.size, step)  # A last, partial block still fills a pixel.
    side = max(*image.size, _LEAST_SIDE)
    if spacing[0] != spacing[1] or side > max(image.size):
        width, height = np.ceil(extent * side / extent.max()).astype(int).tolist()
        image = image.resize((width, height), Image.Resampling.BILINEAR)
    image = image.convert("RGB")
    scale, pen = image.size / covered, ImageDraw.Draw(image)
    for index, polygons in enumerate(outlines):
        for polygon in polygons:
            # Pillow truncates coordinates, so pixel centres lie on halves.
            points = (polygon[:, ::-1] + 0.5) * scale
            pen.line((points + 1).ravel().tolist(), "black")  # A shadow, for bright ground.
            pen.line(points.ravel().tolist(), _COLOURS[index % len(_COLOURS)])
    return image


def _as_bytes(pixels: Array) -> Array:
    """Grey or RGB. Anything but well-exposed bytes is stretched between two percentiles."""
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = pixels[..., [0, 1, 0]] if pixels.shape[2] == 2 else pixels.max(axis=2)
    sample = pixels[:: 1 + len(pixels) // 64, :: 1 + pixels.shape[1] // 64]
    if pixels.dtype == np.uint8 and sample.max() > 100:
        return pixels
    values = np.sort(sample[np.isfinite(sample)]).astype(float)
    tail = len(values) // 1000
    low, high = (values[tail], values[-1 - tail]) if len(values) else (0, 1)
    with np.errstate(invalid="ignore", over="ignore"):
        shown = np.subtract(pixels, low, dtype=np.float32)
        shown *= 255 / (high - low or 1)
        return np.asarray(shown.clip(0, 255, out=shown).astype(np.uint8))


class ContactSheet:
    """Evenly spaced frames of a film whose length is not known beforehand."""

    def __init__(self, longest: int) -> None:
        self._longest, self._stride = longest, 1
        self._tiles: dict[int, Image.Image] = {}

    def offer(self, frame: int, pixels: Array, outlines: Outlines, spacing: Pair) -> None:
        if frame % self._stride == 0 and len(self._tiles) == _MOST_TILES:
            self._stride *= 2
            self._tiles = {k: tile for k, tile in self._tiles.items() if k % self._stride == 0}
        if frame % self._stride == 0:
            self._tiles[frame] = draw(pixels, outlines, spacing, self._longest)

    def jpeg(self) -> bytes:
        sheet = self._tiles[0]
        if len(self._tiles) > 1:
            (width, height), across = sheet.size, math.ceil(math.sqrt(len(self._tiles)))
            sheet = Image.new(
                "RGB", (across * width, math.ceil(len(self._tiles) / across) * height)
            )
            pen = ImageDraw.Draw(sheet)
            for place, (frame, tile) in enumerate(self._tiles.items()):
                left, top = place % across * width, place // across * height
                sheet.paste(tile, (left, top))
                corner, size = (left + 4, top + 2), width / 12
                pen.text(corner, str(frame), font_size=size, stroke_width=2, stroke_fill="black")
        encoded = BytesIO()
        sheet.save(encoded, "JPEG", quality=80)
        return encoded.getvalue()
