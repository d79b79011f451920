"""One input file, from its path to all that is saved of it. This is what workers run.

They write nothing to the output folder, so that their death or survival cannot harm it.
"""

import os
import tempfile
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varseg import io
from varseg._cli.inputs import slices_of
from varseg._cli.measuring import objects_of
from varseg._cli.messages import one_line, progress
from varseg._cli.overlay import ContactSheet
from varseg._cli.prompts import Prompts
from varseg._cli.recipe import Recipe
from varseg._cli.spreadsheet import Row
from varseg._core.types import Array


class Task(NamedTuple):
    source: Path
    prompts: Prompts
    stamp: str
    """Changes with the file, the priors and the options."""


class Outcome(NamedTuple):
    rows: list[Row]
    confidence: float
    files: dict[str, tuple[str, bytes]]
    """The suffix and the contents of the "mask" and the "overlay"."""


def process(recipe: Recipe, task: Task, *, shows_frames: bool = False) -> Outcome | str:
    """The outcome, or the reason for failing."""
    try:
        return _process(recipe, task, shows_frames)
    except Exception as error:  # Whatever one file provokes, the batch carries on.
        return one_line(error)


def _process(recipe: Recipe, task: Task, shows_frames: bool) -> Outcome:
    whole = io.read_image(task.source) if recipe.keeps_masks else None
    later = iter(slices_of(whole)) if whole else io.read_frames(task.source)
    start = list(islice(later, 2))
    if recipe.method == "track" and len(start) < 2:
        raise ValueError("It is no video or stack. Use varseg segment for single images.")
    is_stack = whole is None or whole.is_stack
    frames: Iterable[io.Picture] = chain(start, later)
    if is_stack and shows_frames:
        frames = progress("frames", frames, leave=False)

    spacing = task.prompts.spacing_of(start[0])
    pixel, unit = (spacing[:2], spacing.unit) if spacing else ((1.0, 1.0), "px")
    # Many small objects need a larger picture than one does.
    sheet = ContactSheet(400 if is_stack else 1024 if recipe.method == "instances" else 512)
    rows: list[Row] = []
    masks, confidences = [], []
    for index, (frame, result) in enumerate(recipe.solve(frames, task.prompts, spacing)):
        objects = objects_of(result, pixel)
        common: Row = {"unit": unit, "method": recipe.method, "frame": index if is_stack else None}
        if is_stack and frame.frame_interval and not frame.slice_spacing:
            common["seconds"] = index * frame.frame_interval
        rows += [row | common for row in objects.rows]
        confidences.append(result.confidence)
        sheet.offer(index, frame.pixels, objects.outlines, pixel)
        if whole:
            masks.append(objects.mask)
    files = {"overlay": (".jpg", sheet.jpeg())}
    if whole:
        files["mask"] = _encoded(np.stack(masks) if is_stack else masks[0], whole)
    return Outcome(rows, sum(confidences) / len(confidences), files)


def _encoded(mask: Array, like: io.Picture) -> tuple[str, bytes]:
    suffix = io.mask_suffix(like, mask)
    descriptor, name = tempfile.mkstemp(suffix)
    os.close(descriptor)
    file = Path(name)
    try:
        io.write_mask(file, mask, like)
        return suffix, file.read_bytes()
    finally:
        file.unlink()
