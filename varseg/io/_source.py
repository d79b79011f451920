"""What each format's module hands over: an open file whose frames are yet to be decoded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varseg._core import checks
from varseg._core.types import Array, Pair
from varseg.io._picture import Geometry

SOFTWARE = "varseg"
"""Marks the masks that are written here, whose values need no interpreting."""

# Each unit of length, as a multiple of one of the two that results are given in.
LENGTHS = {
    **dict.fromkeys(["m", "meter"], (1000.0, "mm")),
    **dict.fromkeys(["cm", "centimeter"], (10.0, "mm")),
    **dict.fromkeys(["mm", "millimeter"], (1.0, "mm")),
    **dict.fromkeys(["μm", "um", r"\u00b5m", "micron", "micrometer"], (1.0, "µm")),
    **dict.fromkeys(["nm", "nanometer"], (1e-3, "µm")),
    **dict.fromkeys(["å", r"\u00c5", "angstrom"], (1e-4, "µm")),
}


class FileFault(ValueError):
    """What is wrong with a file, worded to follow its name."""


class Frame(NamedTuple):
    values: Array
    """(M, N) or (M, N, C), as a viewer shows them."""
    alpha: Array | None = None
    indices: Array | None = None
    """The palette indices behind `values`."""


@dataclass(frozen=True)
class Source:
    geometry: Geometry
    frames: Iterator[Frame]
    frame_size: int
    """The number of values in one frame, alpha aside."""
    count: int = 1
    """The number of frames. A video's is an estimate."""
    is_rgb: bool = False
    is_lossy: bool = False
    is_own_mask: bool = False
    glimpses: Iterator[Frame] | None = None
    """Frames from all over a long film, to be read in place of `frames`."""


def check_size(size: int, advice: str = "Crop it or reduce it.") -> None:
    if size > checks.MAX_PIXELS:
        raise FileFault(f"holds {size:,} values, over the limit of {checks.MAX_PIXELS:,}. {advice}")


def length(value: float | None, unit: str | None, into: str | None) -> float | None:
    """A length in "mm" or "µm", or None unless it is positive and its unit is known."""
    factor, base = _known(unit)
    if value is None or base is None or into is None or not 0 < float(value) < math.inf:
        return None
    return float(value) * factor * (1 if base == into else 1000 if into == "µm" else 1e-3)


def calibration(
    row: float | None, col: float | None, unit: str | None, row_unit: str | None = None
) -> tuple[Pair | None, str | None]:
    """The `spacing` and `unit` of a picture."""
    base = _known(unit)[1]
    height, width = length(row, row_unit or unit, base), length(col, unit, base)
    return ((height, width), base) if height and width else (None, None)


def _known(unit: str | None) -> tuple[float, str | None]:
    name = str(unit).strip().casefold().removesuffix("s").replace("metre", "meter")
    return LENGTHS.get(name, (1.0, None))


def upright(plane: Array, orientation: int) -> Array:
    """A stored plane, turned and mirrored as its EXIF orientation says."""
    if orientation in (3, 4, 6, 7):
        plane = plane[::-1]
    if orientation in (2, 3, 7, 8):
        plane = plane[:, ::-1]
    return np.swapaxes(plane, 0, 1) if orientation in (5, 6, 7, 8) else plane


def as_stored(plane: Array, orientation: int) -> Array:
    """The inverse of `upright`."""
    return upright(plane, {6: 8, 8: 6}.get(orientation, orientation))


def is_grey(rgb: Array) -> bool:
    # A glance at a few rows settles most colour pictures.
    return all(
        np.array_equal(part[..., 0], part[..., channel])
        for part in (rgb[::16], rgb)
        for channel in range(1, rgb.shape[-1])
    )
