"""Reading a network's output, or any other map of the object, as logits."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from varseg._backend.device import to_host
from varseg._core import checks
from varseg._core.scene import Scene
from varseg._core.types import Array, Box, Floats, Mask

Kind = Literal["auto", "logits", "probability", "mask"]
KINDS: tuple[Kind, ...] = ("auto", "logits", "probability", "mask")
Classes = int | Sequence[int] | None

MASK_LOGIT = 2.0
"""A mask is trusted this far, which still lets a shape prior overrule it."""

_LARGEST_LOGIT = 1e4
_SMALLEST_PROBABILITY = 1e-4
_RINGING = 0.2  # How far past 0 and 1 a cubic resize can take a probability.


def checked_maps(
    image: ArrayLike | None,
    features: ArrayLike,
    kind: Kind,
    *,
    channel_axis: int | None,
    gpu: bool = False,
    **prompts: ArrayLike | None,
) -> tuple[Scene, Kind]:
    """A scene whose channels are the planes of `features`, and what those planes hold."""
    maps = checks.numeric(features, "features", gpu=gpu)
    check_map_shape(
        maps.shape, None if image is None else checks.image(image, channel_axis, gpu=gpu).shape[:2]
    )
    planes = 0 if maps.ndim == 3 else None
    scene = Scene.checked(
        features, channel_axis=planes, name="features", absolute=True, gpu=gpu, **prompts
    )
    shown = maps if scene.mask is None or not scene.mask.any() else scene.pixels[scene.mask]
    low, high = _extremes(shown)
    if np.isinf([low, high]).any():  # Certainty, as from logit(1).
        scene = replace(scene, pixels=np.clip(scene.pixels, -_LARGEST_LOGIT, _LARGEST_LOGIT))
    kind = _resolved(checks.choice(kind, "kind", KINDS), shown, scene.num_channels, low, high)
    if kind == "mask" and 0 < low < high and _two_valued(shown, low, high):
        scene = replace(scene, pixels=scene.pixels - low)  # As in masks saved with labels 1 and 2.
    return scene, kind


def check_map_shape(shape: tuple[int, ...], image_shape: tuple[int, ...] | None) -> None:
    if len(shape) not in (2, 3):
        raise ValueError(f"`features` must be (M, N) or (classes, M, N), not {shape}.")
    if image_shape not in (None, shape[-2:]):
        raise ValueError(
            f"`features` has shape {shape}, but the image is {image_shape}. They must cover the "
            "same pixels, with any classes on the first axis."
        )
    if len(shape) == 3 and shape[0] > shape[2] and shape[2] <= 4:
        raise ValueError(f"`features` has shape {shape}. Put the classes on the first axis.")


def checked_classes(given: Classes, count: int, name: str = "features") -> tuple[int, ...]:
    """The distinct classes that `ellipse_class` means, among the `count` of the argument `name`."""
    if given is None:
        if count > 2:
            raise ValueError(f"`{name}` holds {count} classes. Name one with `ellipse_class`.")
        return (count - 1,)
    classes = tuple(given) if isinstance(given, Sequence) else (given,)
    if not all(isinstance(label, Integral) and -count <= label < count for label in classes):
        raise ValueError(f"`ellipse_class` is {given}, but `{name}` holds {count} class(es).")
    distinct = tuple(k for k in range(count) if k in classes or k - count in classes)
    if not 0 < len(distinct) < max(count, 2):
        raise ValueError("`ellipse_class` must name a class, and leave one for the background.")
    return distinct


def read_logits(scene: Scene, window: Box, kind: Kind) -> tuple[Floats, Mask | None]:
    """A window's (classes, m, n) logits, zero where unknown, and which pixels are known."""
    planes, known = scene.read(window, centred=False)
    if kind == "mask":
        planes = np.where(planes > 0, np.float32(MASK_LOGIT), np.float32(-MASK_LOGIT))
    elif kind == "probability":
        np.clip(planes, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY, out=planes)
        planes = np.log(planes / (1 - planes) if len(planes) == 1 else planes)
    else:
        np.clip(planes, -_LARGEST_LOGIT, _LARGEST_LOGIT, out=planes)
    if known is not None:
        planes *= known
    return planes, known


def probability(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * log_odds))


def _extremes(maps: Array) -> tuple[Any, Any]:
    """The least and the greatest value that is not NaN, if there is one."""
    low, high = (to_host(extreme)[()] for extreme in (maps.min(), maps.max()))
    if np.isnan(low) and (numbers := maps[~np.isnan(maps)]).size:
        return _extremes(numbers)
    return low, high


def _resolved(kind: Kind, maps: Array, planes: int, low: Any, high: Any) -> Kind:
    if kind in ("logits", "mask"):
        return kind
    rings = -_RINGING < low < 0 and 0.5 < high < 1 + _RINGING
    in_unit_range = rings or (low >= 0 and high <= 1 + 1e-5)
    if kind == "auto" and not (low >= 0 or rings) and (maps.dtype.kind == "f" or planes > 1):
        return "logits"
    if kind == "probability":
        if not in_unit_range:
            raise ValueError(
                f"With `kind` 'probability', `features` must lie in [0, 1], not [{low}, {high}]. "
                "Divide by the full scale first."
            )
        return kind
    if low >= 0 and not 0 < low == high < 1 and _two_valued(maps, low, high):
        return "mask"
    if in_unit_range:
        return "probability"
    if planes > 1 and maps.dtype.kind == "f":
        return "logits"
    raise ValueError(
        f"`features` ({maps.dtype}, from {low} to {high}) could hold logits, a scaled probability "
        "or labels. Say which with `kind`: 'logits', 'probability' or 'mask'."
    )


def _two_valued(maps: Array, low: Any, high: Any) -> bool:
    return not ((maps > low) & (maps < high)).any()
