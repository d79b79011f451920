"""What the level-set solvers learn from examples."""

from dataclasses import dataclass
from typing import get_args

from varseg._core.model import Model
from varseg._core.types import Doubles, Floats
from varseg._levelset.appearance import photometry
from varseg._levelset.canvas import Framing
from varseg._levelset.expert import Expert
from varseg._levelset.flow import curvature
from varseg._levelset.views import Setting


@dataclass(frozen=True, eq=False)
class LevelSetModel(Model):
    framing: Framing
    anywhere: Expert
    in_place: Expert
    in_box: Expert
    max_displacement: float | None
    """Position counts in an image whose `displacement` is at most this; None is never."""
    min_structure: float
    """An image with less `Canvas.structure` holds no object, if noise could have as much."""
    min_share: float
    """The least part of its frame that an example's object covers."""
    weak_score: float | None
    strong_score: float | None
    outliers: tuple[int, ...]

    def check(self) -> None:
        experts = self.anywhere, self.in_place, self.in_box
        self.require(tuple(each.setting for each in experts) == get_args(Setting), "setting")
        self.require(
            all(0 <= each <= 1 for each in (self.min_share, *self.scores.values())), "share"
        )
        for expert in experts:
            self.require(len(expert.photometry.inside) == 2 * self.num_channels, "channel count")
            self.require((expert.shapes is None) == (self.anywhere.shapes is None), "shape prior")

    @property
    def num_channels(self) -> int:
        return len(self.framing.whitening)

    @property
    def scores(self) -> dict[str, float]:
        """The cross-validated Dice without a box, by method."""
        scores = {"weak": self.weak_score, "strong": self.strong_score}
        return {method: score for method, score in scores.items() if score is not None}

    def densities(self) -> dict[str, tuple[Doubles, dict[str, Floats]]]:
        """The learned densities: by quantity, its values and some named curves over them."""
        pixels, shape = self.in_place.photometry, self.in_place.curvature
        panels = {}
        for k, (inside, outside) in enumerate(zip(pixels.inside, pixels.outside, strict=True)):
            blurred, channel = divmod(k, self.num_channels)
            name = ("blurred " if blurred else "") + (
                f"colour {channel}" if channel else "brightness"
            )
            panels[name] = photometry.VALUES.centers, {"object": inside, "background": outside}
        edges = {"on the outline": pixels.on_outline, "near it": pixels.near_outline}
        scales = zip(curvature.SCALES, shape.densities, strict=True)
        bends = {f"scale {scale:g}": density for scale, density in scales}
        return panels | {
            "edge strength": (photometry.EDGES.centers, edges),
            "curvature times scale": (curvature.BINS.centers, bends),
        }
