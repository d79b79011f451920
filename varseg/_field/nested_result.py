"""What `nested_ellipses` returns."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from varseg._core.ellipse import Ellipse
from varseg._core.results import EllipseResult, Result
from varseg._core.types import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class NestedResult(Result):
    """A `Result` for the outermost ellipse, with those inside it.

    Attributes
    ----------
    levels : tuple of EllipseResult
        From the outermost inwards. `status` is "not_found" only if the outermost is missing;
        `confidence` is the least of all levels.
    labels : (M, N) uint8 array
        How many of the ellipses hold each pixel.
    """

    levels: tuple[EllipseResult, ...] = field(repr=False)
    labels: Array = field(repr=False)

    @classmethod
    def of(cls, levels: list[EllipseResult]) -> "NestedResult":
        """Each mask is cut, in place, to the one around it."""
        labels = np.zeros(levels[0].mask.shape, np.uint8)
        for depth, level in enumerate(levels):
            # The other rows stay untouched, and so cost no memory in a large frame.
            rows = np.flatnonzero(level.mask.any(axis=1))
            level.mask[rows] &= labels[rows] == depth
            labels[rows] += level.mask[rows]
        return cls(
            mask=levels[0].mask,
            status=levels[0].status,
            confidence=min(level.confidence for level in levels),
            num_iter=max(level.num_iter for level in levels),
            measurements=levels[0].measurements,
            levels=tuple(levels),
            labels=labels,
        )

    @property
    def ellipses(self) -> tuple[Ellipse | None, ...]:
        """In pixels, from the outermost inwards."""
        return tuple(level.ellipse for level in self.levels)

    @property
    def ratios(self) -> tuple[dict[str, float], ...]:
        """Each inner ellipse's "vertical" and "horizontal" diameter and "area" over its outer's."""
        ratios = []
        for outer, inner in pairwise(self.ellipses):
            values = [math.nan] * 3
            if outer is not None and inner is not None:
                values = [*np.divide(inner.extent, outer.extent).tolist(), inner.area / outer.area]
            ratios.append(dict(zip(("vertical", "horizontal", "area"), values, strict=True)))
        return tuple(ratios)

    @property
    def vertical_ratio(self) -> float:
        """The second ellipse's height over the first's, such as the cup-to-disc ratio."""
        return self.ratios[0]["vertical"]
