"""The paper's data terms, from kernel densities of the pixels, and the learned edge weight."""

from dataclasses import dataclass

import numpy as np

from varseg._core import filters
from varseg._core.feature_maps import probability
from varseg._core.model import Model
from varseg._core.types import Floats
from varseg._levelset.appearance.image_features import edge_strength
from varseg._levelset.canvas import Canvas
from varseg._levelset.density import Bins, bhattacharyya
from varseg._levelset.flow.distance import BAND
from varseg._levelset.views import View

VALUES = Bins(-5, 5, 201, width=0.1)
EDGES = Bins(0, 1.5, 61, width=0.05)

_MAX_LOG_RATIO = 3
_MATCHING_FLOOR = 1e-4
_MATCHING_WEIGHT = 6.0
_MIN_EDGE_WEIGHT = 0.2


def photometric_features(canvas: Canvas) -> list[Floats]:
    """Each whitened channel, then each of them blurred."""
    return [*canvas.channels, *(filters.smooth(plane) for plane in canvas.channels)]


@dataclass(frozen=True, eq=False)
class Photometry(Model):
    inside: Floats
    outside: Floats
    """(features, bins): the densities in the object and in the background."""
    on_outline: Floats
    near_outline: Floats
    """The densities of edge strength."""

    def check(self) -> None:
        for name in ("inside", "outside"):
            self.require_array(name, np.float32, len(self.inside), VALUES.count)
        for name in ("on_outline", "near_outline"):
            self.require_array(name, np.float32, EDGES.count)
        densities = self.inside, self.outside, self.on_outline, self.near_outline
        self.require(all((density >= 0).all() for density in densities), "density")

    @classmethod
    def learn(cls, views: list[View]) -> "Photometry":
        def densities(view: View) -> list[Floats | list[Floats]]:
            features, known = photometric_features(view.canvas), view.canvas.known
            sides = view.truth * known, (1 - view.truth) * known
            edges, blurs = _edges(view.canvas), filters.octaves(view.truth, 3)
            rims = (known * (blur * (1 - blur)) ** 2 for blur in (blurs[1], blurs[3]))
            return [
                *([VALUES.density(feature, side) for feature in features] for side in sides),
                *(EDGES.density(edges, rim) for rim in rims),
            ]

        return cls(*(np.mean(each, axis=0) for each in zip(*map(densities, views), strict=True)))

    def log_ratio(self, features: list[Floats]) -> Floats:
        """The mean over features of log(object density / background density)."""
        tables = np.log((self.inside + 1e-6) / (self.outside + 1e-6))
        tables = tables.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        return np.asarray(np.mean(list(map(VALUES.read, tables, features)), axis=0))

    def matching_force(self, features: list[Floats], known: Floats, level_set: Floats) -> Floats:
        """The outward speed, in the band, that draws both sides' densities to the model's."""
        band = np.abs(level_set) < BAND
        inside = np.clip(0.5 - level_set, 0, 1) * known
        force = np.zeros_like(level_set)
        for sign, models, side in ((1, self.inside, inside), (-1, self.outside, known - inside)):
            densities = [VALUES.density(feature, side) for feature in features]
            similarities = np.maximum(list(map(bhattacharyya, models, densities)), 1e-3)
            # The geometric mean keeps the force alive however many features there are.
            shares = np.exp(np.log(similarities).mean()) / similarities / len(features)
            for feature, model, density, share in zip(
                features, models, densities, shares, strict=True
            ):
                table = VALUES.attraction(model, density, _MATCHING_FLOOR)
                force[band] += float(sign * share) * VALUES.read(table, feature[band])
        return _MATCHING_WEIGHT * force * known

    def edge_weight(self, canvas: Canvas) -> Floats:
        """The cost of a unit of outline: under 1 on such edges as the examples' outlines follow."""
        log_ratio = np.log((self.near_outline + 1e-3) / (self.on_outline + 1e-3))
        return EDGES.read(np.maximum(2 * probability(log_ratio), _MIN_EDGE_WEIGHT), _edges(canvas))


def _edges(canvas: Canvas) -> Floats:
    return edge_strength([filters.smooth(plane) for plane in canvas.channels])
