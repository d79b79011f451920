"""What is assumed, or learned, about a kind of object that comes in numbers."""

import math
from dataclasses import dataclass

from varseg._core.model import Model
from varseg._core.similarity import FilledPolarity
from varseg._core.types import Array, Mask


@dataclass(frozen=True, eq=False)
class InstanceModel(Model):
    """The solver's settings. The defaults serve when there are no examples."""

    num_channels: int
    channel_weights: tuple[float, ...] = ()
    """Mix the channels into one; if empty, each image gets its own."""
    polarity: FilledPolarity = "auto"
    radius: float | None = None
    """A typical object's physical half-width; if None, each image gets its own."""
    min_area: float | None = None
    max_area: float | None = None
    edge_level: float = 0.6
    """Where a soft outline lies, as a share of the brightness at its steepest point."""
    min_contrast: float = 0.22
    """Below this share of the typical object's contrast, everything is background."""
    min_salience: float = 0.25
    """Drops debris: the least product of relative area and edge strength."""
    cohesion: float = 1.5
    """The evidence that it takes to keep two touching regions apart."""

    def allows(self, areas: Array) -> Mask:
        least, most = self.min_area or 0, self.max_area or math.inf
        return (areas > 0) & (areas >= least) & (areas <= most)

    def check(self) -> None:
        self.require(len(self.channel_weights) in (0, self.num_channels), "channel_weights")
        for name in ("radius", "max_area", "edge_level", "min_contrast"):
            value = getattr(self, name)
            self.require(value is None or value > 0, name)
