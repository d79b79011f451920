"""The ellipse, and its conversions to other libraries' conventions."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks
from varseg._core.scene import clipped, pasted
from varseg._core.types import Array, Box, Doubles, Floats, Mask, Pair

if TYPE_CHECKING:
    from matplotlib import patches
    from skimage.measure import EllipseModel


def checked_shape(shape: ArrayLike, name: str = "shape") -> tuple[int, int]:
    """The shape of a frame to draw in."""
    rows, cols = map(int, checks.numbers(shape, name, "(rows, cols)", 2))
    if min(rows, cols) < 0 or max(rows * cols, rows, cols) > checks.MAX_PIXELS:
        raise ValueError(
            f"`{name}` gives {rows} x {cols} pixels, which is negative or over the limit of "
            f"{checks.MAX_PIXELS:,}."
        )
    return rows, cols


@dataclass(frozen=True)
class Ellipse:
    """An ellipse in array coordinates.

    Attributes
    ----------
    center : (float, float)
        (row, col). Pixel centres lie on integers.
    semi_axes : (float, float)
        (major, minor).
    orientation : float
        The angle from the row axis to the major axis, in (-pi/2, pi/2], as in
        `skimage.measure.regionprops`. The major axis points along (cos, sin) in (row, col).

    Examples
    --------
    >>> ellipse = Ellipse((20, 30), (10, 5), 0.0)
    >>> ellipse.to_mask((40, 60))[[11, 20], [30, 39]]
    array([ True, False])
    """

    center: Pair
    semi_axes: Pair
    orientation: float = 0.0

    def __post_init__(self) -> None:
        (row, col), (first, second), angle = self.center, self.semi_axes, self.orientation
        if not (first > 0 and second > 0 and math.isfinite(row + col + first + second + angle)):
            raise ValueError(f"An ellipse needs finite values and positive `semi_axes`: {self}.")
        if first < second:
            first, second, angle = second, first, angle + math.pi / 2
        if not -math.pi / 2 < angle <= math.pi / 2:
            angle = math.pi / 2 - (math.pi / 2 - angle) % math.pi
        object.__setattr__(self, "center", (float(row), float(col)))
        object.__setattr__(self, "semi_axes", (float(first), float(second)))
        object.__setattr__(self, "orientation", float(angle))

    @classmethod
    def from_moments(cls, center: Pair, moments: tuple[float, float, float]) -> "Ellipse":
        """The filled ellipse with these second central moments (row-row, row-col, col-col)."""
        rr, rc, cc = moments
        middle, half_gap = (rr + cc) / 2, math.hypot((rr - cc) / 2, rc)
        major, minor = (2 * math.sqrt(max(middle + gap, 1e-300)) for gap in (half_gap, -half_gap))
        return cls(center, (major, minor), math.atan2(2 * rc, rr - cc) / 2)

    @classmethod
    def from_mask(cls, mask: Mask) -> "Ellipse":
        """The ellipse with the centroid and second moments of a mask's square pixels."""
        mask = np.asarray(mask, bool)
        per_row, per_col = np.count_nonzero(mask, axis=1), np.count_nonzero(mask, axis=0)
        area = per_row.sum()
        if area == 0:
            raise ValueError("`mask` is empty, so it has no ellipse.")
        rows, cols = np.arange(len(per_row)), np.arange(len(per_col))
        row, col = per_row @ rows / area, per_col @ cols / area
        down, across = rows - row, cols - col
        mixed = down @ np.einsum("ij,j->i", mask, across) / area
        rr, cc = per_row @ down**2 / area + 1 / 12, per_col @ across**2 / area + 1 / 12
        return cls.from_moments((row, col), (rr, mixed, cc))

    @property
    def moments(self) -> tuple[float, float, float]:
        """Second central moments of the filled ellipse (row-row, row-col, col-col)."""
        along, across = (axis**2 / 4 for axis in self.semi_axes)
        cos, sin = math.cos(self.orientation), math.sin(self.orientation)
        mixed = (along - across) * cos * sin
        return along * cos**2 + across * sin**2, mixed, along * sin**2 + across * cos**2

    @property
    def area(self) -> float:
        return math.pi * self.semi_axes[0] * self.semi_axes[1]

    @property
    def perimeter(self) -> float:
        """By Ramanujan's second formula, within 2e-6 up to an elongation of five."""
        major, minor = self.semi_axes
        h = 3 * ((major - minor) / (major + minor)) ** 2
        return math.pi * (major + minor) * (1 + h / (10 + math.sqrt(4 - h)))

    @property
    def extent(self) -> Pair:
        """Height and width, which are the diameters along the rows and along the columns."""
        rr, _, cc = self.moments
        return 4 * math.sqrt(rr), 4 * math.sqrt(cc)

    def bbox(self, scale: float = 1.0) -> Box:
        """The pixels that hold the ellipse enlarged by `scale`, as `regionprops.bbox`."""
        row, col = self.center
        down, across = (scale * side / 2 for side in self.extent)
        first, last = (row - down, col - across), (row + down, col + across)
        return math.ceil(first[0]), math.ceil(first[1]), int(last[0] + 1), int(last[1] + 1)

    def transformed(self, scale: Pair, shift: Pair = (0.0, 0.0)) -> "Ellipse":
        """The ellipse after each coordinate is multiplied by `scale` and moved by `shift`."""
        (rr, rc, cc), (down, across) = self.moments, scale
        center = self.center[0] * down + shift[0], self.center[1] * across + shift[1]
        return Ellipse.from_moments(center, (rr * down**2, rc * down * across, cc * across**2))

    def outline(self, num_points: int = 200) -> Doubles:
        """(num_points, 2) points on the ellipse; the last repeats the first."""
        turn = np.linspace(0, 2 * np.pi, num_points)
        along, across = self.semi_axes[0] * np.cos(turn), self.semi_axes[1] * np.sin(turn)
        cos, sin = math.cos(self.orientation), math.sin(self.orientation)
        return np.stack([along * cos - across * sin, along * sin + across * cos], 1) + self.center

    def squared_radius(self, window: Box, like: Array | None = None) -> Floats:
        """For each pixel of `window`, a quadratic that is 0 at the centre and 1 on the outline."""
        rows = (np.arange(window[0], window[2], like=like) - self.center[0])[:, None]
        cols = np.arange(window[1], window[3], like=like) - self.center[1]
        (rr, rc, _), area = self.moments, self.semi_axes[0] * self.semi_axes[1]
        stretch = 2 * math.sqrt(rr) / area
        radius = np.subtract(cols * stretch, rows * (rc / rr * stretch), dtype=np.float32)
        radius *= radius
        radius += (rows**2 / (4 * rr)).astype(np.float32)
        return radius

    def to_mask(self, shape: tuple[int, ...]) -> Mask:
        """True at the pixels whose centres lie in the ellipse."""
        rows, cols = checked_shape(shape)
        window = clipped(self.bbox(1 + 1e-6), (rows, cols))
        return pasted(self.squared_radius(window) <= 1, window, (rows, cols))

    def to_skimage(self) -> "EllipseModel":
        """A model of (row, col) points, as `skimage.measure.find_contours` gives them."""
        from skimage.measure import EllipseModel

        return EllipseModel(self.center, self.semi_axes, self.orientation)  # type: ignore[call-arg]

    def to_opencv(self) -> tuple[Pair, Pair, float]:
        """The rotated rectangle ((x, y), (width, height), degrees) that `cv2.ellipse` draws."""
        major, minor = self.semi_axes
        return self.center[::-1], (2 * major, 2 * minor), 90 - math.degrees(self.orientation)

    def to_matplotlib(self, **style: Any) -> "patches.Ellipse":
        """A patch to add to axes that show the image; `style` goes to the patch."""
        from matplotlib import patches

        center, (width, height), angle = self.to_opencv()
        return patches.Ellipse(center, width, height, angle=angle, **({"fill": False} | style))
