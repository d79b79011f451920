"""What a contour-field solver is asked to segment: an image, priors, or a network's scores."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from varseg._api.priors import Priors, in_units_of, required
from varseg._api.unread import warn_of_unread
from varseg._core import checks
from varseg._core.ellipse import Ellipse
from varseg._core.feature_maps import Classes, Kind, checked_classes, checked_maps, read_logits
from varseg._core.scene import Scene
from varseg._core.similarity import POLARITIES, Polarity
from varseg._core.types import Box, Floats
from varseg._field import scores as class_scores
from varseg._field.direct.bounds import Limits
from varseg._field.direct.finding import Finding
from varseg._field.direct.from_logits import find_in_logits
from varseg._field.direct.unaided import find_unaided
from varseg._field.learned.finder import find_learned
from varseg._field.scores import margin

Features = Priors | ArrayLike | None


@dataclass(frozen=True, eq=False)
class ImageSubject:
    scene: Scene
    polarity: Polarity
    classes = (0,)

    def find(self, limits: Limits) -> Finding | None:
        return find_unaided(self.scene, self.polarity, limits)

    def scores(self, window: Box, guide: Ellipse | None) -> Floats | None:
        if guide is None:
            return class_scores.from_image(self.scene, window, self.polarity)
        return class_scores.about_ellipse(self.scene, window, guide)


@dataclass(frozen=True, eq=False)
class LearnedSubject(ImageSubject):
    priors: Priors
    learned_scene: Scene
    """`scene`, in the priors' unit of length."""

    def find(self, limits: Limits) -> Finding | None:
        model = required(self.priors.ellipses, 'methods=("ellipse",)')[0]
        unit = self.learned_scene.spacing[0] / self.scene.spacing[0]
        usual = self.priors.spacing or self.learned_scene.spacing
        pixel_ratio = self.learned_scene.spacing[0] / usual[0]
        return find_learned(self.learned_scene, model, limits.scaled(unit), pixel_ratio)


@dataclass(frozen=True, eq=False)
class MapSubject:
    scene: Scene
    kind: Kind
    classes: tuple[int, ...]

    def find(self, limits: Limits) -> Finding | None:
        window = self.scene.window(0.3)
        scores, known = read_logits(self.scene, window, self.kind)
        return find_in_logits(margin(scores, self.classes), known, window, self.scene, limits)

    def scores(self, window: Box, guide: Ellipse | None) -> Floats | None:
        return read_logits(self.scene, window, self.kind)[0]


Subject = ImageSubject | MapSubject


def checked_subject(
    image: ArrayLike | None,
    features: Features,
    polarity: Polarity,
    kind: Kind,
    ellipse_class: Classes,
    **prompts: Any,
) -> Subject:
    checks.choice(polarity, "polarity", POLARITIES)
    if features is not None and not isinstance(features, Priors):
        scene, kind = checked_maps(image, features, kind, gpu=True, **prompts)
        return MapSubject(scene, kind, checked_classes(ellipse_class, scene.num_channels))
    if image is None:
        raise ValueError("`image` may be None only if `features` is an array of scores.")
    scene = Scene.checked(image, gpu=True, **prompts)
    if features is None:
        return ImageSubject(scene, polarity)
    learned_scene = in_units_of(features, scene, prompts["spacing"] is not None)
    return LearnedSubject(scene, polarity, features, learned_scene)


def warn_about_features(
    function: Any, features: Features, polarity: Polarity, kind: Kind, ellipse_class: Classes
) -> None:
    """Each sort of `features` leaves some keywords unread."""
    if features is not None:
        warn_of_unread(function, "with `features`", depth=2, polarity=polarity)
    if features is None or isinstance(features, Priors):
        about_maps: dict[str, Any] = {"kind": kind, "ellipse_class": ellipse_class}
        warn_of_unread(function, "without an array of `features`", depth=2, **about_maps)
