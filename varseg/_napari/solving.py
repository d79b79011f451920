"""The work itself, which touches no layer or widget and so runs off the interface thread."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import varseg
from varseg._core.ellipse import Ellipse
from varseg._core.results import Measurements
from varseg._core.types import Array, Doubles
from varseg._napari.stack import Index, Stack

METHODS = {
    "ellipse": "ellipse_prior_segment",
    "instances": "ellipse_instances",
    "weak": "weak_shape_levelset",
    "strong": "strong_shape_levelset",
}
LEVEL_SETS = "weak", "strong"


@dataclass(frozen=True, eq=False)
class Found:
    """An object, as a Shapes layer takes it."""

    shape_type: str
    outlines: list[Doubles]
    features: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Outcome:
    index: Index
    labels: Array
    """Label k is `objects[k - 1]`."""
    objects: list[Found]


@dataclass(frozen=True, eq=False)
class Solver:
    stack: Stack
    method: str
    polarity: str
    priors: "varseg.Priors | None"

    def __post_init__(self) -> None:
        if self.method in LEVEL_SETS and self.priors is None:
            raise ValueError(f"The {self.method} method needs priors. Learn or load them first.")

    def prompted(self, index: Index, points: Doubles) -> Iterator[Outcome]:
        """Solve a slice for one point, or for the box around several."""
        prompt: dict[str, Any]
        if len(points) > 1:
            # The first pixel spans -0.5 to 0.5 on screen, and 0 to 1 in a `box`.
            prompt = {"box": np.rint(np.append(points.min(0), points.max(0)) + 0.5).tolist()}
        else:
            prompt = (
                {"points": points} if self.method == "instances" else {"point": points[0].tolist()}
            )
        yield self.solve(index, **prompt)

    def solve(self, index: Index, **keywords: Any) -> Outcome:
        stack = self.stack
        if self.method not in LEVEL_SETS:
            keywords["polarity"] = self.polarity
        segment = getattr(varseg, METHODS[self.method])
        result = segment(stack.read(index), self.priors, **stack.keywords, **keywords)
        if result.status == "not_found":
            return Outcome(index, result.mask, [])
        if self.method == "instances":
            objects = [self._ellipse(index, each, each.confidence) for each in result.ellipses]
            return Outcome(index, result.labels, objects)
        if self.method == "ellipse":
            return Outcome(
                index, result.mask, [self._ellipse(index, result.ellipse, result.confidence)]
            )
        outlines = [stack.embedded(index, contour) for contour in result.contours]
        features = self._features(index, result.measurements, result.confidence)
        return Outcome(index, result.mask, [Found("path", outlines, features)])

    def _ellipse(self, index: Index, ellipse: Ellipse, confidence: float) -> Found:
        # napari takes the corners of the rectangle around an ellipse.
        ends = ellipse.outline(5)
        corners = self.stack.embedded(index, ends[:-1] + ends[1:] - ellipse.center)
        measurements = Measurements.of_ellipse(ellipse, self.stack.spacing)
        return Found("ellipse", [corners], self._features(index, measurements, confidence))

    def _features(self, index: Index, sizes: Measurements, confidence: float) -> dict[str, Any]:
        stack, (row, col) = self.stack, sizes.center
        center = stack.in_world(index, (row / stack.spacing[0], col / stack.spacing[1]))
        return {
            **{f"axis_{axis}": k for axis, k in zip(stack.hidden_axes, index, strict=True)},
            "confidence": confidence,
            **replace(sizes, center=center).as_row(),
            "unit": stack.unit,
        }


def learned(stack: Stack, painted: Any, method: Any) -> Iterator["varseg.Priors"]:
    """Priors for one method, from each slice that has any paint."""
    planes = ((index, np.asarray(painted[stack.key(index)])) for index in stack.indices)
    masks = {index: plane.copy() for index, plane in planes if plane.any()}
    if not masks:
        raise ValueError("The examples are blank. Paint the object on a few slices first.")
    options: dict[str, Any] = {"structure": "instances"}
    if method != "instances":
        options = {"structure": "single", "methods": method}
    yield varseg.learn_priors(map(stack.read, masks), masks.values(), **options, **stack.keywords)
