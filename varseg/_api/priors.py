"""What `learn_priors` learns, and how it is saved and loaded."""

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from varseg._api import archive
from varseg._core.examples import Structure
from varseg._core.model import MAX_WEIGHT, Model
from varseg._core.scene import Scene
from varseg._core.types import Pair
from varseg._field.instances.model import InstanceModel
from varseg._field.learned.model import EllipseModel
from varseg._levelset.model import LevelSetModel

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class Priors(Model):
    """An immutable model of an object, made by `learn_priors`, that serves every solver.

    Only priors learned with the "strong" method hold pixels of the examples.

    Attributes
    ----------
    num_examples, num_channels : int
    structure : {"single", "nested", "instances"}
    spacing : (float, float) or None
        The examples' median spacing, or None if sizes were learned in pixels.
    """

    num_examples: int
    num_channels: int
    structure: Structure
    spacing: Pair | None
    ellipses: tuple[EllipseModel, ...] = field(default=(), repr=False)
    instances: InstanceModel | None = field(default=None, repr=False)
    levelset: LevelSetModel | None = field(default=None, repr=False)

    def check(self) -> None:
        finest, coarsest = sorted(self.spacing or (1, 1))
        self.require(finest > 1e-40 and coarsest < min(101 * finest, 1e40), "spacing")
        self.require(self.num_examples > 0, "number of examples")
        self.require(all(0 <= index < self.num_examples for index in self.outliers), "outlier")
        self.require(all(inner.nesting for inner in self.ellipses[1:]), "nesting")
        lengths = [model.detector.frame_size for model in self.ellipses]
        lengths += [math.exp(model.expectation.log_radius) for model in self.ellipses]
        if model := self.instances:
            lengths += [model.radius] if model.radius else []
            weights = *model.channel_weights, model.edge_level, model.min_contrast
            self.require(max(map(abs, weights)) < MAX_WEIGHT, "weight")
        self.require(all(1e-6 < length / finest < 1e9 for length in lengths), "size")
        parts = (*self.ellipses, self.instances, self.levelset)
        counts = {part.num_channels for part in parts if part is not None}
        self.require(counts == {self.num_channels}, "number of channels")

    @property
    def scores(self) -> dict[str, float]:
        """By method, the mean Dice on each example, unprompted, when learning from the others.

        It is a guide to new images, as far as the examples are typical, and empty for one example.
        """
        scores = {} if self.levelset is None else self.levelset.scores
        if self.ellipses and self.ellipses[0].score is not None:
            scores = {"ellipse": self.ellipses[0].score} | scores
        return scores

    @property
    def outliers(self) -> tuple[int, ...]:
        """The indices of examples whose masks disagree with the others."""
        return () if self.levelset is None else self.levelset.outliers

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned .npz file at exactly `path`. A failed write keeps any old file."""
        archive.write(self, Path(path))


def load_priors(path: str | os.PathLike[str]) -> Priors:
    """Read a file written by `Priors.save`. Nothing in it is unpickled or run.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, too large or from a newer varseg.

    Examples
    --------
    >>> import pathlib, tempfile, varseg
    >>> image, mask = varseg.synthetic.ellipse_image()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "priors.npz")
    ...     varseg.learn_priors([image], [mask], methods="ellipse").save(file)
    ...     varseg.load_priors(file).num_examples
    1
    """
    return archive.read(Priors, Path(path))


def checked_priors(value: object) -> Priors:
    if not isinstance(value, Priors):
        raise TypeError(f"`priors` must come from `learn_priors`, not be a {type(value).__name__}.")
    return value


def in_units_of(priors: Priors, scene: Scene, spacing_given: bool) -> Scene:
    """The scene with its spacing in the unit in which the priors learned their sizes."""
    if scene.num_channels != priors.num_channels:
        raise ValueError(
            f"The priors were learned from images with {priors.num_channels} channel(s), but "
            f"`image` has {scene.num_channels}. Check `channel_axis`."
        )
    if priors.spacing is None:
        pixel = math.sqrt(math.prod(scene.spacing))
        return replace(scene, spacing=(scene.spacing[0] / pixel, scene.spacing[1] / pixel))
    return scene if spacing_given else replace(scene, spacing=priors.spacing)


def required(part: Part | None, argument: str) -> Part:
    """A part of the priors, or an error that gives the `argument` with which to learn it."""
    if not part:
        raise ValueError(f"These priors lack what this solver needs. Learn them with {argument}.")
    return part
