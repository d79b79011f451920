"""`varseg learn`: from outlined examples to a file of priors."""

import re
import warnings
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import varseg
from varseg import io
from varseg._cli import inputs
from varseg._cli.messages import COMPILING, naming, say, some
from varseg._cli.prompts import Prompts, prompts_for
from varseg._cli.recipe import default_method
from varseg._cli.units import Spacing
from varseg._core.types import Array, Pair

_MOST_SLICES = 5  # Of one stack, since neighbouring slices teach much the same.


class Example(NamedTuple):
    picture: io.Picture
    mask: Array
    spacing: Spacing | None


def run(options: Namespace) -> None:
    _check_target(options.out, options.overwrite)
    masks = inputs.listed_masks(options.masks)
    images = [file for file in inputs.listed(options.images) if not inputs.output_kind(file)]
    pairs = io.pair_masks(images, masks)
    paired = {file for pair in pairs for file in pair}
    if strays := sorted(mask.name for mask in set(masks) - paired - set(images)):
        say(f"{len(strays)} mask(s) match no image: {some(strays)}.")
    default = Prompts(spacing=options.spacing)
    prompts = prompts_for([image for image, _ in pairs], options.per_image, default)
    examples = [
        example
        for (image, mask), own in zip(pairs, prompts, strict=True)
        for example in _examples(image, mask, own, options)
    ]
    _check_alike(examples)
    say(f"Learning from {some([image.name for image, _ in pairs], 8)}; {COMPILING}.")
    priors = _learned(examples, options)
    priors.save(options.out)

    if suspects := [examples[index].picture.path.name for index in priors.outliers]:
        say(f"Check the mask of {some(suspects)}: it is unlike the others.")
    print(f"Saved {options.out}, from {len(examples)} example(s).")
    if scores := [f"{method} {score:.3f}" for method, score in priors.scores.items()]:
        caveat = " (optimistic for weak and strong)" if priors.levelset else ""
        print(f"Dice on examples left out in turn{caveat}: {', '.join(scores)}.")
    print(f"varseg segment will use --method {default_method(priors)}.")


def _check_target(path: Path, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise ValueError(f"The folder of --out does not exist: {path.parent}")
    if path.exists():
        try:
            varseg.load_priors(path)
        except (OSError, ValueError):
            raise ValueError(f"{path} exists, and holds no priors. Choose another --out.") from None
        if not overwrite:
            raise ValueError(f"{path} exists. Add --overwrite, or choose another --out.")


def _examples(image: Path, mask: Path, prompts: Prompts, options: Namespace) -> list[Example]:
    """One from an image, or a few from the outlined slices of a stack."""
    with naming(image):
        picture = inputs.with_channel(io.read_image(image), options.channel)
        spacing = prompts.spacing_of(picture)
    labels = inputs.read_labels(mask, options.labels, picture)
    if not picture.is_stack:
        return [Example(picture, labels, spacing)]
    inside = np.isin(labels, options.labels) if options.labels else labels != 0
    outlined = np.flatnonzero(inside.any(axis=(1, 2)))
    if not len(outlined):
        raise ValueError(f"{mask} outlines nothing.")
    chosen = [run[len(run) // 2] for run in np.array_split(outlined, _MOST_SLICES) if len(run)]
    slices = inputs.slices_of(picture)
    return [Example(slices[index], labels[index], spacing) for index in chosen]


def _check_alike(examples: list[Example]) -> None:
    first = examples[0]
    for other in examples:
        both = f"{first.picture.path.name} and {other.picture.path.name}"
        if inputs.num_channels(other.picture) != inputs.num_channels(first.picture):
            raise ValueError(f"{both} differ in their channels. Choose one with --channel.")
        if (other.spacing is None) != (first.spacing is None):
            raise ValueError(f"Of {both}, only one has a pixel size. Give it with --per-image.")


def _learned(examples: list[Example], options: Namespace) -> varseg.Priors:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Check the mask")  # Said later, by the file's name.
            return varseg.learn_priors(
                [_seen(example.picture) for example in examples],
                [example.mask for example in examples],
                methods=options.methods,
                labels=options.labels,
                structure=options.structure,
                spacing=_in_one_unit([example.spacing for example in examples if example.spacing]),
                channel_axis=examples[0].picture.channel_axis,
            )
    except ValueError as error:
        names = [example.picture.path.name for example in examples]
        message = re.sub(r"^Example (\d+)", lambda match: names[int(match[1])], str(error))
        raise ValueError(message) from None


def _seen(picture: io.Picture) -> Array:
    """The pixels, with NaN for no evidence where they are transparent."""
    if picture.mask is None:
        return picture.pixels
    pixels = picture.pixels.astype(float)
    pixels[~picture.mask] = np.nan
    return pixels


def _in_one_unit(spacings: list[Spacing]) -> list[Pair] | None:
    """That of the first, unless it is cm, which `Spacing.like` could not tell from mm."""
    unit = spacings[0].unit if spacings else None
    return [spacing.to("mm" if unit == "cm" else unit) for spacing in spacings] if unit else None
