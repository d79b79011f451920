"""Every solver behind one call, and the scenes on which they are all tried."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pytest

import varseg
from varseg import Ellipse
from varseg.synthetic import render

SHAPE = 96, 120
ELLIPSE = Ellipse((46.3, 63.6), (27, 19), 0.6)
TRUTH = ELLIPSE.to_mask(SHAPE)
BOX = ELLIPSE.bbox(1.3)
LARGE = ELLIPSE.transformed((3, 3)), (288, 360)
"""An ellipse in a frame whose rows the dual solver shares among threads."""

LOOKS = {
    "bright": lambda cover: 0.3 + 0.4 * cover,
    "dark": lambda cover: 0.7 - 0.4 * cover,
    "hues": lambda cover: np.dstack([0.4 + 0.2 * cover, 0.5 + 0 * cover, 0.6 - 0.2 * cover]),
}


def noisy(clean, noise=0.03, seed=0):
    return clean + np.random.default_rng(seed).normal(0, noise, np.shape(clean))


def core_of(ellipse):
    return replace(ellipse, semi_axes=tuple(axis / 2 for axis in ellipse.semi_axes))


def cover(ellipse, shape, structure):
    whole = render(ellipse, shape)
    return whole + render(core_of(ellipse), shape) if structure == "nested" else whole


@cache
def priors_for(method, structure, look, count=3):
    """Learned from ellipses that are none of those in the tests."""
    shown = [
        Ellipse((50, 55), (28, 20), 0.1),
        Ellipse((44, 66), (24, 18), 1.2),
        Ellipse((48, 60), (30, 19), -0.9),
    ][:count]
    images = [
        noisy(LOOKS[look](cover(e, SHAPE, structure)), seed=k) for k, e in enumerate(shown, 1)
    ]
    masks = [np.rint(cover(ellipse, SHAPE, structure)) for ellipse in shown]
    channel_axis = -1 if look == "hues" else None
    return varseg.learn_priors(
        images, masks, methods=method, structure=structure, channel_axis=channel_axis
    )


@dataclass(frozen=True)
class Solver:
    function: Callable
    traits: str = ""
    """Of: "restores" hidden parts, takes "maps", "iterates", "many", "film", "level_set"."""
    method: str | None = None
    """What it learns with, if it needs examples."""
    structure: str = "single"

    def __call__(self, image, look="bright", **keywords):
        return self.function(image, self.priors(look), **keywords)

    def priors(self, look="bright"):
        return self.method and priors_for(self.method, self.structure, look)

    def picture(self, ellipse=ELLIPSE, shape=SHAPE, look="bright", noise=0.03, seed=0):
        return noisy(LOOKS[look](cover(ellipse, shape, self.structure)), noise, seed)

    def counts(self):
        """The usual picture in whole numbers, which every dtype holds exactly."""
        return np.rint(100 * self.picture()).clip(0, 127).astype(np.uint8)

    def logits(self, ellipse=ELLIPSE, shape=SHAPE):
        """Of +-1, as a network would give them."""
        depth = np.rint(cover(ellipse, shape, self.structure))
        planes = [depth == k for k in range(3)] if self.structure == "nested" else depth
        return np.where(planes, 1.0, -1.0)

    def has(self, trait):
        return trait in self.traits.split() or (trait == "priors" and self.method is not None)


def second_frame(image, priors, **keywords):
    """The first frame is searched, so the second is the one that is tracked."""
    return next(islice(varseg.track_ellipse([image, image], priors, **keywords), 1, None))


dual = partial(varseg.ellipse_prior_segment, method="dual")
weak, strong = varseg.weak_shape_levelset, varseg.strong_shape_levelset

SOLVERS = {
    "direct": Solver(varseg.ellipse_prior_segment, "restores maps"),
    "direct_learned": Solver(varseg.ellipse_prior_segment, "restores", "ellipse"),
    "dual": Solver(dual, "maps iterates"),
    "dual_learned": Solver(dual, "iterates", "ellipse"),
    "std": Solver(varseg.std_segment, "maps iterates"),
    "star": Solver(varseg.star_prior_segment, "maps iterates"),
    "nested": Solver(varseg.nested_ellipses, "restores maps", "ellipse", "nested"),
    "track": Solver(second_frame, "restores film"),
    "track_learned": Solver(second_frame, "restores film", "ellipse"),
    "instances": Solver(varseg.ellipse_instances, "restores maps many"),
    "instances_learned": Solver(varseg.ellipse_instances, "restores many", "ellipse", "instances"),
    "weak": Solver(weak, "iterates level_set", "strong"),
    "ratio": Solver(partial(weak, data_term="likelihood_ratio"), "iterates level_set", "strong"),
    "matching": Solver(partial(weak, data_term="bhattacharyya"), "iterates level_set", "strong"),
    "exemplar": Solver(strong, "iterates level_set", "strong"),
    "pca": Solver(partial(strong, model="pca"), "iterates level_set", "strong"),
}


def solvers(trait=None, *, without=()):
    """Run a test for each solver with a trait, less those with any trait or name in `without`."""
    chosen = {
        name: solver
        for name, solver in SOLVERS.items()
        if (trait is None or solver.has(trait))
        and not any(word == name or solver.has(word) for word in without)
    }
    return pytest.mark.parametrize("solver", chosen.values(), ids=chosen)


def measured(result):
    """The one object's geometry, from any kind of result."""
    if not isinstance(result.measurements, dict):
        return result.measurements
    (row,) = result.table
    axes = row["semi_major"], row["semi_minor"]
    return Ellipse((row["center_row"], row["center_col"]), axes, row["orientation"])


def gap(result, truth):
    """The greatest distance of the measured ellipse from the true one."""
    found = measured(result)
    outline = Ellipse(found.center, found.semi_axes, found.orientation).outline(24)
    return np.linalg.norm(outline[:, None] - truth.outline(4000), axis=-1).min(axis=1).max()


def bits(result):
    """All that a result says about pixels and geometry, to compare exactly."""
    planes = (
        getattr(result, name, None) for name in ("mask", "probability", "level_set", "labels")
    )
    return [plane.tobytes() for plane in planes if plane is not None], repr(result)
