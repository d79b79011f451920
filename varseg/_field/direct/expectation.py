"""Which sizes, shapes and places are likely, before the image is seen."""

import math
from dataclasses import dataclass, replace

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.model import Model
from varseg._core.types import Doubles, Pair
from varseg._field.direct.poses import radius_of, stretch

_VAST = 1e9
_TAIL = 4.0  # Student's degrees of freedom: five examples can miss a whole kind of case.


@dataclass(frozen=True, eq=False)
class Expectation(Model):
    """Heavy-tailed distributions, each a mean and a spread. A vast spread says nothing."""

    log_radius: float = 0.0
    log_radius_spread: float = _VAST
    stretch: Pair = (0.0, 0.0)
    stretch_spread: float = 0.06
    place: Pair = (0.5, 0.5)
    """The centre, as a share of the frame."""
    place_spread: float = _VAST

    def check(self) -> None:
        spreads = self.log_radius_spread, self.stretch_spread, self.place_spread
        self.require(min(spreads) > 1e-9 and abs(self.log_radius) < 100, "spread")
        self.require(math.hypot(*self.stretch) < 1, "stretch")

    def anywhere(self) -> "Expectation":
        return replace(self, place_spread=_VAST)

    def log_density(self, poses: Doubles, frame: Doubles) -> Doubles:
        """Up to a constant."""
        means = self.log_radius, *self.stretch, *self.place
        spreads = self.log_radius_spread, self.stretch_spread, self.place_spread
        return _log_density(poses, frame, means, spreads)


@helper
def _student(squared: float, dimensions: int) -> float:
    return -(_TAIL + dimensions) / 2 * math.log1p(squared / _TAIL)


@kernel
def _log_density(
    poses: Doubles, frame: Doubles, means: tuple[float, ...], spreads: tuple[float, ...]
) -> Doubles:
    result = np.empty(len(poses))
    for index in range(len(poses)):
        pose = poses[index]
        size = math.log(radius_of(pose)) - means[0]
        upright, slanted = stretch(pose)
        shape = (upright - means[1]) ** 2 + (slanted - means[2]) ** 2
        down = (pose[0] - frame[0, 0]) / (frame[1, 0] - frame[0, 0]) - means[3]
        across = (pose[1] - frame[0, 1]) / (frame[1, 1] - frame[0, 1]) - means[4]
        result[index] = (
            _student((size / spreads[0]) ** 2, 1)
            + _student(shape / spreads[1] ** 2, 2)
            + _student((down**2 + across**2) / spreads[2] ** 2, 2)
        )
    return result
