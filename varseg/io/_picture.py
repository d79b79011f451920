"""An image read from a file, and what the file says about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from varseg._core.types import Array, Doubles, Mask, Pair

Format = Literal["png", "jpeg", "gif", "bitmap", "tiff", "ome-tiff", "dicom", "nifti", "video"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Geometry:
    """The fields of a `Picture` that are known before any pixel is decoded."""

    format: Format | None = None
    spacing: Pair | None = None
    unit: str | None = None
    slice_spacing: float | None = None
    frame_interval: float | None = None
    stack_axes: dict[str, int] = field(default_factory=dict)
    orientation: int = 1
    affine: Doubles | None = field(default=None, repr=False)
    header: Any = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Picture(Geometry):
    """An image or a stack of them, upright, with its place in the world.

    Attributes
    ----------
    pixels : (M, N), (M, N, C), (K, M, N) or (K, M, N, C) ndarray
        Without alpha. Grey that was saved as RGB has no channel axis.
    channel_axis : -1 or None
    is_stack : bool
        Whether the first axis runs over slices or frames.
    mask : (M, N) or (K, M, N) ndarray of bool, or None
        False where the file is fully transparent.
    path : Path
    format : str
        Told from the file's content, such as "png", "ome-tiff", "dicom" or "video".
    spacing : (row, col) or None
        The size of a pixel, in `unit`.
    unit : "mm", "µm" or None
    slice_spacing : float or None
        The distance between slices, in `unit`.
    frame_interval : float or None
        The time between frames, in seconds.
    stack_axes : dict
        The file's axes that K runs over, slowest first, such as ``{"T": 2, "Z": 24}``.
    orientation : int
        The EXIF orientation, 1 to 8, that was applied to make `pixels` upright.
    affine : (4, 4) ndarray or None
        Takes ``(col, row, slice, 1)`` to the patient's right, anterior and superior.
    header : object
        A NIfTI file's own header.

    Examples
    --------
    >>> import numpy as np
    >>> Picture(np.zeros((48, 64)), spacing=(0.5, 0.5), unit="mm").shape
    (48, 64)
    """

    pixels: Array = field(repr=False)
    channel_axis: int | None = None
    is_stack: bool = False
    mask: Mask | None = field(default=None, repr=False)
    path: Path = field(default_factory=Path)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a mask of this picture, which is that of `pixels` without channels."""
        return self.pixels.shape[: self.channel_axis]
