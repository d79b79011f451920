"""The exemplar prior: each example is posed, deformed to fit, and then votes where it fits well."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varseg._core import filters
from varseg._core.model import Model
from varseg._core.types import Floats
from varseg._levelset.canvas import Canvas
from varseg._levelset.shape.pose import Target
from varseg._levelset.shape.registration import pyramid, register
from varseg._levelset.views import View
from varseg._levelset.warping import inverted, positions, warp

_NUM_VOTERS = 5
_POSE_TEMPERATURE = 0.03
_IMAGE_WEIGHT = 0.5  # Of the image against the mask, in registration.


@dataclass(frozen=True, eq=False)
class Exemplar(Model):
    planes: Floats
    """(2, m, n): the mask, and the image's local contrast."""

    def check(self) -> None:
        self.require_array("planes", np.float32, 2, None, None)
        self.require(min(self.planes.shape) >= 2 and self.planes[0].min() >= 0, "planes")

    @classmethod
    def of(cls, view: View) -> "Exemplar":
        return cls(np.array([filters.smooth(view.truth), _local_contrast(view.canvas)]))


def vote(exemplars: Sequence[Exemplar], target: Target, canvas: Canvas) -> list[Floats]:
    """Two probability maps: from the deformed exemplars, and from them merely posed."""
    fits = [(*target.fit(exemplar.planes[0]), exemplar) for exemplar in exemplars]
    fits = sorted(fits, key=lambda fit: -fit[1])[:_NUM_VOTERS]
    levels = pyramid(np.array([target.belief, _local_contrast(canvas)]))
    posed, deformed, misfits = [], [], []
    for pose, _, exemplar in fits:
        planes = warp(exemplar.planes, positions(inverted(pose), canvas.shape))
        moved = warp(planes, register(levels, planes))
        posed.append(planes[0])
        deformed.append(moved[0])
        misfits.append(filters.blur(((moved - levels[0]) ** 2).sum(axis=0), 3))
    scores = np.array([score for _, score, _ in fits], np.float32)
    overall = np.exp((scores - scores[0]) / _POSE_TEMPERATURE)[:, None, None]
    # Each exemplar counts most where it matches best.
    local = (np.array(misfits) + 0.01) ** -2
    return [
        (local * deformed).sum(axis=0) / local.sum(axis=0),
        (overall * posed).sum(axis=0) / overall.sum(),
    ]


def _local_contrast(canvas: Canvas) -> Floats:
    levels = filters.octaves(canvas.channels[0], 4)
    detail = levels[1] - levels[4]
    return np.asarray(_IMAGE_WEIGHT * detail / np.sqrt(filters.blur(detail * detail, 4) + 0.02))
