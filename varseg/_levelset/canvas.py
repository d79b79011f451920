"""The working copy of an image: small, with square pixels and standard intensities."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from varseg._backend.device import to_host
from varseg._core import filters
from varseg._core.examples import Example
from varseg._core.grid import Grid
from varseg._core.model import Model
from varseg._core.scene import Scene
from varseg._core.types import Array, Box, Doubles, Floats, Pair
from varseg._levelset.warping import pixel_positions

_OBJECT_PIXELS = 70**2  # The area aimed at. Every length in the solvers is for this size.
_BOX_PIXELS = 52**2, 128**2
_FRAME_PIXELS = 48**2, 192**2
_BOX_MARGIN = 0.15
_PIXELS_TIMES_ERROR = 300  # A box's canvas has this many pixels, divided by 1 - Dice.
_POINT_RADIUS = 3
_NOISE_STRUCTURE = 0.2
_ENLARGED_PIXELS = 64**2  # Only an image smaller than this is enlarged.
_NATIVE_RANGE = 0.8, 1.25  # So near the image's own pixel size, resampling would only blur.
_MAX_DEVIATION = 5.0  # In standard units; it bounds what a hot pixel can do.
_WHITENING_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class Canvas:
    grid: Grid
    window: Box
    """The part of the image that the grid covers."""
    channels: Floats
    """(channels, m, n), whitened; the first is the brightness."""
    known: Floats
    """The share of each pixel that may give evidence."""
    bounds: Doubles
    """The top left and bottom right corners of the box, or else the frame, on the grid."""
    boxed: bool
    point: Pair | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.known.shape[0], self.known.shape[1]

    def place(self, plane: Array) -> Floats:
        """Bring a plane of the image's shape onto the canvas."""
        planes, _ = Scene(plane[..., None]).sample(self.grid, centred=False)
        return cast(Floats, planes[0])

    def structure(self) -> float:
        """How much of the variation is left after a wide blur: almost none of noise."""
        return max(float(filters.blur(plane, 3).std()) for plane in self.channels[:3])

    @property
    def noise_structure(self) -> float:
        """Safely above the `structure` of white noise, which grows as an image is enlarged."""
        return _NOISE_STRUCTURE / min(1, math.sqrt(math.prod(self.grid.step)))

    def prompted(self, evidence: Floats, limit: float) -> Floats:
        """Evidence within +-limit, turned against what is outside the box and for the point."""
        if self.point is not None:
            offsets = pixel_positions(self.shape) - np.array(self.point, np.float32)[:, None, None]
            evidence = np.maximum(evidence, limit * (_POINT_RADIUS - np.hypot(*offsets)))
        if self.boxed:
            evidence = np.minimum(evidence, -2 * limit * self.beyond_bounds())
        return evidence.clip(-limit, limit)

    def beyond_bounds(self) -> Floats:
        """How far each pixel lies outside the bounds; negative within them."""
        rows, cols = (
            np.abs(np.arange(side) - (first + last) / 2) - (last - first) / 2
            for side, (first, last) in zip(self.shape, self.bounds.T, strict=True)
        )
        return np.asarray(np.maximum(rows[:, None], cols, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Framing(Model):
    """How to make canvases on which the object looks as it did in the examples."""

    whitening: Floats
    frame_pixels: float
    """The size of the canvas for a whole frame."""
    pixel_size: float | None
    """Its physical pixel size, which overrules that if the examples had a spacing."""
    box_pixels: float = _BOX_PIXELS[1]

    def check(self) -> None:
        self.require_array("whitening", np.float32, len(self.whitening), len(self.whitening))
        self.require(_FRAME_PIXELS[0] <= self.frame_pixels <= _FRAME_PIXELS[1], "frame_pixels")
        self.require(_BOX_PIXELS[0] <= self.box_pixels <= _BOX_PIXELS[1], "box_pixels")
        self.require(self.pixel_size is None or self.pixel_size > 0, "pixel_size")

    @classmethod
    def learn(cls, examples: list[Example]) -> "Framing":
        scenes = [example.scene for example in examples]
        share = np.median([example.truth.mean() for example in examples])
        native = np.median([math.prod(scene.shape) for scene in scenes])
        wanted = min(_OBJECT_PIXELS / share, max(native, _ENLARGED_PIXELS))
        frame_pixels = float(np.clip(wanted, *_FRAME_PIXELS))
        area = np.median([math.prod(scene.shape + scene.spacing) for scene in scenes])
        physical = any(scene.spacing != (1, 1) for scene in scenes) and not _zoomed(examples)
        pixel_size = math.sqrt(area / frame_pixels) if physical else None
        plain = cls(np.eye(scenes[0].num_channels, dtype=np.float32), frame_pixels, pixel_size)
        samples = [plain.canvas(scene).channels.reshape(scene.num_channels, -1) for scene in scenes]
        whitening = filters.whitening_matrix(np.hstack(samples), _WHITENING_FLOOR)
        return cls(whitening, frame_pixels, pixel_size)

    def for_accuracy(self, dice: float) -> "Framing":
        """A vague outline gains from a coarse canvas's wider context, a sharp one from detail."""
        pixels = np.clip(_PIXELS_TIMES_ERROR / max(1 - dice, 1e-6), *_BOX_PIXELS)
        return replace(self, box_pixels=float(pixels))

    def canvases(self, scene: Scene) -> list[Canvas]:
        """If pixel sizes and frames disagree on the object's size, one canvas for each view.

        An instrument may be zoomed onto each object, as in a scan of a growing fetus.
        """
        if self.pixel_size is None:
            return [self.canvas(scene)]
        window, by_frame = scene.window(_BOX_MARGIN), replace(self, pixel_size=None)
        ratio = self._pixel_size(scene, window) / by_frame._pixel_size(scene, window)
        agree = _NATIVE_RANGE[0] <= ratio <= _NATIVE_RANGE[1]
        return [framing.canvas(scene) for framing in ([self] if agree else [self, by_frame])]

    def canvas(self, scene: Scene) -> Canvas:
        window = scene.window(_BOX_MARGIN)
        grid = Grid.covering(window, scene.spacing, self._pixel_size(scene, window))
        planes, known = map(to_host, scene.sample(grid))  # The learned models need the CPU.
        known /= np.maximum(grid.coverage(scene.shape), 1e-6)
        standard = np.stack([_standardised(plane, known) for plane in planes])
        channels = np.einsum("ij,jmn->imn", self.whitening, standard)
        bounds = grid.from_image(np.reshape(scene.bounds, (2, 2)) - 0.5)
        point = None if scene.point is None else tuple(grid.from_image(scene.point))
        return Canvas(grid, window, channels, known, bounds, scene.box is not None, point)

    def _pixel_size(self, scene: Scene, window: Box) -> float:
        top, left, bottom, right = window
        area = (bottom - top) * (right - left) * math.prod(scene.spacing)
        size = math.sqrt(area / (self.box_pixels if scene.box else self.frame_pixels))
        if self.pixel_size and not scene.box:
            size = float(np.clip(self.pixel_size, size / 2, size * 2))
        native = min(scene.spacing)
        return native if _NATIVE_RANGE[0] <= size / native <= _NATIVE_RANGE[1] else size


def _zoomed(examples: list[Example]) -> bool:
    """Whether the objects are clearly more alike in their share of the frame than in real size."""
    shares = np.log([example.truth.mean() for example in examples])
    frames = np.log([math.prod(each.scene.shape + each.scene.spacing) for each in examples])
    return bool(shares.std() < 0.8 * (shares + frames).std())


def _standardised(plane: Floats, known: Floats) -> Floats:
    """Mean 0 and variance 1, outliers aside, with unknown pixels filled from around them."""
    values = np.sort(plane[known > 0.5])
    if not values.size or values[0] == values[-1]:
        return np.zeros_like(plane)
    tail = values.size // 200
    if values[tail] < values[-1 - tail]:
        values = np.clip(values, values[tail], values[-1 - tail])
    mean, spread = values.mean(dtype=np.float64), values.std(dtype=np.float64)
    if spread < 1e-6 * abs(mean):  # Rounding, in a constant image.
        return np.zeros_like(plane)
    standard = np.clip((plane - mean) / spread, -_MAX_DEVIATION, _MAX_DEVIATION).astype(np.float32)
    return (
        standard
        if known.min() > 0.5
        else filters.filled(standard, known, least_weight=0.1, elsewhere=0)
    )
