"""What is learned about one elliptical object."""

from dataclasses import dataclass

import numpy as np

from varseg._core.model import MAX_WEIGHT, Model
from varseg._core.types import Floats
from varseg._field.direct.expectation import Expectation
from varseg._field.direct.profile import Profile
from varseg._field.direct.scan import Rings


@dataclass(frozen=True, eq=False)
class Detector(Model):
    """What to scan a whole frame for."""

    rings: Rings
    elongation: float
    frame_size: float
    """The examples' typical side, against which a rescaled image is recognised."""

    def check(self) -> None:
        radii, slopes = np.reshape(self.rings, (-1, 2)).T
        self.require(0 < len(radii) < 16 and ((radii > 0) & (radii < 3)).all(), "ring")
        self.require(0 < np.abs(slopes).sum() < 16, "slope")
        self.require(1 <= self.elongation <= 10 and self.frame_size > 0, "shape")


@dataclass(frozen=True, eq=False)
class Nesting(Model):
    """An inner ellipse's size and centre, relative to the radius of the one around it."""

    log_ratio: float
    log_ratio_spread: float
    offset_spread: float

    def check(self) -> None:
        self.require(-10 < self.log_ratio < 1, "log_ratio")
        self.require(
            1e-3 < self.log_ratio_spread < 10 and 1e-3 < self.offset_spread < 1e3, "spread"
        )


@dataclass(frozen=True, eq=False)
class EllipseModel(Model):
    num_channels: int
    projection: Floats | None
    """(planes, channels), or None for a grey image."""
    profile: Profile
    expectation: Expectation
    detector: Detector
    sharp_kind: int | None = None
    """The built-in kind of edge on which the examples were outlined exactly, if there is one."""
    score: float | None = None
    """The mean Dice of each example when it was left out."""
    nesting: Nesting | None = None
    """For an inner ellipse, how it lies in the one around it."""

    def check(self) -> None:
        self.require(self.profile.num_kinds == 1, "profile")
        biases = self.profile.coarse.bias, self.profile.fine.bias
        self.require(max(map(abs, biases)) < MAX_WEIGHT, "bias")
        self.require(self.score is None or 0 <= self.score <= 1, "score")
        self.require(self.sharp_kind in (None, 0, 1, 2, 3), "sharp_kind")
        if self.projection is None:
            self.require(self.num_channels == self.profile.num_planes == 1, "projection")
        else:
            self.require_array("projection", np.float32, self.profile.num_planes, self.num_channels)
