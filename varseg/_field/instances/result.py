"""What `ellipse_instances` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from varseg._core.ellipse import Ellipse
from varseg._core.results import Measurements, Result
from varseg._core.types import Array, Mask, Pair


@dataclass(frozen=True)
class Instance(Ellipse):
    """An `Ellipse` with a `confidence` in [0, 1], low for a faint, hidden or ragged outline."""

    confidence: float = 1.0


@dataclass(frozen=True, kw_only=True, eq=False)
class InstancesResult(Result):
    """A `Result` with many objects. `mask` is their union, and `confidence` their mean.

    Attributes
    ----------
    labels : (M, N) int32 array
        0 for the background and 1 to n for the objects, along their real boundaries. Like
        `mask`, it is a Dask array if the input was a Dask or Zarr array.
    ellipses : tuple of Ellipse
        In pixels, with hidden and out-of-frame parts restored. Entry i belongs to label i + 1, and
        has a `confidence` of its own.
    measurements : dict of (n,) arrays
        Columns for `pandas.DataFrame`, in the units of `spacing`: "label"; the whole ellipse's
        "center_row", "center_col", "semi_major", "semi_minor", "orientation", "area" and
        "perimeter"; the label's "visible_area"; "touches_border"; and "confidence".
    """

    labels: Array = field(repr=False)
    ellipses: tuple[Instance, ...] = field(repr=False)
    measurements: dict[str, Array] = field(repr=False)  # type: ignore[assignment]

    @classmethod
    def of(
        cls, labels: Array, ellipses: Sequence[Instance], areas: Array, cut: Mask, spacing: Pair
    ) -> "InstancesResult":
        """`areas` counts each label's pixels, and `cut` says whether it touches the border."""
        rows = [Measurements.of_ellipse(ellipse, spacing).as_row() for ellipse in ellipses]
        confidences = np.array([ellipse.confidence for ellipse in ellipses])
        return cls(
            mask=labels > 0,
            status="converged" if ellipses else "not_found",
            confidence=float(confidences.mean()) if ellipses else 0.0,
            num_iter=1,
            labels=labels,
            ellipses=tuple(ellipses),
            measurements={
                "label": np.arange(1, len(rows) + 1),
                **{name: np.array([row[name] for row in rows]) for name in Measurements().as_row()},
                "visible_area": areas * spacing[0] * spacing[1],
                "touches_border": cut,
                "confidence": confidences,
            },
        )

    @property
    def table(self) -> Array:
        """`measurements` as a structured array, with one record for each object."""
        columns = [(name, values.dtype) for name, values in self.measurements.items()]
        return np.array(list(zip(*self.measurements.values(), strict=True)), columns)
