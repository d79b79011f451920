"""One image with all that the caller said about it, checked but not yet read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varseg._backend.device import beside
from varseg._core import checks
from varseg._core.grid import Grid
from varseg._core.types import Array, Box, Floats, Mask, Pair

_LARGEST = 1e30  # Leaves room for sums in float32.
_REMOTE = 1e22


@dataclass(frozen=True, eq=False)
class Scene:
    """Solvers read only the window they need, so a box costs the same in any size of frame."""

    pixels: Array
    """(M, N, channels), in the caller's dtype and memory."""
    mask: Mask | None = None
    spacing: Pair = (1.0, 1.0)
    box: Box | None = None
    point: Pair | None = None

    @classmethod
    def checked(
        cls,
        image: ArrayLike | None,
        *,
        box: ArrayLike | None = None,
        point: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        channel_axis: int | None = None,
        name: str = "image",
        absolute: bool = False,
        gpu: bool = False,
    ) -> "Scene":
        """Unless their `absolute` values matter, pixels beyond float32's reach are rescaled.

        With `gpu`, the image may lie on the GPU, and all that is read from it stays there.
        """
        pixels = checks.image(image, channel_axis, name, gpu=gpu)
        pixels = pixels if absolute else _within_reach(pixels)
        shape = pixels.shape[:2]
        bounds = None if box is None else checks.box(box, shape)
        known = None if mask is None else checks.mask(mask, shape, like=pixels)
        if isinstance(image, np.ma.MaskedArray):
            shown: Any = ~checks.image(np.ma.getmaskarray(image), channel_axis).any(axis=-1)
            known = shown if known is None else known & shown
        inside = None if point is None else checks.point(point, shape, bounds)
        return cls(pixels, known, checks.spacing(spacing), bounds, inside)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def num_channels(self) -> int:
        return int(self.pixels.shape[2])

    @property
    def bounds(self) -> Box:
        """The box, or else the frame."""
        return self.box or (0, 0, *self.shape)

    def window(self, margin: float = 0.0) -> Box:
        """`bounds`, each side moved out by `margin` times their extent, cut to the frame."""
        top, left, bottom, right = self.bounds
        rows, cols = round(margin * (bottom - top)), round(margin * (right - left))
        return clipped((top - rows, left - cols, bottom + rows, right + cols), self.shape)

    def read(self, window: Box, *, centred: bool = True) -> tuple[Floats, Mask | None]:
        """Copy a window as (channels, m, n) planes, with which pixels are known (None: all).

        Masked, NaN and infinite pixels are unknown, and read as zero. If `centred`, floats and
        wide integers lose a typical value first, since float32 cannot hold a large offset.
        """
        block, known = self._block(window, centred)
        return np.ascontiguousarray(np.moveaxis(block, -1, 0), np.float32, like=block), known

    def sample(self, grid: Grid, *, centred: bool = True) -> tuple[Floats, Floats]:
        """As `read`, but averaged onto a grid, with the known share of each grid pixel.

        The grid may reach past the frame, where nothing is known and the frame's edge repeats.
        """
        planes, share = self.averaged(grid, centred=centred)
        coverage = beside(grid.coverage(self.shape), planes)
        return planes, coverage if share is None else coverage * share

    def averaged(self, grid: Grid, *, centred: bool = True) -> tuple[Floats, Floats | None]:
        """As `sample`, but the share ignores the frame, and is None if every pixel is known."""
        window = clipped(grid.footprint, self.shape)
        block, known = self._block(window, centred)
        planes = grid.resample(block, window[:2])
        if known is None:
            return planes, None
        share = grid.resample(known.astype(np.float32)[..., None], window[:2])[0]
        seen = share > 1e-3
        planes /= np.maximum(share, np.float32(1e-3))
        usual = np.median(planes[:, seen], axis=1)[:, None, None] if seen.any() else 0
        np.copyto(planes, usual, where=~seen)
        return planes, share

    def _block(self, window: Box, centred: bool) -> tuple[Array, Mask | None]:
        """A window's own C-ordered copy, as uint8 or float32."""
        pixels = self.pixels[slices(window)]
        known = None if self.mask is None else self.mask[slices(window)]
        # NaN fails this test too.
        wild = (
            pixels.dtype.kind == "f"
            and not max(-float(pixels.min()), float(pixels.max())) < _LARGEST
        )
        if wild:
            valid: Any = np.isfinite(pixels).all(axis=-1)
            known = valid if known is None else known & valid
        if known is not None and known.all():
            known = None
        with np.errstate(over="ignore", invalid="ignore"):
            if centred and pixels.itemsize > 2:
                block = np.empty(pixels.shape, np.float32, like=pixels)
                np.subtract(pixels, _typical(pixels, known), out=block, casting="same_kind")
            else:
                block = pixels.astype("u1" if pixels.dtype == "u1" else "f4", order="C")
        if wild:
            np.clip(block, -_LARGEST, _LARGEST, out=block)
        if known is not None:
            np.copyto(block, 0, where=~known[..., None])
        return block, known


def _within_reach(pixels: Array) -> Array:
    """Scaled by a power of two if every value is vast, or every value tiny; a sample goes first."""
    if pixels.dtype.kind != "f" or pixels.itemsize == 2:
        return pixels
    for values in pixels[:: 1 + len(pixels) // 16, :: 1 + pixels.shape[1] // 16], pixels:
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        if not (sizes.size and (sizes.min() > _REMOTE or sizes.max() < 1 / _REMOTE)):
            return pixels
    # In coarse steps, so that the frames of a film get the same factor.
    scaled: Array = np.ldexp(pixels, -32 * round(int(np.frexp(sizes.max())[1]) / 32))
    return scaled


def _typical(pixels: Array, known: Mask | None) -> Array:
    sample = pixels[known] if known is not None else pixels[:: 1 + len(pixels) // 8]
    sample = sample.reshape(-1, pixels.shape[-1])
    sample = sample[:: 1 + len(sample) // 61]
    middle: Array = np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else sample.sum(axis=0)
    return middle.astype(np.float32 if pixels.dtype == np.float32 else np.float64)


def slices(box: Box) -> tuple[slice, slice]:
    return slice(box[0], box[2]), slice(box[1], box[3])


def clipped(box: Box, shape: tuple[int, ...]) -> Box:
    (top, left, bottom, right), rows, cols = box, shape[0], shape[1]
    return (
        min(max(top, 0), rows),
        min(max(left, 0), cols),
        min(max(bottom, 0), rows),
        min(max(right, 0), cols),
    )


def pasted(patch: Array, window: Box, shape: tuple[int, ...]) -> Array:
    """`patch` at `window` in a frame of zeros. Pages that stay zero cost no time or memory."""
    if patch.shape[-2:] == shape:
        return patch
    frame = np.zeros(patch.shape[:-2] + shape, patch.dtype, like=patch)
    frame[(..., *slices(window))] = patch
    return frame
