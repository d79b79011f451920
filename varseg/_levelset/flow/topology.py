"""How many parts an object has, and whether they have holes."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from varseg._backend.device import beside, ndimage_for, to_host
from varseg._core.model import Model
from varseg._core.types import Floats, Mask, Pair

_MIN_PART = 0.05  # Of the largest part's area.
_MIN_HOLES = 0.03  # Of the object's area.
_RIVAL = 0.3  # A further part stays if it has this share of the evidence: it may be cut off.


@dataclass(frozen=True, eq=False)
class Topology(Model):
    num_parts: int
    has_holes: bool

    def check(self) -> None:
        self.require(self.num_parts >= 1, "number of parts")

    @classmethod
    def learn(cls, masks: list[Mask]) -> "Topology":
        """What at least half of the masks have; specks and pinholes do not count."""
        areas = [np.bincount(ndimage.label(mask)[0].ravel())[1:] for mask in masks]
        parts = [np.count_nonzero(each >= _MIN_PART * each.max(initial=1)) for each in areas]
        holed = [_holes(mask).sum() > _MIN_HOLES * mask.sum() for mask in masks]
        return cls(max(1, int(np.ceil(np.median(parts)))), bool(np.mean(holed) >= 0.5))

    def impose(self, region: Mask, evidence: Floats, point: Pair | None) -> Mask:
        """Keep the parts with the most evidence, that nearest to `point` first."""
        labels, count = ndimage_for(region).label(region)
        if count > 1:
            support = to_host(np.bincount(labels.ravel(), np.maximum(evidence, 0).ravel()))[1:]
            if point is not None:
                rows, cols = np.nonzero(region)
                nearest = np.hypot(rows - point[0], cols - point[1]).argmin()
                support[int(labels[rows[nearest], cols[nearest]]) - 1] = np.inf
            weakest = np.sort(support)[-min(self.num_parts, count)]
            region = beside(np.append(False, support >= _RIVAL * weakest), labels)[labels]
        return region if self.has_holes else region | _holes(region)


def _holes(region: Mask) -> Mask:
    labels, count = ndimage_for(region).label(~region)
    enclosed = np.arange(count + 1, like=labels) > 0
    for edge in (labels[0], labels[-1], labels[:, 0], labels[:, -1]):
        enclosed[edge] = False
    holes: Mask = enclosed[labels]
    return holes
