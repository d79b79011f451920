"""Test images with known answers. Every function gives the same image for the same `rng`."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import ndimage as ndi

from varseg._core import checks
from varseg._core.ellipse import Ellipse, checked_shape
from varseg._core.scene import clipped, slices
from varseg._core.types import Array, Floats, Mask

__all__ = [
    "cluttered",
    "cross",
    "ellipse_field",
    "ellipse_image",
    "eye_film",
    "occluded_fruit",
    "render",
    "silhouette",
]

Shape = tuple[int, int]
Seed = int | np.random.Generator | None
Damage = Literal["bars", "lid", "bite", "neighbour"]


def render(ellipse: Ellipse, shape: Shape) -> Floats:
    """The share of each pixel that the ellipse covers, taking its outline as locally straight."""
    cover = np.zeros(checked_shape(shape), np.float32)
    top, left, bottom, right = clipped(ellipse.bbox(1 + 2 / ellipse.semi_axes[1]), shape)
    squared = ellipse.squared_radius((top - 1, left - 1, bottom + 1, right + 1))
    slope = np.hypot(*np.gradient(squared)) + 1e-9
    depth = 2 * (np.sqrt(squared) - squared) / slope + (squared < 1e-9)
    cover[top:bottom, left:right] = np.clip(depth + 0.5, 0, 1)[1:-1, 1:-1]
    return cover


def cross(size: int = 128) -> Mask:
    """A centred cross, wider than it is high."""
    rows, cols = np.abs(np.indices(checked_shape((size, size), "size")) - (size - 1) / 2) / size
    arms: Mask = ((rows < 0.1) & (cols < 0.35)) | ((rows < 0.26) & (cols < 0.12))
    return arms


def ellipse_image(
    shape: Shape = (256, 256), *, damage: Damage | None = None, noise: float = 0.1, rng: Seed = 0
) -> tuple[Floats, Mask]:
    """A random ellipse of value 0.7 on 0.3, and its whole mask.

    `damage` hides part of it behind "bars" or a straight "lid", takes a "bite" out of it, or adds
    a touching "neighbour". `noise` is the standard deviation of white noise.
    """
    checks.choice(damage, "damage", (None, "bars", "lid", "bite", "neighbour"))
    rng, shape = np.random.default_rng(rng), checked_shape(shape)
    major = min(shape) * rng.uniform(0.16, 0.27)
    row, col = shape * rng.uniform(0.4, 0.6, 2)
    ellipse = Ellipse((row, col), (major, major * rng.uniform(0.6, 0.95)), rng.uniform(0, np.pi))
    rows, cols = np.indices(shape)
    # As complex numbers in the frame where the ellipse is the unit disc, turned at random.
    spot = (rows - row + 1j * (cols - col)) * np.exp(-1j * ellipse.orientation)
    spot = spot.real / major + 1j * spot.imag / ellipse.semi_axes[1]
    spot *= np.exp(2j * np.pi * rng.random())
    shown = render(ellipse, shape)
    if damage == "bars":
        for turn in np.exp(2j * np.pi * rng.random(3)):
            shown *= np.abs((spot * turn).real - rng.uniform(-0.6, 0.6)) > 0.07
    elif damage == "lid":
        shown *= spot.real < rng.uniform(0.35, 0.65)
    elif damage == "bite":
        shown *= np.abs(spot - 1) > rng.uniform(0.5, 0.8)
    elif damage == "neighbour":
        shown = np.maximum(shown, np.abs(spot - 1.35) < rng.uniform(0.45, 0.6))
    return _photograph(0.3 + 0.4 * shown, noise, rng), ellipse.to_mask(shape)


def occluded_fruit(size: int = 160, *, rng: Seed = 0) -> tuple[Floats, Mask]:
    """An RGB image of a red fruit behind green stems and a leaf, and the whole fruit's mask."""
    rng, shape = np.random.default_rng(rng), checked_shape((size, size), "size")
    fruit = Ellipse((0.53 * size, 0.5 * size), (0.34 * size, 0.28 * size), 1.3)
    stalk = np.array([0.36, 0.48]) * size
    image = np.array([0.2, 0.35, 0.15]) + 0.6 * ndi.gaussian_filter(
        rng.normal(size=(*shape, 1)), (size / 30, size / 30, 0)
    ) * (size / 160)
    shading = 1 - 0.25 * fruit.squared_radius((0, 0, *shape))[..., None]
    image += render(fruit, shape)[..., None] * (np.array([0.9, 0.2, 0.1]) * shading - image)
    for angle, length, width in (
        (-0.7, 0.19, 0.02),
        (0.2, 0.17, 0.03),
        (1.0, 0.2, 0.02),
        (3, 0.15, 0.03),
    ):
        row, col = stalk + 0.9 * length * size * np.array([np.cos(angle), np.sin(angle)])
        leaf = Ellipse((row, col), (length * size, width * size), angle)
        image += render(leaf, shape)[..., None] * (np.array([0.25, 0.5, 0.15]) - image)
    return _photograph(image, 0.03, rng), fruit.to_mask(shape)


