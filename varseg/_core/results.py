"""What the solvers return."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from varseg._backend.device import to_host
from varseg._core.ellipse import Ellipse
from varseg._core.types import Array, Doubles, Floats, Mask, Pair, Status


@dataclass(frozen=True)
class Measurements:
    """An object's geometry in the units of `spacing`; NaN where nothing was found.

    For an object that is no ellipse, `center`, `semi_axes` and `orientation` are those of the
    ellipse with the same second moments, and `area` and `perimeter` are the object's own.
    """

    center: Pair = (math.nan, math.nan)
    semi_axes: Pair = (math.nan, math.nan)
    orientation: float = math.nan
    area: float = math.nan
    perimeter: float = math.nan

    @classmethod
    def of_ellipse(cls, ellipse: Ellipse, spacing: Pair) -> "Measurements":
        real = ellipse if spacing == (1, 1) else ellipse.transformed(spacing)
        return cls(real.center, real.semi_axes, real.orientation, real.area, real.perimeter)

    @classmethod
    def of_contours(cls, contours: list[Doubles], spacing: Pair) -> "Measurements":
        """From polygons in pixels, closed and wound as `find_outlines` gives them."""
        if not contours:
            return cls()
        origin = contours[0][0] * spacing
        r0, c0 = (np.concatenate([contour[:-1] for contour in contours]) * spacing - origin).T
        r1, c1 = (np.concatenate([contour[1:] for contour in contours]) * spacing - origin).T
        # Green's theorem turns each moment of the region into a sum over its edges.
        cross = r0 * c1 - r1 * c0
        area = cross.sum() / 2
        if area == 0:
            return cls()
        weight = cross / area
        row, col = weight @ (r0 + r1) / 6, weight @ (c0 + c1) / 6
        rr = weight @ (r0 * r0 + r0 * r1 + r1 * r1) / 12 - row * row
        cc = weight @ (c0 * c0 + c0 * c1 + c1 * c1) / 12 - col * col
        rc = weight @ (r0 * (2 * c0 + c1) + r1 * (c0 + 2 * c1)) / 24 - row * col
        like = Ellipse.from_moments((row + origin[0], col + origin[1]), (rr, rc, cc))
        length = float(np.hypot(r1 - r0, c1 - c0).sum())
        return cls(like.center, like.semi_axes, like.orientation, abs(float(area)), length)

    def as_row(self) -> dict[str, float]:
        """One number per name, for a table."""
        return {
            "center_row": self.center[0],
            "center_col": self.center[1],
            "semi_major": self.semi_axes[0],
            "semi_minor": self.semi_axes[1],
            "orientation": self.orientation,
            "area": self.area,
            "perimeter": self.perimeter,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """What every solver reports. `np.asarray(result)` is the mask.

    Attributes
    ----------
    mask : (M, N) bool array
        True is the object.
    status : {"converged", "max_num_iter", "stopped", "not_found"}
        The mask is empty if the object was not found.
    confidence : float
        In [0, 1]; low when the outline has little support in the image.
    num_iter : int
        Steps taken.
    measurements : Measurements
        Centre, axes, angle, area and perimeter in physical units.
    """

    mask: Mask = field(repr=False)
    status: Status
    confidence: float
    num_iter: int
    measurements: Measurements

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(to_host(self.mask), dtype, copy=copy)


@dataclass(frozen=True, kw_only=True, eq=False)
class EllipseResult(Result):
    """A `Result` from a contour-field solver.

    Attributes
    ----------
    probability : (M, N) float32 array
        Of the object, at each pixel.
    ellipse : Ellipse or None
        In pixels; None if nothing was found.
    class_probabilities : (I, M, N) float32 array or None
        Of every class, when the iterative solver was given class scores.
    """

    probability: Floats = field(repr=False)
    ellipse: Ellipse | None
    class_probabilities: Floats | None = field(default=None, repr=False)

    @classmethod
    def not_found(
        cls, shape: tuple[int, int], num_iter: int = 0, like: Array | None = None
    ) -> "EllipseResult":
        return cls(
            mask=np.zeros(shape, bool, like=like),
            status="not_found",
            confidence=0.0,
            num_iter=num_iter,
            measurements=Measurements(),
            probability=np.zeros(shape, np.float32, like=like),
            ellipse=None,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class LevelSetResult(Result):
    """A `Result` from a level-set solver.

    Attributes
    ----------
    level_set : (M, N) float32 array
        Negative in the object, and near the outline the distance to it in pixels.
    contours : list of (n, 2) arrays
        Closed sub-pixel outlines, as (row, col).
    """

    level_set: Floats = field(repr=False)
    contours: list[Doubles] = field(repr=False)
