"""Gradient descent of a level set on

    E = - (sum of the evidence over the region) + (weighted length) - beta L (curvature similarity),

where the outline's length L is held constant.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from varseg._backend.device import beside, to_host
from varseg._core import filters
from varseg._core.types import Array, Floats, Pair
from varseg._levelset.flow.convex import relax
from varseg._levelset.flow.curvature import CurvaturePrior
from varseg._levelset.flow.distance import BAND, redistance
from varseg._levelset.flow.smoothing import shorten
from varseg._levelset.flow.topology import Topology

MAX_EVIDENCE = 4.0
"""Evidence is held within this, so that a step moves the outline by at most a pixel."""

_TIME_STEP = 1 / MAX_EVIDENCE
_START_STEPS = 60
_OPEN_WIDTH = 3  # How far the flow may move the outline from the global minimum's.
_MAX_BETA = 4 / _TIME_STEP  # Beyond this the explicit step may oscillate.


@dataclass(frozen=True, eq=False)
class Energy:
    evidence: Floats
    """The outward speed that the image asks for."""
    length_cost: Floats
    matching: Callable[[Floats], Floats] | None = None
    """Evidence that depends on the level set; `evidence` then gives only the start."""

    def beside(self, like: Array) -> "Energy":
        """On the device of `like`. Only `matching` still needs the CPU."""
        matching = self.matching
        return Energy(
            beside(self.evidence, like),
            beside(self.length_cost, like),
            matching and (lambda level_set: beside(matching(to_host(level_set)), like)),
        )

    def relaxed(self) -> Floats:
        """Above 1/2 in the region of least energy, the curvature prior aside."""
        return relax(self.evidence, self.length_cost, _START_STEPS)


def begin(
    energy: Energy, topology: Topology, point: Pair | None, given: Floats | None
) -> tuple[Energy, Floats]:
    """The energy to descend and the level set to start from.

    The global minimum, cut down to the object's parts, settles all but a strip along its outline,
    so that no start stalls in clutter. It is also the start, unless a `given` one meets it.
    """
    relaxed = energy.relaxed()
    region = relaxed > 0.5
    support = energy.evidence if given is None else energy.evidence * np.where(given < 0, 1, 0.01)
    tidy = topology.impose(region, support, point)
    best = redistance(0.5 - filters.smooth(np.where(tidy == region, relaxed, tidy)))
    settled = np.abs(best) > _OPEN_WIDTH
    verdict = np.copysign(np.float32(MAX_EVIDENCE), -best)
    energy = replace(energy, evidence=np.where(settled, verdict, energy.evidence))
    return energy, given if given is not None and (given[tidy] < 0).any() else best


def evolve(
    level_set: Floats, energy: Energy, prior: CurvaturePrior, curvature_weight: float
) -> Iterator[Floats]:
    """Yield the level set after every step, without end."""
    rate = _TIME_STEP * energy.length_cost
    beta = min(curvature_weight * float(energy.length_cost.mean()), _MAX_BETA)
    while True:
        speed = energy.evidence if energy.matching is None else energy.matching(level_set)
        if beta:
            speed = speed + (beta * prior.force(level_set)).clip(-MAX_EVIDENCE, MAX_EVIDENCE)
        band = np.abs(level_set) < BAND
        level_set = redistance(shorten(level_set - _TIME_STEP * speed, band, rate))
        yield level_set


def change(before: Floats, after: Floats) -> float:
    """The area that the outline swept, as a share of the region's."""
    was, now = np.clip(0.5 - before, 0, 1), np.clip(0.5 - after, 0, 1)
    return float(np.abs(now - was).sum() / max(float(now.sum()), 1))