def silhouette(shape: Shape = (128, 128), rng: Seed = 0) -> Mask:
    """A toy bear. Each `rng` gives another of the kind, with its own build and stance."""
    rng, size = np.random.default_rng(rng), min(shape)
    parts = [(0.07, 0.0, 0.21, 0.16, 0.0), (-0.21, 0.0, 0.13, 0.115, np.pi / 2)]
    for side in -1, 1:
        parts += [
            (-0.31, 0.1 * side, 0.05, 0.045, 0.0),
            (-0.02, 0.21 * side, 0.14, 0.055, 1.2 * side),
            (0.27, 0.13 * side, 0.13, 0.065, 0.45 * side),
        ]
    mask = np.zeros(checked_shape(shape), bool)
    for row, col, major, minor, angle in parts:
        row, col = np.array(shape) / 2 + size * (rng.normal((row, col), 0.005))
        major, minor = size * rng.uniform(0.93, 1.07, 2) * (major, minor)
        mask |= Ellipse((row, col), (major, minor), rng.normal(angle, 0.1)).to_mask(shape)
    smooth: Mask = ndi.gaussian_filter(mask.astype(np.float32), size / 100) > 0.5
    return smooth


def cluttered(
    mask: Mask, *, num_bars: int = 4, bar_width: float = 0.012, noise: float = 0.3, rng: Seed = 0
) -> Floats:
    """A mask as an image of 1 on 0, crossed by `num_bars` bright and as many dark bars, in noise.

    `bar_width` is the mean width of a bar as a share of the image's side.
    """
    rng = np.random.default_rng(rng)
    image = checks.image(mask, None, "mask")[..., 0].astype(np.float32)
    inside = np.argwhere(image)
    if not len(inside):
        raise ValueError("`mask` must hold an object.")
    for index, value in enumerate([1] * num_bars + [0] * num_bars):
        width = max(1, round(bar_width * np.sqrt(image.size) * rng.uniform(0.6, 1.4)))
        first = max(0, rng.choice(inside)[index % 2] - width // 2)
        np.moveaxis(image, index % 2, 0)[first : first + width] = value
    return image + noise * rng.standard_normal(image.shape, np.float32)


def ellipse_field(
    shape: Shape = (256, 256),
    count: int = 40,
    *,
    radius: float = 11.0,
    noise: float = 0.05,
    rng: Seed = 0,
) -> tuple[Floats, Array]:
    """Up to `count` bright ellipses under uneven light, some touching or cut, and their labels."""
    rng, shape = np.random.default_rng(rng), checked_shape(shape)
    image, labels = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    placed = 0
    for _ in range(20 * count):
        size, stretch = radius * rng.uniform(0.8, 1.2), rng.uniform(1, 1.35)
        row, col = rng.uniform(0, shape)
        ellipse = Ellipse((row, col), (size * stretch, size / stretch), rng.uniform(0, np.pi))
        window = clipped(ellipse.bbox(), shape)
        squared, where = ellipse.squared_radius(window), slices(window)
        if labels[where][squared < 0.75].any() or not (squared < 0.75).any():
            continue
        placed += 1
        free = (squared <= 1) & (labels[where] == 0)
        labels[where][free] = placed
        image[where][free] = rng.uniform(0.5, 0.8) * (1 - 0.3 * squared[free])
        if placed == count:
            break
    light = np.linspace(0.7, 1.1, shape[1], dtype=np.float32)
    return _photograph((0.1 + image) * light, noise, rng), labels


def eye_film(
    num_frames: int = 100, shape: Shape = (480, 640), *, noise: float = 0.02, rng: Seed = 0
) -> Iterator[tuple[Array, Ellipse, float]]:
    """Infrared frames of an eye with saccades, two glints and a blink every fifty frames.

    Yields
    ------
    frame : (M, N) uint8 array
    pupil : Ellipse
    hidden : float
        The share of the pupil that the eyelid covers.
    """
    rng, size = np.random.default_rng(rng), min(shape)
    rows, cols = np.indices(checked_shape(shape), np.float32)
    middle, gaze, target = np.array(shape) / 2, np.zeros(2), np.zeros(2)
    bend = (cols - middle[1]) ** 2 / (1.6 * size)
    for index in range(num_frames):
        if index % 12 == 11:
            target = rng.uniform(-1, 1, 2) * (0.1, 0.22)
        gaze += 0.6 * (target - gaze) + rng.normal(0, 0.001, 2)
        radius = size * (0.085 + 0.015 * np.sin(index / 15))
        squeeze, angle = np.cos(2.5 * np.hypot(*gaze)), np.arctan2(gaze[1], gaze[0]) + np.pi / 2
        row, col = middle + size * gaze
        pupil = Ellipse((row, col), (radius, radius * squeeze), angle)
        iris = Ellipse((row, col), (0.22 * size, 0.22 * size * squeeze), angle)
        cover = render(pupil, shape)
        image = 0.75 - 0.37 * render(iris, shape) - 0.3 * cover
        for side in -1, 1:
            row, col = middle + size * (0.6 * gaze + (0.045, 0.05 * side))
            image += render(Ellipse((row, col), (size / 70, size / 70)), shape) * (1 - image)
        closing = np.clip(1.3 - abs(index % 50 - 30) / 4, 0, 1)
        upper = middle[0] + (2 * closing - 1) * (0.27 * size - bend)
        lids = np.clip(np.maximum(upper - rows, rows - middle[0] - 0.27 * size + bend) + 1, 0, 1)
        frame = _photograph(image + lids * (0.58 - image), noise, rng)
        hidden = float((cover * lids).sum() / cover.sum())
        yield np.clip(255 * frame, 0, 255).round().astype(np.uint8), pupil, hidden


def _photograph(scene: Array, noise: float, rng: np.random.Generator) -> Floats:
    """Blur a little, as a lens does, and add white noise."""
    image: Floats = ndi.gaussian_filter(scene.astype(np.float32), 0.8, axes=(0, 1))
    return image + np.float32(noise) * rng.standard_normal(image.shape, np.float32)
