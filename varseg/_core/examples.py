"""Labelled examples, checked for learning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks
from varseg._core.scene import Scene
from varseg._core.types import Array, Mask

Structure = Literal["single", "nested", "instances"]

_MAX_DEPTH = 16


@dataclass(frozen=True, eq=False)
class Example:
    scene: Scene
    labels: Array
    """(M, N): 0 is background. Boolean for a single object; for nested ones, the depth."""

    @property
    def truth(self) -> Mask:
        return self.labels > 0


def checked_examples(
    images: Iterable[ArrayLike],
    masks: Iterable[ArrayLike],
    *,
    labels: ArrayLike | None,
    structure: Structure | None,
    spacing: ArrayLike | None,
    channel_axis: int | None,
) -> list[Example]:
    """Pair images with masks. Every error names the example at fault."""
    for name, given in (("images", images), ("masks", masks)):
        if not isinstance(given, Iterable) or getattr(given, "ndim", 3) < 3:
            raise TypeError(f"`{name}` must be a list of arrays; put a single example in a list.")
    images, masks = list(images), list(masks)
    if len(images) != len(masks):
        raise ValueError(f"There are {len(images)} `images` but {len(masks)} `masks`.")
    if not images:
        raise ValueError("There are no examples: `images` and `masks` are empty.")
    checks.choice(structure, "structure", (None, "single", "nested", "instances"))
    wanted = None if labels is None else checks.numeric(labels, "labels").ravel().tolist()
    spacings = _one_per_example(spacing, len(images))

    examples: list[Example] = []
    for index, (image, mask) in enumerate(zip(images, masks, strict=True)):
        try:
            scene = Scene.checked(image, spacing=spacings[index], channel_axis=channel_axis)
            if examples and scene.num_channels != examples[0].scene.num_channels:
                raise ValueError("Its number of channels differs from that of example 0.")
            example = Example(scene, _object_labels(mask, scene.shape, wanted, structure))
            _check_visible(example)
            examples.append(example)
        except (TypeError, ValueError) as error:
            raise type(error)(f"Example {index}: {error}") from None
    return examples


def _check_visible(example: Example) -> None:
    known = np.isfinite(example.scene.pixels).all(axis=-1)
    if example.scene.mask is not None:
        known &= example.scene.mask
    if not (known & example.truth).any():
        raise ValueError("The image is NaN, infinite or masked all over the object.")


def _one_per_example(spacing: ArrayLike | None, count: int) -> Sequence[ArrayLike | None]:
    if spacing is None:
        return [None] * count
    values = checks.numeric(spacing, "spacing")
    if values.ndim == 0 or values.shape == (2,):
        return [values] * count
    if len(values) != count:
        raise ValueError(f"`spacing` has {len(values)} entries for {count} examples.")
    return list(values)


def _object_labels(
    mask: ArrayLike, shape: tuple[int, int], wanted: list[float] | None, structure: Structure | None
) -> Array:
    values = checks.numeric(mask, "mask")
    if values.shape != shape:
        raise ValueError(f"The mask has shape {values.shape}, but the image has shape {shape}.")
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("The mask holds NaN or infinite values.")
    inside = values != 0 if wanted is None else np.isin(values, wanted)
    if not inside.any():
        raise ValueError(
            "The mask is empty." if wanted is None else f"The mask lacks `labels` {wanted}."
        )
    present = values[inside]
    several = present.min() != present.max()
    # Only instances can fill a frame and still show where each of them ends.
    if inside.all() and not (several and structure == "instances"):
        raise ValueError(
            "The mask is full, so there is no background to learn from. If the background is "
            "not 0, pass `labels` (the values that form the object)."
        )
    if structure == "nested":
        order = np.unique(present).tolist() if wanted is None else wanted
        if len(order) > _MAX_DEPTH:
            raise ValueError(
                f"The mask holds {len(order)} values, but at most {_MAX_DEPTH} objects can be "
                "nested. Was it resized with interpolation, or saved as a JPEG?"
            )
        found: Array = np.select([values == label for label in order], range(1, len(order) + 1))
        return found
    if structure == "instances":
        found = np.zeros(shape, np.int32)
        found[inside] = np.unique(present, return_inverse=True)[1] + 1
        return found
    if wanted is None and structure is None and several:
        listed = np.array2string(np.unique(present), threshold=8, separator=", ")
        raise ValueError(
            f"The mask holds several values, {listed}. Pass `labels` (the values that form the "
            'object) or `structure` ("single", "nested" or "instances").'
        )
    return inside
