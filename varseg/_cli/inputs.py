"""Which files a command reads, and which of their channels."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from varseg import io
from varseg._cli.folder import LEDGER_FOLDER
from varseg._cli.messages import say, some
from varseg._core.types import Array

_OUTPUT_STEM = re.compile(r".*_(mask|overlay)(-\d+)?")


def listed(inputs: Iterable[Path]) -> list[Path]:
    """The files named, and the images in the folders named: each once, as an absolute path."""
    found = {given: io.find_images(given) if given.is_dir() else [given] for given in inputs}
    files = [file for group in found.values() for file in group]
    if empty := [given for given, group in found.items() if not group]:
        message = f"There are no images directly in {some(empty)}."
        if not files:
            raise ValueError(message)
        say(message)
    # A link keeps its own name, which is the one that the user knows.
    folders = {folder: folder.resolve() for folder in {file.parent for file in files}}
    return list(dict.fromkeys(folders[file.parent] / file.name for file in files))


def listed_masks(inputs: Iterable[Path]) -> list[Path]:
    """As `listed`, but of a folder of results, only the masks."""
    files = listed(inputs)
    results = {file.parent for file in files if output_kind(file)}
    return [file for file in files if file.parent not in results or output_kind(file) == "mask"]


def output_kind(file: Path) -> str | None:
    """Which output a file is, if it is named like one and lies in a folder of results."""
    match = _OUTPUT_STEM.fullmatch(io.stem(file))
    return match[1] if match and (file.parent / LEDGER_FOLDER).is_dir() else None


def with_channel(picture: io.Picture, channel: int | None) -> io.Picture:
    """The picture with only this channel, or for None, with all."""
    count = num_channels(picture)
    if channel is not None and not 0 <= channel < count:
        raise ValueError(f"--channel is {channel}, but the image has {count}, counted from 0.")
    if channel is None or picture.channel_axis is None:
        return picture
    return replace(picture, pixels=picture.pixels[..., channel], channel_axis=None)


def num_channels(picture: io.Picture) -> int:
    return 1 if picture.channel_axis is None else int(picture.pixels.shape[-1])


def slices_of(picture: io.Picture) -> list[io.Picture]:
    if not picture.is_stack:
        return [picture]
    masks = [None] * len(picture.pixels) if picture.mask is None else picture.mask
    return [
        replace(picture, pixels=pixels, mask=mask, is_stack=False)
        for pixels, mask in zip(picture.pixels, masks, strict=True)
    ]


def read_labels(file: Path, labels: list[int] | None, like: io.Picture | None = None) -> Array:
    """A mask, with its stored values if --labels refers to them."""
    return io.read_mask(file, like, keep_labels=labels is not None)
