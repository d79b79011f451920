"""Training views: each example as it is, and then as it might also have been."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from varseg._backend.threads import checkpoint
from varseg._core.examples import Example
from varseg._core.types import Box, Floats
from varseg._levelset.canvas import Canvas, Framing
from varseg._levelset.warping import pose_between, positions, rotation, warp

Setting = Literal["anywhere", "in_place", "in_box"]
"""Where the object is: at any place and angle, about where the examples have it, or in a box."""

_TOTAL_PIXELS = 30 * 128**2
_NUM_VIEWS = 20, 64
_MAX_FOLDS = 5
_LIGHT_JITTER = 0.3
_TILT, _SHIFT, _SCALE, _STRETCH = 0.08, 0.08, 0.18, 0.06
_SLACKS = (0.0, 0.1), (0.0, 0.4), (0.2, 0.5)  # Of a box's sides, from tight to twice the size.


@dataclass(frozen=True, eq=False)
class View:
    canvas: Canvas
    truth: Floats
    example: int

    @property
    def fold(self) -> int:
        return self.example % _MAX_FOLDS


def draw_views(
    examples: list[Example], framing: Framing, setting: Setting, rng: np.random.Generator
) -> list[View]:
    """The first views are the examples themselves, in order."""

    def plain(index: int, box: Box | None = None) -> View:
        checkpoint()
        canvas = framing.canvas(replace(examples[index].scene, box=box))
        return View(canvas, canvas.place(examples[index].truth).clip(0, 1), index)

    count = len(examples)
    pixels = framing.box_pixels if setting == "in_box" else framing.frame_pixels
    order = [
        k % count for k in range(max(count, int(np.clip(_TOTAL_PIXELS / pixels, *_NUM_VIEWS))))
    ]
    if setting == "in_box":
        views = [plain(index, _loose_box(examples[index], rng)) for index in order]
        return views[:count] + [_relit(_flipped(view, rng), rng) for view in views[count:]]
    views = [plain(index) for index in range(count)]
    turn = setting == "anywhere"
    return views + [_relit(_moved(views[index], turn, rng), rng) for index in order[count:]]


def _loose_box(example: Example, rng: np.random.Generator) -> Box:
    rows, cols = (np.flatnonzero(example.truth.any(axis=axis)) for axis in (1, 0))
    first, stop = np.array([rows[0], cols[0]]), np.array([rows[-1], cols[-1]]) + 1
    slack = rng.uniform(*_SLACKS[rng.integers(len(_SLACKS))], (2, 2)) * (stop - first)
    top, left = np.maximum(first - slack[0], 0).round().astype(int).tolist()
    bottom, right = np.minimum(stop + slack[1], example.scene.shape).round().astype(int).tolist()
    return top, left, bottom, right


def _flipped(view: View, rng: np.random.Generator) -> View:
    """By one of the eight symmetries of a square, box and all."""
    planes = np.array([view.truth, view.canvas.known, *view.canvas.channels])
    bounds = view.canvas.bounds.copy()
    for axis in (0, 1):
        if rng.random() < 0.5:
            planes = np.flip(planes, axis + 1)
            bounds[:, axis] = planes.shape[axis + 1] - 1 - bounds[::-1, axis]
    if rng.random() < 0.5:
        planes, bounds = planes.swapaxes(1, 2), bounds[:, ::-1]
    planes = planes.copy()
    canvas = replace(view.canvas, channels=planes[2:], known=planes[1], bounds=bounds)
    return View(canvas, planes[0], view.example)


def _moved(view: View, turn: bool, rng: np.random.Generator) -> View:
    """Tilted, scaled and shifted a little, or if `turn` at any angle and perhaps mirrored."""
    scales = np.exp(rng.uniform(-_SCALE, _SCALE) + rng.uniform(-_STRETCH, _STRETCH, 2))
    if turn:
        scales[1] *= rng.choice((-1, 1))
    matrix = rotation(rng.uniform(0, 2 * np.pi) if turn else rng.normal(0, _TILT)) * scales
    center = np.argwhere(view.truth >= view.truth.max() / 2).mean(axis=0)
    target = center + rng.normal(0, _SHIFT * np.sqrt(view.truth.sum()), 2)
    # Whole pixels, since interpolation would teach the forests a smoother noise than they meet.
    where = np.rint(positions(pose_between(target, center, matrix), view.canvas.shape))
    last = np.array(view.canvas.shape, np.float32)[:, None, None] - 1
    mirrored = last - np.abs(last - np.abs(where))
    truth, known = warp(np.array([view.truth, view.canvas.known]), mirrored)
    within = (where == mirrored).all(axis=0)
    canvas = replace(
        view.canvas, channels=warp(view.canvas.channels, mirrored), known=known * within
    )
    return View(canvas, truth * within, view.example)


def _relit(view: View, rng: np.random.Generator) -> View:
    """With another gain, offset and bend of the tone curve, as from another scanner."""
    channels = view.canvas.channels
    jitter = rng.normal(0, _LIGHT_JITTER, (3, len(channels), 1, 1)).astype(np.float32)
    log_gain, offset, bend = jitter
    curve = np.sqrt(1 + channels * channels)
    relit = (channels + bend * (curve - curve.mean())) * np.exp(log_gain) + offset
    return replace(view, canvas=replace(view.canvas, channels=relit))
